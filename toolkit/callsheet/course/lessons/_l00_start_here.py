"""Graders for lesson 00: start here."""

from callsheet._i18n import _
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import Verdict
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._requests import build_order_path, draw_last_exchange


def grade_status(answer: FormAnswer, context: GradingContext) -> str:
    answer.expect("status", context.http.get("/v1/orders/A1234").status_code)
    return _("200 means that the request worked, even when the news in it is bad.")


def grade_another_order(answer: FormAnswer, context: GradingContext) -> str:
    answer.expect("order_status", context.http.get("/v1/orders/A1231").json()["status"])
    return _("A different request got a different response. That is most of what an agent does.")


def grade_missing_order(answer: FormAnswer, context: GradingContext) -> Verdict:
    status = context.http.get(build_order_path(answer["order_no"])).status_code
    picture = draw_last_exchange(context.api)
    if status != 404:
        answer.reject("order_no", _(t"The shop answered {status}. Try another number."), picture)
    message = _("The shop answered 404 Not Found. A no is still a response, and it tells you why.")
    return Verdict("passed", message, picture)
