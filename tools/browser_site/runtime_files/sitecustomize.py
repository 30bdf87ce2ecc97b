"""Download each package of the distribution when it is first imported.

This file is added to Pyodide's standard library, so it runs in every interpreter. An import cannot
await, so the request is synchronous, which browsers allow for binary data only in a web worker.
"""

import sys
import time
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder


class DistributionFinder:
    """The last entry of `sys.meta_path`. It installs the packages that pyodide-lock.json lists."""

    def __init__(self) -> None:
        self._packages: dict[str, dict[str, str]] | None = None

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        # `pyodide_js` is not in `sys.modules` until it is imported, nor importable during start-up.
        if path is not None or name == "pyodide_js":
            return None
        if package := self._get_packages().get(name):
            with download_timer:
                _install_package(package)
            return PathFinder.find_spec(name)
        return None

    def _get_packages(self) -> dict[str, dict[str, str]]:
        """Return the lock's entries by import name, or none while Pyodide is starting."""
        if self._packages is None:
            try:
                from pyodide_js import lockfile
            except ImportError:
                return {}
            if not lockfile:
                return {}
            entries = lockfile.to_py()["packages"].values()
            self._packages = {name: entry for entry in entries for name in entry["imports"]}
        return self._packages


class DownloadTimer:
    """Measures the time spent in its `with` blocks, which a check's timeout does not count."""

    def __init__(self) -> None:
        self._finished_seconds = 0.0
        self._start_time: float | None = None

    def __enter__(self) -> None:
        self._start_time = time.monotonic()

    def __exit__(self, *exception_info: object) -> None:
        self._finished_seconds, self._start_time = self.seconds, None

    @property
    def seconds(self) -> float:
        running_seconds = 0 if self._start_time is None else time.monotonic() - self._start_time
        return self._finished_seconds + running_seconds


class PackageDownloadError(Exception):
    """Not an `ImportError`, which a library would take to mean that a dependency is optional."""


def _install_package(package: dict[str, str]) -> None:
    import hashlib
    import io
    import site
    import zipfile

    import pyodide_js
    from pyodide.ffi import JsException

    try:
        content = _download_file(pyodide_js.lockfileBaseUrl + package["file_name"])
    except JsException:
        content = b""
    if hashlib.sha256(content).hexdigest() != package["sha256"]:
        raise PackageDownloadError(
            f"Could not download {package['name']}. Check your connection and try again. "
            "If that fails too, reload the page: the site may have been updated."
        )
    zipfile.ZipFile(io.BytesIO(content)).extractall(site.getsitepackages()[0])
    setattr(pyodide_js.loadedPackages, package["name"], "default channel")
    invalidate_caches()


def _download_file(url: str) -> bytes:
    import js

    if not hasattr(js, "XMLHttpRequest"):  # Node.js, where `url` is a file path.
        # Pyodide cannot convert Node's `Buffer`, so the content is passed as text.
        return bytes.fromhex(js.process.getBuiltinModule("fs").readFileSync(url, "hex"))
    request = js.XMLHttpRequest.new()
    request.open("GET", url, False)
    request.responseType = "arraybuffer"
    request.send()
    return bytes(request.response.to_bytes())


download_timer = DownloadTimer()
sys.meta_path.append(DistributionFinder())
