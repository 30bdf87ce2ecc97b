"""On seeded random payloads, a result fits and never states or implies a falsehood.

`assert_truthful` reads a result as the manual describes it, and shares no code with `shrink`.
"""

import copy
import json
import random
import re
from decimal import Decimal

import pytest

from callsheet.shrinker import compact, shrink

KEYS = ["id", "name", "next", "data", "url", "a/b", "~", "", "0", "名前", "status", "error"]
KEYS += ["…", "…rows", "…exceptions"]
TEXTS = ["", "ok", "failed", 'a "b"\n\\\x00', "…", "…[absent]", "x…[1 of 9 chars]", "😀"]
TEXTS += ["https://x.test/a"]
SCALARS = [None, True, False, 0, 1, 1.0, -2.5, 10**30, Decimal("1.123456789012345678"), [], {}]
TRUNCATED_TEXT = re.compile(r"(.*)…\[(\d+) of (\d+) chars\]", re.DOTALL)
LIST_MARKER = re.compile(r"…\[(\d+) of (\d+) items\]")
MISSING = object()


def generate_value(rng, depth):
    kind = rng.randrange(3 if depth == 0 else 9)
    if kind == 0:
        return rng.choice(SCALARS)
    if kind in (1, 2):
        return rng.choice(TEXTS) * rng.choice([1, 1, 40])
    if kind == 3:
        return [generate_value(rng, depth - 1) for _ in range(rng.randrange(6))]
    keys = rng.sample(KEYS, rng.randrange(1, 6))
    if kind in (4, 5):
        return {key: generate_value(rng, depth - 1) for key in keys}
    template = {key: generate_value(rng, depth - 1) for key in keys}
    row_count = 40 if kind == 8 and depth > 2 else 6
    records = [copy.deepcopy(template) | {"n": n} for n in range(row_count)]
    for _ in range(rng.choice([1, 2, 12])):
        rng.choice(records)[rng.choice(keys)] = generate_value(rng, depth // 2)
    return dict(zip(rng.sample(KEYS, 6), records, strict=True)) if kind == 7 else records


def split_column_name(name):
    return [token.replace("~1", "/").replace("~0", "~") for token in name.split("/")]


def index_children(value):
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def resolve_column(record, name):
    for key in split_column_name(name):
        record = index_children(record).get(key, MISSING)
    return record


def assert_truthful(shown, original):
    if shown == "…[absent]":
        assert original is MISSING
    elif isinstance(shown, dict) and "…columns" in shown:
        assert_truthful_table(shown, original)
    elif isinstance(shown, dict | list):
        assert_truthful_container(shown, original, assert_truthful)
    elif isinstance(shown, str) and (match := TRUNCATED_TEXT.fullmatch(shown)):
        assert (match[1], int(match[3])) == (original[: int(match[2])], len(original))
    else:
        assert compact(shown) == compact(original)


def assert_truthful_cell(cell, original):
    if isinstance(cell, str) and (match := LIST_MARKER.fullmatch(cell)):
        assert isinstance(original, list) and int(match[1]) <= int(match[2]) == len(original)
    else:
        assert_truthful(cell, original)


def assert_truthful_table(table, original):
    def assert_truthful_row(row, record):
        cells = dict(zip(table["…columns"], row, strict=True)) | table.get("…same", {})
        for name, cell in cells.items():
            assert_truthful_cell(cell, resolve_column(record, name))
        assert_omissions_marked(record, {tuple(split_column_name(name)) for name in cells})

    def assert_omissions_marked(value, paths):
        """A value that columns lead into is absent, null, or a container with its cuts marked."""
        if not any(paths) or value is MISSING or value is None:
            return
        assert isinstance(value, dict | list)
        children, shown_keys = index_children(value), {path[0] for path in paths if path}
        if not children.keys() <= shown_keys:
            assert () in paths if isinstance(value, list) else "…" in table
        for key in shown_keys & children.keys():
            child_paths = {path[1:] for path in paths if path[:1] == (key,)}
            assert_omissions_marked(children[key], child_paths)

    assert_truthful_container(table["…rows"], original, assert_truthful_row)
    assert_truthful_extra_rows(table, original)
    for record in index_children(original).values():  # Including the rows that are not shown.
        for name, cell in table.get("…same", {}).items():
            assert_truthful_cell(cell, resolve_column(record, name))


def assert_truthful_extra_rows(shown, original):
    assert_truthful_exceptions(shown.get("…exceptions", {}), original)
    for label, item in shown.get("…kept", {}).items():
        assert_truthful(item, index_children(original)[label])


def assert_truthful_exceptions(exceptions, original):
    for label in exceptions.keys() - {"…"}:
        entry, record = exceptions[label], index_children(original)[label]
        try:
            assert_truthful(entry, record)  # The whole item.
        except AssertionError, KeyError, TypeError:
            for name, cell in entry.items():
                assert_truthful(cell, resolve_column(record, name))


def assert_truthful_container(shown, original, assert_item):
    assert type(shown) is type(original)
    if isinstance(shown, dict):
        keys = [key for key in shown if key not in ("…", "…exceptions", "…kept")]
        is_whole = len(keys) == len(original)
        assert shown.get("…") == (None if is_whole else f"{len(keys)} of {len(original)} keys")
        assert_truthful_extra_rows(shown, original)
    else:
        items = list(shown)
        marker = items and isinstance(items[-1], str) and LIST_MARKER.fullmatch(items[-1])
        if marker:
            items.pop()
        last_keys = set(items[-1]) if items and isinstance(items[-1], dict) else set()
        if last_keys and last_keys <= {"…exceptions", "…kept"}:
            assert_truthful_extra_rows(items.pop(), original)
        counts = tuple(map(int, marker.groups())) if marker else (len(original), len(original))
        assert counts == (len(items), len(original))
        keys = range(len(items))
    for key in keys:
        assert_item(shown[key], original[key])


@pytest.mark.parametrize("seed", range(12))
def test_a_result_fits_and_is_truthful_and_deterministic(seed):
    rng = random.Random(seed)
    for _ in range(15):
        payload = generate_value(rng, 3)
        snapshot, size = copy.deepcopy(payload), len(compact(payload))
        assert shrink(payload, max(2, size)) is payload
        for budget in {2, 3, rng.randrange(2, 400), min(size // 3, 3000), min(size - 1, 6000)}:
            if not 2 <= budget < size:
                continue
            result = shrink(payload, budget)
            text = compact(result)
            assert len(text) <= budget
            json.loads(text)
            assert text == compact(shrink(snapshot, budget))
            if result not in ("", "…"):
                assert_truthful(result, payload)
        assert compact(payload) == compact(snapshot)


def choose_path(rng, value):
    steps = []
    while (children := index_children(value)) and (not steps or rng.random() < 0.8):
        key = rng.choice(list(children))
        steps.append("*" if not key or rng.random() < 0.4 else key)
        value = children[key]
    return "data." + ".".join(steps) if steps else "data"


@pytest.mark.filterwarnings("ignore:keep has")  # A reserved key cannot be kept.
@pytest.mark.parametrize("seed", range(6))
def test_a_result_with_kept_paths_fits_and_is_truthful(seed):
    rng = random.Random(seed)
    for _ in range(15):
        payload = {"data": generate_value(rng, 3), "padding": "x " * 2000}
        keep = [choose_path(rng, payload["data"]) for _ in range(rng.randrange(1, 4))]
        for budget in (2, rng.randrange(20, 400), rng.randrange(400, 4000)):
            result = shrink(payload, budget, keep)
            assert len(compact(result)) <= budget
            if result not in ("", "…"):
                assert_truthful(result, payload)


# The usual value of a field, and an exceptional one that contains the word "needle" or "failed".
EXCEPTIONS = [
    ({"status": "succeeded"}, {"status": "failed"}),
    ({"state": "open"}, {"state": "needle"}),
    ({"currency": "EUR"}, {"currency": "needle"}),
    ({"error": None}, {"error": "needle"}),
    ({}, {"lastError": {"message": "needle"}}),
    ({}, {"dispute": "needle"}),
    ({"charge": {"state": "paid", "n": 1}}, {"charge": "needle"}),
    ({"charge": {"state": "paid", "n": 1}}, {"charge": {"state": "needle", "n": 1}}),
    ({"steps": [{"result": "ok"}] * 5}, {"steps": [{"result": "ok"}] * 4 + [{"result": "failed"}]}),
]


@pytest.mark.parametrize("seed", range(12))
def test_an_exceptional_row_is_shown_or_counted(seed):
    rng = random.Random(seed)
    for usual, exceptional in EXCEPTIONS:
        extra_keys = rng.sample(["title", "amount", "city", "ref", "note", "url"], rng.randrange(7))
        records = [
            {"id": f"r{n}"} | {key: f"{key} {rng.random()}" for key in extra_keys} | usual
            for n in range(rng.choice([25, 200, 900]))
        ]
        records[rng.randrange(len(records))] |= exceptional
        collection = rng.choice([records, {record["id"]: record for record in records}])
        payload = {"data": collection, "total": len(records)}
        for budget in (rng.randrange(120, 500), 1000, 4000):
            result = shrink(payload, budget)
            if result is payload:
                continue
            assert_truthful(result, payload)
            text = compact(result)
            is_shown = "needle" in text or "failed" in text
            is_counted = '"…exceptions":{"…":"0 of 1 rows"}' in text
            assert is_shown or (budget < 4000 and (is_counted or "data" not in result))


def test_every_small_budget_is_respected():
    payload = {"data": [{"id": n, "note": 'say "hi"\n' * 20} for n in range(9)], "next": "abc"}
    for budget in range(2, 300):
        assert len(compact(shrink(payload, budget))) <= budget
