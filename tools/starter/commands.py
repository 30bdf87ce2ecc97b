"""The commands of start.py: the dependency groups that each requires, and the program it runs."""

import io
import os
import signal
import subprocess
import sys
from typing import NamedTuple

from callsheet._i18n import (
    UnknownLanguageError,
    _,
    get_language,
    parse_language,
    set_process_language,
)
from starter import environment
from starter.environment import PYTHON, ROOT
from starter.usage import format_usage

COURSE_GROUPS = ("course", "mcp")
TEST_GROUPS = (*COURSE_GROUPS, "postgres", "test")
PYTEST_ARGUMENTS = ("-m", "pytest", "-n", "logical", "--maxprocesses", "4", "--dist", "loadscope")


class Command(NamedTuple):
    groups: tuple[str, ...]  # Extras and dependency groups of pyproject.toml.
    python_arguments: tuple[str, ...]
    runs_in_project_root: bool = False


COMMANDS = {
    "lab": Command(COURSE_GROUPS, ("-m", "callsheet", "lab")),
    "ready": Command(COURSE_GROUPS, ("-m", "callsheet", "lab", "--ready")),
    "progress": Command(COURSE_GROUPS, ("-m", "callsheet", "progress")),
    "check": Command(COURSE_GROUPS, ("-m", "callsheet", "check")),
    "review": Command((), ("-m", "callsheet", "review", "--web")),
    "test": Command(TEST_GROUPS, PYTEST_ARGUMENTS, runs_in_project_root=True),
    "lint": Command(
        (*TEST_GROUPS, "lint", "site"), (f"{ROOT}/tools/lint.py",), runs_in_project_root=True
    ),
    "translate": Command(("translate",), (f"{ROOT}/tools/translate.py",)),
    "kit": Command((), (f"{ROOT}/tools/usb_kit.py",)),
    "site": Command(("course", "site"), (f"{ROOT}/tools/static_site.py",)),
    "serve": Command(("serve",), (f"{ROOT}/tools/site_server.py",)),
    "hub": Command(
        (*COURSE_GROUPS, "hub"), ("-m", "jupyterhub", "-f", f"{ROOT}/hub/jupyterhub_config.py")
    ),
    "learners": Command((), (f"{ROOT}/hub/add_learners.py",)),
}


def main(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        arguments = _apply_language_option(arguments)
    except UnknownLanguageError as error:
        print(error, file=sys.stderr)
        return 2
    if arguments[:1] in (["-h"], ["--help"], ["help"]):
        print(format_usage())
        return 0
    if not arguments or arguments[0].startswith("-"):
        arguments = ["lab", *arguments]
    name, *command_arguments = arguments
    if name != "lock" and name not in COMMANDS:
        print(_(t"There is no command {name!r}."), format_usage(), sep="\n\n", file=sys.stderr)
        return 2
    try:
        if name == "lock":
            environment.write_lock_file(command_arguments)
            return 0
        environment.ensure_installed(COMMANDS[name].groups)
        return _execute_command(COMMANDS[name], command_arguments)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"\n{environment.format_install_error(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        message = _("Set-up was interrupted. Run the same command again to resume.")
        print(f"\n{message}", file=sys.stderr)
        return 130


def _apply_language_option(arguments: list[str]) -> list[str]:
    """Move `--lang` from `arguments` to the environment, where every command reads it."""
    remaining, iterator = [], iter(arguments)
    for argument in iterator:
        option, separator, value = argument.partition("=")
        if option == "--lang":
            set_process_language(parse_language(value if separator else next(iterator, ""), option))
        else:
            remaining.append(argument)
    get_language()  # Reports an invalid CALLSHEET_LANG before anything is installed.
    return remaining


def _execute_command(command: Command, arguments: list[str]) -> int:
    # -P stops a file in the working directory from shadowing a library. A script runs without
    # it, because it imports modules from its own directory.
    options = ["-P"] if command.python_arguments[0] == "-m" else []
    argv = [str(PYTHON), *options, *command.python_arguments, *arguments]
    env = environment.build_venv_env()
    if command.runs_in_project_root:
        os.chdir(ROOT)
    if sys.platform != "win32":
        os.execve(PYTHON, argv, env)
    # Windows has no exec. The child also receives Ctrl+C, so wait for it to exit.
    signal.signal(signal.SIGINT, lambda *_arguments: None)
    return subprocess.call(argv, env=env)
