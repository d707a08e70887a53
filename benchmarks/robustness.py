"""Auto beside labels-only on awkward data, with its calibration."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from corpora import encoded

from marklearn.corpus.record import Document, Label, Span
from marklearn.corpus.words import words, words_under
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.loading import encoder_spec
from marklearn.errors import exit_on_failure
from marklearn.learners import fit
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide, micro_f1
from marklearn.model.evaluation import calibration
from marklearn.study.protocol.budgets import document_sequence
from marklearn.terminal import table

BUDGETS, SEEDS = (20, 50, 150), range(5)
MOST_BEHIND, MOST_CALIBRATION_ERROR, CALIBRATED_FROM = 0.01, 0.08, 50

# From the training documents, the class to single out and a generator, to new documents.
Change = Callable[[Sequence[Document], Label, np.random.Generator], Sequence[Document]]


def on_one_in_ten(documents: Sequence[Document], *_: object) -> list[Document]:
    # In pairs, since a sequence begins with the classes in turns.
    return [d if i % 20 < 2 else replace(d, rationales=()) for i, d in enumerate(documents)]


def on_none(documents: Sequence[Document], *_: object) -> list[Document]:
    return [replace(each, rationales=()) for each in documents]


def on_one_class(documents: Sequence[Document], label: Label, _: object) -> list[Document]:
    return [each if each.label == label else replace(each, rationales=()) for each in documents]


def a_third_moved(
    documents: Sequence[Document], _: Label, generator: np.random.Generator
) -> list[Document]:
    def moved(document: Document) -> Iterator[Span]:
        all_words = words(document.text)
        for span in document.rationales:
            length = len(words_under(span, all_words))
            if length and generator.random() < 1 / 3:
                first = generator.integers(len(all_words) - length + 1)
                yield Span(all_words[first].start, all_words[first + length - 1].end)
            else:
                yield span

    return [replace(each, rationales=tuple(moved(each))) for each in documents]


@dataclass(frozen=True)
class Case:
    dataset: str
    title: str
    change: Change | None = None
    imbalanced: bool = False


CASES = [
    Case("tweets", "short, three classes"),
    Case("hallmarks", "multi-label"),
    *(
        case
        for dataset in ("asrs", "imdb")
        for case in (
            Case(dataset, "as it is"),
            Case(dataset, "9:1 imbalance", imbalanced=True),
            Case(dataset, "a tenth highlighted", on_one_in_ten),
            Case(dataset, "no highlights", on_none),
            Case(dataset, "one class highlighted", on_one_class),
            Case(dataset, "a third at random", a_third_moved),
        )
    ),
]


def nine_to_one(corpus: EncodedCorpus, seed: int, rare: Label) -> list[int]:
    order = document_sequence(corpus.documents, seed)
    few = [index for index in order if corpus.documents[index].label == rare]
    many = [index for index in order if corpus.documents[index].label != rare]
    return [i for n in range(len(many) // 9) for i in (few[n], *many[9 * n : 9 * n + 9])]


def prepared(case: Case, split: str, budget: int, seed: int) -> tuple[Task, EncodedCorpus]:
    pool, held_out = (encoded(case.dataset, each, encoder_spec()) for each in ("train", split))
    classes = sorted({label for each in pool.documents for label in each.labels})
    singled_out = classes[seed % len(classes)]
    order = document_sequence(pool.documents, seed)
    if case.imbalanced:
        order = nine_to_one(pool, seed, singled_out)
        held_out = held_out.take(nine_to_one(held_out, seed, singled_out))
    train = pool.take(order[:budget])
    if case.change:
        changed = case.change(train.documents, singled_out, np.random.default_rng(seed))
        train = replace(train, documents=changed)
    return Task(classes, train, seed=seed), held_out


def measure(task: Task, held_out: EncodedCorpus) -> list[float]:
    """Return both methods' scores, and auto's calibration error."""
    truth, auto = task.targets(held_out), fit("auto", task)
    own, plain = (each.probabilities(held_out) for each in (auto, fit("labels-only", task)))
    score, baseline = (micro_f1(truth, decide(each, task.multi_label)) for each in (own, plain))
    if task.multi_label:
        own, truth = np.column_stack([1 - own.ravel(), own.ravel()]), truth.ravel()
    return [score, baseline, calibration(own, truth)["expected_error"]]


def main(split: str) -> None:
    rows, misses = [], []
    for case in CASES:
        for budget in BUDGETS:
            runs = np.array([measure(*prepared(case, split, budget, seed)) for seed in SEEDS])
            score, baseline, error = runs.mean(axis=0)
            figures = (f"{100 * score:.1f}", f"{100 * baseline:.1f}", f"{error:.3f}")
            rows.append([case.dataset, case.title, budget, *figures])
            place = f"{case.dataset}, {case.title}, {budget} documents"
            if score < baseline - MOST_BEHIND:
                misses.append(f"{place}: {100 * (baseline - score):.1f} points behind labels-only.")
            if budget >= CALIBRATED_FROM and error >= MOST_CALIBRATION_ERROR:
                misses.append(f"{place}: a calibration error of {error:.3f}.")
    print(table(["dataset", "case", "documents", "auto", "labels-only", "calibration"], rows))
    print("Scores are accuracy in per cent, or micro-F1 with several labels.")
    if misses:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    with exit_on_failure():
        main(parser.parse_args().split)
