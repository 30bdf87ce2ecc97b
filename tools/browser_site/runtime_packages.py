"""The files of each package in the browser's Python, less those that it never reads."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path

from browser_site.runtime_downloads import LockedArchive, compute_sha256
from callsheet.course._notebook_cells import compute_cell_digest

PROJECT_DIRECTORY = Path(__file__).parents[2]
RUNTIME_FILES_DIRECTORY = Path(__file__).with_name("runtime_files")
DESKTOP_TAG = "needs-desktop"
_EDITION_DIRECTORIES = {"en": PROJECT_DIRECTORY, "zh": PROJECT_DIRECTORY / "zh"}
_MATERIAL_PREFIX = "callsheet/course/material"
_EXCLUDED_PATTERNS = (
    *("*.pyi", "*.c", "*/py.typed", "*-linux-gnu.so", "*.data/*", "*/tests/*", "*/__pycache__/*"),
    *("*.dist-info/RECORD", "*.dist-info/sboms/*", "*/.DS_Store"),
    *("anywidget/labextension/*", "anywidget/nbextension/*", "callsheet/course/_lab_extension/*"),
    *("IPython/testing/plugin/*", "jsonschema/benchmarks/*", "pydantic/v1/*", "pydantic/mypy.py"),
    "pygments/lexers/[!_]*",
    "pygments/lexers/_*_builtins.py",
)
_INCLUDED_PATTERNS = ("pygments/lexers/python.py", "pygments/lexers/special.py")

type Files = dict[str, bytes]
"""File contents by POSIX path, relative to site-packages."""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    files: Files

    @property
    def import_names(self) -> list[str]:
        names = {path.split("/")[0].removesuffix(".py") for path in self.files}
        return sorted(filter(str.isidentifier, names))


def list_libraries(wheels: Iterable[LockedArchive], paths: Mapping[str, Path]) -> Iterator[Package]:
    """Yield every package but the course's own. `paths` has the file of each of `wheels`."""
    for wheel in wheels:
        yield Package(wheel.name, wheel.version, _read_archive(paths[wheel.name]))
    yield from _list_kernel_packages()


def compute_files_digest(files: Files) -> str:
    digests = {name: compute_sha256(content) for name, content in files.items()}
    return compute_sha256(json.dumps(digests, sort_keys=True).encode())


def _read_archive(path: Path) -> Files:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if _is_included(name)}


def _is_included(path: str) -> bool:
    is_excluded = any(fnmatchcase(path, pattern) for pattern in _EXCLUDED_PATTERNS)
    return path in _INCLUDED_PATTERNS or not (is_excluded or path.endswith("/"))


def _list_kernel_packages() -> Iterator[Package]:
    """Yield the packages that JupyterLite's kernel requires by name.

    Its own two come from the installed extension, so they match its JavaScript.
    """
    for file in metadata.files("jupyterlite-pyodide-kernel") or []:
        if file.suffix == ".whl" and file.name.startswith(("ipykernel-", "pyodide_kernel-")):
            name, version, *_tags = file.name.split("-")
            files = _read_archive(Path(file.locate()))
            if name == "pyodide_kernel":
                startup_path = f"{name}-{version}.data/data/etc/ipython/startup/set_up_kernel.py"
                files[startup_path] = (RUNTIME_FILES_DIRECTORY / "ipython_startup.py").read_bytes()
            yield Package(name.replace("_", "-"), version, files)
    yield _build_package("piplite", "0", _read_directory(RUNTIME_FILES_DIRECTORY / "piplite"))
    yield _build_package("micropip", "0", {})
    yield _build_package("jedi", "0", {})


def build_course_package() -> Package:
    """Return `callsheet`, with the parts of the notebooks that a lesson reads."""
    files = _read_directory(PROJECT_DIRECTORY / "toolkit" / "callsheet")
    for root in _EDITION_DIRECTORIES.values():
        prefix = (_MATERIAL_PREFIX / root.relative_to(PROJECT_DIRECTORY)).as_posix()
        for path, content in _read_directory(root / "notebooks" / "contracts").items():
            files[f"{prefix}/notebooks/{path}"] = content
        for notebook_path in sorted(root.glob("solutions/*.ipynb")):
            path = f"solutions/{notebook_path.name}"
            if (
                PROJECT_DIRECTORY / path
            ).exists():  # Deleting solutions/ withholds every edition's.
                files[f"{prefix}/{path}"] = _extract_solutions(notebook_path)
    mcp_placeholder = (RUNTIME_FILES_DIRECTORY / "mcp_placeholder.py").read_bytes()
    files["mcp.py"] = files["callsheet/agent/mcp_server.py"] = mcp_placeholder
    saved_outputs = {
        language: _collect_saved_outputs(root) for language, root in _EDITION_DIRECTORIES.items()
    }
    files["callsheet/course/_saved_outputs.json"] = json.dumps(saved_outputs).encode()
    return _build_package("callsheet", metadata.version("callsheet"), files)


def _collect_saved_outputs(root: Path) -> dict[str, object]:
    """Return the outputs of each lesson cell under `root` that has `DESKTOP_TAG`, by its digest."""
    return {
        compute_cell_digest("".join(cell["source"])): cell["outputs"]
        for path in sorted(root.glob("notebooks/*.ipynb"))
        for cell in json.loads(path.read_bytes())["cells"]
        if DESKTOP_TAG in cell["metadata"].get("tags", ())
    }


def _extract_solutions(notebook_path: Path) -> bytes:
    """Return a notebook with only what the Solution button reads from `notebook_path`."""
    cells = [
        {"metadata": cell["metadata"], "source": cell["source"]}
        for cell in json.loads(notebook_path.read_bytes())["cells"]
        if "exercise" in cell["metadata"]
    ]
    return json.dumps({"cells": cells}).encode()


def _read_directory(directory: Path) -> Files:
    paths = {path.relative_to(directory.parent).as_posix(): path for path in directory.rglob("*")}
    return {
        name: path.read_bytes()
        for name, path in paths.items()
        if path.is_file() and _is_included(name)
    }


def _build_package(name: str, version: str, files: Files) -> Package:
    fields = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return Package(name, version, files | {f"{name}-{version}.dist-info/METADATA": fields.encode()})
