"""Which document an annotator gets next, and what the page is told of it."""

import json
import math
import sqlite3
from collections.abc import Sequence
from typing import Any

from marklearn.annotate import Order
from marklearn.corpus.readers.project import settings_of
from marklearn.corpus.words import words
from marklearn.learners import SCORED_EVERY
from marklearn.project.answers import find_turn

# Random draws go up from the lowest lot. Active selection keeps above this one, so that what it
# takes out of the pile does not make the random draws easier than the pile was.
FIRST_ACTIVE_LOT = 2**63 // SCORED_EVERY
UNDEALT = "NOT EXISTS (SELECT 1 FROM turns WHERE document = documents.number)"
_ABANDONED = "document NOT IN (SELECT document FROM standing WHERE outcome != 'open')"


def next_turn(
    database: sqlite3.Connection,
    annotator: str,
    order: Order,
    ranking: Sequence[int],
    suggesting: bool,
) -> int | None:
    """Return the annotator's open turn, or a new one. `ranking` holds the learner's choices."""
    query = "SELECT min(number) FROM standing WHERE annotator = ? AND outcome = 'open'"
    return (
        database.execute(query, (annotator,)).fetchone()[0]
        or _second_turn(database, annotator, "shared AND outcome = 'labelled'")
        or _first_turn(database, annotator, order, ranking, suggesting)
        # At the end of the pile, what someone else opened and never answered.
        or _second_turn(database, annotator, _ABANDONED)
    )


def _second_turn(database: sqlite3.Connection, annotator: str, condition: str) -> int | None:
    insert = f"""
        INSERT INTO turns (document, annotator, drawn)
        SELECT document, :name, 'overlap' FROM standing
        WHERE drawn IN ('random', 'active') AND {condition}
        AND document NOT IN (SELECT document FROM turns WHERE annotator = :name)
        ORDER BY number LIMIT 1 RETURNING number
    """
    made = database.execute(insert, {"name": annotator}).fetchone()
    return made and made[0]


def _first_turn(
    database: sqlite3.Connection,
    annotator: str,
    order: Order,
    ranking: Sequence[int],
    suggesting: bool,
) -> int | None:
    query = "SELECT count(*) FROM turns WHERE drawn IN ('random', 'active')"
    (dealt,) = database.execute(query).fetchone()
    is_due, overlap = (dealt + 1) % SCORED_EVERY == 0, settings_of(database)["overlap"]
    shared = math.floor((dealt + 1) * overlap) > math.floor(dealt * overlap)

    drawn, scored, document = "active", False, None
    if order == "active" and not is_due:
        query = f"SELECT 1 FROM documents WHERE number = ? AND {UNDEALT}"
        document = next((it for it in ranking if database.execute(query, (it,)).fetchone()), None)
    if document is None:
        query = f"SELECT number, lot FROM documents WHERE {UNDEALT} ORDER BY lot LIMIT 1"
        if not (lowest := database.execute(query).fetchone()):
            return None
        drawn, document = "random", lowest["number"]
        # Settled before the document is seen, since a scored one gets no suggestion.
        scored = (is_due or not suggesting) and _is_fair(database, lowest["lot"])
    insert = """
        INSERT INTO turns (document, annotator, drawn, scored, shared) VALUES (?, ?, ?, ?, ?)
    """
    return database.execute(insert, (document, annotator, drawn, scored, shared)).lastrowid


def _is_fair(database: sqlite3.Connection, lot: int) -> bool:
    """Return whether active selection has left the pile untouched up to this lot."""
    query = """
        SELECT 1 FROM turns JOIN documents ON documents.number = document
        WHERE drawn = 'active' AND lot < ?
    """
    return lot < FIRST_ACTIVE_LOT or not database.execute(query, (lot,)).fetchone()


def withholding(turn: sqlite3.Row) -> str | None:
    """Return why the turn gets no suggestion, which would sway it or give away an answer."""
    if turn["scored"]:
        return "scored"
    if turn["drawn"] == "overlap":
        return "overlap"
    return None if turn["outcome"] != "labelled" else "answered"


def neighbour(database: sqlite3.Connection, annotator: str, number: float, step: int) -> int | None:
    """Return the annotator's turn before this one, or after it."""
    pick, side = ("max", "<") if step < 0 else ("min", ">")
    query = f"SELECT {pick}(number) FROM turns WHERE annotator = ? AND number {side} ?"
    return database.execute(query, (annotator, number)).fetchone()[0]


def turn_on(database: sqlite3.Connection, id: str, annotator: str) -> int | None:
    query = """
        SELECT turns.number FROM turns JOIN documents ON documents.number = document
        WHERE id = ? AND annotator = ?
    """
    found = database.execute(query, (id, annotator)).fetchone()
    return found and found[0]


def turn_view(database: sqlite3.Connection, number: int) -> dict[str, Any]:
    turn = find_turn(database, number)
    answer = {
        "outcome": turn["outcome"],
        "labels": json.loads(turn["labels"] or "[]"),
        "highlights": json.loads(turn["highlights"] or "[]"),
        "suggestion": turn["suggestion"] or "none",
        "seconds": turn["seconds"] or 0,
    }
    if turn["revision"] is None:
        given = json.loads(turn["fields"]).get("rationales", [])
        answer["highlights"] = [{"start": each["start"], "end": each["end"]} for each in given]
    return {
        **{name: turn[name] for name in ("number", "id", "text", "revision")},
        # The words that merging annotators counts, so the page never has to find its own.
        "words": [(word.start, word.end) for word in words(turn["text"])],
        "answer": answer,
        "withheld": withholding(turn),
        "previous": neighbour(database, turn["annotator"], number, -1),
        "following": neighbour(database, turn["annotator"], number, +1),
    }
