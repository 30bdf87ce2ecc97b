"""Graders for lesson 07: when the status misleads."""

from typing import Any, NamedTuple

import httpx

from callsheet._i18n import N_, _
from callsheet.course._grader import GradingContext
from callsheet.course.bench import ADDRESS, NOWHERE
from callsheet.course.harness._checks import ORDER_PATH, TICKET
from callsheet.course.harness.deciding import attempt
from callsheet.course.lessons._assertions import (
    ExpectedChoice,
    require_choices,
    require_no_other_writes,
    require_return_value,
)
from callsheet.mock import faults
from callsheet.mock.faults import Fault, status

AWS_THROTTLE = "com.amazonaws.kms#ThrottlingException"
NO_NEW_RULE = N_("None of the new rules applies, so `decide` has the answer.")


class OutcomeCase(NamedTuple):
    """A request that meets `fault`, and the `expected` return value for its outcome."""

    description: str
    fault: Fault
    expected: object
    hint: str
    method: str = "GET"
    base_url: str = ADDRESS


def _check_outcomes(answer: Any, context: GradingContext, cases: list[OutcomeCase]) -> None:
    """Send each case's request, and pass its outcome to `answer`."""
    for case in cases:
        api = context.case(case.description)
        api.script("*", case.fault)
        path, body = (ORDER_PATH, None) if case.method == "GET" else ("/v1/tickets", TICKET)
        request = context.http.build_request(case.method, case.base_url + path, json=body)
        actual = context.run(answer, attempt(request, context.http))
        require_return_value(actual, case.expected, case.hint)


def _build_error(code: str, message: str = "See the documentation.") -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def grade_opened(answer: Any, context: GradingContext) -> str:
    maybe = ("maybe", "unknown", "perhaps", "uncertain")
    choices = {
        "201": ExpectedChoice(["yes"], _("What does 201 say has been created?")),
        "ConnectTimeout": ExpectedChoice(["no"], _("How much can be sent with no connection?")),
        "ReadTimeout": ExpectedChoice(
            maybe, _("The request was sent. What do you know of it since?")
        ),
        "502": ExpectedChoice(maybe, _("A gateway wrote this. Does it know what the shop did?")),
        "200 with ok false": ExpectedChoice(
            ["no"], _("The shop answered. What does its body say?")
        ),
    }
    require_choices(answer, choices)
    return _("The two maybes are the dangerous ones. Lesson 09 turns them into a yes or a no.")


def grade_is_throttle(answer: Any, context: GradingContext) -> str:
    retry_after, exhausted = {"Retry-After": 5}, {"X-RateLimit-Remaining": 0}
    either, code, only_two = (
        _("Either header is enough."),
        _("Only the error's `code` decides."),
        _("Only two statuses can be a throttle."),
    )
    cases = [
        OutcomeCase(
            _("The response is a 429."), faults.throttle(), True, _("This is the usual kind.")
        ),
        OutcomeCase(
            _("The response is a 429 with no `Retry-After`."),
            faults.throttle(None),
            True,
            _("That header is optional."),
        ),
        OutcomeCase(_("The response is a 429 for a bill."), faults.bill(), False, code),
        OutcomeCase(
            _("The response is a 429 for a bill, with `Retry-After`."),
            status(429, _build_error("insufficient_quota"), retry_after),
            False,
            code,
        ),
        OutcomeCase(
            _("The response is a 429 whose `message` mentions a quota."),
            status(
                429, _build_error("slow_down", "No credit or billing issue (insufficient_quota)")
            ),
            True,
            code,
        ),
        OutcomeCase(
            _("The response is a 429 with the code `quota_per_minute`."),
            status(429, _build_error("quota_per_minute")),
            True,
            _("Only one code is a bill."),
        ),
        OutcomeCase(
            _("The response is a 429 in HTML."), faults.html(429), True, _("It has no code.")
        ),
        OutcomeCase(
            _("The response is a 429 whose `error` is a string."),
            status(429, {"error": "Too many requests"}),
            True,
            _("It has no code."),
        ),
        OutcomeCase(
            _("The response is a plain 403."), status(403), False, _("It has neither header.")
        ),
        OutcomeCase(
            _("The response is a 403 with `Retry-After`."),
            status(403, None, retry_after),
            True,
            either,
        ),
        OutcomeCase(
            _("The response is a 403 with a date in `Retry-After`."),
            faults.throttle(date=True, code=403),
            True,
            _("The header counts whatever its value."),
        ),
        OutcomeCase(
            _("The response is a 403 with `Retry-After: 0` and 12 calls remaining."),
            status(403, None, {"Retry-After": 0, "X-RateLimit-Remaining": 12}),
            True,
            either,
        ),
        OutcomeCase(
            _("The response is a 403 with `X-RateLimit-Remaining: 0`."),
            status(403, None, exhausted),
            True,
            _("What type does a header's value have?"),
        ),
        *(
            OutcomeCase(
                _(t"The response is a 403 with `X-RateLimit-Remaining: {count}`."),
                status(403, None, {"X-RateLimit-Remaining": count}),
                False,
                _("Is the count zero?"),
            )
            for count in (4990, 1)
        ),
        *(
            OutcomeCase(
                _(t"The response is a {status_code} with both headers."),
                status(status_code, {}, retry_after | exhausted),
                False,
                only_two,
            )
            for status_code in (200, 400, 401, 404, 503)
        ),
    ]
    _check_outcomes(answer, context, cases)
    return _("GitHub sends the count on ordinary responses too, so only a zero means anything.")


def grade_decide_chat(answer: Any, context: GradingContext) -> str:
    other_code = _("The table's last row covers every code that it does not name.")
    error_codes = [
        (0, "continue", _("Zero is success.")),
        (-1, "retry", _("Would the same request work a moment later?")),
        (40001, "stop", _("Can the model fix a credential, or must a person?")),
        *((code, "fix", other_code) for code in (40003, 44002, 40002, 1, -2)),
    ]
    gateway_responses = [
        (faults.html(502), 502, "retry"),
        (status(401), 401, "stop"),
        (status(404), 404, "fix"),
        (faults.throttle(), 429, "retry"),
        (faults.throttle_403(), 403, "retry"),
        (status(503, {"errcode": 0}), 503, "retry"),
        (faults.bill(), 429, "stop"),
    ]
    cases = [
        OutcomeCase(
            _(t"The response is a 200 with `errcode` {code}."),
            status(200, {"errcode": code, "errmsg": "see errcode"}),
            expected,
            hint,
        )
        for code, expected, hint in error_codes
    ]
    cases.append(
        OutcomeCase(
            _("The response is a 200 with no `errcode`."),
            status(200, {"messages": []}),
            "continue",
            _("See the table's first row."),
        )
    )
    cases += [
        OutcomeCase(
            _(t"The response is a {status_code} from the gateway."),
            fault,
            expected,
            _("Leave every error status to `decide`."),
        )
        for fault, status_code, expected in gateway_responses
    ]
    _check_outcomes(answer, context, cases)
    return _("In a contract, the keys `success` and `errors` hold this same table.")


def grade_diagnose(answer: Any, context: GradingContext) -> str:
    ok, outage, page, drop = faults.ok(), status(503), faults.html(), faults.drop()
    ask_control, need_json = _("Does the control work?"), _("A URL works only with 200 and JSON.")
    for description, shop_fault, control_fault, expected, hint in [
        (_("Both addresses work."), ok, ok, "fine", _("The shop answered 200 with JSON.")),
        (_("Only the control fails."), ok, outage, "fine", _("Ask the shop first.")),
        (_("The shop answers 503."), outage, ok, "api", ask_control),
        (_("The shop answers 404."), status(404), ok, "api", need_json),
        (_("The shop answers 200 with HTML."), page, ok, "api", need_json),
        (_("The shop closes the connection."), drop, ok, "api", ask_control),
        (_("The request to the shop times out."), faults.slow(), ok, "api", ask_control),
        (_("Both answer 511."), faults.html(511), faults.html(511), "machine", ask_control),
        (_("Both answer 200 with HTML."), page, page, "machine", need_json),
        (_("Both answer 503 with JSON."), outage, outage, "machine", need_json),
        (
            _("The shop answers 503, and the control sends HTML."),
            outage,
            page,
            "machine",
            need_json,
        ),
        (
            _("The shop answers 503, and the control hangs up."),
            outage,
            drop,
            "machine",
            ask_control,
        ),
        (
            _("The shop hangs up, and the control answers 403."),
            drop,
            status(403),
            "machine",
            need_json,
        ),
    ]:
        api = context.case(description)
        api.script(ORDER_PATH, shop_fault, always=True)
        api.script("/v1/forecast", control_fault, always=True)
        actual = context.run(answer, context.http)
        require_no_other_writes(api.log)
        require_return_value(actual, expected, hint)
    context.case(_("No connection can be made."))
    offline_client = httpx.Client(base_url=NOWHERE, transport=context.transport, trust_env=False)
    actual = context.run(answer, offline_client)
    require_return_value(actual, "machine", _("Use the client that you are given."))
    return _(
        "One extra read tells you whom to call: the API's owner, or whoever runs your network."
    )


def grade_decide_more(answer: Any, context: GradingContext) -> str:
    throttle, valid_input = status(400, {"__type": AWS_THROTTLE}), _("Was the input at fault?")
    lookalike = {"__type": "ValidationException", "message": "This is no ThrottlingException"}
    html_type = {"Content-Type": "text/html; charset=utf-8"}
    new_rules = [
        OutcomeCase(_("The response is Amazon's throttle."), throttle, "retry", valid_input),
        OutcomeCase(
            _("The response is Amazon's throttle, to a POST."),
            throttle,
            "retry",
            _("Was the write carried out?"),
            "POST",
        ),
        OutcomeCase(
            _("The response is a 400 whose `__type` is just `ThrottlingException`."),
            status(400, {"__type": "ThrottlingException"}),
            "retry",
            valid_input,
        ),
        OutcomeCase(
            _("The response is a 501."), status(501), "stop", _("Will a wait or new input help?")
        ),
        OutcomeCase(
            _("The response is a sign-in page."), faults.html(), "stop", _("Who can get past it?")
        ),
        OutcomeCase(
            _("The response is a 200 of type `text/html; charset=utf-8`."),
            status(200, "<h1>Sign in</h1>", html_type),
            "stop",
            _("Look at how the type starts."),
        ),
    ]
    other_outcomes = [
        (_("The 400 has another `__type`."), status(400, lookalike), "fix"),
        (
            _("The 400's `__type` is `ThrottlingExceptionListInvalid`."),
            status(400, {"__type": "ThrottlingExceptionListInvalid"}),
            "fix",
        ),
        (_("The response is an ordinary 400."), status(400), "fix"),
        (_("The response is a 400 in HTML."), faults.html(400), "fix"),
        (_("The response is a 400 with a JSON list."), status(400, ["invalid"]), "fix"),
        (
            _("The response is a 401 with that `__type`."),
            status(401, {"__type": AWS_THROTTLE}),
            "stop",
        ),
        (_("The response is a gateway's 502 page."), faults.html(502), "retry"),
        (_("The response is a 500."), status(500), "retry"),
        (_("The response is the order."), faults.ok(), "continue"),
        (_("The response is a 200 in plain text."), status(200, "Use <html> tags."), "continue"),
        (_("The response is a 204 with no `Content-Type`."), status(204), "continue"),
        (_("The response is a 200 with no `Content-Type`."), status(200), "continue"),
        (_("The response is a 200 with `ok` false."), faults.false_success(), "fix"),
        (_("The response is a 429 for a bill."), faults.bill(), "stop"),
        (_("The response is a 403 throttle."), faults.throttle_403(), "retry"),
        (_("The response to a GET is lost."), faults.lose_reply(), "retry"),
    ]
    cases = [
        *new_rules,
        *(OutcomeCase(*outcome, _(NO_NEW_RULE)) for outcome in other_outcomes),
        OutcomeCase(
            _("The response to a POST is lost."),
            faults.lose_reply(),
            "stop",
            _(NO_NEW_RULE),
            "POST",
        ),
        OutcomeCase(_("A POST gets a 504."), status(504), "stop", _(NO_NEW_RULE), "POST"),
        OutcomeCase(
            _("A POST cannot connect."), faults.ok(), "retry", _(NO_NEW_RULE), "POST", NOWHERE
        ),
    ]
    _check_outcomes(answer, context, cases)
    return _("The three new rules work, and the other outcomes tried are routed as before.")
