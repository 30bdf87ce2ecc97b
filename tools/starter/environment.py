"""Keep .venv in sync with requirements.lock, installing only the requested groups."""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from callsheet._i18n import _, join_sentences
from starter import package_index, recovery

ROOT = Path(__file__).resolve().parents[2]
LOCK_FILE = ROOT / "requirements.lock"
PROJECT_FILE = ROOT / "pyproject.toml"
SOURCE_DIRECTORY = ROOT / "toolkit"
WHEEL_DIRECTORY = ROOT / "wheels"  # Exists only in a USB kit.
VENV = ROOT / ".venv"
STATE_FILE = VENV / "installed.json"
INSTALLER_DIRECTORY = VENV / "installer"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
PYTHON_VERSION = "3.15"
REQUIRED_DISK_BYTES = 500_000_000


class InstallState(TypedDict, total=False):
    """The content of `STATE_FILE`. `parts` lists the installed extras and dependency groups."""

    python: str
    required_python: str
    lock: str
    parts: list[str]


def ensure_installed(groups: Iterable[str]) -> None:
    """Install the toolkit and `groups`. No subprocess runs if they are already installed."""
    lock_digest = hashlib.sha256(LOCK_FILE.read_bytes()).hexdigest()
    required_groups = {"setup", *groups}

    def is_installed() -> bool:
        state = read_install_state()
        return state.get("lock") == lock_digest and required_groups <= set(state["parts"])

    if not is_installed():
        with recovery.acquire_file_lock(VENV / "setup.lock"):
            if not is_installed():  # The previous lock holder may have installed them.
                _install_groups(required_groups, lock_digest)


def build_selection_arguments(groups: Iterable[str]) -> list[str]:
    """Return the uv arguments that select `groups` at the locked versions and hashes."""
    group_options = _read_group_options()
    options = [group_options[group] for group in sorted(groups) if group in group_options]
    # A learner's computer has no compiler. One test dependency has only a source distribution.
    if "--group=test" not in options:
        options.append("--only-binary=:all:")
    return [PROJECT_FILE.name, "-c", LOCK_FILE.name, *options]


def prepare_installer() -> tuple[str, dict[str, str]]:
    """Download uv if it is absent. Return its path and the environment to run it in."""
    env = _build_isolated_env()
    if WHEEL_DIRECTORY.is_dir():
        env = package_index.build_offline_env(WHEEL_DIRECTORY, env)
    # A directory that OneDrive syncs rejects uv's hard links.
    if sys.platform == "win32":
        env.setdefault("UV_LINK_MODE", "copy")
    INSTALLER_DIRECTORY.mkdir(parents=True, exist_ok=True)
    pip = package_index.find_pip(INSTALLER_DIRECTORY, LOCK_FILE, WHEEL_DIRECTORY)
    uv = INSTALLER_DIRECTORY / ("uv.exe" if sys.platform == "win32" else "uv")
    if not uv.exists():
        with tempfile.TemporaryDirectory(dir=INSTALLER_DIRECTORY) as directory:
            requirements = Path(directory, "uv.txt")
            requirements.write_text(package_index.read_lock_entry("uv", LOCK_FILE))
            download = ["download", "-q", "--only-binary=:all:", "-r", str(requirements)]
            _run_command([*pip, *download, "-d", directory], env)
            package_index.extract_executable(next(Path(directory).glob("*.whl")), uv)
    return str(uv), package_index.build_uv_env(package_index.read_pip_settings(pip, env), env)


def write_lock_file(options: list[str]) -> None:
    """Lock every group for every platform. Versions change only if `options` has --upgrade."""
    uv, env = prepare_installer()
    resolve = [uv, "pip", "compile", "-q", PROJECT_FILE.name, "--universal", "--generate-hashes"]
    header = "--custom-compile-command=python3 start.py lock"
    target = [f"--python-version={PYTHON_VERSION}", "-o", LOCK_FILE.name]
    _run_command([*resolve, header, *_read_group_options().values(), *target, *options], env)


def build_venv_env() -> dict[str, str]:
    """Return the environment variables for a process that runs inside .venv."""
    path = os.pathsep.join([str(PYTHON.parent), *os.get_exec_path()])
    # iCloud marks the files in .venv as hidden, and Python skips a hidden .pth file.
    overrides = {"PATH": path, "VIRTUAL_ENV": str(VENV), "PYTHONPATH": str(SOURCE_DIRECTORY)}
    return _build_isolated_env() | overrides


def format_install_error(error: Exception) -> str:
    """Return a message that names the cause of `error` and its fix."""
    error_number = getattr(error, "errno", None)
    if error_number == errno.ENOSPC or shutil.disk_usage(ROOT).free < REQUIRED_DISK_BYTES // 10:
        megabytes = REQUIRED_DISK_BYTES // 10**6
        return _(t"The disk is full. Free {megabytes} MB, then run the same command again.")
    if error_number in (errno.EACCES, errno.EPERM, errno.EROFS):
        return _(t"Set-up cannot write to {ROOT}. Copy it into your home folder, and run it there.")
    cause = _(t"Set-up failed: {error}.") if isinstance(error, OSError) else _("Set-up failed.")
    if WHEEL_DIRECTORY.is_dir():
        fix = _("Check that the kit was copied whole, and that START-HERE.txt lists your Python.")
    else:
        fix = _("Check your network (at work, pip's proxy and index settings) and disk space.")
    return join_sentences(cause, fix, _("Then run the same command again."))


def read_install_state() -> InstallState:
    """Return the state of .venv, which is empty if .venv must be created again.

    That is so if its base interpreter was removed, or was chosen for another `PYTHON_VERSION`.
    """
    try:
        state: InstallState = json.loads(STATE_FILE.read_bytes())
        has_interpreter = PYTHON.exists() and Path(state["python"]).exists()
        return state if has_interpreter and state["required_python"] == PYTHON_VERSION else {}
    except OSError, ValueError, LookupError:
        return {}


def _install_groups(groups: set[str], lock_digest: str) -> None:
    state = read_install_state()
    groups = groups | set(state.get("parts", ()))
    print(_("Setting up. This takes a few minutes, and only happens once."))
    print(_("[1/3] Getting the installer"))
    uv, env = prepare_installer()
    if not state:
        base_python = str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())
        _create_venv(uv, env, base_python)
        state = {"python": base_python, "required_python": PYTHON_VERSION}
        _write_install_state(state)
    recovery.remove_incomplete_packages(_find_site_packages())
    options = ["--no-index"] if env["PIP_NO_INDEX"] == "1" else []
    if "hub" in groups:
        options.append("--compile-bytecode")  # Learners' accounts cannot write to .venv.
    install = [uv, "pip", "install", "--python", str(PYTHON)]
    print(_("[2/3] Installing the packages in requirements.lock"))
    selection = build_selection_arguments(groups)
    _run_command([*install, "--require-hashes", *options, "-r", *selection], env)
    print(_("[3/3] Installing Callsheet"))
    _run_command([*install, "-q", "--offline", "--no-deps", "--no-build-isolation", "-e", "."], env)
    _write_relative_pth_file()
    _write_install_state(state | {"lock": lock_digest, "parts": sorted(groups)})


def _read_group_options() -> dict[str, str]:
    """Map each extra and dependency group to the uv option that selects it."""
    project = tomllib.loads(PROJECT_FILE.read_text())
    extras = {name: f"--extra={name}" for name in project["project"]["optional-dependencies"]}
    return extras | {name: f"--group={name}" for name in project["dependency-groups"]}


def _build_isolated_env() -> dict[str, str]:
    """Return `os.environ` without the variables that add another interpreter's packages."""
    excluded = ("PYTHONPATH", "PYTHONHOME")
    return {name: value for name, value in os.environ.items() if name not in excluded}


def _create_venv(uv: str, env: dict[str, str], base_python: str) -> None:
    STATE_FILE.unlink(missing_ok=True)
    for stale_directory in ("bin", "Scripts", "lib", "Lib"):
        shutil.rmtree(VENV / stale_directory, ignore_errors=True)
    # uv does not need ensurepip, which Debian omits.
    create = [uv, "venv", "-q", "--allow-existing", "--relocatable", "--no-project"]
    _run_command([*create, "--python", base_python, str(VENV)], env)


def _write_relative_pth_file() -> None:
    """Make the editable install's path relative, so that the project directory can be moved."""
    for pth_file in _find_site_packages().glob("*callsheet.pth"):
        pth_file.unlink()  # It may be a hard link into uv's cache.
        pth_file.write_text(os.path.relpath(SOURCE_DIRECTORY, pth_file.parent))


def _find_site_packages() -> Path:
    pattern = "Lib/site-packages" if sys.platform == "win32" else "lib/*/site-packages"
    return next(VENV.glob(pattern))


def _write_install_state(state: InstallState) -> None:
    temporary_file = STATE_FILE.with_suffix(".tmp")
    temporary_file.write_text(json.dumps(state))
    temporary_file.replace(STATE_FILE)


def _run_command(command: list[str], env: dict[str, str]) -> None:
    subprocess.run(command, env=env, cwd=ROOT, check=True)
