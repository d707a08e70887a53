"""How near the figure that `train` prints is to the model's score on other documents."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from peers import documents
from scipy.stats import binomtest, sem

from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.errors import InputError, exit_on_failure
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide, macro_f1
from marklearn.learners.settings import TrainConfig
from marklearn.model.estimate import cross_validated
from marklearn.model.scores import flags
from marklearn.model.training import train
from marklearn.terminal import table

DATASETS = (
    *("asrs", "privacy-policies", "laptop-support", "laptop-topics", "terms-en", "exploration"),
)
SEEDS, MOST_SCORED, PILE, MOST_BIAS = range(10), 400, 100, 0.01
# How often `train` says that its range holds.
STATED = 0.9
SIGNATURES = ("\n\nSent from my phone", "\n\nKind regards, the front desk")
FEW, MANY, COPIED, PICKED = "30", "100", "30, each three times", "up to 60 picked by class, a pile"
CASES = {FEW: 30, MANY: 100, COPIED: 30, PICKED: 60}


def split(drawn: list[Document], case: str) -> tuple[list[Document], ...]:
    """Return the documents to learn from, the pile and the documents to score."""
    size = CASES[case]
    if case == PICKED:
        pool, classes = drawn[: len(drawn) // 2], sorted({each.labels for each in drawn})
        by_class = ([each for each in pool if each.labels == own] for own in classes)
        learnt = [each for own in by_class for each in own[: size // len(classes)]]
        rest = drawn[len(pool) :]
        return learnt, [replace(it, label=None, rationales=()) for it in rest[:PILE]], rest
    signed = [
        replace(each, text=each.text + signature, sentences=None)
        for signature in (SIGNATURES if case == COPIED else ())
        for each in drawn[:size]
    ]
    return [*drawn[:size], *signed], [], drawn[size:]


def trials(pool: Sequence[Document], case: str, config: TrainConfig) -> Iterator[list[float]]:
    """Yield the estimate, its range and the score on unused documents, for each random draw."""
    encoder = config.open_encoder()
    for seed in SEEDS:
        order = np.random.default_rng([seed, [*CASES].index(case)]).permutation(len(pool))
        learnt, pile, rest = split([pool[index] for index in order], case)
        try:
            model = train(learnt, config, encoder, unlabelled=pile)
        except InputError:
            continue
        if not (estimate := cross_validated(model)):
            continue
        rest = [
            each
            for each, is_learnt in zip(rest, model.has_learnt(rest[:MOST_SCORED]), strict=False)
            if not is_learnt and set(each.labels) <= set(model.classes)
        ]
        corpus, classes = model.encode(rest, model.predictor.encoder(encoder)), len(model.classes)
        found = macro_f1(
            flags(Task(model.classes, corpus).targets(corpus), classes),
            flags(decide(model.predictor.probabilities(corpus), model.multi_label), classes),
            np.array([own.recall is not None for own in estimate.per_class]),
        )
        yield [estimate.macro_f1, *estimate.macro_f1_interval, found]


def summary(rows: Sequence[Sequence[float]]) -> list[object]:
    estimate, low, high, found = 100 * np.array(rows).T
    error = f"{np.mean(estimate - found):+.1f} ± {sem(estimate - found):.1f}"
    figures = [f"{estimate.mean():.1f}", f"{found.mean():.1f}", error, f"{np.mean(high - low):.1f}"]
    return [len(rows), *figures, sum(found < low), sum(found > high)]


def main(datasets: Sequence[str]) -> None:
    config = TrainConfig(card_examples=0)
    runs: dict[str, list[list[float]]] = {name: [] for name in (*datasets, *CASES, "all")}
    for name in datasets:
        pool = [Splitter().with_sentences(it) for it in documents(name) if it.split == "train"]
        if multi_label := any(len(each.labels) != 1 for each in pool):
            pool = [replace(each, label=each.labels) for each in pool]
        for case in (each for each in CASES if not (multi_label and each == PICKED)):
            own = [*trials(pool, case, config)]
            for group in (name, case, "all"):
                runs[group] += own
    columns = ["Runs", "Estimate", "Found", "Error", "Range's width", "Below it", "Above it"]
    print(table(["", *columns], [[name, *summary(own)] for name, own in runs.items() if own]))
    estimate, low, high, found = np.array(runs["all"]).T
    held, bias = int(sum((low <= found) & (found <= high))), np.mean(estimate - found)
    if binomtest(held, len(found), STATED, "less").pvalue < 0.05 or abs(bias) > MOST_BIAS:
        raise SystemExit(f"Missed: the range held {held} of {len(found)}, with bias {bias:+.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    with exit_on_failure():
        main(**vars(parser.parse_args()))
