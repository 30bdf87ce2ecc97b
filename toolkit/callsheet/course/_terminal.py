"""Run a command against a notebook's practice API, and draw its output."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from callsheet._i18n import _
from callsheet.course._pyodide import IS_PYODIDE
from callsheet.course.show._html import Picture, render_badge, render_code, render_panel, render_tag
from callsheet.mock import PracticeAPI

_DEFAULT_VARIABLES = {
    "CALLSHEET_JOURNAL": ":memory:",  # The mock resets, so a write must not be remembered.
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",  # A lesson stores no secret.
}


def run_command(
    command: str, api: PracticeAPI, env: Mapping[str, str | None], *, scratch: Path
) -> Picture:
    """Run `command` against `api`.

    `env` adds variables, or removes those set to `None`. An argument that starts with `scratch/`
    is relative to the directory `scratch`. The command after a `--` may start with `python` too.
    """
    if IS_PYODIDE:
        from callsheet.course._terminal_in_process import run_in_process as run_program
    else:
        from callsheet.course._terminal_subprocess import run_in_subprocess as run_program

    program, *arguments = shlex.split(command)
    if program not in ("callsheet", "python"):
        raise ValueError("A lesson's terminal runs `callsheet …` or `python …`.")
    arguments = [
        f"{scratch}{argument.removeprefix('scratch')}"
        if argument.split("/")[0] == "scratch"
        else argument
        for argument in arguments
    ]
    settings = {**os.environ, **_DEFAULT_VARIABLES, **env}
    variables = {name: value for name, value in settings.items() if value is not None}
    exit_code, output = run_program([program, *arguments], variables, api)
    output = output.replace(f"{scratch}{os.sep}", "scratch/")
    text = f"$ {command}\n{output}".rstrip()
    exit_badge = render_badge(_(t"exit {exit_code}"), "bad" if exit_code else "good")
    html = render_panel(
        "Terminal", render_code(text), render_tag("div", exit_badge, style="margin-top:6px")
    )
    return Picture(html, f"{text}\n(exit {exit_code})")
