"""The page's server: its application, its socket and its life."""

import gc
import mimetypes
import socket
import threading
import webbrowser
from pathlib import Path
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from marklearn.annotate.assignments import Outdated
from marklearn.annotate.background import Background, release_memory
from marklearn.annotate.guard import Guard, check_exposure, is_loopback
from marklearn.annotate.options import Setup
from marklearn.annotate.routes import assignment_routes, project_routes
from marklearn.errors import InputError
from marklearn.project import ProjectError
from marklearn.project.records import Gone
from marklearn.terminal import note

_STATUSES = {Gone: 404, Outdated: 409, ProjectError: 503}


def build_app(setup: Setup, background: Background, guard: Guard) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the network.
    app = FastAPI(openapi_url=None)
    app.middleware("http")(guard)
    app.exception_handler(InputError)(_refuse)
    app.exception_handler(RequestValidationError)(_refuse_malformed)
    for routes in (assignment_routes, project_routes):
        app.include_router(routes(setup, background), prefix="/api")
    # Windows' registry may call it plain text, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _refuse(_: Request, error: InputError) -> Response:
    return JSONResponse({"detail": str(error)}, _STATUSES.get(type(error), 422))


def _refuse_malformed(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)


def listen(host: str, port: int, token: str | None) -> socket.socket:
    check_exposure(host, token)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"cannot serve on {host}, port {port} ({cause}). Choose another --port or --host."
        ) from None
    # Connections inherit it. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(setup: Setup, listener: socket.socket, token: str | None, open_browser: bool) -> None:
    host, port = listener.getsockname()[:2]
    name = (
        socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    )
    address = f"http://{name}:{port}/" + (f"?{urlencode({'token': token})}" if token else "")
    gc.collect()
    release_memory()
    background = Background(setup)
    try:
        app = build_app(setup, background, guard := Guard(token, port))
        note(f"Answers are saved in {setup.project} as you give them. Ctrl-C stops the server.")
        if not token:
            note(f"From another account, or through a tunnel, open {address}?token={guard.token}")
        if not is_loopback(host):
            note("warning: the connection is not encrypted. Use it on a network that you trust.")
        print(address, flush=True)
        if open_browser:
            # A browser in the terminal does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        # No proxy's headers, or one could pass for the address that a request comes from.
        config = uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([listener])
    finally:
        background.stop()
