"""The figures of the side panel, and the annotators' agreement."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from statistics import median
from typing import Any

from marklearn.corpus.readers.project import (
    COUNTING,
    INDEPENDENT,
    SETTLED,
    answered_records,
    settings_of,
    transaction,
)
from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record
from marklearn.corpus.statistics import AGREEMENT_COLUMNS, agreement, wilson_interval
from marklearn.project.answers import Answer

# Older scores are those of a model that knew much less.
LATEST_SCORED = 100
_CONFLICTS_LISTED, _EXCERPT = 100, 240
# A pair of the labels that the model predicted and those that were then given.
_Score = tuple[list[str], list[str]]


def answered(project: Path, condition: str = COUNTING) -> list[Document]:
    """Read the answers through SQLite alone, since closing the file would drop our locks."""
    located = enumerate(answered_records(project, condition), start=1)
    return [parse_record(record, origin, number) for number, (origin, record) in located]


def pace(database: sqlite3.Connection, annotator: str) -> float | None:
    """Return the median seconds a document, in which a coffee break does not count."""
    query = """
        SELECT seconds FROM standing WHERE annotator = ? AND outcome = 'labelled' AND seconds > 0
    """
    seconds = [each for (each,) in database.execute(query, (annotator,))]
    return median(seconds) if seconds else None


def figures(database: sqlite3.Connection, annotator: str) -> dict[str, Any]:
    """Return the panel's figures for a labelling project."""
    totals = """
        SELECT (SELECT count(*) FROM documents) AS documents,
            count(DISTINCT CASE outcome WHEN 'labelled' THEN document END) AS labelled,
            count(CASE outcome WHEN 'skipped' THEN 1 END) AS skipped
        FROM standing
    """
    counts = dict(database.execute(totals).fetchone())
    classes, tied = _class_counts(database)
    scores, settings = _scores(database), settings_of(database)
    # Rare is under half of an even share, among all answers or among the random ones.
    rare = 1 / 4 if settings["multi_label"] else 1 / (2 * len(settings["labels"]))
    recalls = [_recall(scores, label) for label in settings["labels"]]
    drawn = Counter(label for _, given in scores for label in given)
    return counts | {
        "classes": [*classes.items()],
        "tied": tied,
        "seconds": pace(database, annotator),
        "accuracy": _share([predicted == given for predicted, given in scores]),
        "recalls": [*zip(settings["labels"], recalls, strict=True)],
        "has_rare_class": any(
            classes[label] < rare * counts["labelled"] or drawn[label] < rare * len(scores)
            for label in settings["labels"]
        ),
    }


def _class_counts(database: sqlite3.Connection) -> tuple[Counter[str], int]:
    """Count each document once, under its majority's labels. Also count those that are tied."""
    votes = defaultdict(list)
    for row in database.execute(f"SELECT document, labels FROM standing WHERE {COUNTING}"):
        votes[row["document"]].append(json.loads(row["labels"]))
    classes, tied = Counter[str](), 0
    for given in votes.values():
        named = [label for labels in given for label in labels]
        won = {label for label in named if 2 * named.count(label) > len(given)}
        classes.update(won)
        tied += not won and 2 * given.count([]) <= len(given)
    return classes, tied


def _scores(database: sqlite3.Connection) -> list[_Score]:
    """Return the scored documents, the latest first. A settled answer replaces the first one."""
    query = """
        SELECT first.predicted, coalesce(last.labels, first.labels) FROM standing AS first
        LEFT JOIN standing AS last
            ON last.document = first.document AND last.annotator = '' AND last.outcome = 'labelled'
        WHERE first.predicted IS NOT NULL AND first.outcome = 'labelled' ORDER BY first.number DESC
    """
    return [
        (json.loads(predicted), json.loads(given)) for predicted, given in database.execute(query)
    ]


def _recall(scores: Sequence[_Score], label: str) -> dict[str, Any] | None:
    return _share([label in predicted for predicted, given in scores if label in given])


def _share(hits: Sequence[bool]) -> dict[str, Any] | None:
    if not (hits := hits[:LATEST_SCORED]):
        return None
    right, scored = sum(hits), len(hits)
    return {"right": right, "scored": scored, "interval": wilson_interval(right, scored)}


def is_conflict(answers: Sequence[Answer]) -> bool:
    """Return whether the labels differ, or two people marked the same words for other labels."""
    if len({tuple(each.labels) for each in answers}) > 1:
        return True
    for one, other in permutations(answers, 2):
        for mark in (each for each in one.highlights if each.label):
            ours, theirs = (
                {it.label for it in each.highlights if it.start < mark.end and mark.start < it.end}
                for each in (one, other)
            )
            if theirs and None not in theirs and not theirs & ours:
                return True
    return False


def comparison(project: Path) -> dict[str, Any]:
    """Return the agreement on the documents that several annotators labelled, and conflicts.

    Agreement is between their own answers, so settling a conflict does not raise it.
    """
    several = f"SELECT document FROM standing WHERE {INDEPENDENT} GROUP BY 1 HAVING count(*) > 1"
    shared = f"{INDEPENDENT} AND document IN ({several})"
    query = f"""
        SELECT standing.*, id, text, document IN ({SETTLED}) AS is_settled FROM standing
        JOIN documents ON documents.number = document WHERE {shared} ORDER BY standing.number
    """
    versions = defaultdict(list)
    with transaction(project) as database:
        for row in database.execute(query):
            versions[row["document"]].append(row)
    conflicts = [rows for rows in versions.values() if is_conflict([*map(Answer.of, rows)])]
    unsettled = [rows for rows in conflicts if not rows[0]["is_settled"]]
    return {
        "shared": len(versions),
        "conflicting": len(conflicts),
        "settled": len(conflicts) - len(unsettled),
        "columns": AGREEMENT_COLUMNS,
        "rows": [row.formatted() for row in agreement(answered(project, shared))],
        "conflicts": [*map(_conflict, unsettled[-_CONFLICTS_LISTED:])],
    }


def _conflict(rows: Sequence[sqlite3.Row]) -> dict[str, Any]:
    text = rows[0]["text"]
    return {
        "number": rows[0]["document"],
        "id": rows[0]["id"],
        "excerpt": text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…",
        "versions": [
            {
                "annotator": row["annotator"],
                "labels": json.loads(row["labels"]),
                "phrases": [
                    {"text": text[each.start : each.end], "label": each.label}
                    for each in Answer.of(row).highlights
                ],
            }
            for row in rows
        ],
    }
