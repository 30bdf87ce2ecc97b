"""A seeded simulation of many clients that retry against one server, and its plot."""

import heapq
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from markupsafe import Markup

from callsheet._i18n import _, join_sentences
from callsheet.course.show._html import (
    BORDER_STYLE,
    Picture,
    get_background_color,
    render_muted,
    render_panel,
    render_tag,
)
from callsheet.course.show._labels import translate_label

TICK_SECONDS = 0.25
REQUESTS_PER_TICK = 10  # The server rejects any more.

_PLOT_SECONDS = 8
_PLOT_HEIGHT_PIXELS = 120
_MIN_LABELLED_SHARE = 0.2  # Lower columns have no label, since a narrow screen has no room.
_SERVED_STYLE = f"background-color:{get_background_color('info', 0.9)}"
_REJECTED_STYLE = (
    f"background-color:{get_background_color('bad', 0.12)};"
    f"border:1px solid {get_background_color('bad', 0.9)}"
)


@dataclass(frozen=True)
class Crowd:
    """The result of a simulation of `clients`. `arrivals` counts the requests in each tick."""

    clients: int
    arrivals: Counter[int]

    @property
    def served(self) -> int:
        return sum(min(count, REQUESTS_PER_TICK) for count in self.arrivals.values())

    def __repr__(self) -> str:
        served, clients, request_count = self.served, self.clients, self.arrivals.total()
        return _(t"{served} of {clients} clients served, {request_count} requests")


def simulate(
    wait: Callable[[int], float], *, clients: int = 60, attempts: int = 4, seed: int = 0
) -> Crowd:
    """Start `clients` at once, with up to `attempts` each and `random` seeded by `seed`.

    A client that is rejected on attempt `n` retries after `wait(n)` seconds.
    """
    pending_attempts = [(0.0, 1)] * clients
    arrivals = Counter[int]()
    random_state = random.getstate()
    random.seed(seed)  # The learner's `wait` uses the global generator.
    try:
        while pending_attempts:
            time, number = heapq.heappop(pending_attempts)
            tick = int(time / TICK_SECONDS)
            arrivals[tick] += 1
            if arrivals[tick] > REQUESTS_PER_TICK and number < attempts:
                heapq.heappush(pending_attempts, (time + wait(number), number + 1))
    finally:
        random.setstate(random_state)
    return Crowd(clients, arrivals)


def plot(crowd: Crowd, title: str) -> Picture:
    """Draw `crowd` under `title`, one column a tick: solid if served, hollow if rejected."""
    ticks = range(int(_PLOT_SECONDS / TICK_SECONDS))
    columns = (_render_column(crowd, tick) for tick in ticks)
    chart_style = f"display:flex;align-items:flex-end;border-bottom:{BORDER_STYLE}"
    label_style = f"flex-grow:1;width:0;border-left:{BORDER_STYLE};padding-left:3px"
    labels = (
        render_tag("div", render_muted(_(t"{second} s")), style=f"{label_style};white-space:nowrap")
        for second in range(_PLOT_SECONDS)
    )
    caption = _("Requests in each quarter of a second:")
    if late_count := sum(count for tick, count in crowd.arrivals.items() if tick not in ticks):
        caption = join_sentences(_(t"{late_count} more came after {_PLOT_SECONDS} s."), caption)
    legend = [_render_key(_SERVED_STYLE, _("served")), _render_key(_REJECTED_STYLE, _("rejected"))]
    title = translate_label(title)
    heading = _(t"{title}: {crowd}")
    html = render_panel(
        heading,
        render_muted(render_tag("span", caption, *legend)),
        render_tag("div", *columns, style=chart_style),
        render_tag("div", *labels, style="display:flex"),
    )
    counts = (
        f"{tick * TICK_SECONDS:g} s: {count}" for tick, count in sorted(crowd.arrivals.items())
    )
    return Picture(html, f"{heading}\n{', '.join(counts)}")


def _render_column(crowd: Crowd, tick: int) -> Markup:
    count, scale = crowd.arrivals[tick], _PLOT_HEIGHT_PIXELS / crowd.clients
    served_count = min(count, REQUESTS_PER_TICK)
    segments = [
        render_tag("div", style=f"height:{size * scale:.1f}px;box-sizing:border-box;{style}")
        for size, style in [(count - served_count, _REJECTED_STYLE), (served_count, _SERVED_STYLE)]
        if size
    ]
    neighbors = (crowd.arrivals[tick - 1], crowd.arrivals[tick + 1])
    is_labelled = count > max(neighbors) and count >= crowd.clients * _MIN_LABELLED_SHARE
    # A centered flex item overflows its column on both sides instead of wrapping.
    label_style = "display:flex;justify-content:center;white-space:nowrap;font-size:11px"
    label = render_tag("div", count if is_labelled else "", style=label_style)
    return render_tag("div", label, *segments, style="flex-grow:1;width:0;padding:0 1px")


def _render_key(style: str, label: str) -> Markup:
    size = "display:inline-block;width:10px;height:10px;box-sizing:border-box;margin:0 4px 0 12px"
    swatch = render_tag("span", style=f"{size};{style}")
    return render_tag("span", swatch, label, style="display:inline-block")
