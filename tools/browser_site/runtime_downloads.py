"""Download the runtime's archives from the user's registries into a cache, and verify them."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import httpx
import platformdirs

from callsheet._atomic import write_files

LOCK_PATH = Path(__file__).with_name("runtime.lock.json")
CACHE_VARIABLE = "CALLSHEET_BUILD_CACHE"
PYTHON_VERSION = "3.14"
WASM_PLATFORM = "pyemscripten_2026_0_wasm32"
# A library with no wheel for Pyodide is taken from its Linux wheel, without its extension module.
FALLBACK_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux2014_x86_64")
_DEFAULT_NPM_REGISTRY = "https://registry.npmjs.org"
_TIMEOUT_SECONDS = 120


class DownloadError(Exception):
    """An archive could not be downloaded, or does not have its locked hash."""


class LockedArchive(NamedTuple):
    name: str
    version: str
    file_name: str
    sha256: str


class RuntimeLock(NamedTuple):
    core: LockedArchive
    wheels: list[LockedArchive]

    @classmethod
    def load(cls, path: Path = LOCK_PATH) -> Self:
        document = json.loads(path.read_bytes())
        wheels = [LockedArchive(**wheel) for wheel in document["wheels"]]
        return cls(LockedArchive(**document["core"]), wheels)

    def serialize(self) -> str:
        wheels = [wheel._asdict() for wheel in sorted(self.wheels)]
        return json.dumps({"core": self.core._asdict(), "wheels": wheels}, indent=1) + "\n"


def get_cache_directory() -> Path:
    default_directory = platformdirs.user_cache_path("callsheet", appauthor=False) / "pyodide"
    return Path(os.environ.get(CACHE_VARIABLE) or default_directory)


def compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fetch_archives(lock: RuntimeLock) -> dict[str, Path]:
    """Return the cached file of each archive in `lock`, by name.

    A file that is absent from the cache, or corrupt, is downloaded. Raises `DownloadError`.
    """
    core, wheels = lock
    missing = [archive for archive in (core, *wheels) if not _is_cached(archive)]
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        if core in missing:
            download_npm_package(core.name, core.version, directory)
        requirements = [
            f"{wheel.name}=={wheel.version} --hash=sha256:{wheel.sha256}"
            for wheel in missing
            if wheel != core
        ]
        if requirements:
            download_wheels(requirements, [WASM_PLATFORM, *FALLBACK_PLATFORMS], directory)
        for archive in missing:
            _add_to_cache(archive, (directory / archive.file_name).read_bytes())
    return {archive.name: _get_cache_path(archive) for archive in (core, *wheels)}


def download_wheels(requirements: Iterable[str], platforms: Iterable[str], directory: Path) -> None:
    """Download the wheels of `requirements` for `platforms` into `directory`, with pip."""
    requirements_path = directory / "requirements.txt"
    requirements_path.write_text("\n".join(requirements), encoding="utf-8")
    options = ["--no-deps", "--only-binary=:all:", f"--python-version={PYTHON_VERSION}"]
    options += [f"--platform={platform}" for platform in platforms]
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "download", "--quiet"]
    _run_client("pip", [*pip, *options, "-r", str(requirements_path), "-d", str(directory)])


def download_npm_package(name: str, version: str, directory: Path) -> None:
    """Download the tarball of `name` at `version` into `directory`, with npm if it is installed."""
    if npm := shutil.which("npm"):
        _run_client("npm", [npm, "pack", f"{name}@{version}", f"--pack-destination={directory}"])
        return
    file_name = f"{name}-{version}.tgz"
    url = httpx.URL(f"{_find_npm_registry().rstrip('/')}/{name}/-/{file_name}")
    try:
        response = httpx.get(url, follow_redirects=True, timeout=_TIMEOUT_SECONDS)
    except httpx.HTTPError as error:
        cause = str(error)
    else:
        if response.is_success:
            (directory / file_name).write_bytes(response.content)
            return
        cause = f"status {response.status_code}"
    raise DownloadError(
        f"Could not download {file_name} from {url.host} ({cause}). Set NPM_CONFIG_REGISTRY to "
        "your npm registry, or install Node.js if that registry needs a token."
    )


def _find_npm_registry() -> str:
    """Return the registry that npm would use: from the environment, or else the user's .npmrc."""
    settings = {name.lower(): value for name, value in os.environ.items()}
    if registry := settings.get("npm_config_registry"):
        return registry
    path = Path(settings.get("npm_config_userconfig") or Path.home() / ".npmrc")
    text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    registries = re.findall(r"""^\s*registry\s*=\s*["']?([^\s"']+)""", text, re.MULTILINE)
    return registries[-1] if registries else _DEFAULT_NPM_REGISTRY


def _run_client(client_name: str, command: list[str]) -> None:
    process = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if process.returncode:
        raise DownloadError(
            f"{client_name} could not download the browser's Python:\n{process.stderr.strip()}"
        )


def _get_cache_path(archive: LockedArchive) -> Path:
    return get_cache_directory() / "downloads" / archive.file_name


def _is_cached(archive: LockedArchive) -> bool:
    path = _get_cache_path(archive)
    return path.is_file() and compute_sha256(path.read_bytes()) == archive.sha256


def _add_to_cache(archive: LockedArchive, content: bytes) -> None:
    if (sha256 := compute_sha256(content)) != archive.sha256:
        raise DownloadError(
            f"{archive.file_name} has SHA-256 {sha256}, but the lock requires {archive.sha256}."
        )
    write_files({_get_cache_path(archive): content})
