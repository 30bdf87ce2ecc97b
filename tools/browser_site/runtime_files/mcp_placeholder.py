"""Replaces `mcp` and `callsheet.agent.mcp_server`, so that a set-up cell can import them."""

from typing import NoReturn

from callsheet.course._browser_limits import MCP_REASON, DesktopRequiredError


def mcp_server(*args: object, **kwargs: object) -> NoReturn:
    raise DesktopRequiredError(MCP_REASON)


def __getattr__(name: str) -> NoReturn:
    if name.startswith("_"):  # Introspection, such as `hasattr(module, "__path__")`.
        raise AttributeError(name)
    raise DesktopRequiredError(MCP_REASON)
