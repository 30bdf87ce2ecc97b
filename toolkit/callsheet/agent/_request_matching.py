"""Compare a request with a recorded one, apart from the values that differ in every run."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from callsheet._json import dump_json, format_value, is_number
from callsheet._json_path import KeyPath, format_dotted_path
from callsheet.agent._recording_secrets import PLACEHOLDER

type Pattern = str | re.Pattern[str]

_GENERATED_VALUE_PATTERNS = (
    r"(?:\blocalhost|\b127\.0\.0\.1|\[::1\]):\d+",  # A test server's port.
    r'(?<="idempotency_key":")(?:[^"\\]|\\.)+',
    r"\b(?:page|cut|more|file)-\d+-[0-9a-z]{4}\b",  # A `read_more` token.
    r"\bwrite-\d+\b",  # An entry of the write journal.
)
_ABSENT = "(nothing)"
_CONTEXT_CHARS = 80


class Difference(NamedTuple):
    """The first value, at `path`, that a request does not share with a recorded one."""

    path: KeyPath
    recorded: Any
    actual: Any


class RequestMatcher:
    """Compares one run's requests, and learns what each variable value of the recording is now.

    Text that matches one of `ignore` is variable, as are generated values and secrets.
    """

    def __init__(self, ignore: Sequence[Pattern]) -> None:
        self._patterns = [re.compile(each) for each in (*ignore, *_GENERATED_VALUE_PATTERNS)]
        self._current_values: dict[str, str] = {}

    def find_difference(self, recorded: Any, actual: Any, path: KeyPath = ()) -> Difference | None:
        """Return the first difference between the JSON values `recorded` and `actual`, if any."""
        if isinstance(recorded, str) and isinstance(actual, str):
            is_match = recorded == actual or self._match_text(recorded, actual)
        elif isinstance(recorded, dict | list) and type(recorded) is type(actual):
            for key, recorded_child, actual_child in _pair_children(recorded, actual):
                if difference := self.find_difference(recorded_child, actual_child, (*path, key)):
                    return difference
            return None
        else:
            is_match = recorded == actual and is_number(recorded) == is_number(actual)
        return None if is_match else Difference(path, recorded, actual)

    def describe_difference(self, difference: Difference) -> str:
        """Return the path of `difference`, and its two values where they start to differ."""
        recorded, actual = format_value(difference.recorded), format_value(difference.actual)
        for pattern in self._patterns:
            recorded, actual = pattern.sub("<ignored>", recorded), pattern.sub("<ignored>", actual)
        index = count_common_chars(recorded, actual)
        return (
            f"The first difference is at {format_dotted_path(difference.path)}:\n"
            f"  recorded: {_extract_excerpt(recorded, index)}\n"
            f"  now:      {_extract_excerpt(actual, index)}"
        )

    def substitute_values(self, value: Any) -> Any:
        """Return a copy of the recorded JSON `value` with the variable values of this run."""
        if isinstance(value, dict):
            return {key: self.substitute_values(child) for key, child in value.items()}
        if isinstance(value, list):
            return [self.substitute_values(child) for child in value]
        if not (isinstance(value, str) and self._current_values):
            return value
        longest_first = sorted(self._current_values, key=len, reverse=True)
        pattern = "|".join(map(_build_whole_word_pattern, longest_first))

        def get_current_value(match: re.Match[str]) -> str:
            current_value = self._current_values[match[0]]
            is_secret_in_json = value.lstrip().startswith("{") and PLACEHOLDER.fullmatch(match[0])
            return dump_json(current_value)[1:-1] if is_secret_in_json else current_value

        return re.sub(pattern, get_current_value, value)

    def _match_text(self, recorded: str, actual: str) -> bool:
        pairs: list[tuple[str, str]] = []
        for pattern in self._patterns:
            recorded_values = [match[0] for match in pattern.finditer(recorded)]
            actual_values = [match[0] for match in pattern.finditer(actual)]
            if len(recorded_values) == len(actual_values):  # Or else one is inside a secret.
                pairs += zip(recorded_values, actual_values, strict=True)
                recorded, actual = pattern.sub("\0", recorded), pattern.sub("\0", actual)
        if (secrets := _match_placeholders(recorded, actual)) is None:
            return False
        self._current_values |= {old: new for old, new in pairs if old and old != new}
        self._current_values = dict(secrets) | self._current_values  # Later ones may be escaped.
        return True


def count_common_chars(first: str, second: str) -> int:
    """Return the length of the longest prefix that `first` and `second` share."""
    indexes = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(indexes, min(len(first), len(second)))


def _match_placeholders(recorded: str, actual: str) -> list[tuple[str, str]] | None:
    """Return each placeholder of `recorded` with its text in `actual`, or `None` if they differ."""
    prefix, *parts = PLACEHOLDER.split(recorded)
    if not parts:
        return [] if recorded == actual else None
    placeholders, literals = parts[::2], [re.escape(part) for part in parts[1::2]]
    literals[-1] += r"\Z"
    pattern = re.escape(prefix)
    for placeholder, literal in zip(placeholders, literals, strict=True):
        character = "." if "phrase" in placeholder else r'[^\s"]'
        pattern += f"(?>({character}+?){literal})"  # An atomic group keeps the time linear.
    match = re.match(pattern, actual, re.DOTALL)
    return list(zip(placeholders, match.groups(), strict=True)) if match else None


def _pair_children(recorded: Any, actual: Any) -> Iterator[tuple[str | int, Any, Any]]:
    if isinstance(recorded, list):
        recorded, actual = dict(enumerate(recorded)), dict(enumerate(actual))
    for key in recorded | actual:
        yield key, recorded.get(key, _ABSENT), actual.get(key, _ABSENT)


def _build_whole_word_pattern(text: str) -> str:
    """`write-1` must not match the start of `write-12`."""
    start = "(?<![A-Za-z0-9])" if text[0].isalnum() else ""
    end = "(?![A-Za-z0-9])" if text[-1].isalnum() else ""
    return start + re.escape(text) + end


def _extract_excerpt(text: str, index: int) -> str:
    start, end = max(index - _CONTEXT_CHARS, 0), index + _CONTEXT_CHARS
    excerpt = text[start:end].replace("\n", "\\n")
    return ("…" if start else "") + excerpt + ("…" if end < len(text) else "")
