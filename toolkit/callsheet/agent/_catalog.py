"""The tools of a toolbox: their names, descriptions and argument schemas."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from callsheet._http_methods import IDEMPOTENT_WRITE_METHODS
from callsheet._json_schema import JsonSchema
from callsheet.agent._definitions import Definition, build_argument_aliases, fit_definition
from callsheet.contract import Contract, Operation
from callsheet.contract._names import build_tool_names
from callsheet.contract._schemas import build_arguments_schema
from callsheet.contract._selection import select_by_label

MAX_GUIDE_CHARS = 4000  # In a description. `read_more` returns the rest.
GUIDE_TOKEN = "guide"


@dataclass(frozen=True)
class Tool:
    """One of a contract's operations, a Python function, or `read_more`."""

    name: str
    description: str
    schema: JsonSchema
    is_write: bool = False
    is_idempotent: bool = True
    operation: str | None = None
    bind_arguments: Callable[[dict[str, Any]], Callable[[], Any]] | None = None
    """For a function: converts JSON arguments to Python values, and returns the call to make."""
    is_async: bool = False

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The real name of each argument that the definition shows under another name."""
        return build_argument_aliases(self.schema)

    def resolve_aliases(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return `arguments` under their real names."""
        return {self.aliases.get(name, name): value for name, value in arguments.items()}


READ_MORE = Tool(
    name="read_more",
    description=(
        "Continue an earlier result that was shortened or has a next page. Never the first call."
    ),
    schema={
        "type": "object",
        "properties": {
            "token": {"type": "string", "description": "Copied from that result"},
            "fields": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Names of the fields to get",
            },
            "path": {"type": "string", "description": "A path inside `data`, like /items/0/note"},
            "offset": {"type": "integer", "minimum": 0, "description": "Items or chars to skip"},
        },
        "required": ["token"],
        "additionalProperties": False,
    },
)


def build_operation_tools(
    contract: Contract, include: Sequence[str] | None = None, reserved_names: Iterable[str] = ()
) -> list[Tool]:
    """Build a tool for each operation that `contract` allows and that `include` selects.

    No tool gets one of `reserved_names`.
    """
    operations = {
        name: operation
        for name, operation in contract.operations.items()
        if operation.method in contract.methods
    }
    if include is not None:
        operations = _select_operations(operations, include)
    tool_names = build_tool_names([(name, "api") for name in operations], taken=reserved_names)
    return [
        Tool(
            name=tool_name,
            description=operation.description or f"{operation.method} {operation.path}",
            schema=build_arguments_schema(operation, contract.schemas),
            is_write=operation.is_write,
            is_idempotent=_is_idempotent(operation),
            operation=name,
        )
        for tool_name, (name, operation) in zip(tool_names, operations.items(), strict=True)
    ]


def iter_definitions(
    tools: Iterable[Tool], contract: Contract | None
) -> Iterator[tuple[Tool, Definition]]:
    """Yield each of `tools` with its definition. The first includes the guide of `contract`."""
    shared_schemas = contract.schemas if contract else {}
    guide = format_guide(contract) if contract else ""
    for tool in tools:
        description = f"{tool.description}\n\n{guide}" if guide else tool.description
        yield tool, fit_definition(tool.name, description, tool.schema, shared_schemas)
        guide = ""


def format_guide(contract: Contract) -> str:
    """Return the guide of `contract` for a model, with a token for the rest if it is too long."""
    name, guide = contract.name, contract.guide[:MAX_GUIDE_CHARS]
    if not contract.guide.strip():
        return ""
    if len(contract.guide) <= MAX_GUIDE_CHARS:
        return f"Guide to {name}. Read it before you call any of its tools:\n{guide}"
    arguments = f'{{"token":"{GUIDE_TOKEN}","offset":{MAX_GUIDE_CHARS}}}'
    return (
        f"Guide to {name}. Read it before you call any of its tools "
        f"(for its end, call read_more with {arguments}):\n{guide}"
    )


def _select_operations(
    operations: Mapping[str, Operation], include: Sequence[str]
) -> dict[str, Operation]:
    """Return the `operations` that the entries of `include` select, in the entries' order."""
    tags = {name: operation.tags for name, operation in operations.items()}
    names: list[str] = []
    for entry in [include] if isinstance(include, str) else include:
        # An operation's name selects only that operation, even if it is also a tag.
        names += [entry] if entry in operations else select_by_label(tags, [entry])
    return {name: operations[name] for name in names}


def _is_idempotent(operation: Operation) -> bool:
    has_derived_key = bool(operation.idempotency and operation.idempotency.from_)
    return not operation.is_write or operation.method in IDEMPOTENT_WRITE_METHODS or has_derived_key
