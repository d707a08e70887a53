"""Choosing where a transformer runs."""

from marklearn.errors import InputError


def pick_device(wanted: str) -> str:
    import torch

    available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return next(name for name, present in available.items() if present)
    if not available.get(wanted):
        raise InputError(f'the device "{wanted}" is not available here. Use "auto" or "cpu".')
    return wanted
