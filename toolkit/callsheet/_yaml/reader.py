"""Build JSON values from the events of PyYAML's parser.

PyYAML's own loaders implement YAML 1.1, in which `no` is false, `2022-06-28` is a date and `200:`
is an integer key. They also round decimals, and limit neither aliases nor depth.
"""

import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    NodeEvent,
    ScalarEvent,
    SequenceEndEvent,
)

from callsheet._i18n import S_
from callsheet._json import MAX_DEPTH, parse_fraction
from callsheet._json_path import KeyPath

MAX_ALIASED_VALUES = 1_000_000
# A long string counts as several values, so that aliases cannot multiply it without limit.
_CHARS_PER_VALUE = 64

# PyYAML has no C extension on Pyodide. Only the parser of either loader is used.
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

# These come with text that is copied from a web page or a chat, and YAML treats them as letters.
_NON_ASCII_SPACE = re.compile(r"(?:^[ -]*|:)[\xa0\u2007\u202f\u3000]")
_CURLY_QUOTED = re.compile(r"[“”‘’].*[“”‘’]")
_PAIR_WITHOUT_SPACE = re.compile(r"\w+[:：][^\s:]+")
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,400}|(?=\.[0-9]))(\.[0-9]*)?([eE][-+]?[0-9]{1,3})?")
_NUMBER_START = frozenset("+-.0123456789")
_LITERALS = {"": None, "~": None} | {
    change_case(literal): value
    for literal, value in {"null": None, "true": True, "false": False}.items()
    for change_case in (str.lower, str.title, str.upper)
}

_DEPTH_MESSAGE = S_(t"Values are nested deeper than the limit of {MAX_DEPTH} levels.")
_SPACE_MESSAGE = S_(
    "This line has a non-breaking or wide space. Retype its spaces as plain spaces."
)
_QUOTE_MESSAGE = S_("This line has curly quotation marks. Retype them as straight quotation marks.")


class YamlError(ValueError):
    """The text is not valid YAML, or exceeds a limit. `line_number` starts at 1."""

    def __init__(self, message: str, line_number: int) -> None:
        super().__init__(message)
        self.line_number = line_number


def parse_yaml(
    text: str, *, strict: bool = False, is_verbatim: Callable[[KeyPath], bool] | None = None
) -> Any:
    """Parse the single YAML document in `text`. Raises `YamlError`.

    `strict` also rejects likely typing errors that YAML allows, such as a duplicate key.
    `is_verbatim` selects the key paths whose scalars stay strings, so that `1.10` is `"1.10"`.
    """
    try:
        return _ValueBuilder(text, strict=strict, is_verbatim=is_verbatim).build_document()
    except yaml.MarkedYAMLError as error:
        raise _convert_syntax_error(error, text) from None
    except yaml.YAMLError, UnicodeError:
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff]", text)
        line_number = text.count("\n", 0, control.start() if control else 0) + 1
        message = S_("The text has a control character. Save the file as plain UTF-8 text.")
        raise YamlError(message, line_number) from None


def find_key_lines(text: str) -> dict[KeyPath, int]:
    """Return the line number of each key in `text`, or nothing if `text` is not valid YAML."""
    key_lines: dict[KeyPath, int] = {}
    try:
        _ValueBuilder(text, key_lines=key_lines).build_document()
    except yaml.YAMLError, YamlError, UnicodeError:
        return {}  # Some valid JSON is not valid YAML.
    return key_lines


class _ValueBuilder:
    def __init__(
        self,
        text: str,
        *,
        strict: bool = False,
        is_verbatim: Callable[[KeyPath], bool] | None = None,
        key_lines: dict[KeyPath, int] | None = None,
    ) -> None:
        self._read_event: Callable[[], Any] = _Loader(text).get_event
        self._strict = strict
        self._is_verbatim = is_verbatim
        self._key_lines = key_lines
        self._path: list[str | int] = []
        self._anchors: dict[str, tuple[Any, int]] = {}  # The value, and its expanded size.
        self._aliased_count = 0

    def build_document(self) -> Any:
        document = None
        for event in iter(self._read_event, None):
            if isinstance(event, NodeEvent) and (value := self._build_value(event)) is not None:
                if document is not None:
                    message = S_(
                        "A second document starts here. Save each document in its own file."
                    )
                    raise _build_error(message, event)
                document = value
        return document

    def _build_value(self, event: Any, *, is_string_enum: bool = False) -> Any:
        event_type = type(event)
        if event_type is ScalarEvent:
            value = self._build_scalar(event, is_string_enum) if event.implicit[0] else event.value
        elif event_type is AliasEvent:
            return self._resolve_alias(event)
        elif len(self._path) >= MAX_DEPTH:
            raise _build_error(_DEPTH_MESSAGE, event)
        elif event_type is MappingStartEvent:
            value = self._build_mapping()
        else:
            value = self._build_sequence(is_string_enum)
        if event.anchor:
            self._anchors[event.anchor] = value, 0
        return value

    def _build_scalar(self, event: Any, is_string_enum: bool) -> Any:
        """Resolve an unquoted scalar by YAML 1.2's core schema."""
        text = event.value
        if self._strict and _CURLY_QUOTED.fullmatch(text):
            raise _build_error(_QUOTE_MESSAGE, event)
        if self._is_verbatim and self._is_verbatim(tuple(self._path)):
            return text
        if text in _LITERALS:
            return _LITERALS[text]
        if text[0] not in _NUMBER_START or not (number := _NUMBER.fullmatch(text)):
            return text
        if number[2] or number[3]:
            return text if is_string_enum else parse_fraction(text)
        return int(text)

    def _resolve_alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            message = S_("This * does not name a completed anchor. Quote the value if it is text.")
            raise _build_error(message, event)
        value, size = self._anchors[event.anchor]
        if not size:
            size = _count_values(value)
            self._anchors[event.anchor] = value, size
        self._aliased_count += size
        if self._aliased_count > MAX_ALIASED_VALUES:
            message = S_(t"The aliases expand past the limit of {MAX_ALIASED_VALUES:,} values.")
            raise _build_error(message, event)
        return value

    def _build_sequence(self, is_string_enum: bool) -> list[Any]:
        items: list[Any] = []
        self._path.append(0)
        while type(event := self._read_event()) is not SequenceEndEvent:
            self._path[-1] = len(items)
            items.append(self._build_value(event, is_string_enum=is_string_enum))
        self._path.pop()
        return items

    def _build_mapping(self) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        read_event, path = self._read_event, self._path
        path.append("")
        while type(event := read_event()) is not MappingEndEvent:
            if type(event) is not ScalarEvent:
                message = S_("A key must be plain text. Quote a value that starts with {.")
                raise _build_error(message, event)
            key = path[-1] = event.value
            if self._strict or not key.isascii():
                self._check_key(event, mapping)
            if self._key_lines is not None:
                self._key_lines[tuple(path)] = _get_line_number(event)
            if key == "enum" and mapping.get("type") == "string":
                mapping[key] = self._build_value(read_event(), is_string_enum=True)
            else:
                mapping[key] = self._build_value(read_event())
            if self._strict and mapping[key] is None and _PAIR_WITHOUT_SPACE.fullmatch(key):
                raise _build_error(S_("A key needs a plain colon and a space after it."), event)
        path.pop()
        return _apply_merge_key(mapping, event) if "<<" in mapping else mapping

    def _check_key(self, event: Any, mapping: dict[str, Any]) -> None:
        key = event.value
        if not event.style and _NON_ASCII_SPACE.search(key):
            raise _build_error(_SPACE_MESSAGE, event)
        if not event.style and _CURLY_QUOTED.fullmatch(key):
            raise _build_error(_QUOTE_MESSAGE, event)
        if self._strict and key in mapping:
            raise _build_error(S_(t"The key {key!r} appears twice. Delete one."), event)


def _count_values(root: Any) -> int:
    """Return the size of `root` with its aliases expanded, which `MAX_ALIASED_VALUES` bounds."""
    count, pending = 0, [root]
    while pending:
        value = pending.pop()
        count += 1
        if isinstance(value, str):
            count += len(value) // _CHARS_PER_VALUE
        elif isinstance(value, dict):
            count += sum(len(key) // _CHARS_PER_VALUE for key in value)
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return count


def _apply_merge_key(mapping: dict[str, Any], event: Any) -> dict[str, Any]:
    """Expand `<<`. The mapping's own keys take precedence, and then those of earlier parents."""
    parents = mapping.pop("<<")
    merged: dict[str, Any] = {}
    for parent in reversed(parents) if isinstance(parents, list) else [parents]:
        if not isinstance(parent, dict):
            raise _build_error(S_("The key << merges only mappings."), event)
        merged |= parent
    return merged | mapping


def _build_error(message: str, event: Any) -> YamlError:
    return YamlError(message, _get_line_number(event))


def _get_line_number(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _convert_syntax_error(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    # The parser detects a key without a colon only on a later line.
    mark = error.context_mark if "simple key" in str(error.context) else error.problem_mark
    line_number, problem = mark.line + 1 if mark else 1, str(error.problem)
    if "depth" in problem:
        return YamlError(_DEPTH_MESSAGE, line_number)
    # It stops on the line that has a non-ASCII space, or a few lines after it.
    preceding_lines = text.split("\n", line_number)[:line_number]
    for index in range(max(len(preceding_lines) - 5, 0), len(preceding_lines)):
        if _NON_ASCII_SPACE.search(preceding_lines[index]):
            return YamlError(_SPACE_MESSAGE, index + 1)
    # `problem` is omitted, since the C parser and the Python parser word it differently.
    return YamlError(
        S_(
            "The YAML is invalid. Indent with spaces, not tabs, follow each key with a "
            "colon and a space, and quote a value that contains : # * or {."
        ),
        line_number,
    )
