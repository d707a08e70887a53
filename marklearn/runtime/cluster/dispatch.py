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


def _unnamed(item: object) -> str:
    return "a part of the work"


class Workers:
    """Runs `function(shared, item)` on workers. If one dies, its item runs on another."""

    def __init__(self, client: Client, plugin: str) -> None:
        self._client, self._plugin = client, plugin

    def map(
        self,
        function: Callable[[Any, _Item], _Result],
        items: Iterable[_Item],
        name: Callable[[_Item], str] = _unnamed,
    ) -> Iterator[_Result]:
        """Yield the results in the order of the items, which are read only a little ahead."""
        early: dict[int, _Result] = {}
        following = 0
        for number, _, result in self._run(function, items, name, early.__len__):
            early[number] = result
            while following in early:
                yield early.pop(following)
                following += 1

    def as_completed(
        self,
        function: Callable[[Any, _Item], _Result],
        items: Iterable[_Item],
        name: Callable[[_Item], str] = _unnamed,
    ) -> Iterator[tuple[_Item, _Result]]:
        for _, item, result in self._run(function, items, name, lambda: 0):
            yield item, result

    def _run(
        self,
        function: Callable[[Any, _Item], _Result],
        items: Iterable[_Item],
        name: Callable[[_Item], str],
        held_back: Callable[[], int],
    ) -> Iterator[tuple[int, _Item, _Result]]:
        client, waiting = self._client, enumerate(items)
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
                        future = client.submit(call, key=f"work-{uuid4().hex}")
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


def _outcome(future: Future, name: str) -> tuple[Any] | None:
    """Return (result,), or None if its worker died and Dask is computing it again."""
    try:
        with connection_explained(future.client):
            try:
                return (future.result(timeout=_SECONDS_WITHOUT_WORKERS),)
            except TimeoutError:
                return None
    except KilledWorker as error:
        raise MarklearnError(
            f"{name}: {error.allowed_failures + 1} workers died while they ran it, perhaps short "
            "of memory. Use fewer workers a machine. What had finished is kept."
        ) from None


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
