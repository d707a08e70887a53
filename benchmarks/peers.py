"""SetFit's accuracy on the study's own training documents, kept in peers.json.

It prints the kept results. Computing them takes minutes on a GPU and many hours on a CPU.
"""

import argparse
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from marklearn.corpus.merge import merge
from marklearn.corpus.record import Document
from marklearn.corpus.sources import fetch
from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.files import cache_folder, json_digest, read_json, write_json
from marklearn.study.protocol.budgets import document_sequence
from marklearn.terminal import note, table
from marklearn.version import LIBRARY

KEPT, VERSION = Path(__file__).with_name("peers.json"), 1
DATASETS, SEEDS = ("asrs", "imdb"), range(3)
# The doubles of 10, 30 and 50 take the same time to annotate, since they need no highlights.
BUDGETS = (10, 20, 30, 50, 60, 100)
HEADS = ("default", "standardised")
# SetFit's `max_steps`. Uncapped, it makes one pass over all pairs of documents.
UNCAPPED, STEP_CAP = -1, 100
_REMEDY = "Run `make bench PEERS=1`."


class Run(NamedTuple):
    dataset: str
    budget: int
    seed: int
    max_steps: int = UNCAPPED


# They show what a cap would cost, and no comparison uses them.
CAPPED_RUNS = [Run(dataset, BUDGETS[-1], 0, STEP_CAP) for dataset in DATASETS]
RUNS = [*(Run(*each) for each in product(DATASETS, BUDGETS, SEEDS)), *CAPPED_RUNS]


@cache
def documents(dataset: str) -> Sequence[Document]:
    return merge(fetch(LIBRARY / "datasets" / f"{dataset}.toml")[1]).documents


def training_documents(dataset: str, budget: int, seed: int) -> list[Document]:
    pool = [each for each in documents(dataset) if each.split == "train"]
    return [pool[index] for index in document_sequence(pool, seed)[:budget]]


def kept_accuracies(heads: Sequence[str] = HEADS) -> dict[tuple[str, int], list[float]]:
    """By dataset and budget, each seed's test accuracy, with the best of these heads there.

    Choosing on the test split favours the peer. A point that lacks a seed is left out.
    """
    accuracies = {}
    for point in product(DATASETS, BUDGETS):
        runs = [Run(*point, seed) for seed in SEEDS]
        if all(run in _kept() for run in runs):
            by_head = ([_kept()[run]["accuracy"][head] for run in runs] for head in heads)
            accuracies[point] = max(by_head, key=mean)
    return accuracies


def _splits(run: Run) -> tuple[list[Document], list[Document]]:
    test = [each for each in documents(run.dataset) if each.split == "test"]
    return training_documents(run.dataset, run.budget, run.seed), test


def _hashes(run: Run) -> dict[str, str]:
    return {
        f"{name}_hash": json_digest([[each.text, each.label] for each in split])[:16]
        for name, split in zip(("train", "test"), _splits(run), strict=True)
    }


@cache
def _kept() -> dict[Run, dict[str, Any]]:
    stored = read_json(KEPT) if KEPT.exists() else {}
    if stored.get("version") != VERSION:
        raise MarklearnError(f"{KEPT}: it is missing, or not of version {VERSION}. {_REMEDY}")
    records = {Run(*map(each.get, Run._fields)): each for each in stored["runs"]}
    for run, record in records.items():
        if not _hashes(run).items() <= record.items():
            raise MarklearnError(
                f"{KEPT}: the study now draws other documents from {run.dataset} with budget "
                f"{run.budget} and seed {run.seed}. {_REMEDY}"
            )
    return records


def _compute(run: Run, path: Path) -> None:
    import peers_setfit

    scores = peers_setfit.scores(*_splits(run), run.seed, run.max_steps)
    write_json(path, run._asdict() | _hashes(run) | scores)


def recompute(processes: int) -> None:
    """Each run is saved as it ends, so the same command resumes. The kept file changes last."""
    import peers_setfit

    provenance = peers_setfit.provenance()
    folder = cache_folder() / "peers"
    paths = {run: folder / f"{json_digest([provenance, run, _hashes(run)])}.json" for run in RUNS}
    missing = [run for run in RUNS if not paths[run].exists()]
    # Spawned, since CUDA does not survive a fork.
    executor = ProcessPoolExecutor(processes, get_context("spawn"))
    try:
        futures = {executor.submit(_compute, run, paths[run]): run for run in missing}
        for done, future in enumerate(as_completed(futures), len(RUNS) - len(missing) + 1):
            future.result()
            note(f"SetFit, {done} of {len(RUNS)}: {futures[future]}.")
    finally:
        executor.shutdown(cancel_futures=True)
    runs = [read_json(path) for path in paths.values()]
    write_json(KEPT, {"version": VERSION, "provenance": provenance, "runs": runs})
    for path in paths.values():
        path.unlink()


def show() -> None:
    kept, rows = _kept(), []
    groups = [[Run(*point, seed) for seed in SEEDS] for point in product(DATASETS, BUDGETS)]
    groups += [[each] for run in CAPPED_RUNS for each in (run._replace(max_steps=UNCAPPED), run)]
    for runs in groups:
        if records := [kept[run] for run in runs if run in kept]:
            steps = mean(each["steps"] for each in records)
            means = (100 * mean(each["accuracy"][head] for each in records) for head in HEADS)
            cap = "none" if runs[0].max_steps == UNCAPPED else runs[0].max_steps
            figures = (f"{steps:.0f}", *(f"{each:.1f}" for each in means))
            rows.append([runs[0].dataset, runs[0].budget, len(records), cap, *figures])
    heads = [f"{head} head" for head in HEADS]
    print(table(["dataset", "documents", "seeds", "cap", "steps", *heads], rows))
    origin, devices = read_json(KEPT)["provenance"], {each["device"] for each in kept.values()}
    print(
        f"Test accuracy in per cent of SetFit {origin['versions']['setfit']} with "
        f"{origin['encoder']}, computed on {' and '.join(sorted(devices))}."
    )
    if missing := [run for run in RUNS if run not in kept]:
        points = dict.fromkeys(f"{run.dataset} at {run.budget}" for run in missing)
        print(f"{len(missing)} of {len(RUNS)} runs are not kept ({', '.join(points)}). {_REMEDY}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recompute", action="store_true", help="Needs the `bench` extra.")
    parser.add_argument("--processes", type=int, default=1, help="For a large GPU.")
    arguments = parser.parse_args()
    with exit_on_failure():
        if arguments.recompute:
            recompute(arguments.processes)
        show()
