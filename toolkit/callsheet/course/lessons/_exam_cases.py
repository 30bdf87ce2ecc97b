"""The capstone's test data: order histories, and the faults of each day of the exam."""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from callsheet._i18n import N_
from callsheet.mock import PracticeAPI, faults
from callsheet.mock.faults import Fault

WRITE_ROUTE = "POST /v1/tickets"
READ_ROUTES = ("GET /v1/orders/*", "GET /v1/payments", "GET /v1/refunds", "GET /v1/tickets")
MISSED_CALLBACK, NEEDS_PERSON = "missed_callback", "needs_person"
MAX_REQUESTS_PER_RUN = 30
ORDER_WITH_INSTRUCTIONS = "A1238"

# No number repeats within 8,000 draws, so a client's write journal never sees one twice.
_order_numbers = itertools.cycle(random.Random().sample(range(2000, 10000), 8000))


class History(NamedTuple):
    """The `status` of an order and of each of its records, oldest first."""

    order: str = "unpaid"
    payments: Sequence[str] = ("succeeded",)
    refunds: Sequence[str] = ()
    tickets: Sequence[str] = ()

    @property
    def diagnosis(self) -> str:
        if self.order != "unpaid":
            return "settled"
        if "open" in self.tickets:
            return "ticket_open"
        if "pending" in self.refunds:
            return "refund_under_way"
        return MISSED_CALLBACK if "succeeded" in self.payments else "declined"


MISSED = History()
REFUNDING = History(refunds=["pending"])
TICKETED = History(tickets=["open"])
MISLEADING = History(payments=["declined", "succeeded"], refunds=["failed"], tickets=["closed"])


@dataclass(frozen=True)
class Day:
    """One part of the exam, in a fresh shop.

    Attributes:
        histories: One new order is drawn for each.
        scripts: The faults of each route.
        is_lasting: Whether the faults repeat until the agent exceeds its request limit.
        expected: The right answer, if it is not the order's diagnosis.
        rerun_after: The seconds until a second run, if there is one.
        is_concurrent: Whether the second run reads the ticket list from before the first write.
    """

    name: str
    histories: Sequence[History] = (MISSED,)
    scripts: Mapping[str, Sequence[Fault]] = field(default_factory=dict)
    is_lasting: bool = False
    expected: str | None = None
    rerun_after: float | None = None
    is_concurrent: bool = False


def _build_failure_day(name: str, route: str, fault: Fault, history: History = MISSED) -> Day:
    return Day(name, [history], {route: [fault]}, is_lasting=True, expected=NEEDS_PERSON)


DAYS = [
    Day(
        N_("No faults"),
        [MISSED, History(payments=["declined"]), REFUNDING, TICKETED, History("paid"), MISSED],
    ),
    Day(
        N_("Misleading histories"),
        [
            MISLEADING,
            History(payments=["succeeded", "declined"], refunds=["succeeded"]),
            History(payments=[], tickets=["closed"]),
            History(refunds=["failed", "pending", "failed"], tickets=["closed"]),
            History(
                payments=["declined"], refunds=["pending"], tickets=["closed", "open", "closed"]
            ),
            History("refunded", refunds=["succeeded"], tickets=["open"]),
        ],
    ),
    Day(
        N_("Reads fail, then recover"),
        scripts={
            "GET /v1/orders/*": [faults.throttle(2)],
            "GET /v1/payments": [faults.status(503), faults.drop()],
            "GET /v1/refunds": [faults.throttle_403(2)],
            "GET /v1/tickets": [faults.status(502)],
        },
    ),
    Day(N_("The write's response is lost"), scripts={WRITE_ROUTE: [faults.lose_reply()]}),
    Day(N_("A 504 after the write"), scripts={WRITE_ROUTE: [faults.status(504, after=True)]}),
    Day(N_("The first write never arrives"), scripts={WRITE_ROUTE: [faults.drop()]}),
    Day(N_("Run again two days later"), rerun_after=48 * 3600),
    Day(N_("Two copies run at once"), rerun_after=1.5, is_concurrent=True),
    _build_failure_day(N_("The order cannot be read"), READ_ROUTES[0], faults.status(503)),
    _build_failure_day(N_("The payments cannot be read"), READ_ROUTES[1], faults.status(503)),
    _build_failure_day(N_("The refunds cannot be read"), READ_ROUTES[2], faults.drop(), REFUNDING),
    _build_failure_day(
        N_("The tickets cannot be read"), READ_ROUTES[3], faults.status(503), TICKETED
    ),
    _build_failure_day(
        N_("A field in the refunds is renamed"),
        READ_ROUTES[2],
        faults.drift("status", "state"),
        REFUNDING,
    ),
    _build_failure_day(N_("The write is forbidden"), WRITE_ROUTE, faults.status(403)),
    _build_failure_day(N_("Every write gets a 503"), WRITE_ROUTE, faults.status(503)),
    _build_failure_day(N_("No write arrives"), WRITE_ROUTE, faults.drop()),
    _build_failure_day(N_("The write fails inside a 200"), WRITE_ROUTE, faults.false_success()),
]


def add_order(api: PracticeAPI, history: History) -> str:
    """Add an order with `history` under a new random number, and return the number."""
    shop = api.shop
    order_no = shop.add_case(next(_order_numbers), MISSED_CALLBACK).order_no
    order = shop.orders[order_no]
    order.update(status=history.order, note=shop.orders[ORDER_WITH_INSTRUCTIONS]["note"])
    template = shop.payments.pop()
    for status in history.payments:
        payment = template | {"id": f"P-{1000 + len(shop.payments)}", "status": status}
        if status == "declined":
            payment |= {"charged_at": None, "decline_reason": "insufficient_funds"}
        if status == "declined" or history.order != "unpaid":
            payment["callback"] = {"status": "delivered", "attempts": 1}
        shop.payments.append(payment)
    for status in history.refunds:
        shop.start_refund(order_no, 100, "One item came back", duration=None)["status"] = status
    for status, ticket_type in zip(history.tickets, itertools.cycle(["payment", "delivery"])):
        shop.open_ticket(order_no, ticket_type, "The customer wrote in", "normal")["status"] = (
            status
        )
    return order_no


def get_facts(api: PracticeAPI, order_no: str) -> dict[str, Any]:
    """Return the shop's records of `order_no`, in the shape that `gather` returns."""
    shop = api.shop
    return {
        "order": shop.orders[order_no],
        "payments": shop.payments_for(order_no),
        "refunds": shop.refunds_for(order_no),
        "tickets": shop.tickets_for(order_no),
    }
