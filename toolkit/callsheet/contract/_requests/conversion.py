"""Detect the format of an input, and group its requests into one draft per API and credential."""

import re
from dataclasses import dataclass, field

from callsheet._http_methods import SAFE_METHODS
from callsheet._i18n import S_
from callsheet._json_path import KeyPath
from callsheet._secrets import Redactor
from callsheet._text import split_camel_case, split_words
from callsheet.contract._documents import decode_document, parse_document
from callsheet.contract._errors import ContractError
from callsheet.contract._loose_json import JsonObject
from callsheet.contract._names import (
    build_slug,
    build_tool_names,
    build_variable_name,
    compute_fingerprint,
    strip_accents,
)
from callsheet.contract._operation import PATH_PLACEHOLDER_PATTERN
from callsheet.contract._requests import formats
from callsheet.contract._requests.credentials import SecretTracker
from callsheet.contract._requests.curl import MAX_CURL_LENGTH, contains_curl, parse_curl_text
from callsheet.contract._requests.operations import ConvertedRequest, convert_request
from callsheet.contract._requests.postman import find_collection, parse_collection
from callsheet.contract._requests.sample_request import (
    ParsedSource,
    SampleRequest,
    UnreadableRequest,
    UnreadableRequestError,
)

_JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"')
_OPENAPI_JSON_START = re.compile(r'\s*+\{\s*+"(?:openapi|swagger)"')
# A key of a YAML contract or OpenAPI document, whose descriptions may quote curl commands.
_YAML_DOCUMENT_KEY = re.compile(
    r"""^(?:["']|[ \t]*+)(?:(?:openapi|swagger)["']?: *+(?:["'\d]|\S+\.(?:json|ya?ml)\b)"""
    r"""|(?:operations|review)["']?:[ \t]*+(?:[{#]|\r?\n[ \t]++[\w"'#-]++\S*: ?|\r?\n\s*+#))"""
    r"|\A\s*+\{\s*+(?:name|openapi|swagger|base_url|review): ",
    re.MULTILINE,
)
_POSTMAN_MARKER = re.compile(r'"_postman_id"|schema\.(?:get)?postman\.com')


@dataclass
class Draft:
    """The data of a contract, and what its reader must be told.

    Attributes:
        notes: Comment paragraphs, by the key that each concerns.
        variables: For each environment variable, a sentence that says what to set it to.
        secret_locations: Where the input had a literal secret, never its value.
    """

    data: JsonObject
    notes: dict[KeyPath, list[str]] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    secret_locations: list[str] = field(default_factory=list)


@dataclass
class RequestConversion:
    """Every request of an input is in one of the `drafts`, or in `unreadable`."""

    drafts: list[Draft]
    unreadable: list[UnreadableRequest]


type _Entry = tuple[SampleRequest, ConvertedRequest]


def convert_requests(content: bytes | str, name: str = "the text") -> RequestConversion | None:
    """Convert the curl commands or the Postman collection in `content`, which errors call `name`.

    Returns one draft for each base URL and credential, in input order. Returns `None` for other
    content, such as a contract or an OpenAPI document. Raises `ContractError` for a recognised
    format that is not supported, and for input past a limit.
    """
    source = _parse_source(decode_document(content, name), name)
    if source is None:
        return None
    secrets = SecretTracker()
    for value, location in source.secrets.items():
        secrets.add_secret(value, location)
    shared_secret_locations = secrets.locations
    # The fingerprint keeps two inputs that both use {{baseUrl}} from sharing one variable.
    paths = "\n".join(request.url.partition("?")[0] for request in source.requests)
    slug = "api" if secrets.is_private(source.title) else build_slug(source.title)
    source_prefix = f"{build_variable_name(slug)}_{compute_fingerprint(paths)[:6].upper()}"
    entries, unreadable = [], list(source.unreadable)
    for request in source.requests:
        try:
            entries.append((request, convert_request(request, secrets, source_prefix)))
        except UnreadableRequestError as error:
            unreadable.append(UnreadableRequest(request.location, str(error)))
    drafts = [_build_draft(group, source, slug) for group in _group_entries(entries)]
    _make_names_unique(drafts)
    if drafts:
        drafts[0].secret_locations[:0] = dict.fromkeys(shared_secret_locations)
    redactor = Redactor(source.secrets, min_length=6)
    unreadable = [
        UnreadableRequest(redactor.redact(each.location), each.reason, each.kind)
        for each in unreadable
    ]
    return RequestConversion(drafts, unreadable)


def _parse_source(text: str, name: str) -> ParsedSource | None:
    if _OPENAPI_JSON_START.match(text):
        return None
    if _JSON_START.match(text):
        try:
            data = parse_document(text, f"{name}.json" if text.lstrip()[0] == "[" else name)
        except ContractError:
            if _POSTMAN_MARKER.search(text):
                raise
            if not contains_curl(text, at_line_start=True):  # Commands may follow a JSON sample.
                return None
        else:
            if collection := find_collection(data):
                return parse_collection(collection, name)
            if message := formats.describe_unsupported_json(data):
                raise ContractError(f"{name}: {message}")
            return None
    sample = text[:MAX_CURL_LENGTH].replace("\r\n", "\n")
    _reject_formats(formats.DOCUMENT_FORMATS, sample, name)
    if _YAML_DOCUMENT_KEY.search(text):
        return None
    if contains_curl(text):
        source = parse_curl_text(text, name)
        if source.requests or source.unreadable:
            return source
    if _POSTMAN_MARKER.search(sample):
        raise ContractError(
            f"{name}: "
            + S_(
                "This Postman collection is not valid JSON. Remove any text before its "
                "first {, or export it again."
            )
        )
    _reject_formats([*formats.SNIPPET_FORMATS, *formats.AMBIGUOUS_FORMATS], sample, name)
    return None


def _reject_formats(candidates: list[formats.UnsupportedFormat], text: str, name: str) -> None:
    for candidate in candidates:
        if candidate.is_found_in(text):
            message = candidate.message
            raise ContractError(f"{name}: {message}")


def _group_entries(entries: list[_Entry]) -> list[list[_Entry]]:
    """Group by base URL and credential. An anonymous request joins the first group of its URL."""
    default_auth: dict[str, JsonObject] = {}
    for _, converted in entries:
        if converted.auth:
            default_auth.setdefault(converted.base_url, converted.auth)
    groups: dict[tuple[str, str], list[_Entry]] = {}
    seen = set()
    for request, converted in entries:
        # Two writes with the same fields may be different actions, as GraphQL mutations are.
        samples = (
            () if request.method in SAFE_METHODS else (request.url, request.query, request.data)
        )
        identity = repr((converted.base_url, converted.auth, converted.operation, samples))
        auth = converted.auth or default_auth.get(converted.base_url)
        group = groups.setdefault((converted.base_url, repr(auth)), [])
        if identity in seen:
            group[0][1].secret_locations += converted.secret_locations
        else:
            seen.add(identity)
            group.append((request, converted))
    return list(groups.values())


def _build_draft(entries: list[_Entry], source: ParsedSource, slug: str) -> Draft:
    first = entries[0][1]
    auth = next((converted.auth for _, converted in entries if converted.auth), {})
    name = slug if first.api_name == "api" else first.api_name
    draft = Draft({"name": name, "base_url": first.base_url} | ({"auth": auth} if auth else {}))
    candidates = [(_build_operation_name(converted), "2") for _, converted in entries]
    operations = {}
    names = build_tool_names(candidates, taken=["read_more"])
    for operation_name, (_, converted) in zip(names, entries, strict=True):
        operations[operation_name] = converted.operation
        if auth and not converted.auth:
            converted.operation["credential"] = "none"
        draft.notes["operations", operation_name] = converted.notes
        draft.variables |= converted.variables
        draft.secret_locations += converted.secret_locations
    draft.secret_locations = list(dict.fromkeys(draft.secret_locations))
    draft.data |= {
        "methods": list(dict.fromkeys(operation["method"] for operation in operations.values())),
        "operations": operations,
        "review": {"drafted_from": source.format},
    }
    return draft


def _make_names_unique(drafts: list[Draft]) -> None:
    """A contract's name is part of its idempotency keys, and of its tools' names in a toolbox."""
    counts: dict[str, int] = {}
    for draft in drafts:
        name = draft.data["name"]
        counts[name] = count = counts.get(name, 0) + 1
        if count > 1:
            draft.data["name"] = f"{name}-{count}"


def _build_operation_name(converted: ConvertedRequest) -> str:
    """Use the request's title, or `get_order` for GET /v1/orders/{order_id}."""
    operation = converted.operation
    title = strip_accents(operation.get("description", ""))
    if title.isascii() and re.match(r"\W*[A-Za-z]", title):
        return "_".join(split_words(title))
    path = re.sub(r"\.(json|xml)$", "", operation["path"].rstrip("/"))
    words = re.findall(r"(?<![%\w])[A-Za-z][\w-]*", PATH_PLACEHOLDER_PATTERN.sub("", path))
    noun = split_camel_case(words[-1] if words else converted.api_name, "_")
    noun = noun.replace("-", "_").lower()
    if path.endswith("}"):
        noun = re.sub(r"(?<![su])s$", "", re.sub(r"ies$", "y", noun))
    return f"{operation['method'].lower()}_{noun}"
