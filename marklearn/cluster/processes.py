"""A cluster of this machine's processes, which only the process that started it can use."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec

import dask
from distributed import Nanny, Scheduler, Security, SpecCluster
from joblib import cpu_count

from marklearn.cluster.worker import ONE_THREAD

_LOOPBACK = "127.0.0.1"
_CONFIG = {
    # No pages, and nothing that only serves them.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.diagnostics.nvml": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "1s",
    # Dask's default also makes malloc give memory back at once, which slows training.
    "distributed.nanny.pre-spawn-environ": ONE_THREAD,
}
# Dask sets these in the driver's own environment, where later stages would inherit them.
_TOUCHED = (*ONE_THREAD, "PYTHONHASHSEED", "__DASK_PARENT_PID")


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(index) for index in range(count)]


def environments(workers: int | None, gpus: Sequence[str]) -> list[dict[str, str]]:
    """One for each worker. More workers than GPUs share them in turn."""
    if not gpus:
        return [{} for _ in range(workers or cpu_count())]
    return [{"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} for i in range(workers or len(gpus))]


@contextmanager
def local_processes(environments: Sequence[dict[str, str]]) -> Iterator[SpecCluster]:
    """A worker is restarted if it dies, and ends when this process does, however that ends."""
    # Whoever can reach a Dask port can run code, so each asks for a certificate made just now.
    security = Security.temporary()
    common = {
        "host": _LOOPBACK,
        "protocol": "tls://",
        "security": security,
        "dashboard": False,
        "dashboard_address": f"{_LOOPBACK}:0",
    }
    # With no memory limit nothing is spilled, which would write pickles.
    worker = common | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    with (
        _environment_kept(),
        _main_script_hidden(),
        dask.config.set(_CONFIG),
        SpecCluster(
            scheduler={"cls": Scheduler, "options": common | {"port": 0}},
            workers={
                number: {"cls": Nanny, "options": worker | {"env": environment}}
                for number, environment in enumerate(environments)
            },
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _environment_kept() -> Iterator[None]:
    before = {name: os.environ.get(name) for name in _TOUCHED}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Or each new process would run the user's script again, and wait for the study's lock."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = main.__spec__, ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
