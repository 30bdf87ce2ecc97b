"""`Contract`, and the functions that build one from a file, text or plain data."""

__lazy_modules__ = [
    "callsheet._yaml.reader",
    "callsheet.contract._openapi.overlay",
    "callsheet.contract._source_directory",
]

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from callsheet._i18n import S_
from callsheet._json_path import KeyPath, format_dotted_path
from callsheet._yaml.reader import find_key_lines
from callsheet.contract._documents import decode_document, parse_document, read_bytes
from callsheet.contract._errors import ContractError
from callsheet.contract._model import ContractModel
from callsheet.contract._openapi.overlay import apply_overlay, expand_openapi_key
from callsheet.contract._review_fields import Number
from callsheet.contract._review_section import ANSWER_FIELDS
from callsheet.contract._source_directory import build_source_contract, is_source_config
from callsheet.contract._validation import (
    ValidationIssue,
    convert_pydantic_error,
    iter_contract_issues,
)

_MAX_REPORTED_ISSUES = 10


class Contract(ContractModel):
    """The rules of an API's calls. Create one with `load`, `parse` or `from_openapi`."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Contract:
        """Read the YAML file, JSON file or source directory at `path`.

        Raises `ContractError`, with the line of each invalid key.
        """
        file = Path(path) / "config.json" if Path(path).is_dir() else Path(path)
        content = read_bytes(file)
        data = parse_contract_data(content, str(file))
        return build_contract(data, name=str(file), content=content, base_directory=file.parent)

    @classmethod
    def parse(cls, source: str | Mapping[str, Any]) -> Contract:
        """Read a contract from `source`, which is YAML text, JSON text or a mapping.

        A file that its `openapi` key names is relative to the working directory.
        """
        if isinstance(source, str):
            data = parse_contract_data(source, "contract")
            return build_contract(data, content=source, base_directory=Path())
        return build_contract(dict(source), base_directory=Path())

    @classmethod
    def from_openapi(
        cls,
        document: str | os.PathLike[str] | Mapping[str, Any],
        *,
        include: Sequence[str],
        methods: Sequence[str] = ("GET",),
        base_url: str | None = None,
        auth: Mapping[str, Any] | None = None,
    ) -> Contract:
        """Convert operations of an OpenAPI or Swagger document.

        Args:
            document: The path of a JSON or YAML file, or the parsed document.
            include: The operation ids, tags or globs to convert.
            methods: The HTTP methods to allow.
            base_url: Replaces the document's server.
            auth: Replaces the document's security schemes.
        """
        overlay = {"include": include, "methods": methods, "base_url": base_url, "auth": auth}
        # A document does not state most of what a review asks, so the review needs the origin.
        overlay["review"] = {"drafted_from": "openapi", "only_these_calls": True}
        name = "document" if isinstance(document, Mapping) else str(document)
        return build_contract(apply_overlay(document, overlay), name=name, converted=True)


def parse_contract_data(content: bytes | str, name: str) -> Any:
    """Parse the contract text `content` without validating it. `name` identifies it in errors."""
    return parse_document(content, name, strict=True, is_verbatim=_is_verbatim)


def build_contract(
    data: Any,
    *,
    name: str = "contract",
    content: bytes | str = "",
    base_directory: Path | None = None,
    converted: bool = False,
) -> Contract:
    """Validate the plain `data` of a contract, or of a source directory's config.json.

    Args:
        data: The parsed file.
        name: Identifies the file in errors.
        content: The file's text, for line numbers in errors.
        base_directory: The directory of the files that `data` names. Without it, none is opened.
        converted: A loader generated `data`, so it is not checked for typing errors.
    """
    if not isinstance(data, dict):
        raise ContractError(
            f"{name}: " + S_("Expected keys such as 'name:', 'base_url:' and 'operations:'.")
        )
    if "type" in data and is_source_config(data):  # The first test avoids the import.
        return build_source_contract(Contract, data, name, base_directory)
    if "swagger" in data or ("openapi" in data and "info" in data):
        raise ContractError(
            f"{name}: "
            + S_("This is an OpenAPI document, not a contract. `callsheet draft` converts it.")
        )
    if "item" in data and "info" in data:
        raise ContractError(
            f"{name}: "
            + S_("This is a Postman collection, not a contract. `callsheet draft` converts it.")
        )
    authored_data = {} if converted else data
    if "openapi" in data:
        data = expand_openapi_key(data, base_directory)
    issues: Iterable[ValidationIssue]
    try:
        contract = Contract.model_validate(data)
    except ValidationError as error:
        issues = map(convert_pydantic_error, error.errors(include_url=False))
    else:
        issues = iter_contract_issues(contract, authored_data)
    if reported_issues := list(islice(issues, _MAX_REPORTED_ISSUES)):
        raise ContractError("\n".join(_format_issues(reported_issues, name, content)))
    return contract


def _is_verbatim(path: KeyPath) -> bool:
    """Names, headers and query constants are sent as typed: the version 1.10 is not 1.1."""
    match path:
        case ("name",) | ("headers", _) | ("operations", _, "headers" | "query", _, *_):
            return True
        case ("review", str(key)):  # 1.000 may mean a thousand.
            return isinstance(ANSWER_FIELDS.get(key), Number)
    return False


def _format_issues(issues: list[ValidationIssue], name: str, content: bytes | str) -> Iterator[str]:
    """Prefix each issue with the line of its key, or of the nearest ancestor in the file."""
    text = decode_document(content, name)
    key_lines = find_key_lines(text) if len(text.splitlines()) > 1 else {}
    for issue in issues:
        ancestors = (issue.path[:length] for length in range(len(issue.path), 0, -1))
        line_number = next((key_lines[path] for path in ancestors if path in key_lines), None)
        location = f"{name}, line {line_number}" if line_number else name
        yield ": ".join(filter(None, [location, format_dotted_path(issue.path), issue.message]))
