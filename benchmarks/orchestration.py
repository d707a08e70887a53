"""What DVC, Prefect, Dask and MLflow add to a study, and how its time grows with the seeds.

`overhead` runs `marklearn study` once, and sets its wall time against a bare loop that loses
nothing: the CPU time that this run's cells took, shared evenly by the cores, plus the other stages'
own work, timed in this process. `--two-pass` also runs such a loop, and checks its results.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, redirect_stdout
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import cpu_count

from marklearn.errors import InputError, exit_on_failure
from marklearn.files import write_text
from marklearn.runtime.cluster.worker import ONE_THREAD
from marklearn.study import steps
from marklearn.study.execution.grid import Grid
from marklearn.study.execution.runner import Job, Trainer
from marklearn.study.execution.store import CellStore, Cost
from marklearn.study.results import Cell, CellResult, Results
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.scaffold import create_study
from marklearn.study.yaml_files import changed
from marklearn.terminal import note, table

MOST_OVERHEAD, MOST_GROWTH = 0.15, 11
PREPARING = (steps.fetch, steps.merge, steps.split, steps.encode)


def run_study(folder: Path) -> dict[str, float]:
    """Wall seconds by kind of Prefect task. The rest of the command's is "start and end"."""
    elsewhere = ("PREFECT_API_URL", "PREFECT_HOME", "MLFLOW_TRACKING_URI")
    environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
    command = [sys.executable, "-m", "marklearn", "study", str(folder)]
    began = time.monotonic()
    if subprocess.run(command, env=environment, stdout=sys.stderr).returncode:
        raise SystemExit("marklearn study failed.")
    whole = time.monotonic() - began
    note(f"marklearn study took {whole:.1f} s.")
    check_tracked(Study.open(folder))
    query = """
        SELECT name, 86400 * (julianday(end_time) - julianday(start_time))
        FROM task_run WHERE end_time IS NOT NULL ORDER BY start_time
    """
    parts: dict[str, float] = defaultdict(float)
    with closing(sqlite3.connect(folder / ".marklearn" / "prefect" / "prefect.db")) as database:
        for name, seconds in database.execute(query):
            parts[name.rpartition("-")[0].partition("@")[0]] += seconds
    parts["start and end"] = whole - sum(parts.values())
    return parts


def _results(study: Study) -> list[Results]:
    return [Results.read(study.output("train", dataset)) for dataset in study.datasets]


def check_tracked(study: Study) -> None:
    """A study only warns when MLflow fails, and would then seem cheaper than it is."""
    curves = {(r.dataset, cell.method, cell.seed) for r in _results(study) for cell in r.cells}
    with closing(sqlite3.connect(study.root / "mlflow.db")) as database:
        (runs,) = database.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone()
    if runs < len(curves):
        raise SystemExit(f"MLflow has {runs} of {len(curves)} runs, so the time is too low.")


def cell_costs(study: Study) -> list[Cost]:
    """By the keys that the run recorded, since the library may have been edited meanwhile."""
    costs = (
        CellStore(study.state / "cells", results.keys).cost(cell)
        for results in _results(study)
        for cell in [*results.cells, *results.experiments]
    )
    return [cost for cost in costs if cost]


def seconds_of(step: Callable[[Study, str], None], study: Study) -> float:
    began = time.monotonic()
    for dataset in study.datasets:
        step(study, dataset)
    return time.monotonic() - began


@cache
def _trainer(folder: Path, dataset: str) -> Trainer:
    return Grid(Study.open(folder), dataset).runner().trainer


def _bare_cell(folder: Path, dataset: str, cell: Cell) -> CellResult:
    return _trainer(folder, dataset).train(Job(cell, ()))[0]


def bare_loop(grids: list[Grid]) -> float:
    """The same cells on every core, with nothing stored or logged."""
    work = [(grid, cell) for grid in grids for cell in grid.cells]
    os.environ.update(ONE_THREAD)
    began = time.monotonic()
    with ProcessPoolExecutor(cpu_count(), get_context("spawn")) as pool:
        futures = [pool.submit(_bare_cell, g.study.root, g.dataset, cell) for g, cell in work]
    seconds = time.monotonic() - began
    if [future.result() for future in futures] != [grid.store.get(cell) for grid, cell in work]:
        raise SystemExit("The bare loop's results differ from the study's.")
    return seconds


def overhead(folder: Path, scratch: Path, two_pass: bool) -> bool:
    study = Study.open(folder)
    if study.state.exists() or (folder / "outputs").exists():
        raise InputError(f"{folder}: it has been run, so there is little to time. Name a new one.")
    if study.settings.train.finetune != "none" or study.settings.experiments.selection:
        raise InputError(f"{folder}: fine-tuning and selection are not one cell a core.")
    unversioned = shutil.ignore_patterns(".git", ".dvc")
    bare = Study.open(shutil.copytree(folder, scratch / "bare", symlinks=True, ignore=unversioned))
    # The first time fills the caches of downloads and vectors, for both sides alike.
    for _ in range(2):
        own = {step.__name__: seconds_of(step, bare) for step in PREPARING}

    measured = run_study(folder)
    costs = cell_costs(study)
    cpu_seconds = sum(cost.cpu_seconds for cost in costs)
    own["cells"] = cpu_seconds / cpu_count()
    # The train stages only read the store back, which a bare loop would not need to.
    shutil.copytree(folder / "outputs" / "train", bare.root / "outputs" / "train")
    began = time.monotonic()
    with redirect_stdout(sys.stderr):
        steps.report(bare)
    own["report"] = time.monotonic() - began

    whole, least = sum(measured.values()), sum(own.values())
    rows = [(name, measured[name], own.get(name, 0.0)) for name in measured | own]
    rows.append(("all", whole, least))
    shown = [[name, *(f"{each:.1f}" for each in (a, b, a - b))] for name, a, b in rows]
    print(table(["Part", "Study, s", "Bare, s", "Added, s"], shown))
    print(f"{len(costs):,} cells took {cpu_seconds:,.0f} CPU-seconds, on {cpu_count()} cores.")
    print(f"Orchestration adds {whole / least - 1:.1%} to the cells and the stages' own work.")
    print(f"It and the stages' own work add {whole / own['cells'] - 1:.1%} to the cells alone.")
    if two_pass:
        looped = bare_loop([Grid(study, dataset) for dataset in study.datasets])
        least += looped - own["cells"]
        print(
            f"A real bare loop took {looped:.1f} s for the cells, with equal results. By that, "
            f"orchestration adds {whole / least - 1:.1%}."
        )
    return whole / least - 1 < MOST_OVERHEAD


def growth(scratch: Path, preset: str, encoder: str | None) -> bool:
    times = []
    for seeds in (1, 10):
        create_study(folder := scratch / f"{seeds}-seeds", preset, encoder)
        params = folder / "params.yaml"
        write_text(params, changed(params, {"train.seeds": list(range(seeds))}))
        if seeds == 1:
            # Or the smaller study alone would pay for the vectors.
            warming = Study.open(shutil.copytree(folder, scratch / "warming", symlinks=True))
            for step in PREPARING:
                seconds_of(step, warming)
        parts = run_study(folder)
        times.append((sum(parts.values()), parts["cells"] + parts["train"] + parts["track"]))
    rows = [[n, f"{a:.1f}", f"{b:.1f}"] for n, (a, b) in zip((1, 10), times, strict=True)]
    print(table(["Seeds", "Study, s", "Training and tracking, s"], rows))
    whole, part = (large / small for small, large in zip(*times, strict=True))
    print(f"Ten times the seeds: {whole:.1f} times the time, {part:.1f} in training and tracking.")
    return max(whole, part) <= MOST_GROWTH


def main(scratch: Path, options: argparse.Namespace) -> None:
    if options.measure == "seeds":
        if not growth(scratch, options.preset or "sample", options.encoder):
            raise SystemExit(f"The target is at most {MOST_GROWTH}.")
        return
    folder = options.folder or scratch / "study"
    if not (folder / "params.yaml").exists():
        create_study(folder, options.preset or "paper", options.encoder)
    if not overhead(folder.resolve(), scratch, options.two_pass):
        raise SystemExit(f"The target is under {MOST_OVERHEAD:.0%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["overhead", "seeds"])
    parser.add_argument("--preset", help="By default paper for overhead, and sample for seeds.")
    parser.add_argument("--encoder")
    parser.add_argument("--folder", type=Path, help="Keep the study here. It may be a new study.")
    parser.add_argument("--two-pass", action="store_true")
    with exit_on_failure(), TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
