"""Run a `callsheet` command inside this interpreter, for a browser, which has no subprocesses."""

import io
import os
import runpy
import sys
import warnings
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import httpx

from callsheet.client._driver import SyncDriver
from callsheet.course._browser_limits import NETWORK_REASON, PROCESS_REASON, DesktopRequiredError
from callsheet.course.bench import HOST
from callsheet.mock import PracticeAPI

_DESKTOP_COMMANDS = ("check", "drill", "lab", "login", "mcp", "mock")


def run_in_process(
    command: list[str], variables: Mapping[str, str], api: PracticeAPI
) -> tuple[int, str]:
    """Run `command` with the environment `variables`, and return its exit code and output.

    Its requests go to `api`. Raises `DesktopRequiredError` if it needs a process of its own.
    """
    program, *arguments = command
    if program != "callsheet" or (arguments and arguments[0] in _DESKTOP_COMMANDS):
        raise DesktopRequiredError(PROCESS_REASON)

    def send_request(request: httpx.Request) -> httpx.Response:
        if request.url.host != HOST:
            raise DesktopRequiredError(NETWORK_REASON)
        return api.transport.handle_request(request)

    output = io.StringIO()
    with (
        patch.object(SyncDriver, "_default_transport", httpx.MockTransport(send_request)),
        patch.multiple(sys, argv=command, stdin=io.StringIO()),
        patch.object(warnings, "formatwarning", warnings.formatwarning),  # The command sets it.
        patch.dict(os.environ, variables, clear=True),
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        try:
            runpy.run_module("callsheet", run_name="__main__")
        except SystemExit as exit_request:
            return int(exit_request.code or 0), output.getvalue()
    return 0, output.getvalue()
