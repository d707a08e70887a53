"""Two worker processes on a real Dask scheduler, against one single-threaded worker.

Both train the same cells of the `paper` preset. The time runs from connecting until the last cell
is stored, so it holds sending the data. As on a standing cluster, the workers have already
imported what they need.
"""

import argparse
import logging
import os
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import SubprocessCluster

from marklearn.errors import exit_on_failure
from marklearn.files import write_text
from marklearn.runtime.cluster import open_cluster
from marklearn.runtime.cluster.worker import ONE_THREAD
from marklearn.study import steps
from marklearn.study.execution.distributed import train_on
from marklearn.study.execution.grid import Grid
from marklearn.study.results import CellResult
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.scaffold import create_study
from marklearn.study.yaml_files import changed
from marklearn.terminal import table

TARGET = 1.6


def encoded_grid(folder: Path, dataset: str, encoder: str | None, changes: dict[str, Any]) -> Grid:
    create_study(folder, "paper", encoder)
    changes["fetch.datasets"] = {dataset: f"marklearn/datasets/{dataset}.toml"}
    write_text(folder / "params.yaml", changed(folder / "params.yaml", changes))
    study = Study.open(folder)
    for step in (steps.fetch, steps.merge, steps.split, steps.encode):
        step(study, dataset)
    return Grid(study, dataset)


def timed(grid: Grid, workers: int, scratch: Path) -> tuple[float, list[CellResult | None]]:
    """Seed 0 is timed, and the other seeds' smallest cells warm the workers."""
    cells = [cell for cell in grid.cells if cell.seed == 0]
    warming = [cell for cell in grid.cells if cell.seed and cell.budget == grid.plan.budgets[0]]
    shutil.rmtree(grid.store.folder, ignore_errors=True)
    with SubprocessCluster(
        n_workers=workers,
        threads_per_worker=1,
        dashboard_address=None,  # type: ignore[arg-type]
        silence_logs=logging.ERROR,
        scheduler_kwargs={"scheduler_file": str(scratch / f"scheduler-{workers}.json")},
        worker_kwargs={"memory_limit": 0, "dashboard": False},
    ) as scheduler:
        scheduler.wait_for_workers(workers)
        for each in (warming, cells):
            began = time.monotonic()
            with open_cluster(scheduler.scheduler_address) as cluster:
                train_on(cluster, grid, each)
            seconds = time.monotonic() - began
    return seconds, [grid.store.get(cell) for cell in cells]


def main(scratch: Path, options: argparse.Namespace) -> None:
    changes = {"train.budgets": options.budgets, "train.seeds": [0, 1, 2]}
    changes |= {"train.methods": options.methods} if options.methods else {}
    grid = encoded_grid(scratch / "study", options.dataset, options.encoder, changes)
    os.environ.update(ONE_THREAD)
    (one, expected), (two, results) = (timed(grid, workers, scratch) for workers in (1, 2))
    rows = [[1, len(expected), f"{one:.1f}"], [2, len(results), f"{two:.1f}"]]
    print(table(["Workers", "Cells", "Seconds"], rows))
    if results != expected or None in results:
        raise SystemExit("The results differ.")
    print(f"Two workers are {one / two:.2f} times as fast as one, with equal results.")
    if one / two < TARGET:
        raise SystemExit(f"The target is {TARGET}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="asrs")
    parser.add_argument("--encoder")
    parser.add_argument("--methods", nargs="+", help="By default all.")
    parser.add_argument("--budgets", nargs="+", type=int, default=list(range(10, 311, 50)))
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args())
