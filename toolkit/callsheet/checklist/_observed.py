"""What a drill's observations mean for the answers and the findings of one contract."""

from collections.abc import Iterable, Iterator

from callsheet._drill_report import CheckName, FaultName
from callsheet._i18n import N_, _, join_sentences
from callsheet.checklist._context import ReviewContext
from callsheet.checklist._drill import is_token_request
from callsheet.checklist._formatting import format_attempts, format_names
from callsheet.checklist._statements import Statement

MAX_LISTED_FAILURES = 3

_PARTIAL_COVERAGE = N_("That says nothing of any other call.")


def describe_failures(
    context: ReviewContext, check: CheckName, fault: FaultName | None = None
) -> list[str]:
    """Return sentences about the calls that failed `check`, under `fault` if that is given."""
    messages = context.observations.list_failures(check, fault)
    if (omitted_count := len(messages) - MAX_LISTED_FAILURES) > 0:
        return [*messages[:MAX_LISTED_FAILURES], _(t"Other calls that failed: {omitted_count}.")]
    return messages


def apply_failures(
    context: ReviewContext,
    statements: Iterable[Statement],
    check: CheckName,
    fault: FaultName | None = None,
) -> list[Statement]:
    """Return `statements`, or what overrides them if a call failed `check`."""
    if not (failures := join_sentences(*describe_failures(context, check, fault))):
        return list(statements)
    return _override_statements(statements, _(t"A drill found a fault. {failures}"))


def apply_throttling(context: ReviewContext, statements: Iterable[Statement]) -> list[Statement]:
    names = format_names(_list_passed_calls(context, "retry-after", "429"))
    text = _(t"In a drill, no retry of {names} came before the API allowed it.")
    return _apply_check(context, list(statements), "retry-after", "429", text)


def apply_outage(context: ReviewContext, statements: Iterable[Statement]) -> list[Statement]:
    names = format_names(_list_passed_calls(context, "unbounded-retries", "outage"))
    attempts = format_attempts(context.observations.max_outage_attempts)
    text = _(t"In a drill's outage, it stopped after at most {attempts} at {names}.")
    return _apply_check(context, list(statements), "unbounded-retries", "outage", text)


def apply_lost_response(context: ReviewContext, statements: Iterable[Statement]) -> list[Statement]:
    """A pass closes nothing: the traffic does not show what the API does with a repeat."""
    names = format_names(_list_passed_calls(context, "duplicate-write", "lost-response"))
    text = _(
        t"In a drill, a lost response led to no unsafe repeat of {names}. That does not show "
        t"that the API recognises a repeat."
    )
    return apply_failures(context, _append_note(statements, names and text), "duplicate-write")


def apply_exit_code(context: ReviewContext, statement: Statement) -> list[Statement]:
    """A pass closes nothing: the traffic does not show what the customer is told."""
    names = format_names(_list_passed_calls(context, "false-success", "outage"))
    text = _(
        t"In a drill, it did not claim success after an outage at {names}. That does not show "
        t"what the customer is told."
    )
    return apply_failures(context, _append_note([statement], names and text), "false-success")


def list_observed_calls(context: ReviewContext) -> Iterator[Statement]:
    if names := format_names(call.operation or call.label for call in context.observations.calls):
        yield Statement(_(t"A drill saw {names}."), None)


def find_unlisted_calls(context: ReviewContext) -> list[str]:
    """An unlisted read is no fault if nobody said that the list of calls is complete."""
    calls = context.observations.calls if context.contract.operations else []
    return [
        call.label
        for call in calls
        if call.operation not in context.operations
        and (call.record["write"] or context.lists_all_calls)
        and not is_token_request(call, context.contract)
    ]


def find_unrelated_drill(context: ReviewContext) -> list[str]:
    names = format_names(call.label for call in context.observations.unrelated_calls)
    return (
        [_(t"The drill saw {names}. No reviewed call has such a method and path.")] if names else []
    )


def find_drill_contradictions(context: ReviewContext) -> Iterator[str]:
    writes = context.observations.writes
    if context.is_declared_read_only and (names := format_names(call.label for call in writes)):
        yield _(t"“The feature only reads” contradicts a drill, which saw these writes: {names}.")
    listed = [(call.operation, call) for call in writes if call.operation and not call.is_ambiguous]
    if names := format_names(name for name, _call in listed if name in context.reads):
        yield (
            _(
                t"These reads were writes in a drill: {names}. If they change nothing, drill again "
                t"with --read."
            )
        )
    keyed = {name for name, operation in context.writes.items() if operation.idempotency}
    unkeyed = (name for name, call in listed if name in keyed and not call.record["keyed"])
    if names := format_names(unkeyed):
        yield (
            _(
                t"The contract has an idempotency key for {names}, but a drill saw none. If the "
                t"key has an unusual name, drill again with --key."
            )
        )


def _apply_check(
    context: ReviewContext,
    statements: list[Statement],
    check: CheckName,
    fault: FaultName,
    pass_text: str,
) -> list[Statement]:
    """A pass replaces `statements` only if every call of the feature passed `check`."""
    passed = _list_passed_calls(context, check, fault)
    if not passed or context.observations.list_failures(check):
        return apply_failures(context, statements, check)
    is_list_complete = (
        context.lists_all_calls
        and context.answers.only_these_calls is not False
        and not (context.contract.skipped or find_unlisted_calls(context))
        and all(operation.allow is None for operation in context.operations.values())
    )
    if is_list_complete and context.operations.keys() <= set(passed):
        return _override_statements(statements, pass_text)
    return [*statements, Statement(pass_text, None), Statement(_(_PARTIAL_COVERAGE), None)]


def _list_passed_calls(context: ReviewContext, check: CheckName, fault: FaultName) -> list[str]:
    """Return the operations, or unlisted calls, that passed `check` whenever they had `fault`."""
    results: dict[str, bool] = {}
    for call in context.observations.calls:
        if any(run["fault"] == fault for run in call.runs):
            name = call.operation or call.label
            results[name] = results.get(name, True) and call.has_passed(check, fault)
    return [name for name, has_passed in results.items() if has_passed]


def _append_note(statements: Iterable[Statement], text: str) -> list[Statement]:
    return [*statements, Statement(text, None)] if text else list(statements)


def _override_statements(statements: Iterable[Statement], text: str) -> list[Statement]:
    """Replace `statements` with the observation `text`. Their keys stay editable in the form."""
    optional = [Statement("", None, each.keys) for each in statements if each.keys]
    return [Statement(text, "observed", is_decisive=True), *optional]
