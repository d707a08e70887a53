"""A prediction or a decision as the row that every output is made from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from marklearn.corpus.reasons import EMPTY, UNREADABLE
from marklearn.corpus.record import Document, Label
from marklearn.encoders.base import Encoder
from marklearn.model.trained import Evidence, Model, Prediction, in_batches

Row = dict[str, Any]
OWN_KEYS = (
    *("id", "label", "probabilities", "confidence", "evidence"),
    *("reason", UNREADABLE, "decided_by", "learnt"),
)
# Rows have these only where people's answers stand beside the model's.
DECISION_KEYS = ("answer", "decision", "decided_by")


@dataclass(frozen=True)
class RowOptions:
    explain: bool = False
    min_confidence: float = 0.0
    read_all: bool = True
    # The index of the class that the output is ranked by.
    sought: int | None = None


@dataclass(frozen=True)
class Answer:
    """The label that people gave a document, and their names.

    Without either, nobody has answered. With names and no label, they disagree.
    """

    label: Label | Sequence[Label] | None = None
    annotator: str | None = None


def predicted_rows(
    model: Model, encoder: Encoder, documents: Iterable[Document], options: RowOptions
) -> Iterator[Row]:
    for batch in in_batches(documents):
        predictions = model.predict(batch, encoder, *astuple(options))
        for each in zip(batch, predictions, model.has_learnt(batch), strict=True):
            yield _predicted_row(model, options, *each)


def new_row(
    document: Document,
    *,
    label: Label | Sequence[Label] | None = None,
    probabilities: Mapping[str, float] | None = None,
    confidence: float | None = None,
    evidence: Sequence[Evidence] | None = None,
    reason: str | None = None,
    decided_by: str | None = None,
    learnt: bool = False,
    answer: Answer | None = None,
) -> Row:
    """Return what was found about a document, then its text and its other keys.

    A document that was not read in full gets no label and no figure that a threshold could pass,
    whoever made them. It keeps the evidence from the part that was read.
    """
    if document.unread or not document.text.strip():
        label = probabilities = confidence = decided_by = None
        reason = UNREADABLE if document.unread else reason or EMPTY
    if evidence and document.page_starts:
        evidence = [{**each, "page": document.page_at(each["start"])} for each in evidence]
    optional = {
        "confidence": confidence,
        "evidence": evidence,
        "reason": reason,
        UNREADABLE: document.unread,
        "decided_by": decided_by,
        "learnt": learnt or None,
    }
    row: Row = {"id": document.id, "label": label, "probabilities": probabilities}
    row |= {key: value for key, value in optional.items() if value is not None}
    given_label = {} if document.label is None else {"label": document.label}
    given = {"text": document.text, **given_label, **document.extra}
    given.pop(UNREADABLE, None)
    row |= giving_way(given, OWN_KEYS)
    return row if answer is None else with_answer(row, answer)


def with_answer(row: Row, answer: Answer) -> Row:
    """Add the final decision, in which a person's answer outranks the model's."""
    if answer == Answer():
        decision, decided_by = row["label"], None if row["label"] is None else "model"
    elif answer.label is None:
        decision, decided_by = None, f"tie: {answer.annotator}"
    else:
        decision, decided_by = answer.label, answer.annotator
    ours = dict(zip(DECISION_KEYS, (answer.label, decision, decided_by), strict=True))
    return {"id": row["id"], "label": row["label"]} | ours | giving_way(row, ours)


def giving_way(given: Mapping[str, Any], ours: Iterable[str]) -> Row:
    """Return the input's keys, with "given_" before each whose name is one of ours."""
    ours = set(ours)
    return {
        unclaimed(key, [*ours, *given]) if key in ours else key: value
        for key, value in given.items()
    }


def unclaimed(name: str, taken: Iterable[str]) -> str:
    """Put "given_" before the name until it is free."""
    taken = set(taken)
    while name in taken:
        name = f"given_{name}"
    return name


def label_names(label: object) -> list[str]:
    """Return one label, or a list of them, as names."""
    return [*map(str, label)] if isinstance(label, list | tuple) else [str(label)]


def _predicted_row(
    model: Model,
    options: RowOptions,
    document: Document,
    prediction: Prediction | None,
    learnt: bool,
) -> Row:
    if prediction is None:
        return new_row(document, evidence=[] if options.explain else None)
    probabilities, withheld = prediction.probabilities, prediction.reason
    names = map(str, model.classes)
    return new_row(
        document,
        label=None if withheld else model.label_for(probabilities),
        probabilities=dict(zip(names, probabilities.round(8).tolist(), strict=True)),
        evidence=prediction.evidence if options.explain else None,
        reason=withheld,
        learnt=bool(learnt),
    )
