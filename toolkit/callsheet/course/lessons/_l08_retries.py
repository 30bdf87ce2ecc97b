"""Graders for lesson 08: retries."""

import math
from email.utils import formatdate
from itertools import pairwise
from typing import Any

import httpx

from callsheet._i18n import _
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import WrongAnswer
from callsheet.course.harness._checks import ORDER_PATH, TICKET
from callsheet.course.lessons._assertions import format_repr, require_return_value
from callsheet.course.lessons.crowd import plot, simulate
from callsheet.mock import PracticeAPI, faults
from callsheet.mock.faults import Fault, status, throttle

MAX_BACKOFF_SECONDS = 30
MAX_SPREAD_SECONDS = 10
CLIENT_COUNT = 200
SIMULATION_COUNT = 5
FAULT_REPEAT_COUNT = 30  # An unbounded loop then ends before its doubling waits overflow a date.
SERVER_TIME = 1_700_000_000  # Years from both the practice clock and the computer's.


def _require_seconds(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
        actual = format_repr(value)
        raise WrongAnswer(_(t"Your function returned `{actual}`. Return the number of seconds."))
    return value


def grade_backoff(answer: Any, context: GradingContext) -> str:
    for number in (*range(1, 13), 50, 3, 1):
        expected = min(2 ** (number - 1), MAX_BACKOFF_SECONDS)
        context.case(_(t"The attempt number is {number}."))
        if expected < MAX_BACKOFF_SECONDS:
            hint = _("Start at 1, and double. A power is written `**`, not `^`.")
        else:
            hint = _("Apply the maximum of 30.")
        require_return_value(_require_seconds(context.run(answer, number)), expected, hint)
    return _("With a maximum, a long-running job notices within 30 s that the API is back.")


def grade_github_wait(answer: Any, context: GradingContext) -> str:
    def build_limit(remaining: int, reset_seconds: int) -> dict[str, object]:
        return {
            "X-RateLimit-Remaining": remaining,
            "X-RateLimit-Reset": SERVER_TIME + reset_seconds,
        }

    retry_date = formatdate(SERVER_TIME + 40, usegmt=True)
    precedence = _("`Retry-After` comes first, even if it is 0.")
    timestamp = _("The reset is a timestamp. Subtract the response's `Date` from it.")
    calls_remain = _("The limit is not used up.")
    cases: list[tuple[str, int, dict[str, object], int | None, str]] = [
        (_("`Retry-After` is 7."), 429, {"Retry-After": 7}, 7, precedence),
        (
            _("`Retry-After` is a date."),
            429,
            {"Retry-After": retry_date},
            40,
            _("It has two forms."),
        ),
        (_("The reset is 90 s away."), 403, build_limit(0, 90), 90, timestamp),
        (_("The reset is 15 s away."), 429, build_limit(0, 15), 15, timestamp),
        (_("The reset is 50 minutes away."), 403, build_limit(0, 3000), 3000, timestamp),
        (_("The reset has passed."), 403, build_limit(0, -5), 0, _("A wait is never less than 0.")),
        (
            _("`Retry-After` is 0, and the reset is 90 s away."),
            403,
            build_limit(0, 90) | {"Retry-After": 0},
            0,
            precedence,
        ),
        (
            _("`Retry-After` is 120, and the reset is 15 s away."),
            403,
            build_limit(0, 15) | {"Retry-After": 120},
            120,
            precedence,
        ),
        (
            _("`Retry-After` is 7, and 12 calls remain."),
            403,
            build_limit(12, 90) | {"Retry-After": 7},
            7,
            precedence,
        ),
        (_("Ten calls remain."), 503, build_limit(10, 90), None, calls_remain),
        (_("One call remains."), 403, build_limit(1, 90), None, calls_remain),
        (
            _("There is a reset, but no count of remaining calls."),
            403,
            {"X-RateLimit-Reset": SERVER_TIME + 90},
            None,
            _("Nothing says that the limit is used up."),
        ),
        (_("The response has none of the headers."), 503, {}, None, _("The server named no wait.")),
    ]
    for description, status_code, headers, expected, hint in cases:
        dated_headers = headers | {"Date": formatdate(SERVER_TIME, usegmt=True)}
        context.case(description).script(ORDER_PATH, status(status_code, headers=dated_headers))
        require_return_value(context.run(answer, context.http.get(ORDER_PATH)), expected, hint)
    return _("The toolkit's `route(response).wait` reads all three forms, and a few more.")


def _run_retry_loop(
    answer: Any, context: GradingContext, script: list[Fault], limit: int, method: str
) -> Any:
    """Call `answer(request, limit)` against `script`, whose last fault repeats."""
    api = context.api
    api.script("*", *script, *script[-1:] * FAULT_REPEAT_COUNT)
    path, body = (ORDER_PATH, None) if method == "GET" else ("/v1/tickets", TICKET)
    outcome = context.run(answer, context.http.build_request(method, path, json=body), limit)
    if not api.log:
        raise WrongAnswer(_("Nothing was sent. Send the request with `attempt(request, http)`."))
    if any((exchange.method, exchange.path) != (method, path) for exchange in api.log):
        raise WrongAnswer(_("You sent another request than the one that you were given."))
    if api.log[0].at > 0:
        raise WrongAnswer(_("You waited before the first attempt. That delays every healthy call."))
    return outcome


def _require_last_outcome(outcome: Any, api: PracticeAPI) -> None:
    """Require that a loop returned the last outcome, with no wait after it."""
    if api.clock.elapsed > api.log[-1].at:
        raise WrongAnswer(_("You waited after the last attempt. That only delays the result."))
    status_code = outcome.status_code if isinstance(outcome, httpx.Response) else None
    is_outcome = isinstance(outcome, httpx.Response | httpx.TransportError)
    if not is_outcome or status_code != api.log[-1].status:
        actual = format_repr(outcome)
        raise WrongAnswer(_(t"You returned `{actual}`. The caller needs the last outcome."))


def _get_delays(api: PracticeAPI) -> list[float]:
    return [round(retry.at - request.at, 6) for request, retry in pairwise(api.log)]


def _format_delays(delays: list[float] | list[int]) -> str:
    return "[" + ", ".join(f"{round(delay, 3):g}" for delay in delays) + "]"


def grade_send_up_to(answer: Any, context: GradingContext) -> str:
    ok, drop, outage = faults.ok(), faults.drop(), status(503)
    for description, method, script, attempts, expected in [
        (_("The shop is healthy."), "GET", [ok], 3, 1),
        (_("A 503 and a closed connection come first."), "GET", [outage, drop, ok], 5, 3),
        (_("The response is a 404."), "GET", [status(404)], 3, 1),
        (_("The response is a 429 for a bill."), "GET", [faults.bill()], 3, 1),
        (_("The first response is a 429 throttle."), "GET", [throttle(None), ok], 3, 2),
        (_("The first response is a 403 throttle."), "GET", [faults.throttle_403(), ok], 3, 2),
        (_("A POST with no key gets a 500."), "POST", [status(500, after=True)], 3, 1),
        (_("The response to a POST with no key is lost."), "POST", [faults.lose_reply()], 3, 1),
        (_("A POST is throttled once."), "POST", [throttle(None), ok], 3, 2),
        (
            _("Every response is a 5xx."),
            "GET",
            [status(500), status(502), status(504), outage],
            4,
            4,
        ),
        (_("A 503 comes first, then every connection closes."), "GET", [outage, drop], 2, 2),
        (_("Every response is a 503."), "GET", [outage], 1, 1),
        (_("Every response is a 503."), "GET", [outage], 6, 6),
        (_("A 503 comes first, then a 401."), "GET", [outage, status(401)], 4, 2),
    ]:
        api = context.case(_(t"`attempts` is {attempts}. {description}"))
        outcome = _run_retry_loop(answer, context, script, attempts, method)
        if (count := len(api.log)) != expected:
            hint = (
                _("Count the attempts.") if expected == attempts else _("What does `decide` say?")
            )
            raise WrongAnswer(_(t"The number of requests was {count}, not {expected}. {hint}"))
        _require_last_outcome(outcome, api)
        if any(later <= earlier for earlier, later in pairwise([0, *_get_delays(api)])):
            delays = _format_delays(_get_delays(api))
            raise WrongAnswer(
                _(t"Your waits were {delays}. Each must be above 0, and above the last.")
            )
    return _("In each case the loop was bounded, backed off, and returned its last outcome.")


def grade_spread(answer: Any, context: GradingContext) -> str:
    def get_checked_wait(number: int) -> float:
        seconds = _require_seconds(answer(number))
        if not 0 <= seconds <= MAX_SPREAD_SECONDS:
            raise WrongAnswer(_(t"One wait was {seconds:.2f} s. Each must be between 0 and 10."))
        return seconds

    def run_simulations() -> None:
        for seed in range(SIMULATION_COUNT):
            crowd = simulate(get_checked_wait, clients=CLIENT_COUNT, seed=seed)
            if count := crowd.clients - crowd.served:
                message = _(t"{count} clients gave up. Spread out the tall columns.")
                raise WrongAnswer(message, plot(crowd, _("Your waits")))
        # Few clients reach their third wait in a simulation, so sample every attempt number too.
        for number in (1, 2, 3) * CLIENT_COUNT:
            get_checked_wait(number)

    _require_seconds(context.run(answer, 1))
    context.run(run_simulations)
    return _("All five crowds were served. A larger crowd needs a wider spread, not a longer wait.")


def grade_send_within(answer: Any, context: GradingContext) -> str:
    ok, drop, outage = faults.ok(), faults.drop(), status(503)
    routing, budget = (
        _("What does `decide` say?"),
        _("Compare the total with `seconds` before each wait."),
    )
    doubling = _("With no `Retry-After`, the wait depends only on the attempt's number.")
    obey = _("Wait exactly as long as the latest response asks, however long that is.")
    cases: list[tuple[str, list[Fault], int, list[int], str]] = [
        (_("The shop is healthy."), [ok], 10, [], routing),
        (_("The response is a 404."), [status(404)], 10, [], routing),
        (_("The response is a 429 for a bill."), [faults.bill()], 10, [], routing),
        (_("The response is a 401 with `Retry-After`."), [throttle(code=401)], 10, [], routing),
        (_("Two connections close."), [drop, drop, ok], 10, [1, 2], doubling),
        (
            _("Two 429s have no `Retry-After`."),
            [throttle(None), throttle(None), ok],
            9,
            [1, 2],
            routing,
        ),
        (_("Every response is a 5xx."), [status(500), outage], 40, [1, 2, 4, 8, 16], doubling),
        (
            _("Every response is a 503."),
            [outage],
            600,
            [1, 2, 4, 8, 16, 32, 64, 128, 256],
            _("The wait keeps doubling. Only `seconds` limits it."),
        ),
        (_("Every response is a 503."), [outage], 7, [1, 2, 4], budget),
        (_("Every response is a 503."), [outage], 6, [1, 2], budget),
        (_("Every response is a 503."), [outage], 0, [], budget),
        (_("A throttle names a date 12 s away."), [throttle(12, date=True), ok], 20, [12], obey),
        (_("A 403 throttle asks for 5 s."), [faults.throttle_403(5), ok], 20, [5], obey),
        (_("A 503 asks for 5 s."), [throttle(5, code=503), ok], 20, [5], obey),
        (_("A throttle asks for 900 s."), [throttle(900), ok], 1000, [900], obey),
        (_("A throttle asks for an hour."), [throttle(3600)], 20, [], budget),
        (_("Every response asks for 8 s."), [throttle(8)], 20, [8, 8], budget),
        (_("Throttles ask for 9 s, then 3 s."), [throttle(9), throttle(3), ok], 20, [9, 3], obey),
        (
            _("A throttle asks for 9 s, and two 503s follow."),
            [throttle(9), outage, outage, ok],
            30,
            [9, 2, 4],
            doubling,
        ),
        (
            _("Two 503s come first, then a throttle asks for 1 s."),
            [outage, outage, throttle(1), ok],
            20,
            [1, 2, 1],
            obey,
        ),
        (
            _("Every response asks for 0 s."),
            [throttle(0)],
            24,
            [1] * 24,
            _("A `Retry-After` of 0 means a wait of 1 s, and only `seconds` limits the attempts."),
        ),
    ]
    for description, script, seconds, expected_delays, hint in cases:
        api = context.case(_(t"`seconds` is {seconds}. {description}"))
        outcome = _run_retry_loop(answer, context, script, seconds, "GET")
        if (total := api.clock.elapsed) > seconds:
            raise WrongAnswer(_(t"You waited {total:g} s in total. {budget}"))
        _require_last_outcome(outcome, api)
        if _get_delays(api) != expected_delays:
            actual, expected = _format_delays(_get_delays(api)), _format_delays(expected_delays)
            raise WrongAnswer(_(t"Your waits were {actual}, and the rules give {expected}. {hint}"))
    api = context.case(_("`seconds` is 10. A POST with no key gets a 500."))
    outcome = _run_retry_loop(answer, context, [status(500, after=True)], 10, "POST")
    if len(api.log) > 1:
        raise WrongAnswer(_(t"You repeated a write that may have been applied. {routing}"))
    _require_last_outcome(outcome, api)
    return _("The waits now have a known limit. With a timeout on each attempt, so has the call.")
