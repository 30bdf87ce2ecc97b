"""Convert a document's schemas to JSON Schema 2020-12 that accepts what the API accepts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callsheet._i18n import S_
from callsheet._json_schema import JsonSchema
from callsheet.contract._errors import ContractError
from callsheet.contract._loose_json import (
    JsonObject,
    as_boolean,
    as_list,
    as_mapping,
    as_text,
    is_enabled,
)
from callsheet.contract._names import compute_fingerprint
from callsheet.contract._openapi.alternatives import are_exclusive, summarize_alternative
from callsheet.contract._openapi.document import Document
from callsheet.contract._openapi.keywords import (
    KEYWORD_NORMALIZERS,
    convert_exclusive_bounds,
    make_nullable,
    normalize_enum,
    normalize_pattern,
)
from callsheet.contract._openapi.references import UnsupportedPartError, get_reference_target
from callsheet.contract._schemas import DEFINITION_PREFIX, check_composition

MAX_SCHEMA_DEPTH = 50
MAX_SUBSCHEMAS = 1_000_000
_MAX_VISITED_PARTS = 100
_MAX_EXAMPLE_LENGTH = 100

_SINGLE_APPLICATORS = {"items", "not", "if", "then", "else", "contains", "propertyNames"}
_REMAINDER_APPLICATORS = {"additionalProperties", "unevaluatedProperties", "unevaluatedItems"}
_ARRAY_APPLICATORS = {"allOf", "anyOf", "oneOf", "prefixItems"}
_OBJECT_APPLICATORS = {"properties", "patternProperties", "dependentSchemas"}
_APPLICATORS = (
    _SINGLE_APPLICATORS | _REMAINDER_APPLICATORS | _ARRAY_APPLICATORS | _OBJECT_APPLICATORS
)
_REFERENCE_SIBLINGS = ("$ref", "description", "default", "readOnly", "nullable", "x-nullable")


class SchemaConverter:
    """Converts the schemas of `document` on demand.

    `build_definitions` then returns every schema that their references reach.
    `unchecked_references` maps each reference that accepts any value to the reason.
    """

    def __init__(self, document: Document) -> None:
        self.document = document
        self.unchecked_references: dict[str, str] = {}
        self._definition_names: dict[str, str] = {}
        self._used_names: set[str] = set()
        self._pending: list[tuple[str, Any]] = []
        self._subschema_count = 0
        self._ignores_reference_siblings = document.is_swagger or document.version.startswith("3.0")

    def convert_root(self, source: Any) -> JsonSchema:
        """Convert `source` with its outermost reference inlined, so that its fields are visible."""
        with suppress(UnsupportedPartError):  # `convert_schema` reports the reference.
            if as_mapping(source).keys() <= set(_REFERENCE_SIBLINGS):
                source = self.document.resolve(source)
        return self.convert_schema(source)

    def convert_schema(self, source: Any, depth: int = 0) -> JsonSchema:
        """Convert `source`, which is nested `depth` levels deep. Raises `UnsupportedPartError`."""
        if not isinstance(source, dict):
            return {"not": {}} if source is False else {}
        self._subschema_count += 1
        if depth > MAX_SCHEMA_DEPTH:
            raise UnsupportedPartError(
                S_(t"A schema is nested deeper than the limit of {MAX_SCHEMA_DEPTH} levels.")
            )
        if self._subschema_count > MAX_SUBSCHEMAS:
            name = self.document.name
            raise ContractError(
                f"{name}: "
                + S_(
                    t"The schemas expand past the limit of {MAX_SUBSCHEMAS:,} subschemas. "
                    t"Include fewer operations."
                )
            )
        schema: JsonSchema = {}
        if isinstance(source.get("$ref"), str):
            schema = self._convert_reference(source["$ref"])
            if self._ignores_reference_siblings:
                source = {key: source[key] for key in _REFERENCE_SIBLINGS if key in source}
        for keyword, value in source.items():
            if keyword in KEYWORD_NORMALIZERS:
                value = KEYWORD_NORMALIZERS[keyword](value)
            elif keyword in _APPLICATORS:
                value = self._convert_applicator(keyword, value, depth + 1)
            else:
                continue
            if value is not None:
                schema[keyword] = value
        return self._apply_dialect_rules(schema, source)

    def build_definitions(self) -> dict[str, JsonSchema]:
        """Convert and return the target of each reference that was converted so far."""
        definitions = {}
        while self._pending:
            reference, source = self._pending.pop()
            try:
                definitions[self._definition_names[reference]] = self.convert_schema(source)
            except UnsupportedPartError as error:
                self.unchecked_references[reference] = str(error)
                definitions[self._definition_names[reference]] = {}
        check_composition(definitions, self.document.name)
        return definitions

    def iter_parts(
        self, source: Any, keywords: tuple[str, ...] = ("allOf",)
    ) -> Iterator[JsonObject]:
        """Yield the unconverted schema `source`, and those that it composes with `keywords`."""
        pending = [source]
        for _ in range(_MAX_VISITED_PARTS):
            if not pending:
                return
            try:
                part = self.document.resolve(pending.pop())
            except UnsupportedPartError:
                continue
            yield part
            for keyword in keywords:
                pending += as_list(part.get(keyword))

    def _convert_applicator(self, keyword: str, value: Any, depth: int) -> Any:
        """Convert the subschemas under a `keyword` such as `properties` or `anyOf`."""
        if keyword in _ARRAY_APPLICATORS:
            return [self.convert_schema(each, depth) for each in as_list(value)] or None
        if keyword in _OBJECT_APPLICATORS:
            members = as_mapping(value).items()
            return {str(name): self.convert_schema(each, depth) for name, each in members}
        if isinstance(value, dict):
            return self.convert_schema(value, depth)
        return False if as_boolean(value) is False else None

    def _convert_reference(self, reference: str) -> JsonSchema:
        if reference not in self._definition_names:
            try:
                self.document.resolve({"$ref": reference})  # Rejects a cycle of bare references.
            except UnsupportedPartError as error:
                self.unchecked_references[reference] = str(error)
                return {}
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2])
            while not name or name in self._used_names:
                name += f"_{compute_fingerprint(reference)}"
            self._definition_names[reference] = name
            self._used_names.add(name)
            self._pending.append((reference, get_reference_target(self.document.data, reference)))
        return {"$ref": DEFINITION_PREFIX + self._definition_names[reference]}

    def _apply_dialect_rules(self, schema: JsonSchema, source: JsonObject) -> JsonSchema:
        if "exclusiveMinimum" in source or "exclusiveMaximum" in source:
            convert_exclusive_bounds(schema, source)
        if "enum" in schema:
            normalize_enum(schema)
        if "array" in schema.get("type", ()) and "unevaluatedItems" not in schema:
            schema.setdefault("items", {})  # OpenAI rejects an array schema that has no `items`.
        if "oneOf" in schema:
            self._convert_one_of(schema, source)
        if "required" in schema or "allOf" in schema:
            self._drop_read_only_requirements(schema, source)
        if "patternProperties" in schema and any(
            normalize_pattern(pattern) != pattern for pattern in schema["patternProperties"]
        ):
            for keyword in ("patternProperties", *_REMAINDER_APPLICATORS):
                schema.pop(keyword, None)
        if source.get("type") == "file":
            schema["format"] = "binary"
        example = source.get("example")
        if isinstance(example, str | int) and len(str(example)) < _MAX_EXAMPLE_LENGTH:
            schema["examples"] = [example]
        if is_enabled(source, "nullable") or is_enabled(source, "x-nullable"):
            return make_nullable(schema)
        return schema

    def _convert_one_of(self, schema: JsonSchema, source: JsonObject) -> None:
        """Keep `oneOf` if its alternatives are exclusive, and otherwise replace it with `anyOf`."""
        is_discriminated = self._apply_discriminator(schema["oneOf"], source)
        if not is_discriminated and are_exclusive(source["oneOf"], self.iter_parts):
            return
        if "anyOf" in schema:
            schema.setdefault("allOf", []).append({"anyOf": schema.pop("oneOf")})
        else:
            schema["anyOf"] = schema.pop("oneOf")

    def _apply_discriminator(self, alternatives: list[JsonSchema], source: JsonObject) -> bool:
        """Make the discriminator's value select one of `alternatives`. Return whether it had to."""
        discriminator = as_mapping(source.get("discriminator"))
        if not (property_name := as_text(discriminator.get("propertyName"))):
            return False
        names = [
            as_text(as_mapping(each).get("$ref")).rpartition("/")[2] for each in source["oneOf"]
        ]
        mapped_values: dict[str, list[str]] = {}
        for value, target in as_mapping(discriminator.get("mapping")).items():
            mapped_values.setdefault(as_text(target).rpartition("/")[2], []).append(str(value))
        is_changed = False
        for index, name in enumerate(names):
            summary = summarize_alternative(source["oneOf"][index], self.iter_parts)
            declared = summarize_alternative(summary.properties.get(property_name), self.iter_parts)
            has_own_value = declared.choices is not None and len(declared.choices) == 1
            if not name or has_own_value or "string" not in declared.types:
                continue
            # Without a mapping the value is the schema's name. Documents often get that wrong, so
            # only the values that select another alternative are rejected.
            other_values = [
                value
                for other in dict.fromkeys(names[:_MAX_VISITED_PARTS])
                if other and other != name
                for value in mapped_values.get(other, [other])
            ]
            if name in mapped_values:
                constraint: JsonSchema = {"enum": mapped_values[name]}
            elif other_values:
                constraint = {"not": {"enum": other_values}}
            else:
                continue
            selector = {"properties": {property_name: constraint}}
            alternatives[index] = {"allOf": [alternatives[index], selector]}
            is_changed = True
        return is_changed

    def _drop_read_only_requirements(self, schema: JsonSchema, source: JsonObject) -> None:
        """A required field that is `readOnly` is required only in responses."""
        parts = [part for part in (schema, *schema.get("allOf", ())) if "required" in part]
        if not parts:
            return
        declarations = [as_mapping(part.get("properties")) for part in self.iter_parts(source)]
        for part in parts:
            part["required"] = [
                name
                for name in part["required"]
                if not any(self._is_read_only(each[name]) for each in declarations if name in each)
            ]

    def _is_read_only(self, source: Any) -> bool:
        return any(is_enabled(part, "readOnly") for part in self.iter_parts(source))
