"""Where a transformer runs, and the memory that it takes there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from marklearn.errors import InputError, MarklearnError

# How the allocators of CUDA and MPS, and of the CPU, word it.
_EXHAUSTION = ("out of memory", "can't allocate memory", "not enough memory")


def pick_device(wanted: str) -> str:
    import torch

    available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return next(name for name, present in available.items() if present)
    if not available.get(wanted):
        raise InputError(f'the device "{wanted}" is not available here. Use "auto" or "cpu".')
    return wanted


def peak_memory_mb(device: str, reset: bool = False) -> float:
    """CUDA counts from the last reset, the CPU from the process's start, and MPS only now."""
    import torch

    if device == "cuda":
        if reset:
            torch.cuda.reset_peak_memory_stats()
        return torch.cuda.max_memory_allocated() / 1e6
    if device == "mps":
        return torch.mps.driver_allocated_memory() / 1e6
    if sys.platform == "win32":
        return 0.0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


@contextmanager
def memory_explained(remedy: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or any(each in str(error) for each in _EXHAUSTION):
            raise MarklearnError(f"the device ran out of memory. {remedy}") from error
        raise
