"""The labels that a model most disagrees with, when it has not seen them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marklearn.corpus.labels import classes_of
from marklearn.corpus.record import Document, Label
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder, encode_documents
from marklearn.learners import DEFAULT_METHOD, fit
from marklearn.learners.base import Task
from marklearn.learners.folds import NEVER_LEFT_OUT, assign_folds, copies


@dataclass(frozen=True)
class LabelIssue:
    document: Document
    predicted: Label
    # The probability of the label that the document has.
    probability: float


def find_label_issues(documents: Sequence[Document], encoder: Encoder) -> list[LabelIssue]:
    """Return the labels that cross-validation disputes, the most doubtful first."""
    classes = classes_of(documents, "the documents")
    corpus = encode_documents(encoder, [*map(Splitter().with_sentences, documents)], "Encoding")
    targets = Task(classes, corpus).targets(corpus)
    folds, issues = assign_folds(copies(documents), targets, seed=0), []
    for fold in np.setdiff1d(folds, NEVER_LEFT_OUT):
        learnt, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        predictor = fit(DEFAULT_METHOD, Task(classes, corpus.take(learnt.tolist())))
        rows = predictor.probabilities(corpus.take(held_out.tolist()))
        issues += [
            LabelIssue(documents[index], classes[row.argmax()], float(row[targets[index]]))
            for index, row in zip(held_out.tolist(), rows, strict=True)
            if row.argmax() != targets[index] and targets[index] in targets[learnt]
        ]
    return sorted(issues, key=lambda issue: issue.probability)
