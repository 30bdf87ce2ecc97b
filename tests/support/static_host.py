"""Serve a directory as GitHub Pages does: under a sub-path, compressed, with no special headers."""

import gzip
import hashlib
import mimetypes
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

HOST_NAME = "classroom.test"
"""Unlike `localhost`, it is not a secure context, so it stands for an address on a LAN."""
CHROMIUM_ARGUMENTS = [
    f"--host-resolver-rules=MAP {HOST_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
"""They resolve `HOST_NAME` to loopback, and block every other name."""

_COMPRESSED_SUFFIXES = (".css", ".html", ".js", ".json", ".mjs", ".py", ".svg", ".wasm")


class Transfer(NamedTuple):
    path: str
    status: int
    body_bytes: int


@dataclass
class StaticHost:
    """`directories` maps each URL prefix to what it serves, and can be changed while it runs."""

    directories: dict[str, Path]
    port: int = 0
    max_age_seconds: int = 600
    transfers: list[Transfer] = field(default_factory=list)

    def get_url(self, path, host_name=HOST_NAME):
        return f"http://{host_name}:{self.port}{path}"

    def find_file(self, url_path):
        for prefix, directory in self.directories.items():
            if url_path.startswith(prefix) and ".." not in url_path:
                path = directory / url_path.removeprefix(prefix)
                path = path / "index.html" if url_path.endswith("/") else path
                return path if path.is_file() else None
        return None


@cache
def _encode_file(path, _modified_at):
    content = path.read_bytes()
    body = gzip.compress(content, 6) if path.suffix in _COMPRESSED_SUFFIXES else content
    return body, f'"{hashlib.sha256(content).hexdigest()[:16]}"'


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        host, url_path = self.server.host, unquote(urlsplit(self.path).path)
        status, body, headers = 404, b"", {}
        if path := host.find_file(url_path):
            body, etag = _encode_file(path, path.stat().st_mtime_ns)
            status, body = (304, b"") if self.headers["If-None-Match"] == etag else (200, body)
            headers = {
                "Content-Type": mimetypes.guess_file_type(path)[0] or "application/octet-stream",
                "Cache-Control": f"max-age={host.max_age_seconds}",
                "ETag": etag,
            }
            if path.suffix in _COMPRESSED_SUFFIXES:
                headers["Content-Encoding"] = "gzip"
        host.transfers.append(Transfer(url_path, status, len(body)))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def run_static_host(directories):
    """Serve `directories`, such as `{"/course/": site}`, on loopback, and yield the host."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.host = StaticHost(dict(directories), server.server_port)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.host
        finally:
            server.shutdown()


def record_other_origins(context, host):
    """Return a list that gains each URL that the Playwright `context` requests outside `host`."""
    urls, origin = [], host.get_url("/")

    def record_request(request):
        if not request.url.startswith((origin, f"blob:{origin}", "data:")):
            urls.append(request.url)

    def record_blocked_request(message):
        if "Content Security Policy" in message.text:
            urls.append(message.text)

    context.on("request", record_request)
    context.on("console", record_blocked_request)
    return urls
