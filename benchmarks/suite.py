"""How good `auto` is: on the suite, when tuned, as a student, on ASRS and IMDb, and part by part.

It takes about an hour of CPU time. With --keep, a run that is stopped goes on from there.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import ablation
import numpy as np
import teacher
from corpora import described_task, encoded, run_auto
from forms import FORMS, in_form
from peers import DATASETS, kept_accuracies
from scipy.stats import sem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from marklearn.encoders.base import EncodedCorpus
from marklearn.errors import exit_on_failure
from marklearn.learners import single_threaded
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide, macro_f1, micro_f1
from marklearn.study.protocol.budgets import shuffled
from marklearn.terminal import table

TASKS = (
    *("nda-solicitation", "nda-retention", "nda-provisions", "terms-en", "terms-de"),
    *("laptop-support", "laptop-topics", "privacy-policies", "exploration", "hatebr"),
)
# With the suite's, these are the tasks on whose validation documents the settings are chosen.
OTHER_TASKS = ("asrs", "imdb", "tweets", "aivscr", "hallmarks")
# These are large enough to tune on. Its depth, rates and losses were chosen without the last three.
LARGE_TASKS = ("terms-en", "privacy-policies", "exploration", "terms-de", "hatebr", "tweets")
LEFT_OUT = LARGE_TASKS[-3:]
BUDGETS, PAPER_BUDGETS, SEEDS = (10, 30, 100), (10, 30, 50, 110), range(5)
TARGETS: dict[str, dict[str, tuple]] = {
    "suite": {"auto": (65, 73, 80)},
    "teacher": {"student": (83,)},
}
# By task and way, [budgets, seeds].
Results = Mapping[str, Mapping[str, np.ndarray]]


def draw(name: str, split: str, seed: int) -> tuple[EncodedCorpus, EncodedCorpus]:
    """Return the pool and the documents to score. Of the few NDAs, each seed holds out a fifth."""
    if not name.startswith("nda"):
        return encoded(name, "train"), encoded(name, split)
    corpus = encoded(name) if split == "test" else encoded(name, "train", "validation")
    fold = set(shuffled(corpus.documents, "folds")[seed :: len(SEEDS)])
    rest = [index for index in range(len(corpus)) if index not in fold]
    return corpus.take(rest), corpus.take(sorted(fold))


def logistic(task: Task, held_out: EncodedCorpus) -> np.ndarray:
    """Return the labels of a balanced regression on the standardised mean sentence vector."""

    def predicted(targets: np.ndarray) -> np.ndarray:
        if len(set(targets)) == 1:
            return np.full(len(held_out), targets[0])
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
        return model.fit(task.train.document_means, targets).predict(held_out.document_means)

    targets = task.targets(task.train)
    return np.column_stack([*map(predicted, targets.T)]) if task.multi_label else predicted(targets)


def measure(name: str, split: str, seed: int, budget: int) -> dict[str, float]:
    """Return macro-F1 for a task of the suite, and otherwise accuracy, as the paper has it."""
    pool, held_out = draw(name, split, seed)
    task = described_task(name, pool, budget, seed)
    task, metric = (task, macro_f1) if name in TASKS else (replace(task, descriptions=()), micro_f1)

    def score(probabilities: np.ndarray, scored: EncodedCorpus = held_out) -> float:
        return 100 * metric(task.targets(scored), decide(probabilities, task.multi_label))

    def auto(changed: Task, scored: EncodedCorpus = held_out) -> float:
        return score(run_auto(name, changed, scored).probabilities, scored)

    run = run_auto(name, task, held_out)
    plain = [replace(each, rationales=()) for each in task.train.documents]
    scores = {
        "auto": score(run.probabilities),
        "no highlights": auto(replace(task, train=replace(task.train, documents=plain))),
        "logistic regression": 100 * metric(task.targets(held_out), logistic(task, held_out)),
    }
    for form in FORMS[1:] if name in TASKS else ():
        changed, scored = in_form(form, pool, held_out, seed)
        scores[form] = auto(described_task(name, changed, budget, seed), scored)
    return scores | {"seconds": run.seconds}


def measure_tuning(name: str, split: str, seed: int, budget: int) -> dict[str, float]:
    pool, held_out = draw(name, split, seed)
    task = described_task(name, pool, budget, seed)
    tuned, frozen = (run_auto(name, task, held_out, way) for way in ("auto", "none"))
    scores = {
        way: 100 * macro_f1(task.targets(held_out), decide(run.probabilities, task.multi_label))
        for way, run in (("auto", tuned), ("frozen", frozen))
    }
    return scores | {
        "tuned, per cent": 100 * tuned.is_tuned,
        "tuning adds to the estimate": tuned.estimate - frozen.estimate,
        "seconds": tuned.seconds,
    }


def measure_ablation(name: str, _split: str, seed: int, budget: int) -> dict[str, float]:
    """The seeds take the forms in turn. A choice may rest on this, so it reads no test document."""
    pool, held_out = draw(name, "validation", seed)
    pool, held_out = in_form(FORMS[seed % len(FORMS)], pool, held_out, seed)
    with single_threaded():
        return ablation.measure(described_task(name, pool, budget, seed), held_out)


def measure_all(
    part: str, names: Sequence[str], split: str, seeds: int, keep: Path | None
) -> Results:
    lines = keep.read_text().splitlines() if keep and keep.exists() else []
    kept: dict[tuple, Any] = {tuple(key): scores for key, scores in map(json.loads, lines)}
    _, budgets, measure_cell = PARTS[part]
    found: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in names}
    for name, budget, seed in product(names, budgets, range(seeds)):
        if (key := (part, name, split, seed, budget)) not in kept:
            kept[key] = measure_cell(*key[1:])
            if keep:
                with keep.open("a") as file:
                    print(json.dumps([key, kept[key]]), file=file)
        for way, score in kept[key].items():
            found[name][way].append(score)
    return {
        name: {way: np.reshape(scores, (len(budgets), seeds)) for way, scores in own.items()}
        for name, own in found.items()
    }


def mean(results: Results, names: Sequence[str]) -> dict[str, np.ndarray]:
    return {way: np.mean([results[n][way] for n in names], axis=0) for way in results[names[0]]}


def shown(runs: np.ndarray, statistic: Callable = np.mean) -> str:
    return " / ".join(f"{each:.1f}" for each in statistic(runs, axis=1))


def report(part: str, results: Results) -> Iterator[str]:
    """Print the part's table, and yield the targets that were missed."""
    rows = {**results, "mean": mean(results, [*results])}
    if part == "tuning" and (left_out := [name for name in results if name in LEFT_OUT]):
        rows["mean of those left out"] = mean(results, left_out)
    ways = [*rows["mean"]]
    print(table([part, *ways], [[name, *map(shown, own.values())] for name, own in rows.items()]))
    ours, frozen = ("student", "frozen student") if part == "teacher" else ("auto", "frozen")
    for name, own in rows.items() if frozen in ways else ():
        if (gains := own[ours] - own[frozen]).shape[1] > 1:
            print(f"{name}: tuning adds {shown(gains)} ± {shown(gains, sem)}.")
    if part == "paper":
        for (name, budget), accuracies in kept_accuracies().items():
            print(f"SetFit on {name}, {budget} documents: {100 * np.mean(accuracies):.1f}.")
    for way, targets in TARGETS.get(part, {}).items():
        if (rows["mean"][way].mean(axis=1) < targets).any():
            yield f"{part}: {shown(rows['mean'][way])}, and the target is {targets}."
    print()


PARTS: dict[str, tuple[Sequence[str], Sequence[int], Callable[..., dict[str, float]]]] = {
    "suite": (TASKS, BUDGETS, measure),
    "tuning": (LARGE_TASKS, (300,), measure_tuning),
    "teacher": (teacher.TASKS, (0,), lambda *cell: teacher.measure(*cell[:-1])),
    "paper": (DATASETS, PAPER_BUDGETS, measure),
    "ablation": ((*TASKS, *OTHER_TASKS), BUDGETS, measure_ablation),
}


def main(
    parts: Sequence[str], tasks: Sequence[str] | None, split: str, seeds: int, keep: Path | None
) -> None:
    misses: list[str] = []
    for part in parts:
        if names := [name for name in PARTS[part][0] if not tasks or name in tasks]:
            results = measure_all(part, names, split, seeds, keep)
            if part == "ablation":
                ablation.report(results)
            else:
                misses += report(part, results)
    if misses:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--tasks", nargs="+", choices=[*TASKS, *OTHER_TASKS])
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--seeds", type=int, choices=range(1, len(SEEDS) + 1), default=len(SEEDS))
    parser.add_argument("--keep", type=Path, help="A file for the results as they come.")
    with exit_on_failure():
        main(**vars(parser.parse_args()))
