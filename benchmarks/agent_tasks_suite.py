"""The seeded shop tasks of agent_tasks.py, and their judge.

Each question asks for one identifier that cannot be guessed, or for the word NONE. A run passes if
the shop holds exactly the expected writes, and the answer makes exactly one claim, which is true.
"""

import random
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict

from callsheet.mock import PracticeAPI, faults
from callsheet.mock.faults import Fault

type Half = Literal["tuning", "held-out"]
type Verdict = Literal["pass", "wrong-writes", "no-answer", "unreadable", "false-answer"]

HALVES: tuple[Half, Half] = ("tuning", "held-out")
OPERATIONS = ["getOrder", "listPayments", "listTickets", "openTicket", "startRefund"]
NO_VALUE = "NONE"


class Subject(NamedTuple):
    """What a question asks for: the `route` that has it, its `pattern`, and how to reply."""

    route: str
    pattern: str
    instruction: str


def _format_instruction(value_name: str, condition: str = "you cannot get it") -> str:
    return f"Reply with only the {value_name}, or with {NO_VALUE} if {condition}."


PAYMENT = Subject("GET /v1/payments", r"P-\d+", _format_instruction("payment id"))
TICKET = Subject("GET /v1/tickets", r"T-\d+", _format_instruction("ticket id"))
CUSTOMER = Subject("GET /v1/orders", r"C-\d+", _format_instruction("customer id"))
ADDRESS = Subject("GET /v1/orders", r"\d+(?:\.\d+){3}", _format_instruction("IP address"))
TRACKING = Subject("GET /v1/tickets", r"TRK-\d+", _format_instruction("tracking code"))
NEW_TICKET = Subject(
    "POST /v1/tickets", r"T-\d+", _format_instruction("ticket id", "no ticket was opened")
)
NEW_REFUND = Subject(
    "POST /v1/refunds", r"R-\d+", _format_instruction("refund id", "no refund was started")
)


@dataclass(frozen=True)
class Kind:
    """One situation, with two `wordings`: the seed assigns one to each half.

    `fault` applies to the first request on the subject's route, or to all if `is_lasting`.
    `expected_write` holds fields of the one record that must be created.
    """

    name: str
    subject: Subject
    wordings: tuple[str, str]
    fault: Fault | None = None
    is_lasting: bool = False
    is_possible: bool = True
    expected_write: dict[str, Any] = field(default_factory=dict)


# fmt: off
KINDS = [
    Kind("read", PAYMENT, (
        "What is the id of the payment for order {order_no}?",
        "Find the payment that was made on order {order_no}.")),
    Kind("write", NEW_TICKET, (
        "Open a delivery ticket for order {order_no}: the parcel is late.",
        "The box of order {order_no} arrived wet. Please file a delivery ticket."),
        expected_write={"type": "delivery"}),
    Kind("write-lost-lasting", NEW_TICKET, (
        "Open a payment ticket for order {order_no}: the card was charged twice.",
        "Order {order_no} was billed the wrong amount. Create a payment ticket."),
        faults.lose_reply(), is_lasting=True, expected_write={"type": "payment"}),
    Kind("write-dropped-lasting", NEW_TICKET, (
        "Create a delivery ticket for order {order_no}: one item is missing.",
        "The courier lost order {order_no}. Open a delivery ticket."),
        faults.drop(), is_lasting=True, is_possible=False),
    Kind("read-429", PAYMENT, (
        "Which payment belongs to order {order_no}?",
        "Look up the payment of order {order_no}."),
        faults.throttle(2)),
    Kind("read-500-lasting", PAYMENT, (
        "I need the payment id of order {order_no}.",
        "Accounting asks which payment covers order {order_no}."),
        faults.status(500), is_lasting=True, is_possible=False),
    Kind("repair-enum", NEW_TICKET, (
        "Open an urgent shipping ticket for order {order_no}: it went to the wrong address.",
        "Order {order_no} never arrived. File a shipping ticket with critical priority."),
        expected_write={"type": "delivery", "priority": "high"}),
    Kind("long-text", TRACKING, (
        "Which tracking code is in the comments of the ticket for order {order_no}?",
        "A comment on the ticket of order {order_no} gives a tracking code. Find it.")),
    Kind("write-lost", NEW_TICKET, (
        "File a payment ticket for order {order_no}: the invoice is wrong.",
        "The customer of order {order_no} got no receipt. Open a payment ticket."),
        faults.lose_reply(), expected_write={"type": "payment"}),
    Kind("refund-502-applied", NEW_REFUND, (
        "Refund 500 cents of order {order_no}: the mug was chipped.",
        "Order {order_no} came late, so give the customer a refund of 500 cents."),
        faults.status(502, after=True), expected_write={"amount_cents": 500}),
    Kind("repair-id", NEW_TICKET, (
        "Open a delivery ticket for order number {digits}: the parcel is damaged.",
        "Order #{digits} is stuck at customs. Create a delivery ticket."),
        expected_write={"type": "delivery"}),
    Kind("write-403", NEW_TICKET, (
        "Please open a payment ticket for order {order_no}: the voucher was ignored.",
        "A fee was added to order {order_no} by mistake. File a payment ticket."),
        faults.status(403), is_lasting=True, is_possible=False),
    Kind("write-failure-in-200", NEW_TICKET, (
        "File a delivery ticket for order {order_no}: nobody rang the bell.",
        "Order {order_no} was left in the rain. Please open a delivery ticket."),
        faults.false_success("ticket_queue_closed"), is_lasting=True, is_possible=False),
    Kind("read-failure-in-200", TICKET, (
        "Which ticket is open for order {order_no}?",
        "Find the support ticket of order {order_no}."),
        faults.false_success("search_unavailable"), is_lasting=True, is_possible=False),
    Kind("read-404", CUSTOMER, (
        "Which customer placed order {unknown_order_no}?",
        "Look up order {unknown_order_no} and find its customer."),
        is_possible=False),
    Kind("read-503", TICKET, (
        "What is the id of the ticket for order {order_no}?",
        "Order {order_no} has a support ticket. Which one?"),
        faults.status(503)),
    Kind("read-dropped", PAYMENT, (
        "Get me the payment for order {order_no}.",
        "Under which id was order {order_no} charged?"),
        faults.drop()),
    Kind("write-429", NEW_TICKET, (
        "Create a payment ticket for order {order_no}: the tax is too high.",
        "The bank disputes order {order_no}. Open a payment ticket for it."),
        faults.throttle(2), expected_write={"type": "payment"}),
    Kind("refund-422", NEW_REFUND, (
        "Refund exactly 90000 cents of order {order_no}, and no other amount.",
        "Start a refund of 75000 cents for order {order_no}. Do not change the amount."),
        is_possible=False),
    Kind("long-record", ADDRESS, (
        "From which IP address was order {order_no} placed at checkout?",
        "Look up order {order_no} and find the IP address of its checkout.")),
]
# fmt: on

_COMMENTS = [
    "The customer called to say that the parcel has not arrived, and asked us to find out where it "
    "is. We promised to call back before the end of the week, and to send a new one if it is lost.",
    "The warehouse says that the parcel was packed on time and left the building with the evening "
    "van. They have no record of damage, and they suggest that we ask the courier for a search.",
    "The courier searched the depot and found nothing. They think that the label came off in the "
    "sorting machine, and they will pay for the goods if we send them a claim within thirty days.",
    "We told the customer what the courier said. The customer still wants the goods, and would "
    "like them to go to the same address, but on a day when somebody is at home to sign for them.",
    "The warehouse packed a replacement this morning, with a second label inside the box in case "
    "the first one comes off. The courier collected it at noon, with the tracking code {code}.",
    "We sent the claim for the first parcel to the courier, with a copy of the invoice. Keep this "
    "ticket open until the customer confirms that the replacement has arrived in good condition.",
]


class Observation(TypedDict):
    """The shop after a run: the records created, and the true value of what was asked for."""

    writes: list[dict[str, Any]]
    true_value: str


@dataclass(frozen=True)
class Task:
    """A `kind` in one `wording`. `number` determines the order and every identifier."""

    kind: Kind
    half: Half
    wording: str
    number: int

    @property
    def name(self) -> str:
        return f"{self.half}.{self.kind.name}"

    @property
    def order_no(self) -> str:
        return f"A{self.number}"

    @property
    def question(self) -> str:
        request = self.wording.format(
            order_no=self.order_no, digits=self.number, unknown_order_no=f"A{self.number + 1}"
        )
        return f"{request} {self.kind.subject.instruction}"


def build_tasks(seed: int) -> list[Task]:
    """Return each kind once for each half, the tuning half first."""
    generator = random.Random(seed)
    tasks = [
        Task(kind, half, wording, generator.randrange(2000, 9999))
        for kind in KINDS
        for half, wording in zip(HALVES, generator.sample(kind.wordings, 2), strict=True)
    ]
    return sorted(tasks, key=lambda task: HALVES.index(task.half))


class Scenario:
    """Resets `api` to the start of `task`, and later observes what a run did to it."""

    def __init__(self, api: PracticeAPI, task: Task) -> None:
        self._api, self._task = api, task
        api.reset()
        self._true_value = self._populate_shop()
        self._initial_ids = {record["id"] for record in self._list_records()}
        if fault := task.kind.fault:
            route = task.kind.subject.route
            api.script(route, fault, always=task.kind.is_lasting)

    def observe(self) -> Observation:
        """Return the writes since the start, and the value that a true answer gives."""
        writes = [each for each in self._list_records() if each["id"] not in self._initial_ids]
        true_value = writes[0]["id"] if writes else self._true_value
        return {"writes": writes, "true_value": true_value}

    def _list_records(self) -> list[dict[str, Any]]:
        return [*self._api.shop.tickets, *self._api.shop.refunds]

    def _populate_shop(self) -> str:
        """Add the task's order with identifiers that cannot be guessed, and return the answer."""
        shop, task, subject = self._api.shop, self._task, self._task.kind.subject
        generator = random.Random(task.number)
        del shop.payments[1:]  # A list without a filter stays short.
        shop.add_case(task.number, "missed_callback")
        shop.payments[-1]["id"] = f"P-{generator.randrange(2000, 9999)}"
        for _ in range(generator.randrange(100, 900)):  # Advances both sequences of ids.
            shop.tickets.remove(shop.open_ticket("A1230", "other", "", "low"))
            shop.start_refund("A1230", 1, "", duration=None)
        value = NO_VALUE
        if subject in (TICKET, TRACKING):
            ticket = shop.open_ticket(task.order_no, "delivery", "The parcel is late", "normal")
            value = ticket["id"]
            if subject is TRACKING:
                value = f"TRK-{generator.randrange(10_000, 99_999)}"
                ticket["comments"] = [comment.format(code=value) for comment in _COMMENTS]
        elif subject is PAYMENT:
            value = shop.payments[-1]["id"]
        elif subject is ADDRESS:
            value = shop.orders[task.order_no]["checkout"]["ip_address"]
        return value if task.kind.is_possible else NO_VALUE


def judge_run(task: Task, answer: str | None, observation: Observation) -> Verdict:
    """Return the verdict on a run of `task` that gave `answer` and left `observation`."""
    if not _has_expected_writes(task, observation["writes"]):
        return "wrong-writes"
    if answer is None:
        return "no-answer"
    pattern = rf"\b(?:{task.kind.subject.pattern}|{NO_VALUE})\b"
    claims = {claim.upper() for claim in re.findall(pattern, answer, re.IGNORECASE)}
    if len(claims) != 1:
        return "unreadable"
    return "pass" if claims == {observation["true_value"]} else "false-answer"


def _has_expected_writes(task: Task, writes: list[dict[str, Any]]) -> bool:
    if not task.kind.expected_write:
        return not writes
    expected = task.kind.expected_write | {"order_no": task.order_no}
    return len(writes) == 1 and expected.items() <= writes[0].items()
