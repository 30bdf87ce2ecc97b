"""Data stored by version 0.1.0 opens whole."""

import csv
import io
import json
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import httpx
import pytest
from keyring.backend import KeyringBackend

from callsheet import Client, Contract, idempotency_key, review
from callsheet.client.credentials import KeyringStore
from callsheet.course import workspace

DATA = Path(__file__).parent / "data"
SHOP = {"name": "shop", "base_url": "https://shop.example.com"}
VERDICTS = ["blocked", "gaps", "ready"]


def load_fixture(name):
    return json.loads((DATA / name).read_bytes())


def select_fields(actual, expected):
    """Return `actual` without the mapping keys that `expected` lacks, at any depth."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_fields(actual.get(key), value) for key, value in expected.items()}
    return actual


def build_recording_transport(requests):
    def handle_request(request):
        requests.append(request)
        return httpx.Response(200, json={"id": 1})

    return httpx.MockTransport(handle_request)


def read_progress_row(path):
    command = [sys.executable, "-m", "callsheet", "progress", path, "--csv"]
    [row] = csv.DictReader(io.StringIO(subprocess.check_output(command, encoding="utf-8-sig")))
    return row


@pytest.mark.parametrize("name", load_fixture("contracts.json"))
def test_contract_keeps_its_fields_and_its_verdict_is_no_more_lenient(name):
    path, expected = DATA / "contracts" / name, load_fixture("contracts.json")[name]
    fields = Contract.load(path).model_dump(mode="json", by_alias=True)
    assert select_fields(fields, expected["fields"]) == expected["fields"]
    assert VERDICTS.index(review(path).verdict) <= VERDICTS.index(expected["verdict"])


@pytest.mark.parametrize(
    "answer",
    [
        "Payments platform team",
        "The support lead on duty",
        "200 euros max; any amount above that needs a manager",
        "medical history",
        "Waiting for the customer to confirm",
        "没有分页",
    ],
)
def test_prose_answer_is_shown_in_the_report(answer):
    assert answer in review(DATA / "contracts/prose_answers.yaml").render("json")


@pytest.mark.parametrize("source", ["export", "workspace", "upgraded workspace"])
def test_progress_keeps_every_state(source, released_workspace):
    if source == "upgraded workspace":
        workspace.sync(released_workspace)
    export = DATA / "progress_export.json"
    row = read_progress_row(export if source == "export" else released_workspace)
    expected = {
        f"{lesson}/{exercise}": state
        for lesson, states in load_fixture(export.name)["lessons"].items()
        for exercise, state in states.items()
    }
    assert len(expected) == 38
    assert select_fields(row, expected) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("exercises/03_*.ipynb", "My note: ask about 429 on Monday."),
        ("exercises/08_*.ipynb", "my_experiment = 6 * 7"),
        ("notebooks/02_*.ipynb", "My note: PUT replaces, PATCH edits."),
        ("notebooks/contracts/pair_task.yaml", "# My note: ask logistics."),
        ("my_notes.txt", "Not a course file."),
    ],
)
@pytest.mark.parametrize("language", ["en", "zh"])
def test_workspace_upgrade_keeps_each_edit(name, text, language, released_workspace):
    workspace.sync(released_workspace, language=language)
    [path] = released_workspace.glob(name)
    assert text in path.read_text(encoding="utf-8")


class ReadOnlyKeyring(KeyringBackend):
    priority = 5

    def get_password(self, service, username):
        return self.entries.get(service) if username == "callsheet" else None

    def set_password(self, service, username, password):
        raise AssertionError(f"A call with a valid credential wrote to {service}.")


@pytest.mark.parametrize("auth_type", load_fixture("keyring.json"))
def test_keyring_entry_produces_the_same_header(auth_type, tmp_path):
    case, requests = load_fixture("keyring.json")[auth_type], []
    backend = ReadOnlyKeyring()
    backend.entries = case["entries"]
    operations = {"read": {"method": "GET", "path": "/me"}}
    client = Client(
        Contract.parse(SHOP | {"auth": case["auth"], "operations": operations}),
        env={},
        store=KeyringStore(backend, tmp_path),
        transport=build_recording_transport(requests),
        clock=lambda: 1_800_000_060,
    )
    assert client.call("read").ok
    assert [request.headers["authorization"] for request in requests] == [case["authorization"]]


@pytest.mark.parametrize("case", load_fixture("derived_keys.json"), ids=lambda c: c["arguments"])
def test_call_derives_the_same_key(case):
    refund = {"method": "POST", "path": "/r", "approval": "auto"}
    operations = {"refund": refund | {"idempotency": case["idempotency"]}}
    contract, requests = Contract.parse(SHOP | {"methods": ["POST"], "operations": operations}), []
    client = Client(contract, env={}, transport=build_recording_transport(requests))
    assert client.call("refund", case["arguments"], intent=case["intent"]).ok
    assert requests[0].headers["idempotency-key"] == case["key"]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (("ticket", "A1234"), "b7ebb4eb-ef29-4dbe-b34c-0c936be040ec"),
        (("退款", 10, 2.5, Decimal("0.10"), None, True), "ca312b7b-d0ea-4006-a68b-b9beac2765d3"),
        (({"b": [1, 2], "a": {3}}, b"\x00"), "12629ea0-c786-47d6-83d3-8f6dfc106428"),
        (
            (datetime(2027, 1, 1, tzinfo=UTC), date(2027, 1, 1), UUID(int=1)),
            "cca4ad46-c8f9-42f5-a75d-800398c064db",
        ),
    ],
)
def test_idempotency_key_is_unchanged(parts, expected):
    assert idempotency_key(*parts) == expected
