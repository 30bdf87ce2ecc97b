"""For lesson 18: pictures of a series of calls, and of the journal's records."""

from collections.abc import Mapping, Sequence
from typing import Any

from callsheet._i18n import _
from callsheet.agent import ToolResult
from callsheet.client import Result, WriteRecord
from callsheet.course.show import Picture, table
from callsheet.course.show._data import format_json
from callsheet.course.show._glosses import format_with_gloss
from callsheet.course.show._html import (
    BORDER_STYLE,
    Tone,
    render_badge,
    render_panel,
    render_row,
    render_tag,
)
from callsheet.course.show._labels import translate_label

_STATE_TONES: dict[str, Tone] = {"applied": "good", "unsettled": "warn", "pending": "info"}


def draw_results(results: Sequence[Result | ToolResult], labels: Sequence[str] = ()) -> Picture:
    """Draw each of `results` with its error, beside its label from `labels` or its number."""
    title = _("What each call returned")
    labels = list(map(translate_label, labels)) or [
        _(t"Call {number}") for number in range(1, len(results) + 1)
    ]
    elements, lines = [], [title]
    for label, result in zip(labels, results, strict=True):
        outcome, tone, message = _summarize_result(result)
        explanation = format_with_gloss(message)
        detail = render_tag("div", render_badge(outcome, tone), " ", explanation.html)
        style = f"border-top:{BORDER_STYLE}"
        elements.append(render_row(("22%", label), ("74%", detail), style=style, min_width=140))
        lines.append(f"{label}: {outcome} {explanation.text}".strip())
    return Picture(render_panel(title, *elements), "\n".join(lines))


def draw_writes(writes: Sequence[WriteRecord], title: str | None = None) -> Picture:
    """Draw one row for each of `writes`, under `title`."""
    rows = []
    for write in writes:
        badge = render_badge(write.state, _STATE_TONES.get(write.state, "plain"))
        rows.append(
            {
                "id": write.id,
                "state": Picture(badge, write.state),
                "approver": write.approver or "",
                "kept": ", ".join(map(str, write.kept.values())),
            }
        )
    return table(rows, _("In the journal") if title is None else title)


def _summarize_result(result: Result | ToolResult) -> tuple[str, Tone, str]:
    """Return a badge's text and tone for `result`, and the detail to show beside it."""
    fields: Mapping[str, Any] = result.to_dict() if isinstance(result, Result) else result
    if error := fields["error"]:
        return f"✗ {error['code']}: {error['kind']}", "warn", error["message"]
    if record_id := fields["data"].get("id"):
        return _("✓ ok"), "good", record_id
    return _("returned"), "plain", format_json(fields["data"], indent=" ")
