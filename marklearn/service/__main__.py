"""The service's processes: `python -m marklearn.service server PORT`, `worker` and `run`."""

import asyncio
import logging
import runpy
import sys

from marklearn.errors import MarklearnError
from marklearn.runtime.access import serve_to_this_site
from marklearn.runtime.children import end_children_with_this_process, end_marked
from marklearn.service import POOL


def server() -> None:
    """Run Prefect's server. Whoever can call its API can run code."""
    from prefect.server.api.server import create_app

    serve_to_this_site(create_app(final=True), int(sys.argv[1]))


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
