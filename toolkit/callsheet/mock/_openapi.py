"""The OpenAPI document, and request validation compiled from its schemas.

`_openapi.json` is the one definition of each documented operation's parameters and body.
"""

import json
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic_core import SchemaValidator

type JsonSchema = Mapping[str, Any]


class ObjectValidator:
    """Validates a JSON object against `schema`. Unless `strict`, it converts text to numbers."""

    def __init__(self, schema: JsonSchema, *, strict: bool) -> None:
        self._schema = schema
        self._strict = strict

    def validate(self, value: object) -> tuple[dict[str, Any], dict[str, str]]:
        """Return `value` with its defaults filled in, and a message for each invalid field."""
        # Imported here: a browser downloads 1.4 MB for it, and Python 3.14 has no lazy imports.
        from pydantic_core import ValidationError

        try:
            return self._validator.validate_python(value, strict=self._strict), {}
        except ValidationError as error:
            return {}, {
                ".".join(map(str, details["loc"])) or "body": details["msg"]
                for details in error.errors()
            }

    @cached_property
    def _validator(self) -> SchemaValidator:
        from pydantic_core import SchemaValidator

        from callsheet.mock._schema_compiler import compile_schema

        return SchemaValidator(compile_schema(self._schema))


@cache
def load_document() -> dict[str, Any]:
    """Return the OpenAPI document, without `servers`."""
    document: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return document


def get_parameter_schema(method: str, path: str) -> JsonSchema | None:
    """Return an object schema of the operation's query and header parameters, if it has any."""
    parameters = [
        parameter
        for parameter in _get_operation(method, path).get("parameters", [])
        if parameter["in"] != "path"
    ]
    if not parameters:
        return None
    return {
        "type": "object",
        "properties": {parameter["name"]: parameter["schema"] for parameter in parameters},
        "required": [parameter["name"] for parameter in parameters if parameter["required"]],
    }


def get_body_schema(method: str, path: str) -> JsonSchema | None:
    """Return the schema of the operation's JSON body, if it has one."""
    if request_body := _get_operation(method, path).get("requestBody"):
        name = request_body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        schema: JsonSchema = load_document()["components"]["schemas"][name]
        return schema
    return None


def build_object_schema(*, allow_extra: bool = True, **properties: JsonSchema) -> JsonSchema:
    """Return the body schema of an undocumented endpoint. A property needs a value or a default."""
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name, schema in properties.items() if "default" not in schema],
        "additionalProperties": allow_extra,
    }


def _get_operation(method: str, path: str) -> Mapping[str, Any]:
    operation: Mapping[str, Any] = load_document()["paths"].get(path, {}).get(method.lower(), {})
    return operation
