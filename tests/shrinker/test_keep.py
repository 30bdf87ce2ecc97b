"""`keep` puts the values at its paths before any other field."""

import pytest

from callsheet.shrinker import compact, shrink


def build_payload(row_count):
    rows = [
        {
            "id": f"order-{n}",
            "name": f"Customer number {n}",
            "status": "paid",
            "link": {"url": f"https://shop.test/{n}"},
            "lines": [
                {"bin": f"B{n}-{line}", "title": "A long product title"} for line in range(6)
            ],
        }
        for n in range(row_count)
    ]
    return {"data": rows, "total": row_count, "@odata.context": "https://shop.test/context"}


def test_every_kept_value_is_shown_and_other_fields_fill_the_rest():
    text = compact(shrink(build_payload(30), 1400, keep=["data.*.link.url"]))
    assert all(f'"https://shop.test/{n}"' in text for n in range(30))
    assert '"total":30' in text and len(text) <= 1400
    assert "https://shop.test/29" not in compact(shrink(build_payload(30), 1400))


def test_kept_values_in_nested_lists_are_all_shown():
    text = compact(shrink(build_payload(5), 900, keep=["data.*.lines.*.bin"]))
    assert all(f"B{n}-{line}" in text for n in range(5) for line in range(6))


@pytest.mark.parametrize("path", ["data.499.link", "data.-1.link"])
def test_an_index_keeps_a_row_after_those_that_are_shown(path):
    kept_rows = shrink(build_payload(500), 1000, keep=[path])["data"]["…kept"]
    assert kept_rows["499"]["link"] == {"url": "https://shop.test/499"}


def test_a_kept_text_or_object_is_whole():
    payload = build_payload(50) | {"note": "word " * 120, "owner": {"avatar": None, "tags": []}}
    result = shrink(payload, 800, keep=["note", "owner", "@odata.context"])
    assert all(result[key] == payload[key] for key in ("note", "owner", "@odata.context"))


def test_a_field_that_the_sample_lacks_is_kept():
    payload = {f"key{n}": n for n in range(5000)} | {"data": [{"id": n} for n in range(900)]}
    payload["data"][701]["coupon"] = "SPRING"
    result = shrink(payload, 300, keep=["key2500", "data.701.coupon"])
    assert result["key2500"] == 2500 and "SPRING" in compact(result)


def test_a_key_of_a_record_map_is_kept():
    payload = {f"user{n}": {"name": f"Name {n}", "url": f"https://x.test/{n}"} for n in range(300)}
    assert "https://x.test/250" in compact(shrink(payload, 400, keep=["user250.url"]))


def test_kept_values_over_the_budget_are_shortened_and_marked():
    result = shrink(build_payload(500), 300, keep=["data.*.link.url", "total"])
    *rows, marker = result["data"]["…rows"]
    assert result["data"]["…columns"] == ["link/url"] and len(rows) >= 5
    assert marker == f"…[{len(rows)} of 500 items]"
    assert (result["total"], result["…"]) == (500, "2 of 3 keys")


def test_kept_fields_are_added_one_at_a_time_if_one_record_is_over_the_budget():
    payload = {f"field{n}": f"value-{n}" for n in range(40)}
    result = shrink(payload, 120, keep=[f"field{n}" for n in range(10, 40)])
    assert len(result) > 3 and all(int(key[5:]) >= 10 for key in result if key != "…")


def test_a_failed_row_stays_visible_beside_kept_values():
    payload = build_payload(500)
    payload["data"][401]["status"] = "failed"
    exceptions = shrink(payload, 1000, keep=["data.*.link.url"])["data"]["…exceptions"]
    assert exceptions == {"401": {"id": "order-401", "status": "failed"}}


@pytest.mark.parametrize("path", ["", "data..id", "data.", "$.data", "/data/0", "data[*].id"])
def test_a_malformed_path_is_an_error_even_if_the_payload_fits(path):
    with pytest.raises(ValueError, match="not a dotted path"):
        shrink({}, keep=[path])


@pytest.mark.parametrize("keep", ["data.*.id", [("data", 0)]])
def test_keep_must_be_a_list_of_strings(keep):
    with pytest.raises(TypeError, match="keep"):
        shrink({}, keep=keep)


@pytest.mark.parametrize(
    ("path", "expected_text"),
    [
        ("data.*.nmae", "nearest is 'name'"),
        ("data.name", r"Write \* for every item"),
        ("total.value", "not an object"),
    ],
)
def test_a_path_that_matches_nothing_warns_and_changes_nothing(path, expected_text):
    payload = build_payload(30)
    with pytest.warns(UserWarning, match=expected_text) as records:
        assert shrink(payload, 500, keep=[path]) == shrink(payload, 500)
    assert records[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_a_path_into_an_empty_list_does_not_warn():
    assert shrink({"data": [], "note": "word " * 99}, 200, keep=["data.*.id"])["note"]


@pytest.mark.parametrize("is_record_map", [False, True])
def test_a_field_that_few_rows_have_is_kept_in_each_of_them(is_record_map):
    rows = [row | {"refund": None} for row in build_payload(1000)["data"]]
    indexes = range(3, 1000, 40)
    for index in indexes:
        rows[index]["refund"] = {"id": f"refund-{index}"}
    data = {row["id"]: row for row in rows} if is_record_map else rows
    text = compact(shrink({"data": data}, 3000, keep=["data.*.refund.id"]))
    assert [index for index in indexes if f'"refund-{index}"' not in text] == []
    assert len(text) <= 3000
