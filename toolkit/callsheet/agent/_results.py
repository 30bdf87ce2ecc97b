"""The result of a tool call, and how it is shortened to a budget.

What a model must not miss is shortened last: an uncertain write's message, then the warnings.
"""

import zlib
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any, NotRequired, Protocol, TypedDict, cast

from pydantic_core import to_json

from callsheet._core.result import Exit
from callsheet.shrinker import compact, shrink
from callsheet.shrinker._search import truncate_to_budget
from callsheet.shrinker._size import sanitize_if_fits

MIN_BUDGET = 200  # Enough for a result's keys and one short message.
VERBOSE_BUDGET = 500  # From this budget up, a shortened result explains how to read the rest.
MIN_WARNING_CHARS = 32
MIN_UNCERTAIN_TEXT_CHARS = 80

_URGENT_WORDS = ("NOT FINISHED", "FAILED")
_SHORT_UNCERTAIN_MESSAGE = "OUTCOME UNKNOWN: it may have happened."
_SHORT_UNCERTAIN_ADVICE = "Do not repeat it. Check first."


class ToolError(TypedDict):
    """Why a tool call failed. `code` is an exit code."""

    code: int
    kind: str
    message: str
    advice: str
    details: Any


class ToolResult(TypedDict):
    """What a model receives from a tool call."""

    ok: bool
    status: int | None
    data: Any
    error: ToolError | None
    metadata: NotRequired[Any]
    """The rest of the response, such as a total, if `data` is only its list of records."""
    replayed: NotRequired[bool]
    warnings: NotRequired[list[str]]
    next: NotRequired[str]


class ResultStore(Protocol):
    def __call__(self, value: Any, *, fingerprint: str, size: int) -> str:
        """Store `value` for `read_more`, and return its token."""


def fit_result(
    result: ToolResult, budget: int, store: ResultStore, required: Sequence[str] = ()
) -> ToolResult:
    """Return `result` within `budget` characters, passing what is omitted to `store`.

    Each record that is shown has the fields at the dotted paths in `required`.
    """
    content = _serialize_quickly(result)
    if whole_result := _fit_whole(result, content, budget):
        return whole_result

    def build_note(value: Any) -> str:
        serialized = content or _serialize_leniently(result)
        token = store(value, fingerprint=str(zlib.crc32(serialized)), size=len(serialized))
        return _format_shortened_note(token, budget, has_next="next" in result)

    def fit_part(value: Any, part_budget: int) -> Any:
        if value is not result["data"]:
            return shrink(value, part_budget)
        is_far_over = len(content) > 6 * budget and shortened  # Then measuring is needless.
        if not is_far_over and (whole := sanitize_if_fits(value, part_budget)):
            return whole.value
        prefix = "*." if isinstance(value, list) else ""
        return truncate_to_budget(value, part_budget, required=[prefix + path for path in required])

    # Usually only `data` is too large, and the token refers to `data` alone.
    envelope: ToolResult = {**result, "data": None}
    shortened = result["ok"] and _fit_whole(envelope, _serialize_quickly(envelope), budget // 2)
    if shortened:
        shortened["warnings"] = [*shortened.get("warnings", ()), build_note(result["data"])]
        data_budget = budget - len(compact(shortened)) + len("null")
        shortened["data"] = fit_part(result["data"], data_budget)
        return shortened
    if not result["ok"] and budget < VERBOSE_BUDGET:
        return _shorten_all_parts(result, budget, [], fit_part)  # The error needs the space.
    return _shorten_all_parts(result, budget, [build_note(result)], fit_part)


def _fit_whole(result: ToolResult, content: bytes, budget: int) -> ToolResult | None:
    """Return `result` as valid JSON if it fits `budget`. `content` is its quick serialization."""
    if len(content) > 4 * budget:
        return None
    if not content or b"NaN" in content or b"Infinity" in content:
        sanitized = sanitize_if_fits(result, budget)
        return cast(ToolResult, sanitized.value) if sanitized else None
    has_margin = len(content) * 1.25 <= budget  # Since `content` has 1e-7 for 1e-07.
    return result if has_margin or len(compact(result)) <= budget else None


def compute_checksum(result: ToolResult) -> int:
    """Return a checksum of the whole of `result`."""
    return zlib.crc32(_serialize_quickly(result) or _serialize_leniently(result))


def _serialize_quickly(result: ToolResult) -> bytes:
    """Approximate `compact` at twice its speed. Returns no bytes for a lone surrogate."""
    try:
        return to_json(result)
    except ValueError:  # Also for very deep nesting.
        return b""


def _serialize_leniently(result: ToolResult) -> bytes:
    return ascii(result).encode()


def _format_shortened_note(token: str, budget: int, *, has_next: bool) -> str:
    if budget < VERBOSE_BUDGET:
        return f"Shortened: read_more token {token}"
    note = f"Shortened where marked …. If what you need was cut, call read_more with token {token}."
    return f"{note} `next` skips what was cut." if has_next else note


def _shorten_all_parts(
    result: ToolResult, budget: int, notes: list[str], fit_part: Callable[[Any, int], Any]
) -> ToolResult:
    """Keep every key of `result`, and divide the rest of `budget` among their values."""
    shortened: dict[str, Any] = dict(result)
    slots = [(shortened, key) for key in ("data", "metadata") if shortened.get(key) is not None]
    error: dict[str, Any] = dict(result["error"] or {})
    if error:
        shortened["error"] = error
        slots += [(error, key) for key in ("message", "advice", "details")]
    values = [container[key] for container, key in slots]
    for container, key in slots:
        container[key] = "…"
    warnings = result.get("warnings", [])
    if warnings or notes:
        shortened["warnings"] = ["…", *notes] if warnings else notes

    def get_spare_chars() -> int:
        return budget - len(compact(shortened))

    if error.get("code") == Exit.UNCERTAIN:
        texts = values[-3:-1]
        slots, values = slots[:-3] + slots[-1:], values[:-3] + values[-1:]
        reserve = min(get_spare_chars() // 4, len(compact(warnings))) if warnings else 0
        error["message"], error["advice"] = _fit_uncertain_texts(texts, get_spare_chars() - reserve)
    if warnings:
        spare = get_spare_chars() // 2 if error and len(slots) > 1 else get_spare_chars()
        shortened["warnings"] = [*_fit_warnings(warnings, spare + len('"…"')), *notes]
    fitted = _divide_budget(values, get_spare_chars() + len('"…"') * len(slots), fit_part)
    for (container, key), value in zip(slots, fitted, strict=True):
        container[key] = value
    return cast(ToolResult, shortened)


def _fit_uncertain_texts(texts: list[str], spare_chars: int) -> list[str]:
    """Fit an uncertain write's message and advice, replacing them if too little would remain."""
    budget = spare_chars + 2 * len('"…"')
    if budget < 2 * MIN_UNCERTAIN_TEXT_CHARS:
        texts = [_SHORT_UNCERTAIN_MESSAGE, _SHORT_UNCERTAIN_ADVICE]
    return _divide_budget(texts, budget, _truncate_message)


def _fit_warnings(warnings: list[str], budget: int) -> list[str]:
    """Fit the start of each of `warnings`, urgent ones first, and count those that do not fit."""
    ordered = sorted(warnings, key=lambda text: not any(word in text for word in _URGENT_WORDS))
    max_count = max(1, budget // MIN_WARNING_CHARS)
    if len(ordered) > max_count > 1:
        omitted_count = len(ordered) - max_count + 1
        ordered[max_count - 1 :] = [f"{omitted_count} more warnings."]
    del ordered[max_count:]
    return _divide_budget(ordered, budget - (len(ordered) - 1), _truncate_message)


def _truncate_message(text: str, budget: int) -> str:
    """Return the longest start of `text` that fits `budget` as JSON, with no marker's overhead."""
    if whole := sanitize_if_fits(text, budget):
        return str(whole.value)
    text = shrink(text[:budget], 6 * budget + 2)  # It fits, so this only replaces surrogates.
    return find_fitting_prefix(text, budget - 1) + "…"


def _divide_budget(values: list[Any], budget: int, fit: Callable[[Any, int], Any]) -> list[Any]:
    """Give each of `values` an equal share, and pass what a small one leaves to the others."""
    wholes = [sanitize_if_fits(value, budget) for value in values]
    sizes = [whole.size if whole else budget for whole in wholes]
    fitted = list(values)
    for done_count, index in enumerate(sorted(range(len(values)), key=sizes.__getitem__)):
        fitted[index] = fit(values[index], budget // (len(values) - done_count))
        budget -= len(compact(fitted[index]))
    return fitted


def find_fitting_prefix(text: str, budget: int) -> str:
    """Return the longest start of `text` whose JSON form has at most `budget` characters."""
    lengths = range(min(len(text), max(budget, 0)) + 1)
    count = bisect_right(lengths, budget, key=lambda length: len(compact(text[:length])))
    return text[: max(count - 1, 0)]
