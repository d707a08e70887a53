"""Which documents train a challenger and which judge it, and whether it replaces the champion."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from marklearn.corpus.labels import label_key
from marklearn.corpus.record import Document, Label
from marklearn.learners.metrics import macro_f1, micro_f1
from marklearn.model.trained import Model, text_hashes
from marklearn.outputs.rows import RowOptions, predicted_rows
from marklearn.terminal import counted

_ONE_IN = 5
_FEWEST_DOCUMENTS = 5
_ROUGH_BELOW = 50
# Equal scores can be sums in another order.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Sides:
    training: list[Document]
    held_out: list[Document]
    # Where the held-out documents come from, and what else the user should know of them.
    remarks: list[str]


def train_test_split(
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
    """Draw a fifth by each text's own hash, so that none changes sides as the data grows.

    What the champion has learnt from could judge nothing, so it stays in training.
    """
    hashes = text_hashes(documents)
    is_free = np.array([document.split != "validation" for document in documents])
    is_drawn = is_free & (hashes % _ONE_IN == 0) & ~np.isin(hashes, seen)
    taught = {label for each in compress(documents, is_free & ~is_drawn) for label in each.labels}
    # A small class must not be drawn whole.
    return [each for each in compress(documents, is_drawn) if taught.issuperset(each.labels)]


@dataclass(frozen=True)
class Promotion:
    wins: bool
    reason: str
    metrics: dict[str, float]


def judge(
    challenger: Model, champion: Model | None, documents: Sequence[Document], device: str = "auto"
) -> Promotion:
    """Compare the two models on documents that neither has learnt from."""
    ours = _scores(challenger, documents, device)
    metrics = {"training_documents": challenger.documents, "held_out_documents": len(documents)}
    figures: dict[str, float] = metrics | ours
    held_out = counted(len(documents), "held-out document")
    if champion is None:
        scored = f" Its macro-F1 is {ours['macro_f1']:.3f} on {held_out}." if ours else ""
        return Promotion(True, f"There was no champion.{scored}", figures)

    theirs = _scores(champion, documents, device)
    figures |= {f"champion_{name}": score for name, score in theirs.items()}
    if not _keys(challenger.classes) & _keys(champion.classes):
        reason = (
            "It has no class in common with the champion. If the classes were renamed, move the "
            "alias in MLflow. If this is another task, give the model another name."
        )
        return Promotion(False, reason, figures)
    if len(documents) < _FEWEST_DOCUMENTS:
        reason = (
            f"{held_out} cannot show that it is no worse: that takes {_FEWEST_DOCUMENTS}. Label "
            "more documents, or move the alias in MLflow."
        )
        return Promotion(False, reason, figures)
    reason = (
        f"Its macro-F1 is {ours['macro_f1']:.3f} and the champion's {theirs['macro_f1']:.3f}, on "
        f"{held_out}."
    )
    if len(documents) < _ROUGH_BELOW:
        reason += " On so few, chance alone can make such a difference."
    return Promotion(ours["macro_f1"] >= theirs["macro_f1"] - _ROUNDING, reason, figures)


def changed_classes(challenger: Model, champion: Model) -> list[str]:
    remarks = []
    for one, other, remark in (
        (challenger, champion, "New classes, which the champion can only miss"),
        (champion, challenger, "Classes that are gone from the training data"),
    ):
        if own := [
            str(each) for each in one.classes if label_key(each) not in _keys(other.classes)
        ]:
            remarks.append(f"{remark}: {', '.join(own)}.")
    return remarks


def _scores(model: Model, documents: Sequence[Document], device: str) -> dict[str, float]:
    """Score sets of labels, so that models with other classes or several labels compare."""
    if not documents:
        return {}
    rows = predicted_rows(model, model.open_encoder(device), documents, RowOptions())
    given = [_keys(row["label"] if model.multi_label else [row["label"]]) for row in rows]
    true = [_keys(document.labels) for document in documents]
    classes = sorted(_keys(model.classes).union(*true))
    truth, predicted = (
        np.array([[name in labels for name in classes] for labels in side])
        for side in (true, given)
    )
    return {"macro_f1": macro_f1(truth, predicted), "micro_f1": micro_f1(truth, predicted)}


def _keys(labels: Iterable[Label]) -> set[str]:
    return set(map(label_key, labels))
