"""The `drill` function: select scenarios, and a driver for the client."""

from collections.abc import Collection, Sequence

from callsheet._i18n import _
from callsheet.course.drill._evaluation import TIME_LIMIT_SECONDS, evaluate_scenario
from callsheet.course.drill._function import ClientFunction, FunctionDriver
from callsheet.course.drill._scenarios import TASKS, Scenario
from callsheet.course.drill._scorecard import Scorecard


def drill(
    task: str,
    client: Sequence[str] | ClientFunction,
    *,
    only: Collection[str] = (),
    time_limit: float = TIME_LIMIT_SECONDS,
) -> Scorecard:
    """Run a client through a task's scenarios, each against a fresh practice API.

    Args:
        task: `feed` or `ticket`.
        client: A command, as a list of arguments. Or a function `(base_url, token, sleep)` that
            returns an exit code; it runs in this process, on the practice clock.
        only: The names of the scenarios to run. The default is all of them.
        time_limit: The longest that one run of the client may take, in seconds.

    Raises:
        ValueError: `task` or a name in `only` is unknown, or the command cannot be started.
    """
    scenarios = _select_scenarios(task, only)
    if callable(client):
        driver = FunctionDriver(client, time_limit)
        return Scorecard(evaluate_scenario(TASKS[task], scenario, driver) for scenario in scenarios)
    if not client or isinstance(client, str):
        raise ValueError(_('Give the command as a list of arguments: ["python", "client.py"].'))
    from callsheet.course.drill._process import drill_program

    return drill_program(TASKS[task], scenarios, client, time_limit)


def _select_scenarios(task: str, only: Collection[str]) -> list[Scenario]:
    if task not in TASKS:
        known_names = ", ".join(TASKS)
        raise ValueError(_(t"There is no task {task!r}. Choose from: {known_names}."))
    scenarios = {scenario.name: scenario for scenario in TASKS[task].scenarios}
    for name in only:
        if name not in scenarios:
            known_names = ", ".join(scenarios)
            raise ValueError(_(t"There is no scenario {name!r}. Choose from: {known_names}."))
    return [scenario for name, scenario in scenarios.items() if not only or name in only]
