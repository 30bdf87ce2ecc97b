"""The browser's Python is downloaded from the user's registries, verified, and cached."""

import io
import os
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from jupyterlite_pyodide_kernel.constants import PYODIDE_VERSION

import browser_lock
from browser_site import runtime_bytecode
from browser_site.runtime_downloads import (
    CACHE_VARIABLE,
    LOCK_PATH,
    DownloadError,
    LockedArchive,
    RuntimeLock,
    compute_sha256,
    fetch_archives,
)

TARBALL_PATH = "npm/pyodide/-/pyodide-1.0.0.tgz"
WHEEL_PATH = "wheels/tiny-1.0-py3-none-any.whl"


def build_wheel():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr(
            "tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n"
        )
    return buffer.getvalue()


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """The directory of a local npm registry and wheel index, on a computer with no Node.js."""
    directory = tmp_path / "registry"
    for path, content in {TARBALL_PATH: b"tarball", WHEEL_PATH: build_wheel()}.items():
        (directory / path).parent.mkdir(parents=True)
        (directory / path).write_bytes(content)
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        npm_settings = tmp_path / "npmrc"
        npm_settings.write_text(
            f"; Ours\r\nregistry = http://127.0.0.1:{server.server_port}/npm/\r\n"
        )
        for name in [name for name in os.environ if name.upper().startswith(("NPM_", "PIP_"))]:
            monkeypatch.delenv(name)
        for name, value in {
            CACHE_VARIABLE: tmp_path / "cache",
            "NO_PROXY": "127.0.0.1",
            "NPM_CONFIG_USERCONFIG": npm_settings,
            "PATH": tmp_path,
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_FIND_LINKS": directory / "wheels",
            "PIP_NO_INDEX": 1,
        }.items():
            monkeypatch.setenv(name, str(value))
        yield directory
        server.shutdown()


@pytest.fixture
def lock(registry):
    def describe_archive(name, version, path):
        return LockedArchive(name, version, path.name, compute_sha256(path.read_bytes()))

    core = describe_archive("pyodide", "1.0.0", registry / TARBALL_PATH)
    return RuntimeLock(core, [describe_archive("tiny", "1.0", registry / WHEEL_PATH)])


def test_archives_are_cached_and_a_corrupt_one_is_replaced(registry, lock):
    paths = fetch_archives(lock)
    assert paths["tiny"].read_bytes() == (registry / WHEEL_PATH).read_bytes()
    (registry / WHEEL_PATH).unlink()
    paths["pyodide"].write_bytes(b"tar")
    assert fetch_archives(lock)["pyodide"].read_bytes() == b"tarball"
    (registry / TARBALL_PATH).unlink()
    assert fetch_archives(lock) == paths


@pytest.mark.parametrize("path", [TARBALL_PATH, WHEEL_PATH])
def test_archive_with_another_hash_is_refused(registry, lock, path, tmp_path):
    with (registry / path).open("ab") as file:
        file.write(b"changed")
    with pytest.raises(DownloadError, match="SHA-256|HASHES"):
        fetch_archives(lock)
    assert not (tmp_path / "cache").exists()


def test_missing_tarball_names_the_setting(registry, lock):
    (registry / TARBALL_PATH).unlink()
    with pytest.raises(DownloadError, match=r"status 404.*NPM_CONFIG_REGISTRY"):
        fetch_archives(lock)


def test_bytecode_is_skipped_without_node(registry, capsys):
    assert runtime_bytecode.compile_bytecode({"pyodide.mjs": b""}, ["json"]) == {}
    assert "The site works" in capsys.readouterr().err


def test_lock_follows_the_desktop_versions():
    lock = RuntimeLock.load()
    versions = {wheel.name: wheel.version for wheel in lock.wheels}
    advice = "Run tools/browser_lock.py."
    assert versions == {name: browser_lock.get_desktop_version(name) for name in versions}, advice
    assert set(browser_lock.ROOT_LIBRARIES) <= set(versions), advice
    assert lock.core.version == PYODIDE_VERSION, advice
    assert "://" not in LOCK_PATH.read_text()
