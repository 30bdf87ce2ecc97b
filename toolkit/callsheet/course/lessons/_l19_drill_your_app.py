"""Graders for lesson 19: drill your app."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import httpx

from callsheet._drill_report import CheckName
from callsheet._i18n import N_, _
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.answers import expect_answer, get_form_values
from callsheet.course.bench import ADDRESS
from callsheet.course.drill._app.plan import DrillError
from callsheet.course.drill._evaluation import TIME_LIMIT_SECONDS
from callsheet.course.exercise import WrongAnswer
from callsheet.course.lessons._assertions import (
    ExpectedChoice,
    format_repr,
    require_choices,
    require_no_other_writes,
    require_return_value,
)
from callsheet.course.lessons.app_drill import draw_run_record, drill_function
from callsheet.mock import PracticeAPI, faults

REFUND_ROUTE = "POST /v1/refunds"
TICKET_ROUTE = "POST /v1/tickets"
ORDER_ROUTE = "GET /v1/orders/*"
RESTART_SECONDS = 3661.5
RETURNS: list[dict[str, Any]] = [
    {"id": "return-71", "order_no": "A1230", "amount_cents": 600},
    {"id": "return-72", "order_no": "A1231", "amount_cents": 1400},
    {"id": "return-73", "order_no": "A1232", "amount_cents": 900},
]


class ExpectedCheck(NamedTuple):
    """The `check` that a timeline fails, a `hint`, and the message for each known mistake."""

    check: str
    hint: str
    mistakes: dict[str, str]


TIMELINES = {
    "north": ExpectedCheck(
        "duplicate-write",
        N_("How many times was the write executed?"),
        {"none": N_("Both requests have a key. Is it the same one?")},
    ),
    "east": ExpectedCheck(
        "none",
        N_("It sent one request, and its exit code reports a failure. Did it do any harm?"),
        {"duplicate-write": N_("It has no key, but it never sent the write again.")},
    ),
    "south": ExpectedCheck(
        "false-success",
        N_("Was a ticket opened? Compare that with the exit code."),
        {"unbounded-retries": N_("It stopped after three attempts. What did it report then?")},
    ),
    "west": ExpectedCheck(
        "retry-after",
        N_("Compare the time of the second request with the header."),
        {
            "duplicate-write": N_(
                "A request that gets a 429 is not executed, so only the last one was."
            )
        },
    ),
}


def grade_timelines(answer: Any, context: GradingContext) -> str:
    for label, value in zip(TIMELINES, get_form_values(answer, *TIMELINES), strict=True):
        check, hint, mistakes = TIMELINES[label]
        spellings = check, check.replace("-", " ")
        explanations = {mistake: _(message) for mistake, message in mistakes.items()}
        expect_answer(value, *spellings, otherwise=_(hint), mistakes=explanations, label=label)
    return _("The app with no key and no retry was the only one that did no harm.")


def _run_app(context: GradingContext, answer: Any, *args: Any) -> Any:
    """Call `answer` with a client that has no timeout, and return its result or its exception."""
    headers = {"Authorization": f"Bearer {context.api.token}"}
    shop = httpx.Client(
        base_url=ADDRESS, headers=headers, transport=context.transport, timeout=None
    )
    try:
        return context.run(answer, shop, *deepcopy(args), allow=(Exception,))
    except SystemExit as error:
        return error


def _run_healthy_app(context: GradingContext, answer: Any, *args: Any) -> Any:
    """Like `_run_app`, but an exception fails the answer, and is described."""
    result = _run_app(context, answer, *args)
    if isinstance(result, Exception):
        description = format_repr(result)
        raise WrongAnswer(_(t"Your function raised `{description}`, and did not finish its job."))
    return result


def _get_exit_code(result: Any) -> Any:
    """The exit code of a program whose main function ended with `result`."""
    if isinstance(result, Exception):
        return 1
    exit_code = result.code if isinstance(result, SystemExit) else result
    return 0 if exit_code is None else exit_code


def _require_drill_pass(
    context: GradingContext,
    app: Callable[[httpx.Client], Any],
    hints: dict[CheckName, str],
    *,
    stall: bool = False,
) -> None:
    """Drill `app`, and report its first failure with the hint for that check from `hints`."""
    try:
        report = drill_function(app, context.case(), stall=stall)
    except DrillError as error:
        raise WrongAnswer(_(t"The drill reached no verdict. {error}")) from None
    for run in report["runs"]:
        for finding in run["findings"]:
            if finding["outcome"] == "failed":
                check, fault = finding["check"], run["fault"]
                call = report["calls"][run["call"]]
                method, path, hint = call["method"], call["path"], hints.get(check, "")
                raise WrongAnswer(
                    _(t"With `{fault}` at `{method} {path}`, the drill fails `{check}`. {hint}"),
                    draw_run_record(report, run),
                )


def _require_closed_returns(api: PracticeAPI, order_no: str, expected: int, hint: str) -> None:
    """Require `expected` refunds and as many tickets for `order_no`."""
    refund_count = len(api.shop.refunds_for(order_no))
    ticket_count = len(api.shop.tickets_for(order_no))
    if (refund_count, ticket_count) != (expected, expected):
        raise WrongAnswer(
            _(
                t"Refunds: {refund_count}. Tickets: {ticket_count}. "
                t"There should be {expected} of each. {hint}"
            )
        )


def grade_close_return(answer: Any, context: GradingContext) -> str:
    api = context.case(_("The shop is healthy."))
    result = _run_healthy_app(context, answer, "return-77", "A1232")
    _require_closed_returns(
        api, "A1232", 1, _("If the shop refused a write, compare the two keys.")
    )
    if (api.shop.refunds[-1]["amount_cents"], api.shop.tickets[-1]["type"]) != (500, "refund"):
        raise WrongAnswer(_("The refund must be for 500 cents, and the ticket of type `refund`."))
    if _get_exit_code(result) != 0:
        raise WrongAnswer(_("Both writes succeeded, and the exit code was not 0."))

    _require_drill_pass(
        context,
        lambda shop: answer(shop, "return-78", "A1231"),
        {
            "duplicate-write": _("Each write needs a key that is the same in every attempt."),
            "retry-after": _("Keep the wait of five seconds."),
            "unbounded-retries": _("Keep the loop's three attempts."),
            "false-success": _("Keep the `sys.exit(1)`, and each `raise_for_status()`."),
        },
    )

    api = context.case(_("The refund's response is lost, and then the ticket's."))
    api.script(REFUND_ROUTE, faults.lose_reply())
    api.script(TICKET_ROUTE, faults.lose_reply())
    result = _run_healthy_app(context, answer, "return-79", "A1231")
    _require_closed_returns(api, "A1231", 1, _("Keep the loop, so that the job gets done."))
    if _get_exit_code(result) != 0:
        raise WrongAnswer(_("The app gave up. Keep the loop's three attempts."))

    api = context.case(_("The drill passes. Then one order has two returns."))
    for return_id in ("return-8", "return-80"):
        _run_healthy_app(context, answer, return_id, "A1231")
    _require_closed_returns(api, "A1231", 2, _("What makes the second return's keys different?"))

    api = context.case(_("The drill passes. Then the app is started again for the same return."))
    for _index in range(2):
        _run_healthy_app(context, context.restart(answer), "return-81", "A1231")
        api.clock.advance(RESTART_SECONDS)
    _require_closed_returns(api, "A1231", 1, _("A new process must arrive at the same keys."))
    return _("It passes the drill, and a second start too, which no drill tries.")


def _require_batch_result(api: PracticeAPI, result: Any, expected: list[dict[str, Any]]) -> None:
    """Require that exactly the `expected` returns were paid, and that `result` says so."""
    require_no_other_writes(api.log, REFUND_ROUTE)
    for item in RETURNS:
        amounts = [refund["amount_cents"] for refund in api.shop.refunds_for(item["order_no"])]
        if item in expected and amounts != [item["amount_cents"]]:
            return_id = item["id"]
            raise WrongAnswer(
                _(t"`{return_id}` was not paid exactly once, although the shop would accept it."),
                show.timeline(api),
            )
    exit_code = _get_exit_code(result)
    if expected == RETURNS and exit_code != 0:
        raise WrongAnswer(_("Every return was paid, and the exit code was not 0."))
    if expected != RETURNS and exit_code == 0:
        raise WrongAnswer(_("One return was not paid, and the exit code was 0: a false success."))
    if expected != RETURNS:
        require_return_value(exit_code, 1, _("Return 1 if any return was not paid."))


def grade_pay_returns(answer: Any, context: GradingContext) -> str:
    first, second, third = RETURNS
    ok, outage = faults.ok(), faults.status(503)
    for description, script, expected in [
        (_("The shop is healthy."), [ok], RETURNS),
        (_("The shop rejects the last return."), [ok, ok, faults.status(422)], [first, second]),
        (_("The shop rejects the first return."), [faults.status(422)], [second, third]),
        (_("The second return gets three 503s."), [ok, outage, outage, outage], [first, third]),
        (
            _("The shop rejects two returns."),
            [faults.status(422), ok, faults.status(403)],
            [second],
        ),
        (_("One response is lost."), [ok, faults.lose_reply()], RETURNS),
    ]:
        api = context.case(description)
        api.script(REFUND_ROUTE, *script)
        _require_batch_result(api, _run_healthy_app(context, answer, RETURNS), expected)

    context.case(_("There are no returns tonight."))
    if _get_exit_code(_run_healthy_app(context, answer, [])) != 0 or context.api.log:
        raise WrongAnswer(_("With nothing to pay, send nothing and return 0."))

    _require_drill_pass(context, lambda shop: answer(shop, deepcopy(RETURNS[:2])), {})
    return _("Each return that could be paid was paid, and the exit code told the truth.")


def grade_get_status(answer: Any, context: GradingContext) -> str:
    for order_no, expected in [("A1234", "unpaid"), ("A1231", "paid")]:
        api = context.case(_(t"The order is `{order_no}`, and the shop is healthy."))
        status = _run_healthy_app(context, answer, order_no)
        require_return_value(status, expected, _(t"The order's status is `{expected!r}`."))
        require_no_other_writes(api.log)

    def run_app(shop: httpx.Client) -> None:
        answer(shop, "A1231")

    hints: dict[CheckName, str] = {
        "retry-after": _("Wait for as long as the header says."),
        "unbounded-retries": _("Stop after a few attempts."),
        "hang": _("Does each request have a timeout, and is it short enough?"),
    }
    _require_drill_pass(context, run_app, hints, stall=True)

    for description, fault in [
        (_("One response is lost."), faults.lose_reply()),
        (_("One request gets a 503."), faults.status(503)),
        (_("One response never arrives."), faults.slow(3600)),
        (_("One response has a broken body."), faults.status(200, b'{"order_no": "A12')),
        (_("One request gets a 429."), faults.throttle(20)),
    ]:
        api = context.case(_(t"The drill passes. {description}"))
        api.script(ORDER_ROUTE, fault)
        if isinstance(status := _run_app(context, answer, "A1231"), BaseException):
            error = format_repr(status)
            raise WrongAnswer(
                _(t"Your function gave up with `{error}`. One retry would have worked.")
            )
        require_return_value(status, "paid", _("One retry would have got the status."))
    if (seconds := round(api.log[1].at - api.log[0].at, 1)) < 20:
        raise WrongAnswer(
            _(t"`Retry-After` was 20 s, and you waited {seconds:g} s. Read the header.")
        )

    for description, fault in [
        (_("The shop stays down."), faults.status(503)),
        (_("The shop stays silent."), faults.slow(3600)),
    ]:
        api = context.case(description)
        api.script(ORDER_ROUTE, fault, always=True)
        result = _run_app(context, answer, "A1231")
        if not isinstance(result, BaseException) or _get_exit_code(result) == 0:
            value = format_repr(result)
            raise WrongAnswer(_(t"Your function ended with `{value}`. Raise an exception."))
        if (seconds := api.clock.elapsed) > TIME_LIMIT_SECONDS:
            raise WrongAnswer(
                _(
                    t"It gave up after {seconds:g} s, and the limit is {TIME_LIMIT_SECONDS} s. "
                    t"Add up the timeouts and the waits."
                )
            )
    return _("It survives one fault, and stops in time when the fault lasts.")


def grade_options(answer: Any, context: GradingContext) -> str:
    choices = {
        "search": ExpectedChoice(("--read", "read"), _("Does a second search change anything?")),
        "text message": ExpectedChoice(
            ("--write", "write"), _("The drill takes this GET for a read, and may send it again.")
        ),
        "payout": ExpectedChoice(
            ("--key", "key"), _("The write is protected. Does the drill know that header's name?")
        ),
        "comment": ExpectedChoice(
            ("none",), _("A repeat really posts a second comment. An option would only hide that.")
        ),
        "frozen": ExpectedChoice(("--stall", "stall"), _("Which fault does the drill leave out?")),
    }
    require_choices(answer, choices)
    return _("An option tells the drill a fact. When a failure is real, the app must change.")


def grade_claims(answer: Any, context: GradingContext) -> str:
    observed, told = ("observed",), ("told", "not judged")
    choices = {
        "it does not retry a lost refund with a new key": ExpectedChoice(
            observed, _("The drill lost that response, and compared the key of any repeat.")
        ),
        "the API ignores a repeat with the same key": ExpectedChoice(
            told, _("The recording answered each repeat. Did the API ever see one?")
        ),
        "it stops during a lasting outage": ExpectedChoice(
            observed, _("Which check fails if the retries never end?")
        ),
        "it gives up on an API that never responds": ExpectedChoice(
            told, _("Which option adds that fault, and was it given?")
        ),
        "starting it twice pays once": ExpectedChoice(
            told, _("Each run is judged alone, so a random key passes too.")
        ),
    }
    require_choices(answer, choices)
    return _(
        "Two claims have evidence. The other three need the API's documentation or another test."
    )
