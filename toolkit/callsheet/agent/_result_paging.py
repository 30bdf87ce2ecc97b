"""Read a stored result in chunks that each fit the budget, with nothing omitted."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NotRequired, TypedDict

from callsheet._core.result import CallFailed, Exit, build_call_error
from callsheet._json_path import KeyPath, format_pointer, parse_pointer
from callsheet._text import find_closest_match
from callsheet.agent._field_selection import select_fields
from callsheet.agent._results import find_fitting_prefix
from callsheet.agent._token_store import TokenStore
from callsheet.shrinker import compact, shrink
from callsheet.shrinker._size import sanitize_if_fits

MAX_LISTED_KEYS = 40


class Chunk(TypedDict):
    """The items or characters from `offset` of the value at `path`, which has `total` of them."""

    path: str
    offset: int
    total: int
    value: Any
    no_such_fields: NotRequired[list[str]]


@dataclass(frozen=True)
class StoredResult:
    """The value of a `cut-` token: a whole result, or the `fields` of that of `source_token`."""

    value: Any
    source_token: str | None = None
    fields: tuple[str, ...] = ()
    unmatched_fields: Sequence[str] = ()


@dataclass(frozen=True)
class ReadCursor:
    """A position in the stored result that `token` names."""

    token: str
    path: KeyPath = ()
    offset: int = 0
    continuation: ReadCursor | None = None  # Where to resume after the value at `path`.


def store_selection(tokens: TokenStore, source_token: str, root: Any, fields: Sequence[str]) -> str:
    """Store the `fields` of `root`, the result of `source_token`, and return their token."""
    value, unmatched_fields, _ = select_fields(root, fields)
    content = compact(value).encode()
    stored = StoredResult(value, source_token, tuple(fields), unmatched_fields)
    return tokens.put("cut", stored, fingerprint=str(zlib.crc32(content)), size=len(content))


def locate_only_list(root: Any) -> str:
    """Return the pointer to the list in `root` if all else is scalar, and otherwise to `root`."""
    path = []
    while isinstance(root, dict):
        keys = [key for key, child in root.items() if isinstance(child, dict | list)]
        if len(keys) != 1:
            return ""
        path.append(keys[0])
        root = root[keys[0]]
    return format_pointer(path)


def build_cursor(token: str, root: Any, pointer: str, offset: int) -> ReadCursor:
    """Return the cursor at `pointer` and `offset` in `root`, the stored result of `token`.

    Raises `CallFailed`, with the valid choices, if there is nothing there.
    """
    path: list[str | int] = []
    value = root
    for key in parse_pointer(pointer) if pointer.strip("/") else ():
        if isinstance(value, dict) and key in value:
            path.append(key)
        elif isinstance(value, list) and key.isdecimal() and int(key[:18]) < len(value):
            path.append(int(key))
        elif key == "data" and not path:
            continue  # The model included the result's own `data` key.
        elif not path and _is_whole_result(root):
            return build_cursor(token, root, f"/data/{pointer.removeprefix('/')}", offset)
        else:
            raise _build_position_error("path", path, value, key)
        value = value[path[-1]]
    if offset and offset >= _get_length(value):
        raise _build_position_error("offset", path, value, str(offset))
    return ReadCursor(token, tuple(path), offset)


def read_chunk(
    stored: StoredResult, cursor: ReadCursor, budget: int
) -> tuple[Chunk, ReadCursor | None]:
    """Return as much of `stored` from `cursor` as fits `budget`, and the cursor after it.

    Items are returned whole. For one that is too large, the cursor descends into it.
    """
    value = stored.value
    for key in cursor.path:
        value = value[key]
    while True:
        length = _get_length(value)
        chunk = Chunk(path=format_pointer(cursor.path), offset=cursor.offset, total=length, value=0)
        if stored.unmatched_fields:
            chunk["no_such_fields"] = shrink(stored.unmatched_fields, max(2, budget // 4))
        chunk["value"] = _take_prefix(value, cursor.offset, budget - len(compact(chunk)))
        if chunk["value"] or not length or isinstance(value, str):
            return chunk, _advance_cursor(cursor, value, _get_length(chunk["value"]))
        key, child = next(iter(_iter_items(value, cursor.offset)))
        cursor = ReadCursor(cursor.token, (*cursor.path, key), 0, _advance_cursor(cursor, value, 1))
        value = child


def _is_whole_result(root: Any) -> bool:
    """Return whether `root` is a whole tool result with data, and not only the data."""
    return (
        isinstance(root, dict)
        and list(root)[:4] == ["ok", "status", "data", "error"]
        and bool(root["data"])
    )


def _take_prefix(value: Any, offset: int, budget: int) -> Any:
    if isinstance(value, str):
        text = value[offset : offset + max(budget, 1)]
        return find_fitting_prefix(text, budget) or text[:1]
    if not isinstance(value, dict | list):
        return value
    taken = {}
    budget -= len("[]")
    for key, child in _iter_items(value, offset):
        budget -= len(compact(key)) + 2 if isinstance(value, dict) else 1
        if not (whole := sanitize_if_fits(child, budget)):
            break
        taken[key] = whole.value
        budget -= whole.size
    return taken if isinstance(value, dict) else list(taken.values())


def _iter_items(value: dict[str, Any] | list[Any], offset: int) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return islice(value.items(), offset, None)
    return ((index, value[index]) for index in range(offset, len(value)))


def _advance_cursor(cursor: ReadCursor, value: Any, read_count: int) -> ReadCursor | None:
    offset = cursor.offset + read_count
    return replace(cursor, offset=offset) if offset < _get_length(value) else cursor.continuation


def _get_length(value: Any) -> int:
    return len(value) if isinstance(value, dict | list | str) else 0


def _build_position_error(
    argument: str, path: list[str | int], value: Any, requested: str
) -> CallFailed:
    length = _get_length(value)
    problem: dict[str, Any] = {"argument": argument, "expected": f"a number below {length}"}
    if argument == "path" and isinstance(value, dict):
        keys = ", ".join(islice(value, MAX_LISTED_KEYS))
        problem["expected"] = f"one of the keys {keys}"
        problem["nearest"] = find_closest_match(requested, islice(value, 1000))
    elif argument == "path" and not isinstance(value, list):
        problem["expected"] = "a path that ends there"
    requested, parent = requested[:100], format_pointer(path) or "/"
    message = f"Nothing is at {requested!r} in {parent}."
    advice = f"Call read_more again with another {argument}, or with the token alone."
    return build_call_error(Exit.INVALID, "invalid-arguments", message, advice, problems=[problem])
