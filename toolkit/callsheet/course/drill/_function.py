"""Drill a Python function in this process, on the practice clock."""

import io
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self
from unittest.mock import patch

import httpx

from callsheet._i18n import _
from callsheet.course._browser_limits import is_browser_error
from callsheet.course._virtual_time import TimePatcher, use_virtual_time
from callsheet.course._watchdog import GradingTimeout, Watchdog
from callsheet.course.bench import ADDRESS, HOST
from callsheet.course.drill._evaluation import DrillSession
from callsheet.course.drill._rules import ClientResult, RuleViolation, build_time_limit_violation
from callsheet.course.drill._scenarios import Run, Scenario, Task
from callsheet.mock import PracticeAPI

MAX_REQUESTS = 100

type ClientFunction = Callable[[str, str, Callable[[float], None]], int | None]


class _ClientTerminated(BaseException):
    """Stops a client that exceeded a limit. `except Exception` does not catch it."""

    def __init__(self, violation: RuleViolation) -> None:
        self.violation = violation


@dataclass(frozen=True)
class FunctionDriver:
    """Runs `client(base_url, token, sleep)` for at most `time_limit` seconds.

    Attributes:
        reset_api: Returns an existing API in its initial state. By default each case gets its own.
        restart: Returns `client` as a new process would define it.
    """

    client: ClientFunction
    time_limit: float
    reset_api: Callable[[], PracticeAPI] | None = None
    restart: Callable[[ClientFunction], ClientFunction] = lambda client: client
    has_virtual_clock = True

    @contextmanager
    def open_session(self, task: Task, scenario: Scenario) -> Iterator[DrillSession]:
        api = self.reset_api() if self.reset_api else PracticeAPI()
        token = api.token if scenario.has_token else ""
        try:
            yield DrillSession(api, ADDRESS, partial(self._run_client, api, token))
        finally:
            if not self.reset_api:
                api.stop()

    def _run_client(self, api: PracticeAPI, token: str, run: Run) -> ClientResult:
        client = self.restart(self.client) if run.restart else self.client
        with _fix_jitter() if run.fixed_jitter else nullcontext(lambda: None) as before_request:
            return run_function(client, api, token, self.time_limit, before_request)


@contextmanager
def _fix_jitter() -> Iterator[Callable[[], None]]:
    """Yield a function that rewinds `random`, from which every generator draws its floats."""
    original_state = random.getstate()
    rewind = partial(random.seed, random.SystemRandom().getrandbits(64))
    try:
        with (
            patch.object(random.Random, "random", staticmethod(random.random)),
            patch.object(random.SystemRandom, "random", staticmethod(random.random)),
        ):
            rewind()
            yield rewind
    finally:
        random.setstate(original_state)


def run_function(
    client: ClientFunction,
    api: PracticeAPI,
    token: str,
    time_limit: float,
    before_request: Callable[[], None] = lambda: None,
) -> ClientResult:
    """Call `client` once with `token`, on the clock of `api`, for at most `time_limit` seconds.

    `before_request` is called before each request that `client` sends to `api`.
    """
    watchdog = Watchdog(time_limit)
    deadline, request_limit = api.clock.elapsed + time_limit, len(api.log) + MAX_REQUESTS
    timed_out = build_time_limit_violation(time_limit)

    def enforce_limits() -> None:
        if api.clock.elapsed > deadline:
            watchdog.stop(_ClientTerminated(timed_out))
        if len(api.log) >= request_limit:
            message = _(t"The client sent {MAX_REQUESTS} requests, and was terminated.")
            watchdog.stop(_ClientTerminated(RuleViolation("request-limit", message)))

    def prepare_request() -> None:
        enforce_limits()
        before_request()

    def sleep(seconds: float) -> None:
        api.clock.sleep(seconds)
        enforce_limits()

    stdout, stderr = io.StringIO(), io.StringIO()
    exit_code: object = None
    violation, raised_exception = None, False
    with (
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        use_virtual_time(api.clock, client) as patcher,
    ):
        _intercept_requests(patcher, api, prepare_request)
        try:
            with watchdog:
                exit_code = client(ADDRESS, token, sleep)
                enforce_limits()
        except _ClientTerminated, GradingTimeout:
            if watchdog.error is None:  # An enclosing check has timed out.
                raise
        except SystemExit as error:
            exit_code = 1 if isinstance(error.code, str) else error.code
            if isinstance(error.code, str):
                print(error.code, file=sys.stderr)
        except Exception as error:
            if is_browser_error(error):
                raise
            exit_code, raised_exception = 1, True
            print(f"{type(error).__name__}: {error}", file=sys.stderr)
    if watchdog.error is not None:
        violation = getattr(watchdog.error, "violation", timed_out)
    elif isinstance(exit_code, bool) or not isinstance(exit_code, int | None):
        type_name = type(exit_code).__name__
        message = _(t"The client returned a {type_name}. Return an exit code: a whole number.")
        violation = RuleViolation("return-type", message)
    return ClientResult(
        exit_code if isinstance(exit_code, int) else 0,
        stdout.getvalue(),
        stderr.getvalue(),
        violation,
        raised_exception,
    )


class _DeferredTransport(httpx.HTTPTransport):
    """Builds its connection pool on first use, since loading the CA bundle takes about 30 ms."""

    def __init__(self, **options: Any) -> None:
        self._options = options

    @cached_property
    def _pool(self) -> Any:  # type: ignore[override]
        return httpx.HTTPTransport(**self._options)._pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        if "_pool" in vars(self):
            super().close()


def _intercept_requests(
    patcher: TimePatcher, api: PracticeAPI, before_request: Callable[[], None]
) -> None:
    """Route requests for `HOST` to `api` for as long as `patcher` is active.

    httpx reaches it in process. For another library, the name resolves to the API's server, which
    starts on first use.
    """
    import socket

    handle_request = httpx.HTTPTransport.handle_request
    handle_async_request = httpx.AsyncHTTPTransport.handle_async_request
    getaddrinfo = socket.getaddrinfo

    def send(transport: httpx.HTTPTransport, request: httpx.Request) -> httpx.Response:
        if request.url.host != HOST:
            return handle_request(transport, request)
        before_request()
        return api.transport.handle_request(request)

    async def send_async(
        transport: httpx.AsyncHTTPTransport, request: httpx.Request
    ) -> httpx.Response:
        if request.url.host != HOST:
            return await handle_async_request(transport, request)
        before_request()
        return await api.transport.handle_async_request(request)

    def resolve(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        if host == HOST:
            before_request()
            url = httpx.URL(api.url)
            host, port = url.host, url.port
        return getaddrinfo(host, port, *args, **kwargs)

    patcher.set_attribute(httpx.HTTPTransport, "handle_request", send)
    patcher.set_attribute(httpx.AsyncHTTPTransport, "handle_async_request", send_async)
    patcher.set_attribute(httpx._client, "HTTPTransport", _DeferredTransport)
    patcher.set_attribute(socket, "getaddrinfo", resolve)
