"""Who may call our local servers. Any account can reach loopback, and so can any web page."""

import base64
import os
import secrets
from collections import deque
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil
from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from marklearn.files import file_lock

HOST = "127.0.0.1"


def new_secret() -> str:
    """Return a user name and a password, as HTTP's basic authentication joins them."""
    return f"marklearn:{secrets.token_hex(24)}"


def kept_secret(path: Path) -> str:
    """Return the secret in this file. One that others can read, or have written, is replaced."""
    with file_lock(path.with_suffix(".lock"), f"Waiting for {path} to be made."):
        with suppress(FileNotFoundError):
            status = path.stat()
            is_private = os.name != "posix" or (
                status.st_uid == os.getuid() and not status.st_mode & 0o077
            )
            if is_private and (secret := path.read_text().strip()):
                return secret
        path.unlink(missing_ok=True)
        path.touch(mode=0o600, exist_ok=False)
        path.write_text(f"{(secret := new_secret())}\n")
        return secret


def prefect_authentication(secret: str) -> dict[str, str]:
    """Return the variables by which Prefect's server asks for the secret, and clients give it."""
    return {"PREFECT_SERVER_API_AUTH_STRING": secret, "PREFECT_API_AUTH_STRING": secret}


def serve_to_this_site(app: ASGIApp, port: int) -> None:
    """Serve on loopback, closed to other sites' pages.

    CORS leaves them two ways in: a name that resolves to loopback, and WebSockets.
    """
    import uvicorn

    async def same_origin_only(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        is_ours = headers.get("origin") in (None, f"http://{headers.get('host')}")
        reply = app if is_ours else PlainTextResponse("Other sites are refused.", 403)
        await reply(scope, receive, send)

    uvicorn.run(
        TrustedHostMiddleware(same_origin_only, [HOST, "localhost"]),
        host=HOST,
        port=port,
        lifespan="on",
        log_level="warning",
        # Or a header could pass for the address that a request comes from.
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )


class OwnAccount:
    """Tells whether a request comes from a process of the account that runs the server."""

    def __init__(self) -> None:
        self._name = psutil.Process().username()
        # Tried first, since a browser makes many requests.
        self._callers = deque([psutil.Process()], maxlen=4)

    def is_calling(self, scope: Scope) -> bool:
        ends = tuple(scope["client"]), tuple(scope["server"])
        for process in chain([*self._callers], psutil.process_iter()):
            with suppress(psutil.Error):
                if process.username() == self._name and any(
                    (each.laddr, each.raddr) == ends for each in process.net_connections("tcp")
                ):
                    if process not in self._callers:
                        self._callers.appendleft(process)
                    return True
        return False


class ThisAccountOnly:
    """Lets in this account's own processes, and asks any other caller for the secret."""

    def __init__(self, app: ASGIApp, secret: str) -> None:
        self._app, self._authorization = app, b"Basic " + base64.b64encode(secret.encode())
        self._account = OwnAccount()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered = dict(scope.get("headers", [])).get(b"authorization", b"")
        if (
            scope["type"] == "lifespan"
            or secrets.compare_digest(offered, self._authorization)
            or self._account.is_calling(scope)
        ):
            await self._app(scope, receive, send)
            return
        message = "Sign in with the name and password in the study's .marklearn/secret."
        challenge = {"WWW-Authenticate": 'Basic realm="marklearn"'}
        await PlainTextResponse(message, 401, challenge)(scope, receive, send)
