"""`python -m marklearn.service.prefect_server PORT`: Prefect's server, closed to other sites.

Whoever can call its API can run code. Prefect's CORS and CSRF settings leave two ways in from a
web page: a name that resolves to loopback, and WebSockets. This closes both.
"""

import sys

import uvicorn
from prefect.server.api.server import create_app
from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from marklearn.runtime.servers import HOST


def _same_origin_only(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        is_ours = headers.get("origin") in (None, f"http://{headers.get('host')}")
        reply = app if is_ours else PlainTextResponse("Other sites are refused.", 403)
        await reply(scope, receive, send)

    return TrustedHostMiddleware(guarded, [HOST, "localhost"])


if __name__ == "__main__":
    uvicorn.run(
        _same_origin_only(create_app(final=True)),
        host=HOST,
        port=int(sys.argv[1]),
        lifespan="on",
        log_level="warning",
        timeout_graceful_shutdown=2,
    )
