"""Graders for lesson 18: limits and the audit trail."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from callsheet._i18n import N_, _, join_sentences
from callsheet._json import dump_json
from callsheet._stored_text import translate_stored
from callsheet.client import DEFER, Client, PendingRequest, Result
from callsheet.contract import Contract, ContractError
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.answers import expect_answer, get_form_values, is_blank
from callsheet.course.exercise import WrongAnswer
from callsheet.course.lessons._assertions import (
    format_repr,
    require_no_other_writes,
    require_return_value,
)
from callsheet.course.lessons.audit_pictures import draw_writes
from callsheet.course.show._glosses import get_gloss
from callsheet.mock import PracticeAPI, faults

REFUND_ROUTE = "POST /v1/refunds"
HOUR_SECONDS = 3600
RULE_NAME = "night rule"
CONTRACT_TEMPLATE = """
name: refund-desk
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
methods: [GET, POST]
retry: {attempts: 1}
evidence: {keep: [body.order_no, body.amount_cents, body.reason]}
hide: HIDE
operations:
  get_order: {method: GET, path: "/v1/orders/{order_no}"}
  list_payments:
    method: GET
    path: /v1/payments
    params: &one_order {type: object, properties: {order_no: {type: string}}}
    items: data
  list_refunds: {method: GET, path: /v1/refunds, params: *one_order, items: data, allow_empty: true}
  open_ticket: {method: POST, path: /v1/tickets, body: {type: object}}
  start_refund:
    method: POST
    path: /v1/refunds
    body:
      type: object
      properties: {order_no: {type: string}, amount_cents: {type: integer}, reason: {type: string}}
    limits: LIMITS
"""


def _build_contract(*, hide: Any = (), limits: Any = ()) -> Contract:
    text = CONTRACT_TEMPLATE.replace("LIMITS", dump_json(list(limits)))
    try:
        return _parse_contract(text.replace("HIDE", dump_json(list(hide)), count=1))
    except ContractError as error:
        # The learner never sees the template, so its line numbers would mislead.
        first_line = str(error).partition("\n")[0]
        reason = translate_stored(re.sub(r"^contract, line \d+: ", "", first_line))
        raise WrongAnswer(_(t"The contract does not load with your list. {reason}")) from None


_parse_contract = cache(Contract.parse)


def _require_list(answer: Any) -> None:
    if not isinstance(answer, list | tuple):
        raise WrongAnswer(_("Pass the whole list, from `[` to `]`."))
    if any(map(is_blank, answer)):
        raise WrongAnswer(_("The list still has a `...` in it. Replace that, or delete it."))


def _start_refund(client: Client, order_no: str, amount_cents: int, reason: str = "") -> Result:
    body = {"order_no": order_no, "amount_cents": amount_cents, "reason": reason}
    return client.call("start_refund", {"body": body})


def _approve(request: PendingRequest) -> bool:
    return True


class UncertainRefund(NamedTuple):
    """A refund whose response never arrives, and the `expected_state` after the answer has run."""

    order_no: str
    reason: str
    is_applied: bool
    expected_state: str
    hint: str


def grade_settle_refunds(answer: Any, context: GradingContext) -> str:
    found, absent = _("The shop has this refund."), _("The shop has no refund with this marker.")
    paid = UncertainRefund("A1231", "return-7", True, "applied", found)
    for description, refunds, is_list_down in [
        (_("The refund was made."), [paid], False),
        (
            _("The refund never reached the shop."),
            [UncertainRefund("A1230", "return-8", False, "not-applied", absent)],
            False,
        ),
        (
            _("The order has other refunds of the same amount."),
            [
                UncertainRefund("A1232", "return-1", False, "not-applied", absent),
                UncertainRefund("A1232", "return-2", True, "applied", found),
            ],
            False,
        ),
        (
            _("The first attempt to list refunds fails."),
            [
                UncertainRefund(
                    "A1230", "return-9", True, "unsettled", _("A failed read is not an empty list.")
                ),
                paid._replace(hint=_("Go on to the next write after a failed read.")),
            ],
            True,
        ),
    ]:
        api = context.case(description)
        _check_settlement(answer, context, api, refunds, is_list_down=is_list_down)
    return _(
        "Each write was settled by the shop's records, or left alone when they could not be read."
    )


def _check_settlement(
    answer: Any,
    context: GradingContext,
    api: PracticeAPI,
    refunds: Sequence[UncertainRefund],
    *,
    is_list_down: bool,
) -> None:
    def approve(request: PendingRequest) -> Any:
        return DEFER if request.body["reason"] == "return-3" else True

    client = context.client(_build_contract(), approve=approve)
    _start_refund(client, "A1233", 500, "return-3")
    api.shop.start_refund("A1232", 500, "return-10")
    for refund in refunds:
        api.script(REFUND_ROUTE, faults.lose_reply() if refund.is_applied else faults.drop())
        _start_refund(client, refund.order_no, 500, refund.reason)
    api.shop.start_refund("A1232", 500, "return-11")
    if is_list_down:
        api.script("GET /v1/refunds", faults.status(503))
    start_index = len(api.log)
    error = context.run(answer, client, allow=(LookupError,))
    require_no_other_writes(api.log[start_index:])
    pending, *writes = trail = client.read_audit_trail()
    if isinstance(error, LookupError) or pending.state != "pending":
        description = format_repr(error)
        message = join_sentences(
            _("The journal also has a pending write. Do you leave it alone?"),
            _(t"Python raised `{description}`.") if error else "",
        )
        raise WrongAnswer(message, draw_writes(trail))
    bodies = "".join(each.response.text for each in api.log[start_index:] if each.response)
    for refund, write in zip(refunds, writes, strict=True):
        state, expected, marker = write.state, refund.expected_state, refund.reason
        if expected == "unsettled" and state == "applied" and marker in bodies:
            continue  # The answer read the list again.
        if state != expected:
            raise WrongAnswer(
                _(
                    t"The write for `{marker}` is `{state}`, and should be `{expected}`. "
                    t"{refund.hint}"
                ),
                draw_writes(trail),
            )


class LimitCase(NamedTuple):
    """Refunds that must be sent, `interval` seconds apart, and then one that must be refused."""

    description: str
    allowed_cents: Sequence[int]
    interval: float
    refused_cents: int | None
    hint: str


LIMIT_CASES = [
    LimitCase(
        N_("One refund is tried at a time."),
        [6000],
        0,
        6001,
        N_("Check the limit for a call, in cents."),
    ),
    LimitCase(
        N_("A refund is tried every few hours."),
        [6000, 6000, 6000, 6000, 1000],
        4.75 * HOUR_SECONDS,
        1,
        N_("What limits the total for a day?"),
    ),
    LimitCase(
        N_("A tiny refund is tried every 7 minutes."),
        [1] * 8,
        7 * 60,
        1,
        N_("What limits the number of refunds in an hour?"),
    ),
    LimitCase(
        N_("A tiny refund is tried every 8 minutes."), [1] * 10, 8 * 60, None, N_("Check `per`.")
    ),
    LimitCase(N_("Five refunds are tried in a row."), [5000] * 5, 0, None, N_("Check `per`.")),
]


def grade_limits(answer: Any, context: GradingContext) -> str:
    _require_list(answer)
    contract = _build_contract(limits=answer)
    for case in LIMIT_CASES:
        api, hint = context.case(_(case.description)), _(case.hint)
        api.shop.payments_for("A1231")[0]["amount_cents"] = 1_000_000
        client = context.client(contract, approve=_approve)
        for number, cents in enumerate(case.allowed_cents, start=1):
            if error := _start_refund(client, "A1231", cents).error:
                summary = _(
                    t"Refund {number}, of {cents} cents, is within the rules and was refused."
                )
                reason = get_gloss(error.message) or error.message
                raise WrongAnswer(join_sentences(summary, reason, hint))
            api.clock.advance(case.interval)
        if case.refused_cents and _start_refund(client, "A1231", case.refused_cents).ok:
            amounts = [refund["amount_cents"] for refund in api.shop.refunds_for("A1231")]
            raise WrongAnswer(
                _(t"The shop paid these cents: `{amounts}`. The last breaks a rule. {hint}"),
                show.timeline(api),
            )
    return _("One large refund, a day of medium ones and a loop of tiny ones all stop at the line.")


def grade_remaining(answer: Any, context: GradingContext) -> str:
    labels = ["Monday 13:00", "Monday 16:00", "Tuesday 08:00", "Tuesday 10:00"]
    mistakes: list[dict[int, str]] = [
        {30: _("The shop rejected the second refund, so no money went out.")},
        {60: _("Nobody knows whether the third refund was paid. Which assumption is safe?")},
        {100: _("Neither midnight nor a restart resets the total. Count back 24 hours.")},
        {
            100: _("The 15:00 refund is still in the window."),
            35: _("The 09:00 refund is 25 hours old."),
        },
    ]
    otherwise = _("Subtract from 100 euros what has gone out in the last 24 hours, or may have.")
    values = get_form_values(answer, *labels)
    for label, value, euros, known in zip(
        labels, values, _measure_remaining_euros(context), mistakes, strict=True
    ):
        expect_answer(
            value,
            euros,
            f"{euros} euros",
            f"{euros} 欧元",
            f"{euros}欧元",
            otherwise=otherwise,
            mistakes=known,
            label=label,
        )
    return _("A real client agrees: a rejection frees its share, and an uncertain write keeps it.")


def _measure_remaining_euros(context: GradingContext) -> list[int]:
    """Replay the exercise's two days, and ask the client what is left at each time."""
    api = context.case()
    limit = {"field": "body.amount_cents", "max": 10_000, "per": "day"}
    client = context.client(_build_contract(limits=[limit]), approve=_approve)
    refunds_by_hour = {
        9: (4000, faults.ok()),
        12: (3000, faults.status(422)),
        15: (2500, faults.lose_reply()),
    }
    remaining_euros = []
    for hour in (9, 12, 13, 15, 16, 24 + 8, 24 + 10):
        api.clock.advance((hour - 9) * HOUR_SECONDS - api.clock.elapsed)
        cents, fault = refunds_by_hour.get(hour, (10_001, faults.ok()))
        api.script(REFUND_ROUTE, fault)
        error = _start_refund(client, "A1234", cents).error
        if error and error.kind == "limit":
            remaining_euros.append(int(error.details["remaining"]) // 100)
    return remaining_euros


def grade_hide(answer: Any, context: GradingContext) -> str:
    _require_list(answer)
    contract = _build_contract(hide=answer)
    api = context.case()
    order, [payment] = api.shop.orders["A1233"], api.shop.payments_for("A1233")
    # The client also masks copies of a hidden value, so each field gets a value of its own.
    order["shipping_address"] |= {"name": "Recipient Example", "city": "Hamburg"}
    order["billing_address"] |= {"name": "Payer Example", "street": "8 Invoice Lane"}
    records = {"get_order": order, "list_payments": payment}
    personal_paths = {
        "get_order": [
            *(f"customer.{name}" for name in ("name", "email", "phone")),
            *(
                f"{kind}_address.{name}"
                for kind in ("shipping", "billing")
                for name in ("name", "street")
            ),
            "checkout.ip_address",
        ],
        "list_payments": ["card.holder"],
    }
    needed_paths = {
        "get_order": ["status", "items.0.name", "shipping_address.city"],
        "list_payments": ["status", "card.last4"],
    }
    for operation, record in records.items():
        data = context.client(contract).call(operation, {"order_no": "A1233"}).data
        visible = data[0] if isinstance(data, list) and data else data
        for path in needed_paths[operation]:
            if _get_field(visible, path) != _get_field(record, path):
                raise WrongAnswer(
                    _(t"`{operation}` no longer shows `{path}`. Which path is too wide?")
                )
        for path in personal_paths[operation]:
            if (value := _get_field(record, path)) in dump_json(data):
                raise WrongAnswer(_(t"`{operation}` still shows `{value}`, in `{path}`."))
    return _("Neither call shows those details, and the agent keeps the fields that it needs.")


def _get_field(record: Any, path: str) -> Any:
    """Return the value at the dotted `path` of `record`, or `None` if a parent is masked."""
    for key in path.split("."):
        if not isinstance(record, dict | list):
            return None
        record = record[int(key)] if isinstance(record, list) else record[key]
    return record


def grade_gate(answer: Any, context: GradingContext) -> str:
    cases: list[tuple[str, str, dict[str, Any], bool]] = [
        (_("The write is a ticket."), "open_ticket", {"type": "payment"}, True),
        (_("The ticket is of type `refund`."), "open_ticket", {"type": "refund"}, True),
        (_("The refund is for 1 cent."), "start_refund", {"amount_cents": 1}, True),
        (_("The refund is for 2000 cents."), "start_refund", {"amount_cents": 2000}, True),
        (_("The refund is for 2001 cents."), "start_refund", {"amount_cents": 2001}, False),
        (_("The refund is for 8000 cents."), "start_refund", {"amount_cents": 8000}, False),
        (_("The refund has no amount."), "start_refund", {}, False),
    ]
    for description, operation, fields, should_send in cases:
        api = context.case(description)
        arguments = {"body": {"order_no": "A1231", **fields}}
        # The client treats an exception in an approver as a refusal, so the gate runs outside.
        requests: list[PendingRequest] = []
        context.client(_build_contract(), approve=requests.append).call(operation, arguments)
        decision = context.run(answer, requests[0])
        client = context.client(
            _build_contract(), approve=lambda request, decision=decision: decision
        )
        client.call(operation, arguments)
        writes = client.read_audit_trail()
        if should_send and not api.shop.changes:
            raise WrongAnswer(_("Nothing was sent, and this write needs no person."))
        if should_send and writes[-1].approver != RULE_NAME:
            raise WrongAnswer(
                _(
                    t"The audit trail does not name `{RULE_NAME}`. "
                    t"Return an `Approval` with that name."
                )
            )
        if not should_send and api.shop.changes:
            cents = api.shop.refunds[-1]["amount_cents"]
            raise WrongAnswer(_(t"The shop paid {cents} cents, and no person was asked."))
        if not should_send and not client.list_writes():
            raise WrongAnswer(_("The refund was refused, so nobody will see it in the morning."))
    return _("Small writes go through under a name, and the rest wait in the journal for a person.")


class AuditedWrite(NamedTuple):
    """A write that `approver` decides and that ends in `state`. `hint` says why it is excluded."""

    operation: str
    order_no: str
    approver: str
    state: str
    hint: str = ""


AUDITED_WRITES = [
    AuditedWrite("start_refund", "A1231", "support lead", "applied"),
    AuditedWrite("open_ticket", "A1231", "ticket rule", "applied", N_("That write is a ticket.")),
    AuditedWrite("start_refund", "A1232", "store manager", "applied", N_("That is another order.")),
    AuditedWrite("start_refund", "A1231", "finance lead", "rejected", N_("That person said no.")),
    AuditedWrite(
        "start_refund", "A1231", "trainee", "not-applied", N_("The shop refused that one.")
    ),
    AuditedWrite("start_refund", "A1231", "", "pending"),
    AuditedWrite("start_refund", "A1231", "night rule", "unsettled"),
    AuditedWrite("start_refund", "A1231", "support lead", "applied"),
]


def grade_list_approvers(answer: Any, context: GradingContext) -> str:
    api = context.case()
    client = context.client(_build_contract(), approve=lambda request: DEFER)
    for index, write in enumerate(AUDITED_WRITES):
        _record_write(api, client, write, amount_cents=100 + index)
    start_index = len(api.log)
    picture = draw_writes(client.read_audit_trail(), _("The audit trail"))
    for order_no in ("A1231", "A1232", "A1230"):
        expected = [
            write.approver
            for write in AUDITED_WRITES
            if (write.operation, write.order_no) == ("start_refund", order_no)
            and write.state in ("applied", "unsettled")
        ]
        actual = context.run(answer, client, order_no)
        require_no_other_writes(api.log[start_index:])
        if not isinstance(actual, list | tuple):
            require_return_value(actual, expected, _("Return a list of names."))
        if list(actual) != expected:
            value, hint = format_repr(actual), _explain_approvers(actual, expected)
            raise WrongAnswer(_(t"For `{order_no}` you returned `{value}`. {hint}"), picture)
    return _("You named everyone whose yes may have moved money, and nobody who said no.")


def _record_write(api: PracticeAPI, client: Client, write: AuditedWrite, amount_cents: int) -> None:
    is_ticket = write.operation == "open_ticket"
    fields = {"type": "refund"} if is_ticket else {"amount_cents": amount_cents}
    error = client.call(write.operation, {"body": {"order_no": write.order_no, **fields}}).error
    assert error is not None
    write_id = error.details["write_id"]
    faults_by_state = {"not-applied": faults.status(422), "unsettled": faults.lose_reply()}
    api.script(REFUND_ROUTE, faults_by_state.get(write.state, faults.ok()))
    if write.state == "rejected":
        client.reject_write(write_id, approver=write.approver)
    elif write.state != "pending":
        client.approve_write(write_id, approver=write.approver)


def _explain_approvers(actual: Sequence[Any], expected: Sequence[str]) -> str:
    for write in AUDITED_WRITES:
        if write.hint and write.approver in actual and write.approver not in expected:
            return join_sentences(_(t"Leave out `{write.approver}`."), _(write.hint))
    if None in actual:
        return _("A pending write has no approver yet.")
    if RULE_NAME in expected and RULE_NAME not in actual:
        return _("An unsettled write may have paid, so it counts.")
    return _("Give one name for each refund on that order, oldest first.")
