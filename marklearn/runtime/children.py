"""Ending child processes, found by an environment variable that all descendants inherit.

Unlike a walk of the process tree, this also finds those whose parent has died.
"""

import atexit
import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from functools import cache

import psutil


def new_mark() -> str:
    """Return a unique name for an environment variable."""
    return f"_MARKLEARN_RUN_{uuid.uuid4().hex.upper()}"


@cache
def end_children_with_this_process() -> str:
    """Have later children killed if this process is killed, and return their mark."""
    mark = new_mark()
    # The watcher's input closes when this process ends, however it ends.
    watcher = subprocess.Popen(
        # -P: a study folder's own files must not stand in for modules.
        [sys.executable, "-P", "-m", __name__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.environ[mark] = "1"
    atexit.register(watcher.communicate, b"ended in order")
    return mark


def end_marked(mark: str, grace_seconds: float = 0) -> None:
    """Ask the marked processes to stop, and kill those that outlast the grace period."""
    asked: set[psutil.Process] = set()
    deadline = time.monotonic() + grace_seconds
    while True:
        try:
            # A zombie has no environment, and so counts as ended.
            found = psutil.process_iter(["environ"], ad_value={})
            alive = {p for p in found if mark in (p.info["environ"] or ()) and p.pid != os.getpid()}
            if not alive:
                return
            is_late = time.monotonic() >= deadline
            for process in alive if is_late else alive - asked:
                with suppress(psutil.NoSuchProcess):
                    (process.kill if is_late else process.terminate)()
            asked |= alive
            time.sleep(0.1)
        except KeyboardInterrupt:
            # A second Ctrl-C cuts the wait short.
            deadline = 0


if __name__ == "__main__" and not sys.stdin.buffer.read():
    end_marked(sys.argv[1])
