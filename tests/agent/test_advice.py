"""An error's advice names the exact call to make next, where that needs no guess."""

import json
import re

import httpx
import pytest

from callsheet import Contract
from callsheet.mock import faults

TICKET = {"order_no": "A1234", "type": "payment"}


@pytest.fixture
def create_shop_tools(create_toolbox, api):
    """A factory of toolboxes for the practice API's own OpenAPI document."""
    with httpx.Client(transport=api.transport) as client:
        document = client.get(f"{api.url}/openapi.json").json()
    contract = Contract.from_openapi(
        document,
        include=["orders", "tickets", "refunds"],
        methods=["GET", "POST", "PATCH"],
        base_url=api.url,
        auth={"type": "bearer", "env": "SHOP_TOKEN"},
    )
    return lambda **options: create_toolbox(contract, approve=lambda _: True, **options)


def parse_advised_call(result):
    match = re.search(r"Call (\w+) with (\{.*\}) now", result["error"]["advice"])
    return match and (match[1], json.loads(match[2]))


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("openTicket", TICKET, {"body": TICKET}),
        ("openTicket", {"body": json.dumps(TICKET)}, {"body": TICKET}),
        ("openTicket", {"orderNo": "A1234", "body": {"type": "Payment"}}, {"body": TICKET}),
        ("openTicket", json.dumps({"arguments": TICKET}), {"body": TICKET}),
        ("getOrder", {"body": {"order_no": "A1234"}}, {"order_no": "A1234"}),
        ("listOrders", {"Limit": "2", "status": "PAID"}, {"limit": 2, "status": "paid"}),
    ],
)
def test_a_mistake_of_form_gets_a_call_that_works(create_shop_tools, api, name, args, expected):
    tools = create_shop_tools()
    result = tools.call(name, args)
    assert (result["error"]["code"], api.seen("/v1/*")) == (2, [])
    assert parse_advised_call(result) == (name, expected)
    assert tools.call(name, expected)["ok"]


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("openTicket", {"order_no": "A1234"}),
        ("openTicket", {"body": TICKET | {"type": "shipping"}}),
        ("openTicket", {"body": TICKET, "order_no": "A1235"}),
        ("startRefund", {"body": {"order_no": "A1234", "amount": 5}}),  # Not 5 cents.
        ("startRefund", {"body": {"order_no": "A1234", "amount_euros": 5}}),
        ("listOrders", {"limit": 500}),
        ("listOrders", "{"),
    ],
)
def test_no_value_is_guessed(create_shop_tools, name, args):
    result = create_shop_tools().call(name, args)
    assert result["error"]["code"] == 2 and not parse_advised_call(result)


def test_a_function_gets_a_corrected_call_unless_it_has_the_credential(create_shop_tools, api):
    def find_notes(words: list[str], count: int) -> None: ...

    tools = create_shop_tools(reads=[find_notes])
    result = tools.call("find_notes", {"words": "late", "count": "3"})
    assert parse_advised_call(result) == ("find_notes", {"words": ["late"], "count": 3})
    for words in (api.token, "late, lost", "['late']"):
        result = tools.call("find_notes", {"words": words, "count": "3"})
        assert not parse_advised_call(result) and api.token not in json.dumps(result)


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("openTicket", {"body": TICKET}, ("listTickets", {"order_no": "A1234"})),
        (
            "updateTicket",
            {"ticket_id": "T-1000", "body": {"add_comment": "Hello"}},
            ("getTicket", {"ticket_id": "T-1000"}),
        ),
    ],
)
def test_an_uncertain_write_names_the_read_that_shows_it(
    create_shop_tools, api, name, args, expected
):
    for method in ("POST", "PATCH"):
        api.script(f"{method} /v1/tickets*", faults.lose_reply(), always=True)
    tools = create_shop_tools()
    result = tools.call(name, args)
    assert (result["error"]["code"], parse_advised_call(result)) == (47, expected)
    assert tools.call(*expected)["data"]
    alone = create_shop_tools(include=[name]).call(name, args)
    assert "look the record up" in alone["error"]["advice"]


def test_an_action_is_checked_on_its_record_unless_the_contract_says_how(create_toolbox, api):
    cancel = {"method": "POST", "path": "/v1/orders/{order_no}/cancel"}
    operations = {
        "get_order": {"method": "GET", "path": "/v1/orders/{order_no}"},
        "cancel": cancel,
        "cancel_by_phone": cancel | {"if_uncertain": "Phone the warehouse."},
    }
    contract = {"name": "shop", "base_url": api.url, "auth": "none", "methods": ["GET", "POST"]}
    tools = create_toolbox(
        Contract.parse(contract | {"operations": operations}), approve=lambda _: True
    )
    api.script("POST *", faults.drop(), always=True)
    order = {"order_no": "A1234"}
    assert parse_advised_call(tools.call("cancel", order)) == ("get_order", order)
    assert tools.call("cancel_by_phone", order)["error"]["advice"].endswith("Phone the warehouse.")


NOTES_CONTRACT = """
name: notes
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
methods: [GET, POST]
hide: [email]
operations:
  list_notes:
    method: GET
    path: /notes
    query: {kind: public}
    params:
      type: object
      properties: {title: {type: string}, email: {type: string}, state: {enum: [open, closed]}}
  add_note:
    method: POST
    path: /notes
    body:
      type: object
      required: [title]
      properties: {title: {}, email: {}, state: {}, kind: {}, password: {}}
"""


@pytest.fixture
def add_note(create_toolbox, api):
    """A function that calls a write whose outcome is unknown."""
    api.script("POST *", faults.status(504), always=True)

    def call_add_note(args, **options):
        tools = create_toolbox(Contract.parse(NOTES_CONTRACT), approve=lambda _: True, **options)
        return tools.call("add_note", args)

    return call_add_note


@pytest.mark.parametrize(
    "args",
    [
        {"title": "Late", "email": "private@shop.test"},
        {"title": "Late", "password": "private"},
        {"body": json.dumps({"title": "Late", "email": "private@shop.test"})},
        {"body": {"title": "Late", "email": "private@shop.test"}},
    ],
)
def test_a_call_with_a_hidden_value_or_a_password_is_not_quoted(add_note, args):
    result = add_note(args)
    assert not parse_advised_call(result) and "private" not in json.dumps(result)


def test_an_undeclared_argument_is_not_moved_into_the_body(add_note):
    assert parse_advised_call(add_note({"body": {"title": "Late"}, "state": "open"}))
    assert not parse_advised_call(add_note({"body": {"title": "Late"}, "dry_run": True}))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"state": "open", "kind": "public"}, ("list_notes", {"title": "Late", "state": "open"})),
        ({"state": "draft"}, ("list_notes", {"title": "Late"})),
        ({"kind": "internal"}, None),
    ],
)
def test_a_confirming_read_is_valid_and_can_show_the_write(add_note, fields, expected):
    result = add_note({"body": {"title": "Late"} | fields})
    assert (result["error"]["code"], parse_advised_call(result)) == (47, expected)


@pytest.mark.parametrize("is_valid", [False, True])
def test_a_truncated_call_is_not_quoted(add_note, is_valid):
    body = {"title": "A long title. " * 30}
    args = {"body": body} if is_valid else body
    assert parse_advised_call(add_note(args))
    assert "with {" not in add_note(args, budget=600)["error"]["advice"]
