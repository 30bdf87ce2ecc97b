"""Graders for lesson 04: tool calling."""

from typing import Any

from callsheet._i18n import _
from callsheet.agent import Toolbox
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import Verdict
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._shop_tools import (
    build_joined_toolbox,
    load_shop_contract,
    run_full_diagnosis,
)
from callsheet.course.show._glosses import add_gloss

_TASKS_PER_MINUTE = 20
_RATE_LIMIT_PER_MINUTE = 60


def grade_order_the_steps(answer: FormAnswer, context: GradingContext) -> str:
    answer.expect("steps", ["call", "validate", "approve", "send", "trim", "answer"])
    return _("Two gates stand between the model's wish and the shop: the schema, and a person.")


def grade_who_does_it(answer: FormAnswer, context: GradingContext) -> str:
    actors = {
        "choose": "model",
        "authenticate": "harness",
        "approve": "person",
        "trim": "harness",
        "answer": "model",
    }
    answer.expect("actors", actors)
    return _("The model chooses and explains. What must always happen is left to the harness.")


def grade_read_schema(answer: FormAnswer, context: GradingContext) -> str:
    bodies = {
        "A": {"order_no": "A1234", "type": "refund"},
        "B": {"order_no": "A1234", "type": "complaint"},
        "C": {"order_no": 1234, "type": "refund"},
        "D": {"order_no": "Z9999", "type": "refund"},
    }
    for card, body in bodies.items():
        api = context.case()
        _open_ticket(context, body)
        answer.expect("tickets", {card: "yes" if api.log else "no"}, picture=show.timeline(api))
    return _("A schema checks shape, not truth. D is sent, and it is the shop that turns it down.")


def grade_repair(answer: FormAnswer, context: GradingContext) -> Verdict:
    extra_values = {"urgent": "yes", "summary": "No parcel yet"}
    body = {answer["order_field"]: "A1234", "type": answer["ticket_type"]}
    body |= {name: extra_values[name] for name in answer["extra_fields"] or ()}
    if error := _open_ticket(context, body)["error"]:
        title = _("No ticket was opened. The model is told:")
        picture = add_gloss(show.text(error["message"], title), error["message"])
    else:
        picture = show.tickets(context.api)
    answer.expect("order_field", "order_no", picture=picture)
    answer.expect("ticket_type", "delivery", picture=picture)
    answer.expect("extra_fields", body.keys() & {"summary"}, picture=picture)
    message = _("You did what a model does: read the error, change what it names, and call again.")
    return Verdict("passed", message, picture)


def grade_task_cost(answer: FormAnswer, context: GradingContext) -> str:
    run_full_diagnosis(context.api, context.client(load_shop_contract()))
    call_count = len(context.api.log)
    calls_per_minute = call_count * _TASKS_PER_MINUTE
    answer.expect("call_count", call_count)
    answer.expect("duration", context.api.clock.elapsed)
    answer.expect("calls_per_minute", calls_per_minute)
    answer.expect("fits_the_limit", "yes" if calls_per_minute <= _RATE_LIMIT_PER_MINUTE else "no")
    return _(
        "Twenty tasks sounded well inside a limit of 60. The review in lesson 06 does this sum."
    )


def grade_choose_fields(answer: FormAnswer, context: GradingContext) -> Verdict:
    toolbox = build_joined_toolbox(context.client(load_shop_contract()), answer["fields"])
    results = [
        show.json(
            toolbox.call("payment_status", {"order_no": order_no})["data"], _(t"For {order_no}")
        )
        for order_no in ("A1234", "A1235")
    ]
    picture = show.side_by_side(*results)
    expected = ["order.order_no", "payment.status", "payment.decline_reason", "payment.callback"]
    answer.expect("fields", expected, picture=picture)
    message = _("Four fields explain both orders, and none of them names the customer.")
    return Verdict("passed", message, picture)


def _open_ticket(context: GradingContext, body: object) -> Any:
    client = context.client(load_shop_contract(), approve=lambda request: True)
    return Toolbox(client).call("open_ticket", {"body": body})
