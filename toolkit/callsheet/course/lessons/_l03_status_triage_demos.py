"""Demos for lesson 03: status triage."""

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course._lesson import Lesson
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._fault_simulation import simulate_fault
from callsheet.course.lessons._pictures import draw_error_table
from callsheet.course.lessons._requests import (
    EXCESSIVE_REFUND_BODY,
    TICKET_BODY,
    build_order_path,
    get_with_retries,
    normalize_spelling,
    provoke_four_statuses,
)
from callsheet.course.show._glosses import add_gloss
from callsheet.course.show._html import render_tag
from callsheet.mock import faults, keys
from callsheet.router import Decision, route

_ORDER_PATH = "/v1/orders/A1234"


def run_latitude(lesson: Lesson, values: FormAnswer) -> show.Picture:
    target = f"/v1/forecast?latitude={values['latitude']}&longitude=13.41"
    get_with_retries(lesson.http, lesson.sleep, target, attempts=5, wait=1)
    last_exchange = show.exchange(lesson.api, headers=[], mark=["-90 to 90"])
    return show.stack(show.timeline(lesson.api), last_exchange)


def run_created(lesson: Lesson) -> show.Picture:
    ticket_id = lesson.http.post("/v1/tickets", json=TICKET_BODY).json()["id"]
    lesson.http.get(f"/v1/tickets/{ticket_id}")
    return show.timeline(lesson.api)


def run_accepted(lesson: Lesson) -> show.Picture:
    response = lesson.http.post("/v1/refunds", json={"order_no": "A1231", "amount_cents": 1400})
    accepted = show.exchange(lesson.api, lines=6, headers=["Location", "Retry-After"])
    first_status = lesson.http.get(response.headers["Location"]).json()["status"]
    lesson.sleep(2)
    second_status = lesson.http.get(response.headers["Location"]).json()["status"]
    statuses = show.note(_(t"At once: `{first_status}`. Two seconds later: `{second_status}`."))
    return show.stack(accepted, show.timeline(lesson.api), statuses)


def run_redirect(lesson: Lesson) -> show.Picture:
    location = lesson.http.get("/orders/A1234").headers["Location"]
    redirect = show.exchange(lesson.api, headers=["Location"], mark=[location])
    lesson.http.get(location)
    return show.stack(redirect, show.timeline(lesson.api))


def run_three_mistakes(lesson: Lesson, values: FormAnswer) -> show.Picture:
    lesson.http.get("/v1/orders", params={"limit": values["limit"]})
    lesson.http.get(build_order_path(values["order_no"]))
    ticket_type = normalize_spelling(values["ticket_type"])
    lesson.http.post("/v1/tickets", json=TICKET_BODY | {"type": ticket_type})
    return draw_error_table(lesson.api)


def run_conflict(lesson: Lesson) -> show.Picture:
    lesson.http.patch(_ORDER_PATH, json={"note": "Customer rang.", "version": 1})
    lesson.http.patch(_ORDER_PATH, json={"note": "Callback failed.", "version": 1})
    order = lesson.http.get(_ORDER_PATH).json()
    merged_note = f"{order['note']} Callback failed."
    lesson.http.patch(_ORDER_PATH, json={"note": merged_note, "version": order["version"]})
    steps = (
        _("The colleague edits version 1"),
        _("The agent edits version 1"),
        _("The agent rereads"),
        _("The agent edits version 2, and keeps both notes"),
    )
    return draw_error_table(lesson.api, {_("Step"): steps})


def run_credentials(lesson: Lesson) -> show.Picture:
    for token in ("last-years-token", keys.READ_ONLY_TOKEN, keys.TOKEN):
        headers = {"Authorization": f"Bearer {token}"}
        lesson.http.post("/v1/tickets", json=TICKET_BODY, headers=headers)
    token_labels = _("Revoked"), _("Read-only"), _("May write")
    return draw_error_table(lesson.api, {_("Token"): token_labels})


def run_rate_limit(lesson: Lesson, values: FormAnswer) -> show.Picture:
    lesson.api.limit(2, per=30)
    for order_no in ("A1234", "A1235", "A1236"):
        lesson.http.get(build_order_path(order_no))
    lesson.sleep(int(values["wait"]))
    lesson.http.get(build_order_path("A1236"))
    return show.timeline(lesson.api)


def run_server_errors(lesson: Lesson) -> show.Picture:
    outages = (_("A brief outage"), (500, 502), False), (_("A lasting outage"), (504, 503), True)
    timelines = []
    for title, statuses, is_lasting in outages:
        lesson.reset()
        lesson.api.script(f"GET {_ORDER_PATH}", *map(faults.status, statuses), always=is_lasting)
        get_with_retries(lesson.http, lesson.sleep, _ORDER_PATH, attempts=3, wait=1)
        timelines.append(show.timeline(lesson.api, title))
    return show.stack(*timelines)


def run_faults(lesson: Lesson, values: FormAnswer) -> show.Picture:
    return simulate_fault(lesson, fault=values["fault"], policy=values["policy"], key=values["key"])


def run_router_advice(lesson: Lesson) -> show.Picture:
    return _draw_decision(route(lesson.http.get("/v1/forecast?latitude=999&longitude=13.41")))


def run_router(lesson: Lesson, values: FormAnswer) -> show.Picture:
    return _draw_decision(route(int(values["status"]), method=values["method"]))


def run_four_responses(lesson: Lesson) -> show.Picture:
    provoke_four_statuses(lesson.api, lesson.http)
    pictures = []
    for entry in lesson.api.log:
        picture = show.exchange(entry, lines=6, headers=["Location", "Retry-After"])
        html = render_tag("div", picture.html, style="margin-bottom:24px")
        pictures.append(show.Picture(html, picture.text))
    return show.stack(*pictures)


def run_four_errors(lesson: Lesson) -> show.Picture:
    lesson.api.shop.orders["A1234"]["version"] = 2  # A colleague has edited this order.
    lesson.http.get("/v1/orders?status=waiting")
    lesson.http.get("/v1/order/A1235")
    lesson.http.post("/v1/tickets", json={"order_no": "A1239", "type": "lost parcel"})
    lesson.http.patch(_ORDER_PATH, json={"note": "Callback failed.", "version": 1})
    return draw_error_table(lesson.api)


def run_refused_refund(lesson: Lesson) -> show.Picture:
    lesson.http.post("/v1/refunds", json=EXCESSIVE_REFUND_BODY)
    return show.exchange(lesson.api, headers=[])


def _draw_decision(decision: Decision) -> show.Picture:
    action_line = f"action: {decision.action}"
    text = f"{action_line}\nreason: {decision.reason}\nadvice: {decision.advice}"
    picture = show.text(text, _("The router's decision"), mark=[action_line])
    return add_gloss(picture, f"{decision.reason} {decision.advice}")
