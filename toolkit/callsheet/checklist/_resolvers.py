"""For each question, the statements that a contract and its typed answers support."""

from collections.abc import Iterator

from callsheet._i18n import N_, _
from callsheet._stored_text import translate_stored
from callsheet.checklist import _arithmetic as arithmetic
from callsheet.checklist import _enforced as enforced
from callsheet.checklist import _observed as observed
from callsheet.checklist._context import ReviewContext, get_number
from callsheet.checklist._formatting import (
    format_attempts,
    format_count,
    format_detail,
    format_duration,
    format_labelled,
    format_name,
    format_names,
    format_request,
    format_rounded,
    format_sentence,
)
from callsheet.checklist._statements import (
    NOT_APPLICABLE,
    Statement,
    offer_answer,
    quote_contract,
    require_answer,
)
from callsheet.contract import Operation
from callsheet.contract._auth import get_auth_schemes, get_auth_variables
from callsheet.contract._review_fields import get_period_seconds
from callsheet.contract._url_validation import URL_VARIABLE_PATTERN

CHARACTERS_PER_TOKEN = 4  # An approximation for English text.
MAX_LISTED_CALLS = 50
MAX_LISTED_WHOLE_API_CALLS = 10

_AUTH_DESCRIPTIONS = {
    "bearer": N_("A secret token goes in a header of each call."),
    "header": N_("A secret key goes in a header of each call."),
    "headers": N_("Secret keys go in the headers of each call."),
    "query": N_("A secret key goes in the URL of each call."),
    "basic": N_("A user name and password go in a header of each call."),
    "oauth": N_("Someone signs in and grants access (OAuth), and each call carries a token."),
    "exchange": N_("Secrets are exchanged for a short-lived token, which each call carries."),
}

type Statements = Iterator[Statement]


def resolve_endpoints(context: ReviewContext) -> Statements:
    answers = context.answers
    yield from _list_calls(context)
    yield from observed.list_observed_calls(context)
    if context.operations and context.is_draft:
        yield require_answer(context, "only_these_calls")
    if not context.contract.operations or (
        answers.only_these_calls is False and not context.writes
    ):
        yield require_answer(context, "changes_data")
    elif context.is_whole_api:
        yield offer_answer(context, "changes_data")
    elif context.is_draft and (names := format_names(context.reads_named_as_writes)):
        yield Statement(_(t"Marked as a read, but named like a write: {names}."), None)
        if not context.writes:
            yield require_answer(context, "changes_data")
    if any(operation.allow is not None for operation in context.operations.values()):
        yield require_answer(context, "needs_whole_api")
    if context.contract.operations and (
        not answers.drafted_from or "enforced" in answers.model_fields_set
    ):
        yield Statement("", None, ("enforced",))  # The report's footer states this answer.
    if excluded := format_names(map(translate_stored, answers.excluded_calls), MAX_LISTED_CALLS):
        yield Statement(_(t"Unticked, and not reviewed: {excluded}."), "told")
    if context.contract.skipped:
        yield Statement(_("Does the feature make any of the calls that could not be read?"), "open")


def _list_calls(context: ReviewContext) -> Statements:
    if not context.contract.operations:
        return
    reads = format_count(len(context.reads), N_("{count} read"), N_("{count} reads"))
    writes = format_count(len(context.writes), N_("{count} write"), N_("{count} writes"))
    if context.is_whole_api and len(context.operations) > MAX_LISTED_WHOLE_API_CALLS:
        yield quote_contract(context, _(t"The document lists {reads} and {writes}."))
        return
    for count, operations in ((reads, context.reads), (writes, context.writes)):
        if names := format_names(map(_format_call, operations.items()), MAX_LISTED_CALLS):
            yield quote_contract(context, format_sentence(format_labelled(count, names)))
    if context.lists_all_calls and context.is_read_only and not context.contract.skipped:
        yield quote_contract(context, _("No writes."))
    generic = [each.allow for each in context.operations.values() if each.allow is not None]
    if generic:
        yield quote_contract(context, _("The agent may read anything at this API."))
    if allowed := format_names(f"{rule.method} {rule.path}" for each in generic for rule in each):
        yield quote_contract(context, _(t"It may make these writes: {allowed}."))


def _format_call(item: tuple[str, Operation]) -> str:
    name, operation = item
    return format_detail(name, format_request(operation.method, operation.path))


def resolve_authentication(context: ReviewContext) -> Statements:
    if schemes := get_auth_schemes(context.contract.auth).values():
        for scheme_type in dict.fromkeys(scheme.type for scheme in schemes):
            yield quote_contract(context, _(_AUTH_DESCRIPTIONS[scheme_type]))
    elif context.needs_no_credential and context.answers.authentication is None:
        yield quote_contract(context, _("The calls carry no credential."))
    else:
        yield require_answer(context, "authentication")
    if not context.needs_no_credential:
        yield require_answer(context, "credential_owner_type")
        yield offer_answer(context, "credential_owner")


def resolve_rate_limit(context: ReviewContext) -> Statements:
    limits, usages = context.get_amounts("rate_limit"), arithmetic.list_limit_usages(context)
    periods = [get_period_seconds(limit.unit) for limit in limits or ()]
    is_required = {"rate_limit": True, "calls_per_task": True}
    if limits != ():
        is_required["tasks_per_minute"] = not periods or min(periods) < arithmetic.DAY
    if any(arithmetic.HOUR <= period < arithmetic.DAY for period in periods):
        is_required["tasks_per_hour"] = False
    if any(period >= arithmetic.DAY for period in periods):
        is_decided = len(usages) == len(periods) and not any(each.is_undecided for each in usages)
        is_required["tasks_per_day"] = not is_decided
    summed_keys = {key for usage in usages for key in usage.load.keys}
    if len(usages) == len(periods) > 0:
        summed_keys.add("rate_limit")
    load = None if usages else arithmetic.get_load(context.answers)
    summed_keys.update(load.keys if load else ())
    for key, required in is_required.items():
        statement = (require_answer if required else offer_answer)(context, key)
        is_in_sum = key in summed_keys and statement.source == "told"
        yield statement._replace(text="") if is_in_sum else statement
    for usage in usages:
        yield Statement(arithmetic.describe_usage(context, usage), "told")
    if load:
        yield Statement(format_sentence(arithmetic.format_load(load)), "told")
    # Only another contract for this API can supply the figure that is still missing.
    if any(usage.is_undecided for usage in usages) and context.answers.tasks_per_day:
        question = _("How many tasks a day do the other contracts for this API run?")
        yield Statement(question, "open")
    yield from enforced.describe_pacing(context)


def resolve_idempotency(context: ReviewContext) -> Statements:
    if context.is_read_only:
        yield NOT_APPLICABLE
        return
    yield from observed.apply_lost_response(context, _describe_repeats(context))
    if names := format_names(context.answers.writes_to_confirm):
        question = _(t"Do the answers about writes also hold for {names}, which came later?")
        yield Statement(question, "open", ("writes_to_confirm",))


def _describe_repeats(context: ReviewContext) -> Statements:
    keyed = [name for name, operation in context.writes.items() if operation.idempotency]
    unkeyed = context.non_idempotent_writes
    is_declared = bool(context.writes) and not context.is_draft
    if names := format_names(keyed):
        yield quote_contract(context, _(t"A key lets the API recognise a repeat of {names}."))
    if names := format_names(unkeyed):
        yield quote_contract(context, _(t"No idempotency key is shown for {names}."))
    if is_declared and (names := format_names(sorted(context.writes.keys() - {*keyed, *unkeyed}))):
        yield quote_contract(context, _(t"A repeat of {names} changes nothing more."))
    if not is_declared:
        yield require_answer(context, "repeat_safe")
    elif unkeyed and not context.is_enforced:
        yield offer_answer(context, "repeat_safe")
    repeat_safe = None if context.is_enforced else context.answers.repeat_safe
    if repeat_safe is False or (is_declared and unkeyed and not repeat_safe):
        yield require_answer(context, "manual_check")
        for name in unkeyed[:MAX_LISTED_WHOLE_API_CALLS]:
            if instructions := format_name(context.writes[name].if_uncertain, 2000):
                operation = format_name(name)
                yield Statement(_(t"How to check {operation}: “{instructions}”"), None)


def resolve_errors(context: ReviewContext) -> Statements:
    if context.is_enforced:
        yield quote_contract(
            context,
            _(
                "A busy or failing API is retried. Bad input goes back to the model to fix. "
                "A refused credential, or a write that may have happened, stops for a person."
            ),
        )
    else:
        yield require_answer(context, "error_handling")
    yield require_answer(context, "escalate_to_type")
    yield offer_answer(context, "escalate_to")


def resolve_response_size(context: ReviewContext) -> Statements:
    statement = require_answer(context, "response_chars")
    if statement.source == "told" and (size := get_number(context.answers, "response_chars")):
        characters = format_rounded(size)
        tokens = format_rounded(float(f"{size / CHARACTERS_PER_TOKEN:.2g}"))
        text = _(t"About {characters} characters, or {tokens} tokens for the model to read.")
        statement = statement._replace(text=text)
    yield statement
    if context.is_enforced and context.answers.trimmed is None:
        text = _("Callsheet's tools trim a long response, and say what they left out.")
        yield quote_contract(context, text)
    else:
        yield require_answer(context, "trimmed")


def resolve_speed(context: ReviewContext) -> Statements:
    latency = require_answer(context, "latency_ms")
    call_count = require_answer(context, "calls_per_task")
    if usual_duration := arithmetic.describe_usual_duration(context.answers):
        yield latency._replace(text="") if latency.source == "told" else latency
        yield Statement(usual_duration, "told")
    else:
        yield latency
    if call_count.source == "open":
        yield call_count
    if worst_duration := arithmetic.describe_worst_duration(context):
        timeout = quote_contract(context, worst_duration)
    else:
        timeout = require_answer(context, "task_timeout")
    yield from observed.apply_failures(context, [timeout], "hang")
    yield offer_answer(context, "patience_seconds")


def resolve_undo(context: ReviewContext) -> Statements:
    yield NOT_APPLICABLE if context.is_read_only else require_answer(context, "can_undo")


def resolve_largest_write(context: ReviewContext) -> Statements:
    yield from [NOT_APPLICABLE] if context.is_read_only else enforced.describe_write_limits(context)


def resolve_personal_fields(context: ReviewContext) -> Statements:
    yield require_answer(context, "personal_fields")
    yield from enforced.describe_hiding(context)


def resolve_credential_source(context: ReviewContext) -> Statements:
    auth = context.contract.auth
    if context.needs_no_credential:
        yield NOT_APPLICABLE
    elif (
        context.is_draft or auth.type in ("none", "external") or context.answers.secrets_to_replace
    ):
        yield require_answer(context, "credential_storage")
    elif variables := format_names(get_auth_variables(auth)):
        yield quote_contract(context, _(t"It is outside the file, under the name {variables}."))
    else:
        yield quote_contract(
            context, _("It is outside the file, and stored when someone signs in.")
        )


def resolve_base_url_source(context: ReviewContext) -> Statements:
    base_url = format_name(context.contract.base_url, 200)
    if variables := format_names(URL_VARIABLE_PATTERN.findall(context.contract.base_url)):
        text = _(t"It comes from the setting {variables}, whose value this review cannot see.")
        yield quote_contract(context, text)
    elif base_url:
        yield quote_contract(context, _(t"The calls go to {base_url}."))
    if context.is_draft or not base_url:
        yield require_answer(context, "base_url_source")


def resolve_allowed_methods(context: ReviewContext) -> Statements:
    if context.is_draft or not context.is_declared(context.contract, "methods"):
        yield require_answer(context, "call_restriction")
    elif methods := format_names(context.contract.methods, 9):
        yield quote_contract(context, _(t"The contract allows only {methods}."))
    else:
        yield quote_contract(context, _("The contract allows no method."))
    if context.is_read_only:
        return
    if names := format_names(context.unapproved_writes):
        yield quote_contract(context, _(t"Nobody approves {names}."))
    if not context.is_approval_declared:
        yield require_answer(context, "person_approves")
    elif names := format_names(name for name, op in context.writes.items() if op.needs_approval):
        yield quote_contract(context, _(t"A person approves each call of {names}."))


def resolve_pagination(context: ReviewContext) -> Statements:
    names = format_names(name for name, each in context.operations.items() if each.pagination)
    if names and not context.is_draft:
        yield quote_contract(context, _(t"Pages are read one at a time for {names}."))
    elif context.is_enforced:
        yield quote_contract(context, _("No pagination is declared, so each call reads one page."))
    else:
        yield require_answer(context, "pagination")


def resolve_throttling(context: ReviewContext) -> Statements:
    yield from observed.apply_throttling(context, _describe_throttling(context))


def _describe_throttling(context: ReviewContext) -> Statements:
    retry = context.contract.retry
    if context.is_declared(retry, "attempts") and retry.attempts == 1:
        yield quote_contract(context, _("It does not retry."))
    elif context.is_declared(retry, "attempts", "max_wait"):
        attempts, max_wait = format_attempts(retry.attempts), format_duration(retry.max_wait)
        yield quote_contract(
            context, _(t"It makes {attempts}, and waits as asked, up to {max_wait}.")
        )
    else:
        yield _require_retry_policy(context, "on_throttle")


def resolve_server_errors(context: ReviewContext) -> Statements:
    yield from observed.apply_outage(context, _describe_server_errors(context))


def _describe_server_errors(context: ReviewContext) -> Statements:
    retry = context.contract.retry
    if not context.is_declared(retry, "attempts"):
        yield _require_retry_policy(context, "on_server_error")
    elif retry.attempts == 1:
        yield quote_contract(context, _("It does not retry."))
    else:
        attempts = format_attempts(retry.attempts)
        yield quote_contract(context, _(t"It makes {attempts} in all."))
        if context.is_enforced and context.writes:
            yield quote_contract(context, _("A write is sent again only where that is safe."))


def _require_retry_policy(context: ReviewContext, key: str) -> Statement:
    if context.answers.error_handling == "stop" and getattr(context.answers, key) is None:
        return require_answer(context, "error_handling")
    return require_answer(context, key)


def resolve_required_fields(context: ReviewContext) -> Statements:
    checked = [
        format_detail(name, format_names(operation.required))
        for name, operation in context.operations.items()
        if operation.required
    ]
    if names := format_names(checked):
        yield quote_contract(context, _(t"Fields are checked for {names}."))
        if names := format_names(name for name, op in context.reads.items() if not op.required):
            yield quote_contract(context, _(t"No field is checked for {names}."))
    elif context.is_enforced:
        yield quote_contract(context, _("No field is checked."))
    else:
        yield require_answer(context, "on_bad_response")


def resolve_evidence(context: ReviewContext) -> Statements:
    evidence = context.contract.evidence
    if not context.is_declared(evidence, "keep"):
        yield require_answer(context, "log_contents")
    elif names := format_names(evidence.keep, 12):
        yield quote_contract(context, _(t"Of the values that a call sends, it keeps only {names}."))
    else:
        yield quote_contract(context, _("It keeps none of the values that a call sends."))


def resolve_missing_credential(context: ReviewContext) -> Statements:
    text = _("It stops, and sends nothing (exit 41).")
    if context.needs_no_credential:
        yield NOT_APPLICABLE
    else:
        yield _resolve_refusal(context, "on_missing_credential", text)


def resolve_forbidden_method(context: ReviewContext) -> Statements:
    text = _("The call is refused, and is not sent (exit 44).")
    yield _resolve_refusal(context, "call_restriction", text)


def resolve_bad_response(context: ReviewContext) -> Statements:
    text = _("It stops if a required field is missing, or a list is unexpectedly empty (exit 42).")
    statement = _resolve_refusal(context, "on_bad_response", text)
    yield from observed.apply_failures(context, [statement], "false-success", "broken-body")


def resolve_retries_spent(context: ReviewContext) -> Statements:
    text = _("It stops and says so (exit 43, or 47 if a write may have happened).")
    statement = _resolve_refusal(context, "on_retries_spent", text)
    yield from observed.apply_exit_code(context, statement)


def _resolve_refusal(context: ReviewContext, key: str, enforced_text: str) -> Statement:
    """A file cannot say how other code refuses, so only Callsheet's own refusals are known."""
    if context.is_enforced:
        return quote_contract(context, enforced_text)
    return require_answer(context, key)
