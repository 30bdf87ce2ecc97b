"""The check behind each rule. A check returns what is at fault, so a sound contract gives `[]`.

A check reads typed answers and contract keys. One that looks at an identifier, such as an
operation's name, can only add a finding.
"""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from callsheet._i18n import N_, _
from callsheet._secrets import is_credential_name
from callsheet._stored_text import translate_stored
from callsheet._text import split_words
from callsheet.checklist import _arithmetic as arithmetic
from callsheet.checklist._context import ReviewContext, get_answer, get_number
from callsheet.checklist._enforced import find_broken_promises
from callsheet.checklist._formatting import (
    format_attempts,
    format_detail,
    format_duration,
    format_name,
    format_names,
    format_rounded,
    format_sentence,
)
from callsheet.checklist._observed import find_drill_contradictions
from callsheet.checklist._statements import describe_answer
from callsheet.contract._auth import get_auth_schemes
from callsheet.contract._review_fields import UnconfirmedText
from callsheet.contract._review_section import SENSITIVE_FIELDS
from callsheet.contract._url_validation import is_loopback

LARGE_RESPONSE_CHARS = 20_000
MAX_RECOMMENDED_ATTEMPTS = 10

_UNLISTED_WRITES = N_("the feature's writes")
_AMOUNT_WORDS = {"amount", "price", "total", "quantity", "cents"}
_FREE_TEXT_WORDS = {"body", "description", "message", "note", "comment", "summary", "text"}
_PERSONAL_ARGUMENT_NAME = re.compile(
    r"\b(e ?mail|phone|address|(full|first|last|customer) name|birth\w*"
    r"|password|cv[cv]|ssn|social security|passport|iban|(card|account) (number|no))\b"
)
_NOBODY_NAMES = ("nobody", "没有人", "没人", "无人")
_TIMEOUT_UNIT_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}


def quote_answer(context: ReviewContext, key: str, *values: object) -> list[str]:
    """Return the answer under `key` as a quotation if it is one of `values`, or else `[]`."""
    if get_answer(context.answers, key) not in values:
        return []
    answer = describe_answer(context, key).rstrip(".。")
    return [_(t"the answer “{answer}”")]


def list_secret_locations(context: ReviewContext) -> list[str]:
    return [translate_stored(location) for location in context.answers.secrets_to_replace]


def list_unreadable_locations(context: ReviewContext) -> list[str]:
    return [translate_stored(location) for location in context.contract.skipped]


def find_duplicable_writes(context: ReviewContext) -> list[str]:
    checked = set(find_manually_checked_writes(context))
    return [name for name in _find_non_idempotent_writes(context) if name not in checked]


def find_manually_checked_writes(context: ReviewContext) -> list[str]:
    """Return the writes with no key that a person must approve, and checks before a repeat."""
    answers = context.answers
    is_approval_told = answers.person_approves and not context.unapproved_writes
    is_approval_denied = answers.person_approves is False and not context.is_enforced
    is_declared = context.is_approval_declared and not is_approval_denied
    return [
        name
        for name in (_find_non_idempotent_writes(context) if answers.manual_check else [])
        if is_approval_told
        or (is_declared and name in context.writes and context.writes[name].needs_approval)
    ]


def _find_non_idempotent_writes(context: ReviewContext) -> list[str]:
    repeat_safe = None if context.is_enforced else context.answers.repeat_safe
    if context.is_read_only or repeat_safe:
        return []
    if repeat_safe is False:
        listed = context.non_idempotent_writes or list(context.writes)
        return (listed if context.lists_all_calls else []) or [_(_UNLISTED_WRITES)]
    return [] if context.is_draft else context.non_idempotent_writes


def find_unapproved_writes(context: ReviewContext) -> list[str]:
    """A write needs no approval if it can be undone and has a typed limit that holds."""
    answers = context.answers
    is_promise_broken = bool(find_broken_promises(context, "largest_write"))
    is_limited = context.get_amounts("largest_write") and not is_promise_broken
    if context.is_read_only or (answers.can_undo and is_limited):
        return []
    if answers.person_approves is False and not context.is_enforced:
        return (list(context.writes) if context.lists_all_calls else []) or [_(_UNLISTED_WRITES)]
    return context.unapproved_writes


def find_unlimited_writes(context: ReviewContext) -> list[str]:
    return [] if context.is_read_only else quote_answer(context, "largest_write", ())


def find_unencrypted_url(context: ReviewContext) -> list[str]:
    url = context.contract.base_url
    if url.lower().startswith("http://") and not is_loopback(urlsplit(url).hostname or ""):
        return [url]
    return quote_answer(context, "base_url_source", "http")


def find_exceeded_limits(context: ReviewContext) -> list[str]:
    usages = arithmetic.list_limit_usages(context)
    return [arithmetic.describe_usage(context, usage) for usage in usages if usage.is_exceeded]


def find_unconfirmed_limit(context: ReviewContext) -> list[str]:
    """Text that could hold a number and a unit may be a limit that the known load exceeds."""
    limit, load = get_answer(context.answers, "rate_limit"), arithmetic.get_load(context.answers)
    if not (load and isinstance(limit, UnconfirmedText)):
        return []
    has_number = re.search(r"\d|[一二两三四五六七八九十百千万][次个]", limit.text)
    if not (has_number and any(map(str.isalpha, limit.text))):
        return []
    return [describe_answer(context, "rate_limit"), format_sentence(arithmetic.format_load(load))]


def find_credential_in_url(context: ReviewContext) -> list[str]:
    for auth in get_auth_schemes(context.contract.auth).values():
        if auth.type == "query" or (auth.type == "exchange" and auth.query):
            return [_("the URL of each call")]
        if auth.type == "exchange" and (
            (auth.method == "GET" and auth.body) or "{{" in auth.token_url
        ):
            return [_("the URL that fetches a token")]
    return quote_answer(context, "authentication", "query") + [
        name
        for name, operation in context.operations.items()
        if any(map(is_credential_name, operation.query))
    ]


def find_credential_arguments(context: ReviewContext) -> list[str]:
    return [
        format_detail(name, argument)
        for name, operation in ({} if context.is_draft else context.operations).items()
        for argument in (operation.params or {}).get("properties", {})
        if is_credential_name(argument)
    ]


def find_missing_owner(context: ReviewContext) -> list[str]:
    if context.needs_no_credential:
        return []
    choices = quote_answer(context, "credential_owner_type", "nobody", "personal_account")
    return choices or _quote_nobody(context.answers.credential_owner)


def find_missing_escalation(context: ReviewContext) -> list[str]:
    choices = quote_answer(context, "escalate_to_type", "nobody")
    return choices or _quote_nobody(context.answers.escalate_to)


def _quote_nobody(name: str | None) -> list[str]:
    """The choice `nobody` also counts when it is written under the key for the name."""
    return [_("the answer “nobody”")] if (name or "").lower() in _NOBODY_NAMES else []


def find_unchecked_reads(context: ReviewContext) -> list[str]:
    """Report a contract only if it checks no field at all. Its answer lists single operations."""
    if told := quote_answer(context, "on_bad_response", "continue"):
        return told
    is_checked = any(operation.required for operation in context.reads.values())
    is_told = not context.is_enforced and context.answers.on_bad_response == "stop"
    if is_checked or is_told or context.is_draft:
        return []
    return [name for name, operation in context.reads.items() if operation.allow is None]


def find_unanchored_permissions(context: ReviewContext) -> list[str]:
    """A pattern that is not anchored at both ends also matches longer paths."""
    return [
        f"{permission.method} {permission.path}"
        for operation in context.writes.values()
        for permission in operation.allow or []
        if not re.fullmatch(r"\^.*(?<!\.[*+])\$", permission.path)
    ]


def find_unrestricted_calls(context: ReviewContext) -> list[str]:
    restriction = quote_answer(context, "call_restriction", "prompt", "none")
    return restriction + quote_answer(context, "needs_whole_api", False)


def find_keys_from_amounts(context: ReviewContext) -> list[str]:
    return _find_key_arguments(context, _AMOUNT_WORDS)


def find_keys_from_free_text(context: ReviewContext) -> list[str]:
    return _find_key_arguments(context, _FREE_TEXT_WORDS)


def _find_key_arguments(context: ReviewContext, last_words: set[str]) -> list[str]:
    return [
        format_detail(name, path)
        for name, operation in context.writes.items()
        for path in (operation.idempotency.from_ if operation.idempotency else [])
        if last_words.intersection(split_words(path)[-1:])
    ]


def find_reads_named_as_writes(context: ReviewContext) -> list[str]:
    """For a draft this is a question, since a person can answer it but cannot rename a call."""
    return [] if context.is_draft else context.reads_named_as_writes


def find_forbidden_operations(context: ReviewContext) -> list[str]:
    return [name for name in context.contract.operations if name not in context.operations]


def find_personal_evidence(context: ReviewContext) -> list[str]:
    return quote_answer(context, "log_contents", "personal", "everything") + [
        name
        for name in context.contract.evidence.keep
        if _PERSONAL_ARGUMENT_NAME.search(" ".join(split_words(name))) or is_credential_name(name)
    ]


def find_sensitive_fields(context: ReviewContext) -> list[str]:
    items = get_answer(context.answers, "personal_fields")
    selected = items if isinstance(items, tuple) else ()
    return [_(label) for item, label in SENSITIVE_FIELDS.items() if item in selected]


def find_untrimmed_responses(context: ReviewContext) -> list[str]:
    size = get_number(context.answers, "response_chars") or 0
    if size <= LARGE_RESPONSE_CHARS or context.answers.trimmed is not False:
        return []
    characters = format_rounded(size)
    return [_(t"responses of {characters} characters")]


def find_slow_tasks(context: ReviewContext) -> list[str]:
    usual_seconds = arithmetic.estimate_total_seconds(context)
    max_seconds = get_number(context.answers, "patience_seconds")
    if not max_seconds or usual_seconds <= max_seconds:
        return []
    usual, maximum = format_duration(usual_seconds), format_duration(max_seconds)
    return [_(t"a task of {usual}, where customers wait {maximum}")]


def find_excessive_retries(context: ReviewContext) -> list[str]:
    faults = [
        *quote_answer(context, "on_throttle", "retry_forever", "retry_at_once"),
        *quote_answer(context, "on_server_error", "retry_forever", "retry_at_once"),
    ]
    if context.contract.retry.attempts > MAX_RECOMMENDED_ATTEMPTS:
        attempts = format_attempts(context.contract.retry.attempts)
        faults.append(_(t"{attempts} a call"))
    if context.observations.max_outage_attempts > MAX_RECOMMENDED_ATTEMPTS:
        attempts = format_attempts(context.observations.max_outage_attempts)
        faults.append(_(t"{attempts} in a drill"))
    return faults


def find_contradictions(context: ReviewContext) -> list[str]:
    """Return a sentence for each answer that cannot be true beside another, or beside the file."""
    return [
        _(
            "“{answer}” contradicts “{other}”",
            answer=describe_answer(context, key),
            other=other_statement,
        )
        for key, other_statement in (
            *_find_write_contradictions(context),
            *_find_other_contradictions(context),
        )
    ] + list(find_drill_contradictions(context))


def _find_write_contradictions(context: ReviewContext) -> Iterator[tuple[str, str]]:
    """Yield the key of an answer, and the statement that contradicts it."""
    answers = context.answers
    if answers.changes_data is False and context.writes and not context.is_whole_api:
        names = format_names(context.writes)
        yield "changes_data", _(t"These calls are writes: {names}.")
    if answers.changes_data and context.lists_all_calls and not context.writes:
        yield "changes_data", _("Every listed call is a read.")
    if context.is_declared_read_only:
        read_only = _("The feature only reads.")
        if context.other_contracts:
            read_only = _("The feature only reads from this API.")
        for key in ("repeat_safe", "can_undo"):
            if getattr(answers, key) is False:
                yield key, read_only
        if context.get_amounts("largest_write"):
            yield "largest_write", read_only
    names = format_names(context.non_idempotent_writes)
    if context.is_enforced and answers.repeat_safe and names:
        yield "repeat_safe", _(t"Callsheet sends no idempotency key with {names}.")
    if context.is_enforced and answers.repeat_safe is False and context.writes and not names:
        yield "repeat_safe", _("Every write has a key or an idempotent method.")
    names = format_names(context.unapproved_writes)
    if answers.person_approves and names:
        yield "person_approves", _(t"Nobody approves {names}.")
    if answers.person_approves is False and context.is_approval_declared and not names:
        yield "person_approves", _("The contract requires approval for every write.")


def _find_other_contradictions(context: ReviewContext) -> Iterator[tuple[str, str]]:
    """Yield the key of an answer, and the statement that contradicts it."""
    answers = context.answers
    if context.is_enforced and answers.only_these_calls is False:
        yield "only_these_calls", _("Callsheet refuses any call that the contract does not list.")
    if answers.authentication == "none" and context.contract.auth.type != "none":
        yield "authentication", _("The listed calls carry a credential.")
    if context.needs_no_credential:
        if answers.authentication not in (None, "none"):
            yield "authentication", _("The calls carry no credential.")
        if answers.credential_storage:
            yield "credential_storage", _("The calls carry no credential.")
    if answers.base_url_source == "https" and context.is_enforced and find_unencrypted_url(context):
        base_url = format_name(context.contract.base_url)
        yield "base_url_source", _(t"The calls go to {base_url}.")
    for key in ("on_throttle", "on_server_error"):
        policy = getattr(answers, key)
        if (answers.error_handling == "stop" and policy not in (None, "stop")) or (
            answers.error_handling == "retry_all" and policy == "stop"
        ):
            yield key, describe_answer(context, "error_handling")
    for short_key, long_key, period_count in (
        ("tasks_per_minute", "tasks_per_hour", 60),
        ("tasks_per_minute", "tasks_per_day", 1440),
        ("tasks_per_hour", "tasks_per_day", 24),
    ):
        short, long = get_number(answers, short_key), get_number(answers, long_key)
        is_confirmed = not (context.is_unconfirmed(short_key) or context.is_unconfirmed(long_key))
        if short and long and is_confirmed and not short <= long <= short * period_count:
            yield long_key, describe_answer(context, short_key)
    usual_seconds = arithmetic.estimate_usual_seconds(answers) or 0
    for timeout in context.get_amounts("task_timeout") or ():
        if timeout.number * _TIMEOUT_UNIT_SECONDS[timeout.unit] < usual_seconds:
            yield "task_timeout", arithmetic.describe_usual_duration(answers) or ""
