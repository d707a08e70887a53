"""The labels that a model most disagrees with, when it has not seen them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marklearn.corpus.classes import training_classes
from marklearn.corpus.record import Document, Label
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder, encode_documents
from marklearn.learners import DEFAULT_METHOD, fit, single_threaded
from marklearn.learners.base import Task
from marklearn.model.trained import Model


@dataclass(frozen=True)
class LabelIssue:
    document: Document
    predicted: Label
    # The probability of the label that the document has.
    probability: float


def find_label_issues(documents: Sequence[Document], encoder: Encoder) -> list[LabelIssue]:
    """Return the labels that cross-validation disputes, the most doubtful first."""
    classes = training_classes(documents, "the documents")
    corpus = encode_documents(encoder, [*map(Splitter().with_sentences, documents)], "Encoding")
    task = Task(classes, corpus)
    with single_threaded():
        rows = fit(DEFAULT_METHOD, task).out_of_fold
    assert rows is not None
    issues = [
        LabelIssue(document, classes[row.argmax()], float(row[target]))
        for document, row, target in zip(documents, rows, task.targets(corpus), strict=True)
        if row[target] < row.max()
    ]
    return sorted(issues, key=lambda issue: issue.probability)


def label_probabilities(model: Model, documents: Sequence[Document]) -> np.ndarray:
    """Return the probability of each document's label, from a model that had not learnt it.

    `model` is fresh from `train(documents, ...)`. A document that was not held out gets NaN. With
    several labels, the probability is that of the least likely of its decisions.
    """
    found = np.full(len(documents), np.nan)
    if (rows := model.predictor.out_of_fold) is not None and len(rows):
        learnt = [index for index, each in enumerate(documents) if each.split == "train"]
        has = np.array([[c in documents[index].labels for c in model.classes] for index in learnt])
        found[learnt] = np.where(has, rows, 1 - rows if model.multi_label else 1).min(axis=1)
    return found
