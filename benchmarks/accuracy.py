"""Auto at each quality, beside its targets and its peers. It also draws the README's curves."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from corpora import SPECS, encoded
from matplotlib.figure import Figure
from peers import DATASETS, kept_accuracies
from scipy.stats import sem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from marklearn.encoders.base import EncodedCorpus
from marklearn.errors import exit_on_failure
from marklearn.learners import fit
from marklearn.learners.base import Task
from marklearn.model.evaluation import calibration
from marklearn.study.protocol.budgets import document_sequence
from marklearn.study.report import published
from marklearn.study.report.figure import COLOURS, GREY
from marklearn.terminal import table

BUDGETS, SMALL_BUDGETS, SEEDS = (10, 30, 50, 110, 210), (10, 30, 50), range(5)
TARGETS = {"asrs": (76, 81, 83, 86, 87), "imdb": (89, 90, 91, 92, 93)}
TITLES = {"asrs": "ASRS", "imdb": "IMDb"}
MOST_BEHIND_BEST, MOST_INT8_COST, LEAST_ERRORS_SAVED = 2, 0.5, 0.25
MOST_CALIBRATION_ERROR, CALIBRATED_FROM = 0.08, 50


class Point(NamedTuple):
    dataset: str
    split: str
    budget: int
    way: str = "balanced"

    def draw(self, seed: int) -> tuple[Task, EncodedCorpus, EncodedCorpus]:
        """The task, the rest of the pool, and the documents to score on."""
        pool, held_out = (encoded(self.dataset, s, SPECS[self.way]) for s in ("train", self.split))
        order = document_sequence(pool.documents, seed)
        classes = sorted({label for each in pool.documents for label in each.labels})
        task = Task(classes, pool.take(order[: self.budget]), seed=seed)
        return task, pool.take(order[self.budget :]), held_out


@cache
def auto(point: Point, unlabelled: bool = False, equal_classes: bool = False) -> np.ndarray:
    """[accuracy in per cent and calibration error, seeds]."""
    runs = []
    for seed in SEEDS:
        task, rest, held_out = point.draw(seed)
        if unlabelled:
            bare = [replace(each, label=None, rationales=()) for each in rest.documents]
            task = replace(task, unlabelled=replace(rest, documents=bare))
        # As in a study's cell, and quicker at this size.
        with threadpool_limits(1):
            predictor = fit("auto", replace(task, equal_classes=equal_classes))
        chances, truth = predictor.probabilities(held_out), task.targets(held_out)
        accuracy = 100 * np.mean(chances.argmax(axis=1) == truth)
        runs.append([accuracy, calibration(chances, truth)["expected_error"]])
    return np.transpose(runs)


@cache
def logistic(point: Point) -> np.ndarray:
    """[seeds], on the mean sentence vector. Standardised, or the penalty would flatten it."""
    accuracies = []
    for seed in SEEDS:
        task, _, held_out = point.draw(seed)
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
        model.fit(task.train.document_means, task.targets(task.train))
        accuracies.append(100 * model.score(held_out.document_means, task.targets(held_out)))
    return np.array(accuracies)


def setfit(point: Point) -> np.ndarray:
    """[seeds], or none where no result is kept."""
    kept = kept_accuracies() if point.split == "test" else {}
    return 100 * np.array(kept.get((point.dataset, point.budget), []))


def shown(accuracies: np.ndarray) -> str:
    return f"{accuracies.mean():.1f} ± {sem(accuracies):.1f}" if len(accuracies) else "–"


def qualities(dataset: str, split: str) -> Iterator[str]:
    runs = {
        way: np.stack([auto(Point(dataset, split, budget, way)) for budget in BUDGETS], axis=1)
        for way in SPECS
    }
    rows = [[way, *map(shown, accuracies)] for way, (accuracies, _) in runs.items()]
    errors = runs["balanced"][1].mean(axis=1)
    rows += [["target", *map(str, TARGETS[dataset])]]
    rows += [["calibration error, balanced", *(f"{each:.3f}" for each in errors)]]
    print(table([TITLES[dataset], *BUDGETS], rows), end="\n\n")

    means = {way: accuracies.mean(axis=1) for way, (accuracies, _) in runs.items()}
    cost = np.mean(means["balanced in float32"] - means["balanced"])
    print(f"Over these budgets, int8 costs {cost:.2f} points.\n")
    if cost >= MOST_INT8_COST:
        yield f"{dataset}: int8 costs {cost:.2f} points."
    for index, budget in enumerate(BUDGETS):
        best, place = means["best"][index], f"{dataset}, {budget} documents"
        if best < TARGETS[dataset][index]:
            yield f"{place}: best has {best:.2f}, and the target is {TARGETS[dataset][index]}."
        if (gap := best - means["balanced"][index]) > MOST_BEHIND_BEST:
            yield f"{place}: the default is {gap:.1f} points behind best."
        if budget >= CALIBRATED_FROM and errors[index] >= MOST_CALIBRATION_ERROR:
            yield f"{place}: a calibration error of {errors[index]:.3f}."


def against_peers(dataset: str, split: str) -> Iterator[str]:
    points = [Point(dataset, split, budget) for budget in SMALL_BUDGETS]
    rows = [
        [title, *(shown(auto(point, *options)[0]) for point in points)]
        for title, options in {
            "auto": (),
            "auto --unlabelled": (True,),
            "auto --unlabelled --equal-classes": (True, True),
        }.items()
    ]
    for factor, ending in ((1, ""), (2, ", twice the documents")):
        theirs = [point._replace(budget=factor * point.budget) for point in points]
        rows += [[f"SetFit{ending}", *(shown(setfit(each)) for each in theirs)]]
        rows += [[f"logistic regression{ending}", *(shown(logistic(each)) for each in theirs)]]
        saved = [*map(errors_saved, points, theirs)]
        rows += [[f"errors saved{ending}", *(f"{each:.0%}" for each in saved)]]
        for point, share in zip(points, saved, strict=True):
            if factor == 1 and share < LEAST_ERRORS_SAVED:
                yield f"{dataset}, {point.budget} documents: only {share:.0%} fewer errors."
    print(table([TITLES[dataset], *SMALL_BUDGETS], rows), end="\n\n")


def errors_saved(ours: Point, theirs: Point) -> float:
    """Of those that the better peer makes."""
    better = max(each.mean() for each in (setfit(theirs), logistic(theirs)) if len(each))
    return 1 - (100 - auto(ours)[0].mean()) / (100 - better)


def draw_curves(path: Path, split: str) -> None:
    lines: Sequence[tuple[str, Callable[[Point], np.ndarray], Sequence[int], str, str]] = [
        ("marklearn, best", lambda p: auto(p._replace(way="best"))[0], BUDGETS, "s-", COLOURS[5]),
        ("marklearn, default", lambda p: auto(p)[0], BUDGETS, "o-", COLOURS[0]),
        ("Logistic regression, no highlights", logistic, BUDGETS, "X--", GREY),
        ("SetFit, no highlights", setfit, (10, 20, 30, 50, 60, 100), "^--", COLOURS[3]),
    ]
    figure = Figure(figsize=(9, 3.9), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, 2), DATASETS, strict=True):
        for title, measure, budgets, style, colour in lines:
            found = {budget: measure(Point(dataset, split, budget)) for budget in budgets}
            means = {budget: each.mean() for budget, each in found.items() if len(each)}
            axes.plot([*means], [*means.values()], style, color=colour, markersize=4, label=title)
        paper = published.PUBLISHED[TITLES[dataset]].accuracy[published.LWR_RC]
        axes.plot(published.BUDGETS, paper, ":", color=COLOURS[1], label="The paper's LwR-RC")
        axes.set(title=TITLES[dataset], xlabel="Training documents", ylabel="Accuracy (%)")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    handles, titles = axes.get_legend_handles_labels()
    figure.legend(handles, titles, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main(split: str, figure: Path | None) -> None:
    checks = product((qualities, against_peers), DATASETS)
    misses = [miss for check, dataset in checks for miss in check(dataset, split)]
    if figure:
        draw_curves(figure, split)
    if misses:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--figure", type=Path, help="Where to draw the learning curves.")
    with exit_on_failure():
        main(**vars(parser.parse_args()))
