"""What the tests give Dask workers to run."""

import os
import signal
import time
from pathlib import Path

import numpy  # noqa: F401 (for its thread pool)
from distributed import get_worker
from threadpoolctl import threadpool_info


def noted_load(log):
    logged(log, os.getpid())


def logged(log, item):
    with log.open("a") as file:
        file.write(f"{item}\n")
    time.sleep(0.1)
    return item


def die_once(log, item):
    if logged(log, item) == 7 and log.read_text().split().count("7") == 1:
        # Midway, when the driver has long had this worker's last result.
        time.sleep(3)
        fail(log, None)
    return item


def fail(shared, error):
    if error is None:
        os.kill(os.getpid(), signal.SIGKILL)
    raise error


def where(shared, item):
    time.sleep(0.2 if item % 3 == 0 else 0.05)
    return {
        "item": item,
        "folder": Path.cwd().name,
        "gpu": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "threads": max(each["num_threads"] for each in threadpool_info()),
        "spills": not isinstance(get_worker().data, dict),
    }


def on_gpu(shared, item):
    import torch

    time.sleep(1)
    total = int(torch.arange(4, device="cuda").sum())
    return str(torch.cuda.get_device_properties(0).uuid), torch.cuda.device_count(), total
