"""Convert one endpoint of a document to the data of a contract's operation."""

from urllib.parse import parse_qsl

from callsheet._http_methods import BODY_METHODS, BODYLESS_METHODS, HTTP_METHODS, SAFE_METHODS
from callsheet._i18n import S_
from callsheet.contract._loose_json import JsonObject, as_description, as_list, as_text
from callsheet.contract._openapi import swagger
from callsheet.contract._openapi.bodies import convert_request_body
from callsheet.contract._openapi.document import Document, Endpoint
from callsheet.contract._openapi.parameters import (
    ParameterKey,
    collect_parameters,
    convert_parameters,
    find_idempotency_header,
)
from callsheet.contract._openapi.references import UnsupportedPartError
from callsheet.contract._openapi.schemas import SchemaConverter
from callsheet.contract._operation import normalize_placeholders
from callsheet.contract._schemas import COMPOSITION_KEYWORDS

_STRUCTURE_KEYWORDS = ("properties", "items", "patternProperties", "$ref", *COMPOSITION_KEYWORDS)


def convert_endpoint(
    endpoint: Endpoint,
    converter: SchemaConverter,
    hidden: set[ParameterKey],
    preferred_encoding: str = "",
) -> JsonObject:
    """Return what the document states about `endpoint`. Raises `UnsupportedPartError`.

    The parameters in `hidden` do not become arguments. `preferred_encoding` chooses among the
    media types of the request body.
    """
    method = endpoint.method
    if method not in HTTP_METHODS:
        raise UnsupportedPartError(S_(t"A contract does not support the method {method}."))
    parameters, request_body = _collect_inputs(converter.document, endpoint)
    # To list two operations at one URL, documents add a fragment or a constant query to its path.
    path, _, query = endpoint.path.partition("#")[0].partition("?")
    path = normalize_placeholders(path)
    constants = {
        name: value
        for name, value in parse_qsl(query, keep_blank_values=True)
        if "{" not in name + value
    }
    hidden = hidden | {("query", name.lower()) for name in constants}
    key_header = None if method in SAFE_METHODS else find_idempotency_header(parameters)
    if key_header:
        hidden.add(("header", key_header.lower()))
    params, send = convert_parameters(parameters, path, hidden, converter)
    body_keys = convert_request_body(request_body, converter, preferred_encoding)
    if _is_empty_body(body_keys, method):
        body_keys = {}
    if not body_keys and method in BODY_METHODS:
        body_keys = {"body": False}
    optional_keys = {
        "description": _build_description(endpoint),
        "tags": endpoint.tags,
        "query": constants,
        "params": params,
        "send": send | body_keys.pop("send", {}),
        "idempotency": key_header and {"header": key_header},
    }
    stated_keys = {key: value for key, value in optional_keys.items() if value}
    return {"method": method, "path": path} | stated_keys | body_keys | {"allow_empty": True}


def _collect_inputs(document: Document, endpoint: Endpoint) -> tuple[list[JsonObject], JsonObject]:
    """Return the parameters and the request body, in the structure of OpenAPI 3."""
    parameters = collect_parameters(document, endpoint)
    if "requestBody" in endpoint.spec:
        return parameters, document.resolve(endpoint.spec["requestBody"])
    consumes = as_list(endpoint.spec.get("consumes", document.data.get("consumes")))
    request_body = swagger.build_request_body(parameters, list(map(as_text, consumes)))
    if document.is_swagger:
        parameters = list(map(swagger.upgrade_parameter, parameters))
    return parameters, request_body


def _is_empty_body(body_keys: JsonObject, method: str) -> bool:
    """Generators often declare a body that has no fields, even for a GET."""
    schema = body_keys.get("body", {})
    if any(schema.get(keyword) for keyword in _STRUCTURE_KEYWORDS):
        return False
    is_closed = schema.get("additionalProperties") is False
    return (is_closed and body_keys.get("encoding") == "form") or method in BODYLESS_METHODS


def _build_description(endpoint: Endpoint) -> str:
    summary = endpoint.summary
    detail = as_description(
        endpoint.spec.get("description") or endpoint.path_item.get("description")
    )
    paragraphs = [detail] if detail.startswith(summary.rstrip(".")) else [summary, detail]
    description = "\n\n".join(filter(None, paragraphs))
    return f"Deprecated. {description}".strip() if endpoint.deprecated else description
