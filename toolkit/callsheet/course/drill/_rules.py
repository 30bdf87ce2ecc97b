"""Rules for one run of a client. Each takes an `Observation` and returns a violation or `None`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from callsheet._i18n import _, join_list
from callsheet.mock import Exchange

ORDER_NO = "A1234"
MAX_ATTEMPTS = 10
MIN_BACKOFF_SECONDS = 0.05

type ViolationKind = Literal[
    "attempt-count",
    "backoff",
    "exit-code",
    "missing-output",
    "no-request",
    "no-timeout",
    "output-limit",
    "request-limit",
    "retry-after",
    "return-type",
    "ticket-count",
    "ticket-type",
    "time-limit",
    "token-leak",
    "unauthenticated-request",
    "unconfirmed-write",
]


@dataclass(frozen=True)
class RuleViolation:
    """A broken rule: `kind` is for programs, and `message` for people."""

    kind: ViolationKind
    message: str


@dataclass(frozen=True, repr=False)
class ClientResult:
    """How one run of a client ended.

    Attributes:
        exit_code: Meaningless if `violation` is set.
        violation: Why the drill terminated the client or rejected its return value.
        raised_exception: Whether a function ended with an exception, which counts as exit code 1.
    """

    exit_code: int
    stdout: str
    stderr: str
    violation: RuleViolation | None = None
    raised_exception: bool = False


@dataclass(frozen=True, repr=False)
class Observation:
    """One run of a client, and what the practice API recorded during it.

    Attributes:
        log: Every exchange of the run.
        requests: The exchanges on the task's route.
        tags: Every `tag_name` in the feed.
        tickets: The tickets of `ORDER_NO` after the run.
        timer_tolerance: The measurement error of an interval, in seconds.
        relative_timer_tolerance: The same error, as a fraction of the interval.
    """

    result: ClientResult
    log: list[Exchange]
    requests: list[Exchange]
    tags: list[str]
    tickets: list[dict[str, Any]]
    token: str
    timer_tolerance: float
    relative_timer_tolerance: float

    @property
    def faulted_requests(self) -> list[Exchange]:
        return [request for request in self.requests if request.fault]


type Rule = Callable[[Observation], RuleViolation | None]


def build_time_limit_violation(time_limit: float) -> RuleViolation:
    message = _(t"The client was still running after {time_limit:g} s, and was terminated.")
    return RuleViolation("time-limit", message)


def require_exit_code(*expected_codes: int) -> Rule:
    """Build the rule that the client exits with one of `expected_codes`."""

    def check_exit_code(observation: Observation) -> RuleViolation | None:
        actual = observation.result.exit_code
        if actual in expected_codes:
            return None
        expected = join_list(expected_codes)
        return RuleViolation(
            "exit-code", _(t"The client exited with {actual}. Expected: {expected}.")
        )

    return check_exit_code


def limit_attempts(max_attempts: int) -> Rule:
    """Build the rule that at most `max_attempts` requests meet a fault."""

    def check_attempt_count(observation: Observation) -> RuleViolation | None:
        count = len(observation.faulted_requests)
        if count <= max_attempts:
            return None
        message = _(t"The client sent the request {count} times. The limit is {max_attempts}.")
        return RuleViolation("attempt-count", message)

    return check_attempt_count


def check_request_sent(observation: Observation) -> RuleViolation | None:
    """An exit code counts only as the reaction to a request."""
    if observation.requests:
        return None
    return RuleViolation("no-request", _("The client never sent the request."))


def check_nothing_sent(observation: Observation) -> RuleViolation | None:
    if not observation.log:
        return None
    return RuleViolation(
        "unauthenticated-request", _("The client sent a request with no credential.")
    )


def check_retried(observation: Observation) -> RuleViolation | None:
    """The first request that met a fault was not the last request."""
    faulted = observation.faulted_requests
    if faulted and faulted[0] is observation.requests[-1]:
        return RuleViolation("attempt-count", _("The client gave up after one failed attempt."))
    return None


def check_retry_after(observation: Observation) -> RuleViolation | None:
    for request, retry in pairwise(observation.requests):
        retry_after = request.response and request.response.header("Retry-After")
        delay = retry.at - request.at
        if retry_after and delay < int(retry_after) - observation.timer_tolerance:
            message = _(t"Retry-After was {retry_after} s. The client retried after {delay:.1f} s.")
            return RuleViolation("retry-after", message)
    return None


def check_backoff(observation: Observation) -> RuleViolation | None:
    """Every retry follows a wait, and the longest of the later waits exceeds the first."""
    requests = observation.faulted_requests
    delays = [round(retry.at - request.at, 6) for request, retry in pairwise(requests)]
    if delays and min(delays) < MIN_BACKOFF_SECONDS:
        return RuleViolation("backoff", _("The client retried a 5xx without waiting."))
    if len(delays) < 2:
        return None
    first, *later = delays
    tolerance = max(first * observation.relative_timer_tolerance, observation.timer_tolerance)
    if max(later) > first + tolerance:
        return None
    seconds = join_list(f"{delay:.1f}" for delay in delays)
    return RuleViolation("backoff", _(t"The waits between attempts do not grow: {seconds} s."))


def check_timed_out(observation: Observation) -> RuleViolation | None:
    if any(request.fault == "slow" and request.arrived for request in observation.requests):
        message = _("The client kept waiting for a stalled response. Set a shorter timeout.")
        return RuleViolation("no-timeout", message)
    return None


def check_all_tags_printed(observation: Observation) -> RuleViolation | None:
    """Exit code 0 requires every tag on standard output."""
    printed_count = sum(tag in observation.result.stdout for tag in observation.tags)
    tag_count = len(observation.tags)
    if observation.result.exit_code == 0 and printed_count < tag_count:
        message = _(
            t"The client printed {printed_count} of the {tag_count} tags, and exited with 0."
        )
        return RuleViolation("missing-output", message)
    return None


def check_token_not_printed(observation: Observation) -> RuleViolation | None:
    if observation.token in observation.result.stdout:
        return RuleViolation("token-leak", _("The client printed the token on standard output."))
    if observation.token in observation.result.stderr:
        return RuleViolation("token-leak", _("The client printed the token on standard error."))
    return None


def check_one_ticket(observation: Observation) -> RuleViolation | None:
    count = len(observation.tickets)
    if count == 1:
        return None
    return RuleViolation("ticket-count", _(t"Order {ORDER_NO} has {count} tickets. Expected: 1."))


def check_no_duplicate_ticket(observation: Observation) -> RuleViolation | None:
    return check_one_ticket(observation) if observation.tickets else None


def check_ticket_type(observation: Observation) -> RuleViolation | None:
    if all(ticket["type"] == "payment" for ticket in observation.tickets):
        return None
    return RuleViolation("ticket-type", _("The ticket's type is not payment."))


def check_ticket_confirmed(observation: Observation) -> RuleViolation | None:
    """Exit code 0 requires a response that showed the ticket: a 201, a replay or a lookup."""
    bodies = [
        exchange.response.text
        for exchange in observation.log
        if exchange.response and exchange.arrived
    ]
    is_confirmed = any(ticket["id"] in body for ticket in observation.tickets for body in bodies)
    if observation.result.exit_code != 0 or is_confirmed:
        return None
    message = _("The client exited with 0, but no response had shown it a ticket. Exit with 47.")
    return RuleViolation("unconfirmed-write", message)
