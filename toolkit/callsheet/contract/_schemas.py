"""Build the JSON Schema of an operation's arguments, and follow references to shared schemas."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from callsheet._http_methods import BODY_METHODS
from callsheet._i18n import S_
from callsheet._json_path import parse_pointer
from callsheet._json_schema import JsonSchema
from callsheet.contract._errors import ContractError
from callsheet.contract._limits import WILDCARD
from callsheet.contract._operation import Operation
from callsheet.contract._permissions import GENERIC_ARGUMENTS_SCHEMA

DEFINITION_PREFIX = "#/$defs/"
COMPOSITION_KEYWORDS = ("allOf", "anyOf", "oneOf")
MAX_REFERENCE_CHAIN = 100
MAX_COMPOSED_SCHEMAS = 100_000

type Definitions = Mapping[str, JsonSchema]

FILE_OBJECT_SCHEMA: JsonSchema = {
    "type": "object",
    "properties": {
        "base64": {"type": "string", "description": "The file's bytes, in base64"},
        "text": {"type": "string", "description": "The file's text, instead of base64"},
        "filename": {"type": "string", "description": "A label only; no file is opened"},
        "content_type": {"type": "string"},
    },
    "additionalProperties": False,
}
_FILE_TEXT_SCHEMA = {"type": "string", "description": "The file's text, never a path"}
_NO_DEFINITIONS: Definitions = MappingProxyType({})
_MAX_FILE_SCHEMA_DEPTH = 6


def build_arguments_schema(
    operation: Operation, definitions: Definitions = _NO_DEFINITIONS
) -> JsonSchema:
    """Return the placeholders, parameters and `body` of `operation` as one closed object.

    `definitions` are the contract's shared schemas, in which file fields may be declared.
    """
    params = GENERIC_ARGUMENTS_SCHEMA if operation.allow is not None else operation.params or {}
    path_arguments = list(operation.placeholders.values())
    properties: JsonSchema = {name: {"type": ["string", "integer"]} for name in path_arguments}
    properties |= params.get("properties", {})
    required = [*path_arguments, *params.get("required", [])]
    if (body := _build_body_schema(operation, definitions)) is not None:
        properties["body"] = body
        if _is_body_required(operation, body):
            required.append("body")
    schema = {"type": "object", "additionalProperties": False} | params
    schema["properties"] = {name: {} for name in required} | properties
    if required:
        schema["required"] = list(dict.fromkeys(required))
    if body and "$defs" in body:
        schema["$defs"] = body["$defs"] | schema.get("$defs", {})
    return schema


def get_file_fields(operation: Operation) -> list[str]:
    """Return the names of the body fields that `operation` sends as file parts."""
    if operation.encoding != "multipart":
        return []
    return [
        key.removeprefix("body.")
        for key, encoding in operation.send.items()
        if encoding.style == "file"
    ]


def attach_definitions(schema: JsonSchema, definitions: Definitions) -> JsonSchema:
    """Return `schema` with each of the `definitions` that it can reach under `$defs`."""
    reachable: JsonSchema = dict(schema.get("$defs", {}))
    pending = list(_iter_referenced_names(schema)) if definitions else []
    while pending:
        name = pending.pop()
        if name in definitions and name not in reachable:
            reachable[name] = definitions[name]
            pending.extend(_iter_referenced_names(definitions[name]))
    return schema | {"$defs": reachable} if reachable else schema


def get_definition_name(reference: Any) -> str:
    """Return `Order` for `#/$defs/Order/properties/id`, and "" for any other kind of reference."""
    if not (isinstance(reference, str) and reference.startswith(DEFINITION_PREFIX)):
        return ""
    return reference.removeprefix(DEFINITION_PREFIX).partition("/")[0]


def resolve_definition(reference: Any, definitions: Definitions) -> JsonSchema:
    """Return the schema in `definitions` that `reference` points to, or an empty schema."""
    if not get_definition_name(reference):
        return {}
    schema: Any = definitions
    try:
        for key in parse_pointer(reference.removeprefix(DEFINITION_PREFIX)):
            schema = schema[int(key) if isinstance(schema, list) else key]
    except LookupError, TypeError, ValueError:
        return {}
    return schema if isinstance(schema, dict) else {}


def find_field_schemas(schema: JsonSchema, keys: list[str]) -> list[JsonSchema]:
    """Return each part of the self-contained `schema` that applies at the path `keys`."""
    schemas: list[Any] = [schema]
    for key in keys:
        schemas = [
            child
            for parent in _list_applied_schemas(schemas, schema.get("$defs", {}))
            for child in _list_child_schemas(parent, key)
        ]
    return _list_applied_schemas(schemas, schema.get("$defs", {}))


def find_field_types(schema: JsonSchema, path: str) -> set[str]:
    """Return the types that the self-contained `schema` declares at the dotted `path`."""
    types = [each.get("type", []) for each in find_field_schemas(schema, path.split("."))]
    return {name for each in types for name in ([each] if isinstance(each, str) else each)}


def check_composition(definitions: Definitions, source_name: str) -> None:
    """Reject `definitions` that would overflow the validator's stack or take exponential time."""
    measurements: dict[str, tuple[int, int]] = {}

    def measure_schema(name: str, depth: int) -> tuple[int, int]:
        """Return the longest chain from `name`, and the number of schemas applied to one value."""
        if name not in measurements and depth <= MAX_REFERENCE_CHAIN:
            measurements[name] = 0, 1  # A cycle is followed once.
            children = [
                measure_schema(child, depth + 1)
                for child in _iter_applied_names(definitions.get(name))
            ]
            measurements[name] = (
                max((length + 1 for length, _ in children), default=0),
                1 + sum(count for _, count in children),
            )
        chain_length, schema_count = measurements.get(name, (depth, 1))
        if chain_length > MAX_REFERENCE_CHAIN or schema_count > MAX_COMPOSED_SCHEMAS:
            raise ContractError(
                f"{source_name}: "
                + S_(
                    t"The schema {name} is composed of other schemas past the limit of "
                    t"{MAX_REFERENCE_CHAIN} in a chain, or {MAX_COMPOSED_SCHEMAS:,} in total."
                )
            )
        return chain_length, schema_count

    for name in definitions:
        measure_schema(name, 0)


def _list_applied_schemas(schemas: list[Any], definitions: Definitions) -> list[JsonSchema]:
    """Return `schemas`, with the targets of their references and their alternatives."""
    pending, applied = list(schemas), {}
    while pending:
        if isinstance(schema := pending.pop(), dict) and id(schema) not in applied:
            applied[id(schema)] = schema
            pending += [each for key in COMPOSITION_KEYWORDS for each in schema.get(key, ())]
            if "$ref" in schema:
                pending.append(resolve_definition(schema["$ref"], definitions))
    return list(applied.values())


def _list_child_schemas(schema: JsonSchema, key: str) -> list[Any]:
    properties = schema.get("properties", {})
    if key == WILDCARD:
        return [schema.get("items"), schema.get("additionalProperties"), *properties.values()]
    return [properties.get(key)]


def _iter_referenced_names(schema: Any) -> Iterator[str]:
    """Yield the name in each reference that `schema` contains, without following it."""
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            if name := get_definition_name(node.get("$ref")):
                yield name
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)


def _iter_applied_names(schema: Any) -> Iterator[str]:
    """Yield the definitions that `schema` applies to the value itself, not to its children."""
    if not isinstance(schema, dict):
        return
    if name := get_definition_name(schema.get("$ref")):
        yield name
    subschemas = [schema.get(keyword) for keyword in ("not", "if", "then", "else")]
    subschemas += [each for keyword in COMPOSITION_KEYWORDS for each in schema.get(keyword, ())]
    for subschema in [*subschemas, *schema.get("dependentSchemas", {}).values()]:
        yield from _iter_applied_names(subschema)


def _build_body_schema(operation: Operation, definitions: Definitions) -> JsonSchema | None:
    """Return the schema of the argument `body`, or `None` if there is no such argument."""
    body = operation.body
    if body is None and operation.method in BODY_METHODS and not operation.fixed_body:
        body = {"type": "string" if operation.encoding in ("text", "binary") else "object"}
    if body is None or body is False:
        return None
    if operation.encoding == "binary":
        return _build_file_schema(body)
    if operation.fixed_body and "required" in body:
        required = [name for name in body["required"] if name not in operation.fixed_body]
        body = body | {"required": required}
    if file_fields := get_file_fields(operation):
        body = dict(_allow_files(body, file_fields, {**definitions, **body.get("$defs", {})}))
    return body


def _allow_files(
    schema: Any, field_names: list[str] | None, definitions: Definitions, depth: int = 0
) -> Any:
    """Return `schema` with a file object allowed wherever a file's string is.

    `field_names` are the file fields of the object `schema`, or `None` if `schema` is such a field.
    """
    if not isinstance(schema, dict) or depth > _MAX_FILE_SCHEMA_DEPTH:
        return schema
    if "$ref" in schema:
        siblings = {key: value for key, value in schema.items() if key != "$ref"}
        target = resolve_definition(schema["$ref"], definitions)
        if not target:
            return schema
        if siblings.keys() <= {"description", "$defs"}:
            return _allow_files(target | siblings, field_names, definitions, depth + 1)
        schema = siblings | {"allOf": [target, *siblings.get("allOf", ())]}
    composed = {
        keyword: [
            _allow_files(each, field_names, definitions, depth + 1) for each in schema[keyword]
        ]
        for keyword in COMPOSITION_KEYWORDS
        if keyword in schema
    }
    schema = schema | composed
    if field_names is not None:
        fields = schema.get("properties", {})
        files = {
            name: _allow_files(fields[name], None, definitions)
            for name in field_names
            if name in fields
        }
        return schema | {"properties": fields | files} if files else schema
    if "items" in schema:
        return schema | {"items": _allow_files(schema["items"], None, definitions, depth + 1)}
    return _build_file_schema(schema) if "string" in schema.get("type", ()) else schema


def _build_file_schema(declared: JsonSchema) -> JsonSchema:
    alternatives = [FILE_OBJECT_SCHEMA, _FILE_TEXT_SCHEMA]
    if "null" in declared.get("type", ()):
        alternatives.append({"type": "null"})
    annotations = {key: declared[key] for key in ("description", "deprecated") if key in declared}
    return annotations | {"anyOf": alternatives}


def _is_body_required(operation: Operation, body: JsonSchema) -> bool:
    if operation.body_required is None:
        return bool(body.get("required"))
    return operation.body_required
