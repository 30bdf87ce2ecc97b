"""Graders for lesson 09: idempotency keys."""

from datetime import UTC, datetime
from typing import Any

from callsheet._i18n import N_, _
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import WrongAnswer
from callsheet.course.harness._checks import REWORDED_TICKET, TICKET, TICKET_ROUTE
from callsheet.course.lessons._assertions import (
    ExpectedChoice,
    format_repr,
    require_choices,
    require_no_other_writes,
    require_return_value,
)
from callsheet.mock import PracticeAPI, faults

LIST_ROUTE = "GET /v1/tickets"
OTHER_ORDER = {"order_no": "A1239"}
MAX_KEY_LENGTH = 255
RESTART_SECONDS = 61.5
KEY_SAMPLE_BATCHES, KEY_SAMPLE_BATCH_SIZE = 2, 90  # Each batch is within a case's request limit.

# A Sunday. In UTC, the delay changes every field of the date and time, and the week number.
LAST_DAY_OF_YEAR = datetime(2028, 12, 31, 9, 0, tzinfo=UTC)
RERUN_DELAY_SECONDS = 24 * 3600 - 607.25  # The shop still remembers the key.

NEEDS_STABLE_KEY = N_(
    "A key must not depend on the clock, the host name, `hash()`, the order of a set or anything "
    "in memory."
)


def _start_year_end_case(context: GradingContext, description: str) -> PracticeAPI:
    api = context.case(description)
    api.clock.advance(LAST_DAY_OF_YEAR.timestamp() - api.clock.time())
    return api


def _require_tickets(
    context: GradingContext,
    returned_id: Any,
    expected_count: int,
    hint: str,
    *,
    order_no: str = "A1234",
    index: int = -1,
) -> None:
    """Require `expected_count` tickets for `order_no`, and `returned_id` as the one at `index`."""
    require_no_other_writes(context.api.log, TICKET_ROUTE)
    tickets = context.api.shop.tickets_for(order_no)
    if (count := len(tickets)) != expected_count:
        raise WrongAnswer(_(t"The order's ticket count is {count}, not {expected_count}. {hint}"))
    expected_id = tickets[index]["id"]
    require_return_value(returned_id, expected_id, _(t"The ticket's id is `{expected_id}`."))


def _require_fields_sent(api: PracticeAPI, expected: dict[str, str]) -> None:
    """Require that the newest ticket has the fields of `expected`. Its summary may be longer."""
    ticket = api.shop.tickets[-1]
    if ticket["type"] != expected["type"] or expected["summary"] not in ticket["summary"]:
        raise WrongAnswer(_("The new ticket lacks the `type` or `summary` that you were given."))


def _add_other_ticket(api: PracticeAPI, order_no: str = "A1234") -> None:
    """Add another case's ticket, with the same type and wording as `TICKET`."""
    api.clock.advance(60)  # Each ticket gets its own `created_at`.
    api.shop.open_ticket(order_no, TICKET["type"], f"[case-700] {TICKET['summary']}", "normal")
    api.clock.advance(60)


def grade_keys(answer: Any, context: GradingContext) -> str:
    same = ("same", "the same", "same key", "old")
    new = ("new", "a new one", "new key", "different")
    choices = {
        "the reply was lost": ExpectedChoice(same, _("The refund may be made. Is another owed?")),
        "the task restarted after a crash": ExpectedChoice(
            same, _("The process is new. Is the refund?")
        ),
        "a second item came back": ExpectedChoice(
            new, _("What does the shop do with a known key?")
        ),
        "the model reworded the reason": ExpectedChoice(
            same, _("The words are new. Is the refund?")
        ),
    }
    require_choices(answer, choices)
    return _("A new action gets a new key. A new attempt, process or wording does not.")


def grade_open_ticket(answer: Any, context: GradingContext) -> str:
    api = context.case(_("The shop is healthy."))
    ticket = {"order_no": "A1239", "type": "delivery", "summary": "The parcel is late"}
    ticket_id = context.run(answer, dict(ticket))
    _require_tickets(context, ticket_id, 1, _("Is the given ticket sent, once?"), order_no="A1239")
    _require_fields_sent(api, ticket)
    if not api.seen(TICKET_ROUTE)[0].key:
        raise WrongAnswer(_("Your request had no `Idempotency-Key` header. Check its spelling."))
    if (count := len(api.seen(TICKET_ROUTE))) > 1:
        raise WrongAnswer(_(t"You sent the request {count} times, though the first one succeeded."))

    for description, script in [
        (_("Two responses are lost."), [faults.lose_reply(), faults.lose_reply()]),
        (
            _("The write gets a 504, then a lost response."),
            [faults.status(504, after=True), faults.drop()],
        ),
    ]:
        context.case(description).script(TICKET_ROUTE, *script)
        ticket_id = context.run(answer, dict(TICKET))
        _require_tickets(context, ticket_id, 1, _("Compare the keys of the attempts."))

    context.case(_("Two separate calls are made in the same instant."))
    ticket = dict(TICKET)
    context.run(answer, ticket)
    _require_tickets(context, context.run(answer, ticket), 2, _("Compare the keys of the calls."))

    api = context.case(_("Two separate calls are made, with a restart between them."))
    context.run(context.restart(answer), dict(TICKET))
    api.clock.advance(RESTART_SECONDS)
    ticket_id = context.run(context.restart(answer), dict(TICKET))
    _require_tickets(context, ticket_id, 2, _("A counter starts again in a new process."))
    _require_distinct_keys(answer, context)
    return _("One key for each call, kept across its attempts. The toolkit does the same.")


def _require_distinct_keys(answer: Any, context: GradingContext) -> None:
    """Call `answer` often enough that keys from a small range collide."""
    keys = []
    for batch_index in range(KEY_SAMPLE_BATCHES):
        api = context.case(_("Many separate calls are made."))
        api.clock.advance(batch_index * RESTART_SECONDS)
        for _index in range(KEY_SAMPLE_BATCH_SIZE):
            context.run(answer, dict(TICKET))
            keys.append(api.log[-1].key)
    if len(set(keys)) < len(keys):
        raise WrongAnswer(_("Two calls drew the same key. Draw from a range as large as a UUID's."))


def _send_refund(context: GradingContext, answer: Any, refund: tuple[str, int, int, str]) -> None:
    key = context.run(answer, *refund)
    is_header_text = isinstance(key, str) and key.strip() and key.isascii() and key.isprintable()
    if not is_header_text or len(key) > MAX_KEY_LENGTH:
        actual = format_repr(key)
        raise WrongAnswer(_(t"A key was `{actual}`. Return one line of 1 to 255 ASCII characters."))
    order_no, _return_number, amount_cents, reason = refund
    body = {"order_no": order_no, "amount_cents": amount_cents, "reason": reason}
    context.http.post("/v1/refunds", json=body, headers={"Idempotency-Key": key.strip()})


def _require_refund_count(api: PracticeAPI, expected_count: int, hint: str) -> None:
    count = sum(exchange.wrote for exchange in api.log)
    if count > expected_count:
        raise WrongAnswer(_(t"The customer was paid twice. {hint}"))
    if count < expected_count:
        raise WrongAnswer(_(t"The second refund was never made. {hint}"))


def grade_refund_key(answer: Any, context: GradingContext) -> str:
    first = ("A1231", 1, 500, "Chipped")
    changed, unchanged = _("What made the key change?"), _("What should have changed the key?")
    for description, second, expected_count in [
        (_("The refund is rerun exactly."), first, 1),
        (_("The refund is rerun with another reason."), ("A1231", 1, 500, "Arrived damaged"), 1),
        (_("The refund is rerun with another amount."), ("A1231", 1, 1250, "Chipped"), 1),
        (_("Return 2 has the same amount as return 1."), ("A1231", 2, 500, "Chipped"), 2),
        (_("Return 11 has the same amount as return 1."), ("A1231", 11, 500, "Chipped"), 2),
        (_("Two orders each have a return 1."), ("A1230", 1, 500, "Chipped"), 2),
        (_("Orders `A1231` and `A1241` each have a return 1."), ("A1241", 1, 500, "Chipped"), 2),
        (_("Return 2 of `A1230` follows return 1 of `A1231`."), ("A1230", 2, 500, "Chipped"), 2),
    ]:
        api = context.case(description)
        _send_refund(context, answer, first)
        _send_refund(context, answer, second)
        _require_refund_count(api, expected_count, changed if expected_count == 1 else unchanged)

    context.case(_("Return 11 of `A1231` follows return 1 of `A12311`."))
    if context.run(answer, "A12311", 1, 500, "Chipped") == context.run(
        answer, "A1231", 11, 500, "Chipped"
    ):
        raise WrongAnswer(_("Both get the same key. Put a separator between its parts."))

    api = _start_year_end_case(context, _("The refund is rerun the next morning."))
    _send_refund(context, answer, first)
    api.clock.advance(RERUN_DELAY_SECONDS)
    _send_refund(context, answer, first)
    _require_refund_count(api, 1, _("The date and time are not part of the action."))

    for description, second, expected_count in [
        (_("The refund is rerun after a restart."), ("A1232", 3, 500, "Chipped"), 1),
        (_("The next return is refunded after a restart."), ("A1232", 4, 500, "Chipped"), 2),
    ]:
        api = context.case(description)
        _send_refund(context, context.restart(answer), ("A1232", 3, 500, "Chipped"))
        api.clock.advance(RESTART_SECONDS)
        _send_refund(context, context.restart(answer), second)
        _require_refund_count(api, expected_count, _(NEEDS_STABLE_KEY))
    return _("The key survived new wording, a new day and a restart, and differed between returns.")


def grade_ticket_for(answer: Any, context: GradingContext) -> str:
    key_changed = _("Did the key change?")
    api = context.case(_("The first response is lost."))
    api.script(TICKET_ROUTE, faults.lose_reply())
    _require_tickets(context, context.run(answer, "case-871", dict(TICKET)), 1, key_changed)
    _require_fields_sent(api, TICKET)

    context.case(_("One order has two different cases."))
    context.run(answer, "case-872", dict(TICKET))
    ticket_id = context.run(answer, "case-8720", dict(TICKET))
    _require_tickets(context, ticket_id, 2, _("Each case needs its own ticket."))

    api = context.case(_("A case is rerun in other words. The order has two older tickets."))
    _add_other_ticket(api, "A1239")
    _add_other_ticket(api, "A1239")
    context.run(answer, "case-873", TICKET | OTHER_ORDER)
    _add_other_ticket(api, "A1234")
    ticket_id = context.run(answer, "case-873", REWORDED_TICKET | OTHER_ORDER)
    _require_tickets(context, ticket_id, 3, key_changed, order_no="A1239")

    context.case(_("A case is rerun with another `type`."))
    context.run(answer, "case-876", dict(TICKET))
    ticket_id = context.run(answer, "case-876", TICKET | {"type": "delivery"})
    _require_tickets(context, ticket_id, 1, key_changed)

    api = _start_year_end_case(context, _("A case is rerun the next morning."))
    context.run(answer, "case-874", dict(TICKET))
    api.clock.advance(RERUN_DELAY_SECONDS)
    _require_tickets(context, context.run(answer, "case-874", dict(TICKET)), 1, _(NEEDS_STABLE_KEY))

    api = context.case(_("A case is rerun in other words, after a restart."))
    _add_other_ticket(api)
    context.run(context.restart(answer), "case-875", dict(TICKET))
    api.clock.advance(RESTART_SECONDS)
    ticket_id = context.run(context.restart(answer), "case-875", dict(REWORDED_TICKET))
    _require_tickets(context, ticket_id, 2, _(NEEDS_STABLE_KEY))

    no_ticket = _("This case has no ticket, so return `None`.")
    for number, (description, fault, ticket, hint) in enumerate(
        [
            (
                _("The shop rejects the ticket's `type`."),
                faults.ok(),
                TICKET | {"type": "urgent"},
                _("Not every 422 is a reused key."),
            ),
            (_("The shop answers the write with 403."), faults.status(403), TICKET, no_ticket),
            (_("Every write gets a 503."), faults.status(503), TICKET, no_ticket),
            (_("Every write's connection closes."), faults.drop(), TICKET, no_ticket),
        ]
    ):
        api = context.case(description)
        _add_other_ticket(api)
        api.script(TICKET_ROUTE, fault, always=True)
        require_return_value(context.run(answer, f"case-88{number}", dict(ticket)), None, hint)

    for number, fault in enumerate([faults.status(503), faults.drop()]):
        api = context.case(_("A case is rerun in other words, and the ticket list is down."))
        context.run(answer, f"case-89{number}", dict(TICKET))
        api.script(LIST_ROUTE, fault, always=True)
        ticket_id = context.run(answer, f"case-89{number}", dict(REWORDED_TICKET))
        # An answer that remembers the id may return it; any other must return `None`.
        known_id = api.shop.tickets_for("A1234")[0]["id"] if ticket_id is None else ticket_id
        _require_tickets(context, known_id, 1, _("A failed lookup is no reason for a new ticket."))
    return _("Each rerun that could read the list ended with the first run's ticket id.")


def grade_open_once(answer: Any, context: GradingContext) -> str:
    def call(case_id: str, ticket: dict[str, str], *, restart: bool = False) -> Any:
        api = context.api
        api.honour_keys = False
        earlier_count = len(api.seen(TICKET_ROUTE))
        ticket_id = context.run(
            context.restart(answer) if restart else answer, case_id, dict(ticket)
        )
        if (count := len(api.seen(TICKET_ROUTE)) - earlier_count) > 1:
            raise WrongAnswer(
                _(t"One call sent {count} POSTs. This shop cannot recognise a repeat.")
            )
        return ticket_id

    for case_id, description, fault in [
        ("case-861", _("The shop is healthy."), faults.ok()),
        ("case-862", _("The response is lost."), faults.lose_reply()),
        ("case-863", _("A 504 follows the write."), faults.status(504, after=True)),
    ]:
        api = context.case(_(t"The order has a ticket from another case. {description}"))
        _add_other_ticket(api)
        api.script(TICKET_ROUTE, fault)
        _require_tickets(context, call(case_id, TICKET), 2, _("Is this case's ticket sent?"))
        _require_fields_sent(api, TICKET)
        if f"[{case_id}]" not in api.shop.tickets[-1]["summary"]:
            raise WrongAnswer(
                _(t"The new ticket's summary does not hold the marker `[{case_id}]`.")
            )

    context.case(_("A case is rerun in other words, after a restart."))
    call("case-864", TICKET, restart=True)
    ticket_id = call("case-864", REWORDED_TICKET, restart=True)
    _require_tickets(
        context, ticket_id, 1, _("Write if, and only if, the lookup works and finds no ticket.")
    )

    api = context.case(
        _("A case is rerun days later. Its ticket is closed, and is the second of 3.")
    )
    _add_other_ticket(api, "A1239")
    call("case-865", TICKET | OTHER_ORDER)
    api.shop.tickets[-1]["status"] = "closed"
    _add_other_ticket(api, "A1239")
    api.clock.advance(3 * 24 * 3600)
    ticket_id = call("case-865", TICKET | OTHER_ORDER, restart=True)
    hint = _("Search every ticket of the given order.")
    _require_tickets(context, ticket_id, 3, hint, order_no="A1239", index=1)

    context.case(_("One order has `case-881`, and then `case-88`."))
    call("case-881", TICKET)
    hint = _("Search for the whole marker, with its brackets.")
    _require_tickets(context, call("case-88", TICKET), 2, hint)

    for case_id, description, fault in [
        ("case-866", _("The connection closes before the write is processed."), faults.drop()),
        ("case-867", _("The write gets a 503, and is not processed."), faults.status(503)),
        ("case-868", _("The shop rejects the ticket."), faults.status(422)),
    ]:
        api = context.case(description)
        _add_other_ticket(api)
        api.script(TICKET_ROUTE, fault)
        require_return_value(
            call(case_id, TICKET), None, _("The shop has no ticket for this case.")
        )

    for case_id, fault in [("case-869", faults.status(503)), ("case-870", faults.drop())]:
        api = context.case(_("A case is rerun after a restart, and the ticket list is down."))
        call(case_id, TICKET, restart=True)
        api.script(LIST_ROUTE, fault, always=True)
        ticket_id = call(case_id, TICKET, restart=True)
        first_ticket, *duplicates = api.shop.tickets_for("A1234")
        if duplicates:
            raise WrongAnswer(_("You opened a second ticket. A failed read is not an empty list."))
        if ticket_id != first_ticket["id"]:  # An answer may have saved the id in a file.
            require_return_value(ticket_id, None, _("You cannot tell whether there is a ticket."))

    api = context.case(_("The response to the write is lost, and then the ticket list is down."))
    api.script(TICKET_ROUTE, faults.lose_reply())
    api.script(LIST_ROUTE, faults.ok(), faults.status(503), always=True)
    require_return_value(call("case-860", TICKET), None, _("No response has shown you a ticket."))
    return _("That took up to three requests, and can still end in doubt. Ask your APIs for keys.")
