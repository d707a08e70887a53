"""How often the range that `train` prints holds the model's score on other documents."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from peers import documents

from marklearn.corpus.record import Document
from marklearn.errors import InputError, exit_on_failure
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide
from marklearn.learners.settings import TrainConfig
from marklearn.model.estimate import cross_validated
from marklearn.model.scores import flags, score
from marklearn.model.training import train
from marklearn.terminal import table

DATASETS = (
    "asrs",
    "privacy-policies",
    "laptop-support",
    "laptop-topics",
    "terms-en",
    "exploration",
)
BUDGETS, SEEDS, MOST_SCORED = (30, 100), range(5), 400
SIGNATURES = ("", "\n\nSent from my phone", "\n\nKind regards, the front desk")
LEAST_COVERAGE, MOST_FLATTERY = 0.85, 0.03
CONFIG = TrainConfig(card_examples=0)


def trials(pool: Sequence[Document], budget: int, copies: int) -> Iterator[list[float]]:
    """Yield the estimate, its range and the score on unused documents, for each random draw."""
    encoder = CONFIG.open_encoder()
    for seed in SEEDS:
        drawn = [pool[index] for index in np.random.default_rng(seed).permutation(len(pool))]
        signed = [
            replace(each, text=each.text + signature, sentences=None)
            for signature in SIGNATURES[1:copies]
            for each in drawn[:budget]
        ]
        try:
            model = train([*drawn[:budget], *signed], CONFIG, encoder)
        except InputError:
            continue
        if not (estimate := cross_validated(model)):
            continue
        rest = drawn[budget : budget + MOST_SCORED]
        rest = [
            each
            for each, is_learnt in zip(rest, model.has_learnt(rest), strict=True)
            if not is_learnt and set(each.labels) <= set(model.classes)
        ]
        corpus, classes = model.encode(rest, encoder), len(model.classes)
        found = score(
            flags(Task(model.classes, corpus).targets(corpus), classes),
            flags(decide(model.predictor.probabilities(corpus), model.multi_label), classes),
            averaged=np.array([own.recall is not None for own in estimate.per_class]),
        )
        yield [estimate.macro_f1, *estimate.macro_f1_interval, found.macro_f1]


def summary(rows: Sequence[Sequence[float]]) -> list[object]:
    estimate, low, high, found = np.array(rows).T
    figures = (each.mean() for each in (estimate, found, high - low))
    return [len(rows), *(f"{100 * x:.1f}" for x in figures), sum(found < low), sum(found > high)]


def main(datasets: Sequence[str]) -> None:
    rows, everything = [], []
    for name in datasets:
        pool = [each for each in documents(name) if each.split == "train"]
        if any(len(each.labels) != 1 for each in pool):
            pool = [replace(each, label=each.labels) for each in pool]
        for budget, copies in [*((budget, 1) for budget in BUDGETS), (BUDGETS[0], len(SIGNATURES))]:
            if own := list(trials(pool, budget, copies)):
                rows.append([name, budget, copies, *summary(own)])
                everything += own
    columns = ["Runs", "Estimate", "Found", "Range's width", "Below it", "Above it"]
    rows.append(["all", "", "", *summary(everything)])
    print(table(["Dataset", "Documents", "Copies", *columns], rows))
    estimate, low, high, found = np.array(everything).T
    coverage, flattery = np.mean((low <= found) & (found <= high)), np.mean(estimate - found)
    if coverage < LEAST_COVERAGE or flattery > MOST_FLATTERY:
        raise SystemExit(f"Missed: the range held {coverage:.0%}, and flatters by {flattery:.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    with exit_on_failure():
        main(parser.parse_args().datasets)
