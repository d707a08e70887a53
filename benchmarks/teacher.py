"""A language model's answers, a small model that learnt from them, and the two together."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from corpora import described_task, encoded, run_auto

from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.record import Document
from marklearn.encoders.base import EncodedCorpus
from marklearn.errors import InputError
from marklearn.learners.base import Task
from marklearn.learners.metrics import confidence, decide, macro_f1

TASKS = ("laptop-support", "laptop-topics", "exploration", "terms-en", "privacy-policies")
LABELS, SHARES = 30, (0.1, 0.2, 0.5)


def answers_to(name: str) -> dict[object, Document]:
    """Return by id the documents that the teacher has read, as it labelled them."""
    if not (mirror := os.environ.get("MARKLEARN_MIRROR")):
        raise InputError("set MARKLEARN_MIRROR to a folder that holds llm-answers/.")
    every = encoded(name).documents
    rows = read_predictions(Path(mirror, "llm-answers", f"{name}.jsonl")).match(every).rows
    return {
        each.id: replace(each, label=row.label, rationales=row.evidence)
        for each, row in zip(every, rows, strict=True)
        if row
    }


def measure(name: str, split: str, seed: int) -> dict[str, float]:
    """For validation, score the documents outside the test split that taught nothing."""
    corpus, answers = encoded(name), answers_to(name)
    is_read = np.array([each.id in answers for each in corpus.documents])
    splits = np.array([each.split for each in corpus.documents])
    is_learnt = is_read & (splits == "train")
    is_scored = is_read & (splits == "test") if split == "test" else ~is_learnt & (splits != "test")
    pool, scored = (corpus.take(np.flatnonzero(each).tolist()) for each in (is_learnt, is_scored))

    def taught(some: EncodedCorpus) -> EncodedCorpus:
        return replace(some, documents=[answers[each.id] for each in some.documents])

    people = described_task(name, pool, LABELS, seed)
    both = replace(people, teacher=taught(pool))
    alone = replace(both, train=pool.take([]))

    def score(predicted: np.ndarray) -> float:
        return 100 * macro_f1(alone.targets(scored), predicted)

    def frozen(task: Task) -> float:
        return score(decide(run_auto(name, task, scored, "none").probabilities, task.multi_label))

    run = run_auto(name, alone, scored)
    predicted = decide(run.probabilities, alone.multi_label)
    scores = {"student": score(predicted)}
    if split == "test":
        theirs = alone.targets(taught(scored))
        sure = [confidence(row, alone.multi_label) for row in run.probabilities]
        order = np.argsort(sure, kind="stable")
        for share in SHARES:
            doubtful, together = order[: round(share * len(order))], predicted.copy()
            together[doubtful] = theirs[doubtful]
            scores[f"together, the teacher reading {share:.0%}"] = score(together)
        scores["teacher"] = score(theirs)
    return scores | {
        "frozen student": frozen(alone),
        "frozen, no quotes": frozen(_changed(alone, _unquoted)),
        f"frozen, and {LABELS} labels": frozen(both),
        f"frozen, {LABELS} labels alone": frozen(people),
        f"frozen, {LABELS} labels, shuffled answers": frozen(_changed(both, _shuffled)),
        "tuned, per cent": 100 * run.is_tuned,
        "seconds": run.seconds,
    }


def _changed(task: Task, change: Callable[[Sequence[Document], int], list[Document]]) -> Task:
    assert task.teacher
    documents = change(task.teacher.documents, task.seed)
    return replace(task, teacher=replace(task.teacher, documents=documents))


def _unquoted(answers: Sequence[Document], _seed: int) -> list[Document]:
    return [replace(each, rationales=()) for each in answers]


def _shuffled(answers: Sequence[Document], seed: int) -> list[Document]:
    """Give each document another's label, and a random sentence wherever that one had a quote."""
    generator = np.random.default_rng(seed)

    def swapped(own: Document, other: Document) -> Document:
        spans = own.sentences or ()
        quotes = (
            replace(spans[generator.integers(len(spans))], label=each.label)
            for each in other.rationales
        )
        return replace(own, label=other.label, rationales=tuple(quotes))

    return [*map(swapped, answers, (answers[i] for i in generator.permutation(len(answers))))]
