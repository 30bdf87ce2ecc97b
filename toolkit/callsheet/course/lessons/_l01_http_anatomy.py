"""Graders for lesson 01: the anatomy of a request."""

from typing import Any

from callsheet._i18n import _
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import Verdict
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._requests import draw_last_exchange, send_answer


def grade_restaurant(answer: FormAnswer, context: GradingContext) -> str:
    terms = {
        "dish": "response",
        "menu": "documentation",
        "membership_card": "credential",
        "order": "request",
        "counter": "endpoint",
    }
    answer.expect("terms", terms)
    return _("Unlike a waiter, an API never guesses what you meant. The order must be exact.")


def grade_read_the_bytes(answer: FormAnswer, context: GradingContext) -> str:
    response = context.http.get("/v1/tickets?order_no=A1237")
    answer.expect("method", response.request.method)
    answer.expect("host", response.url.host)
    answer.expect("path", response.url.path)
    answer.expect("query", response.url.query.decode())
    answer.expect("status", response.status_code)
    return _("Those are the five. In a log or a bug report, nobody labels them for you.")


def grade_which_part(answer: FormAnswer, context: GradingContext) -> str:
    parts = {
        "token": "headers",
        "order_no": "body",
        "tickets": "path",
        "created": "status",
        "location": "headers",
    }
    answer.expect("parts", parts)
    return _("The body says what the ticket is about. The headers say things about the message.")


def grade_temperature(answer: FormAnswer, context: GradingContext) -> str:
    def get_forecast(latitude: float, longitude: float) -> Any:
        location = f"latitude={latitude}&longitude={longitude}"
        query = f"{location}&current=temperature_2m&daily=temperature_2m_max"
        return context.http.get(f"/v1/forecast?{query}").json()

    lisbon = get_forecast(38.72, -9.14)
    berlin, swapped = get_forecast(52.52, 13.41), get_forecast(-9.14, 38.72)
    mistakes = dict.fromkeys(
        lisbon["daily"]["temperature_2m_max"],
        _('That is a day\'s highest. Look inside `"current"`.'),
    )
    mistakes |= {
        berlin["current"]["temperature_2m"]: _(
            "That is Berlin. Change both numbers, and press Send."
        ),
        swapped["current"]["temperature_2m"]: _("Latitude and longitude are the wrong way round."),
    }
    temperature = lisbon["current"]["temperature_2m"]
    answer.expect("temperature", temperature, mistakes=mistakes)
    return _(t"It is {temperature} °C. The number and its unit came in separate fields.")


def grade_read_a_payment(answer: FormAnswer, context: GradingContext) -> str:
    payment = context.http.get("/v1/payments?order_no=A1235").json()["data"][0]
    answer.expect("payment_status", payment["status"])
    mistakes = {payment["amount_cents"]: _("That is the amount in cents. Read the field's name.")}
    answer.expect("amount_in_euros", payment["amount_cents"] / 100, mistakes=mistakes)
    answer.expect("was_money_taken", "yes" if payment["charged_at"] else "no")
    return _(
        "`A1235` is unpaid for a good reason. It looked just like `A1234` until you read this."
    )


def grade_write_a_request(answer: FormAnswer, context: GradingContext) -> Verdict:
    # With a second refund in the shop, a missing query shows in the response.
    context.api.shop.start_refund("A1231", 1400, "A broken mug")
    if (method := answer["request"].method) != "GET":
        answer.reject("request", _(t"`{method}` asks the shop to change something. You only look."))
    url = send_answer(context, answer, "request").url
    picture, path = draw_last_exchange(context.api), url.path
    if path != "/v1/refunds":
        answer.reject("request", _(t"`{path}` is not the list of refunds. Try the menu."), picture)
    if "order_no" not in url.params:
        message = _("Nothing narrows the list to one order. Add a query with `order_no`.")
        answer.reject("request", message, picture)
    if context.api.log[-1].query.get("order_no") != "A1236":
        message = _("That worked, but is not about `A1236`. Check the query's value.")
        answer.reject("request", message, picture)
    message = _("You built a request from the documentation alone. It found the order's refund.")
    return Verdict("passed", message, picture)
