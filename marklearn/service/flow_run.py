"""`python -m marklearn.service.flow_run`: one run of a deployment, as the worker starts it."""

import logging
import runpy
from contextlib import suppress

import psutil

from marklearn.errors import MarklearnError
from marklearn.runtime.children import end_children_with_this_process

_shown: set[str] = set()


def _shorten_our_failures(record: logging.LogRecord) -> bool:
    """The page gets their message once, as the flow's error, and no traceback."""
    if not (record.exc_info and isinstance(error := record.exc_info[1], MarklearnError)):
        return True
    if record.name != "prefect.flow_runs" or str(error) in _shown:
        return False
    _shown.add(str(error))
    record.msg, record.args, record.exc_info = str(error), (), None
    return True


if __name__ == "__main__":
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_shorten_our_failures)
    end_children_with_this_process()
    try:
        runpy.run_module("prefect.engine", run_name="__main__")
    except BaseException:
        # When a run is cancelled, DVC leaves its stage running.
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        raise
