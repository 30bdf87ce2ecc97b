"""A reverse proxy on loopback for one run of the program.

Native: listens on a socket, with a thread for each connection.
"""

import re
import socket
import socketserver
import threading
import time
from contextlib import suppress
from http.client import responses as reason_phrases
from typing import Self

import h11
import httpx

from callsheet._i18n import _
from callsheet.contract._url_validation import is_loopback
from callsheet.course.drill._app.replay import Replay, build_error_response
from callsheet.course.drill._app.traffic import AppRun, Headers, ProxyExchange, Request, Response

MAX_BODY_BYTES = 50 * 2**20
MAX_RUN_BYTES = 200 * 2**20
MAX_REQUESTS = 2000

# Hop-by-hop headers (RFC 9110, section 7.6.1), and those that describe a body's framing.
_UNFORWARDED_HEADERS = frozenset(
    {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"}
    | {"accept-encoding", "content-length", "expect", "host", "transfer-encoding", "upgrade"}
)
_COOKIE_SCOPE = re.compile(r";\s*(domain=[^;]*|secure)(?=;|$)", re.IGNORECASE)


class ReverseProxy(socketserver.ThreadingTCPServer):
    """Records `run`. With no `replay`, every request is forwarded to `upstream`.

    `stop_requested` is set when the program should be terminated, and `error` says why the proxy
    could not forward a request.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self, upstream: httpx.URL, http: httpx.Client, run: AppRun, replay: Replay | None
    ) -> None:
        super().__init__(("127.0.0.1", 0), _ConnectionHandler)
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        self.stop_requested = threading.Event()
        self.error = ""
        self._upstream, self._http, self._run, self._replay = upstream, http, run, replay
        self._lock = threading.Lock()
        self._byte_count = 0
        self._start_time = time.monotonic()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._run.duration = time.monotonic() - self._start_time
        self.shutdown()
        self.server_close()

    def process_exchange(self, request: Request) -> ProxyExchange:
        with self._lock:
            exchange = ProxyExchange(time.monotonic() - self._start_time, request)
            self._run.exchanges.append(exchange)
            self._count_bytes(len(request.body))
            if len(self._run.exchanges) > MAX_REQUESTS:
                self._abort(_(t"The program sent over {MAX_REQUESTS:,} requests in one run."))
            is_answered = self._replay is not None and self._replay.answer(exchange)
            if self._replay and self._replay.has_exceeded_attempts:
                self.stop_requested.set()
        if not is_answered and not self.stop_requested.is_set():
            exchange.record_response(self._forward(request))
        return exchange

    def rewrite_urls(self, response: Response) -> Response:
        """Point the upstream's own URLs at the proxy, so that no later request bypasses it."""
        host, port = re.escape(self._upstream.raw_host.decode()), self._upstream.port
        if is_loopback(self._upstream.host):  # A server may give its address under another name.
            host = rf"(?:{host}|localhost|127\.0\.0\.1|0\.0\.0\.0|::1)"
        port_pattern = f":{port}" if port else "(?::80|:443)?"
        pattern = rf"(?i)https?:(?:\\?/){{2}}\[?{host}\]?{port_pattern}(?![\w.:-])"
        headers = []
        for name, value in response.headers:
            unscoped = _COOKIE_SCOPE.sub("", value) if name == "set-cookie" else value
            headers.append((name, re.sub(pattern, self.origin, unscoped)))
        is_binary = b"\0" in response.body
        body = response.body
        if not is_binary:
            body = re.sub(pattern.encode(), self.origin.encode(), body)
        return Response(headers, body, response.status)

    def _forward(self, request: Request) -> Response:
        url = self._upstream.copy_with(raw_path=request.target.encode("latin-1"))
        headers = _encode_headers(request.headers)
        outgoing = httpx.Request(request.method, url, headers=headers, content=request.body)
        outgoing.extensions["timeout"] = self._http.timeout.as_dict()
        body = bytearray()
        try:
            response = self._http.send(outgoing, stream=True)
            try:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        mebibytes = MAX_BODY_BYTES >> 20
                        return self._abort(_(t"A response was over {mebibytes} MiB."))
            finally:
                response.close()
        except httpx.HTTPError as error:
            error_type = type(error).__name__
            return self._abort(_(t"A request to the upstream failed with {error_type}."))
        self._count_bytes(len(body))
        decoded_headers = [
            (name.decode("latin-1").lower(), value.decode("latin-1"))
            for name, value in response.headers.raw
            if name.lower() != b"content-encoding"
        ]
        return Response(decoded_headers, bytes(body), response.status_code)

    def _count_bytes(self, byte_count: int) -> None:
        self._byte_count += byte_count
        if self._byte_count > MAX_RUN_BYTES:
            mebibytes = MAX_RUN_BYTES >> 20
            self._abort(_(t"The program transferred over {mebibytes} MiB in one run."))

    def _abort(self, message: str) -> Response:
        self.error = self.error or message
        self.stop_requested.set()
        return build_error_response(502, message)


class _ConnectionHandler(socketserver.BaseRequestHandler):
    server: ReverseProxy
    request: socket.socket

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = h11.Connection(h11.SERVER)
        with suppress(OSError, h11.ProtocolError):
            while request := self._read_request():
                exchange = self.server.process_exchange(request)
                while exchange.fault == "stall" and self.request.recv(65536):
                    pass  # Hold the connection open until the program closes it.
                time.sleep(exchange.delay_seconds)
                if exchange.response is None:
                    return
                self._write_response(request, self.server.rewrite_urls(exchange.response))
                self._connection.start_next_cycle()

    def _read_request(self) -> Request | None:
        """Return the next request, or `None` if the connection closed or the request is refused."""
        head: h11.Request | None = None
        body = bytearray()
        while True:
            match self._connection.next_event():
                case h11.NEED_DATA:
                    if self._connection.they_are_waiting_for_100_continue:
                        self._send_event(h11.InformationalResponse(status_code=100, headers=[]))
                    self._connection.receive_data(self.request.recv(65536))
                case h11.Request() as event if event.target.startswith(b"/"):
                    head = event
                case h11.Data(data=data) if len(body) <= MAX_RUN_BYTES:
                    body += data
                case h11.EndOfMessage() if head:
                    headers = [
                        (name.decode(), value.decode("latin-1")) for name, value in head.headers
                    ]
                    return Request(headers, bytes(body), head.method.decode(), head.target.decode())
                case _:
                    return None

    def _write_response(self, request: Request, response: Response) -> None:
        headers = _encode_headers(response.headers)
        has_body = request.method != "HEAD" and response.status not in (204, 304)
        length = (
            str(len(response.body)) if has_body else dict(response.headers).get("content-length")
        )
        if length:
            headers.append((b"content-length", length.encode()))
        reason = reason_phrases.get(response.status, "")
        self._send_event(h11.Response(status_code=response.status, headers=headers, reason=reason))
        if has_body:
            self._send_event(h11.Data(data=response.body))
        self._send_event(h11.EndOfMessage())

    def _send_event(self, event: h11.Event) -> None:
        self.request.sendall(self._connection.send(event) or b"")


def _encode_headers(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [
        (name.encode(), value.encode("latin-1"))
        for name, value in headers
        if name not in _UNFORWARDED_HEADERS
    ]
