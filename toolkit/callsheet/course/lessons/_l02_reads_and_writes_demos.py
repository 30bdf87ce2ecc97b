"""Demos for lesson 02: reads and writes."""

import json
from typing import Any

from callsheet._i18n import _, join_list
from callsheet.course import show
from callsheet.course._lesson import Lesson
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._fault_simulation import simulate_fault
from callsheet.course.lessons._requests import TICKET_BODY, send_request
from callsheet.course.show._glosses import get_gloss
from callsheet.course.show._html import render_tag
from callsheet.mock import PracticeAPI, faults

_TICKET_PATH = "/v1/tickets/T-1000"


def run_get_twice(lesson: Lesson) -> show.Picture:
    return _send_twice(lesson, "GET", _TICKET_PATH)


def run_post_twice(lesson: Lesson) -> show.Picture:
    return _send_twice(lesson, "POST", "/v1/tickets", TICKET_BODY)


def run_put_twice(lesson: Lesson) -> show.Picture:
    return _send_twice(lesson, "PUT", _TICKET_PATH, {"type": "payment", "priority": "high"})


def run_patch_twice(lesson: Lesson) -> show.Picture:
    bodies = {"priority": "high"}, {"add_comment": "On it"}
    return show.stack(*(_send_twice(lesson, "PATCH", _TICKET_PATH, body) for body in bodies))


def run_delete_twice(lesson: Lesson) -> show.Picture:
    return _send_twice(lesson, "DELETE", _TICKET_PATH)


def run_lost_response(lesson: Lesson) -> show.Picture:
    _lose_ticket_response(lesson)
    return show.exchange(lesson.api, headers=[])


def run_retry_without_key(lesson: Lesson) -> show.Picture:
    return _retry_lost_ticket(lesson, None)


def run_retry_with_key(lesson: Lesson) -> show.Picture:
    return _retry_lost_ticket(lesson, "ticket-for-A1234")


def run_read_before_retry(lesson: Lesson) -> show.Picture:
    _lose_ticket_response(lesson)
    lesson.http.get("/v1/tickets?order_no=A1234")
    lookup = show.exchange(lesson.api, lines=6, headers=[], mark=["T-1001"])
    return show.stack(show.timeline(lesson.api), lookup)


def run_faults(lesson: Lesson, values: FormAnswer) -> show.Picture:
    lesson.api.honour_keys = values["key_support"] == "supported"
    return simulate_fault(lesson, fault=values["fault"], policy=values["policy"], key=values["key"])


def _lose_ticket_response(lesson: Lesson, key: str | None = None) -> None:
    lesson.api.script("POST /v1/tickets", faults.lose_reply())
    send_request(lesson.http, "POST", "/v1/tickets", TICKET_BODY, key=key)


def _retry_lost_ticket(lesson: Lesson, key: str | None) -> show.Picture:
    _lose_ticket_response(lesson, key)
    send_request(lesson.http, "POST", "/v1/tickets", TICKET_BODY, key=key)
    return show.stack(show.timeline(lesson.api), show.tickets(lesson.api))


def _send_twice(lesson: Lesson, method: str, path: str, body: Any = None) -> show.Picture:
    """Send one request twice to a fresh shop, and draw its tickets before and after each."""
    lesson.reset()
    columns = (_("When"), _("Status"), _("What changed"), _("All of the shop's tickets"))
    rows = [(_("Before"), "", "", _draw_ticket_list(lesson.api))]
    for label in (_("Sent once"), _("Sent twice")):
        response = lesson.http.request(method, path, json=body)
        changes = "; ".join(get_gloss(change) or change for change in lesson.api.log[-1].changes)
        effect = f"✎ {changes}" if changes else _("nothing")
        rows.append((label, str(response.status_code), effect, _draw_ticket_list(lesson.api)))
    records = (dict(zip(columns, row, strict=True)) for row in rows)
    body_text = json.dumps(body) if body else ""
    return show.table(records, f"{method} {path} {body_text}".strip())


def _draw_ticket_list(api: PracticeAPI) -> show.Picture:
    lines = []
    for ticket in api.shop.tickets:
        ticket_id, priority, summary = ticket["id"], ticket["priority"], ticket["summary"]
        details = [_(t"{priority} priority"), f"“{summary}”" if summary else _("no summary")]
        details += [_(t"comment “{comment}”") for comment in ticket["comments"]]
        detail_list = join_list(details)
        lines.append(_(t"{ticket_id}: {detail_list}"))
    lines = lines or [_("none")]
    html = render_tag("div", *(render_tag("div", line) for line in lines))
    return show.Picture(html, "; ".join(lines))
