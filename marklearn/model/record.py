"""What a model keeps of its training."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel


class OutOfFold(NamedTuple):
    """What cross-validation predicted, with a row for each distinct document that it held out."""

    probabilities: np.ndarray  # [documents, classes]
    y_onehot: np.ndarray  # [documents, classes] of flags


class ClassProfile(BaseModel, frozen=True):
    """What speaks for a class, quoted from the training documents."""

    words: list[str]
    sentences: list[str]


class TrainingRecord(BaseModel, frozen=True, extra="allow"):
    """What a model was trained on. Older models may lack the fields that have defaults."""

    documents: int | None = None
    documents_by_class: list[int]
    highlighted_documents: int
    validation_documents: int
    unlabelled_documents: int | None = None
    finetune: str | int = "none"
    seed: int
    marklearn: str
    # Whether Python was given the labels as a matrix of 0 and 1.
    indicators: bool = False
    # Each of these two is empty, or has an entry for each class.
    descriptions: list[str] = []
    profiles: list[ClassProfile] = []
    # How many documents repeat another, wholly or nearly. Models before version 3 lack it.
    near_copies: int | None = None
    # The share of sentences that were highlighted for a label, which sets how much evidence is
    # listed. Models before version 3 lack it.
    highlighted_share: float | None = None
