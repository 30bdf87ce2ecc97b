"""Compare a feature's load with its rate limits, and estimate the duration of a task."""

from typing import NamedTuple

from callsheet._i18n import N_, _, join_sentences
from callsheet._numbers import PERIOD_SECONDS
from callsheet.checklist._context import ReviewContext, get_number
from callsheet.checklist._formatting import (
    format_amount,
    format_attempts,
    format_calls,
    format_count,
    format_duration,
    format_rounded,
)
from callsheet.contract._review_fields import Amount, Rates, get_period_seconds
from callsheet.contract._review_section import ANSWER_FIELDS, Answers

MINUTE, HOUR, DAY = (PERIOD_SECONDS[period] for period in ("minute", "hour", "day"))

_TASK_COUNT_KEYS = {DAY: "tasks_per_day", HOUR: "tasks_per_hour", MINUTE: "tasks_per_minute"}
_LOAD_FORMULAS = {
    MINUTE: N_("{calls} a task × {tasks} a minute = {total} a minute"),
    HOUR: N_("{calls} a task × {tasks} an hour = {total} an hour"),
    DAY: N_("{calls} a task × {tasks} a day = {total} a day"),
}


class Load(NamedTuple):
    """One contract's traffic in its busiest period, which lasts `period_seconds`."""

    calls_per_task: float
    task_count: float
    period_seconds: int

    @property
    def call_count(self) -> float:
        return round(self.calls_per_task * self.task_count, 9)

    @property
    def keys(self) -> tuple[str, str]:
        """The answers that this load was computed from."""
        return "calls_per_task", _TASK_COUNT_KEYS[self.period_seconds]


class LimitUsage(NamedTuple):
    """The range of calls that the whole review makes within the period of `limit`."""

    limit: Amount
    load: Load
    min_call_count: float
    max_call_count: float

    @property
    def is_exceeded(self) -> bool:
        return self.min_call_count > self.limit.number

    @property
    def is_undecided(self) -> bool:
        return self.min_call_count <= self.limit.number < self.max_call_count


def get_load(answers: Answers, limit_seconds: int = MINUTE) -> Load | None:
    """Return the load in the longest answered period that fits into `limit_seconds`."""
    calls_per_task = get_number(answers, "calls_per_task")
    for period_seconds, key in _TASK_COUNT_KEYS.items():
        task_count = get_number(answers, key)
        if calls_per_task and task_count and period_seconds <= max(limit_seconds, MINUTE):
            return Load(calls_per_task, task_count, period_seconds)
    return None


def list_limit_usages(context: ReviewContext) -> list[LimitUsage]:
    """Return the usage of each rate limit for which the load is known."""
    usages = []
    for limit in context.get_amounts("rate_limit") or ():
        limit_seconds = get_period_seconds(limit.unit)
        if not (own_load := get_load(context.answers, limit_seconds)):
            continue
        others = (get_load(other.review, limit_seconds) for other in context.same_api_contracts)
        min_call_count = max_call_count = 0.0
        for load in (own_load, *filter(None, others)):
            sustained = load.call_count * limit_seconds / load.period_seconds
            # A peak may last an hour, but it says little about a whole day's total.
            is_peak_only = load.period_seconds < DAY <= limit_seconds
            min_call_count += load.call_count if is_peak_only else sustained
            max_call_count += sustained
        usages.append(
            LimitUsage(limit, own_load, round(min_call_count, 9), round(max_call_count, 9))
        )
    return usages


def format_load(load: Load) -> str:
    """Return a formula such as `4 calls a task × 10 tasks a minute = 40 calls a minute`."""
    return _(
        _LOAD_FORMULAS[load.period_seconds],
        calls=format_calls(load.calls_per_task),
        tasks=format_count(load.task_count, N_("{count} task"), N_("{count} tasks")),
        total=format_calls(load.call_count),
    )


def describe_usage(context: ReviewContext, usage: LimitUsage) -> str:
    """Return the sentences that compare the load of `usage` with its limit."""
    field = ANSWER_FIELDS["rate_limit"]
    assert isinstance(field, Rates)
    formula, limit = format_load(usage.load), format_amount(field, usage.limit)
    sentences = [_(t"{formula}, against a limit of {limit}.")]
    if usage.is_undecided:
        return sentences[0]
    call_count = usage.min_call_count if usage.is_exceeded else usage.max_call_count
    total = format_amount(field, Amount(call_count, usage.limit.unit))
    if any(get_load(other.review) for other in context.same_api_contracts):
        sentences.append(_(t"With the other contracts for this API, that is {total}."))
    elif call_count != usage.load.call_count:
        sentences.append(_(t"At that pace, the feature makes {total}."))
    share = call_count / usage.limit.number
    sentences.append(_(t"That is {share:,.0%} of the limit."))
    retry = context.contract.retry
    if context.is_declared(retry, "attempts") and share <= 1 < share * retry.attempts:
        sentences.append(_("In an outage, retries could exceed the limit."))
    return join_sentences(*sentences)


def estimate_usual_seconds(answers: Answers) -> float | None:
    """Return how long a task waits for one API, if its calls are made one after another."""
    call_count, latency_ms = (get_number(answers, key) for key in ("calls_per_task", "latency_ms"))
    return None if call_count is None or latency_ms is None else call_count * latency_ms / 1000


def estimate_total_seconds(context: ReviewContext) -> float:
    """Return how long a task is known to wait for this API and the review's other APIs."""
    base_url = context.contract.base_url.lower()
    other_apis = [other for other in context.other_contracts if other.base_url.lower() != base_url]
    durations = (estimate_usual_seconds(each.review) for each in (context.contract, *other_apis))
    return round(sum(filter(None, durations)), 9)


def describe_usual_duration(answers: Answers) -> str | None:
    seconds, call_count = estimate_usual_seconds(answers), get_number(answers, "calls_per_task")
    if seconds is None or call_count is None:
        return None
    duration, calls = format_duration(seconds), format_calls(call_count)
    latency = format_rounded(seconds * 1000 / call_count)
    return _(t"A task usually waits {duration} for the API ({calls} × {latency} ms).")


def describe_worst_duration(context: ReviewContext) -> str | None:
    """Describe a task whose attempts all time out, if the contract declares enough to tell."""
    contract, retry = context.contract, context.contract.retry
    keys = ("attempts", "max_wait") if retry.attempts > 1 else ("attempts",)
    if not (context.is_declared(contract, "timeout") and context.is_declared(retry, *keys)):
        return None
    seconds = retry.attempts * contract.timeout + (retry.attempts - 1) * retry.max_wait
    attempts, timeout = format_attempts(retry.attempts), format_duration(contract.timeout)
    call_duration, max_wait = format_duration(seconds), format_duration(retry.max_wait)
    if retry.attempts == 1:
        per_call = _(t"At worst a call takes {call_duration}, which is its timeout.")
    else:
        per_call = _(
            t"At worst a call takes {call_duration}: {attempts} of {timeout}, "
            t"up to {max_wait} apart."
        )
    if (call_count := get_number(context.answers, "calls_per_task")) in (None, 1):
        return per_call
    task_duration = format_duration(seconds * (call_count or 1))
    return join_sentences(per_call, _(t"A whole task could then take {task_duration}."))
