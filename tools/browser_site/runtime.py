"""Write the Pyodide distribution that the lessons and the review share.

A page needs only `loadPyodide({indexURL})`, in a web worker: each package is downloaded when it is
first imported. Naming packages in `loadPyodide`'s `packages` downloads them sooner, in parallel.
"""

import io
import json
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from browser_site.runtime_bytecode import (
    COURSE_IMPORTS,
    LIBRARY_IMPORTS,
    compile_bytecode,
    replace_source,
)
from browser_site.runtime_downloads import (
    DownloadError,
    RuntimeLock,
    compute_sha256,
    fetch_archives,
    get_cache_directory,
)
from browser_site.runtime_packages import (
    RUNTIME_FILES_DIRECTORY,
    Files,
    Package,
    build_course_package,
    compute_files_digest,
    list_libraries,
)
from callsheet._atomic import write_files

__all__ = [
    "KERNEL_PACKAGES",
    "REVIEW_PACKAGES",
    "Distribution",
    "DownloadError",
    "write_distribution",
]

KERNEL_PACKAGES = (
    # JupyterLite tries to install these seven unless `loadPyodideOptions.packages` has them.
    *("micropip", "piplite", "ipykernel", "comm", "pyodide-kernel", "jedi", "ipython"),
    *("anywidget", "callsheet", "h11", "httpx", "idna", "ipywidgets", "markupsafe", "psygnal"),
    *("pygments", "traitlets", "typing-extensions", "webencodings"),
)
"""What a kernel imports between its start and the first check."""
REVIEW_PACKAGES = (
    *("annotated-types", "callsheet", "jinja2", "markupsafe", "pydantic", "pydantic-core"),
    *("pyyaml", "typing-extensions", "typing-inspection", "webencodings"),
)
"""What the first review imports."""

_STANDARD_LIBRARY_NAME = "python_stdlib.zip"
_LOCK_NAME = "pyodide-lock.json"
_CORE_FILE_NAMES = (
    *("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm"),
    *(_STANDARD_LIBRARY_NAME, _LOCK_NAME),
)


@dataclass(frozen=True)
class Distribution:
    digest: str
    """Changes whenever any file does. Only a wheel has a digest in its own name."""
    core_files: tuple[Path, ...]
    """The files that every `loadPyodide` call downloads."""
    package_files: dict[str, Path]
    """The wheel of each package, by the name that `loadPyodide`'s `packages` takes."""


def write_distribution(directory: Path) -> Distribution:
    """Write Pyodide, the libraries and the `callsheet` package into `directory`.

    Only the first call on a computer uses the network. Raises `DownloadError`.
    """
    lock = RuntimeLock.load()
    archive_paths = fetch_archives(lock)
    core_files = _read_core_files(archive_paths[lock.core.name])
    libraries = list(list_libraries(lock.wheels, archive_paths))
    packages = [*libraries, build_course_package()]
    # There are two passes, so that a change to the course does not compile the libraries again.
    bytecode = compile_bytecode(_build_files(core_files, libraries, {}), LIBRARY_IMPORTS)
    if bytecode:
        bytecode |= compile_bytecode(_build_files(core_files, packages, bytecode), COURSE_IMPORTS)
    files = _build_files(core_files, packages, bytecode)
    write_files({directory / name: content for name, content in files.items()})
    entries = json.loads(files[_LOCK_NAME])["packages"]
    package_paths = {name: directory / entry["file_name"] for name, entry in entries.items()}
    for stale_path in set(directory.glob("*.whl")) - set(package_paths.values()):
        stale_path.unlink()
    core_paths = tuple(directory / name for name in _CORE_FILE_NAMES)
    return Distribution(compute_files_digest(files)[:16], core_paths, package_paths)


def _read_core_files(tarball_path: Path) -> Files:
    with tarfile.open(tarball_path) as tarball:
        return {
            name: file.read()
            for member in tarball
            if (name := member.name.removeprefix("package/")) in _CORE_FILE_NAMES
            if (file := tarball.extractfile(member))
        }


def _build_files(core_files: Files, packages: list[Package], bytecode: Files) -> Files:
    """Return every file of a distribution with `packages`, by name."""
    with zipfile.ZipFile(io.BytesIO(core_files[_STANDARD_LIBRARY_NAME])) as archive:
        modules = {name: archive.read(name) for name in archive.namelist()}
    modules["sitecustomize.py"] = (RUNTIME_FILES_DIRECTORY / "sitecustomize.py").read_bytes()
    files = {_STANDARD_LIBRARY_NAME: _compress_files(replace_source(modules, bytecode))}
    entries = {}
    for package in packages:
        content = _compress_files(replace_source(package.files, bytecode))
        file_name = _build_wheel_name(package, content)
        files[file_name] = content
        entries[package.name] = _build_lock_entry(package, file_name, content)
    pyodide_lock = {"info": json.loads(core_files[_LOCK_NAME])["info"], "packages": entries}
    return core_files | files | {_LOCK_NAME: json.dumps(pyodide_lock, sort_keys=True).encode()}


def _compress_files(files: Files) -> bytes:
    """Return a reproducible ZIP archive of `files`, from the cache if it was built before."""
    cache_path = get_cache_directory() / "archives" / f"{compute_files_digest(files)}.zip"
    if not cache_path.is_file():
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in sorted(files.items()):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)
        write_files({cache_path: buffer.getvalue()})
    return cache_path.read_bytes()


def _build_wheel_name(package: Package, content: bytes) -> str:
    """The build tag is a digest of `content`, so that no cache can serve an older wheel."""
    build_tag = f"0{compute_sha256(content)[:10]}"
    return f"{package.name.replace('-', '_')}-{package.version}-{build_tag}-py3-none-any.whl"


def _build_lock_entry(package: Package, file_name: str, content: bytes) -> dict[str, object]:
    return {
        "name": package.name,
        "version": package.version,
        "file_name": file_name,
        "sha256": compute_sha256(content),
        "imports": package.import_names,
        "depends": [],  # A dependency is downloaded if and when it is imported.
        "install_dir": "site",
        "package_type": "package",
    }
