"""The panel of lessons 02 and 03: open one ticket under a chosen fault, retry policy and key."""

from collections.abc import Callable

import httpx

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course._lesson import Lesson
from callsheet.course.lessons._requests import TICKET_BODY
from callsheet.course.show._html import Tone
from callsheet.mock import PracticeAPI, faults
from callsheet.router import route

_ROUTE = "POST /v1/tickets"
_TIMEOUT_SECONDS = 10
_MAX_ATTEMPTS = {"never": 1, "always": 5, "read_first": 3, "triage": 3}
_FAULT_SCRIPTS: dict[str, Callable[[PracticeAPI], object]] = {
    "lost_request": lambda api: api.script(_ROUTE, faults.drop()),
    "lost_response": lambda api: api.script(_ROUTE, faults.lose_reply()),
    "timeout": lambda api: api.script(_ROUTE, faults.slow(3 * _TIMEOUT_SECONDS)),
    "rate_limit": lambda api: api.limit(1, per=30),
    "brief_outage": lambda api: api.script(_ROUTE, faults.status(503), faults.status(503)),
    "lasting_outage": lambda api: api.script(_ROUTE, faults.status(503), always=True),
    "gateway_timeout": lambda api: api.script(_ROUTE, faults.status(504, after=True)),
}


def simulate_fault(lesson: Lesson, *, fault: str, policy: str, key: str) -> show.Picture:
    """Run the agent, and draw the ticket count, what the agent knows and the timeline.

    `fault`, `policy` and `key` are option names of the demo `faults`.
    """
    api = lesson.api
    if fault in _FAULT_SCRIPTS:
        _FAULT_SCRIPTS[fault](api)
    if fault == "rate_limit":
        lesson.http.get("/v1/orders/A1234")  # Uses up the limit.
    body = TICKET_BODY | {"type": "billing"} if fault == "invalid_body" else TICKET_BODY
    ticket_id, report = _open_ticket(lesson, body, policy, key)

    ticket_count = len(api.shop.tickets_for("A1234"))
    tone: Tone = "good" if ticket_count == 1 and ticket_id else "warn"
    if ticket_count > 1:
        tone = "bad"
    summary = show.note(_(t"Tickets in the shop: {ticket_count}. {report}"), tone)
    return show.stack(summary, show.timeline(api), show.tickets(api))


def _open_ticket(
    lesson: Lesson, body: dict[str, str], policy: str, key: str
) -> tuple[str | None, str]:
    """The id of the ticket that the agent knows of, if any, and a sentence on how it ended."""
    max_attempts, action_number = _MAX_ATTEMPTS[policy], 1
    for attempt in range(1, max_attempts + 1):
        key_number = attempt if key == "new" else action_number
        response = _post_ticket(lesson, body, None if key == "none" else f"K{key_number}")
        if response is not None and response.is_success:
            ticket_id = response.json()["id"]
            return ticket_id, _(t"The agent reports one ticket, `{ticket_id}`.")
        if attempt == max_attempts:
            break
        wait = 1.0
        if policy == "read_first":
            if tickets := lesson.http.get("/v1/tickets?order_no=A1234").json()["data"]:
                ticket_id = tickets[0]["id"]
                return ticket_id, _(t"The agent looked, found `{ticket_id}`, and sent no retry.")
        elif policy == "triage" and response is not None:
            decision = route(response)
            if decision.action == "stop":
                return None, _("The agent stops for a person, as the write may have happened.")
            if decision.action == "fix":
                body, action_number, wait = TICKET_BODY, action_number + 1, 0
            else:
                wait = decision.wait or 2 ** (attempt - 1)
        lesson.sleep(wait)
    if response is None or response.is_server_error:
        return None, _("The agent gives up, and cannot tell whether a ticket exists.")
    return None, _("The agent gives up, and reports that the request was refused.")


def _post_ticket(lesson: Lesson, body: dict[str, str], key: str | None) -> httpx.Response | None:
    headers = {"Idempotency-Key": key} if key else {}
    try:
        return lesson.http.post("/v1/tickets", json=body, headers=headers, timeout=_TIMEOUT_SECONDS)
    except httpx.TransportError:
        return None
