"""Sequence diagrams."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from callsheet._i18n import _
from callsheet.course.show._html import (
    Picture,
    get_background_color,
    render_badge,
    render_panel,
    render_tag,
    render_text,
)
from callsheet.course.show._labels import translate_label

type Step = tuple[str, str, str] | tuple[str, str, str, bool]
"""The sender, the receiver and the message. A fourth item, `False`, marks a lost message."""

_MIN_LABEL_WIDTH_PIXELS = 170


def sequence(actors: Sequence[str], steps: Iterable[Step], title: str = "") -> Picture:
    """One column for each of `actors`, and one arrow for each of `steps`, under `title`.

    A step from an actor to itself is a note in its column.
    """
    title, column_width = translate_label(title), 100 / len(actors)
    names = [translate_label(actor) for actor in actors]
    # A header that needs more than its column takes it from the others, or wraps below them.
    style = "flex-basis:0;flex-grow:1;display:flex;justify-content:center;align-items:flex-end"
    headers = (render_tag("div", _render_actor(name), style=style) for name in names)
    elements = [render_tag("div", *headers, style="display:flex;flex-wrap:wrap;margin-bottom:4px")]
    lines = [title]
    for number, (sender, receiver, message, *flags) in enumerate(steps, 1):
        start, end, arrived = actors.index(sender), actors.index(receiver), all(flags)
        message = translate_label(message)
        label = render_tag("b", f"{number}. ") + render_text(message)
        if start == end:
            color = get_background_color("warn", 0.18)
            note_style = f"background-color:{color};border-radius:6px"
            elements.append(_render_label(label, start * column_width, column_width, note_style))
        else:
            left, width = (min(start, end) + 0.5) * column_width, abs(start - end) * column_width
            arrow = _render_arrow(left, width, points_right=start < end, arrived=arrived)
            elements.append(_render_label(label, left, width) + arrow)
        line = f"{number}. {names[start]} -> {names[end]}: {message}"
        lines.append(line if arrived else _(t"{line} (lost)"))
    return Picture(render_panel(title, *elements), "\n".join(lines).strip())


def _render_actor(name: str) -> Markup:
    style = (
        f"background-color:{get_background_color('info', 0.2)};border-radius:8px;padding:0 3px;"
        f"border:1px solid {get_background_color('info', 0.7)};text-align:center;"
        "font-size:12px;font-weight:600;word-wrap:normal;word-break:normal"
    )
    if not name.isascii():  # A Chinese name breaks only at its spaces.
        style += ";word-break:keep-all"
    return render_tag("div", name, style=style)


def _render_label(label: Markup, left: float, width: float, style: str = "") -> Markup:
    """Center `label` on the span from `left`, in percent. On a narrow screen it may be wider."""
    label_style = (
        f"width:{width:.3f}%;min-width:{_MIN_LABEL_WIDTH_PIXELS}px;flex-shrink:0;padding:0 8px;"
        f"box-sizing:border-box;text-align:center;font-size:13px;{style}"
    )
    return render_tag(
        "div",
        render_tag("div", style=f"width:{left:.3f}%"),
        render_tag("div", label, style=label_style),
        render_tag("div", style=f"width:{abs(100 - left - width):.3f}%"),
        style="display:flex;margin-top:8px",
    )


def _render_arrow(left: float, width: float, *, points_right: bool, arrived: bool) -> Markup:
    color = get_background_color("info" if arrived else "bad", 0.95)
    line_style = f"flex-grow:1;border-top:2px {'solid' if arrived else 'dashed'} {color}"
    head_style = (
        "border-top:6px solid transparent;border-bottom:6px solid transparent;"
        f"border-{'left' if points_right else 'right'}:10px solid {color}"
    )
    line = render_tag("div", style=line_style)
    head = render_tag("div", style=head_style) if arrived else render_badge(_("✗ lost"), "bad")
    style = (
        f"display:flex;align-items:center;margin-left:{left:.3f}%;width:{width:.3f}%;"
        "white-space:nowrap"
    )
    return render_tag("div", *((line, head) if points_right else (head, line)), style=style)
