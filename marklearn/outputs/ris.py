"""RIS for reference managers: each record's own fields, with the decision as a tag and a note."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from marklearn.corpus.readers.citations import RIS_KEY, Field, describe, ris_fields
from marklearn.corpus.readers.citations.decisions import (
    INCLUDED,
    OURS,
    VOTE_COLUMN,
    VOTES,
    without_decisions,
)
from marklearn.corpus.reasons import UNREADABLE
from marklearn.files import atomic_text
from marklearn.outputs.rows import DECISION_KEYS, OWN_KEYS, Row, label_names
from marklearn.outputs.sheet import Sheet

# A line break in a value would let its text pass for a field, and a NUL ends it for some programs.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_ASREVIEW_NOTES = {1: "ASReview_relevant", 0: "ASReview_irrelevant", None: "ASReview_not_seen"}
# Of two tags for one thing, ASReview reads only one in a file, and a review mixes databases.
_USUAL_TAGS = {"T1": "TI", "N2": "AB"}
_ADDED_BY_A_REVIEW = ("read_order", "highlighted", "settlement", "settled_by")


def write_ris(path: Path, sheet: Sheet) -> None:
    with atomic_text(path) as file:
        for row in sheet.rows():
            for tag, value in _fields(sheet, row):
                value = re.sub(r"[\r\n]+", " | ", value) if tag == "N1" else value
                file.write(f"{_CONTROLS.sub('', tag)}  - {_CONTROLS.sub(' ', value)}\r\n")
            file.write("ER  - \r\n\r\n")


def _fields(sheet: Sheet, row: Row) -> Iterator[Field]:
    is_review = not sheet.is_predicted
    votes = {key: it for key, it in row.items() if is_review and key.startswith(VOTE_COLUMN)}
    added = [key for key in _ADDED_BY_A_REVIEW if is_review and key in row]
    ours = {*OWN_KEYS, *DECISION_KEYS * sheet.decided, "text", *votes, *added}
    ours |= {INCLUDED} if is_review else set()
    given = {key: value for key, value in row.items() if key not in ours}
    described = describe(given)
    title = described.get("title", "")
    fields = ris_fields(row["text"], len(title) * row["text"].startswith(title), given)
    tags = {tag for tag, _ in fields}
    usual = {tag: it for tag, it in _USUAL_TAGS.items() if is_review and it not in tags}
    for tag, value in ((usual.get(tag, tag), value) for tag, value in fields):
        if is_review and tag in ("N1", "RN"):
            if value := without_decisions(value, is_decided=row.get(INCLUDED) is not None):
                yield tag, value
        # An earlier prediction stays in its note, but two tags would contradict each other.
        elif not (tag == "KW" and value.startswith(OURS)):
            yield tag, value
    yield from (("KW", OURS + outcome) for outcome in sheet.outcomes_of(row))
    # Other keys have no field in a record that came as RIS.
    added += [key for key in given if key not in (RIS_KEY, *described)] if RIS_KEY in given else []
    notes = [*_note(sheet, row), *(f"{key}: {row[key]}." for key in added if row[key] is not None)]
    yield "N1", OURS + " ".join(notes)
    if by_name := {key.removeprefix(VOTE_COLUMN): vote for key, vote in votes.items() if vote}:
        yield "N1", VOTES + json.dumps(by_name, ensure_ascii=False)
    if is_review:
        yield "N1", _ASREVIEW_NOTES[row.get(INCLUDED)]


def _note(sheet: Sheet, row: Row) -> Iterator[str]:
    yield f"{', '.join(sheet.outcomes_of(row))}."
    if row.get("decided_by"):
        # "Decided by" a name is read back as a person's decision, which a prediction is not.
        yield f"{'Decided' if sheet.decided else 'Answered'} by {row['decided_by']}."
    if row.get("learnt"):
        yield "The model has learnt it."
    if row.get(UNREADABLE):
        yield f"Not read in full: {row[UNREADABLE]}"
    if sheet.decided and row["answer"] is not None and row["label"] is not None:
        yield f"The model says {', '.join(label_names(row['label'])) or 'no class'}."
    for name, probability in (row["probabilities"] or {}).items():
        yield f"Probability of {name}: {probability:.3f}."
    if row.get("confidence") is not None:
        yield f"Confidence: {row['confidence']:.3f}."
    if not row["probabilities"] and (withheld := sheet.withheld_of(row)) is not None:
        yield f"Withheld: {json.dumps(withheld, ensure_ascii=False)}."
    for passage in sheet.passages_of(row)[:1]:
        kind = f"Closest to {passage.labels[0]}" if passage.is_closest else "Evidence"
        yield f'{kind}: "{row["text"][passage.start : passage.end]}"'
