"""Record what a call did, in enough detail to reproduce it, and with no unlisted argument value."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from callsheet._core.caller import ModelCall, current_model_call
from callsheet._core.effects import Flow
from callsheet._core.hiding import FieldHider
from callsheet._core.result import AttemptRecord, CallEvidence, PageRecord
from callsheet._core.write_rules import ApprovedWrite
from callsheet._json_path import get_by_path
from callsheet.contract import Contract, Operation

_MAX_METHOD_CHARS = 10


@dataclass(repr=False)
class CallTrace:
    """Who made one call, and what has happened in it so far."""

    operation: str = ""
    intent: str | None = None
    model_call: ModelCall | None = field(default_factory=current_model_call.get)
    approved: ApprovedWrite | None = None
    """The pending write that this call sends."""
    hider: FieldHider | None = None
    attempts: list[AttemptRecord] = field(default_factory=list)
    pages: list[PageRecord] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    """Of the last response, not yet redacted."""
    replayed: bool = False
    uncertain: bool = False
    """Whether the write may have been applied, with no response that says whether it was."""
    is_accepted: bool = False
    """Whether a response confirmed the write."""
    key_source: str | None = None
    key: str | None = None
    write_id: str | None = None
    """The call's own entry in the journal."""
    unsettled_id: str | None = None
    """The entry to settle, which is an earlier one if this call repeated it."""
    approver: str | None = None
    kept: dict[str, Any] = field(default_factory=dict)
    is_function_started: bool = False
    selected_paths: list[str] = field(default_factory=list)
    """The fields of each record that `read_more` asked for, which shortening must keep."""
    mark_unsettled: Callable[[CallTrace], Flow[None]] | None = None
    """Set once a write is recorded as applied, for when its caller will get no result."""
    metadata: dict[str, Any] | None = None

    @property
    def is_started(self) -> bool:
        """Whether a request was attempted, or a tool's function was called."""
        return bool(self.attempts) or self.is_function_started

    @property
    def target_intent(self) -> str | None:
        """The call's own intent, or else that of the model's tool call that it is a part of."""
        if self.intent is None and self.model_call and self.model_call.intent is not None:
            return str(self.model_call.intent)
        return self.intent


def build_approved_trace(approved: ApprovedWrite) -> CallTrace:
    """Return the trace of the call that sends `approved`, under its original caller's rules."""
    entry, call = approved.entry, approved.call
    model_call = ModelCall(call.model_intent) if entry.caller == "model" else None
    return CallTrace(entry.operation, call.intent, model_call, approved, write_id=entry.id)


def build_evidence(
    contract: Contract,
    auth_variables: tuple[str, ...],
    name: str,
    operation: Operation | None,
    arguments: dict[str, Any],
    trace: CallTrace,
    exit_code: int,
) -> CallEvidence:
    """Return the evidence of a call to `name`. `operation` is `None` if that name is unknown."""
    evidence: CallEvidence = {"contract": contract.name, "operation": name}
    if operation:
        is_generic = operation.allow is not None
        evidence |= {
            "base_url": contract.base_url,
            "auth": contract.auth.type,
            "auth_variables": list(auth_variables),
            "method": operation.method,
            "path": operation.path,
            "arguments": _list_argument_names(arguments, "params" if is_generic else "body"),
            "kept": get_kept_values(contract, arguments, trace.hider),
        }
        if is_generic and "method" in arguments:
            evidence["method"] = str(arguments["method"])[:_MAX_METHOD_CHARS]
        if operation.query:
            evidence["constant_query"] = list(operation.query)
        if operation.pagination:
            evidence["pagination"] = operation.pagination.style
        if trace.key_source:
            evidence["idempotency"] = trace.key_source
    evidence |= {"attempts": trace.attempts, "pages": trace.pages, "exit": exit_code}
    return evidence


def get_kept_values(
    contract: Contract, arguments: dict[str, Any], hider: FieldHider | None
) -> dict[str, Any]:
    """Return the values of `arguments` that `evidence.keep` allows, and `hider` does not hide."""
    if not contract.evidence.keep:
        return {}
    if hider:
        arguments = hider.hide_arguments()
    values = {path: get_by_path(arguments, path) for path in contract.evidence.keep}
    return {path: value for path, value in values.items() if value is not None}


def _list_argument_names(arguments: dict[str, Any], expanded_name: str) -> list[str]:
    """Return the names in `arguments`, with `expanded_name` replaced by its field paths."""
    fields = arguments.get(expanded_name)
    if not fields or not isinstance(fields, dict):
        return list(arguments)
    other_names = [name for name in arguments if name != expanded_name]
    return other_names + [f"{expanded_name}.{name}" for name in fields]
