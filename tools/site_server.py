"""Serve a built site to a room.

Native: it listens on a socket.
"""

import argparse
import errno
import gzip
import hashlib
import mimetypes
import os
import socket
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple, override

import psutil
import uvicorn
from anyio import to_thread
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import FileResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from callsheet._i18n import _
from site_layout import DEFAULT_DIRECTORY, is_built_site

ALL_INTERFACES = "0.0.0.0"
DEFAULT_PORT = 8080
MAX_PORT = 65535
MAX_CACHED_FILES = 4096
SHUTDOWN_TIMEOUT_SECONDS = 2
COMPRESSED_SUFFIXES = {".css", ".html", ".js", ".json", ".mjs", ".py", ".svg", ".ttf", ".wasm"}

_MEDIA_TYPES = mimetypes.MimeTypes()  # Python's own table. Windows may call .js text/plain.
_encoding_lock = threading.Lock()  # A room requests each file at once, and one request encodes it.


class _EncodedFile(NamedTuple):
    digest: str
    compressed: bytes | None


class SiteFiles(StaticFiles):
    """Compresses each file once, and has a browser revalidate it by the digest of its content."""

    @override
    def lookup_path(self, path: str) -> tuple[str, os.stat_result | None]:
        is_hidden = any(part.startswith(".") for part in Path(path).parts)  # Such as .git.
        return ("", None) if is_hidden else super().lookup_path(path)

    @override
    def is_not_modified(self, response_headers: Headers, request_headers: Headers) -> bool:
        return False  # `get_response` decides, since a rebuild changes every modification time.

    @override
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        if not isinstance(response, FileResponse) or response.status_code != 200:
            return response
        file_path, request_headers = Path(response.path), Headers(scope=scope)
        digest, compressed = await to_thread.run_sync(_load_file, file_path)
        if "gzip" not in request_headers.get("accept-encoding", ""):
            compressed = None
        headers = {
            "etag": f'"{digest}-gzip"' if compressed else f'"{digest}"',
            "cache-control": "no-cache",
            "vary": "Accept-Encoding",
            "x-content-type-options": "nosniff",
        }
        if super().is_not_modified(Headers(headers), request_headers):
            return Response(status_code=304, headers=headers)
        media_type = _MEDIA_TYPES.guess_file_type(file_path)[0] or "application/octet-stream"
        if compressed:
            return Response(compressed, 200, headers | {"content-encoding": "gzip"}, media_type)
        return FileResponse(file_path, headers=headers, media_type=media_type)


def _load_file(path: Path) -> _EncodedFile:
    status = path.stat()
    with _encoding_lock:
        return _encode_file(path, (status.st_ctime_ns, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=MAX_CACHED_FILES)
def _encode_file(path: Path, _version: tuple[int, ...]) -> _EncodedFile:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    is_compressible = path.suffix in COMPRESSED_SUFFIXES
    return _EncodedFile(digest, gzip.compress(path.read_bytes(), 6) if is_compressible else None)


def list_network_addresses() -> dict[str, str]:
    """Map each IPv4 address at which other computers may reach this one to its interface."""
    active_names = {name for name, status in psutil.net_if_stats().items() if status.isup}
    return {
        address.address: name
        for name, addresses in psutil.net_if_addrs().items()
        for address in addresses
        if name in active_names
        and address.family == socket.AF_INET
        and not IPv4Address(address.address).is_loopback
    }


def format_announcement(host: str, port: int) -> str:
    """Return what the host reads when the server listens on the address `host` and on `port`."""
    if IPv4Address(host).is_loopback:
        return _(t"Only this computer can open the course: http://{host}:{port}/")
    addresses = list_network_addresses()
    lines = [
        f"    http://{address}:{port}/    ({name})"
        for address, name in addresses.items()
        if host in (address, ALL_INTERFACES)
    ]
    if not lines:
        return _(t"This computer is on no network. Only it can open http://localhost:{port}/")
    paragraphs = [
        _("Learners on the same network type this address. If there are several, try each:"),
        "\n".join(lines),
        _("If it does not open for them, allow Python through this computer's firewall."),
        _("A browser keeps a learner's work under the address, so use the same one every day."),
    ]
    return "\n\n".join(paragraphs)


def describe_bind_error(error: OSError, host: str, port: int) -> str:
    if error.errno == errno.EADDRINUSE:
        return _(
            t"Port {port} is in use. Stop the program that has it, or add --port with another."
        )
    reason = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    return _(t"Cannot listen on {host}, port {port}: {reason}. Check --host and --port.")


def main() -> None:
    parser = argparse.ArgumentParser("start.py serve", description="Serve a built site to a room.")
    parser.add_argument("directory", type=Path, nargs="?", default=DEFAULT_DIRECTORY)
    parser.add_argument("--host", default=ALL_INTERFACES, help="default: every IPv4 interface")
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, help="default: %(default)s")
    options = parser.parse_args()
    directory, port = options.directory.resolve(), options.port
    if not 0 <= port <= MAX_PORT:
        parser.error(_(t"--port is {port}, but it must be from 0 to {MAX_PORT}."))
    if not is_built_site(directory):
        sys.exit(_(t"There is no built site in {directory}. Build one with: python3 start.py site"))
    try:
        listener = socket.create_server((options.host, port), backlog=1024)
    except OSError as error:
        sys.exit(describe_bind_error(error, options.host, port))
    print(format_announcement(*listener.getsockname()), end="\n\n")
    print(_("Press Ctrl+C to stop."), flush=True)
    app = Starlette(routes=[Mount("/", SiteFiles(directory=directory, html=True))])
    config = uvicorn.Config(
        app, log_level="error", timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
