"""Graders for lesson 03: status triage."""

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import Verdict
from callsheet.course.forms import FormAnswer, RequestValue
from callsheet.course.lessons._requests import (
    EXCESSIVE_REFUND_BODY,
    draw_last_exchange,
    get_with_retries,
    provoke_four_statuses,
    send_answer,
)
from callsheet.mock import faults
from callsheet.router import route

_MAX_ATTEMPTS = 5
_MAX_TOTAL_WAIT_SECONDS = 60
_RESTART_SECONDS = 10
_MUG_PRICE_CENTS = 1400


def grade_sort_statuses(answer: FormAnswer, context: GradingContext) -> str:
    _expect_actions(answer, "actions", "GET")
    return _("All ten agree with the router. Only two of the eight errors were worth a retry.")


def grade_next_step(answer: FormAnswer, context: GradingContext) -> str:
    created, accepted, forbidden, throttled = provoke_four_statuses(context.api, context.http)
    answer.expect("ticket_id", created.json()["id"])
    answer.expect("poll_path", accepted.headers["Location"])
    answer.expect("permission", forbidden.json()["error"]["permission"])
    mistakes = {accepted.headers["Retry-After"]: _("That wait came with the 202. Read the 429.")}
    answer.expect("wait", throttled.headers["Retry-After"], mistakes=mistakes)
    return _(
        "The status said what kind of step comes next. The headers and the body gave the rest."
    )


def grade_mend(answer: FormAnswer, context: GradingContext) -> Verdict:
    api, http = context.api, context.http
    http.get("/v1/orders", params={"status": answer["order_status"], "limit": 1})
    answer.expect("order_status", "unpaid", picture=draw_last_exchange(api))

    response = send_answer(context, answer, "path", RequestValue("GET", answer["path"], {}))
    if response.url.path != "/v1/orders/A1235":
        answer.reject("path", picture=draw_last_exchange(api))

    http.post("/v1/tickets", json={"order_no": "A1239", "type": answer["ticket_type"]})
    answer.expect("ticket_type", "delivery", picture=draw_last_exchange(api))

    answer.expect("next_request", "GET")
    http.get("/v1/orders/A1234")
    message = _("All four work now. A fix has to keep the meaning, and not only end the error.")
    return Verdict("passed", message, show.timeline(api))


def grade_retry_plan(answer: FormAnswer, context: GradingContext) -> Verdict:
    path, first_wait = "/v1/orders/A1234", answer["first_wait"]
    attempts = min(answer["attempts"], _MAX_ATTEMPTS + 1)

    api = context.case()
    api.script(f"GET {path}", faults.status(503), always=True)
    get_with_retries(context.http, context.sleep, path, attempts=attempts, wait=first_wait)
    all_day = show.timeline(api, _("The shop is down all day"))
    total_wait = f"{api.clock.elapsed:g}"
    if attempts > _MAX_ATTEMPTS:
        answer.reject(
            "attempts", _("With the shop down all day, you sent a sixth request."), all_day
        )
    if round(api.clock.elapsed, 6) > _MAX_TOTAL_WAIT_SECONDS:
        message = _(t"With the shop down all day, the customer waited {total_wait} s for a no.")
        return Verdict("failed", message, all_day)

    failures = [faults.status(503) for entry in api.log if round(entry.at, 6) < _RESTART_SECONDS]
    api = context.case()
    api.script(f"GET {path}", *failures)
    get_with_retries(context.http, context.sleep, path, attempts=attempts, wait=first_wait)
    restart, elapsed = show.timeline(api, _("The shop restarts")), f"{api.clock.elapsed:g}"
    if api.log[-1].status != 200:
        message = _(t"Your plan gave up after {elapsed} s, before the shop had restarted.")
        return Verdict("failed", message, restart)
    message = _(
        t"You got the order {elapsed} s into the restart, and gave up in time on the bad day."
    )
    return Verdict("passed", message, show.stack(restart, all_day))


def grade_rewrite_error(answer: FormAnswer, context: GradingContext) -> str:
    error = context.http.post("/v1/refunds", json=EXCESSIVE_REFUND_BODY).json()["error"]
    answer.expect("problem", "amount")
    answer.expect("limit", error["refundable_cents"])
    answer.expect("instruction", "confirm", "escalate")
    return _(
        "The three sentences that you chose name the value, the limit and a next step. "
        "No check reads your own message: compare it with the sample answer."
    )


def grade_design(answer: FormAnswer, context: GradingContext) -> Verdict:
    api = context.api
    response = send_answer(context, answer, "read")
    if (response.request.method, response.url.path) != ("GET", "/v1/orders/A1231"):
        message = _("The call worked, but it is not the lookup of order `A1231`.")
        answer.reject("read", message, draw_last_exchange(api))
    _expect_actions(answer, "read_errors", "GET")

    send_answer(context, answer, "ticket")
    if [ticket["type"] for ticket in api.shop.tickets_for("A1231")] != ["delivery"]:
        message = _("The call worked, but `A1231` has no delivery ticket after it.")
        answer.reject("ticket", message, draw_last_exchange(api))
    _expect_actions(answer, "ticket_errors", "POST")

    send_answer(context, answer, "refund")
    refunded_cents = sum(refund["amount_cents"] for refund in api.shop.refunds_for("A1231"))
    if refunded_cents != _MUG_PRICE_CENTS:
        euros = f"{refunded_cents / 100:.2f}"
        message = _(t"`A1231` got {euros} euros back. The mug cost 14.00.")
        answer.reject("refund", message, draw_last_exchange(api))
    _expect_actions(answer, "refund_errors", "POST")
    message = _("One ticket, 14 euros on its way, and the right action for six errors.")
    return Verdict("passed", message, show.timeline(api))


def _expect_actions(answer: FormAnswer, name: str, method: str) -> None:
    """Expect each status in the field `name` to have the router's action for `method`."""
    answer.expect(name, {card: route(int(card), method=method).action for card in answer[name]})
