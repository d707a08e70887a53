"""Auto's macro-F1 on the suite's ten tasks, beside its peers and the previous release."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from corpora import encoded
from peers import documents
from scipy.stats import sem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from marklearn.corpus.sources.card import Card, read_card
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.loading import encoder_spec
from marklearn.errors import exit_on_failure
from marklearn.files import read_json
from marklearn.learners import fit, single_threaded
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide, macro_f1
from marklearn.study.protocol.budgets import document_sequence, shuffled
from marklearn.terminal import table
from marklearn.version import LIBRARY

TASKS = (
    *("nda-solicitation", "nda-retention", "nda-provisions", "terms-en", "terms-de"),
    *("laptop-support", "laptop-topics", "privacy-policies", "exploration", "hatebr"),
)
BUDGETS, SEEDS = (10, 30, 100), range(5)
# `score` as it came out in 0.1.0, on the test split.
RELEASED, KEPT = "previous release", Path(__file__).with_name("suite_previous.json")
GAINS = {"names": (6, 4, 3), "descriptions": (12, 6, 4)}
MOST_BEHIND, MOST_NAME_COST, NAMES_FADE_FROM = 2, 1, 30
# By task and way, [budgets, seeds] in per cent.
Results = Mapping[str, Mapping[str, np.ndarray]]


@cache
def card(name: str) -> Card:
    return read_card(LIBRARY / "datasets" / f"{name}.toml")


def draw(
    name: str, split: str, budget: int, seed: int, language: str
) -> tuple[Task, EncodedCorpus]:
    """Return the task and the documents to score. Of the few NDAs, each seed holds out a fifth."""
    corpus = encoded(name, "all", encoder_spec(language=language), card(name).language)
    pool, held_out = corpus.of_split("train"), corpus.of_split(split)
    if name.startswith("nda"):
        usable = [
            i for i, each in enumerate(corpus.documents) if each.split != "test" or split == "test"
        ]
        corpus = corpus.take(usable)
        fold = set(shuffled(corpus.documents, "folds")[seed :: len(SEEDS)])
        pool = corpus.take([index for index in range(len(corpus)) if index not in fold])
        held_out = corpus.take(sorted(fold))
    return described_task(name, pool, budget, seed), held_out


def described_task(name: str, pool: EncodedCorpus, budget: int, seed: int) -> Task:
    train = pool.take(document_sequence(pool.documents, seed)[:budget])
    classes = sorted({label for each in documents(name) for label in each.labels})
    descriptions = [card(name).descriptions[str(label)] for label in classes]
    return Task(classes, train, seed=seed, descriptions=descriptions)


def named(task: Task, names: Sequence[str] = ()) -> Task:
    return replace(task, names=names, descriptions=())


def without_highlights(task: Task) -> Task:
    plain = [replace(each, rationales=()) for each in task.train.documents]
    return replace(task, train=replace(task.train, documents=plain))


_UNRELATED = ("heron", "velvet", "quartz", "maple", "tango", "walnut", "comet")
CHANGES: dict[str, Callable[[Task], Task]] = {
    "names": named,
    "descriptions": lambda task: task,
    "descriptions, no highlights": without_highlights,
    "descriptions, rare words kept": lambda task: replace(task, keep_rare_words=True),
    "numbered": lambda task: named(task, [*map(str, range(len(task.classes)))]),
    "meaningless": lambda task: named(task, np.resize(_UNRELATED, len(task.classes)).tolist()),
    "swapped": lambda task: named(task, np.roll(task.class_names, 1).tolist()),
}
LOGISTIC, ENGLISH = "logistic regression", "descriptions, English encoder"
WAYS = (*CHANGES, LOGISTIC, ENGLISH)


def logistic(task: Task, held_out: EncodedCorpus) -> np.ndarray:
    """Return the labels of a balanced regression on the standardised mean sentence vector."""

    def predicted(targets: np.ndarray) -> np.ndarray:
        if len(set(targets)) == 1:
            return np.full(len(held_out), targets[0])
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
        return model.fit(task.train.document_means, targets).predict(held_out.document_means)

    targets = task.targets(task.train)
    return np.column_stack([*map(predicted, targets.T)]) if task.multi_label else predicted(targets)


def score(name: str, split: str, way: str, budget: int, seed: int) -> float:
    task, held_out = draw(
        name, split, budget, seed, "en" if way == ENGLISH else card(name).language
    )
    with single_threaded():
        if way == LOGISTIC:
            predicted = logistic(task, held_out)
        else:
            predictor = fit("auto", CHANGES["descriptions" if way == ENGLISH else way](task))
            predicted = decide(predictor.probabilities(held_out), task.multi_label)
    return 100 * macro_f1(task.targets(held_out), predicted)


def measure(name: str, split: str, ways: Sequence[str]) -> dict[str, np.ndarray]:
    ways = [way for way in ways if way != ENGLISH or card(name).language != "en"]
    runs = [[[score(name, split, way, b, seed) for way in ways] for seed in SEEDS] for b in BUDGETS]
    results = dict(zip(ways, np.moveaxis(np.array(runs), 2, 0), strict=True))
    return results | ({RELEASED: np.array(read_json(KEPT)[name])} if split == "test" else {})


def shown(runs: np.ndarray) -> str:
    return " / ".join(f"{each:.1f}" for each in runs.mean(axis=1))


def report(results: Results) -> Iterator[str]:
    """Print the table, and yield the targets that were missed."""
    ways = [way for way in (RELEASED, *WAYS) if any(way in each for each in results.values())]
    rows = [[n, *(shown(own[w]) if w in own else "" for w in ways)] for n, own in results.items()]
    means = {
        way: np.mean([own[way] for own in results.values()], axis=0)
        for way in ways
        if all(way in own for own in results.values())
    }
    rows.append(["mean", *(shown(means[way]) if way in means else "" for way in ways)])
    print(table([f"Macro-F1 at {BUDGETS}", *ways], rows))

    def leads(runs: Mapping[str, np.ndarray], way: str, other: str) -> Iterator[tuple]:
        if way in runs and other in runs:
            paired = runs[way] - runs[other]
            yield from zip(BUDGETS, paired.mean(axis=1), sem(paired, axis=1), strict=True)

    for way, targets in GAINS.items():
        for (budget, lead, error), target in zip(
            leads(means, way, RELEASED), targets, strict=False
        ):
            print(f"With {way}, {budget} documents: {lead:+.1f} ± {error:.1f} on {RELEASED}.")
            if lead < target:
                yield f"With {way}, {budget} documents: {lead:+.1f}, and the target is +{target}."
    for way in ("meaningless", "swapped"):
        for budget, lead, _ in leads(means, way, "numbered"):
            if budget >= NAMES_FADE_FROM and -lead >= MOST_NAME_COST:
                yield f"At {budget} documents, {way} names cost {-lead:.1f} points."
    pairs = [*product(GAINS, (LOGISTIC, RELEASED)), ("descriptions", "descriptions, no highlights")]
    for (name, runs), (way, other) in product(results.items(), pairs):
        for budget, lead, error in leads(runs, way, other):
            if -lead > max(MOST_BEHIND, 2 * error):
                yield f"{name}, {way}, {budget} documents: {lead:+.1f} ± {error:.1f} on {other}."


def main(split: str, tasks: Sequence[str], ways: Sequence[str]) -> None:
    if misses := [*report({name: measure(name, split, ways) for name in tasks})]:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    with exit_on_failure():
        main(**vars(parser.parse_args()))
