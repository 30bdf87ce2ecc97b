"""The `callsheet drill` command."""

import json
import signal
from textwrap import fill, indent
from typing import Annotated

import typer

from callsheet._i18n import _, use_language
from callsheet.cli import fail
from callsheet.course.drill import TASKS, drill
from callsheet.course.drill._evaluation import TIME_LIMIT_SECONDS
from callsheet.course.drill._subprocess import STATE_VARIABLE

INTRODUCTION = f"""Test a client program, in any language, against scripted faults.

\b
  callsheet drill feed -- python my_client.py

Write a program for one of the two tasks below. Each scenario runs it against a fresh practice \
API, and checks the API's request log, the program's output and its exit code. The drill exits 1 \
if any scenario fails. Below, $NAME is an environment variable that the drill sets.

A run that lasts over {TIME_LIMIT_SECONDS} s is terminated and fails, so keep timeouts and waits \
short: a 5 s timeout is enough. Scenarios run concurrently. Keep any state between runs in the \
directory ${STATE_VARIABLE}, which scenarios do not share. A failure shows what the program wrote \
to standard error.

To test a program that already exists, see: callsheet drill app --help"""


def command(
    task: Annotated[str, typer.Argument(help="feed or ticket.")],
    program: Annotated[
        list[str], typer.Argument(metavar="command", help="The client's command, after --.")
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print [{scenario, passed, detail}].")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="SCENARIO", help="Run only this scenario. May be repeated."),
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, help="The time limit for one run.")
    ] = TIME_LIMIT_SECONDS,
) -> None:
    # Handle SIGTERM like Ctrl+C, which terminates the client programs too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not as_json and task in TASKS:
        message = _(t"Running the {task} drill. A run may take up to {time_limit:g} s.")
        typer.echo(f"{message}\n", err=True)
    try:
        scorecard = drill(task, program, only=only or (), time_limit=time_limit)
    except ValueError as error:
        fail(str(error))
    typer.echo(json.dumps(scorecard.to_list(), indent=2) if as_json else repr(scorecard))
    raise typer.Exit(0 if scorecard.passed else 1)


@use_language("en")
def _build_help() -> str:
    paragraphs = [INTRODUCTION]
    for name, task in TASKS.items():
        rows = [
            fill(
                scenario.requirement,
                78,
                initial_indent=f"  {scenario.name:17}",
                subsequent_indent=" " * 19,
            )
            for scenario in task.scenarios
        ]
        blocks = [*indent(task.specification, "  ").split("\n\n"), "\n".join(rows)]
        # A paragraph that starts with \b keeps its line breaks.
        paragraphs += [f"The {name} task:", *(f"\b\n{block}" for block in blocks)]
    return "\n\n".join(paragraphs)


command.__doc__ = _build_help()
