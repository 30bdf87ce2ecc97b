"""Recognise formats that are not supported, so that an error can say what to provide instead."""

import re
from dataclasses import dataclass
from typing import Any

from callsheet._i18n import S_
from callsheet.contract._loose_json import as_mapping, as_text


@dataclass(frozen=True)
class UnsupportedFormat:
    """A multi-line `pattern` is compiled on first use, which most inputs never reach."""

    pattern: str
    message: str

    def is_found_in(self, text: str) -> bool:
        return re.search(self.pattern, text, re.MULTILINE) is not None


_INSOMNIA_MESSAGE = S_(
    "This is an Insomnia export, which is not supported. In Insomnia, choose Copy as cURL on each "
    "request, and provide those commands."
)
_BRUNO_MESSAGE = S_(
    "This is a Bruno file, which is not supported. In Bruno, export the collection in Postman's "
    "format, or generate a curl command for each request."
)
_ASYNCAPI_MESSAGE = S_(
    "This is an AsyncAPI document, which describes messages and not HTTP requests. Provide an "
    "OpenAPI document, or a curl command for each request."
)
_GRAPHQL_MESSAGE = S_(
    "This is a GraphQL schema or query, which has no URL or credential. Provide a curl command "
    "for each query and mutation."
)

DOCUMENT_FORMATS = [
    UnsupportedFormat(r"^type: *[\"']?\w+\.insomnia\.rest/|^__export_format:", _INSOMNIA_MESSAGE),
    UnsupportedFormat(
        r"^meta \{$|^(get|post|put|patch|delete) \{\s+url:|^opencollection:", _BRUNO_MESSAGE
    ),
    UnsupportedFormat(r"^asyncapi: *[\"']?\d", _ASYNCAPI_MESSAGE),
    UnsupportedFormat(
        r"\A\s*#%RAML",
        S_(
            "This is a RAML document, which is not supported. Convert it to OpenAPI, or provide a "
            "curl command for each request."
        ),
    ),
    UnsupportedFormat(
        r"\A\s*FORMAT: *1A",
        S_(
            "This is an API Blueprint document, which is not supported. Convert it to OpenAPI, or "
            "provide a curl command for each request."
        ),
    ),
    UnsupportedFormat(
        r"\A\s*<(?s:.){0,5000}?(schemas\.xmlsoap\.org/wsdl|www\.w3\.org/ns/wsdl)",
        S_(
            "This is a WSDL document, which is not supported. Provide a curl command for each SOAP "
            "request."
        ),
    ),
    UnsupportedFormat(
        r"^syntax *= *[\"']proto[23]",
        S_(
            "This is a Protocol Buffers file, and gRPC is not supported. If the service also has "
            "an HTTP API, provide its OpenAPI document or curl commands."
        ),
    ),
    UnsupportedFormat(
        r"(?i)\A\s*<(!doctype html|html\b)",
        S_(
            "This is a web page. Copy the curl commands from it, or download the OpenAPI document "
            "that it displays."
        ),
    ),
]
"""Whole files. They are recognised even if they quote curl commands."""

SNIPPET_FORMATS = [
    UnsupportedFormat(
        r"(?i:\bInvoke-(WebRequest|RestMethod)\b)|\b(iwr|irm) +(-[A-Z]|[\"']?https?://)",
        S_(
            "This is a PowerShell command, which is not supported. Provide it as a curl command; "
            "in a browser, choose Copy as cURL."
        ),
    ),
    UnsupportedFormat(
        r"\bfetch\(\s*[\w\"'`]|\bfetch\($|\baxios(\.\w+)?\(|\bXMLHttpRequest\(|\$\.ajax\(",
        S_(
            "This is JavaScript, which is not supported. Provide the request as a curl command; in "
            "a browser, choose Copy as cURL."
        ),
    ),
    UnsupportedFormat(
        r"\b(requests|httpx)\.(get|post|put|patch|delete|request)\(|\burlopen\(",
        S_("This is Python, which is not supported. Provide the request as a curl command."),
    ),
    UnsupportedFormat(
        r"\bwget +(-|[\"'$]|https?://)",
        S_("This is a wget command, which is not supported. Provide it as a curl command."),
    ),
    UnsupportedFormat(
        r"(?<![\w:/-])(https?|xh) +(-[-\w]+ +)*(GET|POST|PUT|PATCH|DELETE) +\S"
        r"|^\W{0,3}(https?|xh) +(-[-\w]|:\d|https?://|[\w-]+\.[\w.-]+/)",
        S_("This is an HTTPie command, which is not supported. Provide it as a curl command."),
    ),
    UnsupportedFormat(
        r"\bgrpcurl +\S",
        S_("This is a gRPC call, which is not supported. Provide the HTTP API's curl command."),
    ),
]
"""Single requests. Beside curl commands, each is reported as unreadable."""

AMBIGUOUS_FORMATS = [
    UnsupportedFormat(
        r"^(GET|POST|PUT|PATCH|DELETE|HEAD) +(https?://|/|\{\{)",
        S_(
            "This is an HTTP request in the .http or raw format, which is not supported. Provide "
            "it as a curl command; most editors and tools have Copy as cURL."
        ),
    ),
    UnsupportedFormat(
        r"^((extend )?(type|input|interface) \w++[^\n{]{0,200}+|schema *"
        r"|(query|mutation)\b[^\n{:(]{0,200}+(\([^\n{]{0,2000}+)?)\{",
        _GRAPHQL_MESSAGE,
    ),
    UnsupportedFormat(
        r"\A\s*https?://\S+\s*\Z",
        S_(
            "This is a link, and nothing is fetched. Download the OpenAPI document or the Postman "
            "collection, or provide a curl command."
        ),
    ),
]
"""Formats whose lines also occur in the prose around curl commands."""


def describe_unsupported_json(data: Any) -> str | None:
    """Return the error message for the parsed JSON `data`, if its format is recognised."""
    root = as_mapping(data[0] if isinstance(data, list) and data else data)
    match root:
        case {"log": {"entries": list()}}:
            return S_(
                "This is a HAR file, which is not supported, and which contains the session's "
                "cookies and tokens. In the browser's Network panel, choose Copy as cURL on each "
                "request that the feature makes."
            )
        case {"__export_format": _} | {"_type": "export"}:
            return _INSOMNIA_MESSAGE
        case (
            {"_postman_variable_scope": _}
            | {"values": list(), "name": _}
            | {"environment": {"values": _}}
        ):
            return S_(
                "This is a Postman environment, which has variables and no requests. Export the "
                "collection instead, as Collection v2.1."
            )
        case {"collections": list(), "environments": _}:
            return S_(
                "This is a Postman data dump, which is not supported. Export one collection, as "
                "Collection v2.1."
            )
        case {"client": "Thunder Client"} | {"clientName": "Thunder Client"}:
            return S_(
                "This is a Thunder Client export, which is not supported. Provide a curl command "
                "for each request."
            )
        case {"v": _, "requests": list()}:
            return S_(
                "This is a Hoppscotch collection, which is not supported. Provide a curl command "
                "for each request."
            )
        case {"requests": list()} if root.keys() & {"order", "folders", "folders_order", "id"}:
            return S_(
                "This is a Postman collection in the v1 format, which is not supported. Import it "
                "into Postman, and export it as Collection v2.1."
            )
        case (
            {"brunoConfig": _}
            | {"items": list(), "version": "1"}
            | {"type": "collection", "version": _}
        ):
            return _BRUNO_MESSAGE
        case {"asyncapi": _}:
            return _ASYNCAPI_MESSAGE
        case {"__schema": _} | {"data": {"__schema": _}}:
            return _GRAPHQL_MESSAGE
        case {"swaggerVersion": _}:
            return S_(
                "This is a Swagger 1 document, which is not supported. Convert it to OpenAPI 3."
            )
    if as_text(root.get("kind")) == "discovery#restDescription":
        return S_(
            "This is a Google Discovery document, which is not supported. Convert it to OpenAPI, "
            "or provide a curl command for each request."
        )
    return None
