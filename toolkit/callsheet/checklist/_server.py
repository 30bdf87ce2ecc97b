"""Serve the review form on loopback. The server writes nothing to disk.

Native: it listens on a socket, through uvicorn.
"""

import socket
import threading
import webbrowser
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from callsheet._i18n import _, get_requested_language, use_language
from callsheet.checklist._form import ReviewForm, render_form_page
from callsheet.checklist._form_actions import get_max_body_bytes, run_action
from callsheet.checklist._page import select_page_language

HOST = "127.0.0.1"
DEFAULT_PORT = 8747
"""A browser keeps saved reviews by origin, so every start must use the same port."""
DEFAULT_URL = f"http://{HOST}:{DEFAULT_PORT}/"

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve_form(*, port: int | None = None, open_browser: bool = True) -> None:
    """Print the form's URL, and serve it on `port` until Ctrl+C. Port 0 picks a free one."""
    listener = _create_listener(port)
    # Accepted sockets inherit this. Without it, each response waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://{HOST}:{listener.getsockname()[1]}/"
    server = uvicorn.Server(uvicorn.Config(create_app(), log_level="warning", ws="none"))
    print(_("The review form is at"), url, sep="\n")
    print(_("It stays on this computer. Ctrl+C stops it."), flush=True)
    if open_browser:
        # A text browser would otherwise block the server that it is waiting for.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    with listener, suppress(KeyboardInterrupt):
        server.run([listener])


def _create_listener(port: int | None) -> socket.socket:
    with suppress(OSError):
        return socket.create_server((HOST, DEFAULT_PORT if port is None else port))
    if port is not None:
        raise OSError(_(t"Port {port} cannot be used. Leave out --port, or give another."))
    print(
        _(
            t"Port {DEFAULT_PORT} is in use, so this form has another, and will not list the "
            t"reviews that you saved before. If the form is already running, use {DEFAULT_URL}."
        )
    )
    return socket.create_server((HOST, 0))


def create_app() -> Starlette:
    app = Starlette(
        routes=[
            Route("/", _get_page),
            Route("/{action}", _run_action, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=_refuse_other_origins)],
    )
    app.state.form = ReviewForm()
    return app


async def _refuse_other_origins(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """A foreign `Host` is DNS rebinding, and a foreign `Origin` is another site's script."""
    host = request.headers.get("host", "")
    is_own_host = host.rsplit(":", 1)[0] in (HOST, "localhost")
    if not is_own_host or request.headers.get("origin") not in (None, f"http://{host}"):
        return JSONResponse({"detail": "Only the form's own page may call this server."}, 403)
    response = await call_next(request)
    response.headers.update(_SECURITY_HEADERS)
    return response


async def _get_page(request: Request) -> Response:
    if request.url.hostname != HOST:  # `localhost` is another origin, with other saved reviews.
        return RedirectResponse(request.url.replace(hostname=HOST))
    default_url = "" if request.url.port == DEFAULT_PORT else DEFAULT_URL
    language_name = request.query_params.get("lang") or get_requested_language()
    return HTMLResponse(
        _render_page(default_url, language_name and select_page_language(language_name))
    )


@cache
def _render_page(default_url: str, language: str | None) -> str:
    with use_language(language) if language else nullcontext():
        return render_form_page(default_url)


async def _run_action(request: Request) -> Response:
    action = request.path_params["action"]
    body = await _read_body(request, get_max_body_bytes(action))
    status_code, text = run_action(request.app.state.form, action, body, request.query_params)
    return Response(text, status_code, media_type="application/json")


async def _read_body(request: Request, max_bytes: int) -> bytes:
    """Stop reading just past `max_bytes`, which is enough for `run_action` to refuse the body."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            break
    return bytes(body)
