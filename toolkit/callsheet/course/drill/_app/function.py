"""Drill a Python function in this process, against the practice API and on its clock."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import httpx

from callsheet._drill_report import AppReport
from callsheet._i18n import _
from callsheet.course.bench import ADDRESS
from callsheet.course.drill._app.plan import DrillError, DrillOptions, run_drill
from callsheet.course.drill._app.replay import Replay
from callsheet.course.drill._app.traffic import (
    AppRun,
    PlannedFault,
    ProxyExchange,
    Request,
    Response,
)
from callsheet.course.drill._function import MAX_REQUESTS, run_function
from callsheet.mock import PracticeAPI

type AppFunction = Callable[[httpx.Client], int | None]


def drill_function(app: AppFunction, api: PracticeAPI, *, stall: bool = False) -> AppReport:
    """Drill `app` as `callsheet drill app` drills a program, and return the same report.

    Args:
        app: Takes an httpx client that has the base URL and the token, and no timeout. Its exit
            code is what it returns or passes to `sys.exit`, or 1 if it raises an exception.
        api: The upstream. It receives the writes of the baseline run only.
        stall: Whether to add a fault in which the response never arrives.

    Raises:
        ValueError: The baseline run fails, or `app` does not repeat it.
    """
    executor = FunctionExecutor(app, api)
    return run_drill(executor, DrillOptions(include_stall=stall), lambda message: None)


class FunctionExecutor:
    """Runs the function `app`, with `api` as its upstream."""

    upstream = ADDRESS

    def __init__(self, app: AppFunction, api: PracticeAPI) -> None:
        self._app, self._api = app, api
        self.no_request_message = _(
            "The function sent no request with the client that it was given."
        )
        self.no_repeat_message = _(
            "The function did not repeat its baseline run when it was given the same responses. "
            "Does it keep state between calls?"
        )

    def map_faults(
        self, run_fault: Callable[[PlannedFault], AppRun], faults: Sequence[PlannedFault]
    ) -> list[AppRun]:
        return list(map(run_fault, faults))

    def execute(self, run: AppRun, replay: Replay | None, time_limit: float) -> AppRun:
        api = self._api
        # Only the baseline run's waits belong in the timeline of `api`.
        with api.clock.isolate() if replay else nullcontext():
            transport = _RecordingTransport(api, run, replay, time_limit)
            client = partial(_call_app, app=self._app, transport=transport)
            result = run_function(client, api, api.token, time_limit)
            run.duration = min(transport.elapsed_seconds, time_limit)
        if result.violation and result.violation.kind == "return-type":
            raise DrillError(result.violation.message)
        run.exit_code, run.stderr = None if result.violation else result.exit_code, result.stderr
        return run


class _RecordingTransport(httpx.BaseTransport):
    """Takes the place of the reverse proxy for one `run`."""

    sleep: Callable[[float], None]
    """Advances the clock, and terminates the function once it is past `time_limit`."""

    def __init__(
        self, api: PracticeAPI, run: AppRun, replay: Replay | None, time_limit: float
    ) -> None:
        self._api, self._run, self._replay, self._time_limit = api, run, replay, time_limit
        self._start_time = api.clock.elapsed

    @property
    def elapsed_seconds(self) -> float:
        return self._api.clock.elapsed - self._start_time

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if self.elapsed_seconds > self._time_limit or len(self._run.exchanges) >= MAX_REQUESTS:
            self._terminate()
        headers, target = request.headers.multi_items(), request.url.raw_path.decode()
        exchange = ProxyExchange(
            self.elapsed_seconds, Request(headers, request.read(), request.method, target)
        )
        self._run.exchanges.append(exchange)
        if not (self._replay and self._replay.answer(exchange)):
            forwarded = self._api.transport.handle_request(request)
            body, status = forwarded.read(), forwarded.status_code
            exchange.record_response(Response(forwarded.headers.multi_items(), body, status))
        if self._replay and self._replay.has_exceeded_attempts:
            self._terminate()
        if exchange.fault == "stall":
            read_timeout = request.extensions.get("timeout", {}).get("read")
            if read_timeout is None:
                self._terminate()
            self.sleep(read_timeout)
            raise httpx.ReadTimeout("timed out")
        if exchange.delay_seconds:
            self.sleep(exchange.delay_seconds)
        if (response := exchange.response) is None:
            raise httpx.RemoteProtocolError("Server disconnected without sending a response.")
        return httpx.Response(response.status, headers=response.headers, content=response.body)

    def _terminate(self) -> None:
        self.sleep(self._time_limit + 1)


def _call_app(
    base_url: str,
    token: str,
    sleep: Callable[[float], None],
    *,
    app: AppFunction,
    transport: _RecordingTransport,
) -> int | None:
    transport.sleep = sleep
    headers = {"Authorization": f"Bearer {token}"}
    return app(httpx.Client(base_url=base_url, headers=headers, transport=transport, timeout=None))
