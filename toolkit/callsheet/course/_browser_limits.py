"""Recognize an exception that is caused by running in a browser, and not by the learner's code."""

import errno
import traceback

from callsheet._i18n import N_, _
from callsheet.course._pyodide import IS_PYODIDE, is_download_error

PROCESS_REASON = N_("A browser tab cannot start another program.")
NETWORK_REASON = N_(
    "In a browser tab, Python reaches only the practice API, and cannot open a network connection."
)
MCP_REASON = N_("The MCP SDK does not run in a browser tab.")
_THREAD_REASON = N_("In a browser tab, Python cannot start a thread.")
_SERVER_REASON = N_("A browser tab cannot run a server for another program to call.")
_REASONS_BY_LIBRARY = {"httpcore": NETWORK_REASON, "mcp": MCP_REASON, "uvicorn": _SERVER_REASON}


class DesktopRequiredError(Exception):
    """The argument is an untranslated sentence that says what a browser cannot do."""


def find_desktop_reason(error: BaseException) -> str | None:
    """Return what the browser cannot do, if that is the cause of `error`."""
    reason = _classify_error(error) if IS_PYODIDE else None
    return _(reason) if reason else None


def is_browser_error(error: BaseException) -> bool:
    """Return whether `error` says nothing about whether the code that raised it is correct."""
    return is_download_error(error) or find_desktop_reason(error) is not None


def describe_download_failure() -> str:
    return _(
        "Part of the course could not be downloaded. Check your connection, and run this again. "
        "If that fails too, reload the page."
    )


def _classify_error(error: BaseException) -> str | None:
    match error:
        case DesktopRequiredError():
            return str(error)
        case ModuleNotFoundError(name=str(name)):
            return _REASONS_BY_LIBRARY.get(name.partition(".")[0])
        case OSError(errno=errno.ENOTSUP) if "processes" in str(error):
            return PROCESS_REASON
        case NotImplementedError() if _is_from_event_loop(error):
            return _SERVER_REASON
        case RuntimeError() if "start new thread" in str(error):
            return _THREAD_REASON
    return None


def _is_from_event_loop(error: BaseException) -> bool:
    """Pyodide's event loop implements none of the methods for sockets and subprocesses."""
    frames = [frame for frame, _line_number in traceback.walk_tb(error.__traceback__)]
    return bool(frames) and frames[-1].f_globals["__name__"] in (
        "asyncio.events",
        "pyodide.webloop",
    )
