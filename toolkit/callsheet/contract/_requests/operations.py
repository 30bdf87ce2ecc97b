"""Convert one sample request to an operation, with the base URL and credential that it needs."""

import re
from dataclasses import dataclass

from callsheet._http_methods import (
    BODY_METHODS,
    HTTP_METHODS,
    MODIFYING_METHODS,
    has_write_override,
)
from callsheet._i18n import S_
from callsheet._secrets import looks_random
from callsheet.contract._loose_json import JsonObject
from callsheet.contract._names import (
    build_credential_variable,
    build_tool_names,
    is_idempotency_header,
)
from callsheet.contract._operation import PATH_PLACEHOLDER_PATTERN
from callsheet.contract._requests.credentials import (
    AuthBuilder,
    SecretTracker,
    is_credential_header,
    is_credential_query_key,
    record_credentials,
)
from callsheet.contract._requests.sample_request import SampleRequest, UnreadableRequestError
from callsheet.contract._requests.sample_schemas import (
    group_fields,
    infer_schema,
    parse_body,
    parse_pairs,
)
from callsheet.contract._requests.urls import (
    SAMPLE_PLACEHOLDER_PATTERN,
    build_origin,
    build_path_template,
    parse_sample_url,
)

_MAX_LISTED_SECRETS = 5
_MAX_CONSTANT_LENGTH = 200

# Headers that a browser, a tracer or the transport adds, and that no API requires of a program.
_INCIDENTAL_HEADER = re.compile(
    r"sec-.*|accept-(encoding|language|charset)|origin|referer|priority|pragma|cache-control|dnt|te"
    r"|connection|keep-alive|host|content-(length|type|disposition)|transfer-encoding|expect"
    r"|upgrade-insecure-requests|if-(none-match|modified-since)|alt-used|authority|proxy-.*"
    r"|x-client-data|x-browser-.*|traceparent|tracestate|baggage|sentry-trace|newrelic|x-b3-.*"
    r"|x-datadog-.*|x-amzn-trace-id|x-(request|correlation)-id|x-forwarded-.*|postman-token"
)
# An `Authorization` value of these schemes is valid for one request, so no variable can hold it.
_SIGNED_HEADERS = {
    "aws-sigv4": r"AWS4-",
    "digest": r"(?i)digest ",
    "hawk": r"(?i)hawk ",
    "negotiate": r"(?i)negotiate ",
    "ntlm": r"(?i)ntlm ",
    "oauth1": r"(?is)oauth (?!.*PLAINTEXT).*oauth_signature",
}
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_PERSONAL_HEADER = re.compile(r"(?i)(user(name)?|e?mail|name|phone|login|ip|id|match)$")
_VERSION_KEY = re.compile(r"(?i)v|(api.?)?version")
_VERSION_VALUE = re.compile(r"v?\d[\d.-]{0,9}(-preview)?")


@dataclass
class ConvertedRequest:
    """What is kept of a request. It contains no secret and no sample value."""

    api_name: str
    base_url: str
    auth: JsonObject
    operation: JsonObject
    variables: dict[str, str]
    secret_locations: list[str]
    notes: list[str]


def convert_request(
    request: SampleRequest, secrets: SecretTracker, source_prefix: str
) -> ConvertedRequest:
    """Convert `request`. `source_prefix` starts the name of a variable that replaces its host."""
    if request.method not in HTTP_METHODS:
        methods = ", ".join(HTTP_METHODS)
        raise UnreadableRequestError(S_(t"The method is not one of {methods}."))
    secrets.start_request()
    url = parse_sample_url(request.url)
    headers = {
        name: value
        for name, value in request.headers.items()
        if not _is_incidental_header(name, value, request)
    }
    key_header = next(filter(is_idempotency_header, headers), "")
    sample_key = headers.pop(key_header, "")
    pairs = parse_pairs([url.query, *request.query])
    user = url.user if request.user is None else request.user
    credential_query = {
        name: value
        for name, value in pairs
        if name in request.credential_names or is_credential_query_key(name, value)
    }
    credential_headers = _select_credential_headers(
        headers, request.credential_names, has_credential=bool(credential_query) or user is not None
    )
    record_credentials(user, credential_headers, credential_query, secrets)
    origin = build_origin(url, secrets, source_prefix)
    auth_builder = AuthBuilder(origin, secrets)
    external_scheme = _find_signing_scheme(request)
    auth = (
        {}
        if external_scheme
        else auth_builder.build_auth(user, credential_headers, credential_query)
    )
    if not auth and (external_scheme := external_scheme or request.implicit_scheme):
        auth = {"type": "external", "scheme": external_scheme}
    body_keys, body_notes = _convert_body(request, origin, secrets)
    base_url, path = build_path_template(url, origin, secrets)

    headers = {name: value for name, value in headers.items() if name not in credential_headers}
    pairs = [(name, value) for name, value in pairs if name not in credential_query]
    operation: JsonObject = {
        "description": "" if secrets.is_private(request.title) else request.title,
        "tags": [tag for tag in request.tags if secrets.is_safe_name(tag)],
        "method": request.method,
        "path": path,
    }
    if has_write_override([*headers.items(), *pairs]):
        operation["effect"] = "write"
    operation |= _convert_arguments(pairs, headers, path, secrets)
    operation |= body_keys | {"send": operation["send"] | body_keys.get("send", {})}
    if key_header and secrets.is_safe_name(key_header):
        operation["idempotency"] = {"header": key_header}
        if sample_key.startswith('"'):
            operation["idempotency"]["quoted"] = True
    if request.method not in MODIFYING_METHODS:
        # A sample does not show that a search always finds a match.
        operation["allow_empty"] = True
    operation = {
        key: value for key, value in operation.items() if value or value is False or key == "path"
    }
    notes = [*body_notes, *auth_builder.notes, *request.notes]
    return ConvertedRequest(
        url.api_name, base_url, auth, operation, secrets.variables, secrets.locations, notes
    )


def _find_signing_scheme(request: SampleRequest) -> str:
    """Return the scheme that computes a new credential for each `request`, or an empty string."""
    header = request.get_header("authorization")
    names = (name for name, pattern in _SIGNED_HEADERS.items() if re.match(pattern, header))
    return request.signing_scheme or next(names, "")


def _is_incidental_header(name: str, value: str, request: SampleRequest) -> bool:
    match name.lower():
        case "user-agent":
            return value.startswith(("Mozilla/", "curl/", "PostmanRuntime/"))
        case "accept":
            return "*/*" in value
        case "accept-language":  # A browser lists several languages, and documentation names one.
            return "," in value or request.get_header("user-agent").startswith("Mozilla/")
    return bool(_INCIDENTAL_HEADER.fullmatch(name.lower())) or not _HEADER_NAME.fullmatch(name)


def _select_credential_headers(
    headers: dict[str, str], declared_names: set[str], *, has_credential: bool
) -> dict[str, str]:
    """If no name identifies the credential, a header with a generated value is taken to be it."""
    selected = {
        name: value
        for name, value in headers.items()
        if name in declared_names or is_credential_header(name, value)
    }
    if selected or has_credential:
        return selected
    return {name: value for name, value in headers.items() if looks_random(value)}


def _convert_arguments(
    pairs: list[tuple[str, str]], headers: dict[str, str], path: str, secrets: SecretTracker
) -> JsonObject:
    """A version and a header with an ordinary value are constants. The others are arguments."""
    versions = {
        name: value
        for name, value in pairs
        if _VERSION_KEY.fullmatch(name) and _VERSION_VALUE.fullmatch(value)
    }
    fields = group_fields(pair for pair in pairs if pair[0] not in versions)
    query_schemas = infer_schema([fields], secrets).get("properties", {})
    headers = {name: value for name, value in headers.items() if secrets.is_safe_name(name)}
    constants = {
        name: value for name, value in headers.items() if _is_constant_header(name, value, secrets)
    }
    parameters = [(name, "query") for name in query_schemas]
    parameters += [(name, "header") for name in headers if name not in constants]
    names = build_tool_names(parameters, taken=["body", *PATH_PLACEHOLDER_PATTERN.findall(path)])
    properties, send = {}, {}
    for name, (wire_name, location) in zip(names, parameters, strict=True):
        properties[name] = query_schemas[wire_name] if location == "query" else {"type": "string"}
        encoding = {} if wire_name == name else {"name": wire_name}
        if location != "query":
            encoding["in"] = location
        if encoding:
            send[name] = encoding
    params = {"type": "object", "properties": properties} if properties else {}
    return {"query": versions, "headers": constants, "params": params, "send": send}


def _is_constant_header(name: str, value: str, secrets: SecretTracker) -> bool:
    if _PERSONAL_HEADER.search(name) or SAMPLE_PLACEHOLDER_PATTERN.search(value) or "${" in value:
        return False
    words = re.findall(r"[A-Za-z0-9]{8,}", value)
    may_be_key = any(len(word) >= 20 or not (word.isalpha() or word.isdigit()) for word in words)
    is_short_text = len(value) <= _MAX_CONSTANT_LENGTH and value.isprintable()
    return is_short_text and not may_be_key and not secrets.is_private(value)


def _convert_body(
    request: SampleRequest, origin: str, secrets: SecretTracker
) -> tuple[JsonObject, list[str]]:
    """Return the operation's keys for the body of `request`, and notes for the draft."""
    if not (any(request.data) or request.parts or request.sends_file):
        return ({"body": False} if request.method in BODY_METHODS else {}), []
    keys, sample = parse_body(request)
    secret_fields = list(dict.fromkeys(secrets.scan_body(sample)))[:_MAX_LISTED_SECRETS]
    schema = {"type": "object"} if sample is None else infer_schema([sample], secrets)
    keys["send"] = {
        key: encoding
        for key, encoding in keys.get("send", {}).items()
        if key.removeprefix("body.") in schema.get("properties", ())
    }
    content_type = keys.get("content_type")
    if content_type and not (
        content_type.isascii() and _is_constant_header("", content_type, secrets)
    ):
        del keys["content_type"]
    notes = []
    if secret_fields:
        fields, variable = ", ".join(secret_fields), build_credential_variable("secret", origin)
        notes.append(
            f"Decide: {fields} holds a secret, which no model should supply. If the API takes it "
            "in a header or the query, delete the field and name a variable under auth, such as "
            f"{variable}. If this call trades it for a token, use auth of type oauth or exchange."
        )
    if sample is None and request.sends_file:
        notes.append(
            "Decide: the body is in a file, which was not read. List its fields under body."
        )
    elif sample is None:
        notes.append("Decide: the body could not be parsed. List its fields under body.")
    if isinstance(sample, dict) and re.match(r"\s*(query|mutation|\{)", str(sample.get("query"))):
        notes.append("Decide: for GraphQL, put the query under fixed_body, where it cannot change.")
    return keys | {"body": schema, "body_required": True}, notes
