"""Split Markdown into paragraphs, headings and table rows, and replace them with translations."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

from translations.messages import has_prose

PARSER = MarkdownIt("commonmark").enable("table")
LINK_TARGET = re.compile(r"(?<=\]\()[^()\s]+(?=\))")

_SOFT_LINE_BREAK = re.compile(r"(?<!  )(?<!\\)\n")
_LINE_INDENT = re.compile(r"(?<=\n)[ \t]+")


class Block(NamedTuple):
    text: str
    """Without soft line breaks, so that rewrapping a paragraph keeps its translation."""
    prefix: str
    """The heading, list or quotation markers on the first line."""
    lines: slice


def iter_blocks(source: str) -> Iterator[Block]:
    """Yield each block of `source` that has prose. Code blocks are never translated."""
    lines, is_in_row = source.split("\n"), False
    for token in PARSER.parse(source):
        if token.type in ("tr_open", "tr_close"):
            is_in_row = token.type == "tr_open"
        if not token.map or token.type != ("tr_open" if is_in_row else "inline"):
            continue
        first_line = lines[token.map[0]]
        content = first_line.strip() if is_in_row else token.content
        prefix = first_line[: first_line.rfind(content.partition("\n")[0].strip())]
        text = _SOFT_LINE_BREAK.sub(" ", _LINE_INDENT.sub("", content))
        if has_prose(text):
            yield Block(text, prefix, slice(*token.map))


def translate_markdown(source: str, translate: Callable[[str], str]) -> str:
    lines = source.split("\n")
    for block in reversed(list(iter_blocks(source))):
        lines[block.lines] = [block.prefix + translate(block.text)]
    return "\n".join(lines)


def list_headings(source: str) -> list[str]:
    """Return the text of each heading of `source`, as it is displayed."""
    tokens = PARSER.parse(source)
    return [
        "".join(child.content for child in tokens[index + 1].children or ())
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]


def build_jupyter_anchor(heading: str) -> str:
    return heading.replace(" ", "-")


def build_github_anchor(heading: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
