"""Compile the modules that a kernel imports, which Pyodide would compile at each start.

Bytecode takes almost twice the download of source, so it replaces the source of those modules only.
It is specific to Pyodide's Python version, so Pyodide compiles it, under Node.js.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from browser_site.runtime_downloads import get_cache_directory
from browser_site.runtime_packages import RUNTIME_FILES_DIRECTORY, Files, compute_files_digest
from callsheet._atomic import write_files

LIBRARY_IMPORTS = (
    *("pyodide_kernel", "anywidget", "h11", "httpx", "markupsafe", "tomllib"),
    *("jinja2", "pydantic.fields", "pydantic.main", "pydantic._internal._generate_schema", "yaml"),
)
COURSE_IMPORTS = (
    *("callsheet.course._browser_kernel", "callsheet.course._kernel_hooks"),
    "callsheet.course._lesson",
)
_SCRIPT_PATH = RUNTIME_FILES_DIRECTORY / "compile_modules.mjs"
_INSTALL_PREFIXES = ("/lib/python314.zip/", "/lib/python3.14/site-packages/")
_TIMEOUT_SECONDS = 600


def compile_bytecode(distribution_files: Files, imports: Sequence[str]) -> Files:
    """Return the .pyc content of each module that `imports` load, by source path.

    The result is empty if Node.js is absent or fails. The distribution then works from source.
    """
    inputs = {"script": _SCRIPT_PATH.read_bytes(), "imports": repr(imports).encode()}
    digest = compute_files_digest(distribution_files | inputs)
    cache_path = get_cache_directory() / "bytecode" / f"{digest}.json"
    if not cache_path.is_file():
        try:
            write_files({cache_path: _run_compiler(distribution_files, imports)})
        except (FileNotFoundError, subprocess.SubprocessError) as error:
            print(
                f"Node.js did not compile the Python modules ({type(error).__name__}). The site "
                "works, but starts faster if it is built with Node.js 26.",
                file=sys.stderr,
            )
            return {}
    return {
        path.removeprefix(prefix): bytes.fromhex(content)
        for path, content in json.loads(cache_path.read_bytes()).items()
        for prefix in _INSTALL_PREFIXES
        if path.startswith(prefix)
    }


def replace_source(files: Files, bytecode: Files) -> Files:
    """Return `files` with a .pyc file in place of each source file that `bytecode` has."""
    compiled_files = {f"{path}c": bytecode[path] for path in files if path in bytecode}
    return {path: files[path] for path in files if path not in bytecode} | compiled_files


def _run_compiler(distribution_files: Files, imports: Sequence[str]) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        write_files({Path(directory, name): data for name, data in distribution_files.items()})
        command = [shutil.which("node") or "node", str(_SCRIPT_PATH), directory, *imports]
        process = subprocess.run(command, capture_output=True, check=True, timeout=_TIMEOUT_SECONDS)
    return process.stdout
