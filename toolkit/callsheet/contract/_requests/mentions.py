"""Find the requests that the prose around curl commands mentions, and that no command covers."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callsheet._http_methods import HTTP_METHODS, SAFE_METHODS
from callsheet._i18n import S_
from callsheet.contract._requests.formats import SNIPPET_FORMATS
from callsheet.contract._requests.sample_request import SampleRequest, UnreadableRequest

_METHODS = "|".join(HTTP_METHODS)
_URL_TAIL = r"[^\s`*\"')，。；、）]*+"
# A few words may separate the method from its URL, as in "we POST the amount to /refunds".
_REQUEST_LINE = re.compile(
    rf"(?<![A-Za-z0-9_])({_METHODS})(?:e?s|ed)?(?![A-Za-z0-9_/])"
    rf"(?:[`*]* +`?(?=[/${{])|(?:(?!{_METHODS})[^/]){{0,40}}?(?<![A-Za-z0-9_./])(?=https?://|/\w))"
    rf"((?:https?://|/|\{{\{{|\$){_URL_TAIL})"
)
# A URL, a host or a variable with a path, or a path alone.
_BARE_URL = re.compile(
    r"(?:https?://|(?<![\w./<~*-])(?:(?:[\w-]++\.)++[a-z]{2,}+|\{\{\w++\}\}|\$\{?\w++\}?|)/[a-z])"
    + _URL_TAIL,
    re.ASCII | re.IGNORECASE,
)
_JSON_MEMBER = re.compile(r'"[^"\n]{1,100}+" *+: *+"[^"\n]*+"')
_PLACEHOLDER_SEGMENT = re.compile(r"[:{<$].*|.*\d.*")
_VERSION_SEGMENT = re.compile(r"v?\d[\d.-]*+(?:alpha|beta)?\d*")
_DOCUMENTATION_WORDS = {"docs", "doc", "documentation", "developer", "developers", "wiki"}
_FILE_SYSTEM_ROOTS = {"bin", "dev", "etc", "home", "opt", "tmp", "usr", "var", "Users"}


class _Endpoint(NamedTuple):
    method: str
    host: str
    segments: list[str]


def iter_mentioned_requests(
    prose: str, requests: Sequence[SampleRequest]
) -> Iterator[UnreadableRequest]:
    """Yield each line of `prose` that describes a request which is not among `requests`."""
    endpoints = [_parse_endpoint(request.method, request.url) for request in requests]
    for line_number, line in enumerate(prose.split("\n"), start=1):
        if reason := _describe_mention(line, endpoints):
            yield UnreadableRequest(f"line {line_number}", reason)


def _describe_mention(line: str, endpoints: Sequence[_Endpoint]) -> str | None:
    for snippet_format in SNIPPET_FORMATS:
        if snippet_format.is_found_in(line):
            return snippet_format.message
    for method, url in _REQUEST_LINE.findall(line):
        mention = _parse_endpoint(method, url)
        if not any(each.method == method and _has_same_url(mention, each) for each in endpoints):
            return S_("This line names a request that has no curl command. Add its curl command.")
    for url in _BARE_URL.findall(_JSON_MEMBER.sub(" ", _REQUEST_LINE.sub(" ", line))):
        if _may_be_unlisted_write(_parse_endpoint("", url), endpoints):
            return S_(
                "This line has a URL with no method, so it may be a write. If the feature calls "
                "it, add its curl command."
            )
    return None


def _may_be_unlisted_write(mention: _Endpoint, endpoints: Sequence[_Endpoint]) -> bool:
    """A listed read does not account for `mention`, since a write may have the same URL."""
    host, segments = mention.host, mention.segments
    is_base_url = all(each in ("api", "rest") or _is_version(each) for each in segments)
    if is_base_url or (not host and segments[0] in _FILE_SYSTEM_ROOTS):
        return False
    is_api_url = "api" in host or any(map(_is_version, segments[:2]))
    if _DOCUMENTATION_WORDS & {host.partition(".")[0], segments[0]} and not is_api_url:
        return False
    writes = (each for each in endpoints if each.method not in SAFE_METHODS)
    return not any(_has_same_url(mention, each) for each in writes)


def _is_version(segment: str) -> bool:
    return _VERSION_SEGMENT.fullmatch(segment) is not None


def _has_same_url(mention: _Endpoint, endpoint: _Endpoint) -> bool:
    """Return whether `mention`, such as `/orders/{id}`, describes the URL of `endpoint`."""
    suffix = endpoint.segments[len(endpoint.segments) - len(mention.segments) :]
    return (
        mention.host in ("", endpoint.host)
        and len(suffix) == len(mention.segments)
        and all(
            first == second
            or first[:1] in "{:<$"
            or all(map(_PLACEHOLDER_SEGMENT.fullmatch, (first, second)))
            for first, second in zip(mention.segments, suffix, strict=True)
        )
    )


def _parse_endpoint(method: str, url: str) -> _Endpoint:
    target = url.rstrip(".,:;").partition("?")[0].rpartition("://")[2]
    host, *segments = target.rstrip("/").split("/")
    return _Endpoint(method, host, segments)
