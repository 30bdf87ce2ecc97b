"""The form's logic, as plain calls. `FormClient` stores entries and sources as the page does."""

import json

import pytest

from callsheet import ContractError, review
from callsheet.checklist._controls import convert_to_control_value
from callsheet.checklist._form import MissingSourcesError, ReviewForm
from callsheet.checklist._sample import measure_sample
from callsheet.contract._review_section import ANSWER_FIELDS

TOKEN = "f3a9c2e71b8d4056a7c1"
READ = "curl https://shop.example/v1/orders/A1"
TICKET = "curl https://shop.example/v1/tickets -d order=A1"
REFUND = "curl https://shop.example/v1/refunds -d order=A1"
OTHER_HOST_REFUND = REFUND.replace("shop", "pay")


class FormClient:
    def __init__(self):
        self.form, self.entries, self.sources = ReviewForm(), {}, []

    def add_input(self, content):
        result = self.form.load_input(content, f"Paste {len(self.sources) + 1}")
        for source in result["sources"]:
            self.sources.append(source)
            self.entries[f"source/{source['id']}"] = len(self.sources)
        self.get_view()
        return result

    def get_view(self):
        view = self.form.evaluate_entries(self.entries)
        self.entries |= view["updates"]
        return view

    def get_verdict(self):
        return self.get_view()["verdict"]

    def list_controls(self, key=None):
        controls = [each for card in self.get_view()["cards"].values() for each in card["controls"]]
        return [control for control in controls if key in (None, control["key"])]

    def set_answer(self, key, value):
        controls = self.list_controls(key)
        assert controls, f"The form has no control for {key}."
        self.entries |= {path: value for control in controls for path in control["paths"]}

    def fill_displayed_controls(self, answers):
        for key, value in ({"only_these_calls": True} | answers).items():
            if value is not None and self.list_controls(key):
                field = ANSWER_FIELDS[key]
                self.set_answer(key, convert_to_control_value(field, field.validate(value)))

    def export_review(self, format):
        return self.form.export_review(self.entries, format)


@pytest.fixture
def client():
    return FormClient()


@pytest.mark.parametrize("inputs", [[], [READ], [READ, REFUND], [f"{READ}\n{OTHER_HOST_REFUND}"]])
def test_the_controls_reach_ready_and_the_saved_file_agrees(inputs, client, ready_answers):
    for content in inputs:
        client.add_input(content)
    client.entries["name"] = "Refunds"
    client.fill_displayed_controls(ready_answers)
    assert client.get_verdict() == "ready"
    saved = client.export_review("yaml")
    assert review(saved).render("html") == client.export_review("html")
    reopened = FormClient()
    reopened.entries["name"] = reopened.add_input(saved)["feature_name"]
    assert reopened.export_review("md") == client.export_review("md")


def test_the_form_and_the_command_agree(client, example_path):
    client.add_input(example_path.read_bytes())
    assert client.export_review("md") == review(example_path).render("md")
    assert review(client.export_review("yaml")) == review(example_path)


def test_a_read_only_feature_has_no_control_about_writes(client):
    client.add_input(READ)
    client.set_answer("only_these_calls", True)
    keys = {control["key"] for control in client.list_controls()}
    assert keys.isdisjoint(["repeat_safe", "can_undo", "largest_write", "person_approves"])


def test_two_hosts_share_the_answers_about_the_feature(client):
    client.add_input(f"{READ}\n{OTHER_HOST_REFUND}")
    client.set_answer("only_these_calls", True)
    keys = ("personal_fields", "tasks_per_minute", "rate_limit", "repeat_safe")
    assert [len(client.list_controls(key)) for key in keys] == [1, 1, 2, 1]


def test_a_second_host_keeps_the_answers_and_has_its_own_questions(client, ready_answers):
    client.add_input(TICKET)
    client.fill_displayed_controls(ready_answers)
    client.add_input(OTHER_HOST_REFUND)
    assert client.get_verdict() == "gaps"
    assert [control["value"] for control in client.list_controls("repeat_safe")] == [True, None]
    assert [control["value"] for control in client.list_controls("personal_fields")] == [["name"]]


@pytest.mark.parametrize("first_input", [None, TICKET])
def test_a_write_that_is_added_later_must_be_confirmed(first_input, client, ready_answers):
    if first_input:
        client.add_input(first_input)
    client.fill_displayed_controls(ready_answers)
    assert client.get_verdict() == "ready"
    client.add_input(REFUND)
    client.set_answer("only_these_calls", True)
    assert client.get_verdict() == review(client.export_review("yaml")).verdict == "gaps"
    (control,) = client.list_controls("writes_to_confirm")
    assert "/v1/refunds" in control["message"] and "tickets" not in control["message"]
    client.set_answer("writes_to_confirm", control["confirmed_value"])
    assert client.get_verdict() == "ready"


def test_a_note_survives_the_first_paste(client):
    client.set_answer("notes.errors", "Waiting for the customer to confirm")
    client.add_input(f"{READ}\n{OTHER_HOST_REFUND}")
    assert client.export_review("md").count("Waiting for the customer to confirm") == 1


def test_a_post_can_be_marked_as_a_read(client):
    (source,) = client.add_input("curl https://shop.example/search -d q=1")["sources"]
    client.entries[f"effect/{source['id']}/{source['calls'][0]['name']}"] = "read"
    client.set_answer("only_these_calls", True)
    assert client.list_controls("repeat_safe") == []
    assert "effect: read" in client.export_review("yaml")


def test_a_deselected_call_is_named_in_the_report(client):
    *_, source = client.add_input(f"{READ}\n{OTHER_HOST_REFUND}")["sources"]
    client.entries[f"used/{source['id']}/{source['calls'][0]['name']}"] = False
    assert "not reviewed: POST https://pay.example/v1/refunds" in client.export_review("md")


def test_only_the_selected_operations_of_a_document_are_saved(client, build_document):
    (source,) = client.add_input(json.dumps(build_document(3)))["sources"]
    client.entries[f"used/{source['id']}/listRefunds1"] = True
    saved = client.export_review("yaml")
    assert "listRefunds1" in saved and "createRefund" not in saved
    assert review(saved).render("md") == client.export_review("md")


@pytest.mark.parametrize("reason", ["HAR", "over the limit of 32 MiB"])
def test_an_unreadable_upload_prevents_ready_until_it_is_removed(reason, client, ready_answers):
    client.fill_displayed_controls(ready_answers)
    result = client.add_input('{"log": {"entries": []}}' if reason == "HAR" else " " * (2**25 + 1))
    assert reason in result["error"] and reason in client.export_review("md")
    assert client.get_verdict() == "gaps"
    del client.entries[f"source/{result['sources'][0]['id']}"]
    assert client.get_verdict() == "ready"


@pytest.mark.parametrize("text", ["abc", "-3", "0", "1.000", "1,5", "1e99", "nan", "3 or 4 calls"])
def test_an_invalid_number_gives_no_verdict(text, client, ready_answers):
    client.fill_displayed_controls(ready_answers)
    for key, value in (("calls_per_task", text), ("rate_limit", [{"amount": text, "unit": "day"}])):
        valid_entries = dict(client.entries)
        client.set_answer(key, value)
        view, (control,) = client.get_view(), client.list_controls(key)
        assert (view["verdict"], view["report_html"]) == (None, "")
        assert control["is_invalid"] and control["value"] == value
        with pytest.raises(ContractError, match="Correct the answer"):
            client.export_review("html")
        client.entries = valid_entries


def test_stored_prose_is_shown_until_a_typed_answer_replaces_it(client, build_ready_contract):
    client.add_input(json.dumps(build_ready_contract({"review.largest_write": "One ticket"})))
    (control,) = client.list_controls("largest_write")
    assert control["value"] is None and "“One ticket”" in control["message"]
    assert "largest_write: One ticket" in client.export_review("yaml")
    client.set_answer("largest_write", [{"amount": "1", "unit": "records"}])
    assert client.get_verdict() == "ready"


def test_a_new_process_restores_the_sources_from_the_browser(client):
    client.add_input(f"{READ}\n{OTHER_HOST_REFUND}")
    expected_view, client.form = client.get_view(), ReviewForm()
    with pytest.raises(MissingSourcesError):
        client.get_view()
    for source in client.sources:
        client.form.restore_source(source["id"], source["label"], source["document"])
    assert client.get_view() == expected_view


def test_a_secret_in_a_note_is_a_finding_and_is_not_stored(client):
    client.set_answer("notes.authentication", f"Bearer {TOKEN}")
    assert client.get_verdict() == client.get_verdict() == "blocked"
    assert TOKEN not in json.dumps(client.entries) + client.export_review("yaml")


def test_the_stored_error_of_an_unreadable_paste_has_no_token(client):
    result = client.add_input(f"name: x\nreview: {{}}\n{TOKEN}: 1")
    assert "line 3" in result["error"] and TOKEN not in json.dumps(result)


def test_a_pasted_secret_blocks_until_it_is_replaced(client):
    (source,) = client.add_input(f"{READ} -H 'Authorization: Bearer {TOKEN}'")["sources"]
    assert source["has_secret"] and TOKEN not in json.dumps(source)
    assert client.get_verdict() == "blocked"
    client.entries[f"replaced/{source['id']}"] = True
    assert client.get_verdict() == "gaps"


def test_an_upload_cannot_name_a_local_file(client, build_document, tmp_path):
    local_path = tmp_path / "local.json"
    local_path.write_text(json.dumps(build_document(info={"title": "kept_private"})), "utf-8")
    contract = {"name": "x", "openapi": str(local_path), "include": ["*"]}
    for upload in (
        json.dumps(contract),
        json.dumps({"contracts": [contract]}),
        json.dumps(
            build_document() | {"paths": {"/a": {"$ref": f"{local_path}#/paths/~1refunds0"}}}
        ),
        f"curl https://shop.example/a -d '@{local_path}'",
        str(local_path),
    ):
        output = json.dumps(client.add_input(upload))
        assert "kept_private" not in output and "listRefunds" not in output


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([{"id": index} for index in range(100)], indent=4),
        json.dumps([{"id": index} for index in range(300)], indent=4),
        json.dumps([{"id": index} for index in range(3000)], indent=4),
        'id,"name"\n' + '1,"a"\n' * 600,
        'id,"name"\n' + '1,"a"\n' * 700,
    ],
    ids=["small", "fits_when_compact", "large", "small_csv", "large_csv"],
)
def test_a_sample_is_measured_as_sent_and_never_trimmed_to_a_larger_size(text):
    sample = measure_sample(text)
    assert sample["character_count"] == len(text)
    assert len(sample["preview"]) <= min(len(text), 4000)


def test_write_questions_wait_until_an_api_has_a_write(client):
    client.add_input(READ)
    assert client.list_controls("largest_write") == []
    client.set_answer("only_these_calls", False)
    client.set_answer("changes_data", True)
    assert len(client.list_controls("largest_write")) == 1


@pytest.mark.parametrize("content", [READ, f"{READ}\n{OTHER_HOST_REFUND}"])
def test_the_order_of_answers_does_not_create_a_contradiction(content, client, ready_answers):
    client.add_input(content)
    client.fill_displayed_controls({"only_these_calls": None} | ready_answers)
    assert client.get_verdict() == "gaps"
    client.set_answer("only_these_calls", True)
    assert client.get_verdict() == "ready"


def test_pasted_apis_are_labelled_by_host(client):
    client.add_input("curl https://book.clinic.example/a\ncurl https://sms.clinic.example/b")
    labels = [control["api"] for control in client.list_controls("rate_limit")]
    assert labels == ["book.clinic.example", "sms.clinic.example"]


@pytest.mark.parametrize("path", ["orders/5/cancel", "sendSms?to=1", "delete.php?id=5"])
def test_a_get_that_is_named_like_a_write_needs_confirmation(path, client, ready_answers):
    client.add_input(f"curl 'https://shop.example/{path}'")
    client.fill_displayed_controls(ready_answers | {"changes_data": None})
    assert client.get_verdict() == "gaps"
    assert "named like a write" in client.export_review("md")
    client.set_answer("changes_data", False)
    assert client.get_verdict() == "ready"


@pytest.mark.parametrize(
    ("sentence", "unreadable_count"),
    [
        ("Then we POST to /v1/refunds with the amount.", 1),
        ("It POSTs the amount to https://pay.example/refunds", 1),
        ("然后用POST请求https://pay.example/refunds，完成退款。", 1),
        ("That is a GET to /v1/orders/{id}.", 0),
        ("No POST is needed, just GET /v1/orders/A1", 0),
        ("It never uses POST and/or PUT/PATCH.", 0),
    ],
)
def test_a_request_in_a_sentence_is_not_dropped(sentence, unreadable_count):
    assert len(review(f"{READ}\n{sentence}").unreadable) == unreadable_count


def test_one_unknown_is_one_risk(review_answers):
    titles = [risk.title for risk in review_answers(calls_per_task=None).risks]
    assert titles == ["How many calls does one task make?"]
