"""Run a scenario's cases through a driver, and apply their rules."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from callsheet._i18n import _, join_sentences
from callsheet._secrets import Redactor
from callsheet.course.drill._rules import ORDER_NO, ClientResult, Observation
from callsheet.course.drill._scenarios import Run, Scenario, ScenarioCase, Task
from callsheet.course.drill._scorecard import ScenarioResult
from callsheet.mock import PracticeAPI

TIME_LIMIT_SECONDS = 40  # Allows a 30 s timeout, or waits of 1, 2, 4, 8 and 16 s.
RELEASE_COUNT = 5
PAGE_SIZE = 2
REAL_TIMER_TOLERANCE_SECONDS = 0.05  # A sleep can return early, especially on Windows.
REAL_TIMER_RELATIVE_TOLERANCE = 0.1
VIRTUAL_TIMER_TOLERANCE_SECONDS = 0.001


@dataclass(frozen=True)
class DrillSession:
    """A fresh practice API at `base_url`, and a function that runs the client against it once."""

    api: PracticeAPI
    base_url: str
    run_client: Callable[[Run], ClientResult]


class Driver(Protocol):
    """Runs one kind of client: a program or a function."""

    @property
    def has_virtual_clock(self) -> bool: ...

    @property
    def time_limit(self) -> float: ...

    def open_session(
        self, task: Task, scenario: Scenario
    ) -> AbstractContextManager[DrillSession]: ...


def evaluate_scenario(task: Task, scenario: Scenario, driver: Driver) -> ScenarioResult:
    """Return the result of the first case of `scenario` that fails, or else of the last."""
    for case in scenario.cases:
        if driver.has_virtual_clock or not case.needs_virtual_clock:
            result = _sample_case(task, scenario, case, driver)
            if not result.passed:
                break
    return result


def _sample_case(
    task: Task, scenario: Scenario, case: ScenarioCase, driver: Driver
) -> ScenarioResult:
    """Repeat `case` until it passes, or fails often enough to rule out jitter."""
    details: list[str] = []
    while True:
        result = _evaluate_case(task, scenario, case, driver)
        details.append(result.detail)
        # Real waits are slow to repeat, and three equal failures are not random.
        is_deterministic = not driver.has_virtual_clock and details[-3:] == [result.detail] * 3
        if (
            result.passed
            or result.kind != "backoff"
            or is_deterministic
            or len(details) == scenario.max_samples
        ):
            return result


def _evaluate_case(
    task: Task, scenario: Scenario, case: ScenarioCase, driver: Driver
) -> ScenarioResult:
    with driver.open_session(task, scenario) as session:
        api = session.api
        tags = _publish_releases(api)
        for run in case.runs:
            observation = _observe_run(task, run, session, driver, tags)
            result = observation.result
            violations = filter(None, (rule(observation) for rule in run.rules))
            if violation := result.violation or next(violations, None):
                stderr = Redactor([api.token], replacement="[token]").redact(result.stderr)
                return ScenarioResult(
                    scenario.name,
                    passed=False,
                    detail=join_sentences(_(run.label, **run.label_fields), violation.message),
                    lesson=scenario.lesson,
                    log=api.log,
                    stderr=stderr.replace(session.base_url, "[url]"),
                    kind=violation.kind,
                    raised_exception=result.raised_exception,
                )
        return ScenarioResult(scenario.name, True, scenario.requirement, scenario.lesson, api.log)


def _observe_run(
    task: Task, run: Run, session: DrillSession, driver: Driver, tags: list[str]
) -> Observation:
    api = session.api
    stall_seconds = 2 * driver.time_limit
    api.script(
        task.route,
        *(
            replace(fault, seconds=stall_seconds) if fault.name == "slow" else fault
            for fault in run.faults
        ),
    )
    if run.prepare:
        run.prepare(api)
    start_index = len(api.log)
    result = session.run_client(run)
    log = api.log[start_index:]
    return Observation(
        result,
        log,
        requests=[exchange for exchange in log if exchange.matches(task.route)],
        tags=tags,
        tickets=api.shop.tickets_for(ORDER_NO),
        token=api.token,
        timer_tolerance=VIRTUAL_TIMER_TOLERANCE_SECONDS
        if driver.has_virtual_clock
        else REAL_TIMER_TOLERANCE_SECONDS,
        relative_timer_tolerance=0 if driver.has_virtual_clock else REAL_TIMER_RELATIVE_TOLERANCE,
    )


def _publish_releases(api: PracticeAPI) -> list[str]:
    """Fill the feed with random tags, which a client can learn only by reading it."""
    api.set_releases(RELEASE_COUNT, max_per_page=PAGE_SIZE)
    major_version = 10 + secrets.randbelow(90)
    for release in api.releases:
        release["tag_name"] = release["tag_name"].replace("v1.", f"v{major_version}.")
    return [release["tag_name"] for release in api.releases]
