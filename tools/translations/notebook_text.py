"""Extract a notebook's Markdown, and the labels that its code cells pass to pictures.

A label is a string or f-string in a code cell that a saved picture displays as a whole text or
before a colon, outside its blocks of code. `callsheet.course.show` translates it at run time.
"""

import ast
import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from typing import override

from callsheet._i18n import PLACEHOLDER_PATTERN
from callsheet.course.show._labels import compile_label_pattern
from translations.markdown import iter_blocks
from translations.messages import CODE_SPAN, SourceMessage

_SCORE_SUFFIX = re.compile(r": \d+ of \d+$")
_WORD = re.compile(r"(?<![\w/.{-])[A-Za-z]*[a-z]{2}(?![\w/}]|[.-]\w+[\d_/])")


class _PictureTextParser(HTMLParser):
    """Collects the text between block elements, with inline code back in backticks."""

    def __init__(self) -> None:
        super().__init__()
        self.texts = [""]
        self._is_inline_code = self._is_code_block = False

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        is_monospace = "monospace" in (dict(attrs).get("style") or "")
        self._is_inline_code = is_monospace and tag == "span"
        self._is_code_block |= is_monospace and tag == "div"
        self._end_text()

    @override
    def handle_endtag(self, tag: str) -> None:
        self._end_text()
        self._is_inline_code = False
        self._is_code_block &= tag != "div"

    @override
    def handle_data(self, data: str) -> None:
        if not self._is_code_block:
            self.texts[-1] += data

    def _end_text(self) -> None:
        if self._is_inline_code:
            self.texts[-1] += "`"
        else:
            self.texts.append("")


def extract_notebook(path: Path) -> Iterator[SourceMessage]:
    cells = json.loads(path.read_bytes())["cells"]
    parser, origin = _PictureTextParser(), f"{path.parent.name}/{path.name}"
    for output in [*cell.get("outputs", ()) for cell in cells]:
        if "callsheet" not in output.get("metadata", {}):  # A verdict is its grader's text.
            parser.feed("".join(output.get("data", {}).get("text/html", "")))
    displayed_texts = {_SCORE_SUFFIX.sub("", text) for text in parser.texts}
    displayed_texts |= {text.partition(": ")[0] for text in displayed_texts}
    for cell in cells:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            yield from (
                SourceMessage(each.text, "markdown", origin) for each in iter_blocks(source)
            )
        elif cell["cell_type"] == "code" and not source.startswith("lesson.exercise("):
            for text in _find_labels(ast.parse(source), displayed_texts):
                yield SourceMessage(text, "label", origin)


def _find_labels(node: ast.AST, displayed_texts: set[str]) -> Iterator[str]:
    match node:
        case ast.Call(func=ast.Attribute(attr="demo" | "quiz")):
            return
        case ast.keyword(arg="unit" | "empty", value=ast.Constant(value=str(text))):
            yield text
            return
        case ast.Constant(value=str(text)) if text in displayed_texts and _has_word(text):
            yield text
        case ast.JoinedStr() if _has_word(text := _get_fstring_text(node)):
            if any(map(compile_label_pattern(text).fullmatch, displayed_texts)):
                yield text
    for child in ast.iter_child_nodes(node):
        if not (isinstance(node, ast.JoinedStr) and isinstance(child, ast.Constant)):
            yield from _find_labels(child, displayed_texts)


def _get_fstring_text(node: ast.JoinedStr) -> str:
    parts, placeholders = [], list[str]()
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            placeholder = f"{{{ast.unparse(part.value)}}}"
            if placeholder in placeholders or not re.fullmatch(PLACEHOLDER_PATTERN, placeholder):
                placeholder = f"{{value{len(placeholders) + 1}}}"
            placeholders.append(placeholder)
            parts.append(placeholder)
        else:
            parts.append(ast.literal_eval(part))
    return "".join(parts)


def _has_word(text: str) -> bool:
    """Return whether `text` has a word that is not part of an identifier, a path or code."""
    return bool(_WORD.search(CODE_SPAN.sub("", text)))
