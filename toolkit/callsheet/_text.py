"""Decode text, split identifiers into words, and suggest the closest name."""

__lazy_modules__ = ["difflib", "unicodedata", "webencodings"]

import codecs
import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

import webencodings

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_MAX_COMPARED_LENGTH = 100  # The cost of difflib's comparison is quadratic.
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
# The end of an acronym or a number, as in `HTTPStatus` or `s3Key`, but not in `IDs` or `OAuth`.
_ACRONYM_BOUNDARY = re.compile(r"(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[0-9])(?=[A-Z][a-z])")
_JOINER = re.compile(r"(?<=[^\x00-\x7f\u200c\u200d])[\u200c\u200d]")
# Opening punctuation stays with the next character, and closing punctuation with the previous one.
_WRAPPING_UNIT = r" *[（“‘]*(?:[\u4e00-\u9fff]|[^ （\u4e00-\u9fff]+|（)[，。；：？！、）”’…]*"
_WORD = re.compile(r"[^\W_]+")


def decode_text(
    content: bytes, charset: str = "utf-8", *, errors: Literal["strict", "replace"] = "strict"
) -> str:
    """Decode `content` as browsers do: by its byte order mark, or else by the label `charset`.

    Raises `LookupError` for an unknown `charset`. Invalid bytes raise `UnicodeDecodeError`, or
    become U+FFFD if `errors` is `"replace"`, which suits only text that is displayed.
    """
    if charset == "utf-8" and not content.startswith(_BYTE_ORDER_MARKS):
        return content.decode(errors=errors)
    if find_charset(charset) == "gbk":  # Browsers decode GBK with its superset; Python does not.
        charset = "gb18030"
    return webencodings.decode(content, charset, errors)[0]


def find_charset(label: str) -> str | None:
    """Return the name of the encoding that browsers use for `label`, or `None` if it is unknown."""
    # Python's servers write `latin-1`, which the Encoding Standard spells `latin1`.
    encoding = label.isascii() and webencodings.lookup(label.lower().replace("latin-", "latin"))
    return encoding.name if encoding else None


def to_single_line(text: str) -> str:
    """Collapse whitespace and non-printable characters in `text` to single spaces.

    The result has no terminal escape sequence, bidirectional override or lone surrogate. A
    zero-width joiner or non-joiner stays after a non-ASCII character, as in emoji and Persian.
    """
    if not text.isprintable():
        joiner_indexes = {match.start() for match in _JOINER.finditer(text)}
        text = "".join(
            character if character.isprintable() or index in joiner_indexes else " "
            for index, character in enumerate(text)
        )
    return " ".join(text.split())


def get_display_width(text: str) -> int:
    """Return the width of `text` in columns, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def wrap_text(text: str, width: int, label: str = "") -> list[str]:
    """Return `label` and `text` in lines of at most `width` columns, indented to follow `label`.

    A line breaks at a space or beside a Chinese character, so a longer word overflows.
    """
    lines, indent = [label], get_display_width(label)
    column, is_narrow = indent, get_display_width(text) == len(text)
    get_width = len if is_narrow else get_display_width
    for word in re.findall(" *[^ ]+" if is_narrow else _WRAPPING_UNIT, text):
        word_width = get_width(word)
        if column > indent and column + word_width > width:
            lines.append(" " * indent)
            word, column = word.lstrip(), indent
            word_width = get_width(word)
        lines[-1] += word
        column += word_width
    return lines if text.strip() else []


def split_camel_case(name: str, separator: str = " ") -> str:
    """Insert `separator` into `name` between each lower-case letter and a following capital."""
    return _CAMEL_CASE_BOUNDARY.sub(separator, name)


def split_words(name: str) -> list[str]:
    """Return the lower-case words of `name`: `X-APIKey` and `x_api_key` give `x`, `api`, `key`."""
    return _WORD.findall(_ACRONYM_BOUNDARY.sub(" ", split_camel_case(name)).lower())


def find_closest_match(name: str, candidates: Iterable[str], *, cutoff: float = 0.0) -> str | None:
    """Return the candidate most similar to `name`, ignoring case.

    Returns `None` if the similarity of all `candidates`, from 0 to 1, is below `cutoff`.
    """
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(
        name[:_MAX_COMPARED_LENGTH].lower(), by_lower_case, n=1, cutoff=cutoff
    )
    return by_lower_case[matches[0]] if matches else None
