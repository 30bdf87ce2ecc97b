"""Rewrite an error's advice as the exact call that a model should make next.

A small model seldom derives a call from "correct the arguments" or "look the record up".
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from callsheet._core.arguments import parse_arguments
from callsheet._core.failures import DEFAULT_CHECK_ADVICE
from callsheet._core.hiding import FieldHider
from callsheet._core.result import CallFailed
from callsheet._json import format_value, is_number
from callsheet._json_schema import InvalidSchemaError, JsonSchema, SchemaValidator
from callsheet.agent._argument_repair import repair_arguments
from callsheet.agent._catalog import Tool
from callsheet.agent._json_secrets import iter_json_secrets
from callsheet.agent._results import ToolError
from callsheet.contract import Contract, Operation
from callsheet.contract._schemas import attach_definitions
from callsheet.shrinker import compact

_MAX_EXAMPLE_CHARS = 600


class Advice(NamedTuple):
    """The `text` of an error's advice, and the `call` that it quotes."""

    text: str
    call: str


class _NextCall(NamedTuple):
    tool: Tool
    arguments: dict[str, Any]


class Advisor:
    """Names calls of `tools`, whose operations are those of `contract`."""

    def __init__(self, tools: Mapping[str, Tool], contract: Contract | None) -> None:
        self._tools = tools
        self._operations = contract.operations if contract else {}
        self._shared_schemas = contract.schemas if contract else {}

    def build_advice(
        self, tool: Tool, args: Any, error: ToolError, hider: FieldHider | None
    ) -> Advice | None:
        """Return advice for `error`, which a call of `tool` with `args` gave, if a call is known.

        A call with a secret, or with a value that `hider` hides, is not quoted.
        """
        is_invalid = error["kind"] == "invalid-arguments"
        if not is_invalid and DEFAULT_CHECK_ADVICE not in error["advice"]:
            return None
        find_call = self._find_repaired_call if is_invalid else self._find_confirming_read
        try:
            next_call = find_call(tool, tool.resolve_aliases(parse_arguments(args)))
        except CallFailed, InvalidSchemaError:
            return None
        if not next_call or not _is_quotable(next_call.arguments, hider):
            return None
        if not (call := _format_call(next_call)):
            return None
        if is_invalid:
            return Advice(f"Nothing was sent. Call {call} now.", call)
        next_step = f"Call {call} now. If it shows your change, the write succeeded. Then answer."
        return Advice(error["advice"].replace(DEFAULT_CHECK_ADVICE, next_step), call)

    def _find_repaired_call(self, tool: Tool, arguments: dict[str, Any]) -> _NextCall | None:
        if len(compact(arguments)) > _MAX_EXAMPLE_CHARS:
            return None
        repaired = repair_arguments(arguments, self._build_schema(tool))
        return None if repaired is None else _NextCall(tool, repaired)

    def _find_confirming_read(self, write: Tool, arguments: dict[str, Any]) -> _NextCall | None:
        """Return a GET of the path that `write` changed, or of the record that it is a part of."""
        if write.operation is None or not (path := self._operations[write.operation].path):
            return None
        write_operation, body = self._operations[write.operation], arguments.get("body")
        values = (body if isinstance(body, dict) else {}) | arguments
        sent_values = values | write_operation.fixed_body | write_operation.query
        parent_path = path.rpartition("/")[0]  # As in `/orders/{id}/cancel`.
        for read_path in (path, parent_path) if parent_path.endswith("}") else (path,):
            for tool in self._tools.values():
                operation = self._operations.get(tool.operation or "")
                if not operation or (operation.method, operation.path) != ("GET", read_path):
                    continue
                if tool.is_write or _has_conflicting_query(operation, sent_values):
                    continue
                if (read_arguments := self._select_arguments(tool, values)) is not None:
                    return _NextCall(tool, read_arguments)
        return None

    def _select_arguments(self, read: Tool, values: dict[str, Any]) -> dict[str, Any] | None:
        """Return the scalar `values` that `read` accepts, or `None` if it needs others."""
        arguments = {
            name: values[name]
            for name in read.schema["properties"]
            if isinstance(values.get(name), str) or is_number(values.get(name))
        }
        validator = SchemaValidator(self._build_schema(read))
        invalid_names = {each.path[0] for each in validator.iter_violations(arguments) if each.path}
        arguments = {name: value for name, value in arguments.items() if name not in invalid_names}
        return arguments if validator.is_valid(arguments) else None

    def _build_schema(self, tool: Tool) -> JsonSchema:
        return attach_definitions(tool.schema, self._shared_schemas)


def _has_conflicting_query(read: Operation, sent_values: dict[str, Any]) -> bool:
    """A `read` with the constant `kind=public` cannot show a write that sent `kind=private`."""
    return any(
        format_value(sent_values.get(name, value)) != format_value(value)
        for name, value in read.query.items()
    )


def _is_quotable(arguments: dict[str, Any], hider: FieldHider | None) -> bool:
    """Masking is no alternative, since a model would send the mask as the value."""
    return not (any(iter_json_secrets(arguments)) or (hider and hider.has_hidden_value(arguments)))


def _format_call(call: _NextCall) -> str | None:
    aliases = {name: alias for alias, name in call.tool.aliases.items()}
    text = compact({aliases.get(name, name): value for name, value in call.arguments.items()})
    return f"{call.tool.name} with {text}" if len(text) <= _MAX_EXAMPLE_CHARS else None
