"""The `review` section: the typed answers that only a person can give.

`Answers` is the one definition behind the contract's keys, the review form, the offline page and
lesson 06. To add an answer, add a field here and name it in a question of `checklist`.
"""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from callsheet._i18n import N_
from callsheet.contract._review_fields import (
    AnswerField,
    Choice,
    Items,
    Name,
    Number,
    Quantity,
    Rates,
    YesNo,
    convert_to_text,
)
from callsheet.contract._section import Section, StringList

SENSITIVE_FIELDS = {
    "payment_card": N_("Full card number or its code"),
    "bank_account": N_("Bank account number"),
    "government_id": N_("Passport, ID or tax number"),
    "password": N_("Password or access code"),
    "health": N_("Health or biometric data"),
    "other_sensitive": N_("Other sensitive data"),
}
_ORDINARY_FIELDS = {
    "name": N_("Name"),
    "email": N_("Email address"),
    "phone": N_("Phone number"),
    "address": N_("Postal address or location"),
    "birth_date": N_("Date of birth"),
    "account_id": N_("User name or account ID"),
    "ip_address": N_("IP address"),
    "card_last_four": N_("Last four card digits"),
    "activity": N_("Orders or other activity"),
    "messages": N_("Messages that people wrote"),
    "other": N_("Other everyday details"),
}
_RETRY_POLICIES = {
    "wait": N_("The feature waits, and retries a few times."),
    "stop": N_("The feature stops, with no retry."),
    "retry_at_once": N_("The feature retries at once, with no wait."),
    "retry_forever": N_("The feature retries until the call works."),
}
_CURRENCIES = (
    N_("USD"),
    N_("EUR"),
    N_("GBP"),
    N_("CNY"),
    N_("JPY"),
    N_("INR"),
    N_("AUD"),
    N_("BRL"),
    N_("CAD"),
    N_("CHF"),
    N_("HKD"),
    N_("KRW"),
    N_("MXN"),
    N_("SEK"),
    N_("SGD"),
)


def _convert_note(value: Any) -> str | None:
    return convert_to_text(value) or None


Note = Annotated[str | None, BeforeValidator(_convert_note)]


class Notes(Section):
    """Free text under a question's id. A note is printed, and never closes its question."""

    endpoints: Note = None
    authentication: Note = None
    rate_limit: Note = None
    idempotency: Note = None
    errors: Note = None
    response_size: Note = None
    speed: Note = None
    credential_source: Note = None
    base_url_source: Note = None
    allowed_methods: Note = None
    pagination: Note = None
    throttling: Note = None
    server_errors: Note = None
    required_fields: Note = None
    evidence: Note = None
    missing_credential: Note = None
    forbidden_method: Note = None
    bad_response: Note = None
    retries_spent: Note = None
    undo: Note = None
    largest_write: Note = None
    personal_fields: Note = None


class Answers(Section):
    """A person's answers to the review. An omitted key, or `unknown`, leaves its question open."""

    enforced: Annotated[
        bool | None,
        YesNo(
            N_("Do these calls go through Callsheet's client?"),
            yes=N_("The calls go through Callsheet."),
            no=N_("Other code makes the calls."),
            hint=N_("If they do, Callsheet's own behaviour answers many of the questions."),
        ),
    ] = False
    only_these_calls: Annotated[
        bool | None,
        YesNo(
            N_("Are the listed calls all that the feature makes?"),
            yes=N_("The feature makes only the listed calls."),
            no=N_("The feature also makes calls that are not listed."),
            is_shared=True,
        ),
    ] = None
    changes_data: Annotated[
        bool | None,
        YesNo(
            N_("Does any call change something?"),
            yes=N_("The feature creates, changes, deletes, sends or pays something."),
            no=N_("The feature only reads."),
            hint=N_("Count every call that the feature makes, listed here or not."),
        ),
    ] = None
    needs_whole_api: Annotated[
        bool | None,
        YesNo(
            N_("Does the feature need to read every endpoint of this API?"),
            yes=N_("The feature needs to read every endpoint."),
            no=N_("A few named calls would be enough."),
        ),
    ] = None

    authentication: Annotated[
        str | None,
        Choice(
            N_("How does a call prove who is calling?"),
            {
                "header": N_("A secret key or token goes in a header."),
                "oauth": N_("Someone signs in and grants access (OAuth)."),
                "basic": N_("A user name and password go in a header."),
                "query": N_("A secret key goes in the URL."),
                "other": N_("The calls use a certificate, a signature or another credential."),
                "none": N_("The calls need no credential."),
            },
        ),
    ] = None
    credential_owner_type: Annotated[
        str | None,
        Choice(
            N_("Who keeps the credential, and can replace it?"),
            {
                "team": N_("A team keeps the credential."),
                "person": N_("One person keeps the credential, for a company account."),
                "users": N_("Each user connects an account of their own."),
                "personal_account": N_("The credential belongs to an employee's personal account."),
                "nobody": N_("Nobody is responsible for the credential."),
            },
        ),
    ] = None
    credential_owner: Annotated[str | None, Name(N_("Name of the credential's owner"))] = None

    rate_limit: Annotated[
        str | None,
        Rates(
            N_("How many calls does the API allow us?"),
            units={
                "second": N_("calls a second"),
                "10 seconds": N_("calls every 10 seconds"),
                "minute": N_("calls a minute"),
                "5 minutes": N_("calls every 5 minutes"),
                "15 minutes": N_("calls every 15 minutes"),
                "hour": N_("calls an hour"),
                "day": N_("calls a day"),
                "week": N_("calls a week"),
                "month": N_("calls a month"),
            },
            statement=N_("The limit is {amount}."),
            no_limit=N_("The API has no rate limit."),
            example="60/minute",
        ),
    ] = None
    calls_per_task: Annotated[
        float | str | None,
        Number(
            N_("How many calls does one task make?"),
            unit=N_("calls"),
            statement=N_("Calls in one task: {number}."),
        ),
    ] = None
    tasks_per_minute: Annotated[
        float | str | None,
        Number(
            N_("How many tasks run in the busiest minute?"),
            unit=N_("tasks"),
            period="minute",
            statement=N_("Tasks in the busiest minute: {number}."),
            is_shared=True,
        ),
    ] = None
    tasks_per_hour: Annotated[
        float | str | None,
        Number(
            N_("How many tasks run in the busiest hour?"),
            unit=N_("tasks"),
            period="hour",
            statement=N_("Tasks in the busiest hour: {number}."),
            hint=N_("Without this, the busiest minute is assumed to last the whole hour."),
            is_shared=True,
        ),
    ] = None
    tasks_per_day: Annotated[
        float | str | None,
        Number(
            N_("How many tasks run on the busiest day?"),
            unit=N_("tasks"),
            period="day",
            statement=N_("Tasks on the busiest day: {number}."),
            is_shared=True,
        ),
    ] = None

    repeat_safe: Annotated[
        bool | None,
        YesNo(
            N_("If a write times out and is sent again, is it sure to happen only once?"),
            yes=N_("A write that is sent twice happens once."),
            no=N_("A write that is sent twice can happen twice."),
            hint=N_("An idempotency key is the usual way: it lets the API recognise a repeat."),
        ),
    ] = None
    manual_check: Annotated[
        bool | None,
        YesNo(
            N_(
                "After a timeout, does a person check whether the write happened before any repeat?"
            ),
            yes=N_("A write is repeated only after a person has checked."),
            no=N_("A write can be repeated with no check."),
        ),
    ] = None

    error_handling: Annotated[
        str | None,
        Choice(
            N_("What decides the next step after an error?"),
            {
                "by_type": N_("Code retries temporary errors, and stops on the others."),
                "stop": N_("Every error stops the task, with no retry."),
                "retry_all": N_("Every error is retried, whatever it is."),
                "model": N_("The model decides what to do about each error."),
            },
            is_shared=True,
        ),
    ] = None
    escalate_to_type: Annotated[
        str | None,
        Choice(
            N_("Who is told when the agent has to stop?"),
            {
                "team": N_("A team, a queue or whoever is on call is told."),
                "person": N_("A named person, or the employee who is using the feature, is told."),
                "nobody": N_("Nobody who could fix it is told."),
            },
            is_shared=True,
        ),
    ] = None
    escalate_to: Annotated[str | None, Name(N_("Name of who is told"), is_shared=True)] = None

    response_chars: Annotated[
        int | str | None,
        Number(
            N_("How large is a large response?"),
            unit=N_("characters"),
            statement=N_("Characters in a large response: {number}."),
            allows_zero=True,
            is_integer=True,
        ),
    ] = None
    trimmed: Annotated[
        bool | None,
        YesNo(
            N_("Is a response trimmed before the model reads it?"),
            yes=N_("Responses are trimmed first."),
            no=N_("The model reads the whole response."),
        ),
    ] = None

    latency_ms: Annotated[
        float | str | None,
        Number(
            N_("How long does one call usually take?"),
            unit=N_("milliseconds"),
            statement=N_("One call usually takes {number} ms."),
            hint=N_("1,000 milliseconds are one second."),
            allows_zero=True,
        ),
    ] = None
    patience_seconds: Annotated[
        float | str | None,
        Number(
            N_("How long will a customer wait for a task?"),
            unit=N_("seconds"),
            statement=N_("Seconds that a customer will wait: {number}."),
            is_shared=True,
        ),
    ] = None
    task_timeout: Annotated[
        str | None,
        Quantity(
            N_("With timeouts and retries, what is the longest that a task can take?"),
            units={"seconds": N_("seconds"), "minutes": N_("minutes"), "hours": N_("hours")},
            statement=N_("At worst a task takes {amount}."),
            no_limit=N_("No timeout is set."),
            example="30 seconds",
            is_shared=True,
        ),
    ] = None

    can_undo: Annotated[
        bool | None,
        YesNo(
            N_("Can every mistaken write be undone?"),
            yes=N_("Every write can be undone."),
            no=N_("At least one write cannot be undone."),
            hint=N_("Money that was paid and a message that was sent cannot be taken back."),
        ),
    ] = None
    largest_write: Annotated[
        str | None,
        Quantity(
            N_("What is the most that code lets one write do?"),
            units={"records": N_("records"), "messages": N_("messages")}
            | {str(currency): currency for currency in _CURRENCIES}
            | {"money": N_("in another currency")},
            statement=N_("One write is limited to {amount}."),
            no_limit=N_("No code sets a limit."),
            example="200 EUR | 1 record | 1 message",
            hint=N_(
                "A line in the prompt is not a limit. With several kinds of write, answer for the "
                "one that could do most harm."
            ),
        ),
    ] = None
    amounts_in_cents: Annotated[
        bool | None,
        YesNo(
            N_("Does the API count money in hundredths, such as cents?"),
            yes=N_("The API counts money in hundredths."),
            no=N_("The API counts money in whole units."),
            hint=N_("If it does, a limit of 20000 in the contract means 200.00."),
        ),
    ] = None
    personal_fields: Annotated[
        list[str] | None,
        Items(
            N_("Which personal details does the model get to read?"),
            _ORDINARY_FIELDS | SENSITIVE_FIELDS,
            statement=N_("The model reads: {items}."),
            no_items=N_("No personal details."),
            hint=N_("Other sensitive data includes religion, ethnicity and criminal records."),
            is_shared=True,
        ),
    ] = None
    hidden_fields: Annotated[
        list[str] | None,
        Items(
            N_("Which personal details does this API return that must be hidden from the model?"),
            _ORDINARY_FIELDS | SENSITIVE_FIELDS,
            statement=N_("Hidden from the model: {items}."),
            no_items=N_("Nothing needs hiding."),
        ),
    ] = None

    credential_storage: Annotated[
        str | None,
        Choice(
            N_("Where is the credential stored?"),
            {
                "secret_store": N_("The credential is in a secrets manager or an encrypted store."),
                "environment": N_("The credential is in an environment variable on the server."),
                "code": N_("The credential is written in the code, or in a shared file."),
                "prompt": N_("The credential is in the prompt, where the model can read it."),
            },
        ),
    ] = None
    base_url_source: Annotated[
        str | None,
        Choice(
            N_("Which URL does the live feature call?"),
            {
                "https": N_("Code or a setting fixes the URL, and it starts with https://."),
                "http": N_("The URL starts with http://, so it is not encrypted."),
                "model": N_("The model can choose the host that is called."),
            },
        ),
    ] = None
    call_restriction: Annotated[
        str | None,
        Choice(
            N_("What stops the agent from making a call that it should not?"),
            {
                "code": N_("Code allows a fixed list of calls, and refuses any other."),
                "prompt": N_("Only the prompt tells the model which calls to make."),
                "none": N_("The agent can call the whole API."),
            },
            is_shared=True,
        ),
    ] = None
    person_approves: Annotated[
        bool | None,
        YesNo(
            N_("Does a person approve every write before it is sent?"),
            yes=N_("A person approves every write."),
            no=N_("Some or all writes are sent with no approval."),
        ),
    ] = None
    pagination: Annotated[
        str | None,
        Choice(
            N_("When a list comes in pages, how much of it does the feature read?"),
            {
                "all_pages": N_("The feature reads every page."),
                "partial": N_("The feature reads part of a list, and says that there is more."),
                "first_page": N_("The feature takes the first page for the whole list."),
                "no_lists": N_("No call returns a list in pages."),
            },
        ),
    ] = None
    on_throttle: Annotated[
        str | None,
        Choice(
            N_("What happens when the API answers “too many calls”?"),
            _RETRY_POLICIES,
            is_shared=True,
        ),
    ] = None
    on_server_error: Annotated[
        str | None,
        Choice(
            N_("What happens when the API itself fails?"),
            _RETRY_POLICIES,
            is_shared=True,
        ),
    ] = None
    on_bad_response: Annotated[
        str | None,
        Choice(
            N_("What happens when a response is empty, or lacks a field that the feature needs?"),
            {
                "stop": N_("Code checks the fields that it needs, and stops if one is missing."),
                "continue": N_("Nothing checks the response, so the agent carries on."),
            },
            is_shared=True,
        ),
    ] = None
    log_contents: Annotated[
        str | None,
        Choice(
            N_("What do the logs keep about each call?"),
            {
                "ids": N_("Logs keep ids, times and outcomes only."),
                "none": N_("Calls are not logged."),
                "personal": N_("Logs keep personal details."),
                "everything": N_("Logs keep whole requests and responses."),
            },
            is_shared=True,
        ),
    ] = None
    on_missing_credential: Annotated[
        str | None,
        Choice(
            N_("What happens when the credential is missing?"),
            {
                "stop": N_("The feature stops, and reports the missing credential."),
                "continue": N_("The feature carries on without it, or uses another credential."),
            },
            is_shared=True,
        ),
    ] = None
    on_retries_spent: Annotated[
        str | None,
        Choice(
            N_("What is the customer told when a call has failed for good?"),
            {
                "report": N_("The customer is told that it failed, or is handed to a person."),
                "silent": N_("The customer is told nothing, or the agent answers as if it worked."),
            },
            is_shared=True,
        ),
    ] = None

    notes: Notes = Field(default_factory=lambda: Notes.model_validate({}))

    drafted_from: Literal["openapi", "curl", "postman", "folder"] | None = Field(
        None, description="The file is a first draft, so what it omits is an open question"
    )
    secrets_to_replace: StringList = Field(
        [], description="Where a review removed a secret. Delete this once each is replaced"
    )
    writes_to_confirm: StringList = Field(
        [], description="Writes that were added after the answers. Delete this if the answers hold"
    )
    excluded_calls: StringList = Field([], description="Calls that a reviewer marked as unused")


ANSWER_FIELDS: dict[str, AnswerField] = {
    key: metadata
    for key, model_field in Answers.model_fields.items()
    for metadata in model_field.metadata
    if isinstance(metadata, AnswerField)
}
