"""Who may talk to the server."""

import ipaddress
import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from marklearn.errors import InputError
from marklearn.runtime.access import OwnAccount

_SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    remedy = f"Set MARKLEARN_TOKEN or --token to a secret, such as {secrets.token_hex(16)}."
    if token is None and not is_loopback(host):
        raise InputError(
            f'--host: other machines can reach "{host}", so it needs a token. {remedy}'
        )
    if token is not None and (len(token) < _SHORTEST_TOKEN or not token.isascii()):
        raise InputError(f"the token needs {_SHORTEST_TOKEN} or more ASCII characters. {remedy}")


class Guard:
    """Lets in whoever has the token, but never another site's page.

    Unless the user set the token, this account's own processes need none.
    """

    def __init__(self, token: str | None, port: int) -> None:
        self.token = token or secrets.token_hex(16)
        self._account = None if token else OwnAccount()
        # Browsers share cookies among the ports of a host.
        self._cookie = f"marklearn-{port}"

    async def __call__(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        refusal = self._refusal(request)
        response = refusal or await proceed(request)
        # This also spares a browser's later requests the look at whose they are.
        if not (refusal or self._is_token(request.cookies.get(self._cookie))):
            response.set_cookie(self._cookie, self.token, httponly=True, samesite="lax")
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        offered = (request.query_params.get("token"), request.cookies.get(self._cookie))
        if any(map(self._is_token, offered)):
            return None
        if not (self._account and self._account.is_calling(request.scope)):
            detail = "Open the address with the token in it, which marklearn printed."
            return JSONResponse({"detail": detail}, 401)
        name, _, port = host.rpartition(":")
        if not is_loopback((name if port.isdecimal() else host).strip("[]")):
            return JSONResponse({"detail": "Open the address that marklearn printed."}, 403)
        return None

    def _is_token(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(), self.token.encode())
