"""A language model's answers, a small model that learnt from them, and the two together."""

import argparse
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from peers import documents
from suite import card

from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncodedCorpus, encode_documents
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.errors import InputError, exit_on_failure
from marklearn.learners import fit, single_threaded
from marklearn.learners.base import Task
from marklearn.learners.metrics import confidence, decide, macro_f1
from marklearn.study.protocol.budgets import document_sequence
from marklearn.terminal import table

TASKS = ("laptop-support", "laptop-topics", "exploration", "terms-en", "privacy-policies")
LABELS, SEEDS, SHARES, MOST_SCORED = 30, range(3), (0.1, 0.2, 0.5), 700
LEAST_ALONE, LEAST_GAIN, MOST_SHUFFLED_COST = 79.5, 1.5, 2
STUDENT, PEOPLE = "student", f"{LABELS} labels alone"
BOTH, SHUFFLED = f"student, {LABELS} labels", f"shuffled teacher, {LABELS} labels"


@dataclass(frozen=True)
class Setting:
    # The teacher's answers to the training split, and no labels.
    task: Task
    # The same documents with people's labels.
    pool: EncodedCorpus
    scored: EncodedCorpus
    # The teacher's answers to those, if it has read them.
    answers: EncodedCorpus | None

    @classmethod
    def of(cls, name: str, split: str) -> "Setting":
        """For validation, score the documents outside the test split that taught nothing."""
        if not (mirror := os.environ.get("MARKLEARN_MIRROR")):
            raise InputError("set MARKLEARN_MIRROR to a folder that holds llm-answers/.")
        every = [*map(Splitter().with_sentences, documents(name))]
        rows = read_predictions(Path(mirror, "llm-answers", f"{name}.jsonl")).match(every).rows
        answers = {
            each.id: replace(each, label=row.label, rationales=row.evidence)
            for each, row in zip(every, rows, strict=True)
            if row
        }
        learnt = {each.id: each for each in every if each.split == "train" and each.id in answers}
        if split == "test":
            new = [each for each in every if each.split == "test" and each.id in answers]
        else:
            new = [each for each in every if each.split != "test" and each.id not in learnt]
        encoder = open_encoder(encoder_spec())
        pool = encode_documents(encoder, [*learnt.values()])
        scored = encode_documents(encoder, new[:MOST_SCORED])

        def taught(corpus: EncodedCorpus) -> EncodedCorpus:
            return replace(corpus, documents=[answers[each.id] for each in corpus.documents])

        classes = sorted({label for each in every for label in each.labels})
        descriptions = [card(name).descriptions[str(label)] for label in classes]
        task = Task(classes, pool.take([]), descriptions=descriptions, teacher=taught(pool))
        return cls(task, pool, scored, taught(scored) if split == "test" else None)

    def probabilities(self, task: Task) -> np.ndarray:
        with single_threaded():
            return fit("auto", task).probabilities(self.scored)

    def score(self, predicted: np.ndarray) -> float:
        return 100 * macro_f1(self.task.targets(self.scored), predicted)

    def labelled(self, change: Callable[[Task], Task]) -> float:
        """Return the mean score over the seeds' draws of people's labels."""
        scores = []
        for seed in SEEDS:
            train = self.pool.take(document_sequence(self.pool.documents, seed)[:LABELS])
            found = self.probabilities(change(replace(self.task, train=train, seed=seed)))
            scores.append(self.score(decide(found, self.task.multi_label)))
        return float(np.mean(scores))


def changed(task: Task, change: Callable[[Sequence[Document]], list[Document]]) -> Task:
    assert task.teacher
    return replace(task, teacher=replace(task.teacher, documents=change(task.teacher.documents)))


def shuffled(task: Task) -> Task:
    """Give each document another's label, and a random sentence wherever that one had a quote."""
    generator = np.random.default_rng(task.seed)

    def swapped(own: Document, other: Document) -> Document:
        spans = own.sentences or ()
        quotes = (
            replace(spans[generator.integers(len(spans))], label=each.label)
            for each in other.rationales
        )
        return replace(own, label=other.label, rationales=tuple(quotes))

    return changed(
        task,
        lambda some: [*map(swapped, some, (some[i] for i in generator.permutation(len(some))))],
    )


def measure(name: str, split: str) -> dict[str, float]:
    setting, scores = Setting.of(name, split), {}
    task = setting.task
    found = setting.probabilities(task)
    predicted = decide(found, task.multi_label)
    scores[STUDENT] = setting.score(predicted)
    if setting.answers:
        theirs = task.targets(setting.answers)
        order = np.argsort([confidence(row, task.multi_label) for row in found], kind="stable")
        for share in SHARES:
            doubtful, together = order[: round(share * len(order))], predicted.copy()
            together[doubtful] = theirs[doubtful]
            scores[f"together, the teacher reading {share:.0%}"] = setting.score(together)
        scores["teacher"] = setting.score(theirs)
    unquoted = changed(task, lambda some: [replace(each, rationales=()) for each in some])
    found = setting.probabilities(unquoted)
    return scores | {
        "student, no quotes": setting.score(decide(found, task.multi_label)),
        BOTH: setting.labelled(lambda task: task),
        PEOPLE: setting.labelled(lambda task: replace(task, teacher=None)),
        SHUFFLED: setting.labelled(shuffled),
    }


def misses(means: Mapping[str, float]) -> Iterator[str]:
    if means[STUDENT] < LEAST_ALONE:
        yield f"The student has {means[STUDENT]:.1f}, and the target is {LEAST_ALONE}."
    if (gain := means[BOTH] - means[STUDENT]) < LEAST_GAIN:
        yield f"{LABELS} labels add {gain:.1f} points, and the target is {LEAST_GAIN}."
    if (cost := means[PEOPLE] - means[SHUFFLED]) > MOST_SHUFFLED_COST:
        yield f"A shuffled teacher costs {cost:.1f} points, and may cost {MOST_SHUFFLED_COST}."


def main(split: str, tasks: Sequence[str]) -> None:
    results = [measure(name, split) for name in tasks]
    means = {way: float(np.mean([each[way] for each in results])) for way in results[0]}
    rows = [[way, *(f"{each[way]:.1f}" for each in [*results, means])] for way in means]
    print(table(["Macro-F1", *tasks, "mean"], rows))
    if missed := [*misses(means)]:
        raise SystemExit("\n".join(missed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    with exit_on_failure():
        main(**vars(parser.parse_args()))
