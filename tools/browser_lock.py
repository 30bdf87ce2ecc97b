"""Rewrite the lock of the browser's Python. Run it after requirements.lock has changed.

Each library has the version in requirements.lock, so that lessons print the same on the desktop
and in the browser. Pyodide has the version that JupyterLite's kernel was built for.
"""

import tempfile
from collections.abc import Iterable
from importlib.metadata import PathDistribution
from pathlib import Path
from zipfile import Path as ZipPath

from jupyterlite_pyodide_kernel.constants import PYODIDE_VERSION
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from browser_site.runtime_downloads import (
    FALLBACK_PLATFORMS,
    LOCK_PATH,
    PYTHON_VERSION,
    WASM_PLATFORM,
    LockedArchive,
    RuntimeLock,
    compute_sha256,
    download_npm_package,
    download_wheels,
)
from starter.environment import LOCK_FILE
from starter.package_index import read_lock_entry

# The libraries that the package's portable modules import. Their dependencies are added.
ROOT_LIBRARIES = (
    *("anyio", "anywidget", "comm", "h11", "httpx", "ipython", "jinja2", "jsonschema"),
    *("markupsafe", "oauthlib", "platformdirs", "pydantic", "pyyaml", "referencing", "rich"),
    *("starlette", "typer", "webencodings"),
)
OMITTED_LIBRARIES = (
    "certifi",  # With httpcore.
    "httpcore",  # It needs sockets. Its absence is how a real request is recognized.
    "jedi",  # IPython completes names without it.
    "jupyterlab-widgets",  # JavaScript, which JupyterLite serves.
    "widgetsnbextension",  # The same, for the classic notebook.
)
_LIBRARIES_WITHOUT_WASM_WHEELS = {"markupsafe", "pyyaml"}
_MARKER_ENVIRONMENT = {
    "sys_platform": "emscripten",
    "platform_system": "Emscripten",
    "platform_machine": "wasm32",
    "os_name": "posix",
    "python_version": PYTHON_VERSION,
    "python_full_version": f"{PYTHON_VERSION}.0",
}


def get_desktop_version(name: str) -> str:
    return read_lock_entry(name, LOCK_FILE).split()[0].partition("==")[2]


def list_dependencies(wheel_path: Path) -> list[str]:
    """Return the names of the libraries that the wheel at `wheel_path` requires under Pyodide."""
    metadata_directory = next(ZipPath(wheel_path).glob("*.dist-info/METADATA")).parent
    distribution = PathDistribution(metadata_directory)  # type: ignore[arg-type]
    requirements = map(Requirement, distribution.requires or [])
    return [
        name
        for requirement in requirements
        if not requirement.marker or requirement.marker.evaluate(_MARKER_ENVIRONMENT)
        if (name := canonicalize_name(requirement.name)) not in OMITTED_LIBRARIES
    ]


def resolve_lock(directory: Path) -> RuntimeLock:
    """Download Pyodide, `ROOT_LIBRARIES` and their dependencies into `directory`, and hash them."""
    download_npm_package("pyodide", PYODIDE_VERSION, directory)
    core = _describe_archive("pyodide", PYODIDE_VERSION, next(directory.glob("*.tgz")))
    wheels: dict[str, LockedArchive] = {}
    pending = set(ROOT_LIBRARIES)
    while pending:
        _download_libraries(pending - _LIBRARIES_WITHOUT_WASM_WHEELS, [WASM_PLATFORM], directory)
        _download_libraries(pending & _LIBRARIES_WITHOUT_WASM_WHEELS, FALLBACK_PLATFORMS, directory)
        for path in directory.glob("*.whl"):
            name, version, *_tags = path.name.split("-")
            if (name := canonicalize_name(name)) not in wheels:
                wheels[name] = _describe_archive(name, version, path)
                pending.update(list_dependencies(path))
        pending -= wheels.keys()
    return RuntimeLock(core, list(wheels.values()))


def _download_libraries(names: set[str], platforms: Iterable[str], directory: Path) -> None:
    if names:
        requirements = [f"{name}=={get_desktop_version(name)}" for name in names]
        download_wheels(requirements, platforms, directory)


def _describe_archive(name: str, version: str, path: Path) -> LockedArchive:
    return LockedArchive(name, version, path.name, compute_sha256(path.read_bytes()))


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        lock = resolve_lock(Path(directory))
    LOCK_PATH.write_text(lock.serialize(), encoding="utf-8")
    print(f"Locked Pyodide {lock.core.version} and {len(lock.wheels)} wheels in {LOCK_PATH.name}.")


if __name__ == "__main__":
    main()
