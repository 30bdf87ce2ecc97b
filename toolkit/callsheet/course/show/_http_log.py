"""Pictures of the practice API's log and records, and of a call's result."""

__lazy_modules__ = ["callsheet.mock", "callsheet.router"]

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from callsheet._i18n import _
from callsheet.course.show._data import format_json, render_highlighted, table, truncate_lines
from callsheet.course.show._glosses import add_gloss, format_with_gloss, get_gloss
from callsheet.course.show._html import (
    BORDER_STYLE,
    Picture,
    Tone,
    get_background_color,
    render_badge,
    render_code,
    render_muted,
    render_panel,
    render_row,
    render_tag,
)
from callsheet.course.show._labels import translate_label
from callsheet.mock import Exchange, Message, PracticeAPI, Wait
from callsheet.router import extract_error_message

if TYPE_CHECKING:
    from callsheet.client import Result

_MAX_TIMELINE_EVENTS = 16
_STATUS_CLASS_TONES: dict[int, Tone] = {2: "good", 3: "info", 4: "warn"}
_ROW_STYLE = f"border-top:{BORDER_STYLE}"


def exchange(
    source: PracticeAPI | Exchange,
    *,
    lines: int = 14,
    headers: Sequence[str] | None = None,
    mark: Sequence[str] = (),
) -> Picture:
    """A request and its response, with each part labelled.

    `source` is an exchange, or an API whose latest exchange is drawn. Each body is truncated to
    `lines` lines. `headers` names the only headers to show, and each of `mark` is highlighted.
    """
    entry = source.log[-1] if isinstance(source, PracticeAPI) else source
    path, _separator, query = entry.target.partition("?")
    request_parts = {_("method"): entry.method, _("path"): path, _("query"): query}
    request_parts |= _format_message(entry.request, lines, headers)
    html = _render_parts(_("→ Request"), request_parts, mark, "info")
    if entry.response is None or not entry.arrived:
        response_parts = {_("response"): _("None arrived.")}
        explanation = _("The connection ended before a response arrived.")
        html += render_panel(_("✗ No response"), explanation, tone="bad")
    else:
        response_parts = {_("status"): _format_status(entry)}
        response_parts |= _format_message(entry.response, lines, headers)
        html += _render_parts(_("← Response"), response_parts, mark, _get_tone(entry))
    parts = [*request_parts.items(), *response_parts.items()]
    picture = Picture(html, "\n".join(f"{name}: {part}" for name, part in parts if part))
    return add_gloss(picture, get_error_message(entry))


def timeline(
    api: PracticeAPI,
    title: str | None = None,
    *,
    since: int = 0,
    key_labels: Mapping[str, str] | None = None,
) -> Picture:
    """Each request to `api` and each wait, in order, without the first `since` requests.

    `key_labels` maps idempotency keys to the labels that are displayed in their place.
    """
    title = _("What the API saw") if title is None else translate_label(title)
    log = api.log[since:]
    start_time = log[0].at if log and since else 0
    waits = [wait for wait in api.clock.waits if wait.at >= start_time and wait.seconds > 0]
    # A wait begins at the time of the request before it, so requests sort first.
    events: list[Exchange | Wait] = [*log, *waits]
    events.sort(key=lambda event: (event.at, isinstance(event, Wait)))
    longest_wait = max((wait.seconds for wait in waits), default=1)
    elements, lines = [], [title]
    for event in events[:_MAX_TIMELINE_EVENTS]:
        seconds = round(event.at - start_time, 2)
        time = _(t"{seconds:g} s")
        if isinstance(event, Wait):
            picture = _draw_wait(event, longest_wait)
        else:
            picture = _draw_call(event, key_labels or {})
        label = render_tag("div", render_muted(time), style="white-space:nowrap;padding-top:2px")
        elements.append(render_row(("56px", label), ("", picture.html), style=_ROW_STYLE))
        lines.append(f"{time}: {picture.text}")
    if not events or len(events) > _MAX_TIMELINE_EVENTS:
        request_count = len(log)
        lines.append(_(t"{request_count} requests in all.") if events else _("Nothing was sent."))
        elements.append(render_tag("div", lines[-1]))
    return Picture(render_panel(title, *elements), "\n".join(lines))


def tickets(api: PracticeAPI, order_no: str = "A1234") -> Picture:
    """The tickets that the shop of `api` holds for `order_no`, whatever any response said."""
    columns = ("id", "type", "status", "priority", "summary")
    rows = [
        {name: ticket.get(name) or "" for name in columns}
        for ticket in api.shop.tickets_for(order_no)
    ]
    ticket_count = len(rows)
    title = _(t"Tickets for order {order_no}: {ticket_count}")
    return table(rows, title, empty=_("The shop has none."))


def result(outcome: Result) -> Picture:
    """The exit code of `outcome`, a call under a contract, with its error or its record count."""
    if error := outcome.error:
        code, kind = error.code, error.kind
        title, lines = _(t"✗ Exit {code}: {kind}"), [error.message, error.advice]
    elif isinstance(outcome.data, list):
        record_count = len(outcome.data)
        title, lines = _("✓ Exit 0"), [_(t"Records: {record_count}.")]
    else:
        title, lines = _("✓ Exit 0"), [_("The call succeeded.")]
    if outcome.replayed and not error:
        lines.append(_("It was a replay."))
    lines += outcome.warnings
    pictures = [format_with_gloss(line) for line in lines]
    elements = (render_tag("div", picture.html) for picture in pictures)
    html = render_panel(title, *elements, tone="bad" if error else "good")
    return Picture(html, "\n".join([title, *(picture.text for picture in pictures)]))


def get_error_message(entry: Exchange) -> str:
    """Return the message in the JSON error response that `entry` delivered, or "" if none."""
    if entry.response is None or not entry.arrived or (entry.status or 0) < 400:
        return ""
    try:
        return extract_error_message(entry.response.json()) or ""
    except ValueError:
        return ""


def _format_message(
    message: Message, max_lines: int, header_names: Sequence[str] | None
) -> dict[str, str]:
    headers = message.headers
    if header_names is not None:
        included = {name.lower() for name in header_names}
        headers = [(name, value) for name, value in headers if name.lower() in included]
    try:
        body = format_json(message.json())
    except ValueError:
        body = message.text
    header_text = "\n".join(f"{name}: {value}" for name, value in headers)
    return {_("headers"): header_text, _("body"): truncate_lines(body, max_lines)}


def _render_parts(title: str, parts: dict[str, str], mark: Sequence[str], tone: Tone) -> Markup:
    rows = (
        render_row(
            ("64px", render_muted(name)), ("", render_highlighted(part, mark)), style=_ROW_STYLE
        )
        for name, part in parts.items()
        if part
    )
    return render_panel(title, *rows, tone=tone)


def _format_status(entry: Exchange) -> str:
    if entry.response and entry.arrived:
        return entry.response.line.partition(" ")[2]
    return _("✗ no response")


def _get_tone(entry: Exchange) -> Tone:
    return _STATUS_CLASS_TONES.get((entry.status or 0) // 100, "bad")


def _draw_call(entry: Exchange, key_labels: Mapping[str, str]) -> Picture:
    request_lines = [f"{entry.method} {entry.target}"]
    if entry.key:
        key = key_labels.get(entry.key, entry.key)
        request_lines.append(_(t"key {key}"))
    notes = [f"✎ {get_gloss(change) or change}" for change in entry.changes]
    if entry.replayed:
        notes.append(_("↺ replayed"))
    if entry.response and entry.arrived and (retry_after := entry.response.header("Retry-After")):
        notes.append(f"Retry-After: {retry_after}")
    status = _format_status(entry)
    outcome = render_tag("div", render_badge(status, _get_tone(entry)), " ", "; ".join(notes))
    request = render_code("\n".join(request_lines))
    html = render_row(("44%", request), ("52%", outcome), min_width=150)
    return Picture(html, f"{', '.join(request_lines)} -> {'; '.join([status, *notes])}")


def _draw_wait(wait: Wait, longest_wait: float) -> Picture:
    seconds = f"{round(wait.seconds, 2):g}"
    caption = _(t"waits {seconds} s")
    style = (
        f"display:inline-block;height:8px;width:{1 + 40 * wait.seconds / longest_wait:.1f}%;"
        f"background-color:{get_background_color('plain', 0.6)};border-radius:4px"
    )
    parts = render_tag("span", style=style), " ", render_muted(caption)
    return Picture(render_tag("div", *parts, style="padding-top:2px"), caption)
