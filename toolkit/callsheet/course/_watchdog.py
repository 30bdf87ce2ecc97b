"""Stop a learner's code that does not terminate, with no thread."""

import os
import signal
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Self

from callsheet.course._pyodide import IS_PYODIDE, get_download_seconds, send_periodic_alarms

ALARM_INTERVAL_SECONDS = 0.5

_LIBRARY_PATH_PREFIXES = (
    "<frozen ",
    f"{Path(__file__).parents[1]}{os.sep}",
    str(Path(threading.__file__).parent),
    # Pyodide's prefix is `/`, so these two start with `//` there, and its modules' paths do not.
    *(sysconfig.get_path(name).replace("//", "/") for name in ("purelib", "platlib")),
)

_active_watchdogs: list[Watchdog] = []


class GradingTimeout(BaseException):
    """The learner's code exceeded its time limit. `except Exception` does not catch it."""


class Watchdog:
    """Raises `GradingTimeout` in the learner's code once the `with` block has run for `seconds`.

    `sys.monitoring` raises it again at every loop iteration and function call, so a bare `except:`
    cannot suppress it. Except on Windows, `SIGALRM` interrupts a library call too.
    `error` is the reason for stopping, even if the learner's code caught it and returned.
    In a browser, the time that an import spends downloading is not counted.
    """

    def __init__(self, seconds: float) -> None:
        self.error: BaseException | None = None
        self._seconds = seconds
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        self._deadline = time.monotonic() + self._seconds
        self._initial_download_seconds = get_download_seconds()
        self._caller_code = {frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())}
        if not _active_watchdogs:
            self._exit_stack.enter_context(monitor_learner_code(_raise_if_any_stopped))
            self._exit_stack.enter_context(_interrupt_blocking_calls())
        _active_watchdogs.append(self)
        return self

    def __exit__(self, *exception_info: object) -> None:
        _active_watchdogs.remove(self)
        self._exit_stack.close()

    def stop(self, error: BaseException) -> None:
        """Raise `error` now, and in the learner's code until the `with` block ends."""
        self.error = self.error or error
        raise self.error.with_traceback(None)

    def _raise_if_stopped(self, code: CodeType) -> None:
        is_stopped = self.error is not None or self._is_past_deadline()
        if is_stopped and code not in self._caller_code:
            self.stop(GradingTimeout())

    def _is_past_deadline(self) -> bool:
        overdue_seconds = time.monotonic() - self._deadline
        return overdue_seconds > 0 and (
            overdue_seconds > get_download_seconds() - self._initial_download_seconds
        )


def is_check_running() -> bool:
    return bool(_active_watchdogs)


@cache
def is_learner_file(filename: str) -> bool:
    """Return whether `filename` is outside Callsheet, the standard library and site-packages."""
    return not filename.startswith(_LIBRARY_PATH_PREFIXES)


@contextmanager
def monitor_learner_code(callback: Callable[[CodeType], None]) -> Iterator[None]:
    """Call `callback` at each loop iteration and function call in the learner's code."""

    def handle_event(code: CodeType, *offsets: int) -> object:
        if not is_learner_file(code.co_filename):
            return monitoring.DISABLE
        callback(code)
        return None

    monitoring = sys.monitoring
    tool_id = next(index for index in (4, 3, 5, 2) if monitoring.get_tool(index) is None)
    monitoring.use_tool_id(tool_id, "callsheet")
    try:
        monitoring.register_callback(tool_id, monitoring.events.JUMP, handle_event)
        monitoring.register_callback(tool_id, monitoring.events.PY_START, handle_event)
        monitoring.set_events(tool_id, monitoring.events.JUMP | monitoring.events.PY_START)
        yield
    finally:
        monitoring.free_tool_id(tool_id)


def _raise_if_any_stopped(code: CodeType) -> None:
    for watchdog in _active_watchdogs:
        watchdog._raise_if_stopped(code)


@contextmanager
def _interrupt_blocking_calls() -> Iterator[None]:
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    send_alarms = send_periodic_alarms if IS_PYODIDE else _set_interval_timer
    previous_handler = signal.signal(signal.SIGALRM, _handle_alarm)
    try:
        with send_alarms(ALARM_INTERVAL_SECONDS):
            yield
    finally:
        signal.signal(signal.SIGALRM, previous_handler)


@contextmanager
def _set_interval_timer(interval_seconds: float) -> Iterator[None]:
    previous_timer = signal.setitimer(signal.ITIMER_REAL, interval_seconds, interval_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *previous_timer)


def _handle_alarm(signal_number: int, frame: FrameType | None) -> None:
    if frame is not None and frame.f_code is not Watchdog.__exit__.__code__:
        _raise_if_any_stopped(frame.f_code)
