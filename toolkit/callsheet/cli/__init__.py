"""The `callsheet` command. Each command is a module here, imported only when it runs.

Native: commands start servers and subprocesses.
"""

import glob
import io
import os
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import typer

COMMANDS = {
    "lab": "Open the course in JupyterLab.",
    "mock": "Serve the practice API alone, for curl or a browser.",
    "check": "Rerun exercise notebooks and grade them.",
    "progress": "Show one learner's progress, or a class's.",
    "review": "Answer the checklist for a contract, an OpenAPI document or a curl command.",
    "draft": "Write a first contract from an OpenAPI document or a curl command.",
    "run": "Make one call under a contract, and print the result as JSON.",
    "writes": "List a contract's unsettled writes, or settle one.",
    "tools": "Print a contract's tools for a model.",
    "mcp": "Serve a contract's tools over MCP.",
    "skill": "Ship a contract as an Agent Skill.",
    "login": "Store a contract's credential in the system keyring.",
    "ping": "Test a contract's address and credential.",
    "scan": "Search files for a contract's secrets.",
    "drill": "Test a client program, in any language, against injected faults.",
    "drill app": "Inject faults into an existing program's calls, through a proxy.",
    "schema": "Print the contract's JSON Schema, for editors.",
}

# The top-level modules that each extra installs.
_EXTRAS = {
    "course": {"jupyterlab", "jupyter_server", "jupyter_client", "jupyter_core", "ipykernel"}
    | {"IPython", "nbformat", "nbclient", "zmq", "anywidget", "traitlets"},
    "mcp": {"mcp", "mcp_types"},
    "postgres": {"psycopg"},
}


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows would otherwise get the local code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        arguments = _expand_arguments(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
        if arguments[:2] == ["drill", "app"]:  # The other drills take the task as an argument.
            arguments[:2] = ["drill app"]
        _build_app(arguments[0] if arguments else "")(arguments, prog_name="callsheet")
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        extra = next((name for name, packages in _EXTRAS.items() if package in packages), None)
        if extra is None:
            raise
        install_command = f'pip install ".[{extra}]"'
        fail(f"This command needs callsheet[{extra}]. In the project, run: {install_command}")
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except ValueError as error:
        from callsheet._i18n import UnknownLanguageError
        from callsheet.contract._errors import ContractError

        if not isinstance(error, ContractError | UnknownLanguageError):
            raise
        fail(str(error))


def fail(message: str, code: int = 2) -> NoReturn:
    print(message, file=sys.stderr)
    raise SystemExit(code)


def _expand_arguments(arguments: list[str]) -> list[str]:
    """Expand `*.yaml` and `~`, as Windows shells do not. Typer would also expand `$NAME`."""
    expanded = []
    for argument in arguments:
        if argument.startswith(("~/", "~\\")):
            argument = str(Path(argument).expanduser())
        pattern = argument.replace("[", "[[]")  # Brackets are literal in Windows file names.
        matches = glob.glob(pattern) if "*" in argument or "?" in argument else []  # noqa: PTH207
        expanded += sorted(matches) or [argument]
    return expanded


def _build_app(selected_name: str) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # They print local variables, which may hold a secret.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(help="A course on how AI agents call HTTP APIs, and its toolkit.")(_do_nothing)
    for name, summary in COMMANDS.items():
        module_name = f"callsheet.cli._{name.replace(' ', '_')}"
        function = import_module(module_name).command if name == selected_name else _do_nothing
        app.command(name, short_help=summary)(function)
    return app


def _do_nothing() -> None:
    """Placeholder for a command that is listed in the help but not imported."""
