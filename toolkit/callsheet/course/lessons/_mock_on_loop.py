"""Await a learner's function on an event loop that also runs a mock server, for lesson 15.

Native: listens on a socket, which a subprocess calls.
"""

import asyncio
import select
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from callsheet._i18n import _
from callsheet.course.exercise import WrongAnswer
from callsheet.course.lessons.child_processes import caller

CHILD_TIMEOUT_SECONDS = 2
PROBE_TIMEOUT_SECONDS = 0.03
PROBE_COUNT = 3


class ChildRun(NamedTuple):
    """What the function returned, and the mock's state at that moment."""

    result: Any
    response_count: int
    has_pending_connection: bool


class _LoopWithoutSubprocesses(asyncio.SelectorEventLoop):
    """Like the selector loop on Windows."""

    async def subprocess_exec(self, *args: Any, **options: Any) -> Any:
        raise WrongAnswer(
            _("This loop cannot start a subprocess itself. Wait for one in a thread.")
        )

    subprocess_shell = subprocess_exec


def blocks_event_loop(function: Callable[..., Awaitable[Any]], env: dict[str, str]) -> bool:
    """Return whether `function(command, env)` returns without letting the mock accept its child.

    A short timeout is safe: if `function` awaits the child, the loop accepts the connection before
    `function` resumes, even after the child has timed out. The probe is repeated for a function
    that polls, whose child may have exited by the first poll on a busy machine.
    """
    return all(
        run_beside_mock(function, 200, env, PROBE_TIMEOUT_SECONDS).has_pending_connection
        for _index in range(PROBE_COUNT)
    )


def run_beside_mock(
    function: Callable[..., Awaitable[Any]],
    status: int,
    env: dict[str, str],
    timeout: float = CHILD_TIMEOUT_SECONDS,
) -> ChildRun:
    """Await `function(command, env)`, where `command` calls a mock that answers with `status`.

    The command waits `timeout` seconds for the response.
    """
    response_count = 0

    async def respond(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonlocal response_count
        await reader.readuntil(b"\r\n\r\n")
        response_count += 1
        writer.write(b"HTTP/1.1 %d \r\nContent-Length: 0\r\n\r\n" % status)
        writer.close()

    async def run_function() -> ChildRun:
        server = await asyncio.start_server(respond, "127.0.0.1", 0)
        try:
            command = caller(server.sockets[0].getsockname()[1], patience=timeout)
            result = await function(command, env)
            readable_sockets = select.select(server.sockets, [], [], 0)[0]
            return ChildRun(result, response_count, bool(readable_sockets))
        finally:
            server.close()

    return asyncio.run(run_function(), loop_factory=_LoopWithoutSubprocesses)
