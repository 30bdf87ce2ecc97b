"""Run a drilled program once, within limits on time and output.

Native: starts a subprocess.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

from callsheet._i18n import _
from callsheet._text import decode_text
from callsheet.course.drill._rules import ClientResult, RuleViolation, build_time_limit_violation

STATE_VARIABLE = "DRILL_STATE_DIR"
MAX_OUTPUT_BYTES = 10_000_000
POLL_INTERVAL_SECONDS = 0.02


def run_program(
    command: Sequence[str],
    env: Mapping[str, str],
    time_limit: float,
    *,
    should_stop: Callable[[], bool],
) -> ClientResult:
    """Run `command` until it exits, `time_limit` passes or `should_stop` returns true.

    Its process group is terminated afterwards. Raises `ValueError` if it cannot be started.
    """
    program, *arguments = command
    # A child that outlives the program would hold a pipe open, so output goes to files.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                [shutil.which(program) or program, *arguments],  # Finds npm.cmd on Windows.
                env=_bypass_proxy_for_loopback(env),
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            reason = error.strerror
            raise ValueError(
                _(
                    t"Cannot start {program!r}: {reason}. Give the program and each argument "
                    t"separately, as in: python client.py"
                )
            ) from None
        try:
            violation = _wait_for_exit(process, [stdout, stderr], time_limit, should_stop)
        finally:
            _kill_process_tree(process)
        return ClientResult(
            process.returncode, _read_output(stdout), _read_output(stderr), violation
        )


def _wait_for_exit(
    process: subprocess.Popen[bytes],
    output_files: list[IO[bytes]],
    time_limit: float,
    should_stop: Callable[[], bool],
) -> RuleViolation | None:
    """Return `None` when `process` exits, or the limit that it exceeded first."""
    deadline = time.monotonic() + time_limit
    while True:
        has_exited = process.poll() is not None
        if sum(os.fstat(file.fileno()).st_size for file in output_files) > MAX_OUTPUT_BYTES:
            message = _(t"The client printed more than {MAX_OUTPUT_BYTES:,} bytes.")
            return RuleViolation("output-limit", message)
        if has_exited:
            return None
        if should_stop() or time.monotonic() > deadline:
            return build_time_limit_violation(time_limit)
        time.sleep(POLL_INTERVAL_SECONDS)


def _bypass_proxy_for_loopback(env: Mapping[str, str]) -> dict[str, str]:
    hosts = env.get("no_proxy") or env.get("NO_PROXY")
    if hosts != "*":
        hosts = f"{hosts},127.0.0.1" if hosts else "127.0.0.1"
    return {**env, "NO_PROXY": hosts, "no_proxy": hosts}


def _kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        if process.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        # macOS raises PermissionError if every process of the group has exited.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _read_output(file: IO[bytes]) -> str:
    file.seek(0)
    return decode_text(file.read(MAX_OUTPUT_BYTES), errors="replace")
