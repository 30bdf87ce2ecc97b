"""The requests and responses that the proxy observes, and how a request is classified."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from callsheet._drill_report import FaultName
from callsheet._http_methods import IDEMPOTENT_METHODS, SAFE_METHODS, find_method_overrides
from callsheet._json import parse_json
from callsheet._secrets import is_credential_name
from callsheet._text import decode_text
from callsheet.contract._names import is_idempotency_header

type Headers = Sequence[tuple[str, str]]

_GRAPHQL_QUERY = re.compile(r"\s*(query\b|\{)(?!.*\bmutation\b)", re.DOTALL)
_LOGIN_PATH = re.compile(r"/(log[-_]?in|sign[-_]?in|auth(enticate)?|tokens?|sessions?)/?$", re.I)
_ID_SEGMENT = re.compile(r"(?!v\d+$).*\d.*|[a-fA-F-]{16,}")


@dataclass(frozen=True, repr=False)
class HttpMessage:
    """The headers and body of a request or response. Header names are lower-case."""

    headers: Headers
    body: bytes

    @cached_property
    def text(self) -> str:
        return decode_text(self.body, errors="replace")

    @cached_property
    def fields(self) -> list[tuple[str, Any]]:
        """The names and scalar values of a JSON or form body, outermost first."""
        try:
            return list(_iterate_fields(parse_json(self.text)))
        except ValueError, RecursionError:
            is_form = "x-www-form-urlencoded" in dict(self.headers).get("content-type", "")
            return list(parse_qsl(self.text)) if is_form else []


@dataclass(frozen=True, repr=False)
class Request(HttpMessage):
    method: str
    target: str
    """The path and query, as sent."""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @cached_property
    def query(self) -> list[tuple[str, str]]:
        return parse_qsl(self.target.partition("?")[2])

    @cached_property
    def method_overrides(self) -> set[str]:
        """The methods that the server is asked to use instead of `method`. It may ignore them."""
        return find_method_overrides([*self.headers, *self.query])

    @cached_property
    def endpoint(self) -> str:
        """The method and path, with `*` for each segment that looks like an ID."""
        segments = ("*" if _ID_SEGMENT.fullmatch(part) else part for part in self.path.split("/"))
        return f"{self.method} {'/'.join(segments)}"

    @cached_property
    def tokens(self) -> frozenset[str]:
        """The words of the target and body, for comparing requests that differ in a timestamp."""
        return frozenset(re.findall(r"[\w.-]+", f"{self.target} {self.text}"))

    @property
    def resembles_login(self) -> bool:
        """Whether the request sends a credential field to a path such as `/login`."""
        has_credential = any(is_credential_name(name) for name, _ in self.fields)
        return has_credential and _LOGIN_PATH.search(self.path) is not None

    def has_same_content(self, other: Request) -> bool:
        return (self.method, self.target, self.body) == (other.method, other.target, other.body)


@dataclass(frozen=True, repr=False)
class Response(HttpMessage):
    status: int


@dataclass(frozen=True)
class RequestClassifier:
    """Decides which requests are writes, and finds their idempotency keys.

    Attributes:
        read_patterns: Glob patterns, such as `POST /search`, for requests that change nothing.
        write_patterns: Glob patterns for GET requests that change something.
        key_names: More names of headers, query keys or body fields that hold a key.
        base_path: The path of the upstream's base URL, which a pattern may omit.
    """

    read_patterns: Sequence[str] = ()
    write_patterns: Sequence[str] = ()
    key_names: Sequence[str] = ()
    base_path: str = ""

    def is_write(self, request: Request) -> bool:
        if self._matches_any(request, self.write_patterns):
            return True
        if self.may_forward(request):
            return False
        fields = dict(request.fields)
        is_token_request = "grant_type" in fields
        is_graphql_query = _GRAPHQL_QUERY.match(str(fields.get("query", ""))) is not None
        return not (is_token_request or is_graphql_query)

    def may_forward(self, request: Request) -> bool:
        """Return whether `request` is a declared read, which may reach the upstream in any run."""
        is_read = request.method in SAFE_METHODS or self._matches_any(request, self.read_patterns)
        overrides_method = not request.method_overrides <= SAFE_METHODS
        return (
            is_read and not overrides_method and not self._matches_any(request, self.write_patterns)
        )

    def is_repeatable(self, request: Request) -> bool:
        """Return whether sending `request` twice has the effect of sending it once."""
        is_declared_write = self._matches_any(request, self.write_patterns)
        methods = {request.method, *request.method_overrides}
        is_idempotent = methods <= IDEMPOTENT_METHODS and not is_declared_write
        return is_idempotent or not self.is_write(request)

    def find_key(self, request: Request) -> str | None:
        extra_names = {name.lower() for name in self.key_names}
        for name, value in (*request.headers, *request.query, *request.fields):
            if value and (name.lower() in extra_names or is_idempotency_header(name)):
                return str(value)
        return None

    def _matches_any(self, request: Request, patterns: Sequence[str]) -> bool:
        paths = request.path, request.path.removeprefix(self.base_path.rstrip("/"))
        calls = [f"{request.method} {path}" for path in paths]
        return any(fnmatchcase(call, pattern) for call in calls for pattern in patterns)


@dataclass(repr=False, eq=False)
class ProxyExchange:
    """One request, and what the proxy did with it.

    Attributes:
        time: Seconds since the run started.
        response: `None` if the program received no response.
        call_index: The index of the baseline exchange that `request` corresponds to, if any.
        is_applied: Whether the upstream executed the request, or would have.
        delay_seconds: How long the program waits for `response`.
    """

    time: float
    request: Request
    response: Response | None = None
    call_index: int | None = None
    fault: FaultName | None = None
    is_applied: bool = False
    delay_seconds: float = 0

    @property
    def is_answered(self) -> bool:
        """Whether the program received the upstream's own response."""
        return self.response is not None and self.fault is None

    def record_response(self, response: Response) -> None:
        """Complete the exchange with the upstream's own `response`."""
        self.response = response
        # A 307 or 308 tells the client to send the same request to another URL.
        self.is_applied = response.status < 400 and response.status not in (307, 308)


@dataclass(frozen=True)
class PlannedFault:
    name: FaultName
    call_index: int


@dataclass(repr=False)
class AppRun:
    """One execution of the program. `exit_code` is `None` if the drill terminated it."""

    fault: PlannedFault | None
    exchanges: list[ProxyExchange] = field(default_factory=list)
    exit_code: int | None = None
    duration: float = 0
    stderr: str = ""

    @property
    def faulted_exchanges(self) -> list[ProxyExchange]:
        return [exchange for exchange in self.exchanges if exchange.fault]

    def list_exchanges_after(self, exchange: ProxyExchange) -> list[ProxyExchange]:
        """Use arrival order, since two exchanges can have the same `time` on a coarse clock."""
        return self.exchanges[self.exchanges.index(exchange) + 1 :]


def _iterate_fields(document: Any) -> Iterator[tuple[str, Any]]:
    pending: list[tuple[str, Any]] = [("", document)]
    for name, value in pending:
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(name, item) for item in value]
        else:
            yield name, value
