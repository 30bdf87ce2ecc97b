"""General pictures: JSON, text, tables, bars and scorecards."""

import re
from collections.abc import Iterable, Mapping, Sequence
from json import dumps
from typing import Any

from markupsafe import Markup

from callsheet._i18n import _, get_language
from callsheet._text import get_display_width
from callsheet.course.show._glosses import format_with_gloss, get_gloss
from callsheet.course.show._html import (
    BORDER_STYLE,
    Picture,
    get_background_color,
    render_badge,
    render_code,
    render_panel,
    render_row,
    render_tag,
    render_text,
)
from callsheet.course.show._labels import translate_label

_MAX_INLINE_JSON_LENGTH = 60
_MAX_LINE_LENGTH = 400
_MAX_NOWRAP_CELL_WIDTH = 12
_MIN_WIDE_CELL_WIDTH = 30
_MIN_COMPACT_COLUMN_COUNT = 4
_BADGE_MARGIN_PIXELS = 34
_CHARACTER_PIXELS = 7


def format_json(value: Any, indent: str = "") -> str:
    """`value` as indented JSON, with each short list or object on one line."""
    one_line = dumps(value, ensure_ascii=False, default=str)
    is_short = bool(indent) and len(indent + one_line) < _MAX_INLINE_JSON_LENGTH
    if is_short or not isinstance(value, dict | list) or not value:
        return one_line
    inner_indent = indent + "  "
    if isinstance(value, dict):
        lines = [
            f"{dumps(str(key), ensure_ascii=False)}: {format_json(item, inner_indent)}"
            for key, item in value.items()
        ]
    elif any(isinstance(item, dict | list) for item in value):
        lines = [format_json(item, inner_indent) for item in value]
    else:
        return one_line
    body = ",\n".join(inner_indent + line for line in lines)
    return f"{one_line[0]}\n{body}\n{indent}{one_line[-1]}"


def truncate_lines(content: str, max_lines: int) -> str:
    lines = [
        line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]}…"
        for line in content.splitlines()
    ]
    omitted_count = len(lines) - max_lines
    if omitted_count > 1:
        lines[max_lines:] = [_(t"… and {omitted_count} more lines")]
    return "\n".join(lines)


def render_highlighted(content: str, substrings: Sequence[str]) -> Markup:
    """`content` as code, with each of `substrings` bold and highlighted."""
    pattern = "|".join(map(re.escape, substrings))
    parts = re.split(f"({pattern})", content) if substrings else [content]
    style = f"background-color:{get_background_color('warn', 0.3)};border-radius:3px"
    return render_code(
        *(
            render_tag("b", part, style=style) if index % 2 else part
            for index, part in enumerate(parts)
        )
    )


def text(content: str, title: str = "", *, lines: int = 40, mark: Sequence[str] = ()) -> Picture:
    """The first `lines` lines of `content` under `title`, with each of `mark` highlighted."""
    title, truncated = translate_label(title), truncate_lines(content.strip("\n"), lines)
    html = render_panel(title, render_highlighted(truncated, mark))
    return Picture(html, f"{title}\n{truncated}".strip())


def json(value: Any, title: str = "", *, lines: int = 30, mark: Sequence[str] = ()) -> Picture:
    """`value` as JSON. `title`, `lines` and `mark` are as for `text`."""
    return text(format_json(value), title, lines=lines, mark=mark)


def side_by_side(*pictures: Picture) -> Picture:
    """`pictures` in columns, or one below another on a narrow screen."""
    html = render_row(*(("", picture.html) for picture in pictures), min_width=230)
    return Picture(html, "\n\n".join(picture.text for picture in pictures))


def stack(*pictures: Picture) -> Picture:
    """`pictures` one below another."""
    html = Markup().join(picture.html for picture in pictures)
    return Picture(html, "\n\n".join(picture.text for picture in pictures).strip())


def table(
    rows: Iterable[Mapping[str, Any]], title: str = "", *, empty: str | None = None
) -> Picture:
    """One row for each of `rows` under `title`, or the text `empty` if there are none.

    A cell is a picture, or text in which backticks mark code.
    """
    title, records = translate_label(title), list(rows)
    if not records:
        empty = _("None.") if empty is None else translate_label(empty)
        return Picture(render_panel(title, empty), f"{title}\n{empty}".strip())
    columns = list(dict.fromkeys(name for record in records for name in record))
    body = [[_translate_cell(record.get(name, "")) for name in columns] for record in records]
    headers = [_translate_cell(name) for name in columns]
    gap, grid_style = 16, "display:table;margin-bottom:4px"
    if len(columns) >= _MIN_COMPACT_COLUMN_COUNT:
        # Narrow gaps fit a phone. On a wider screen, the spare width separates the columns.
        # Chinese has no spaces between words, so its adjacent headings need a wider gap.
        gap = 12 if get_language() == "zh" else 6
        grid_style = f"{grid_style};width:100%;max-width:760px"
    elements = [_render_table_row(headers, "columnheader", gap)]
    elements += [_render_table_row(cells, "cell", gap) for cells in body]
    grid = render_tag("div", *elements, style=grid_style, role="table")
    # A table that is wider than the screen scrolls, and does not break its words.
    scroll_style = "overflow-x:auto;word-wrap:normal;word-break:normal"
    html = render_panel(title, render_tag("div", grid, style=scroll_style, tabindex="0"))
    lines = [" | ".join(map(str, cells)) for cells in [headers, *body]]
    return Picture(html, "\n".join([title, *lines]).strip())


def bars(
    values: Mapping[Any, float], title: str = "", *, unit: str = "", limit: float | None = None
) -> Picture:
    """One bar for each label in `values`, in `unit`. A value above `limit` is marked."""
    scale = max([*values.values(), limit or 0]) or 1
    title, unit = translate_label(title), translate_label(unit)
    elements, lines = [], [title]
    for key, value in values.items():
        label = translate_label(str(key))
        is_over_limit = limit is not None and value > limit
        quantity = f"{value:,.10g} {unit}".strip()
        caption = _(t"{quantity} ▲ over") if is_over_limit else quantity
        color = get_background_color("bad" if is_over_limit else "info", 0.75)
        style = (
            f"display:inline-block;height:12px;width:{68 * value / scale:.1f}%;"
            f"background-color:{color};border-radius:2px"
        )
        caption_element = render_tag("span", caption, style="white-space:nowrap")
        bar = render_tag("div", render_tag("span", style=style), " ", caption_element)
        cells = ("25%", render_text(label)), ("65%", bar)
        elements.append(render_row(*cells, style="font-size:13px", min_width=150))
        lines.append(f"{label}: {caption}")
    return Picture(render_panel(title, *elements), "\n".join(lines).strip())


def scorecard(rows: Iterable[tuple[str, bool, str]], title: str | None = None) -> Picture:
    """Each of `rows` is a name, whether it passed, and a detail. `title` is given the score."""
    results = [(translate_label(name), ok, translate_label(detail)) for name, ok, detail in rows]
    pass_count, total = sum(passed for _name, passed, _detail in results), len(results)
    title = _("Scorecard") if title is None else translate_label(title)
    heading = _(t"{title}: {pass_count} of {total}")
    elements, lines = [], [heading]
    pass_label, fail_label = _("✓ pass"), _("✗ fail")
    label_width = max(map(get_display_width, (pass_label, fail_label)))
    badge_width = f"{_BADGE_MARGIN_PIXELS + _CHARACTER_PIXELS * label_width}px"
    for name, passed, detail in results:
        badge = render_badge(pass_label, "good") if passed else render_badge(fail_label, "bad")
        texts = render_row(("38%", render_text(name)), ("58%", render_text(detail)), min_width=160)
        cells = (badge_width, render_tag("div", badge, style="padding-top:2px")), ("", texts)
        elements.append(render_row(*cells, style=f"border-top:{BORDER_STYLE}"))
        lines.append(_(t"pass {name}: {detail}") if passed else _(t"FAIL {name}: {detail}"))
    return Picture(render_panel(heading, *elements), "\n".join(lines))


def _translate_cell(cell: object) -> object:
    """Translate a label, or add the gloss of a message that stays in English."""
    if not isinstance(cell, str):
        return cell
    return format_with_gloss(cell) if get_gloss(cell) else translate_label(cell)


def _render_table_row(cells: Sequence[Any], role: str, gap: int) -> Markup:
    elements = []
    for cell in cells:
        style = (
            f"display:table-cell;padding:4px {gap}px 4px 0;vertical-align:top;"
            f"border-bottom:{BORDER_STYLE}"
        )
        width = get_display_width(str(cell))
        if width <= _MAX_NOWRAP_CELL_WIDTH:
            style += ";white-space:nowrap"
        elif width >= _MIN_WIDE_CELL_WIDTH or width > len(str(cell)):
            # Chinese text can break after any character, and would shrink to one a line.
            style += ";min-width:90px"
        content = cell.html if isinstance(cell, Picture) else render_text(str(cell))
        elements.append(render_tag("div", content, style=style, role=role))
    weight = "600" if role == "columnheader" else "normal"
    return render_tag("div", *elements, style=f"display:table-row;font-weight:{weight}", role="row")
