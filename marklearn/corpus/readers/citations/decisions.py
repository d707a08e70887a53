"""The screening decisions that marklearn, ASReview and Rayyan write into their exports."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from marklearn.corpus.readers.citations import RIS_KEY
from marklearn.corpus.readers.parsing.joining import cell_text
from marklearn.corpus.readers.parsing.shapes import Located, Record
from marklearn.corpus.readers.parsing.source import Source

RELEVANT, IRRELEVANT = "relevant", "irrelevant"
# Each reviewer's decision. Not every export says whose it is.
Votes = dict[str | None, str]
# What begins our notes and keywords in RIS, and our tables' column for each reviewer.
OURS, VOTES, VOTE_COLUMN = "marklearn: ", "marklearn votes: ", "vote_"
# The column in which ASReview looks for a decision, as 1 or 0.
INCLUDED = "included"
_ASREVIEW_NOTE = re.compile(r"ASReview_(relevant|irrelevant|not_seen)")
_RAYYAN_NOTE = re.compile(r"RAYYAN-INCLUSION: *\{([^{}]*)\}")
_RAYYAN_VOTE = re.compile(r'"([^"]+)" *(?:=>|:) *"(Included|Excluded)"', re.IGNORECASE)
_AFTER_THE_NAME = r" \w+: | The model | Probability | Not read | \||<|$"
_OUR_NOTE = re.compile(
    rf"{OURS}(relevant|irrelevant)\. Decided by (.+?)\.(?:{_AFTER_THE_NAME})",
    re.M,
)
_ANY_NOTE_OF_OURS = re.compile(rf"(?:{OURS}|{VOTES}).*?(?= \| RAYYAN-|</p>|$)", re.MULTILINE)
_FLAGS = {"1": RELEVANT, "1.0": RELEVANT, "0": IRRELEVANT, "0.0": IRRELEVANT}
_NOTE_COLUMNS = ("notes", "Notes", "note", "Note")


def with_decisions(records: Iterable[Located], source: Source) -> Iterator[Located]:
    """Label the records that hold a decision. One with several votes comes once for each."""
    if source.options.only_text or source.options.label_column:
        yield from records
        return
    for number, (origin, record) in enumerate(records, start=1):
        is_free = not (record.get("label") or record.get("annotator") or record.get("label") == 0)
        votes = _votes(record) if is_free else {}
        if not votes:
            yield origin, record
            continue
        source.note(
            "decisions",
            "its screening decisions are read as labels. --label-column none leaves them out.",
        )
        # Votes are merged by their id, and two papers may have one text.
        if any(votes) and record.get("id") in (None, ""):
            record = record | {"id": record.get("key") or f"record-{number}"}
        for name, label in votes.items():
            yield origin, record | {"label": label, "annotator": name}


def without_decisions(note: str, is_decided: bool) -> str:
    """Return a note less what would contradict a review's own decision on its record."""
    note = _ASREVIEW_NOTE.sub("", _ANY_NOTE_OF_OURS.sub("", note))
    note = _RAYYAN_NOTE.sub("", note) if is_decided else note
    return re.sub(r"\|[ |]*\|", "|", note.replace("<p></p>", "")).strip(" |\n")


def _votes(record: Record) -> Votes:
    """Return the latest decisions in a record that may have been through several tools."""
    notes = _notes(record)
    asreview = _asreviews(record, notes)
    rayyan: Votes = {
        name: RELEVANT if word.lower() == "included" else IRRELEVANT
        for block in _RAYYAN_NOTE.findall(notes)[-1:]
        for name, word in _RAYYAN_VOTE.findall(block)
    }
    decision, decided_by, votes = _ours(record, notes)
    if decision not in (RELEVANT, IRRELEVANT) or decided_by == "model":
        if asreview and asreview not in rayyan.values():
            return rayyan | {"ASReview" if rayyan else None: asreview}
        return rayyan
    # An export that lists the votes was cleared of other tools' decisions, so these are newer.
    if votes and rayyan and "decision" not in record:
        return rayyan
    if votes and asreview not in (None, decision):
        return {None: str(asreview)}
    votes = {name: vote for name, vote in votes.items() if vote in (RELEVANT, IRRELEVANT)}
    if decision == min(votes.values(), key=[RELEVANT, IRRELEVANT].index, default=None):
        is_settled = len(set(votes.values())) > 1 and ", " not in decided_by
        if not is_settled:
            return votes
    return {None if ", " in decided_by else decided_by or None: decision}


def _notes(record: Mapping[str, Any]) -> str:
    fields = record.get(RIS_KEY)
    if isinstance(fields, list):
        notes = (it for it in fields if isinstance(it, list) and len(it) == 2)
        return "\n".join(str(value) for tag, value in notes if tag in ("N1", "RN"))
    return "\n".join(cell_text(record[name]) for name in _NOTE_COLUMNS if name in record)


def _asreviews(record: Record, notes: str) -> str | None:
    if "asreview_label" in record:
        return _FLAGS.get(cell_text(record["asreview_label"]).strip())
    # ASReview 1 wrote these two columns.
    if "asreview_ranking" in record and INCLUDED in record:
        return _FLAGS.get(cell_text(record[INCLUDED]).strip())
    note = _ASREVIEW_NOTE.search(notes)
    return note[1] if note and note[1] != "not_seen" else None


def _ours(record: Record, notes: str) -> tuple[str, str, Votes]:
    """Return the decision in an export of `screened`, who made it, and the votes."""
    if {"decision", "decided_by", "read_order"} <= record.keys():
        votes: Votes = {
            key.removeprefix(VOTE_COLUMN): cell_text(value).strip().lower()
            for key, value in record.items()
            if key.startswith(VOTE_COLUMN)
        }
        return cell_text(record["decision"]).strip().lower(), cell_text(record["decided_by"]), votes
    votes = {}
    if VOTES in notes:
        with suppress(ValueError, TypeError, RecursionError):
            votes = dict(json.JSONDecoder().raw_decode(notes.rpartition(VOTES)[2])[0])
    by_people = (each for each in reversed(_OUR_NOTE.findall(notes)) if each[1] != "model")
    decision, decided_by = next(by_people, ("", ""))
    return decision, decided_by, votes
