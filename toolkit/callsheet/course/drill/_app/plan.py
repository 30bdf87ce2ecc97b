"""The sequence of a drill: a baseline run, a control run, then one run for each call and fault."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from callsheet._drill_report import AppReport, FaultName
from callsheet._i18n import S_, _
from callsheet.course.drill._app.replay import Replay
from callsheet.course.drill._app.report import ReportBuilder, build_redactor, format_stderr
from callsheet.course.drill._app.traffic import (
    AppRun,
    PlannedFault,
    ProxyExchange,
    RequestClassifier,
)
from callsheet.course.drill._evaluation import TIME_LIMIT_SECONDS

MAX_CALLS_PER_ENDPOINT = 5
MAX_DRILLED_CALLS = 100
BASELINE_TIME_LIMIT_SECONDS = 600


class DrillError(ValueError):
    """The drill could not reach a verdict."""


@dataclass(frozen=True)
class DrillOptions:
    """The settings that apply to a program and to a function.

    Attributes:
        time_limit: How many seconds longer than the baseline a run may last.
        include_stall: Whether to add a fault in which the response never arrives.
    """

    classifier: RequestClassifier = field(default_factory=RequestClassifier)
    time_limit: float = TIME_LIMIT_SECONDS
    include_stall: bool = False


class RunExecutor(Protocol):
    """Runs one kind of app: a program or a function."""

    @property
    def upstream(self) -> str: ...

    @property
    def no_request_message(self) -> str:
        """The error message for a baseline run that sent no request."""

    @property
    def no_repeat_message(self) -> str:
        """The error message for a control run that did not repeat the baseline run."""

    def execute(self, run: AppRun, replay: Replay | None, time_limit: float) -> AppRun:
        """Run the app once, and record it in `run`. With no `replay`, the upstream answers."""

    def map_faults(
        self, run_fault: Callable[[PlannedFault], AppRun], faults: Sequence[PlannedFault]
    ) -> list[AppRun]:
        """Call `run_fault` with each of `faults`, possibly concurrently."""


def run_drill(
    executor: RunExecutor, options: DrillOptions, report_progress: Callable[[str], object]
) -> AppReport:
    """Drill the app of `executor`. Only the baseline run's writes reach the upstream."""
    report_progress(_("Baseline run: the program's requests go to the upstream."))
    baseline = _record_baseline(executor)

    def run_fault(fault: PlannedFault | None) -> AppRun:
        run = AppRun(fault)
        replay = Replay(baseline.exchanges, run, options.classifier)
        return executor.execute(run, replay, baseline.duration + options.time_limit)

    control = run_fault(None)
    call_indexes = _select_calls(baseline.exchanges, options.classifier)
    if not control.exchanges or control.exit_code != 0 or not call_indexes:
        stderr = format_stderr(control, build_redactor([baseline, control], os.environ))
        raise DrillError(executor.no_repeat_message + stderr)
    faults = list(_plan_faults(options, baseline.exchanges, call_indexes))
    call_count, run_count = len(baseline.exchanges), len(faults)
    report_progress(_(t"Calls recorded: {call_count}. Runs with a fault: {run_count}."))
    runs = executor.map_faults(run_fault, faults)
    # Concurrent copies of a program can block each other, such as with a lock file.
    reachable = {exchange.call_index for exchange in control.exchanges}
    for index, (fault, run) in enumerate(zip(faults, runs, strict=True)):
        if not run.faulted_exchanges and fault.call_index in reachable:
            runs[index] = run_fault(fault)
    redactor = build_redactor([baseline, *runs], os.environ)
    builder = ReportBuilder(baseline, control, options.classifier, redactor)
    return builder.build(executor.upstream, runs, _list_caveats(options, call_count, call_indexes))


def _record_baseline(executor: RunExecutor) -> AppRun:
    run = executor.execute(AppRun(None), None, BASELINE_TIME_LIMIT_SECONDS)
    exit_code = run.exit_code
    if not run.exchanges:
        message = executor.no_request_message
    elif exit_code is None:
        message = _(t"The baseline run did not exit within {BASELINE_TIME_LIMIT_SECONDS} s.")
    elif exit_code:
        message = _(t"The baseline run must succeed, and it exited with {exit_code}.")
    else:
        return run
    raise DrillError(message + format_stderr(run, build_redactor([run], os.environ)))


def _select_calls(recording: Sequence[ProxyExchange], classifier: RequestClassifier) -> list[int]:
    """Choose the calls to drill: the first few and the last of each endpoint, writes first."""
    by_endpoint: dict[str, list[int]] = defaultdict(list)
    for index, call in enumerate(recording):
        if call.response and call.response.status != 429 and call.response.status < 500:
            by_endpoint[call.request.endpoint].append(index)
    selected = {
        index
        for indexes in by_endpoint.values()
        for index in (*indexes[: MAX_CALLS_PER_ENDPOINT - 1], indexes[-1])
    }
    by_priority = sorted(
        selected, key=lambda index: not classifier.is_write(recording[index].request)
    )
    return sorted(by_priority[:MAX_DRILLED_CALLS])


def _plan_faults(
    options: DrillOptions, recording: Sequence[ProxyExchange], call_indexes: Sequence[int]
) -> Iterator[PlannedFault]:
    for index in call_indexes:
        request, response = recording[index].request, recording[index].response
        names: list[FaultName] = ["lost-response", "429", "outage"]
        if options.classifier.is_write(request):
            names.append("504")
        if response and response.status < 300 and request.method != "HEAD":
            names.append("broken-body")
        if options.include_stall:
            names.append("stall")
        yield from (PlannedFault(name, index) for name in names)


def _list_caveats(options: DrillOptions, call_count: int, call_indexes: Sequence[int]) -> list[str]:
    caveats = []
    if skipped_count := call_count - len(call_indexes):
        caveats.append(S_(t"No fault was injected at {skipped_count} of the {call_count} calls."))
    if not options.include_stall:
        caveats.append(S_("Timeouts were not tested. --stall adds a response that never arrives."))
    caveats.append(
        S_("Traffic cannot show what the program tells its user, or does after a crash.")
    )
    return caveats
