"""Which documents train a challenger, and which judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from marklearn.corpus.record import Document
from marklearn.model.trained import Model, text_hashes
from marklearn.progress import counted

_ONE_IN = 5


@dataclass(frozen=True)
class Sides:
    training: list[Document]
    held_out: list[Document]
    # Where the held-out documents come from, and what else the user should know of them.
    remarks: list[str]


def take_sides(
    documents: Sequence[Document], given: Sequence[Document], champion: Model | None
) -> Sides:
    """Hold out the `given` documents, or else the test split, or else a stable draw."""
    seen = champion.seen if champion else np.zeros(0, dtype=np.int64)
    if given:
        held_out, origin = _test_split(given) or list(given), "the held-out file"
    elif held_out := _test_split(documents):
        origin = "the test split"
    else:
        held_out, origin = _drawn(documents, seen), "a fifth of the data, drawn by their text"
    is_held = np.isin(text_hashes(documents), text_hashes(held_out))
    unseen = list(compress(held_out, ~np.isin(text_hashes(held_out), seen)))
    remarks = [f"Held out {counted(len(held_out), 'document')}: {origin}."]
    if known := len(held_out) - len(unseen):
        remarks.append(f"The champion has learnt from {known:,} of them, which are not scored.")
    return Sides(list(compress(documents, ~is_held)), unseen, remarks)


def _test_split(documents: Sequence[Document]) -> list[Document]:
    return [document for document in documents if document.split == "test"]


def _drawn(documents: Sequence[Document], seen: np.ndarray) -> list[Document]:
    """By each text's own hash, so that none changes sides as the data grows.

    What the champion has learnt from could judge nothing, so it stays in training.
    """
    hashes = text_hashes(documents)
    is_free = np.array([document.split != "validation" for document in documents])
    is_drawn = is_free & (hashes % _ONE_IN == 0) & ~np.isin(hashes, seen)
    taught = {label for each in compress(documents, is_free & ~is_drawn) for label in each.labels}
    # A small class must not be drawn whole.
    return [each for each in compress(documents, is_drawn) if taught.issuperset(each.labels)]
