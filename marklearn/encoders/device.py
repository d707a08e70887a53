"""Where a transformer runs, and the memory that it takes there."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

from marklearn.errors import InputError, MarklearnError

# How the allocators of CUDA and MPS, and of the CPU, word it.
_EXHAUSTION = ("out of memory", "can't allocate memory", "not enough memory")
# Those of NVIDIA's drivers, of its Jetson boards, of AMD's ROCm, and of WSL.
_GPU_NODES = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")


def pick_device(wanted: str) -> str:
    """Return the device of a model that needs no torch. On a Mac it takes the GPU only if told."""
    if wanted == "auto" and (sys.platform == "darwin" or find_spec("torch") is None):
        return "cpu"
    return torch_device(wanted)


def torch_device(wanted: str) -> str:
    """Return the device of a model that runs on torch."""
    if wanted == "cpu" or (wanted == "auto" and not _may_have_gpu()):
        return "cpu"
    import torch

    available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return next(name for name, present in available.items() if present)
    if not available.get(wanted):
        raise InputError(f'the device "{wanted}" is not available here. Use "auto" or "cpu".')
    return wanted


def _may_have_gpu() -> bool:
    """Whether to ask torch, which takes seconds to import."""
    if sys.platform == "linux":
        return any(Path(node).exists() for node in _GPU_NODES)
    return sys.platform != "win32" or find_library("nvcuda") is not None


def has_bfloat16(device: str) -> bool:
    """Return whether the hardware multiplies in bfloat16. Emulating it is slower than float32."""
    import torch

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Processors with AMX have these instructions too.
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def cpu_threads() -> int:
    """As many as OMP_NUM_THREADS allows, or else one for each core that this process may use."""
    given = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if given.isdecimal() and int(given):
        return int(given)
    # It knows of affinity and of a container's quota.
    from joblib import cpu_count

    return cpu_count(only_physical_cores=True)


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
def repeatable(device: str) -> Iterator[None]:
    """CUDA kernels that add in a fixed order. It must enclose the backward pass too."""
    if device != "cuda":
        yield
        return
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils import deterministic

    # Older versions of torch refuse a repeatable matrix product without it.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    filled = deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.use_deterministic_algorithms(True)
    # Filling would cost a kernel for each new tensor.
    deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    # Not cuDNN's attention: it plans anew for each shape of batch, which takes several steps' time.
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    try:
        with sdpa_kernel(backends):
            yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)
        deterministic.fill_uninitialized_memory = filled  # type: ignore[attr-defined]


@contextmanager
def memory_explained(remedy: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or any(each in str(error) for each in _EXHAUSTION):
            raise MarklearnError(f"the device ran out of memory. {remedy}") from error
        raise
