"""A prediction as the row that every output is made from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from marklearn.corpus.record import Document
from marklearn.encoders.base import Encoder
from marklearn.learners.metrics import confidence
from marklearn.model.trained import Model, Prediction, in_batches

Row = dict[str, Any]
OWN_KEYS = ("id", "label", "probabilities", "evidence", "reason")
EMPTY, DOUBTFUL = "empty text", "low confidence"


@dataclass(frozen=True)
class RowOptions:
    explain: bool = False
    min_confidence: float = 0.0


def predicted_rows(
    model: Model, encoder: Encoder, documents: Iterable[Document], options: RowOptions
) -> Iterator[Row]:
    for batch in in_batches(documents):
        predictions = model.predict(batch, encoder, options.explain)
        for document, prediction in zip(batch, predictions, strict=True):
            yield _row(model, document, prediction, options)


def outcomes_of(row: Row) -> list[str]:
    """Its labels, or the reason that it has none."""
    labels = row["label"] if isinstance(row["label"], list) else [row["label"]]
    return [row["reason"]] if "reason" in row else [*map(str, labels)] or ["no class"]


def unclaimed(name: str, taken: Iterable[str]) -> str:
    """An input's key gives way to ours by becoming given_<key>."""
    taken = set(taken)
    while name in taken:
        name = f"given_{name}"
    return name


def _row(
    model: Model, document: Document, prediction: Prediction | None, options: RowOptions
) -> Row:
    row: Row = {"id": document.id, "label": None, "probabilities": None}
    if options.explain:
        row["evidence"] = prediction.evidence if prediction else []
    if prediction is None:
        row["reason"] = EMPTY
    else:
        chances = prediction.probabilities
        row["probabilities"] = dict(
            zip(map(str, model.classes), chances.round(8).tolist(), strict=True)
        )
        if confidence(chances, model.multi_label) < options.min_confidence:
            row["reason"] = DOUBTFUL
        else:
            row["label"] = model.label_for(chances)
    label = {} if document.label is None else {"label": document.label}
    given = {"text": document.text, **label, **document.extra}
    for key, value in given.items():
        row[unclaimed(key, [*OWN_KEYS, *given]) if key in OWN_KEYS else key] = value
    return row
