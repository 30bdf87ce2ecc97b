"""Build the `Failure` of a request: what happened, and what to do next."""

from typing import Any

from callsheet._core.idempotency_keys import IdempotencyKey
from callsheet._core.response_parser import ParsedResponse
from callsheet._core.result import CallFailed, Exit, Failure, build_call_error
from callsheet._secrets import Redactor
from callsheet.router import Decision, extract_error_message
from callsheet.shrinker import shrink

ERROR_BODY_BUDGET = 2000
DEFAULT_CHECK_ADVICE = "Check first: look the record up with a read, or ask a person."

type AttemptOutcome = ParsedResponse | Exception


def build_rejection_error(
    decision: Decision, outcome: AttemptOutcome, redactor: Redactor
) -> CallFailed:
    """Return the error for an `outcome` that must not be retried."""
    code = Exit.FIX if decision.action == "fix" else Exit.STOP
    message = _describe_outcome(decision, outcome, redactor)
    details = _build_details(outcome, redactor)
    return build_call_error(code, decision.kind, message, decision.advice, **details)


def build_retry_error(
    decision: Decision,
    outcome: AttemptOutcome,
    redactor: Redactor,
    attempt_count: int,
    max_wait: float,
) -> CallFailed:
    """Return the error for a retryable `outcome` once the retry budget does not allow a retry."""
    details = _build_details(outcome, redactor) | {"attempts": attempt_count}
    kind, summary = "retries-spent", f"Gave up after {attempt_count} attempts."
    if attempt_count == 1:
        summary = "Gave up after 1 attempt."
    advice = "Do not retry now. Try again later, and tell a person if it goes on failing."
    if decision.kind == "not-sent":
        advice = "The API was never reached. Check the base URL, the network and any proxy."
    wait = decision.wait if decision.wait is not None else decision.min_wait or None
    if wait is not None:
        details["wait"] = wait
        advice = f"Do not retry now. Try again in {wait:.10g} s or later."
        if wait > max_wait:
            kind = "wait-too-long"
            summary = f"The API asks for a wait of {wait:.10g} s; max_wait is {max_wait:g} s."
    message = " ".join([summary, _describe_outcome(decision, outcome, redactor)])
    return build_call_error(Exit.SPENT, kind, message, advice, **details)


def build_uncertain_failure(
    cause: Failure, key: IdempotencyKey | None, write_id: str | None, how_to_check: str
) -> Failure:
    """Return `cause` as error 47: the caller must first learn that the write may exist.

    `write_id` names the unsettled write, and `how_to_check` is the operation's `if_uncertain`.
    """
    summary = "The write may already have happened."
    advice = ["Do not send it again yet."]
    if how_to_check:
        advice.append(f"Check first: {how_to_check}")
    else:
        advice.append(DEFAULT_CHECK_ADVICE)
    details = cause.details | {"cause": cause.kind}
    if key:
        details["idempotency_key"] = key.value
    if write_id:
        details["write_id"] = write_id
    if key and cause.kind == "key-reused":
        summary = "An earlier write with the same key exists."
        advice.append(
            "If this is really a separate action, give it a new intent, or list the arguments "
            "that identify it under `from`."
        )
    elif key and key.is_derived and cause.kind != "unconfirmed":
        advice.append("Repeating the very same call is safe while the API remembers the key.")
    message = " ".join([summary, cause.message])
    return Failure(int(Exit.UNCERTAIN), "uncertain", message, " ".join(advice), details)


def _describe_outcome(decision: Decision, outcome: AttemptOutcome, redactor: Redactor) -> str:
    reason = decision.reason
    if isinstance(outcome, Exception):
        error_type = type(outcome).__name__  # The error's text can quote a header or a URL.
        return f"{reason} ({error_type})"
    if outcome.unreadable:
        return " ".join([reason, outcome.unreadable])
    api_message = not outcome.is_binary and extract_error_message(redactor.redact(outcome.body))
    sentences = [reason, api_message and f"The API said: {api_message}", outcome.decoding_error]
    return " ".join(sentence for sentence in sentences if sentence)


def _build_details(outcome: AttemptOutcome, redactor: Redactor) -> dict[str, Any]:
    """Redact before shrinking, since truncation could leave part of a secret unrecognised."""
    if isinstance(outcome, Exception) or outcome.body is None or outcome.is_binary:
        return {}
    return {"body": shrink(redactor.redact(outcome.body), ERROR_BODY_BUDGET)}
