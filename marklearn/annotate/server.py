"""Serving the page until interrupted."""

import socket
import threading
import webbrowser
from urllib.parse import urlencode

import uvicorn

from marklearn.annotate.background import Background
from marklearn.annotate.guard import Guard, check_exposure, is_loopback
from marklearn.annotate.options import Setup
from marklearn.annotate.routes import build_app
from marklearn.errors import InputError
from marklearn.progress import note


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
    background = Background(setup)
    try:
        app = build_app(setup, background, Guard(token, port))
        note(f"Answers are saved in {setup.project} as you give them. Ctrl-C stops the server.")
        if not is_loopback(host):
            note("warning: the connection is not encrypted. Use it on a network that you trust.")
        print(address, flush=True)
        if open_browser:
            # A browser in the terminal does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])
    finally:
        background.stop()
