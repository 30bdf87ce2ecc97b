"""Drill a program through a reverse proxy.

Native: starts the program and its proxy, with a thread for each concurrent run.
"""

import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx

from callsheet._drill_report import AppReport
from callsheet._i18n import _
from callsheet.contract._url_validation import is_loopback
from callsheet.course.drill._app.plan import (
    BASELINE_TIME_LIMIT_SECONDS,
    DrillError,
    DrillOptions,
    run_drill,
)
from callsheet.course.drill._app.proxy import ReverseProxy
from callsheet.course.drill._app.replay import Replay
from callsheet.course.drill._app.traffic import AppRun, PlannedFault
from callsheet.course.drill._subprocess import STATE_VARIABLE, run_program

DEFAULT_JOB_COUNT = 24


@dataclass(frozen=True)
class AppDrill:
    """The settings of one drill of a program.

    Attributes:
        command: The program and its arguments.
        upstream: The base URL that the program normally uses.
        url_variable: The environment variable from which the program reads its base URL.
        job_count: How many runs may execute at once.
    """

    command: Sequence[str]
    upstream: httpx.URL
    url_variable: str
    options: DrillOptions
    job_count: int = DEFAULT_JOB_COUNT


def parse_upstream(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise DrillError(
            _(
                "--upstream must be an http or https URL with no credential and no query, such as "
                "http://127.0.0.1:8000/v1."
            )
        )
    return url


def drill_app(drill: AppDrill, report_progress: Callable[[str], object]) -> AppReport:
    """Run `drill`. Only the baseline run's writes reach the upstream."""
    trust_env = not is_loopback(drill.upstream.host)
    with httpx.Client(trust_env=trust_env, timeout=BASELINE_TIME_LIMIT_SECONDS) as http:
        return run_drill(_ProgramExecutor(drill, http), drill.options, report_progress)


class _ProgramExecutor:
    def __init__(self, drill: AppDrill, http: httpx.Client) -> None:
        self._drill, self._http = drill, http
        self._is_cancelled = False
        self.upstream, variable = str(drill.upstream), drill.url_variable
        self.no_request_message = _(
            t"The program sent no request to the drill. Does it read ${variable}?"
        )
        self.no_repeat_message = _(
            t"The program did not repeat its baseline run when it was given the same responses. "
            t"If it keeps state between runs, keep it in ${STATE_VARIABLE}, or reset it "
            t"in a wrapper script."
        )

    def map_faults(
        self, run_fault: Callable[[PlannedFault], AppRun], faults: Sequence[PlannedFault]
    ) -> list[AppRun]:
        with ThreadPoolExecutor(self._drill.job_count) as pool:
            try:
                return list(pool.map(run_fault, faults))
            except BaseException:
                self._is_cancelled = True
                raise

    def execute(self, run: AppRun, replay: Replay | None, time_limit: float) -> AppRun:
        drill = self._drill
        with (
            ReverseProxy(drill.upstream, self._http, run, replay) as proxy,
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state_directory,
        ):
            path = self.upstream.removeprefix(
                f"{drill.upstream.scheme}://{drill.upstream.netloc.decode()}"
            )
            env = {**os.environ, drill.url_variable: proxy.origin + path}
            result = run_program(
                drill.command,
                env | {STATE_VARIABLE: state_directory},
                time_limit,
                should_stop=lambda: self._is_cancelled or proxy.stop_requested.is_set(),
            )
        if proxy.error:
            raise DrillError(proxy.error)
        if result.violation and result.violation.kind == "output-limit" and not run.fault:
            raise DrillError(result.violation.message)
        run.exit_code, run.stderr = None if result.violation else result.exit_code, result.stderr
        return run
