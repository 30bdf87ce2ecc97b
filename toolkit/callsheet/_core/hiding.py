"""Apply `hide`: mask the listed fields of a response, and other copies of their values."""

import html
import re
import string
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote, unquote_plus

from callsheet._core.response_parser import ParsedResponse
from callsheet._json import format_value
from callsheet._secrets import MASK
from callsheet.contract._limits import WILDCARD

MAX_RECENT_VALUES = 10_000
"""How many hidden values a client remembers, in case a later error quotes one."""

MIN_ERROR_VALUE_BYTES = 3
MIN_DATA_VALUE_BYTES = 6
"""In data, a shorter value is equal to another field's by chance too often."""

_MAX_RECENT_VALUE_CHARS = 1000
_MAX_SUBSTRING_SEARCHES = 16
_MAX_CACHED_KEYS = 500
_MAX_CACHED_KEY_CHARS = 100
# Chinese and Japanese put no space between words, so each non-ASCII character is a token.
_TOKEN = re.compile(r"[a-z0-9]+|[^\x00-\x7f]")
_ENUM_VALUE = re.compile(r"[a-z_]+|[A-Z_]+")
_NON_TOKEN_CHARACTERS = string.punctuation + string.whitespace
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-f]{4})")


@dataclass(slots=True, eq=False)
class _PathNode:
    children: dict[str, _PathNode] = field(default_factory=dict)
    is_hidden: bool = False


@dataclass(slots=True, eq=False)
class _MatchState:
    """The path `nodes` that the keys so far have reached. It caches its transitions."""

    nodes: frozenset[_PathNode]
    is_hidden: bool
    by_key: dict[str, _MatchState] = field(default_factory=dict)
    for_items: _MatchState | None = None


class HiddenPaths:
    """The dotted `paths` of `hide`. Each matches at any depth and in any letter case."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._root, self._has_index, last_keys = _PathNode(), False, []
        for path in paths:
            keys, node = path.lower().removeprefix(f"{WILDCARD}.").split("."), self._root
            for key in keys:
                node = node.children.setdefault(key, _PathNode())
                self._has_index |= key.removeprefix("-").isdigit()
            node.is_hidden = True
            last_keys += [key for key in keys if key != WILDCARD][-1:]
        names = "|".join(map(re.escape, last_keys))
        self._quoted_key = re.compile(rf"""["'](?:{names})\\*["']\s*(?::|=>)""", re.IGNORECASE)
        self._states: dict[frozenset[_PathNode], _MatchState] = {}
        self._start = self._get_state(())

    def mask_fields(self, value: Any, hidden_values: list[str], texts: list[str]) -> Any:
        """Return a copy of the JSON `value` with each hidden field masked.

        Appends what was masked to `hidden_values`, and every remaining string and key to `texts`.
        """
        if isinstance(value, (dict, list)):
            return self._mask_container(value, self._start, hidden_values, texts)
        texts.append(str(value))
        return value

    def quotes_hidden_key(self, text: str) -> bool:
        """A gateway's error or a webhook log may hold a serialized body in the string `text`."""
        return ('"' in text or "'" in text) and self._quoted_key.search(text) is not None

    def _mask_container(
        self, container: Any, state: _MatchState, hidden_values: list[str], texts: list[str]
    ) -> Any:
        masked, is_object, by_key = container.copy(), type(container) is dict, state.by_key
        if is_object:
            texts += container
        items: Any = container.items() if is_object else enumerate(container)
        for key, item in items:
            if is_object:
                child = by_key.get(key) or self._follow_key(state, key)
            else:
                child = state.for_items or self._follow_index(state, key, len(container))
            item_type = type(item)
            if child.is_hidden and item is not None:
                hidden_values += [item] if item_type is str else _iter_scalars(item)
                masked[key] = MASK
            elif item_type is str:
                texts.append(item)
            elif item_type is dict or item_type is list:
                masked[key] = self._mask_container(item, child, hidden_values, texts)
        return masked

    def _follow_key(self, state: _MatchState, key: str) -> _MatchState:
        """A `key` with dots counts as nested keys."""
        child = state
        for part in key.lower().split("."):
            if not child.is_hidden:
                child = self._get_state(self._list_children(child, part, WILDCARD))
        if len(state.by_key) < _MAX_CACHED_KEYS and len(key) <= _MAX_CACHED_KEY_CHARS:
            state.by_key[key] = child
        return child

    def _follow_index(self, state: _MatchState, index: int, length: int) -> _MatchState:
        """A path may omit the `*` of a list, so the nodes of `state` stay active."""
        children = self._list_children(state, WILDCARD, str(index), str(index - length))
        child = self._get_state([*state.nodes, *children])
        if not self._has_index:
            state.for_items = child
        return child

    def _list_children(self, state: _MatchState, *keys: str) -> list[_PathNode]:
        nodes = self._root, *state.nodes
        return [node.children[key] for node in nodes for key in keys if key in node.children]

    def _get_state(self, nodes: Iterable[_PathNode]) -> _MatchState:
        nodes = frozenset(nodes)
        state = _MatchState(nodes, any(node.is_hidden for node in nodes))
        return self._states.setdefault(nodes, state)


class FieldHider:
    """Applies `paths` during one call with `arguments`.

    `recent_values` is shared by the client's calls, and receives each value that is hidden.
    """

    def __init__(
        self, paths: HiddenPaths, recent_values: deque[str], arguments: dict[str, Any]
    ) -> None:
        self._paths, self._recent_values, self._arguments = paths, recent_values, arguments
        self._body_values: list[str] = []
        self._distinctive_values: list[str] = []

    def hide_data(self, body: Any) -> Any:
        """Return the JSON `body` of a successful response, with nothing hidden left in it."""
        body, text = self._mask_body(body)
        values = self._distinctive_values = list(filter(_is_distinctive, self._body_values))
        if _may_contain(text, values):
            return _map_scalars(body, _ValueMatcher(values).mask_string)
        return body

    def hide_error(self, response: ParsedResponse) -> ParsedResponse:
        """Return `response` with a body that an error or a warning may quote."""
        body = None  # Fields cannot be located in anything but valid JSON.
        if response.is_json and not response.decoding_error:
            body, _ = self._mask_body(response.body)
            body = _map_scalars(body, _ValueMatcher(self._list_known_values()).mask_scalar)
        return replace(response, body=body, content=b"")

    def hide_messages(self, messages: Any) -> Any:
        """Return the client's own `messages` (JSON), which may quote a header, URL or total.

        A hidden word such as `failed` must not be removed from them.
        """
        values = self._list_known_values()
        matcher = _ValueMatcher(each for each in values if each.isdigit() or _is_distinctive(each))
        return _map_scalars(messages, matcher.mask_string)

    def hide_arguments(self) -> Any:
        """Return the call's arguments with the hidden fields masked."""
        return self._paths.mask_fields(self._arguments, [], [])

    def has_hidden_value(self, value: Any) -> bool:
        """Return whether the JSON `value` has a hidden field, or a copy of one's value."""
        masked = self._paths.mask_fields(value, [], [])
        matcher = _ValueMatcher(self._list_known_values())
        return bool(_map_scalars(masked, matcher.mask_scalar) != value)

    def hide_headers(self, headers: dict[str, str], *, is_error: bool) -> dict[str, str]:
        """Return the last response's `headers`. A `Link` or `Location` may repeat a field."""
        values = self._list_known_values() if is_error else self._distinctive_values
        if not _may_contain("\n".join(headers.values()), values):
            return headers
        matcher = _ValueMatcher(values)
        return {name: matcher.mask_string(value) for name, value in headers.items()}

    def _mask_body(self, body: Any) -> tuple[Any, str]:
        """Return `body` with its hidden fields masked, and the text that is left in it."""
        values: list[str] = []
        texts: list[str] = []
        body = self._paths.mask_fields(body, values, texts)
        self._body_values, text = values, "\n".join(texts)
        self._recent_values += [each for each in values if len(each) <= _MAX_RECENT_VALUE_CHARS]
        if self._paths.quotes_hidden_key(text):
            body = _map_scalars(body, self._mask_serialized_body)
        return body, text

    def _mask_serialized_body(self, value: Any) -> Any:
        return MASK if isinstance(value, str) and self._paths.quotes_hidden_key(value) else value

    def _list_known_values(self) -> list[str]:
        values = [*self._body_values, *self._recent_values.copy()]
        self._paths.mask_fields(self._arguments, values, [])
        return [value for value in set(values) if _count_bytes(value) >= MIN_ERROR_VALUE_BYTES]


class _ValueMatcher:
    """Finds any of `values` as whole tokens, in a time that is independent of their number."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values: set[str] = set()
        self._lengths: dict[str, set[int]] = {}  # By the value's first token.
        for value in values:
            value = value.lower().rstrip()
            if first_token := _TOKEN.search(value):
                value = value[first_token.start() :]
                self._values.add(value)
                self._lengths.setdefault(first_token[0], set()).add(len(value))

    def mask_string(self, value: Any) -> Any:
        """Mask each occurrence, if `value` is a string. An escaped one masks the whole string."""
        if not isinstance(value, str):
            return value
        lowered, parts, position = value.lower(), [], 0
        for start, end in self._iter_spans(lowered):
            if len(lowered) != len(value):  # As with U+0130. The offsets do not apply to `value`.
                return MASK
            parts.append(value[position:start])
            position = end
        masked = MASK.join([*parts, value[position:]])
        if any(any(self._iter_spans(text)) for text in _list_decodings(masked.lower())):
            return MASK
        return masked

    def mask_scalar(self, value: Any) -> Any:
        """Like `mask_string`, and also mask a number that equals one of the values."""
        if isinstance(value, str | bool | None):
            return self.mask_string(value)
        return MASK if format_value(value).lstrip("-") in self._values else value

    def _iter_spans(self, text: str) -> Iterator[tuple[int, int]]:
        position = 0
        for token in _TOKEN.finditer(text):
            if token[0] not in self._lengths or (start := token.start()) < position:
                continue
            for length in sorted(self._lengths[token[0]], reverse=True):
                end = start + length
                boundary = text[end - 1 : end + 1]
                splits_token = len(boundary) == 2 and boundary.isascii() and boundary.isalnum()
                if end <= len(text) and not splits_token and text[start:end] in self._values:
                    yield start, end
                    position = end
                    break


def _may_contain(text: str, values: list[str]) -> bool:
    """Return false only if a `_ValueMatcher` would find none of `values` in `text`."""
    if not 0 < len(values) <= _MAX_SUBSTRING_SEARCHES:
        return bool(values)
    text = text.lower()
    text = "\n".join([text, *_list_decodings(text)])
    return any(value.lower().strip(_NON_TOKEN_CHARACTERS) in text for value in values)


def _iter_scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_scalars(item)
    elif not isinstance(value, bool | None):
        yield format_value(value)


def _map_scalars(value: Any, function: Callable[[Any], Any]) -> Any:
    """Return a copy of the JSON `value` with `function` applied to each scalar and each key."""
    if isinstance(value, list):
        return [_map_scalars(item, function) for item in value]
    if not isinstance(value, dict):
        return function(value)
    mapped: dict[str, Any] = {}
    for index, (key, item) in enumerate(value.items()):
        # A field name such as `home` may equal a hidden value. Only a key that is data is masked.
        new_key = key if key.isascii() and key.replace("_", "").isalpha() else function(key)
        mapped[f"{new_key} {index}" if new_key in mapped else new_key] = _map_scalars(
            item, function
        )
    return mapped


def _list_decodings(text: str) -> list[str]:
    """Return what the lower-case `text` is without URL, HTML or JSON escapes, if it has any."""
    decodings = []
    if "%" in text:
        decodings.append(unquote(text).lower())
    if "+" in text:
        decodings.append(unquote_plus(text).lower())
    if "&" in text:
        decodings.append(html.unescape(text).lower())
    if "\\u" in text:
        decodings.append(_UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text).lower())
    return decodings


def _is_distinctive(value: str) -> bool:
    """A value such as `succeeded` is in other fields for reasons of its own."""
    return _count_bytes(value) >= MIN_DATA_VALUE_BYTES and not _ENUM_VALUE.fullmatch(value)


def _count_bytes(text: str) -> int:
    """A Chinese name has only two or three characters, so lengths are measured in UTF-8."""
    return len(text.encode(errors="replace"))
