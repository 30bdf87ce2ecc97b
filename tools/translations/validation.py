"""Check that a translation keeps its English text's placeholders, code, links and structure."""

import re
from collections.abc import Callable, Iterator

from callsheet._i18n import PLACEHOLDER_PATTERN
from translations.markdown import LINK_TARGET, PARSER
from translations.messages import CODE_SPAN, SourceMessage

_HTML_TAG = re.compile(r"</?(?:a|b|br|code|em|i|kbd|span|strong)\b[^<>]*>")
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")


def find_translation_errors(message: SourceMessage, translation: str) -> Iterator[str]:
    english = message.plural or message.text
    extractors: dict[str, Callable[[str], list[str]]] = {
        "placeholder": lambda text: re.findall(PLACEHOLDER_PATTERN, text),
        "link target": LINK_TARGET.findall,
        "HTML tag": _HTML_TAG.findall,
    }
    for name, extract_items in extractors.items():
        expected, actual = set(extract_items(english)), set(extract_items(translation))
        yield from (f"The {name} {item!r} is missing." for item in sorted(expected - actual))
        yield from (f"The {name} {item!r} is not in English." for item in sorted(actual - expected))
    for code in sorted(_find_code_spans(english) - _find_code_spans(translation)):
        yield f"The code `{code}` is missing."
    if translation.count("`") % 2 != english.count("`") % 2:
        yield "A backtick is unmatched."
    if message.kind == "markdown":
        yield from _find_markdown_errors(english, translation)


def _find_code_spans(text: str) -> set[str]:
    return {match[2] for match in CODE_SPAN.finditer(text)}


def _find_markdown_errors(english: str, translation: str) -> Iterator[str]:
    if translation.count("\n") != english.count("\n"):
        yield "The number of lines differs. A line break in Chinese text renders as a space."
    if PARSER.parse(translation)[0].type not in ("paragraph_open", PARSER.parse(english)[0].type):
        yield "The translation starts with a list, heading or quotation marker."
    cell_counts = {len(_CELL_SEPARATOR.findall(text)) for text in (english, translation)}
    if english.startswith("|") and len(cell_counts) > 1:
        yield "The number of table cells differs."
    if _count_literal_markers(translation) > _count_literal_markers(english):
        yield (
            "An emphasis marker renders as text. Move the punctuation outside it, as in "
            "**注意**：, or add a space outside the marker."
        )


def _count_literal_markers(text: str) -> int:
    """Count the `*` and `_` that CommonMark's flanking rules leave in the rendered `text`."""
    tokens = PARSER.parseInline(text)[0].children or ()
    return sum(len(re.findall(r"[*_]", each.content)) for each in tokens if each.type == "text")
