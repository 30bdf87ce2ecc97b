"""Validate contract data, and describe each issue without quoting a value, which may be secret."""

import re
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import ErrorDetails

from callsheet._i18n import S_
from callsheet._json_path import KeyPath, get_by_path
from callsheet._json_schema import InvalidSchemaError, JsonSchema, check_schema, is_valid_pattern
from callsheet._text import find_closest_match
from callsheet.contract._auth import validate_security
from callsheet.contract._limits import WILDCARD
from callsheet.contract._model import ContractModel
from callsheet.contract._operation import Operation
from callsheet.contract._review_section import Answers
from callsheet.contract._schemas import (
    COMPOSITION_KEYWORDS,
    DEFINITION_PREFIX,
    build_arguments_schema,
    check_composition,
    find_field_schemas,
    find_field_types,
    get_definition_name,
)
from callsheet.contract._section import get_section_keys

_MAPPING_MESSAGE = S_(
    "Expected keys and values, such as {key: value}, with a space after each colon."
)
_MESSAGES_BY_ERROR_TYPE = {
    "missing": S_("This key is missing."),
    "dict_type": _MAPPING_MESSAGE,
    "model_type": _MAPPING_MESSAGE,
    "model_attributes_type": _MAPPING_MESSAGE,
    "list_type": S_("Expected a list, such as [a, b]."),
    "string_type": S_("Expected text. Put the value in quotes."),
    "float_parsing": S_("Expected a plain number, with no unit or comma."),
    "int_parsing": S_("Expected a whole number, with no unit or comma."),
    "bool_parsing": S_("Expected yes or no."),
    "bool_type": S_("Expected yes or no."),
    "union_tag_not_found": S_("The key 'type' is missing."),
}
_MISPLACED_KEY_MESSAGES = {
    Operation: S_("This key belongs in an operation. Check its indentation."),
    ContractModel: S_("This key belongs at the top level. Check its indentation."),
    Answers: S_("This key belongs under 'review'. Check its indentation."),
}
# pydantic's own messages, as `convert_pydantic_error` words them. They are marked for translation.
_PYDANTIC_MESSAGES = (
    S_("The value must be greater than {limit}."),
    S_("The value must be greater than or equal to {limit}."),
    S_("The value must be less than or equal to {limit}."),
    S_("The value must be a valid integer."),
    S_("The value must be a valid integer, got a number with a fractional part."),
    S_("The value must be a valid number."),
    S_("The value must be a finite number."),
)
_SCHEMA_KEYWORDS = """
    type enum const format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf
    minLength maxLength items prefixItems minItems maxItems uniqueItems contains minContains
    maxContains unevaluatedItems properties required additionalProperties patternProperties
    propertyNames minProperties maxProperties unevaluatedProperties dependentRequired
    dependentSchemas allOf anyOf oneOf not if then else title description default example examples
    deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class ValidationIssue:
    """The key `path` of an invalid value, and a `message` of whole sentences."""

    path: KeyPath
    message: str


def convert_pydantic_error(error: ErrorDetails) -> ValidationIssue:
    """Return pydantic's `error` in the terms of a contract file."""
    path, context = error["loc"], error.get("ctx", {})
    if path[:1] == ("auth",):
        path = ("auth", *path[2:])  # pydantic inserts the auth type into the path.
    if path[:2] == ("auth", "schemes") and len(path) > 3:
        path = (*path[:3], *path[4:])
    # It also inserts the member of a union that it tried, such as `dict[str,any]`.
    path = tuple(key for key in path if "[" not in str(key))
    if error["type"] == "unknown_key":
        message = _describe_unknown_key(context["key"], context["valid_keys"], path)
        return ValidationIssue((*path, context["key"]), message)
    if choices := context.get("expected_tags") or context.get("expected"):
        value = str(context.get("tag", error["input"]))
        if nearest := find_closest_match(value, re.findall(r"'(\w+)'", choices), cutoff=0.5):
            return ValidationIssue(path, S_(t"Expected {choices}. The nearest is '{nearest}'."))
        return ValidationIssue(path, S_(t"Expected {choices}."))
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "The value must")
    message = message if message.endswith(".") else f"{message}."
    return ValidationIssue(path, _MESSAGES_BY_ERROR_TYPE.get(error["type"], message))


def iter_contract_issues(
    contract: ContractModel, authored_data: Mapping[str, Any]
) -> Iterator[ValidationIssue]:
    """Yield the issues in `contract` that involve several sections, or a JSON Schema.

    `authored_data` is the part of the contract that a person wrote. Schemas that a loader
    generated are valid by construction, and are not checked.
    """
    if contract.ping and contract.ping not in contract.operations:
        nearest = find_closest_match(contract.ping, contract.operations)
        yield ValidationIssue(
            ("ping",), S_(t"There is no such operation. The nearest is '{nearest}'.")
        )
    elif contract.ping and contract.operations[contract.ping].is_write:
        yield ValidationIssue(("ping",), S_("This operation is a write. Name a harmless read."))
    yield from _iter_variable_issues(("headers",), contract.headers)
    if authored_data.get("schemas"):
        shared: dict[KeyPath, Any] = {
            ("schemas", name): schema for name, schema in contract.schemas.items()
        }
        if issues := _find_schema_issues(shared, contract):
            yield from issues
            return
        check_composition(contract.schemas, "schemas")
    for name in map(str.strip, authored_data.get("operations") or {}):
        operation, path = contract.operations[name], ("operations", name)
        for key in ("path", "query", "headers"):
            yield from _iter_variable_issues((*path, key), getattr(operation, key))
        schemas: dict[KeyPath, Any] = {
            (*path, "params"): operation.params,
            (*path, "body"): operation.body,
        }
        if schema_issues := _find_schema_issues(schemas, contract):
            yield from schema_issues
        else:
            yield from _iter_argument_issues(path, operation)
            yield from _iter_limit_issues(path, name, contract)
        try:
            validate_security(contract.auth, operation.security)
        except ValueError as error:
            yield ValidationIssue((*path, "security"), str(error))


def _describe_unknown_key(key: Any, valid_keys: Iterable[str], parent_path: KeyPath) -> str:
    """A key that is valid in another section is usually indented wrongly."""
    nearest = find_closest_match(str(key), valid_keys)
    if parent_path[:-1] == ("operations",) and parent_path[-1] in get_section_keys(Operation):
        parent_key = parent_path[-1]
        return S_(
            t"This key is unknown. The nearest valid key is '{nearest}'. "
            t"If '{parent_key}' is part of the operation above it, indent it more."
        )
    for section, message in _MISPLACED_KEY_MESSAGES.items():
        if key in get_section_keys(section) and not find_closest_match(key, valid_keys, cutoff=0.8):
            return message
    return S_(t"This key is unknown. The nearest valid key is '{nearest}'.")


def _iter_variable_issues(path: KeyPath, value: Any) -> Iterator[ValidationIssue]:
    if "${" in str(value):
        yield ValidationIssue(
            path, S_("${NAME} is read only in base_url. Name a secret under 'auth'.")
        )


def _iter_argument_issues(path: KeyPath, operation: Operation) -> Iterator[ValidationIssue]:
    if (operation.params or {}).get("type", "object") != "object":
        yield ValidationIssue(
            (*path, "params", "type"), S_("Expected 'object', with 'properties'.")
        )
    arguments = build_arguments_schema(operation)["properties"]
    for key in operation.send:
        if key not in arguments and not key.startswith("body."):
            message = S_("This is not an argument. List it under 'params'.")
            yield ValidationIssue((*path, "send", key), message)
    for argument_path in operation.idempotency.from_ if operation.idempotency else []:
        if argument_path.partition(".")[0] not in arguments:
            message = S_(t"'{argument_path}' is not an argument. Write a body field as body.NAME.")
            yield ValidationIssue((*path, "idempotency", "from"), message)


def _iter_limit_issues(
    path: KeyPath, name: str, contract: ContractModel
) -> Iterator[ValidationIssue]:
    operation = contract.operations[name]
    for index, limit in enumerate(operation.limits):
        if not limit.field or get_by_path({"body": operation.fixed_body}, limit.field) is not None:
            continue
        if message := _describe_invalid_field(limit.field, contract.schema_for(name)):
            yield ValidationIssue((*path, "limits", index, "field"), message)


def _describe_invalid_field(field: str, schema: JsonSchema) -> str | None:
    """An object that lists no properties may have any. A call without the field is refused."""
    keys = field.split(".")
    for index, key in enumerate(keys):
        parents = find_field_schemas(schema, keys[:index])
        names = [name for parent in parents for name in parent.get("properties", ())]
        if key in names or (index and key == WILDCARD):
            continue
        if index == 0:
            return S_(t"'{field}' is not an argument. Write a body field as body.NAME.")
        if any(parent.get("type") == "array" for parent in parents):
            return S_(
                t"'{field}' passes through a list. Write * for its items, which are added up."
            )
        if names:
            nearest = find_closest_match(key, names)
            return S_(t"The schema has no field '{key}'. The nearest is '{nearest}'.")
    types = find_field_types(schema, field)
    if types and types.isdisjoint({"integer", "number", "string"}):
        return S_(t"The schema says that '{field}' is not a number.")
    return None


def _find_schema_issues(
    schemas: Mapping[KeyPath, Any], contract: ContractModel
) -> list[ValidationIssue]:
    """Check `schemas`, each of which may refer to the `$defs` of the others."""
    schemas = {path: schema for path, schema in schemas.items() if schema}
    local_definitions = [
        schema["$defs"] for schema in schemas.values() if isinstance(schema.get("$defs"), dict)
    ]
    definition_names = ChainMap(contract.schemas, *local_definitions)
    return [
        issue
        for path, schema in schemas.items()
        for issue in _iter_schema_issues(path, schema, definition_names)
    ]


def _iter_schema_issues(
    path: KeyPath, schema: JsonSchema, definition_names: Collection[str]
) -> Iterator[ValidationIssue]:
    try:
        check_schema(schema)
    except InvalidSchemaError as error:
        if error.path[-1:] == ("type",) and error.path[-2:-1] != ("properties",):
            message = S_("Expected string, integer, number, boolean, array, object or null.")
        else:
            message = S_("This is not valid JSON Schema.")
        yield ValidationIssue((*path, *error.path), message)
    else:
        yield from _iter_keyword_issues(path, schema, definition_names)


def _iter_keyword_issues(
    schema_path: KeyPath, schema: Any, definition_names: Collection[str]
) -> Iterator[ValidationIssue]:
    """Find what the metaschema allows. An unknown keyword such as `maximun` enforces nothing."""
    for keyword, value in schema.items() if isinstance(schema, dict) else ():
        path = (*schema_path, keyword)
        if keyword not in _SCHEMA_KEYWORDS and not keyword.startswith(("$", "x-")):
            if nearest := find_closest_match(keyword, _SCHEMA_KEYWORDS, cutoff=0.6):
                message = S_(t"This is not a JSON Schema keyword. The nearest is '{nearest}'.")
            else:
                message = S_("This is not a JSON Schema keyword. A field goes under 'properties'.")
            yield ValidationIssue(path, message)
        elif keyword == "$ref" and get_definition_name(value) not in definition_names:
            message = S_(t"Expected {DEFINITION_PREFIX}NAME, with a name that is under 'schemas'.")
            yield ValidationIssue(path, message)
        elif keyword == "pattern" and not is_valid_pattern(value):
            yield ValidationIssue(path, S_("Expected a regular expression, such as ^A[0-9]+$."))
        elif keyword in ("properties", "$defs"):
            for name, subschema in value.items():
                yield from _iter_keyword_issues((*path, name), subschema, definition_names)
        elif keyword in COMPOSITION_KEYWORDS:
            for index, subschema in enumerate(value):
                yield from _iter_keyword_issues((*path, index), subschema, definition_names)
        elif keyword in ("items", "additionalProperties"):
            yield from _iter_keyword_issues(path, value, definition_names)
