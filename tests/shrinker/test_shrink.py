"""What `shrink` keeps, how it marks omissions, and how it handles values that JSON lacks."""

import cProfile
import json
import math
from decimal import Decimal

import pytest

from callsheet.shrinker import compact, shrink
from callsheet.shrinker._size import might_fit


def build_orders(count):
    return [
        {
            "receipt_url": f"https://shop.test/receipts/{n}",
            "id": f"A{n}",
            "status": ["paid", "unpaid", "refunded"][n % 3],
            "amount": n + 0.5,
            "currency": "EUR",
            "customer": {"name": f"Customer {n}", "avatar": f"https://shop.test/faces/{n}"},
        }
        for n in range(count)
    ]


def nest_value(levels, wrap):
    value = "bottom"
    for _ in range(levels):
        value = wrap(value)
    return value


def test_a_budget_below_two_is_refused():
    with pytest.raises(ValueError, match="at least 2"):
        shrink({}, 1)


def test_records_become_a_table_of_their_highest_ranked_fields():
    table = shrink(build_orders(500), 2000)
    first = dict(zip(table["…columns"], table["…rows"][0], strict=True))
    assert first == {"id": "A0", "status": "paid", "amount": 0.5, "customer/name": "Customer 0"}
    assert table["…same"] == {"currency": "EUR"}
    assert table["…"] == "5 of 6 keys"
    assert table["…rows"][-1] == f"…[{len(table['…rows']) - 1} of 500 items]"


@pytest.mark.parametrize("key", ["order_no", "invoice_num", "ref", "sku", "bookingId"])
def test_a_record_keeps_its_identifier_under_any_usual_name(key):
    records = [
        {"seller_id": n % 2, "status": f"step {n % 3}", "amount": n + 0.5, "city": f"Town {n}"}
        | {key: f"X-{n}"}
        for n in range(200)
    ]
    assert shrink(records, 600)["…columns"][0] == key


def test_records_under_their_ids_become_a_table_too():
    table = shrink({order["id"]: order for order in build_orders(500)}, 1000)
    assert table["…rows"]["A1"][table["…columns"].index("status")] == "unpaid"


@pytest.mark.parametrize("budget", [400, 1000, 4000])
@pytest.mark.parametrize(
    "envelope",
    [
        {"total": 500, "next_cursor": "c" * 200, "has_more": True},
        {"totalResults": 500, "nextPageToken": "t" * 200},
        {"@odata.count": 500, "@odata.nextLink": "https://x.test/?skip=" + "9" * 100},
        {"meta": {"page": {"total_record_count": 500, "after": "c" * 100}}},
        {"links": {"next": "https://x.test/?page=2"}},
        {"_links": {"next": {"href": "https://x.test/?page=2"}}},
        {"LastEvaluatedKey": {"pk": {"S": "A499"}}, "Count": 500},
        {"bookmark": "g1AAAA" * 10, "hits": 500},
    ],
)
def test_totals_and_cursors_after_a_long_list_survive(envelope, budget):
    result = shrink({"data": build_orders(500)} | envelope, budget)
    assert {key: result.get(key) for key in envelope} == envelope


def test_a_cursor_after_very_many_keys_survives():
    assert shrink({f"k{n}": n for n in range(100_000)} | {"next": "abc"}, 500)["next"] == "abc"


@pytest.mark.parametrize(("key", "value"), [("cursor", "a b " * 80), ("ref", "Zm9v" * 80)])
def test_a_cursor_or_id_is_never_truncated(key, value):
    payload = {key: value, "data": build_orders(20)}
    shown_values = {shrink(payload, budget).get(key) for budget in range(50, 1500, 50)}
    assert shown_values - {None, "…[0 of 320 chars]"} == {value}


@pytest.mark.parametrize("budget", [300, 1000, 4000])
def test_parallel_columns_stop_at_the_same_item(budget):
    hours = range(1000)
    columns = {"time": [f"day {n // 24} hour {n % 24}" for n in hours], "mm": list(hours)}
    result = shrink({"hourly": columns}, budget)["hourly"]
    assert len(result["time"]) == len(result["mm"]) > 3
    assert result["time"][-1] == result["mm"][-1]


@pytest.mark.parametrize(
    "payload",
    [
        "x" * 5_000_000,
        {"id": 1, "body": 'a "quoted"\n' * 500_000},
        {"id": 1, "body": "很长的文字" * 100_000},
        {f"k{n}": n for n in range(100_000)},
        list(range(100_000)),
        [[n, n + 0.5, "a"] for n in range(10_000)],
        build_orders(1000),
    ],
    ids=["text", "escapes", "chinese", "keys", "numbers", "rows", "records"],
)
def test_a_large_payload_fills_most_of_the_budget(payload):
    assert 3400 <= len(compact(shrink(payload))) <= 4000


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        ([math.nan, -math.inf], ["…[NaN]", "…[-Infinity]"]),
        ({1: (2, 3), None: True}, {"1": [2, 3], "null": True}),
        ({1: "a", "1": "b", (2,): "c"}, {"1": "b", "…": "1 of 3 keys"}),
        ([10**5000, b"x", {1}], ["…[unwritable int]", "…[unwritable bytes]", "…[unwritable set]"]),
        ({"a": "x\ud800", "\udc00": 1}, {"a": "x\ufffd", "\ufffd": 1}),
    ],
    ids=["floats", "keys and tuples", "clashing keys", "other types", "surrogates"],
)
def test_what_json_cannot_hold_is_marked(payload, expected):
    assert shrink(payload) == expected
    assert shrink({"value": payload, "url": "x" * 9000})["value"] == expected


@pytest.mark.parametrize("budget", [2, 100, 4000, 100_000])
def test_depth_and_cycles_still_give_json(budget):
    cycle = {"id": 1}
    cycle["children"] = [cycle, cycle]
    for payload in (cycle, nest_value(2000, lambda v: [v]), nest_value(2000, lambda v: {"a": v})):
        text = compact(shrink(payload, budget))
        assert len(text) <= budget
        assert json.loads(text) == "" or "…" in text


def test_python_calls_depend_on_the_budget_and_not_on_the_row_count():
    def count_calls(row_count):
        payload = {"data": build_orders(row_count)}
        with cProfile.Profile() as profile:
            shrink(payload)
        return sum(entry.callcount for entry in profile.getstats())

    assert count_calls(20_000) < 2 * count_calls(1000)


def test_a_key_that_only_one_record_has_is_found():
    records = [{"id": n, "status": "done", "url": "https://x.test/" * 9} for n in range(60)]
    records[37]["error"] = "card declined"
    assert "card declined" in compact(shrink(records))


def test_a_list_of_a_header_and_its_records_shows_both():
    header, table = shrink([{"page": 1, "total": 500}, build_orders(500)], 1000)
    assert header == {"page": 1, "total": 500}
    assert len(table["…rows"]) > 10


def test_the_rows_of_a_spreadsheet_keep_their_width():
    rows = [[f"cell {column}" for column in range(20)] for _ in range(500)]
    *shown, marker = shrink(rows)
    assert shown == rows[: len(shown)] != []
    assert marker == f"…[{len(shown)} of 500 items]"


def test_one_large_field_does_not_exclude_small_fields_of_higher_rank():
    payload = {"name": "n" * 500, "title": "t" * 600, "colour": "red", "glazed": True}
    assert shrink(payload, 1000) == {"name": "n" * 500, "colour": "red", "glazed": True} | {
        "…": "3 of 4 keys"
    }


def test_a_column_with_one_value_is_named_once_even_if_it_ranks_first():
    table = shrink([{"name": "Probe", "celsius": n + 0.5} for n in range(500)], 500)
    assert (table["…same"], table["…columns"]) == ({"name": "Probe"}, ["celsius"])


def test_identical_records_still_have_rows():
    table = shrink([{"id": 7, "status": "paid"}] * 500, 200)
    assert table["…rows"][0] == [7]


def test_a_named_record_of_similar_parts_keeps_its_name():
    parts = {f"{letter}_part": {"amount": 1, "price": 2} for letter in "efghijklmnopqrstuvwxyz"}
    parts |= {f"z_part{n}": {"amount": 1, "price": n} for n in range(6)}
    depots = [dict(sorted((parts | {"name": f"Depot {n}"}).items())) for n in range(9)]
    assert "Depot 0" in compact(shrink(depots, 600))


def test_a_long_nested_list_does_not_exclude_the_other_fields():
    record = {f"field{n}": n for n in range(15)}
    record["crew"] = [{"given": f"Given{n}", "family": f"Family{n}"} for n in range(4)]
    record["log"] = build_orders(300)
    assert "Family3" in compact(shrink(record, 2000))


def test_a_three_dimensional_array_shows_some_numbers():
    assert shrink([[list(range(30))] * 30] * 30, 1000)[0][0][0] == 0


def test_might_fit_is_false_only_for_what_cannot_fit():
    assert might_fit(build_orders(5), len(compact(build_orders(5))))
    assert not might_fit(build_orders(500), 4000)


def test_decimals_stay_exact():
    amount = Decimal("99999999999999.99")
    assert compact(shrink({"amount": amount})) == '{"amount":99999999999999.99}'
    records = [{"id": n, "amount": amount + n} for n in range(500)]
    assert "[1,100000000000000.99]" in compact(shrink(records))


def test_text_after_a_lone_surrogate_is_readable():
    text = shrink({"note": "\ud83d the parcel is late " * 500})["note"]
    assert text.startswith("\ufffd the parcel is late")


@pytest.mark.parametrize("index", [1, 150])
@pytest.mark.parametrize(
    ("key", "usual", "rare"),
    [
        ("error", None, "card declined"),
        ("error", None, {"code": 51, "message": "card declined"}),
        ("errors", [], ["card declined"]),
        ("failure_reason", "", "card declined"),
        ("payment", {"brand": "visa", "state": "paid"}, "error: card declined"),
        ("payment", {"brand": "visa", "error": None}, {"brand": "visa", "error": "card declined"}),
        ("attempts", [{"result": "ok"}] * 3, [{"result": "ok"}, {"result": "card declined"}]),
    ],
    ids=str,
)
def test_the_only_error_is_shown(index, key, usual, rare):
    records = [order | {key: usual} for order in build_orders(200)]
    records[index][key] = rare
    assert "card declined" in compact(shrink(records))


def test_a_nested_list_that_becomes_columns_has_a_marker():
    records = [{"id": n, "items": [{"sku": f"S{n}-{i}"} for i in range(6)]} for n in range(300)]
    table = shrink(records)
    shown_count = sum(name.startswith("items/") for name in table["…columns"])
    assert table["…same"]["items"] == f"…[{shown_count} of 6 items]"


def test_the_only_failed_row_is_listed_and_its_column_is_not_called_constant():
    records = [{"id": f"p{n}", "status": "succeeded", "amount": n} for n in range(500)]
    records[401]["status"] = "failed"
    table = shrink(records)
    assert "…same" not in table
    assert table["…exceptions"] == {"401": {"id": "p401", "status": "failed"}}


def test_many_exceptional_rows_are_counted_and_each_value_is_listed():
    records = [{"id": n, "status": "failed" if n >= 300 else "ok"} for n in range(500)]
    records[499]["status"] = "timed out"
    exceptions = shrink(records, 1000)["…exceptions"]
    assert exceptions.pop("…") == f"{len(exceptions)} of 200 rows"
    assert exceptions["499"] == {"id": 499, "status": "timed out"}


def test_a_list_of_scalars_lists_its_exception():
    results = ["sent"] * 2000
    results[1500] = "bounced"
    assert shrink(results, 300)[-2] == {"…exceptions": {"1500": "bounced"}}


def test_a_record_keeps_a_long_title_and_one_date():
    records = [
        {"id": n, "type": f"kind{n % 3}", "code": n * 7, "value": n % 5, "count": n % 4}
        | {"title": f"{n}: " + "a long title " * 5, "processed_at": f"2026-01-{n % 28 + 1:02}"}
        for n in range(200)
    ]
    assert {"title", "processed_at"} <= set(shrink(records, 1000)["…columns"])


def test_a_nested_object_is_shown_by_its_label_first():
    records = [
        {"id": n, "title": f"Task {n}", "state": f"step{n % 3}", "size": n, "rank": n % 7}
        | {"author": {"id": 900 + n, "type": f"kind{n % 2}", "login": f"user{n}"}}
        for n in range(200)
    ]
    columns = shrink(records, 400)["…columns"]
    assert [name for name in columns if name.startswith("author/")] == ["author/login"]


def test_a_nested_copy_of_a_column_is_omitted_first():
    records = [
        {"key": f"K{n}", "data": {"key": f"K{n}", "status": f"step{n % 3}", "size": n}}
        for n in range(200)
    ]
    assert shrink(records, 200)["…columns"][:2] == ["key", "data/status"]
