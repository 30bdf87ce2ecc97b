"""Read the requests of a Postman collection, in the v2.0 or v2.1 format. No script is executed."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from callsheet._http_methods import BODYLESS_METHODS
from callsheet._i18n import S_
from callsheet._json import dump_json, format_value
from callsheet._secrets import (
    MASK,
    find_secrets,
    is_credential_name,
    is_placeholder,
    looks_like_secret,
    looks_random,
    may_be_credential_name,
)
from callsheet._text import split_words, to_single_line
from callsheet.contract._errors import ContractError
from callsheet.contract._loose_json import JsonObject, as_list, as_mapping, as_text, is_enabled
from callsheet.contract._media_types import BINARY_MEDIA_TYPE, FORM_MEDIA_TYPE, JSON_MEDIA_TYPE
from callsheet.contract._names import build_variable_name
from callsheet.contract._requests.sample_request import (
    ParsedSource,
    SampleRequest,
    UnreadableRequest,
    UnreadableRequestError,
)

MAX_COLLECTION_REQUESTS = 5000
MAX_EXPANDED_LENGTH = 4_000_000
_MAX_VARIABLE_DEPTH = 10
_MAX_TITLE_LENGTH = 200

_VARIABLE = re.compile(r"\{\{([^{}\n]{1,200})\}\}")
_RAW_MEDIA_TYPES = {
    "json": JSON_MEDIA_TYPE,
    "xml": "application/xml",
    "html": "text/html",
    "javascript": "application/javascript",
}
# A variable in a path is an argument, unless its name or value shows that it is part of the route.
_ROUTE_WORDS = {"version", "prefix", "path", "base", "env", "stage", "endpoint", "url", "route"}
_SENDS_REQUEST = re.compile(r"sendRequest|runRequest|\b(require|eval|fetch)\s*\(")
_CHANGES_REQUEST = re.compile(r"\bpm\.request\.(url|method|headers?|body|auth|add|upsert|update)")
_AUTH_SECRET_KEYS = re.compile(r"(?i)secret|passw|token$|privatekey|authkey|accesskey")
_UNSUPPORTED_AUTH_TYPES = {"awsv4", "digest", "edgegrid", "hawk", "ntlm", "oauth1", "asap"}


@dataclass
class _ExpansionCounter:
    """The number of characters that variables have added to the collection `name`."""

    name: str
    length: int = 0

    def add_length(self, length: int) -> None:
        self.length += length
        if self.length > MAX_EXPANDED_LENGTH:
            name = self.name
            raise ContractError(
                f"{name}: "
                + S_(
                    t"The variables expand past the limit of {MAX_EXPANDED_LENGTH:,} "
                    t"characters. Export only the folder that the feature uses."
                )
            )


@dataclass(frozen=True, repr=False)
class _Scope:
    """What an item inherits from the collection and from its folders."""

    expansion: _ExpansionCounter
    titles: tuple[str, ...] = ()
    auth: JsonObject = field(default_factory=dict)
    variables: ChainMap[str, str | None] = field(default_factory=ChainMap)  # None is a secret.
    keeps_body: bool = False


def find_collection(data: Any) -> JsonObject | None:
    """Return the collection that `data` is, or that it wraps as Postman's API does."""
    root = as_mapping(as_mapping(data).get("collection")) or as_mapping(data)
    info = as_mapping(root.get("info"))
    is_collection = "item" in root and ("info" in root or isinstance(root["item"], list))
    return root if is_collection or "_postman_id" in info else None


def parse_collection(collection: JsonObject, name: str) -> ParsedSource:
    """Return the requests in `collection`, which errors call `name`, and what was not read."""
    title = _sanitize_title(as_mapping(collection.get("info")).get("name"))
    source = ParsedSource("postman", title)
    scope = _enter_scope(collection, _Scope(_ExpansionCounter(name)), S_("the collection"), source)
    for item, item_scope, location in _iter_items(collection, scope, source):
        try:
            source.requests.append(_build_request(item, item_scope, location, source))
        except UnreadableRequestError as error:
            source.unreadable.append(UnreadableRequest(location, str(error)))
        if len(source.requests) > MAX_COLLECTION_REQUESTS:
            raise ContractError(
                f"{name}: "
                + S_(
                    t"The collection is past the limit of {MAX_COLLECTION_REQUESTS:,} "
                    t"requests. Export only the folder that the feature uses."
                )
            )
    if not source.requests and not source.unreadable:
        raise ContractError(f"{name}: " + S_("The Postman collection has no request."))
    return source


def _iter_items(
    folder: JsonObject, parent: _Scope, source: ParsedSource
) -> Iterator[tuple[JsonObject, _Scope, str]]:
    """Yield each request item below `folder`, with its scope and its location."""
    children = folder.get("item")
    for number, child in enumerate(
        [children] if isinstance(children, dict) else as_list(children), 1
    ):
        item = as_mapping(child)
        title = _sanitize_title(item.get("name")) or f"item {number}"
        location = " / ".join([*parent.titles, title])
        scope = _enter_scope(item, parent, location, source, title)
        if "request" in item or "item" not in item:
            yield item, scope, location
        yield from _iter_items(item, scope, source)


def _enter_scope(
    node: JsonObject, parent: _Scope, location: str, source: ParsedSource, title: str = ""
) -> _Scope:
    """Return the scope inside `node`, and record its scripts and secrets in `source`."""
    source.unreadable += _iter_scripts(node, location)
    variables: dict[str, str | None] = {}
    for entry in _iter_enabled(node.get("variable") or node.get("variables")):
        name, value = as_text(entry.get("key") or entry.get("id")), _format_entry(entry)
        if entry.get("type") == "secret" or _is_secret_variable(name, value):
            variables[name] = None
            if value and not is_placeholder(value):
                source.secrets[value] = _describe_variable(name)
        elif value:
            variables[name] = value
    behavior = as_mapping(node.get("protocolProfileBehavior"))
    return _Scope(
        parent.expansion,
        (*parent.titles, title) if title else parent.titles,
        _get_auth(node) or parent.auth,
        parent.variables.new_child(variables),
        bool(behavior.get("disableBodyPruning", parent.keeps_body)),
    )


def _is_secret_variable(name: str, value: str) -> bool:
    if "://" in value or _VARIABLE.fullmatch(value):
        return False  # The URL or the other variable is examined where it is used.
    is_generated = may_be_credential_name(name) and looks_random(value)
    return is_credential_name(name) or is_generated or looks_like_secret(value)


def _iter_scripts(node: JsonObject, location: str) -> Iterator[UnreadableRequest]:
    for event in _iter_enabled(node.get("event")):
        script = event.get("script")
        lines = script if isinstance(script, str) else as_mapping(script).get("exec")
        code = lines if isinstance(lines, str) else "\n".join(map(as_text, as_list(lines)))
        is_external = bool(as_mapping(script).get("src"))
        is_before = event.get("listen") == "prerequest"
        if (
            is_external
            or _SENDS_REQUEST.search(code)
            or (is_before and _CHANGES_REQUEST.search(code))
        ):
            reason = S_("A script was not read, and it can send or change a request.")
            yield UnreadableRequest(location, reason)
        elif code.strip() and is_before:
            yield UnreadableRequest(location, S_("A pre-request script was not read."), "script")
        elif code.strip():
            yield UnreadableRequest(location, S_("A test script was not read."), "script")


def _build_request(
    item: JsonObject, scope: _Scope, location: str, source: ParsedSource
) -> SampleRequest:
    spec = item.get("request")
    spec = {"url": spec} if isinstance(spec, str) else as_mapping(spec)
    request = SampleRequest(location, _sanitize_title(item.get("name")), list(scope.titles[:-1]))
    request.method = _expand_variables(as_text(spec.get("method")), scope).upper() or "GET"
    _apply_url(request, spec.get("url"), scope)
    _apply_auth(request, _get_auth(spec) or scope.auth, scope, source)
    for name, value in _iter_headers(spec.get("header")):
        if value := _expand_variables(value, scope).strip():
            request.add_header(_expand_variables(name, scope).strip(), value)
    body = as_mapping(spec.get("body"))
    is_pruned = request.method in BODYLESS_METHODS and not scope.keeps_body
    if not is_enabled(body, "disabled") and not is_pruned:
        _apply_body(request, body, scope)
    if spec.get("certificate"):
        request.notes.append("Left out: a client certificate, which a contract has no key for.")
    return request


def _apply_url(request: SampleRequest, url: Any, scope: _Scope) -> None:
    """Postman builds the URL from its components if it has them, and otherwise from `raw`."""
    components = as_mapping(url)
    if components.get("host"):
        origin = _join_segments(components["host"], ".")
        if protocol := as_text(components.get("protocol")):
            origin = f"{protocol}://{origin}"
        if port := as_text(components.get("port")):
            origin = f"{origin}:{port}"
        path = _join_segments(components.get("path"), "/").removeprefix("/")
        path, query = f"/{path}" if path else "", ""
    else:
        raw = as_text(components.get("raw") if components else url)
        target, _, query = raw.partition("#")[0].partition("?")
        origin, path = re.split(r"(?<![:/])(?=/)|$", target, maxsplit=1)
    if not origin:
        raise UnreadableRequestError(S_("The request has no URL."))
    request.url = _expand_variables(origin, scope).rstrip("/" if path else "")
    request.url += _expand_variables(path, scope, in_path=True)
    if "query" in components:
        request.query = [_encode_pairs(components["query"], scope)]
    else:
        request.query = [_expand_variables(query, scope)]


def _apply_auth(
    request: SampleRequest, auth: JsonObject, scope: _Scope, source: ParsedSource
) -> None:
    auth_type = as_text(auth.get("type")).lower()
    entries = auth.get(auth_type)
    if isinstance(entries, list):  # v2.1 has a list of key-value entries, and v2.0 an object.
        entries = {
            as_text(as_mapping(each).get("key")): as_mapping(each).get("value") for each in entries
        }
    settings = {
        key: _expand_variables(as_text(value), scope) for key, value in as_mapping(entries).items()
    }
    match auth_type:
        case "" | "noauth":
            return
        case "basic":
            username = settings.get("username") or "<username>"
            request.user = f"{username}:{settings.get('password', '<password>')}"
            return
        case "bearer":
            request.add_header("Authorization", f"Bearer {settings.get('token') or '<token>'}")
            return
        case "apikey":
            name, value = settings.get("key") or "X-API-Key", settings.get("value") or "<key>"
            _add_credential(request, name, value, in_query=settings.get("in") == "query")
            return
        case "oauth2" | "jwt":
            token = settings.pop("accessToken", "") or "<token>"
            if settings.get("addTokenTo", "").startswith("queryParam"):
                name = settings.get("queryParamKey") or "access_token"
                _add_credential(request, name, token, in_query=True)
            else:
                prefix = settings.get("headerPrefix") or "Bearer"
                request.add_header("Authorization", f"{prefix} {token}")
            request.notes.append(
                "Decide: Postman obtained this token itself. Here it is a variable."
            )
        case _:
            is_known = auth_type in _UNSUPPORTED_AUTH_TYPES
            request.signing_scheme = auth_type if is_known else "unknown"
    for key, value in settings.items():
        if _AUTH_SECRET_KEYS.search(key) and len(value) > 5 and not is_placeholder(value):
            source.secrets[value] = S_("an authorization setting")


def _add_credential(request: SampleRequest, name: str, value: str, *, in_query: bool) -> None:
    request.credential_names.add(name)
    if in_query:
        request.query.append(f"{_encode_component(name)}={_encode_component(value)}")
    else:
        request.add_header(name, value)


def _apply_body(request: SampleRequest, body: JsonObject, scope: _Scope) -> None:
    match as_text(body.get("mode")):
        case "raw":
            raw = body.get("raw") or ""
            text = _expand_variables(format_value(raw), scope)
            language = as_text(
                as_mapping(as_mapping(body.get("options")).get("raw")).get("language")
            )
            request.data, media_type = [text], _RAW_MEDIA_TYPES.get(language, "text/plain")
        case "urlencoded":
            fields = body.get("urlencoded")
            text = _expand_variables(fields, scope) if isinstance(fields, str) else ""
            request.data, media_type = [text or _encode_pairs(fields, scope)], FORM_MEDIA_TYPE
        case "formdata":
            request.parts = [
                (
                    _expand_variables(as_text(entry.get("key")), scope),
                    None
                    if entry.get("type") == "file"
                    else _expand_variables(_format_entry(entry), scope),
                )
                for entry in _iter_enabled(body.get("formdata"))
            ]
            return
        case "file":
            request.sends_file, media_type = True, BINARY_MEDIA_TYPE
        case "graphql":
            graphql = as_mapping(body.get("graphql"))
            query = dump_json(as_text(graphql.get("query")))
            variables = _expand_variables(format_value(graphql.get("variables") or ""), scope)
            variables = variables.strip() or "{}"
            request.data = [f'{{"query": {query}, "variables": {variables}\n}}']
            media_type = JSON_MEDIA_TYPE
        case "":
            return
        case _:
            raise UnreadableRequestError(S_("The request's body has an unknown mode."))
    request.add_header("Content-Type", media_type)


def _expand_variables(text: str, scope: _Scope, *, in_path: bool = False) -> str:
    """Substitute the variables in `text`. A secret or undefined one stays as a placeholder."""

    def substitute_variable(match: re.Match[str]) -> str:
        value = scope.variables.get(match[1])
        if value is None or (in_path and not _is_route_variable(match[1], value)):
            return match[0]
        scope.expansion.add_length(len(value))
        return value

    for _ in range(_MAX_VARIABLE_DEPTH):
        previous, text = text, _VARIABLE.sub(substitute_variable, text)
        if text == previous:
            break
    return _VARIABLE.sub(lambda match: _format_placeholder(match[1], scope), text)


def _format_placeholder(name: str, scope: _Scope) -> str:
    """Write a name such as `$guid` or `vault:key` with the characters that a placeholder allows."""
    identifier = build_variable_name(_sanitize_title(name)).lower()
    is_secret = scope.variables.get(name, "") is None or name.startswith("vault:")
    if is_secret and not is_credential_name(identifier):
        identifier += "_secret"
    return f"{{{{{identifier}}}}}"


def _is_route_variable(name: str, value: str) -> bool:
    is_version = re.fullmatch(r"v\d[\w.]*", value)
    return "/" in value or bool(is_version) or not _ROUTE_WORDS.isdisjoint(split_words(name))


def _get_auth(node: JsonObject) -> JsonObject:
    """Return the `auth` of `node`, or nothing if it inherits its parent's."""
    auth = as_mapping(node.get("auth"))
    return {} if auth.get("type") in (None, "inherit") else auth


def _iter_enabled(entries: Any) -> Iterator[JsonObject]:
    for entry in map(as_mapping, as_list(entries)):
        if entry and not is_enabled(entry, "disabled") and entry.get("enabled") is not False:
            yield entry


def _iter_headers(headers: Any) -> Iterator[tuple[str, str]]:
    """The headers are a list of entries, or one string of lines."""
    if isinstance(headers, str):
        lines = (line for line in headers.splitlines() if not line.startswith("//"))
        yield from (line.partition(":")[::2] for line in lines)
    for entry in _iter_enabled(headers):
        yield as_text(entry.get("key")), _format_entry(entry)


def _encode_pairs(entries: Any, scope: _Scope) -> str:
    pairs = (
        (_expand_variables(key, scope), _expand_variables(_format_entry(entry), scope))
        for entry in _iter_enabled(entries)
        if (key := as_text(entry.get("key")))
    )
    return "&".join(f"{_encode_component(key)}={_encode_component(value)}" for key, value in pairs)


def _encode_component(text: str) -> str:
    return quote(text, safe="%", errors="replace")


def _format_entry(entry: JsonObject) -> str:
    value = entry.get("value")
    return "" if value is None else format_value(value).strip()


def _join_segments(segments: Any, separator: str) -> str:
    """A host or a path is a string, or a list of strings and of objects with a `value`."""
    if not isinstance(segments, list):
        return as_text(segments)
    return separator.join(as_text(as_mapping(each).get("value", each)) for each in segments)


def _describe_variable(name: Any) -> str:
    title = _sanitize_title(name)
    return S_(t"the variable {title}")


def _sanitize_title(value: Any) -> str:
    """Postman names a request by its URL unless the user renames it, so a name may hold a key."""
    title = to_single_line(as_text(value)[: 10 * _MAX_TITLE_LENGTH])
    if "://" in title or re.search(r"\?\w+=", title):
        return ""
    for secret in list(find_secrets(title)):
        title = title.replace(secret, MASK)
    return title[:_MAX_TITLE_LENGTH]
