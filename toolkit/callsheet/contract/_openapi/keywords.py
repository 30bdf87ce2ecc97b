"""Normalise the JSON Schema keywords that contain no subschema.

A keyword that cannot be repaired is omitted, so a schema may accept more than the API, never less.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from callsheet._i18n import S_
from callsheet._json import Number, dump_json, is_number, parse_json, to_decimal
from callsheet._json_schema import JsonSchema, is_valid_pattern
from callsheet.contract._loose_json import (
    JsonObject,
    as_boolean,
    as_description,
    as_list,
    is_enabled,
)
from callsheet.contract._openapi.references import UnsupportedPartError

MAX_PATTERN_LENGTH = 5_000

_JSON_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_TYPE_ALIASES = {name: name for name in _JSON_TYPES} | {"file": "string", "int": "integer"}


def normalize_pattern(value: Any) -> str | None:
    """Return the pattern `value` if the validator can compile it. Documents use many dialects."""
    if not isinstance(value, str) or len(value) > MAX_PATTERN_LENGTH:
        return None
    if value.startswith("/^") or value.endswith("$/"):  # A JavaScript literal.
        if value[0] != value[-1]:
            return None
        value = value[1:-1]
    return value if is_valid_pattern(value) else None


def convert_exclusive_bounds(schema: JsonSchema, source: JsonObject) -> None:
    """Before OpenAPI 3.1, `exclusiveMinimum: true` in `source` made `minimum` exclusive."""
    for inclusive, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if is_enabled(source, exclusive) and inclusive in schema:
            schema[exclusive] = schema.pop(inclusive)


def normalize_enum(schema: JsonSchema) -> None:
    """Make the `enum` of `schema` unique, and consistent with its `type`."""
    schema_type, choices = schema.get("type"), schema["enum"]
    if schema_type == "string":
        choices = [
            dump_json(choice) if isinstance(choice, int | float | Decimal) else choice
            for choice in choices
        ]
    elif schema_type in ("integer", "number", "boolean") and isinstance(choices[0], str):
        try:
            choices = [parse_json(each) if isinstance(each, str) else each for each in choices]
        except ValueError, RecursionError:
            del schema["type"]
    unique: dict[object, Any] = {}
    for choice in choices:
        unique.setdefault(get_equality_key(choice), choice)
    schema["enum"] = list(unique.values())
    if schema_type == "array" and not any(isinstance(choice, list) for choice in choices):
        schema["items"] = {"enum": schema.pop("enum")} | (schema.get("items") or {})


def get_equality_key(value: Any) -> object:
    """Return a hashable key that is equal for equal JSON values: 1 is 1.0, and is not `true`."""
    if isinstance(value, str):
        return value
    return to_decimal(value) if is_number(value) else (dump_json(value, sort_keys=True),)


def make_nullable(schema: JsonSchema) -> JsonSchema:
    """Return the JSON Schema equivalent of `schema` with `nullable: true`."""
    if not schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "not", "const")):
        annotations = {key: schema.pop(key) for key in ("description", "readOnly") if key in schema}
        alternatives = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
        return annotations | {"anyOf": [*alternatives, {"type": "null"}]}
    if schema_type := schema.get("type"):
        schema["type"] = list(dict.fromkeys([*(as_list(schema_type) or [schema_type]), "null"]))
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    return schema


def normalize_type(value: Any) -> str | list[str] | None:
    """Return the JSON Schema type or types that `value` names, or `None` if one is unknown."""
    if isinstance(value, str):
        return _TYPE_ALIASES.get(value.lower())
    names = [_TYPE_ALIASES.get("null" if name is None else str(name)) for name in as_list(value)]
    return None if None in names else list(dict.fromkeys(filter(None, names))) or None


def copy_as_json(value: Any) -> Any:
    """Return a copy of `value` with only JSON's types. PyYAML's output may contain dates."""
    if isinstance(value, str | int):
        return value
    try:
        return parse_json(dump_json(value, default=_format_unknown_type))
    except ValueError:
        return str(value)  # Infinity or NaN.
    except TypeError, RecursionError:
        raise UnsupportedPartError(S_("A default or an enum value is not a JSON value.")) from None


def _format_unknown_type(value: Any) -> str:
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def _normalize_number(value: Any) -> Number | None:
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?", value):
        value = parse_json(value)  # Some generators quote every number.
    if type(value) is int or (is_number(value) and to_decimal(value).is_finite()):
        number: Number = value
        return number
    return None


def _normalize_count(value: Any) -> int | None:
    number = _normalize_number(value)
    return int(number) if number is not None and 0 <= number < 2**63 else None


def _normalize_divisor(value: Any) -> Number | None:
    number = _normalize_number(value)
    return number if number and number > 0 else None


def _normalize_string(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _normalize_names(value: Any) -> list[str] | None:
    return list(dict.fromkeys(str(name) for name in as_list(value))) or None


def _normalize_dependencies(value: Any) -> dict[str, list[str]] | None:
    if not isinstance(value, dict):
        return None
    return {str(name): _normalize_names(names) or [] for name, names in value.items()}


KEYWORD_NORMALIZERS: dict[str, Callable[[Any], Any]] = {
    "type": normalize_type,
    "description": lambda value: as_description(value) or None,
    "enum": lambda value: [copy_as_json(choice) for choice in as_list(value)] or None,
    "required": _normalize_names,
    "pattern": normalize_pattern,
    "default": copy_as_json,
    "const": copy_as_json,
    "multipleOf": _normalize_divisor,
    "dependentRequired": _normalize_dependencies,
    **dict.fromkeys(("title", "format", "contentEncoding", "contentMediaType"), _normalize_string),
    **dict.fromkeys(
        ("uniqueItems", "readOnly", "deprecated"), lambda value: as_boolean(value) or None
    ),
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _normalize_number
    ),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _normalize_count),
    **dict.fromkeys(
        ("minProperties", "maxProperties", "minContains", "maxContains"), _normalize_count
    ),
}
"""For each keyword, a function that returns its normalised value, or `None` to omit it."""
