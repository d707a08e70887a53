"""Work spread over Dask workers, which need share no disk with us."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from marklearn.errors import InputError
from marklearn.runtime.cluster.shipped_path import ShippedPath

if TYPE_CHECKING:
    from marklearn.runtime.cluster.driver import Cluster

__all__ = ["ShippedPath", "check_options", "open_cluster"]

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:.]+\]):(?P<port>\d{1,5})")


def check_options(address: str | None, workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Ask for 1 or more.")
    if address is None:
        return
    if workers is not None:
        raise InputError("a running cluster has its own workers. Give a cluster or a number.")
    if not (found := _ADDRESS.fullmatch(address)) or not 0 < int(found["port"]) < 2**16:
        raise InputError(
            f'"{address}" is not the address of a Dask scheduler. Write it as tcp://HOST:PORT.'
        )


@contextmanager
def open_cluster(
    address: str | None = None, workers: int | None = None, gpus: bool = False
) -> Iterator["Cluster"]:
    """Connect to `address`, or start local workers: one a core, or with `gpus` one a GPU."""
    check_options(address, workers)
    # Imported here, since Dask takes seconds.
    from marklearn.runtime.cluster import driver

    with driver.remote(address) if address else driver.local(workers, gpus) as cluster:
        yield cluster
