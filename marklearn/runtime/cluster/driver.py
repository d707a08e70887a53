"""The driver's side: starting or reaching a cluster, and giving its workers what all items need."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, Nanny, Scheduler, Security, SpecCluster
from distributed.versions import VersionMismatchWarning
from joblib import cpu_count

from marklearn.errors import InputError, MarklearnError
from marklearn.files import cache_folder
from marklearn.runtime.cluster import worker
from marklearn.runtime.cluster.dispatch import Workers, connection_explained, wait_for_workers
from marklearn.runtime.cluster.shipped_path import ShippedPath
from marklearn.runtime.cluster.worker import ONE_THREAD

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
_CONNECT_SECONDS = 20
_PLUGIN = "marklearn"


def visible_gpus() -> list[str]:
    """Return the GPUs' names for CUDA_VISIBLE_DEVICES."""
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(index) for index in range(count)]


def environments(workers: int | None, gpus: Sequence[str]) -> list[dict[str, str]]:
    """Return each worker's environment. More workers than GPUs share them in turn."""
    if not gpus:
        return [{} for _ in range(workers or cpu_count())]
    return [{"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} for i in range(workers or len(gpus))]


@contextmanager
def local_processes(environments: Sequence[dict[str, str]]) -> Iterator[SpecCluster]:
    """Start workers that are restarted if they die, and end when this process does."""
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
        # Workers import from their scratch folder, which in /tmp another account could own.
        dask.config.set(_CONFIG | {"temporary-directory": str(cache_folder())}),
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
    """Keep new processes from running the user's script again, and waiting for its lock."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = main.__spec__, ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


class Cluster:
    def __init__(self, client: Client, is_local: bool) -> None:
        self._client, self._is_local = client, is_local
        self.size = wait_for_workers(client)

    def carry(self, path: Path) -> ShippedPath:
        """Wrap a path so that workers can read it, as an argument of `sharing`."""
        path = path.resolve()
        return ShippedPath(path) if self._is_local else ShippedPath.packed(path)

    @contextmanager
    def sharing(self, load: Callable[..., Any], *arguments: Any) -> Iterator[Workers]:
        """Each worker calls `load` once, and passes what it returns along with every item."""
        client = self._client
        code = None if self._is_local else worker.installed()
        name = f"{_PLUGIN} {client.id} {uuid4().hex}"
        try:
            with connection_explained(client):
                if code:
                    self._check_workers(code)
                    self._drop_leftovers()
                client.register_plugin(worker.Shared(partial(load, *arguments), code), name)
            yield Workers(client, name)
        finally:
            if client.status == "running":
                with suppress(OSError, ValueError):
                    client.unregister_worker_plugin(name)

    def _check_workers(self, code: dict[str, str]) -> None:
        """Check that every worker runs this code, before any text is sent."""
        try:
            self._client.run(worker.check_code, code)
        except (ImportError, AttributeError) as error:
            raise MarklearnError(
                f"a worker cannot run this marklearn ({error}). Install marklearn "
                f"{code['marklearn']} on the scheduler and the workers, and restart them."
            ) from None

    def _drop_leftovers(self) -> None:
        """Remove the documents that a killed driver left in the cluster's memory."""
        client = self._client
        names, clients = client.run_on_scheduler(
            lambda dask_scheduler: (list(dask_scheduler.worker_plugins), [*dask_scheduler.clients])
        )
        for name in names:
            if name.startswith(f"{_PLUGIN} ") and name.split()[1] not in clients:
                with suppress(ValueError):
                    client.unregister_worker_plugin(name)


@contextmanager
def local(workers: int | None, gpus: bool) -> Iterator[Cluster]:
    wanted = environments(workers, visible_gpus() if gpus else [])
    with _quiet(), ExitStack() as stack:
        try:
            processes = stack.enter_context(local_processes(wanted))
        except RuntimeError as error:
            raise MarklearnError(
                f"the worker processes did not start ({error.__cause__ or error}). Ask for fewer."
            ) from None
        yield Cluster(stack.enter_context(Client(processes, set_as_default=False)), is_local=True)


@contextmanager
def remote(address: str) -> Iterator[Cluster]:
    with _quiet():
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except OSError:
            raise MarklearnError(
                f"{address}: no Dask scheduler answers there. Start one with `dask scheduler`, "
                "or name no cluster, to use this machine."
            ) from None
        except (TypeError, RuntimeError) as error:
            raise InputError(f"{address}: Dask cannot connect ({error}).") from None
        with client:
            yield Cluster(client, is_local=False)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Dask, which logs a traceback for failures that have our own message."""
    logger = logging.getLogger("distributed")
    level = logger.level
    try:
        logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            yield
    finally:
        logger.setLevel(level)
