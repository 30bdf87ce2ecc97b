"""Run a lesson's command in a subprocess, against the server of its practice API.

Native: it starts a subprocess.
"""

import subprocess
import sys
from collections.abc import Mapping
from itertools import pairwise

from callsheet.course.bench import ADDRESS
from callsheet.mock import PracticeAPI

_PROGRAMS = {"callsheet": [sys.executable, "-m", "callsheet"], "python": [sys.executable]}
_TIMEOUT_SECONDS = 60


def run_in_subprocess(
    command: list[str], variables: Mapping[str, str], api: PracticeAPI
) -> tuple[int, str]:
    """Run `command` with the environment `variables`, and return its exit code and output.

    The command sees the URL of `api` in place of `ADDRESS`.
    """
    program, *arguments = (argument.replace(ADDRESS, api.url) for argument in command)
    for index, pair in enumerate(pairwise(arguments), start=1):
        if pair == ("--", "python"):  # The `python` on PATH may be another installation.
            arguments[index] = sys.executable
    process = subprocess.run(
        [*_PROGRAMS[program], *arguments],
        env={name: value.replace(ADDRESS, api.url) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=_TIMEOUT_SECONDS,
    )
    return process.returncode, process.stdout.replace(api.url, ADDRESS)
