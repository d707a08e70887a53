"""Which document an annotator gets next, and what the page is told of it."""

import json
import math
import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from marklearn.annotate import Order
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers.citations import describe
from marklearn.corpus.readers.project import INDEPENDENT, SETTLED, UNDEALT, settings_of
from marklearn.corpus.words import words
from marklearn.learners import SCORED_EVERY
from marklearn.project.answers import Answer, Gone, Highlight, find_turn
from marklearn.project.settings import class_names

# Random draws go up from the lowest lot. Active selection keeps above this one, so that what it
# takes out of the pile does not make the random draws easier than the pile was.
FIRST_ACTIVE_LOT = 2**63 // SCORED_EVERY
_DEALT = "drawn IN ('random', 'active', 'sample')"
_ABANDONED = """
    drawn != 'imported' AND document NOT IN (SELECT document FROM standing WHERE outcome != 'open')
"""
# A document's number, how it was drawn, and whether it counts towards the accuracy.
Pick = tuple[int, str, bool]


class NotReady(Exception):
    """There is no ranking to deal from. The argument is what is awaited: start or ranking."""


def next_turn(
    database: sqlite3.Connection,
    annotator: str,
    order: Order,
    ranking: Sequence[int],
    suggesting: bool,
) -> int | None:
    """Return the annotator's open turn, or a new one. `ranking` holds the learner's choices."""
    return deal(database, annotator, partial(_pick, database, order, ranking, suggesting))


def deal(
    database: sqlite3.Connection, annotator: str, pick: Callable[[], Pick | None]
) -> int | None:
    """Return the annotator's open turn, one that a colleague shares, or else `pick`'s choice."""
    return (
        open_turn(database, annotator)
        or _second_turn(database, annotator, "shared AND outcome = 'labelled'")
        or _first_turn(database, annotator, pick())
        # At the end of the pile, what someone else opened and never answered.
        or _second_turn(database, annotator, _ABANDONED)
    )


def open_turn(database: sqlite3.Connection, annotator: str) -> int | None:
    query = "SELECT min(number) FROM standing WHERE annotator = ? AND outcome = 'open'"
    return database.execute(query, (annotator,)).fetchone()[0]


def best_undealt(database: sqlite3.Connection, ranking: Sequence[int]) -> int | None:
    query = f"SELECT 1 FROM documents WHERE number = ? AND {UNDEALT}"
    return next((it for it in ranking if database.execute(query, (it,)).fetchone()), None)


def random_undealt(database: sqlite3.Connection) -> sqlite3.Row | None:
    query = f"SELECT number, lot FROM documents WHERE {UNDEALT} ORDER BY lot LIMIT 1"
    return database.execute(query).fetchone()


def _pick(
    database: sqlite3.Connection, order: Order, ranking: Sequence[int], suggesting: bool
) -> Pick | None:
    is_due = (_count_dealt(database) + 1) % SCORED_EVERY == 0
    if order == "active" and not is_due and (document := best_undealt(database, ranking)):
        return document, "active", False
    if not (lowest := random_undealt(database)):
        return None
    # Decided before the document is seen, since a scored one gets no suggestion.
    scored = (is_due or not suggesting) and _is_fair(database, lowest["lot"])
    return lowest["number"], "random", scored


def _is_fair(database: sqlite3.Connection, lot: int) -> bool:
    """Return whether active selection has left the pile untouched up to this lot."""
    query = """
        SELECT 1 FROM turns JOIN documents ON documents.number = document
        WHERE drawn = 'active' AND lot < ?
    """
    return lot < FIRST_ACTIVE_LOT or not database.execute(query, (lot,)).fetchone()


def _count_dealt(database: sqlite3.Connection) -> int:
    return database.execute(f"SELECT count(*) FROM turns WHERE {_DEALT}").fetchone()[0]


def _first_turn(database: sqlite3.Connection, annotator: str, pick: Pick | None) -> int | None:
    dealt, overlap = _count_dealt(database), settings_of(database)["overlap"]
    shared = math.floor((dealt + 1) * overlap) > math.floor(dealt * overlap)
    insert = """
        INSERT INTO turns (document, drawn, scored, annotator, shared) VALUES (?, ?, ?, ?, ?)
    """
    return database.execute(insert, (*pick, annotator, shared)).lastrowid if pick else None


def _second_turn(database: sqlite3.Connection, annotator: str, condition: str) -> int | None:
    insert = f"""
        INSERT INTO turns (document, annotator, drawn)
        SELECT document, :name, 'overlap' FROM standing WHERE {condition}
        AND document NOT IN (SELECT document FROM turns WHERE annotator = :name)
        AND document NOT IN ({SETTLED})
        ORDER BY number LIMIT 1 RETURNING number
    """
    made = database.execute(insert, {"name": annotator}).fetchone()
    return made and made[0]


def turn_for(database: sqlite3.Connection, document: int, annotator: str) -> int:
    """Return the turn on which an annotator may answer a document that she has picked.

    It is her own, unless others have answered: then it is the one that settles the document.
    """
    if not database.execute("SELECT 1 FROM documents WHERE number = ?", (document,)).fetchone():
        raise Gone("This document is no longer in the project.")
    query = "SELECT 1 FROM standing WHERE document = ? AND outcome = 'labelled' AND annotator != ?"
    settles = database.execute(query, (document, annotator)).fetchone()
    key = (document, "" if settles else annotator)
    insert = "INSERT OR IGNORE INTO turns (document, annotator, drawn) VALUES (?, ?, ?)"
    database.execute(insert, (*key, "settled" if settles else "search"))
    query = "SELECT number FROM turns WHERE document = ? AND annotator = ?"
    return database.execute(query, key).fetchone()[0]


def annotators(database: sqlite3.Connection) -> list[str]:
    query = """
        SELECT annotator FROM turns WHERE annotator != ''
        UNION SELECT settler FROM answers WHERE settler IS NOT NULL
    """
    return [name for (name,) in database.execute(query)]


def known_as(database: sqlite3.Connection, given: str) -> str:
    """Return the project's spelling of a name, so that "alice" is "Alice"."""
    names = annotators(database)
    alike = (name for name in names if label_key(name) == label_key(given))
    return given if given in names else next(alike, given)


def skipped_turns(database: sqlite3.Connection, annotator: str) -> list[int]:
    query = "SELECT number FROM standing WHERE annotator = ? AND outcome = 'skipped' ORDER BY 1"
    return [number for (number,) in database.execute(query, (annotator,))]


def withholding(turn: sqlite3.Row) -> str | None:
    """Return why the turn gets no suggestion, which would sway it or give away an answer."""
    if turn["scored"]:
        return "scored"
    if turn["drawn"] in ("overlap", "settled"):
        return turn["drawn"]
    return None if turn["outcome"] != "labelled" else "answered"


def neighbour(database: sqlite3.Connection, annotator: str, number: float, step: int) -> int | None:
    """Return the annotator's turn before this one, or after it."""
    pick, side = ("max", "<") if step < 0 else ("min", ">")
    query = f"SELECT {pick}(number) FROM turns WHERE annotator = ? AND number {side} ?"
    return database.execute(query, (annotator, number)).fetchone()[0]


def turn_view(database: sqlite3.Connection, number: int) -> dict[str, Any]:
    """Return all that the page shows of a turn, but for the learner's advice."""
    turn, settings = find_turn(database, number), settings_of(database)
    fields, answer = json.loads(turn["fields"]), Answer.of(turn)
    settles = turn["drawn"] == "settled"
    # Colleagues' answers stay hidden from an annotator's own turn, or they would sway it.
    shown = INDEPENDENT if settles else "outcome = 'labelled' AND drawn = 'settled'"
    query = f"SELECT * FROM standing WHERE document = ? AND {shown} ORDER BY number"
    others = database.execute(query, (turn["document"],)).fetchall()
    is_unsettled = settles and turn["outcome"] != "labelled" and bool(others)
    if is_unsettled:
        votes = Counter(row["labels"] for row in others)
        answer = Answer.of(max(others, key=lambda row: votes[row["labels"]]))
        answer = answer.model_copy(update={"seconds": 0, "suggestion": "none"})
    elif turn["revision"] is None:
        answer.highlights = _given_highlights(fields, settings)
    return {
        **{name: turn[name] for name in ("number", "id", "text", "revision", "drawn")},
        "citation": describe(fields),
        "title_end": fields.get("title_end", 0),
        # The words that merging annotators counts, so the page never has to find its own.
        "words": [(word.start, word.end) for word in words(turn["text"])],
        "answer": _editable(answer, settings["multi_label"]),
        "is_unsettled": is_unsettled,
        "others": [
            _editable(Answer.of(row), settings["multi_label"])
            | {"annotator": row["settler"] or row["annotator"]}
            for row in others
        ],
        "withheld": withholding(turn),
        "previous": None if settles else neighbour(database, turn["annotator"], number, -1),
        "following": None if settles else neighbour(database, turn["annotator"], number, +1),
    }


def _given_highlights(fields: dict[str, Any], settings: dict[str, Any]) -> list[Highlight]:
    """Return the highlights that came with an unlabelled document, with the labels they name."""
    names = class_names(settings["labels"], settings["renamed"]) if settings["multi_label"] else {}
    return [
        Highlight(start=it["start"], end=it["end"], label=names.get(label_key(it.get("label"))))
        for it in fields.get("rationales", [])
    ]


def _editable(answer: Answer, multi_label: bool) -> dict[str, Any]:
    """Return the answer as the page edits it, where a highlight has a label only among several.

    A stored highlight without a label is for every label of its answer.
    """
    highlights = []
    for each in answer.highlights:
        labels: Sequence[str | None] = [each.label]
        if multi_label and not each.label and answer.outcome == "labelled":
            labels = answer.labels or labels
        elif not multi_label and each.label in answer.labels:
            labels = [None]
        highlights += [each.model_dump() | {"label": label} for label in labels]
    return answer.model_dump() | {"highlights": highlights, "seconds": answer.seconds or 0}
