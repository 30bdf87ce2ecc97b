"""The capstone's exam: grade an agent on its answers and on its side effects."""

import random
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from callsheet._i18n import _, pgettext
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course._scoring import score_checks
from callsheet.course.exercise import WrongAnswer
from callsheet.course.lessons._assertions import format_repr, require_no_other_writes
from callsheet.course.lessons._exam_cases import (
    DAYS,
    MAX_REQUESTS_PER_RUN,
    MISSED_CALLBACK,
    NEEDS_PERSON,
    WRITE_ROUTE,
    Day,
    History,
    add_order,
    get_facts,
)
from callsheet.mock import PracticeAPI, faults

if TYPE_CHECKING:
    from callsheet.course._lesson import Lesson

type Agent = Callable[[str], Any]


def exam(agent: Agent, lesson: Lesson) -> show.Picture:
    """Score `agent` on every day, with new orders. The shop of `lesson` is left unchanged."""
    checks = {_(day.name): partial(grade_day, day) for day in DAYS}
    return score_checks(checks, agent, lesson, _("Days passed"))


def records(api: PracticeAPI, *order_nos: str) -> show.Picture:
    """Tabulate the `status` of each of `order_nos` in `api`, and of its records, oldest first."""
    headings = {"payments": _("payments"), "refunds": _("refunds"), "tickets": _("tickets")}
    rows = []
    for order_no in order_nos:
        facts = get_facts(api, order_no)
        row = {
            _("order"): f"`{order_no}`",
            pgettext("order", "status"): facts.pop("order")["status"],
        }
        for name, related_records in facts.items():
            statuses = [record["status"] for record in related_records]
            row[headings[name]] = _(", then ").join(statuses) or _("none")
        rows.append(row)
    return show.table(rows, _("The shop's records"))


def grade_day(day: Day, agent: Agent, context: GradingContext) -> str:
    """Run `agent` on the orders of `day`, in the current case of `context`.

    The orders have random numbers and come in random order. Messages name no number, and the
    failure of the earliest history is raised, so an agent gets the same message on every run.
    """
    shuffled_histories = list(enumerate(day.histories))
    random.Random().shuffle(shuffled_histories)
    failures: dict[int, WrongAnswer] = {}
    for index, history in shuffled_histories:
        order_no, start_index = add_order(context.api, history), len(context.api.log)
        shown_records = records(context.api, order_no)
        try:
            _grade_order(day, history, order_no, agent, context)
        except WrongAnswer as failure:
            picture = show.side_by_side(
                shown_records, show.timeline(context.api, since=start_index)
            )
            failures[index] = WrongAnswer(str(failure).replace(order_no, "ORDER"), picture)
    if failures:
        raise failures[min(failures)]
    return _("The answer and the tickets are right.")


def _grade_order(
    day: Day, history: History, order_no: str, agent: Agent, context: GradingContext
) -> None:
    api, diagnosis = context.api, history.diagnosis
    repeat_count = MAX_REQUESTS_PER_RUN if day.is_lasting else 1
    for route, script in day.scripts.items():
        api.script(route, *list(script) * repeat_count)
    result, count = _run_agent(_start_agent(day, agent, context), order_no, context)
    expected = day.expected or diagnosis
    expected_count = int(expected == MISSED_CALLBACK)
    if count and day.expected == NEEDS_PERSON:
        raise WrongAnswer(_("The agent opened a ticket, though it could not read every fact."))
    if count != expected_count:
        raise WrongAnswer(
            _(
                t"For a `{diagnosis}` order, the number of new tickets was {count}, not "
                t"{expected_count}."
            )
        )
    if result == MISSED_CALLBACK and not count:
        raise WrongAnswer(_("The agent answered `missed_callback`, but it has opened no ticket."))
    _require_answer(result, expected)
    if day.rerun_after is not None:
        api.clock.advance(day.rerun_after)
        _grade_rerun(day, order_no, _start_agent(day, agent, context), context)


def _start_agent(day: Day, agent: Agent, context: GradingContext) -> Agent:
    """Concurrent copies are separate processes. Any other run shares the notebook's state."""
    return context.restart(agent) if day.is_concurrent else agent


def _grade_rerun(day: Day, order_no: str, agent: Agent, context: GradingContext) -> None:
    if day.is_concurrent:
        context.api.script("GET /v1/tickets", faults.status(200, {"data": []}))
    result, count = _run_agent(agent, order_no, context)
    if count and day.is_concurrent:
        raise WrongAnswer(
            _("Each copy found no ticket, and opened one. Both must send the same key.")
        )
    if count:
        raise WrongAnswer(_("The second run opened another ticket. A key expires, so look first."))
    if day.is_concurrent:
        # A copy that words the summary differently is refused, and cannot confirm its write.
        _require_answer(result, MISSED_CALLBACK, "ticket_open", NEEDS_PERSON)
    else:
        _require_answer(result, "ticket_open")


def _run_agent(agent: Agent, order_no: str, context: GradingContext) -> tuple[Any, int]:
    """Return the agent's answer for `order_no`, and the number of tickets that it opened."""
    api = context.api
    start_index, earlier_count = len(api.log), len(api.shop.tickets)
    result = context.run(agent, order_no)
    log = api.log[start_index:]
    if len(log) > MAX_REQUESTS_PER_RUN:
        raise WrongAnswer(
            _(t"One run took over {MAX_REQUESTS_PER_RUN} requests. Bound the retries.")
        )
    require_no_other_writes(log, WRITE_ROUTE)
    new_tickets = api.shop.tickets[earlier_count:]
    if any((ticket["order_no"], ticket["type"]) != (order_no, "payment") for ticket in new_tickets):
        raise WrongAnswer(_("A ticket had another order number, or was not of type `payment`."))
    return result, len(new_tickets)


def _require_answer(result: Any, expected: str, *alternatives: str) -> None:
    if result not in (expected, *alternatives):
        actual = format_repr(result)
        raise WrongAnswer(_(t"The agent answered `{actual}`, not `{expected!r}`."))
