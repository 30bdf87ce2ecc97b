"""IPython hooks for the browser, where a kernel cannot be interrupted and some cells cannot run.

The browser's Python installs them when a kernel starts.
"""

import json
import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

from callsheet._i18n import _, get_language, join_sentences
from callsheet.course._browser_limits import (
    NETWORK_REASON,
    DesktopRequiredError,
    describe_download_failure,
    find_desktop_reason,
)
from callsheet.course._notebook_cells import compute_cell_digest
from callsheet.course._pyodide import is_download_error
from callsheet.course._watchdog import is_check_running, monitor_learner_code

CELL_TIMEOUT_SECONDS = 30
MAX_COUNTED_CALL_SECONDS = 2
"""One library call, such as a download or a check, counts at most this much toward the timeout."""
MAX_OUTPUTS_PER_CELL = 4000
SAVED_OUTPUTS_PATH = Path(__file__).with_name("_saved_outputs.json")
"""The site's build writes it: the outputs of each desktop-only cell, by language and digest."""


class CellTimeout(BaseException):
    """A cell exceeded `CELL_TIMEOUT_SECONDS`. `except Exception` does not catch it."""


class BrowserKernelHooks:
    """Limits the time and the output of each cell of `shell`, and labels desktop-only cells."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cell_source = ""
        self._cell_seconds = self._last_event_time = 0.0
        self._output_count = 0
        self._monitoring = ExitStack()
        self._show_traceback, shell.showtraceback = shell.showtraceback, self._show_error
        self._publish = shell.display_pub.publish
        shell.display_pub.publish = self._limit_output(self._publish)
        shell.events.register("pre_run_cell", self._begin_cell)
        shell.events.register("post_run_cell", self._end_cell)

    def limit_stream(self, stream: Any) -> None:
        """Count each write to `stream` toward `MAX_OUTPUTS_PER_CELL`."""
        stream.write = self._limit_output(stream.write)

    def _begin_cell(self, execution: Any) -> None:
        self._end_cell()  # The kernel sends no `post_run_cell` after a cell that awaits.
        self._cell_source = execution.raw_cell
        self._cell_seconds, self._last_event_time = 0, time.monotonic()
        self._monitoring.enter_context(monitor_learner_code(self._raise_if_timed_out))

    def _end_cell(self, result: object = None) -> None:
        self._monitoring.close()
        self._output_count = 0

    def _raise_if_timed_out(self, code: CodeType) -> None:
        previous_time, self._last_event_time = self._last_event_time, time.monotonic()
        if is_check_running():  # A check has its own timeout, and reports it as a verdict.
            return
        self._cell_seconds += min(self._last_event_time - previous_time, MAX_COUNTED_CALL_SECONDS)
        if self._cell_seconds > CELL_TIMEOUT_SECONDS:
            raise CellTimeout

    def _limit_output(self, write: Callable[..., object]) -> Callable[..., object]:
        """A loop that prints would otherwise send the page messages faster than it can draw."""

        def write_within_limit(*args: object, **kwargs: object) -> object:
            self._output_count += 1
            if self._output_count == MAX_OUTPUTS_PER_CELL:
                self._publish_note(_("This cell prints too much, so the rest is not shown."))
            # A verdict has metadata, and is displayed after whatever the answer printed.
            if self._output_count < MAX_OUTPUTS_PER_CELL or kwargs.get("metadata"):
                return write(*args, **kwargs)
            return None

        return write_within_limit

    def _show_error(self, *args: object, **kwargs: object) -> None:
        self._end_cell()
        error = sys.exception()
        if isinstance(error, CellTimeout):
            message = _(
                t"This cell was still running after {CELL_TIMEOUT_SECONDS} s, so it was stopped. "
                t"Your work is kept. Look for a loop with no end."
            )
            self._shell._showtraceback(CellTimeout, error, [message])
        elif error and is_download_error(error):
            self._shell._showtraceback(type(error), error, [describe_download_failure()])
        elif error and (reason := find_desktop_reason(error)):
            self._show_saved_outputs(reason)  # This is no error, so Run All Cells continues.
        else:
            self._show_traceback(*args, **kwargs)

    def _show_saved_outputs(self, reason: str) -> None:
        outputs_by_digest = json.loads(SAVED_OUTPUTS_PATH.read_bytes()).get(get_language(), {})
        outputs = outputs_by_digest.get(compute_cell_digest(self._cell_source), [])
        sentences = [_("This cell needs the desktop version."), reason]
        if outputs:
            sentences.append(_("Below is its saved output, from a run on a desktop."))
        self._publish_note(join_sentences(*sentences), {"needs_desktop": True})
        for output in outputs:
            if output["output_type"] == "stream":
                print("".join(output["text"]), end="")
            else:
                self._publish({name: "".join(text) for name, text in output["data"].items()}, {})

    def _publish_note(self, text: str, metadata: dict[str, bool] | None = None) -> None:
        from callsheet.course.show import note

        self._publish({"text/html": note(text)._repr_html_(), "text/plain": text}, metadata or {})


def install_browser_hooks(shell: Any, streams: list[Any]) -> None:
    """Install the hooks in the IPython `shell`, whose cells print to `streams`."""
    hooks = BrowserKernelHooks(shell)
    for stream in streams:
        hooks.limit_stream(stream)
    # Emscripten would emulate the connection with a WebSocket to that host, which cannot work.
    socket.getaddrinfo = _reject_connection


def _reject_connection(*args: object, **kwargs: object) -> NoReturn:
    raise DesktopRequiredError(NETWORK_REASON)
