"""The service's processes: `python -m marklearn.service server PORT`, `worker` and `run`."""

import asyncio
import logging
import runpy
import sys

from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from marklearn.errors import MarklearnError
from marklearn.runtime.children import end_children_with_this_process, end_marked
from marklearn.runtime.servers import HOST
from marklearn.service.manifest import POOL


def server() -> None:
    """Run Prefect's server, closed to other sites, since whoever can call its API can run code.

    Prefect's CORS and CSRF settings leave two ways in from a web page: a name that resolves to
    loopback, and WebSockets. This closes both.
    """
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(final=True)

    async def same_origin_only(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        is_ours = headers.get("origin") in (None, f"http://{headers.get('host')}")
        reply = app if is_ours else PlainTextResponse("Other sites are refused.", 403)
        await reply(scope, receive, send)

    uvicorn.run(
        TrustedHostMiddleware(same_origin_only, [HOST, "localhost"]),
        host=HOST,
        port=int(sys.argv[1]),
        lifespan="on",
        log_level="warning",
        timeout_graceful_shutdown=2,
    )


def worker() -> None:
    """Run the pool's worker. Unlike `prefect worker start`, it looks nothing up on the internet."""
    from prefect.workers.process import ProcessWorker

    asyncio.run(ProcessWorker(POOL, name=POOL, create_pool_if_not_found=False).start())


def run() -> None:
    """Run one deployment's flow. Its page shows our errors once each, without a traceback."""
    shown: set[str] = set()

    def shorten(record: logging.LogRecord) -> bool:
        if not (record.exc_info and isinstance(error := record.exc_info[1], MarklearnError)):
            return True
        if record.name != "prefect.flow_runs" or str(error) in shown:
            return False
        shown.add(str(error))
        record.msg, record.args, record.exc_info = str(error), (), None
        return True

    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(shorten)
    mark = end_children_with_this_process()
    try:
        runpy.run_module("prefect.engine", run_name="__main__")
    except BaseException:
        # When a run is cancelled, DVC leaves its stage running.
        end_marked(mark)
        raise


if __name__ == "__main__":
    # Popped, since Prefect's engine would read it as a run's id.
    {"server": server, "worker": worker, "run": run}[sys.argv.pop(1)]()
