"""Translate, for display, English text that `S_` marks: errors, and text in reviews and drills.

Such text is written to files and read by models, so it is English in every language.
"""

import re
from functools import cache
from typing import NamedTuple

from callsheet._i18n import (
    PLACEHOLDER_PATTERN,
    Language,
    _,
    fill_placeholders,
    get_language,
    get_stored_messages,
)

_CATALOG_NAMES = ("review", "drill")
_MAX_PREFIX_COUNT = 6
_NUMERIC_FIELD_SUFFIXES = ("number", "count", "column")


class _StoredMessage(NamedTuple):
    literals: list[str]
    field_names: list[str]
    translation: str


def translate_stored(text: str) -> str:
    """Return `text` with each marked message translated. Other text is unchanged.

    A message is a whole line, or follows locations, as in `shop.yaml, line 3: auth: MESSAGE`.
    """
    if get_language() == "en":
        return text
    return "\n".join(map(_translate_line, text.split("\n")))


def _translate_line(line: str, prefix_count: int = 0) -> str:
    if translation := _translate_message(line):
        return translation
    prefix, separator, remainder = line.partition(": ")
    if not separator or prefix_count == _MAX_PREFIX_COUNT:
        return _translate_location(line)
    label, text = _translate_location(prefix), _translate_line(remainder, prefix_count + 1)
    return line if (label, text) == (prefix, remainder) else _(t"{label}: {text}")


def _translate_location(location: str) -> str:
    parts = location.split(", ", _MAX_PREFIX_COUNT)
    translations = [_translate_message(part) or part for part in parts]
    return location if translations == parts else " ".join(translations)


def _translate_message(text: str) -> str | None:
    for literals, field_names, translation in _list_messages(get_language()):
        if not (text.startswith(literals[0]) and text.endswith(literals[-1])):
            continue
        match = _compile_pattern(tuple(literals), tuple(field_names)).fullmatch(text)
        # A field at the start must not absorb a location.
        if match and (literals[0] or not re.search(": |,$", match[1])):
            return fill_placeholders(
                translation, dict(zip(field_names, match.groups(), strict=True))
            )
    return None


@cache
def _list_messages(language: Language) -> list[_StoredMessage]:
    """Return the messages of `language`, the most specific first."""
    messages = []
    for catalog_name in _CATALOG_NAMES:
        for english, translation in get_stored_messages(catalog_name, language).items():
            parts = re.split(PLACEHOLDER_PATTERN, english)
            messages.append(_StoredMessage(parts[::2], parts[1::2], translation))
    return sorted(messages, key=lambda message: -len("".join(message.literals)))


@cache
def _compile_pattern(literals: tuple[str, ...], field_names: tuple[str, ...]) -> re.Pattern[str]:
    pattern = re.escape(literals[0])
    for name, literal in zip(field_names, literals[1:], strict=True):
        pattern += r"([\d,]+)" if name.endswith(_NUMERIC_FIELD_SUFFIXES) else "(.{0,500}?)"
        pattern += re.escape(literal)
    return re.compile(pattern)
