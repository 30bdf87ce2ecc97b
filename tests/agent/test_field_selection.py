"""A shortened result keeps `required` fields, and `read_more` returns any other by name."""

import re

import pytest

from callsheet import Contract
from callsheet.mock import faults
from callsheet.shrinker import compact

CONTRACT = """
name: shop
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
operations:
  plain: {method: GET, path: /v1/orders}
  strict: {method: GET, path: /v1/orders, items: data, required: [id, links.etag]}
  private: {method: GET, path: /v1/orders, hide: [email]}
"""
RECORDS = [
    {
        "id": f"A{n}",
        "name": f"Order {n}",
        "user": {"name": f"User {n}", "email": f"user{n}@shop.test", "lastIP": f"10.0.1.{n}"},
        "links": {"etag": f"etag-{n}"},
    }
    for n in range(200)
]


@pytest.fixture
def call_operation(create_toolbox, api):
    def call_with_budget(name, budget=1000):
        api.script("*", faults.status(200, {"data": RECORDS, "total": 200}), always=True)
        tools = create_toolbox(Contract.parse(CONTRACT), budget=budget)
        result = tools.call(name)
        token = re.search(r"cut-\d+-\w{4}", result["warnings"][-1])[0]

        def read_more(**arguments):
            chunk = tools.call("read_more", {"token": token} | arguments)
            assert len(compact(chunk)) <= budget
            return chunk

        return result, read_more

    return call_with_budget


@pytest.mark.parametrize("budget", [300, 500, 1000, 4000])
def test_each_record_that_is_shown_has_its_required_fields(call_operation, budget):
    result, _ = call_operation("strict", budget)
    text = compact(result)
    numbers = re.findall(r'"A(\d+)"', text)
    assert numbers and numbers == re.findall(r'"etag-(\d+)"', text) and len(text) <= budget
    assert budget < 1000 or "Order 0" in text
    assert "etag" not in compact(call_operation("plain", budget)[0])


@pytest.mark.parametrize(
    "name", ["lastIP", "last_ip", "ip", "user.lastIP", "user/lastIP", "data.*.user.lastIP"]
)
def test_a_field_is_returned_with_its_record_id(call_operation, name):
    _, read_more = call_operation("plain")
    assert read_more(fields=[name])["data"]["value"][1] == {
        "id": "A1",
        "user": {"lastIP": "10.0.1.1"},
    }


@pytest.mark.parametrize("position", [{"offset": 199}, {"path": "/data", "offset": 199}])
def test_a_field_of_a_late_row_is_one_call_away(call_operation, position):
    _, read_more = call_operation("plain")
    chunk = read_more(fields=["etag"], **position)["data"]
    assert chunk["value"] == [{"id": "A199", "links": {"etag": "etag-199"}}]


def test_an_invented_path_does_not_hide_the_fields(call_operation):
    _, read_more = call_operation("plain")
    chunk = read_more(fields=["etag"], path="/links/0", offset=0)["data"]
    assert chunk == read_more(fields=["etag"])["data"]
    assert not read_more(fields=["etag"], path="/links/0", offset=5)["ok"]


@pytest.mark.parametrize("repeated_arguments", [{}, {"fields": ["user.name"]}])
def test_next_continues_the_selection(call_operation, repeated_arguments):
    _, read_more = call_operation("strict")
    chunks = [read_more(fields=["user.name"])]
    while "next" in chunks[-1]:
        chunks.append(read_more(token=chunks[-1]["next"], **repeated_arguments))
    names = [row["user"]["name"] for chunk in chunks for row in chunk["data"]["value"]]
    assert names == [f"User {n}" for n in range(200)]


def test_other_fields_are_selected_from_the_whole_result(call_operation):
    _, read_more = call_operation("plain")
    token = read_more(fields=["etag"])["next"]
    assert read_more(token=token, fields=["total"])["data"]["value"] == {"total": 200}


def test_unknown_fields_are_reported(call_operation):
    _, read_more = call_operation("plain")
    assert read_more(fields=["total, colour"])["data"]["no_such_fields"] == ["colour"]
    error = read_more(fields=["emial"])["error"]
    assert error["code"] == 2 and '"nearest":"email"' in compact(error)


def test_a_hidden_field_stays_hidden(call_operation):
    _, read_more = call_operation("private")
    for name in ("email", "user"):
        text = compact(read_more(fields=[name]))
        assert '"email":"***"' in text and "@shop.test" not in text


def test_fields_apply_to_the_next_page(create_toolbox):
    tools = create_toolbox()
    token = tools.call("list_orders", {"limit": 2})["next"]
    rows = tools.call("read_more", {"token": token, "fields": ["status"]})["data"]
    assert [set(row) for row in rows] == [{"order_no", "status"}] * 2


@pytest.mark.parametrize("items", [{"items": "data"}, {}])
def test_a_shortened_page_keeps_the_requested_fields(create_toolbox, api, items):
    operation = {"method": "GET", "path": "/v1/orders"} | items
    auth, operations = {"type": "bearer", "env": "SHOP_TOKEN"}, {"list_orders": operation}
    contract = {"name": "shop", "base_url": api.url, "auth": auth, "operations": operations}
    records = [{"id": f"A{n}", "url": f"https://shop.test/orders/{n}"} for n in range(200)]
    link = {"Link": f'<{api.url}/v1/orders?page=2>; rel="next"'}
    first_page = faults.status(200, {"data": records[:1]}, link)
    api.script("*", first_page, faults.status(200, {"data": records[1:]}))
    tools = create_toolbox(Contract.parse(contract), budget=1000)
    token = tools.call("list_orders")["next"]
    text = compact(tools.call("read_more", {"token": token, "fields": ["url"]}))
    numbers = re.findall(r'"A(\d+)"', text)
    assert numbers and numbers == re.findall(r"shop.test/orders/(\d+)", text)
