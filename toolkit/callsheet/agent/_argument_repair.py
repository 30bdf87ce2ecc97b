"""Correct the form of a model's invalid arguments, as an example for it to send.

Only names, nesting and notation are corrected. No value is invented, and nothing is sent.
"""

from contextlib import suppress
from typing import Any

from callsheet._core.undeclared_fields import DeclaredFields
from callsheet._json import copy_json, format_value, is_number, parse_json
from callsheet._json_schema import JsonSchema, SchemaValidator, Violation
from callsheet._text import split_words

_MAX_REPAIR_COUNT = 20
_WRAPPER_NAMES = ("body", "arguments", "args", "parameters", "params")


def repair_arguments(arguments: dict[str, Any], schema: JsonSchema) -> dict[str, Any] | None:
    """Return a copy of `arguments` that satisfies `schema`, or `None` if that needs a guess."""
    validator, repaired = SchemaValidator(schema), copy_json(arguments)
    for _ in range(_MAX_REPAIR_COUNT):
        if validator.is_valid(repaired):
            # An API ignores an undeclared field, so `dry_run` moved into `body` would still write.
            declared_fields = DeclaredFields([schema], schema.get("$defs", {}))
            is_guess = declared_fields.build_warnings(repaired)
            return None if is_guess or repaired == arguments else repaired
        violations = list(validator.iter_violations(repaired))
        if not any(_repair_violation(repaired, violation) for violation in violations):
            break
    return None


def _repair_violation(arguments: dict[str, Any], violation: Violation) -> bool:
    """Change `arguments` to remove `violation`, and return whether that was possible."""
    if not violation.path:
        return False
    *parent_path, key = violation.path
    parent: Any = arguments
    for step in parent_path:
        parent = parent[step]
    if violation.keyword == "additionalProperties":
        return _move_property(parent, str(key), violation.constraint, is_root=not parent_path)
    if violation.keyword not in ("type", "enum"):
        return False
    if (value := _convert_value(violation)) is not None:
        parent[key] = value
    return value is not None


def _move_property(
    parent: dict[str, Any], name: str, declared_names: list[str], *, is_root: bool
) -> bool:
    """Unwrap or rename the undeclared property `name` of `parent`, or move it into `body`."""
    value = parent[name]
    # A name with other words may mean something else: `amount_euros` is not `amount_cents`.
    spellings = {"".join(split_words(each)): each for each in declared_names}
    declared_name = spellings.get("".join(split_words(name)))
    if is_root and name in _WRAPPER_NAMES and isinstance(value, dict):
        target, properties = parent, value
    elif declared_name:
        target, properties = parent, {declared_name: value}
    elif is_root and "body" in declared_names:
        target, properties = parent.setdefault("body", {}), {name: value}
    else:
        return False
    if not isinstance(target, dict) or target.keys() & properties.keys():
        return False
    del parent[name]
    target.update(properties)
    return True


def _convert_value(violation: Violation) -> Any:
    """Return the same value in the notation that the schema expects, or `None`."""
    value = violation.instance
    if violation.keyword == "enum":
        spelling = format_value(value).strip().casefold()
        matches = [
            each for each in violation.constraint if format_value(each).casefold() == spelling
        ]
        return matches[0] if len(matches) == 1 else None
    if is_number(value) and "string" in violation.constraint:
        return format_value(value)
    if isinstance(value, str):  # Such as "5", "true", or an object that is JSON text.
        with suppress(ValueError, RecursionError):
            parsed = parse_json(value)
            if SchemaValidator({"type": violation.constraint}).is_valid(parsed):
                return parsed
        if "," in value or value.lstrip().startswith("["):  # It may be one item or several.
            return None
    return [value] if "array" in violation.constraint and value is not None else None
