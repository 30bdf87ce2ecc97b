"""The markers that say what a shortened payload omits, and the escaping that keeps them unique."""

import json
import math
import re
from decimal import Decimal
from operator import is_
from typing import Any

from callsheet._json import dump_json
from callsheet._json_path import format_pointer

ELLIPSIS = "…"
COLUMNS_KEY = "…columns"
ROWS_KEY = "…rows"
SAME_KEY = "…same"
EXCEPTIONS_KEY = "…exceptions"
KEPT_KEY = "…kept"
RESERVED_KEYS = (ELLIPSIS, COLUMNS_KEY, ROWS_KEY, SAME_KEY, EXCEPTIONS_KEY, KEPT_KEY)
ABSENT_MARKER = "…[absent]"
NESTED_KEYS_MARKER = "nested keys omitted"
MAX_INT_BITS = 14_000  # Python refuses to convert an integer of more than 4,300 digits to text.

_MARKER_SUFFIX = re.compile(r"…\[[^\[\]]*\]\Z")
_SURROGATE = re.compile("[\ud800-\udfff]")


def format_truncation_marker(shown_count: int, total_count: int, unit: str) -> str:
    """Return the end of a truncated list or string. The rest starts at index `shown_count`."""
    return f"{ELLIPSIS}[{shown_count} of {total_count} {unit}]"


def build_count_entry(shown_count: int, total_count: int, unit: str = "keys") -> dict[str, str]:
    """Return the last entry of an object that omits some entries, or else an empty dict."""
    if shown_count >= total_count:
        return {}
    return {ELLIPSIS: f"{shown_count} of {total_count} {unit}"}


def format_column_name(path: tuple[Any, ...]) -> str:
    """Return `path` as a JSON Pointer without its first slash."""
    return format_pointer(map(format_key, path))[1:]


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate, which UTF-8 cannot encode, with U+FFFD. Offsets are kept."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def is_plain_text(text: str) -> bool:
    """Return whether no part of `text` resembles a marker or needs `replace_surrogates`."""
    return text.isascii() or not (ELLIPSIS in text or _SURROGATE.search(text))


def format_key(key: Any) -> str | None:
    """Return `key` as JSON writes it, or `None` if JSON cannot or if it is a reserved key."""
    if isinstance(key, str):
        return None if key in RESERVED_KEYS else replace_surrogates(key)
    return dump_json(key) if sanitize_scalar(key) is key else None


def truncate_text(text: str, max_length: int) -> str:
    """Return the start of `text`, with a marker if it is truncated or ends like a marker."""
    if len(text) <= max_length and text.isascii():
        return text
    start = replace_surrogates(text[:max_length])
    if len(start) == len(text) and not _MARKER_SUFFIX.search(text):
        return start
    return start + format_truncation_marker(len(start), len(text), "chars")


def sanitize_scalar(value: Any) -> Any:
    """Return a number, boolean or `None` unchanged, and a marker for a value that JSON lacks."""
    if value is None or (isinstance(value, int) and value.bit_length() <= MAX_INT_BITS):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else f"{ELLIPSIS}[{json.dumps(value)}]"
    if isinstance(value, Decimal):
        return value if value.is_finite() else f"{ELLIPSIS}[{value}]"
    return f"{ELLIPSIS}[unwritable {type(value).__name__}]"


def sanitize_value(value: Any) -> Any:
    """Return a copy of `value` that is valid JSON, or `value` itself if it already is."""
    if isinstance(value, str):
        return replace_surrogates(value)
    if isinstance(value, list | tuple):
        items = list(map(sanitize_value, value))
        is_unchanged = isinstance(value, list) and all(map(is_, items, value, strict=True))
        return value if is_unchanged else items
    if not isinstance(value, dict):
        return sanitize_scalar(value)
    copy = {}
    for key, child in value.items():
        name = key if key in RESERVED_KEYS else format_key(key)
        if name is not None:
            copy[name] = sanitize_value(child)
    if list(copy) == list(value) and all(map(is_, copy.values(), value.values(), strict=True)):
        return value
    if len(copy) < len(value):
        copy.pop(ELLIPSIS, None)
    return copy | build_count_entry(len(copy), len(value))
