"""The table of questions, from which the reports, the form and the offline page are built."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from callsheet._i18n import N_, _, join_sentences
from callsheet._text import to_single_line
from callsheet.checklist import _resolvers as resolvers
from callsheet.checklist._context import ReviewContext
from callsheet.checklist._statements import (
    NOT_APPLICABLE,
    SOURCES_BY_STRENGTH,
    Source,
    Statement,
    describe_answer,
    require_answer,
)


class Question(NamedTuple):
    """`harm` says why the question matters, and `keys` are the typed answers that belong to it."""

    text: str
    harm: str
    example: str
    keys: tuple[str, ...]
    resolve: Callable[[ReviewContext], Iterable[Statement]]


class QuestionGroup(NamedTuple):
    title: str
    introduction: str
    questions: dict[str, Question]


_SEVEN_QUESTIONS = {
    "endpoints": Question(
        N_("Which calls, and is each a read or a write?"),
        N_("A write that nobody reviewed can change a customer's money or data."),
        N_("Two reads (the order, its payments) and one write (create a refund)."),
        ("only_these_calls", "changes_data", "needs_whole_api"),
        resolvers.resolve_endpoints,
    ),
    "authentication": Question(
        N_("How do calls prove who we are, and who keeps the credential?"),
        N_("A credential with no owner expires or leaks, and nobody can replace it."),
        N_("A secret key in a header. The Payments team keeps it."),
        ("authentication", "credential_owner_type", "credential_owner"),
        resolvers.resolve_authentication,
    ),
    "rate_limit": Question(
        N_("Do our calls fit the rate limit?"),
        N_("Past the limit, the API turns customers away when you are busiest."),
        N_("3 calls a task × 25 tasks a minute = 75, against a limit of 60."),
        ("rate_limit", "calls_per_task", "tasks_per_minute", "tasks_per_hour", "tasks_per_day"),
        resolvers.resolve_rate_limit,
    ),
    "idempotency": Question(
        N_("Is a write safe to repeat after a timeout?"),
        N_("A lost response and one retry can refund or charge a customer twice."),
        N_("Each refund carries an idempotency key, so the API ignores a repeat."),
        ("repeat_safe", "manual_check"),
        resolvers.resolve_idempotency,
    ),
    "errors": Question(
        N_("On an error, do we retry, stop or fetch a person?"),
        N_("Some errors never clear by themselves, and customers wait until a person is told."),
        N_("Busy: retry. Wrong order number: ask. Refused key: page the support lead."),
        ("error_handling", "escalate_to_type", "escalate_to"),
        resolvers.resolve_errors,
    ),
    "response_size": Question(
        N_("How large are responses, and are they trimmed?"),
        N_("A model that reads too much is slow and costly, and misses the fact that matters."),
        N_("About 6,000 characters, trimmed to four fields."),
        ("response_chars", "trimmed"),
        resolvers.resolve_response_size,
    ),
    "speed": Question(
        N_("How long does a task take?"),
        N_("Customers who wait too long give up, or ask again and start the task twice."),
        N_("Usually 3 calls × 300 ms. The task gives up after 30 seconds."),
        ("latency_ms", "task_timeout", "patience_seconds"),
        resolvers.resolve_speed,
    ),
}
_MONEY_AND_PRIVACY = {
    "undo": Question(
        N_("Can a write be undone?"),
        N_("If it cannot, one mistake by the model is permanent for the customer."),
        N_("No. We would have to ask the customer to pay again."),
        ("can_undo",),
        resolvers.resolve_undo,
    ),
    "largest_write": Question(
        N_("What is the most that a write can do?"),
        N_("With no limit, one wrong number could refund a fortune or change every record."),
        N_("One refund of up to 200 EUR. The code refuses more."),
        ("largest_write", "amounts_in_cents"),
        resolvers.resolve_largest_write,
    ),
    "personal_fields": Question(
        N_("Which personal fields reach the model?"),
        N_("They go to the model's provider, and could be repeated to the wrong customer."),
        N_("The customer's name. No address or card number."),
        ("personal_fields", "hidden_fields"),
        resolvers.resolve_personal_fields,
    ),
}
_CONTRACT_LINES = {
    "credential_source": Question(
        N_("Where is the credential stored?"),
        N_("Anyone who can read it can reach customers' data."),
        N_("In the secrets manager. Code adds it, and the model never sees it."),
        ("credential_storage",),
        resolvers.resolve_credential_source,
    ),
    "base_url_source": Question(
        N_("Where is the API's URL set?"),
        N_("A wrong or unencrypted URL hands customers' details to a stranger."),
        N_("A setting for each environment, always starting with https://."),
        ("base_url_source",),
        resolvers.resolve_base_url_source,
    ),
    "allowed_methods": Question(
        N_("Which calls are allowed, and who approves a write?"),
        N_("A model that is mistaken or tricked will use whatever it is allowed to."),
        N_("It reads, and creates refunds. A support person approves each refund."),
        ("call_restriction", "person_approves"),
        resolvers.resolve_allowed_methods,
    ),
    "pagination": Question(
        N_("How are long lists read?"),
        N_("A customer is told that an order does not exist, because it was on page 2."),
        N_("Payments come 20 to a page. It reads every page, one at a time."),
        ("pagination",),
        resolvers.resolve_pagination,
    ),
    "throttling": Question(
        N_("What if the API says “slow down” (429)?"),
        N_("Retrying at once keeps every customer locked out for longer."),
        N_("It waits as long as the API asks, for 3 attempts in all."),
        ("on_throttle",),
        resolvers.resolve_throttling,
    ),
    "server_errors": Question(
        N_("What if the API itself fails (500 to 599)?"),
        N_("Endless retries leave customers waiting, and slow the API's recovery."),
        N_("3 attempts in all, with a longer wait each time."),
        ("on_server_error",),
        resolvers.resolve_server_errors,
    ),
    "required_fields": Question(
        N_("Which fields must a response have?"),
        N_("If a field disappears unnoticed, customers get a confident wrong answer."),
        N_("The order number, status, amount and currency."),
        ("on_bad_response",),
        resolvers.resolve_required_fields,
    ),
    "evidence": Question(
        N_("What may a record of a call keep?"),
        N_("Customers' details in logs are widely read, and hard to delete."),
        N_("The order number, the time and the outcome. No names."),
        ("log_contents",),
        resolvers.resolve_evidence,
    ),
}
_REFUSALS = {
    "missing_credential": Question(
        N_("What if the credential is missing?"),
        N_("Carrying on gives customers empty answers, or another account's data."),
        N_("It stops before any call, and the on-call engineer is alerted."),
        ("on_missing_credential",),
        resolvers.resolve_missing_credential,
    ),
    "forbidden_method": Question(
        N_("What if a call is not allowed?"),
        N_("A prompt is advice. Only code can refuse a call that would harm a customer."),
        N_("Code refuses anything but the three listed calls."),
        (),
        resolvers.resolve_forbidden_method,
    ),
    "bad_response": Question(
        N_("What if a response is empty or has changed?"),
        N_("A customer hears “no payment found” when the truth is “could not check”."),
        N_("It stops, and says that it could not check."),
        (),
        resolvers.resolve_bad_response,
    ),
    "retries_spent": Question(
        N_("What if the retries run out?"),
        N_("A customer who is not told of a failure believes that the job is done."),
        N_("The customer is told that a person will follow up."),
        ("on_retries_spent",),
        resolvers.resolve_retries_spent,
    ),
}

GROUPS = (
    QuestionGroup(
        N_("Seven review questions"),
        N_(
            "A read looks something up, and a write changes something. A task is one job for one "
            "customer. A credential is the key or password that calls carry."
        ),
        _SEVEN_QUESTIONS,
    ),
    QuestionGroup(N_("Money and privacy"), N_("What one mistake could cost."), _MONEY_AND_PRIVACY),
    QuestionGroup(
        N_("Eight contract lines"),
        N_("What the engineer should have decided and written down."),
        _CONTRACT_LINES,
    ),
    QuestionGroup(N_("Four refusals"), N_("When the feature must stop, and not guess."), _REFUSALS),
)
QUESTIONS = {id: question for group in GROUPS for id, question in group.questions.items()}


@dataclass(frozen=True)
class Answer:
    """What is known about one question, for one contract."""

    id: str
    contract: str
    group: str
    question: str
    source: Source
    """`observed` in a drill, `enforced` by Callsheet, `told` by a person or a file, or `open`."""
    applies: bool
    """False for a question that is not asked, such as one about the writes of a read-only API."""
    answer: str
    """What is known, and any note. An open question may be known in part."""
    ask: str
    """The questions to take to the engineer."""
    keys: tuple[str, ...]
    """The keys under `review` that would close the question."""


def resolve_questions(context: ReviewContext) -> dict[str, list[Statement]]:
    """Return the statements of each question. An answer that none asked for is still reported."""
    statements = {id: list(question.resolve(context)) for id, question in QUESTIONS.items()}
    used_keys = {key for each in statements.values() for item in each for key in item.keys}
    for id, question in QUESTIONS.items():
        for key in question.keys:
            if key in used_keys or getattr(context.answers, key) is None:
                continue
            if context.is_unconfirmed(key):
                statements[id].append(Statement(describe_answer(context, key), None, (key,)))
            else:
                statements[id].append(require_answer(context, key))
    return statements


def build_answers(context: ReviewContext, statements: dict[str, list[Statement]]) -> list[Answer]:
    """Combine the `statements` of each question into its `Answer`."""
    return [
        _build_answer(context, group, id, statements[id])
        for group in GROUPS
        for id in group.questions
    ]


def _build_answer(
    context: ReviewContext, group: QuestionGroup, id: str, statements: list[Statement]
) -> Answer:
    open_statements = [statement for statement in statements if statement.source == "open"]
    decisive = [statement for statement in statements if statement.is_decisive]
    sources = {statement.source for statement in open_statements or decisive or statements}
    default_source: Source = "enforced" if context.is_enforced else "told"
    sentences = [each.text for each in statements if each.text and each.source != "open"]
    if note := to_single_line(getattr(context.answers.notes, id) or ""):
        sentences.append(_(t"Note: “{note}”"))
    applies = NOT_APPLICABLE not in statements
    if not applies:
        sentences.insert(0, _("This does not apply."))
    return Answer(
        id=id,
        contract=context.name,
        group=_(group.title),
        question=_(QUESTIONS[id].text),
        source=next((each for each in SOURCES_BY_STRENGTH if each in sources), default_source),
        applies=applies,
        answer=join_sentences(*sentences),
        ask=join_sentences(*(statement.text for statement in open_statements)),
        keys=tuple(key for statement in open_statements for key in statement.keys),
    )
