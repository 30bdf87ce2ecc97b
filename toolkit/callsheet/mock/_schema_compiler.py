"""Compile the JSON Schemas of the OpenAPI document to pydantic-core's schemas."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import core_schema


def compile_schema(schema: Mapping[str, Any]) -> core_schema.CoreSchema:
    match schema:
        case {"enum": values}:
            return core_schema.literal_schema(values)
        case {"type": "string"}:
            return core_schema.str_schema(max_length=schema.get("maxLength"))
        case {"type": "integer"}:
            bounds = {key: int(schema[key]) for key in ("minimum", "maximum") if key in schema}
            return core_schema.int_schema(ge=bounds.get("minimum"), le=bounds.get("maximum"))
        case {"type": "number"}:  # The forecast checks its ranges, to report them as Open-Meteo.
            return core_schema.float_schema()
        case {"type": "boolean"}:
            return core_schema.bool_schema()
        case {"type": "array", "items": items}:
            return core_schema.list_schema(compile_schema(items))
        case {"type": "object", "properties": properties}:
            required = schema.get("required", [])
            return core_schema.typed_dict_schema(
                {name: _compile_field(item, name in required) for name, item in properties.items()},
                extra_behavior="ignore" if schema.get("additionalProperties", True) else "forbid",
            )
    return core_schema.any_schema()


def _compile_field(schema: Mapping[str, Any], is_required: bool) -> core_schema.TypedDictField:
    """An optional field with no default may be `null`, which is the same as omitting it."""
    compiled = compile_schema(schema)
    if not is_required:
        if "default" not in schema:
            compiled = core_schema.nullable_schema(compiled)
        compiled = core_schema.with_default_schema(compiled, default=schema.get("default"))
    return core_schema.typed_dict_field(compiled, required=is_required)
