"""Ending a run's child processes when the run is killed, and so cannot end them itself."""

import atexit
import os
import subprocess
import sys
import uuid
from contextlib import suppress
from functools import cache

# Every descendant inherits it, even one whose own parent has gone.
_VARIABLE = "_MARKLEARN_RUN"


@cache
def end_children_with_this_process() -> None:
    """Start a watcher, whose input closes when this process ends. Call it before any child."""
    mark = uuid.uuid4().hex
    watcher = subprocess.Popen(
        # -P, since a study folder's `marklearn` may be a link to another library.
        [sys.executable, "-P", "-m", __name__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if name != _VARIABLE},
        start_new_session=True,
    )
    os.environ[_VARIABLE] = mark
    atexit.register(watcher.communicate, b"ended in order")


def _kill_marked(mark: str) -> bool:
    """Whether there was any."""
    import psutil

    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_VARIABLE) == mark:
                process.kill()
                found = True
    return found


if __name__ == "__main__" and not sys.stdin.buffer.read():
    # Again, for those that were being started meanwhile.
    while _kill_marked(sys.argv[1]):
        pass
