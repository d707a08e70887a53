"""What runs in a worker's process."""

import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

from distributed import WorkerPlugin, get_worker

from marklearn.errors import MarklearnError, system_errors_explained
from marklearn.files import json_digest
from marklearn.learners import single_threaded
from marklearn.version import LIBRARY, __version__

# Results depend on the number of threads, so a worker has one, as a serial run's cell has.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_ENGINES = ("numpy", "scikit-learn", "scipy", "torch", "transformers")
# Fine-tuning seeds torch's global generator, so a worker with more threads must not use them.
_ONE_AT_A_TIME = threading.Lock()


def installed() -> dict[str, str]:
    """Return the versions that results depend on. CPU and CUDA builds count as the same."""
    sources = {
        path.relative_to(LIBRARY).as_posix(): path.read_text(encoding="utf-8")
        for path in LIBRARY.rglob("*.py")
        # The wheel has these, and a checkout has them elsewhere.
        if "template" not in path.relative_to(LIBRARY).parts
    }
    return {
        "marklearn": f"{__version__} ({json_digest(sources)[:12]})",
        "Python": "{}.{}".format(*sys.version_info),
    } | {name: version(name).partition("+")[0] for name in _ENGINES}


# A worker that outlives an upgrade goes on running the modules that it has imported.
_first_installed = cache(installed)


def check_code(wanted: dict[str, str]) -> None:
    for found in (_first_installed(), installed()):
        for name in wanted:
            if found.get(name) != wanted[name]:
                raise MarklearnError(
                    f"a worker on {socket.gethostname()} runs {name} {found.get(name)}, and this "
                    f"is {name} {wanted[name]}, so their results could differ. Install the same "
                    "on both, and restart the workers."
                )


class Shared(WorkerPlugin):
    """The value that all items need. The scheduler sends it to each worker as that joins."""

    def __init__(self, load: Callable[[], Any], code: dict[str, str] | None) -> None:
        # Left packed until the code is checked, and until no heartbeat has to wait for it.
        self._packed, self._code = pickle.dumps(load), code

    @cached_property
    def value(self) -> Any:
        if self._code:
            check_code(self._code)
        os.environ.update(ONE_THREAD)
        # Kept, since a carried file lasts only as long as its argument does.
        self._load = pickle.loads(self._packed)
        value = self._load()
        single_threaded()
        self._packed = b""
        return value


def perform(plugin: str, function: Callable[[Any, Any], Any], item: Any, name: str) -> Any:
    try:
        with _ONE_AT_A_TIME, system_errors_explained():
            shared: Any = get_worker().plugins[plugin]
            return function(shared.value, item)
    except MarklearnError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise MarklearnError(
            f"{name} failed on a worker on {socket.gethostname()} "
            f"({type(error).__name__}: {cause}). What had finished is kept."
        ) from None
