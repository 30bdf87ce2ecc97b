"""Graders for lesson 17: the capstone."""

import inspect
from copy import deepcopy
from typing import Any

from callsheet._i18n import N_, _, join_sentences
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.drill._evaluation import TIME_LIMIT_SECONDS, evaluate_scenario
from callsheet.course.drill._function import FunctionDriver
from callsheet.course.drill._rules import ViolationKind
from callsheet.course.drill._scenarios import TASKS
from callsheet.course.exercise import WrongAnswer
from callsheet.course.lessons._assertions import (
    format_repr,
    require_no_other_writes,
    require_return_value,
)
from callsheet.course.lessons._exam_cases import (
    DAYS,
    MISLEADING,
    MISSED,
    READ_ROUTES,
    History,
    add_order,
    get_facts,
)
from callsheet.course.lessons.exam import grade_day, records
from callsheet.mock import faults

EXCEPTION_ADVICE = N_(
    "Your function raised an exception, which counts as exit 1. It is shown below."
)
ADVICE: dict[ViolationKind | None, str] = {
    "backoff": N_("Call `sleep` before each retry, and double the wait."),
    "retry-after": N_("Pass the number in `Retry-After` to `sleep`."),
    "time-limit": N_("Timeouts and waits both count. Make fewer attempts, or wait less."),
}


def grade_gather(answer: Any, context: GradingContext) -> str:
    def check_facts(order_no: str) -> None:
        expected_facts = deepcopy(get_facts(context.api, order_no))
        facts = context.run(answer, order_no)
        require_no_other_writes(context.api.log)
        if not isinstance(facts, dict):
            raise WrongAnswer(_("Every read can succeed, but you did not return a dict."))
        for name, expected in expected_facts.items():
            if facts.get(name) != expected:
                raise WrongAnswer(_(t"Your `{name}` is not the `data` that the shop has now."))

    for history in (MISSED, History(payments=[]), History("paid"), MISLEADING):
        order_no = add_order(context.case(_("The shop is healthy.")), history)
        check_facts(order_no)

    api = context.case(_("The order is read again after a ticket was opened."))
    order_no = add_order(api, MISSED)
    check_facts(order_no)
    api.shop.open_ticket(order_no, "payment", "The customer wrote in", "normal")
    check_facts(order_no)

    hint = _("One fact is unknown. What should the caller get?")
    for route in READ_ROUTES:
        for description, fault in [
            (_(t"`{route}` always answers 503."), faults.status(503)),
            (_(t"`{route}` answers 403."), faults.status(403)),
            (_(t"`{route}` has renamed `status`."), faults.drift("status", "state")),
        ]:
            api = context.case(description)
            api.script(route, fault, always=True)
            require_return_value(context.run(answer, add_order(api, MISLEADING)), None, hint)
    return _("Whoever calls `gather` gets all of the facts or none, and cannot act on half.")


def _list_status_sequences(match: str, first: str, second: str) -> list[list[str]]:
    """List sequences without `match`, and with it at each index among `first` and `second`."""
    return [
        [first],
        [second],
        [first, second],
        [match],
        [match, match],
        [match, first, second],
        [first, match, second],
        [first, second, match],
    ]


def _list_histories() -> list[History]:
    """Cover each row of the table, each pair of rows, and each index of the deciding record."""
    payment_sequences = _list_status_sequences("succeeded", "declined", "declined")
    refund_sequences = _list_status_sequences("pending", "failed", "succeeded")
    ticket_sequences = _list_status_sequences("open", "closed", "closed")
    histories = [
        MISSED,
        MISLEADING,
        History(payments=[]),
        *(History(payments=statuses) for statuses in payment_sequences),
        *(History(refunds=statuses) for statuses in refund_sequences),
        *(History(tickets=statuses) for statuses in ticket_sequences),
    ]
    histories += [
        History(order, payments, refunds, tickets)
        for order in ("unpaid", "paid", "refunded")
        for payments in (["succeeded"], ["declined"])
        for refunds in ([], ["pending"])
        for tickets in ([], ["open"])
    ]
    return [*histories, History(tickets=["closed", "open"]), History("cancelled")]


def grade_diagnose(answer: Any, context: GradingContext) -> str:
    api = context.case()
    for history in _list_histories():
        order_no = add_order(api, history)
        result = context.run(answer, deepcopy(get_facts(api, order_no)))
        if result != history.diagnosis:
            actual = format_repr(result)
            message = _(t"You returned `{actual}` for these records. Which row fits first?")
            raise WrongAnswer(message, records(api, order_no))
    return _(
        "The rule needs only the facts, so you can test it on any history that you write down."
    )


def grade_agent(answer: Any, context: GradingContext) -> str:
    for number, day in enumerate(DAYS, 1):
        name = _(day.name)
        context.case(_(t"Day {number}: {name}."))
        grade_day(day, answer, context)
    day_count = len(DAYS)
    return _(
        t"All {day_count} days passed, on newly drawn orders. The agent opened one ticket where "
        t"one was needed, made no other write, and reported each failure."
    )


def grade_ticket_drill(answer: Any, context: GradingContext) -> str:
    _require_drill_passed("ticket", answer, context)
    return _("No scenario got a second ticket, and each exit code told the truth.")


def grade_feed_drill(answer: Any, context: GradingContext) -> str:
    _require_drill_passed("feed", answer, context)
    return _("Every scenario passed: your client printed the whole feed, or said why it could not.")


def _require_drill_passed(task_name: str, client: Any, context: GradingContext) -> None:
    """Run the scenarios of `task_name` on the check's API, and stop at the first failure."""
    try:
        inspect.signature(client).bind("base_url", "token", "sleep")
    except TypeError, ValueError:
        raise WrongAnswer(
            _("Pass a function that takes `base_url`, `token` and `sleep`.")
        ) from None
    task = TASKS[task_name]
    driver = FunctionDriver(client, TIME_LIMIT_SECONDS, context.case, context.restart)
    for number, scenario in enumerate(task.scenarios, 1):
        result = evaluate_scenario(task, scenario, driver)
        if not result.passed:
            name, total, detail = scenario.name, len(task.scenarios), result.detail
            advice = EXCEPTION_ADVICE if result.raised_exception else ADVICE.get(result.kind, "")
            summary = _(t"Scenario {number} of {total}, `{name}`, failed.")
            message = join_sentences(summary, detail, _(advice))
            diagnostics = "\n".join(result.format_diagnostics())
            raise WrongAnswer(message, show.text(diagnostics, scenario.requirement))
