"""How often the promises of `calibrate`, `count` and `evaluate` hold, and what is set aside."""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np
from peers import documents
from suite import TASKS

from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.reasons import NONE_OF_THESE
from marklearn.corpus.record import Document
from marklearn.corpus.schema import write_jsonl
from marklearn.corpus.sources.card import read_card
from marklearn.corpus.statistics import wilson_interval
from marklearn.errors import InputError, exit_on_failure
from marklearn.files import write_csv
from marklearn.learners.settings import TrainConfig
from marklearn.model.calibration import Goal, curves
from marklearn.model.comparison import difference
from marklearn.model.novelty import Novelty
from marklearn.model.predictions import Predictions
from marklearn.model.shares import Sample, checked_shares
from marklearn.model.thresholds import Curve, prove
from marklearn.model.training import train
from marklearn.study.protocol.budgets import document_sequence
from marklearn.terminal import table
from marklearn.version import LIBRARY

TRAINED, RESAMPLINGS, LEVEL = 50, 200, 0.95
PRECISIONS, CALIBRATED, REPEATED = (0.9, 0.95), 300, 0.15
PILE, CHECKED, LEAST_COVERAGE = 2000, 100, 0.93
ANSWERED = (
    *("terms-en", "exploration", "privacy-policies", "nsaids", "urinary-incontinence"),
    *("laptop-support", "laptop-topics"),
)
SEGMENTS, SEGMENTS_TRAINED, SAMPLE_SIZES = (
    "privacy-segments",
    (300, 1000),
    (300, 600, 1500, 3000),
)
NOVEL_TASK, NOVEL_TRAINED, SURE, MOST_SET_ASIDE = "privacy-policies", (30, 100), 0.8, 0.05


@dataclass(frozen=True)
class Stream:
    """Predictions of documents that stand for all those to come, so that the truth is known."""

    predictions: Predictions
    truth: np.ndarray  # [documents, classes]
    documents: Sequence[Document]
    novelty: Novelty | None = None
    novelty_scores: np.ndarray | None = None


def split_of(task: str, split: str) -> list[Document]:
    return [each for each in documents(task) if each.split == split]


def drawn(pool: Sequence[Document], count: int) -> list[Document]:
    return [pool[index] for index in document_sequence(pool, 0)[:count]]


def of_model(
    task: str, learnt: Sequence[Document], new: Sequence[Document], pile: Sequence[Document] = ()
) -> Stream:
    config = TrainConfig(language=read_card(LIBRARY / "datasets" / f"{task}.toml").language)
    encoder = config.open_encoder()
    model = train(learnt, config, encoder, unlabelled=pile)
    corpus = model.encode(new, encoder, f"Encoding {task}")
    predictions = Predictions.of_model(model, new, model.predictor.probabilities(corpus))
    scores = model.novelty.scores(corpus) if model.novelty else None
    return Stream(*predictions.against(new), new, model.novelty, scores)


@cache
def on_task(task: str) -> Stream:
    """Score all documents that the model has not learnt."""
    learnt = drawn(split_of(task, "train"), TRAINED)
    return of_model(task, learnt, [each for each in documents(task) if each not in learnt])


def of_answers(task: str) -> Stream:
    """Set a language model's stored answers beside people's labels."""
    if "MARKLEARN_MIRROR" not in os.environ:
        raise InputError("set MARKLEARN_MIRROR to a folder that holds llm-answers.")
    file = read_predictions(Path(os.environ["MARKLEARN_MIRROR"], "llm-answers", f"{task}.jsonl"))
    rows = file.match(documents(task)).rows
    own = [*compress(documents(task), rows)]
    return Stream(*Predictions.of_rows(file, [*filter(None, rows)]).against(own), own)


def promises(
    stream: Stream, goal: Goal, size: int, misses: list[str], repeats: str | None = None
) -> list[str]:
    """Return how often the promise was broken and refused, and the share that it let through.

    With `repeats`, a part of the stream is one message that is predicted wrongly, another in each
    resampling. The sample has its copies if they are "kept", and else only one.
    """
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
        predictions = stream.predictions
        if stream.novelty and stream.novelty_scores is not None:
            cut = stream.novelty.cut_on(stream.novelty_scores[sample]).cut
            predictions = replace(predictions, is_novel=stream.novelty_scores < cut)

        def curves_of(rows: np.ndarray, own: Predictions = predictions) -> Mapping[str, Curve]:
            overall, by_class, _ = curves(own.take(rows), stream.truth[rows], goal.none)
            return by_class if goal.by_class else overall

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
    for task in TASKS:
        cells = [promises(on_task(task), Goal(p), CALIBRATED, misses) for p in PRECISIONS]
        yield [task, *cells[0], *cells[1]]


def repeats(misses: list[str]) -> Iterator[list[str]]:
    for task in ("nda-solicitation", "laptop-support", "privacy-policies", "exploration"):
        kept, dropped = (
            promises(on_task(task), Goal(0.9), CALIBRATED, misses, way)
            for way in ("kept", "dropped")
        )
        yield [task, *kept, *dropped]


def answers(misses: list[str]) -> Iterator[list[str]]:
    for task in ANSWERED:
        stream, goals = of_answers(task), (Goal(0.9), Goal(0.95), Goal(0.95, by_class=True))
        stated = stream.predictions.confidences
        row = [task, str(len(stated)), str(len(set(stated[~np.isnan(stated)])))]
        row.append(f"{stream.predictions.is_right(stream.truth).mean():.0%}")
        yield row + [it for goal in goals for it in promises(stream, goal, CALIBRATED, misses)]


def routing(misses: list[str]) -> Iterator[list[str]]:
    """Route segments of privacy policies, a part of which belong to no class."""
    pool, new = split_of(SEGMENTS, "train"), split_of(SEGMENTS, "test")
    for count in SEGMENTS_TRAINED:
        stream = of_model(SEGMENTS, drawn(pool, count), new)
        accuracy = f"{stream.predictions.is_right(stream.truth).mean():.0%}"
        for size in SAMPLE_SIZES:
            goals = [
                Goal(p, LEVEL, each, (NONE_OF_THESE,)) for p in PRECISIONS for each in (False, True)
            ]
            cells = [it for goal in goals for it in promises(stream, goal, size, misses)]
            yield [str(count), accuracy, str(size), *cells]


def counts(misses: list[str]) -> Iterator[list[str]]:
    """Each pile has class shares of its own, drawn uniformly from all that are possible."""
    for name, make, tasks in (("model", on_task, TASKS), ("answers", of_answers, ANSWERED)):
        overall = []
        for task in tasks:
            own, generator = make(task), np.random.default_rng(0)
            overall.append(np.mean([_counted(own, generator) for _ in range(RESAMPLINGS)], axis=0))
            yield [name, task, *(f"{100 * each:.1f}" for each in overall[-1])]
        held, width, alone, *_, repeated = mean = np.mean(overall, axis=0)
        yield [name, "mean", *(f"{100 * each:.1f}" for each in mean)]
        if min(held, repeated) < LEAST_COVERAGE or width >= alone:
            misses.append(f"counts by {name} held {held:.1%}, at {width / alone:.2f} of the width")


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
    """Compare a language model's answers with a small model's, on samples of what both have."""
    for task in (each for each in ANSWERED if each in TASKS):
        large, small = of_answers(task), on_task(task)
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


def novelty(misses: list[str]) -> Iterator[list[str]]:
    """One class at a time is held out of the labels, and stays in the pile."""
    pool, tests = split_of(NOVEL_TASK, "train"), split_of(NOVEL_TASK, "test")
    for count in NOVEL_TRAINED:
        for has_pile in (False, True):
            routed = unguarded = 0
            aside: list[bool] = []
            for label in sorted({str(each.label) for each in pool}):
                learnt = drawn([each for each in pool if each.label != label], count)
                pile = [each for each in pool if has_pile and each not in learnt]
                own = of_model(NOVEL_TASK, learnt, tests, pile)
                assert own.novelty and own.novelty_scores is not None
                is_new = np.array([each.label == label for each in tests])
                is_novel = own.novelty_scores < own.novelty.cut
                is_sure = is_new & (own.predictions.confidences >= SURE)
                unguarded, routed = unguarded + is_sure.sum(), routed + (is_sure & ~is_novel).sum()
                aside += compress(is_novel, ~is_new)
            shares = unguarded / len(tests), routed / len(tests), np.mean(aside)
            yield [str(count), "yes" if has_pile else "no", *(f"{each:.1%}" for each in shares)]
            if shares[2] > MOST_SET_ASIDE:
                misses.append(f"novelty at {count} documents set {shares[2]:.1%} of others aside")


def write_example(folder: Path) -> None:
    """Write the files that docs/tickets.md routes, with the corpus's labels as people's."""
    new = [replace(each, split=None, extra={}) for each in split_of(SEGMENTS, "test")]
    new = [new[at] for at in np.random.default_rng(0).permutation(len(new))]
    write_jsonl(folder / "answers.jsonl", split_of(SEGMENTS, "train"))
    descriptions = read_card(LIBRARY / "datasets" / f"{SEGMENTS}.toml").descriptions
    rows = [{"label": label, "description": text} for label, text in descriptions.items()]
    write_csv(folder / "categories.csv", ["label", "description"], rows)
    for name, own, columns in (
        ("pile", new, ["id", "text"]),
        ("checked", new[:1500], ["id", "text", "label"]),
        ("rest", new[1500:], ["id", "text", "label"]),
    ):
        write_csv(folder / f"{name}.csv", columns, map(vars, own))


def _heads(*goals: str) -> list[str]:
    return [each for goal in goals for each in (f"{goal}: broken", "refused", "through")]


PARTS = {
    "thresholds": (thresholds, ["task", *_heads("0.9", "0.95")]),
    "repeats": (repeats, ["task", *_heads("kept", "dropped")]),
    "answers": (
        answers,
        ["task", "rows", "confidences", "right", *_heads("0.9", "0.95", "0.95 by class")],
    ),
    "routing": (
        routing,
        ["trained", "right", "checked", *_heads("0.9", "by class", "0.95", "by class")],
    ),
    "counts": (counts, ["by", "task", "held", "width", "alone", "error", "tally's", "repeats"]),
    "paired": (paired, ["task", "accuracy", "macro-F1", "held", "width", "F1: held", "width"]),
    "novelty": (novelty, ["documents", "pile", "no cut", "routed", "others set aside"]),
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
    parser.add_argument("--example", type=Path, metavar="FOLDER", help=write_example.__doc__)
    arguments = parser.parse_args()
    with exit_on_failure():
        write_example(arguments.example) if arguments.example else main(arguments.parts)
