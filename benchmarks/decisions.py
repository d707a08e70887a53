"""How often the promises of `calibrate`, `count` and `evaluate` hold.

They must hold for any predictions, so two kinds are tried: a language model's stored answers,
which are good, and those of a logistic regression on 50 documents, which are poor.
"""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np
from peers import documents, training_documents

from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.record import Document
from marklearn.corpus.statistics import wilson_interval
from marklearn.errors import InputError, exit_on_failure
from marklearn.learners.settings import TrainConfig
from marklearn.model.calibration import Goal, curves
from marklearn.model.comparison import difference
from marklearn.model.predictions import Predictions
from marklearn.model.shares import Sample, checked_shares
from marklearn.model.thresholds import Curve, prove
from marklearn.model.training import train
from marklearn.terminal import table

TASKS = ("privacy-policies", "exploration", "terms-en", "laptop-support", "laptop-topics")
TRAINED, RESAMPLINGS, LEVEL = 50, 200, 0.95
GOALS = ((Goal(0.95), 300), (Goal(0.95), 1500), (Goal(0.95, by_class=True), 1500))
REPEATED, PILE, CHECKED, LEAST_COVERAGE = 0.15, 2000, 100, 0.93


@dataclass(frozen=True)
class Stream:
    """Predictions of documents that stand for all those to come, so that the truth is known."""

    predictions: Predictions
    truth: np.ndarray  # [documents, classes]
    documents: Sequence[Document]


@cache
def language_model(task: str) -> Stream:
    if "MARKLEARN_MIRROR" not in os.environ:
        raise InputError("set MARKLEARN_MIRROR to a folder that holds llm-answers.")
    file = read_predictions(Path(os.environ["MARKLEARN_MIRROR"], "llm-answers", f"{task}.jsonl"))
    rows = file.match(documents(task)).rows
    own = [*compress(documents(task), rows)]
    return Stream(*Predictions.of_rows(file, [*filter(None, rows)]).against(own), own)


@cache
def regression(task: str) -> Stream:
    """Predict all the documents that it has not learnt."""
    learnt = training_documents(task, TRAINED, seed=0)
    new = [each for each in documents(task) if each not in learnt]
    config = TrainConfig(method="lr", encoder="tfidf")
    encoder = config.open_encoder()
    model = train(learnt, config, encoder)
    probabilities = model.predictor.probabilities(model.encode(new, encoder, f"Reading {task}"))
    return Stream(*Predictions.of_model(model, new, probabilities).against(new), new)


SOURCES = {"language model": language_model, "regression": regression}


def promises(
    stream: Stream, goal: Goal, size: int, misses: list[str], repeats: str | None = None
) -> list[str]:
    """Return how often the promise was broken and refused, and the share that it let through.

    With `repeats`, a part of the stream is one message that is predicted wrongly, another in each
    resampling. The sample has its copies if they are "kept", and else only one.
    """

    def curves_of(rows: np.ndarray) -> Mapping[str, Curve]:
        overall, by_class, _ = curves(stream.predictions.take(rows), stream.truth[rows], goal.none)
        return by_class if goal.by_class else overall

    generator, shares, broken = np.random.default_rng(0), [], 0
    everyone = np.arange(len(stream.truth))
    wrong = everyone[~stream.predictions.is_right(stream.truth)]
    for _ in range(RESAMPLINGS):
        copies = round(len(everyone) * REPEATED / (1 - REPEATED)) if repeats else 0
        message = generator.choice(wrong)
        population = np.r_[everyone, np.full(copies, message)]
        sample = generator.choice(population, size)
        if repeats == "dropped":
            sample = np.r_[message, sample[sample != message]]
        sampled = curves_of(sample)
        if places := prove(sampled, goal.precision, LEVEL):
            real = curves_of(population)
            found = np.array([_at(real[k], sampled[k].thresholds[at]) for k, at in places.items()])
            shares.append(found[:, 0].sum() / len(population))
            broken += bool((found[:, 1] > (1 - goal.precision) * found[:, 0] + 1e-9).any())
    if repeats != "dropped" and wilson_interval(broken, RESAMPLINGS)[0] > 1 - LEVEL:
        misses.append(f"{goal} on {size} documents was broken {broken} times")
    return [
        str(broken),
        str(RESAMPLINGS - len(shares)),
        f"{np.mean(shares):.0%}" if shares else "–",
    ]


def _at(curve: Curve, threshold: float) -> tuple[int, int]:
    place = np.count_nonzero(curve.thresholds >= threshold) - 1
    return curve.sizes[place], curve.errors[place]


def thresholds(misses: list[str]) -> Iterator[list[str]]:
    for source, predict in SOURCES.items():
        for task in TASKS:
            stream = predict(task)
            right = stream.predictions.is_right(stream.truth).mean()
            cells = [it for goal, size in GOALS for it in promises(stream, goal, size, misses)]
            yield [source, task, f"{right:.0%}", *cells]


def repeats(misses: list[str]) -> Iterator[list[str]]:
    for task in TASKS:
        kept, dropped = (
            promises(language_model(task), Goal(0.9), 300, misses, way)
            for way in ("kept", "dropped")
        )
        yield [task, *kept, *dropped]


def counts(misses: list[str]) -> Iterator[list[str]]:
    """Each pile has class shares of its own, drawn uniformly from all that are possible."""
    for source, predict in SOURCES.items():
        overall = []
        for task in TASKS:
            own, generator = predict(task), np.random.default_rng(0)
            overall.append(np.mean([_counted(own, generator) for _ in range(RESAMPLINGS)], axis=0))
            yield [source, task, *(f"{100 * each:.1f}" for each in overall[-1])]
        held, width, alone, *_, repeated = mean = np.mean(overall, axis=0)
        yield [source, "mean", *(f"{100 * each:.1f}" for each in mean)]
        if min(held, repeated) < LEAST_COVERAGE or width >= alone:
            misses.append(f"counts by {source} held {held:.1%}, at {width / alone:.2f} the width")


def _counted(own: Stream, generator: np.random.Generator) -> list[float]:
    y = own.truth
    weights = (y / y.sum(axis=0).clip(min=1)) @ generator.dirichlet(np.ones(y.shape[1]))
    weights += ~y.any(axis=1) * weights.mean()
    pile = generator.choice(len(y), PILE, p=weights / weights.sum())
    message = generator.choice(np.flatnonzero(~own.predictions.is_right(y)))
    repeated = np.where(generator.random(PILE) < REPEATED, message, pile)
    return [*_count_figures(own, pile), _count_figures(own, repeated)[0]]


def _count_figures(own: Stream, pile: np.ndarray) -> list[float]:
    y, probabilities = own.truth[pile], own.predictions.probabilities[pile]
    truth, tally = y.mean(axis=0), own.predictions.labels[pile].mean(axis=0)
    expected = np.tile(probabilities[CHECKED:].mean(axis=0), (CHECKED, 1))
    sample = Sample(y[:CHECKED], probabilities[:CHECKED], expected)
    # The sample alone, under the same formula, is a model that says nothing.
    plain = replace(sample, probabilities=expected)
    known, unread = y[:CHECKED].sum(axis=0) / PILE, 1 - CHECKED / PILE
    found, alone = (checked_shares(each, each, PILE - CHECKED) for each in (sample, plain))
    holds = (known + unread * found.low <= truth + 1e-9) & (
        truth - 1e-9 <= known + unread * found.high
    )
    wilson = [np.diff(wilson_interval(hits, CHECKED)) for hits in y[:CHECKED].sum(axis=0)]
    return [
        holds.mean(),
        unread * np.mean(found.high - found.low),
        min(unread * np.mean(alone.high - alone.low), np.sqrt(unread) * np.mean(wilson)),
        np.abs(known + unread * found.estimate - truth).mean(),
        np.abs(tally - truth).mean(),
    ]


def paired(misses: list[str]) -> Iterator[list[str]]:
    """Compare a language model's answers with the regression's, on samples of what both have."""
    for task in TASKS:
        large, small = language_model(task), regression(task)
        places = {each.id: at for at, each in enumerate(small.documents)}
        is_shared = np.array([each.id in places for each in large.documents])
        both = [*compress(large.documents, is_shared)]
        sides = (
            large.predictions.take(is_shared),
            small.predictions.take(np.array([places[it.id] for it in both])),
        )
        true, generator, figures = difference(*sides, both), np.random.default_rng(0), []
        for _ in range(RESAMPLINGS):
            rows = generator.integers(len(both), size=CHECKED)
            found = difference(sides[0].take(rows), sides[1].take(rows), [both[at] for at in rows])
            (a, b), (c, d) = found.accuracy_interval, found.macro_f1_interval
            figures.append([a <= true.accuracy <= b, b - a, c <= true.macro_f1 <= d, d - c])
        mean = np.mean(figures, axis=0)
        yield [task, *(f"{100 * each:.1f}" for each in (true.accuracy, true.macro_f1, *mean))]
        if wilson_interval(RESAMPLINGS * min(mean[::2]), RESAMPLINGS)[1] < LEVEL:
            misses.append(f"a paired interval on {task} held {min(mean[::2]):.1%}")


def _heads(*goals: str) -> list[str]:
    return [each for goal in goals for each in (f"{goal}: broken", "refused", "through")]


PARTS = {
    "thresholds": (thresholds, ["by", "task", "right", *_heads("300", "1500", "1500 by class")]),
    "repeats": (repeats, ["task", *_heads("kept", "dropped")]),
    "counts": (counts, ["by", "task", "held", "width", "alone", "error", "tally's", "repeats"]),
    "paired": (paired, ["task", "accuracy", "macro-F1", "held", "width", "F1: held", "width"]),
}


def main(parts: Sequence[str]) -> None:
    misses: list[str] = []
    for name in parts:
        measure, columns = PARTS[name]
        print(table(columns, [*measure(misses)]), end="\n\n", flush=True)
    if misses:
        raise SystemExit(f"Missed: {'; '.join(misses)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS], help=", ".join(PARTS))
    with exit_on_failure():
        main(parser.parse_args().parts)
