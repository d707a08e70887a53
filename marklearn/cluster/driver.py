"""The driver's side: reaching a cluster, and giving its workers what all items need."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from distributed.versions import VersionMismatchWarning
from prefect_dask import DaskTaskRunner

from marklearn.cluster import worker
from marklearn.cluster.carried import Carried
from marklearn.cluster.processes import environments, local_processes, visible_gpus
from marklearn.cluster.workers import Workers, connection_explained, wait_for_workers
from marklearn.errors import InputError, MarklearnError

_CONNECT_SECONDS = 20
_PLUGIN = "marklearn"


class Cluster:
    def __init__(self, runner: DaskTaskRunner, is_local: bool) -> None:
        self._runner, self._is_local = runner, is_local
        self.size = wait_for_workers(runner.client)

    def carry(self, path: Path) -> Carried:
        """For an argument of `sharing`."""
        path = path.resolve()
        return Carried(path) if self._is_local else Carried.packed(path)

    @contextmanager
    def sharing(self, load: Callable[..., Any], *arguments: Any) -> Iterator[Workers]:
        """Each worker calls `load` once, and passes what it returns along with every item."""
        client = self._runner.client
        code = None if self._is_local else worker.installed()
        name = f"{_PLUGIN} {client.id} {uuid4().hex}"
        try:
            with connection_explained(client):
                if code:
                    self._check_workers(code)
                    self._drop_leftovers()
                client.register_plugin(worker.Shared(partial(load, *arguments), code), name)
            yield Workers(self._runner, name, self._is_local)
        finally:
            if client.status == "running":
                with suppress(OSError, ValueError):
                    client.unregister_worker_plugin(name)

    def _check_workers(self, code: dict[str, str]) -> None:
        """All of them, before any text is sent."""
        try:
            self._runner.client.run(worker.check_code, code)
        except (ImportError, AttributeError) as error:
            raise MarklearnError(
                f"a worker cannot run this marklearn ({error}). Install marklearn "
                f"{code['marklearn']} on the scheduler and the workers, and restart them."
            ) from None

    def _drop_leftovers(self) -> None:
        """A driver that was killed leaves its documents in the cluster's memory."""
        client = self._runner.client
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
        yield Cluster(stack.enter_context(DaskTaskRunner(cluster=processes)), is_local=True)


@contextmanager
def remote(address: str) -> Iterator[Cluster]:
    options = {"timeout": _CONNECT_SECONDS}
    with _quiet(), DaskTaskRunner(address=address, client_kwargs=options) as runner:
        try:
            runner.client  # noqa: B018 (it connects on first use)
        except OSError:
            raise MarklearnError(
                f"{address}: no Dask scheduler answers there. Start one with `dask scheduler`, "
                "or name no cluster, to use this machine."
            ) from None
        except (TypeError, RuntimeError) as error:
            raise InputError(f"{address}: Dask cannot connect ({error}).") from None
        yield Cluster(runner, is_local=False)


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for every failure, and ours come with their own message."""
    loggers = [logging.getLogger(name) for name in ("distributed", "prefect.task_runner")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
