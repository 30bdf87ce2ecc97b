import json

import pytest

from callsheet import Contract, ContractError, review
from callsheet.checklist._questions import GROUPS, QUESTIONS
from callsheet.contract._review_fields import Name, UnconfirmedText
from callsheet.contract._review_section import ANSWER_FIELDS, Notes

BLANK = {"name": "blank", "review": {}}
WRITE_QUESTIONS = ["idempotency", "undo", "largest_write"]


def get_answer(report, id):
    return next(answer for answer in report.questions if answer.id == id)


def list_open_ids(report):
    return [answer.id for answer in report.open_questions]


def test_there_are_seven_three_eight_and_four_questions_and_each_takes_a_note():
    assert [len(group.questions) for group in GROUPS] == [7, 3, 8, 4]
    assert set(QUESTIONS) == set(Notes.model_fields)


def test_each_typed_answer_belongs_to_one_question():
    keys = [key for question in QUESTIONS.values() for key in question.keys]
    assert sorted([*keys, "enforced"]) == sorted(ANSWER_FIELDS)


def test_a_blank_review_is_all_open_and_not_ready():
    report = review(BLANK)
    assert (report.verdict, report.findings) == ("gaps", [])
    assert all(answer.source == "open" and answer.ask.endswith("?") for answer in report.questions)


def test_every_key_accepts_unknown():
    report = review({"name": "blank", "review": dict.fromkeys(ANSWER_FIELDS, "Unknown")})
    assert report.to_dict() == review(BLANK).to_dict()


def test_typed_answers_alone_reach_ready_and_each_is_needed(review_answers, ready_answers):
    report = review_answers()
    assert report.verdict == "ready"
    assert {answer.source for answer in report.questions} == {"told"}
    assert {review_answers(**{key: None}).verdict for key in ready_answers} == {"gaps"}


def test_each_answer_names_its_source(example_path):
    report = review(example_path)
    sources = [get_answer(report, id).source for id in ("endpoints", "speed", "undo")]
    assert sources == ["enforced", "told", "open"]


@pytest.mark.parametrize("id", ["throttling", "server_errors", "evidence", "speed", "errors"])
def test_a_default_is_an_answer_only_when_enforced(id, build_ready_contract):
    defaults = {"retry": None, "timeout": None, "evidence": None}
    assert id not in list_open_ids(review(build_ready_contract(defaults)))
    assert id in list_open_ids(review(build_ready_contract(defaults | {"review.enforced": False})))


def test_a_key_that_is_not_enforced_is_only_told(build_ready_contract):
    report = review(build_ready_contract({"review.enforced": False}))
    assert get_answer(report, "throttling").source == "told"
    assert get_answer(report, "missing_credential").source == "open"


def test_enforcement_means_nothing_without_operations():
    assert len(review({"name": "x", "review": {"enforced": True}}).open_questions) == 22


def test_a_read_only_feature_skips_the_questions_about_writes(review_answers):
    write_keys = ("repeat_safe", "can_undo", "largest_write", "person_approves")
    report = review_answers(changes_data=False, **dict.fromkeys(write_keys))
    assert report.verdict == "ready"
    assert [answer.id for answer in report.questions if not answer.applies] == WRITE_QUESTIONS
    assert "undone" not in report.render("html")


def test_an_api_with_no_credential_skips_the_questions_about_one(review_answers):
    keys = ("credential_owner_type", "credential_storage", "on_missing_credential")
    assert review_answers(authentication="none", **dict.fromkeys(keys)).verdict == "ready"


@pytest.mark.parametrize("text", ["I'm not sure", "ask engineering", "不知道", "TBD", "Payments"])
def test_text_closes_no_question(text):
    text_keys = [key for key, field in ANSWER_FIELDS.items() if isinstance(field, Name)]
    text_keys += ["rate_limit", "largest_write", "personal_fields", "task_timeout"]
    answers = dict.fromkeys(text_keys, text) | {"notes": dict.fromkeys(QUESTIONS, text)}
    report = review({"name": "x", "review": answers})
    assert (len(report.open_questions), report.findings) == (22, [])


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("largest_write", "There isn't a limit"),
        ("largest_write", "200 euros max; any amount above that needs a manager"),
        ("largest_write", 200),
        ("personal_fields", "credit card, medical history"),
        ("personal_fields", "No address or card number"),
        ("personal_fields", "Never name, health, or password"),
        ("rate_limit", "要问供应商"),
        ("rate_limit", 60),
    ],
)
def test_prose_under_a_typed_key_is_shown_for_confirmation(key, text, review_answers):
    report = review_answers(**{key: text})
    assert (report.verdict, report.findings) == ("gaps", [])
    (answer,) = report.open_questions
    assert answer.keys == (key,)
    assert f"“{text}”. The review does not interpret text, so confirm it." in answer.ask


@pytest.mark.parametrize("key", ["can_undo", "error_handling", "latency_ms"])
def test_prose_under_a_choice_or_a_number_is_an_error(key, review_answers):
    with pytest.raises(ContractError, match=f"review.{key}: Expected"):
        review_answers(**{key: "ask engineering"})


@pytest.mark.parametrize("format", ["text", "md", "html", "json"])
def test_a_note_is_printed_whole(format, review_answers):
    note = "Waiting for the customer to confirm " + "and more " * 200 + "END"
    for changes in ({}, {"can_undo": None}, {"changes_data": False, "can_undo": None}):
        output = review_answers(notes={"undo": note}, **changes).render(format)
        assert note in " ".join(output.split())


def test_the_report_shows_its_arithmetic(example_path):
    report = review(example_path)
    assert "= 40 calls a minute, against a limit of 60" in get_answer(report, "rate_limit").answer
    assert "1.2 seconds" in get_answer(report, "speed").answer
    assert "14 minutes" in get_answer(report, "speed").answer  # 4 × (3 × 30 + 2 × 60) seconds


@pytest.mark.parametrize(
    "unknown_key", ["calls_per_task", "rate_limit", "tasks_per_minute", "latency_ms", None]
)
def test_every_given_number_is_shown_whatever_else_is_unknown(unknown_key):
    numbers = {"calls_per_task": 13, "tasks_per_minute": 37, "latency_ms": 850}
    numbers |= {"patience_seconds": 77, "tasks_per_day": 999, "tasks_per_hour": 444}
    numbers |= {"rate_limit": "555/minute", "response_chars": 321}
    numbers.pop(unknown_key, None)
    output = review({"name": "x", "review": numbers}).render("md")
    assert [value for value in numbers.values() if str(value)[:3] not in output] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("60/minute", [(60, "minute")]),
        ("60 Requests per Minute", [(60, "minute")]),
        ("６０／ｍｉｎ", [(60, "minute")]),
        ("2/s", [(2, "second")]),
        ("6,000 an hour", [(6000, "hour")]),
        ("100 per 10 seconds", [(100, "10 seconds")]),
        ("10 a second, 5,000 a day", [(10, "second"), (5000, "day")]),
        ("none", []),
    ],
)
def test_a_rate_is_a_number_and_a_period(text, expected):
    assert list(ANSWER_FIELDS["rate_limit"].parse(text)) == expected


@pytest.mark.parametrize("text", ["60", "1.000/minute", "1,5/s", "5/ms", "not 60/minute", "0/day"])
def test_anything_else_is_not_a_rate(text):
    assert ANSWER_FIELDS["rate_limit"].parse(text) == UnconfirmedText(text)


def test_an_ambiguous_number_loads_and_stays_open(example_path):
    text = example_path.read_text(encoding="utf-8").replace("per_minute: 10", "per_minute: 1.000")
    assert "1.000 could mean 1 or 1000" in get_answer(review(text), "rate_limit").ask
    assert Contract.parse(text).operations
    assert review(text.replace("1.000", "20.000")).verdict == "blocked"


def test_several_contracts_get_the_worst_verdict(build_ready_contract):
    unsafe = build_ready_contract({"name": "unsafe", "base_url": "http://shop.example"})
    report = review([build_ready_contract(), unsafe])
    assert (report.verdict, len(report.questions)) == ("blocked", 44)
    assert [finding.contract for finding in report.findings] == ["unsafe"]


def test_what_a_document_omits_is_a_question(build_document):
    report = review(build_document(500))
    assert (report.verdict, report.findings) == ("gaps", [])
    assert "idempotency" in list_open_ids(report)
    assert len(report.render("html")) < 30_000


def test_what_a_document_states_can_be_a_finding(build_document):
    report = review(build_document(servers=[{"url": "http://shop.example"}]))
    assert [finding.rule for finding in report.findings] == ["plain-http"]


def test_a_document_with_no_server_can_be_reviewed(build_document):
    assert "base_url_source" in list_open_ids(review(build_document(servers=[])))


def test_including_only_reads_closes_the_questions_about_writes(build_document):
    report = review(json.dumps(build_document()), include=["listRefunds0"])
    assert set(list_open_ids(report)).isdisjoint(["endpoints", *WRITE_QUESTIONS])


def test_a_contract_made_from_a_document_is_a_draft_too(build_document):
    contract = Contract.from_openapi(build_document(), include=["*"], methods=["GET", "POST"])
    assert review(contract).findings == []
