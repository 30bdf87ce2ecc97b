"""Merge the keys that a person wrote over the contract data that a document gives."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from callsheet._http_methods import HTTP_METHODS
from callsheet._i18n import S_
from callsheet._text import find_closest_match
from callsheet.contract._errors import ContractError
from callsheet.contract._loose_json import JsonObject, as_mapping, as_text
from callsheet.contract._openapi.conversion import Conversion, convert_document
from callsheet.contract._openapi.document import Document

_MAX_REPORTED_LINES = 5
_PACKAGE_DIRECTORY = str(Path(__file__).parents[2])


class OpenAPIWarning(UserWarning):
    """Part of a document was left out."""


def expand_openapi_key(data: JsonObject, base_directory: Path | None) -> JsonObject:
    """Return the contract `data` with `openapi` and `include` replaced by their operations.

    The document's path is relative to `base_directory`. Without one, no file is opened.
    """
    if base_directory is None:
        raise ContractError(
            "openapi: " + S_("No file can be read here. Give the document itself instead.")
        )
    if not isinstance(file_name := data["openapi"], str) or "://" in file_name:
        raise ContractError("openapi: " + S_("Expected the name of a file. Nothing is fetched."))
    overlay = {key: value for key, value in data.items() if key != "openapi"}
    return apply_overlay(base_directory / file_name.strip(), overlay)


def apply_overlay(
    source: str | os.PathLike[str] | Mapping[str, Any], overlay: JsonObject
) -> JsonObject:
    """Convert the document `source`, and return its data with the keys of `overlay` applied."""
    document = Document.load(source)
    overlay = {key: value for key, value in overlay.items() if value is not None}
    methods = parse_methods(overlay.get("methods", ["GET"]))
    authored_operations = overlay.get("operations", {})
    conversion = convert_document(
        document,
        include=_split_list(overlay.pop("include", [])),
        methods=methods,
        base_url=overlay.pop("base_url", None),
        auth=overlay.get("auth"),
        encodings={
            name: as_text(as_mapping(entry).get("encoding")).lower()
            for name, entry in as_mapping(authored_operations).items()
        },
    )
    _report_omissions(conversion, document.name)
    data = {key: value for key, value in conversion.data.items() if key != "methods"} | overlay
    if "methods" in overlay:
        data["methods"] = methods
    if isinstance(authored_operations, dict):
        data["operations"] = _merge_operations(conversion.data["operations"], authored_operations)
    if isinstance(schemas := overlay.get("schemas"), dict):
        data["schemas"] = conversion.data.get("schemas", {}) | schemas
    return data


def parse_methods(value: Any) -> list[str]:
    """Return the HTTP methods in `value`, a list or comma-separated text, in upper case."""
    methods = list(dict.fromkeys(method.upper() for method in _split_list(value)))
    for method in methods:
        if method not in HTTP_METHODS:
            nearest = find_closest_match(method, HTTP_METHODS)
            raise ContractError("methods: " + S_(t"A method is unknown. The nearest is {nearest}."))
    return methods


def _merge_operations(converted: JsonObject, authored: JsonObject) -> JsonObject:
    operations = dict(converted)
    for name, entry in authored.items():
        if name in converted and isinstance(entry, dict | None):
            entry = entry or {}
            operations[name] = converted[name] | entry
            for key in ("query", "send"):
                if key in converted[name] and isinstance(entry.get(key), dict):
                    operations[name][key] = converted[name][key] | entry[key]
            _remove_constant_parameters(operations[name])
        elif isinstance(entry, dict | None) and "path" not in as_mapping(entry):
            nearest = find_closest_match(str(name), converted)
            raise ContractError(
                f"operations.{name}: "
                + S_(
                    t"'include' and 'methods' select no such operation. The nearest "
                    t"is '{nearest}'. A new operation needs 'method' and 'path'."
                )
            )
        else:
            operations[name] = entry
    return operations


def _remove_constant_parameters(operation: JsonObject) -> None:
    """Remove each argument whose query key or header the `operation` now fixes."""
    key_header = as_mapping(operation.get("idempotency")).get("header")
    constants = {("query", name) for name in as_mapping(operation.get("query"))}
    constants |= {
        ("header", as_text(name).lower())
        for name in (*as_mapping(operation.get("headers")), key_header)
    }
    params, send = as_mapping(operation.get("params")), as_mapping(operation.get("send"))
    for name in list(as_mapping(params.get("properties"))):
        encoding = as_mapping(send.get(name))
        location = as_text(encoding.get("in", "query"))
        wire_name = as_text(encoding.get("name", name))
        key = location, wire_name.lower() if location == "header" else wire_name
        if key in constants and f"{{{name}}}" not in as_text(operation.get("path")):
            del params["properties"][name]
            send.pop(name, None)
            params["required"] = [other for other in params.get("required", []) if other != name]


def _report_omissions(conversion: Conversion, name: str) -> None:
    """Raise if the contract could make no call, and warn about anything that was left out."""
    lines = [f"Skipped {part}: {reason}" for part, reason in conversion.skipped.items()]
    if "operations" not in conversion.data:
        raise ContractError(
            _format_list(f"{name}: " + S_("No selected operation is supported."), lines)
        )
    if "base_url" not in conversion.data:
        raise ContractError(
            f"{name}: "
            + S_(
                "The document names no server, or only a relative or incomplete one. "
                "Give base_url, such as https://api.example.com."
            )
        )
    if lines := lines + conversion.warnings:
        message = _format_list(f"{name}:", lines)
        warnings.warn(message, OpenAPIWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def _format_list(heading: str, lines: list[str]) -> str:
    if (omitted_count := len(lines) - _MAX_REPORTED_LINES) > 0:
        lines = [*lines[:_MAX_REPORTED_LINES], S_(t"The list omits {omitted_count} more.")]
    return "\n  ".join([heading, *lines])


def _split_list(value: Any) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    return list(map(as_text, items if isinstance(items, list | tuple | set) else [items]))
