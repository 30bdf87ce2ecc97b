"""An OpenAPI document and the list of its operations. Listing them converts no schema."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

from callsheet._http_methods import HTTP_METHODS
from callsheet._i18n import S_
from callsheet.contract._documents import read_document
from callsheet.contract._errors import ContractError
from callsheet.contract._loose_json import (
    JsonObject,
    as_description,
    as_list,
    as_mapping,
    as_text,
    is_enabled,
)
from callsheet.contract._names import build_tool_names, compute_fingerprint
from callsheet.contract._openapi.references import UnsupportedPartError, resolve_references
from callsheet.contract._selection import select_by_label

MAX_OPERATIONS = 50_000


@dataclass
class Endpoint:
    """One operation of a document, before conversion."""

    name: str
    method: str
    path: str
    summary: str
    tags: list[str]
    deprecated: bool
    operation_id: str
    spec: JsonObject = field(repr=False)
    path_item: JsonObject = field(repr=False)


def is_openapi(data: Any) -> bool:
    """Return whether `data` is an API description. In a contract, `openapi` names a file."""
    if not isinstance(data, Mapping):
        return False
    version = as_text(data.get("openapi"))
    return "swagger" in data or bool(re.fullmatch(r"\d[\d.]*(-\w+)?", version))


class Document:
    """The parsed document `data`, which errors call `name`.

    `unreadable_paths` maps each path whose operations cannot be listed to the reason.
    """

    def __init__(self, data: Any, name: str = "document") -> None:
        if not is_openapi(data):
            raise ContractError(
                f"{name}: "
                + S_(
                    "This is not an OpenAPI document, which starts with a version such as "
                    "'openapi: 3.1.0' or 'swagger: \"2.0\"'."
                )
            )
        self.version = as_text(data.get("openapi") or data.get("swagger"))
        if not re.match(r"[23](\.|$)", self.version):
            raise ContractError(f"{name}: " + S_("Only Swagger 2.0 and OpenAPI 3 are supported."))
        self.data: JsonObject = dict(data)
        self.name = name
        self.title = as_text(as_mapping(data.get("info")).get("title"))
        self.is_swagger = "openapi" not in data
        self.unreadable_paths: dict[str, str] = {}
        self.endpoints = list(islice(self._iter_endpoints(), MAX_OPERATIONS + 1))
        if len(self.endpoints) > MAX_OPERATIONS:
            raise ContractError(
                f"{name}: "
                + S_(t"The document is past the limit of {MAX_OPERATIONS:,} operations.")
            )
        _assign_tool_names(self.endpoints)

    @classmethod
    def load(cls, source: str | os.PathLike[str] | Mapping[str, Any]) -> Self:
        """Read `source`, which is the path of a JSON or YAML file, or the parsed document."""
        if isinstance(source, Mapping):
            return cls(source)
        return cls(read_document(Path(source)), str(source))

    def resolve(self, node: Any) -> JsonObject:
        """Return the object that `node` is, or refers to. Raises `UnsupportedPartError`."""
        return resolve_references(self.data, node)

    def select_endpoints(self, include: Sequence[str], methods: Sequence[str]) -> list[Endpoint]:
        """Return the endpoints that `include` names and `methods` allows, in document order."""
        if not include:
            raise ContractError(
                "include: " + S_("Name operation ids, tags or globs. ['*'] selects all.")
            )
        if not self.endpoints:
            name = self.name
            reasons = [f"{path}: {reason}" for path, reason in self.unreadable_paths.items()]
            message = f"{name}: " + S_("There is no operation under 'paths'.")
            raise ContractError("\n  ".join([message, *reasons[:3]]))
        by_name = {endpoint.name: endpoint for endpoint in self.endpoints}
        labels = {name: [each.operation_id, *each.tags] for name, each in by_name.items()}
        included = [by_name[name] for name in select_by_label(labels, include)]
        # An unsupported method is kept here, so that it is reported as skipped.
        allowed = [
            endpoint
            for endpoint in included
            if endpoint.method in methods or endpoint.method not in HTTP_METHODS
        ]
        if not allowed:
            needed_methods = ", ".join(sorted({endpoint.method for endpoint in included}))
            raise ContractError(
                "include: "
                + S_(
                    t"The selection needs {needed_methods}, which 'methods' does not allow. "
                    t"Add the methods that you mean to allow."
                )
            )
        return allowed

    def _iter_endpoints(self) -> Iterator[Endpoint]:
        for path, entry in as_mapping(self.data.get("paths")).items():
            if str(path).startswith("x-"):
                continue
            try:
                path_item = self.resolve(entry)
                additional = as_mapping(path_item.get("additionalOperations"))
                for key, spec in (path_item | additional).items():
                    method = as_text(key).upper()
                    if isinstance(spec, dict) and (method in HTTP_METHODS or key in additional):
                        yield _build_endpoint(method, as_text(path), self.resolve(spec), path_item)
            except UnsupportedPartError as error:
                self.unreadable_paths[as_text(path)] = str(error)


def _build_endpoint(method: str, path: str, spec: JsonObject, path_item: JsonObject) -> Endpoint:
    operation_id = as_text(spec.get("operationId"))
    return Endpoint(
        name=operation_id or f"{method.lower()} {path}",
        method=method,
        path=path,
        summary=as_description(spec.get("summary") or path_item.get("summary")),
        tags=[text for tag in as_list(spec.get("tags")) if (text := as_text(tag))],
        deprecated=is_enabled(spec, "deprecated"),
        operation_id=operation_id,
        spec=spec,
        path_item=path_item,
    )


def _assign_tool_names(endpoints: list[Endpoint]) -> None:
    """Give each endpoint a name that depends on neither the document order nor the selection."""
    ordered = sorted(
        endpoints,
        key=lambda each: (not each.operation_id, each.path, each.method != "GET", each.method),
    )
    candidates = [
        (each.name, compute_fingerprint(f"{each.method} {each.path}")) for each in ordered
    ]
    names = build_tool_names(candidates, taken=["read_more"])
    for endpoint, name in zip(ordered, names, strict=True):
        endpoint.name = name
