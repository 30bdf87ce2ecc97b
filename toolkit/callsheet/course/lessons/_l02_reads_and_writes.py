"""Graders for lesson 02: reads and writes."""

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import Verdict
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._requests import (
    TICKET_BODY,
    draw_last_exchange,
    send_answer,
    send_request,
)
from callsheet.mock import faults

_TICKET_PATH = "/v1/tickets/T-1000"
_REFUND_BODY = {"order_no": "A1231", "amount_cents": 1400}


def grade_changes_data(answer: FormAnswer, context: GradingContext) -> str:
    requests = {
        "DELETE": (_TICKET_PATH, None),
        "GET": (_TICKET_PATH, None),
        "PATCH": (_TICKET_PATH, {"priority": "high"}),
        "POST": ("/v1/tickets", TICKET_BODY),
        "PUT": (_TICKET_PATH, {"type": "other"}),
    }
    for method, (path, body) in requests.items():
        api = context.case()
        send_request(context.http, method, path, body)
        effect = "write" if api.log[0].wrote else "read"
        answer.expect("effects", {method: effect}, picture=show.timeline(api))
    return _("One read and four writes. Any of the four deserves a second look in a design.")


def grade_safe_to_repeat(answer: FormAnswer, context: GradingContext) -> str:
    requests = {
        "close": ("PATCH", _TICKET_PATH, {"status": "closed"}),
        "comment": ("PATCH", _TICKET_PATH, {"add_comment": "Called the bank"}),
        "rewrite": ("PUT", _TICKET_PATH, {"type": "refund"}),
        "refund": ("POST", "/v1/refunds", _REFUND_BODY),
        "delete": ("DELETE", _TICKET_PATH, None),
    }
    for card, (method, path, body) in requests.items():
        api = context.case()
        for _attempt in range(2):
            send_request(context.http, method, path, body)
        safety = "no" if api.log[1].wrote else "yes"
        answer.expect("safety", {card: safety}, picture=show.timeline(api))
    return _("The two `PATCH` requests came out differently. The method alone does not settle it.")


def grade_count_tickets(answer: FormAnswer, context: GradingContext) -> str:
    # The key of each attempt, and the fault of every attempt but the last.
    stories = {
        "A": ((None, None, None), faults.lose_reply()),
        "B": (("K1", "K1", "K1"), faults.lose_reply()),
        "C": (("K1", "K2"), faults.lose_reply()),
        "D": ((None, None), faults.drop()),
    }
    for card, (keys, fault) in stories.items():
        api = context.case()
        api.script("POST /v1/tickets", *(fault for _key in keys[:-1]))
        for key in keys:
            send_request(context.http, "POST", "/v1/tickets", TICKET_BODY, key=key)
        ticket_count = len(api.shop.tickets_for("A1234"))
        answer.expect("counts", {card: str(ticket_count)}, picture=show.timeline(api))
    return _("In story D the agent was lucky. From where it stood, D began exactly as A did.")


def grade_choose_keys(answer: FormAnswer, context: GradingContext) -> Verdict:
    bodies = {
        "first": TICKET_BODY,
        "retry": TICKET_BODY,
        "delivery": {"order_no": "A1234", "type": "delivery"},
        "other_order": {"order_no": "A1239", "type": "payment"},
    }
    context.api.script("POST /v1/tickets", faults.lose_reply())
    for name, body in bodies.items():
        send_request(context.http, "POST", "/v1/tickets", body, key=answer[name])
    picture = show.timeline(context.api)
    for name, entry in zip(bodies, context.api.log, strict=True):
        if entry.wrote != (name != "retry"):
            answer.reject(name, picture=picture)
    message = _(
        "Four requests, three actions, three tickets. A key names an action, not an attempt."
    )
    return Verdict("passed", message, picture)


def grade_look_first(answer: FormAnswer, context: GradingContext) -> Verdict:
    context.api.script("POST /v1/refunds", faults.lose_reply())
    send_request(context.http, "POST", "/v1/refunds", _REFUND_BODY)
    if (method := answer["request"].method) != "GET":
        message = _(t"`{method}` is a write, and you do not yet know what the first write did.")
        answer.reject("request", message)
    response = send_answer(context, answer, "request")
    picture = draw_last_exchange(context.api)
    if response.url.path.startswith("/v1/refunds/"):
        message = _("That needs a refund's id, and the id was in the lost response. What is known?")
        answer.reject("request", message)
    if context.api.shop.refunds_for("A1231")[0]["id"] not in response.text:
        message = _("That read worked, but does not show the refunds of `A1231`.")
        answer.reject("request", message, picture)
    answer.expect("next_step", "report")
    message = _(
        "Your read found the refund, so the first request worked. The customer is paid once."
    )
    return Verdict("passed", message, picture)


def grade_call_freely(answer: FormAnswer, context: GradingContext) -> str:
    reads = dict.fromkeys(("payments", "search"), "freely")
    answer.expect("rules", reads | dict.fromkeys(("refund", "delete", "invoice"), "ask"))
    return _("You sorted by effect. Ask for such a list first, whenever you review a feature.")
