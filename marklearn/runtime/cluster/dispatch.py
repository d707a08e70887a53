"""Handing items to a cluster's workers, and taking each result as it arrives."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from uuid import uuid4

from distributed import Client, Future, KilledWorker
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.states import State
from prefect_dask import DaskTaskRunner

from marklearn.errors import MarklearnError
from marklearn.runtime.cluster.worker import perform
from marklearn.terminal import note

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# One runs and one waits, so that a worker is not idle while the driver stores a result.
_ITEMS_A_WORKER = 2
# Results that may wait for an earlier one, which bounds the driver's memory.
_EARLY_RESULTS_A_WORKER = 4
_SECONDS_WITHOUT_WORKERS = 60
_SECONDS_BETWEEN_COUNTS = 2


@task(cache_policy=NO_CACHE, persist_result=False)
def work(call: Callable[[], Any]) -> Any:
    return call()


def _unnamed(item: object) -> str:
    return "a part of the work"


class Workers:
    """Runs `function(shared, item)` on workers. If one dies, its item runs on another."""

    def __init__(self, runner: DaskTaskRunner, plugin: str, is_local: bool) -> None:
        self._runner, self._plugin, self._is_local = runner, plugin, is_local

    def map(
        self,
        function: Callable[[Any, _Item], _Result],
        items: Iterable[_Item],
        name: Callable[[_Item], str] = _unnamed,
        recorded: bool = False,
    ) -> Iterator[_Result]:
        """Yield the results in the order of the items, which are read only a little ahead."""
        early: dict[int, _Result] = {}
        following = 0
        for number, _, result in self._run(function, items, name, recorded, early.__len__):
            early[number] = result
            while following in early:
                yield early.pop(following)
                following += 1

    def as_completed(
        self,
        function: Callable[[Any, _Item], _Result],
        items: Iterable[_Item],
        name: Callable[[_Item], str] = _unnamed,
        recorded: bool = False,
    ) -> Iterator[tuple[_Item, _Result]]:
        for _, item, result in self._run(function, items, name, recorded, lambda: 0):
            yield item, result

    def _run(
        self,
        function: Callable[[Any, _Item], _Result],
        items: Iterable[_Item],
        name: Callable[[_Item], str],
        recorded: bool,
        held_back: Callable[[], int],
    ) -> Iterator[tuple[int, _Item, _Result]]:
        client, waiting = self._runner.client, enumerate(items)
        # Dask cancels a future that is dropped from here.
        running: dict[Future, tuple[int, _Item]] = {}
        done: SimpleQueue[Future] = SimpleQueue()
        size, counted_at = wait_for_workers(client), time.monotonic()
        while True:
            if time.monotonic() - counted_at > _SECONDS_BETWEEN_COUNTS:
                size, counted_at = wait_for_workers(client), time.monotonic()
            if not running or held_back() < size * _EARLY_RESULTS_A_WORKER:
                for number, item in islice(waiting, max(0, size * _ITEMS_A_WORKER - len(running))):
                    call = partial(perform, self._plugin, function, item, name(item))
                    with connection_explained(client):
                        future = self._submit(call, name(item), recorded)
                    running[future] = number, item
                    future.add_done_callback(done.put)
            if not running:
                return
            try:
                future = done.get(timeout=_SECONDS_BETWEEN_COUNTS)
            except Empty:
                continue
            number, item = running[future]
            if (outcome := _outcome(future, name(item))) is not None:
                del running[future]
                yield number, item, outcome[0]
            else:
                future.add_done_callback(done.put)

    def _submit(self, call: Callable[[], Any], name: str, recorded: bool) -> Future:
        flow = FlowRunContext.get()
        if not (recorded and flow and self._is_local):
            return self._runner.client.submit(call, key=f"work-{uuid4().hex}")
        # Without it, each worker would start a temporary server of its own.
        with temporary_settings({PREFECT_API_URL: str(flow.client.api_url)}):
            named = work.with_options(task_run_name=name.replace("{", "{{").replace("}", "}}"))
            return self._runner.submit(named, {"call": call}).wrapped_future


def _outcome(future: Future, name: str) -> tuple[Any] | None:
    """Return (result,), or None if its worker died and Dask is computing it again."""
    try:
        with connection_explained(future.client):
            try:
                result = future.result(timeout=_SECONDS_WITHOUT_WORKERS)
            except TimeoutError:
                return None
    except KilledWorker as error:
        raise MarklearnError(
            f"{name}: {error.allowed_failures + 1} workers died while they ran it, perhaps short "
            "of memory. Use fewer workers a machine. What had finished is kept."
        ) from None
    return (result.result() if isinstance(result, State) else result,)


def wait_for_workers(client: Client) -> int:
    """Wait until there is a worker, and return how many there are."""
    deadline, has_said = time.monotonic() + _SECONDS_WITHOUT_WORKERS, False
    while True:
        with connection_explained(client):
            if count := len(client.nthreads()):
                return count
            address = client.scheduler.address
        if time.monotonic() > deadline:
            raise MarklearnError(
                f"{address}: the Dask scheduler has no workers. Start some with `dask worker "
                f"{address} --nthreads 1`, and run the command again."
            )
        if not has_said:
            note(f"Waiting up to {_SECONDS_WITHOUT_WORKERS} s for a Dask worker.")
            has_said = True
        time.sleep(0.2)


@contextmanager
def connection_explained(client: Client) -> Iterator[None]:
    lost = MarklearnError(
        "the connection to the Dask scheduler was lost. What had finished is kept: see that the "
        "scheduler is running, and run the command again."
    )
    if client.status != "running":
        raise lost
    try:
        yield
    except Exception as error:
        # A client that is reconnecting fails in many ways.
        if isinstance(error, OSError | CancelledError) or client.status != "running":
            raise lost from None
        raise
