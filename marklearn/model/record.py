"""What a model keeps of its training."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel


class OutOfFold(NamedTuple):
    """What cross-validation predicted, with a row for each distinct document that it held out."""

    probabilities: np.ndarray  # [documents, classes]
    y_onehot: np.ndarray  # [documents, classes] of flags
    # Each class's share of the unlabelled pile, if there was one and a document has one label.
    shares: np.ndarray | None = None


class ClassProfile(BaseModel, frozen=True):
    """What speaks for a class, quoted from the training documents."""

    words: list[str]
    sentences: list[str]


class TeacherRecord(BaseModel, frozen=True):
    """A teacher's part in the training. None of these figures is an accuracy."""

    # Those that were learnt from, which leaves out the texts that people labelled.
    answers: int
    answers_by_class: list[int]
    quoted: int
    # The texts that both labelled, and those on which they agree.
    checked: int
    confirmed: int
    # Of the student, against the model of people's labels alone.
    weight: float
    # Of the cross-validated student with the teacher: the share of documents, and macro-F1.
    agreement: float | None
    macro_agreement: float | None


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
    # The counts above are of people's labels alone.
    teacher: TeacherRecord | None = None
    keep_rare_words: bool = False
    # The label of each highlighter colour in the descriptions table, for highlighted copies.
    colours: dict[str, str] = {}
