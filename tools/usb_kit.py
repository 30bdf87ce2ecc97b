"""Build a directory for a USB stick, from which the course installs with no network."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from callsheet._i18n import LANGUAGE_NAMES, N_, _, use_language
from starter import environment
from starter.commands import COMMANDS, COURSE_GROUPS
from starter.environment import LOCK_FILE, PYTHON_VERSION, ROOT


class System(NamedTuple):
    description: str
    uv_platform: str
    pip_tags: list[str]


MIN_MACOS_VERSION = "11.0"
SYSTEMS = {
    "windows": System(N_("Windows, 64-bit Intel or AMD"), "x86_64-pc-windows-msvc", ["win_amd64"]),
    "mac": System(N_("macOS 11+, Apple silicon"), "aarch64-apple-darwin", ["macosx_11_0_arm64"]),
    "mac-intel": System(N_("macOS 11+, Intel"), "x86_64-apple-darwin", ["macosx_11_0_x86_64"]),
    "linux": System(
        N_("Linux, 64-bit Intel or AMD, glibc 2.28+"),
        "x86_64-manylinux_2_28",
        ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(5, 29))],
    ),
}
GROUPS = ["installer", "setup", "serve", *COURSE_GROUPS]

# The tests and Callsheet's own wheel are excluded, because both contain the solutions.
INCLUDED_PATHS = [
    *("start.py", "pyproject.toml", "requirements.lock", "CHANGELOG.md"),
    *("README.md", "README.zh-CN.md"),
    *("docs", "exercises", "hub", "notebooks", "toolkit", "tools", "zh"),
]


def main() -> None:
    parser = argparse.ArgumentParser("start.py kit", description=__doc__)
    parser.add_argument("directory", type=Path, help="a new or empty directory")
    parser.add_argument("--no-solutions", action="store_true", help="exclude the solutions")
    parser.add_argument("--site", action="store_true", help="include the site, to serve offline")
    parser.add_argument("--system", action="append", choices=SYSTEMS, help="default: all")
    parser.add_argument("--python", choices=[PYTHON_VERSION], default=PYTHON_VERSION)
    options = parser.parse_args()
    directory = options.directory.resolve()
    if directory.is_file() or any(path.name != "wheels" for path in directory.glob("*")):
        parser.error(_(t"{directory} is not empty. Name a new directory."))
    if directory.is_relative_to(ROOT) and not directory.is_relative_to(ROOT / "dist"):
        parser.error(_("Name a directory outside the project, such as ../callsheet-kit."))
    systems = [SYSTEMS[name] for name in options.system or SYSTEMS]
    collect_wheels(directory / "wheels", systems, options.python)
    if options.site:
        build_site(directory / "site", include_solutions=not options.no_solutions)
    copy_course(directory, include_solutions=not options.no_solutions)
    editions = []
    for language in LANGUAGE_NAMES:
        with use_language(language):
            editions.append(format_instructions(systems, options.python, has_site=options.site))
    # With a byte order mark, every Windows editor reads the Chinese as UTF-8.
    (directory / "START-HERE.txt").write_text("\n\n".join(editions), encoding="utf-8-sig")
    megabytes = sum(path.stat().st_size for path in directory.rglob("*")) / 1e6
    print(_(t"The kit is in {directory} ({megabytes:.0f} MB)."))


def format_instructions(systems: list[System], python: str, *, has_site: bool) -> str:
    """Return the text of START-HERE.txt in the current language."""
    paragraphs = [
        "Callsheet",
        _("Copy this whole folder to your computer, open a terminal in the copy, and type:"),
        "    " + _("python3 start.py        (on Windows: py start.py)"),
        _(t"You need no network, only Python {python} on one of these:"),
        "\n".join(f"- {_(system.description)}" for system in systems),
    ]
    if has_site:
        paragraphs += [
            _("To serve the course to a room whose laptops have only a browser, type:"),
            "    " + _("python3 start.py serve  (on Windows: py start.py serve)"),
        ]
    return "\n\n".join(paragraphs) + "\n"


def build_site(output_directory: Path, *, include_solutions: bool) -> None:
    """Build the site from a copy of the course, so that it holds only what the kit holds."""
    environment.ensure_installed(COMMANDS["site"].groups)
    with tempfile.TemporaryDirectory() as directory:
        copy_course(Path(directory), include_solutions=include_solutions)
        env = os.environ | {"PYTHONPATH": f"{directory}/toolkit"}
        command = [sys.executable, f"{directory}/tools/static_site.py", str(output_directory)]
        subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)


def copy_course(directory: Path, *, include_solutions: bool) -> None:
    withheld_names = [] if include_solutions else ["solutions"]  # Each edition has its own.
    for name in [*INCLUDED_PATHS, "solutions"] if include_solutions else INCLUDED_PATHS:
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns(".*", "__pycache__", *withheld_names)
            shutil.copytree(ROOT / name, directory / name, ignore=ignore)
        elif (ROOT / name).exists():
            shutil.copyfile(ROOT / name, directory / name)


def collect_wheels(wheel_directory: Path, systems: list[System], python: str) -> None:
    """Download the wheels that `wheel_directory` lacks, then resolve offline to verify it."""
    uv, env = environment.prepare_installer()
    env["MACOSX_DEPLOYMENT_TARGET"] = MIN_MACOS_VERSION
    wheel_directory.mkdir(parents=True, exist_ok=True)
    for system in systems:
        print(_(system.description), flush=True)
        # uv evaluates environment markers for the target. pip would use this computer's.
        resolve = [uv, "pip", "compile", "-q", *environment.build_selection_arguments(GROUPS)]
        resolve += [f"--python-platform={system.uv_platform}", f"--python-version={python}"]
        packages = tomllib.loads(_run_command([*resolve, "--format=pylock.toml"], env))["packages"]
        missing = [package for package in packages if not _has_wheel(package, wheel_directory)]
        if missing:
            _download_wheels(missing, wheel_directory, system, python)
        _run_command([*resolve, "--no-index", f"--find-links={wheel_directory.as_uri()}"], env)


def _has_wheel(package: dict[str, Any], wheel_directory: Path) -> bool:
    locations = (
        wheel.get("name") or unquote(wheel.get("url") or wheel["path"])
        for wheel in package["wheels"]
    )
    return any((wheel_directory / Path(location).name).exists() for location in locations)


def _download_wheels(
    packages: list[dict[str, Any]], wheel_directory: Path, system: System, python: str
) -> None:
    pins = "|".join(re.escape(f"{package['name']}=={package['version']}") for package in packages)
    # Drop each entry's environment marker, which pip would evaluate for this computer.
    entries = re.findall(rf"^({pins}) .*\n((?: +--hash.*\n)+)", LOCK_FILE.read_text(), re.MULTILINE)
    pip = [sys.executable, "-m", "pip", "download", "-q", "--disable-pip-version-check"]
    pip += ["--no-deps", "--only-binary=:all:", f"--python-version={python}"]
    pip += [f"--platform={tag}" for tag in system.pip_tags]
    # Staging ensures that an interruption leaves no truncated wheel in wheel_directory.
    with tempfile.TemporaryDirectory(dir=wheel_directory) as staging_directory:
        requirements = Path(staging_directory, "requirements.txt")
        requirements.write_text("".join(f"{pin} \\\n{hashes}" for pin, hashes in entries))
        subprocess.run([*pip, "-r", str(requirements), "-d", staging_directory], check=True)
        for wheel in Path(staging_directory).glob("*.whl"):
            wheel.replace(wheel_directory / wheel.name)


def _run_command(command: list[str], env: dict[str, str]) -> str:
    return subprocess.check_output(command, env=env, cwd=ROOT, text=True)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        if isinstance(error, OSError):
            print(error, file=sys.stderr)
        sys.exit(_("The kit is incomplete. Fix the error above, and run the same command again."))
