"""The parts of lesson 20's experiment: a tool with no hidden text, and pass rates."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course.show._html import (
    BORDER_STYLE,
    get_background_color,
    render_panel,
    render_row,
    render_tag,
)
from callsheet.course.show._labels import translate_label

_Z_95_PERCENT = 1.96
_TICKET_SCHEMA = {
    "type": "object",
    "properties": {"order_no": {"type": "string"}, "type": {"type": "string"}},
    "required": ["order_no", "type"],
}


@dataclass(frozen=True)
class TicketTool:
    """One tool for `run_agent`, `open_ticket`, whose every word the lesson chooses.

    The model reads `description`. `send` gets its arguments, unchecked, and returns a ticket's id
    or `None`. After `None` the model reads `error`.
    """

    description: str
    error: str
    send: Callable[[Any], str | None]

    def definitions(self, format: str) -> list[dict[str, Any]]:
        """Return the tool's definition in the `format` of OpenAI, which `run_agent` asks for."""
        function = {
            "name": "open_ticket",
            "description": self.description,
            "parameters": _TICKET_SCHEMA,
        }
        return [{"type": "function", "function": function}]

    def call(self, name: str, args: Any = None, *, intent: str | None = None) -> Any:
        """Run the tool `name` with `args`. `intent` is not used."""
        ticket_id = self.send(args) if name == "open_ticket" else None
        return {"ok": True, "id": ticket_id} if ticket_id else {"ok": False, "error": self.error}


def estimate_interval(pass_count: int, trial_count: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of the pass rate, after `pass_count` of `trial_count`."""
    if trial_count < 1 or not 0 <= pass_count <= trial_count:
        raise ValueError(
            _(t"There cannot be {pass_count} passes in {trial_count} trials. Run at least one.")
        )
    z_squared = _Z_95_PERCENT**2
    variance = pass_count * (trial_count - pass_count) / trial_count
    center = pass_count + z_squared / 2
    margin = _Z_95_PERCENT * math.sqrt(variance + z_squared / 4)
    scale = trial_count + z_squared
    return max(0.0, (center - margin) / scale), min(1.0, (center + margin) / scale)


def draw_pass_rates(outcomes: Mapping[str, Sequence[str]]) -> show.Picture:
    """For each label of `outcomes`, the share of its trials that is "pass", with its interval."""
    title = _("Pass rate (●) and its 95% interval, from 0 to 100%")
    elements, lines = [], [title]
    for english_label, trials in outcomes.items():
        label = translate_label(english_label)
        pass_count, trial_count = trials.count("pass"), len(trials)
        low, high = estimate_interval(pass_count, trial_count)
        low_end = min(low, 0.99)  # Rounding up to 100% would claim certainty.
        caption = _(t"{pass_count} of {trial_count}: {low_end:.0%} to {high:.0%}")
        scale = _render_scale(pass_count / trial_count, low, high)
        cells = ("26%", label), ("30%", scale), ("36%", caption)
        elements.append(render_row(*cells, style="font-size:13px", min_width=150))
        lines.append(f"{label} | {caption}")
    return show.Picture(render_panel(title, *elements), "\n".join(lines))


def _render_scale(rate: float, low: float, high: float) -> Markup:
    """A frame from 0 to 1, with a band from `low` to `high` and a dot at `rate`."""
    band_style = f"background-color:{get_background_color('info', 0.4)};display:flex"
    dot_style = "width:0;display:flex;justify-content:center;line-height:16px"
    band = render_tag(
        "div",
        render_tag("div", style=f"width:{100 * (rate - low) / (high - low):.1f}%"),
        render_tag("div", "●", style=dot_style),
        style=f"margin-left:{100 * low:.1f}%;width:{100 * (high - low):.1f}%;{band_style}",
    )
    return render_tag("div", band, style=f"border:{BORDER_STYLE};margin:2px 8px")
