"""The figures of the side panel, and the annotators' agreement."""

import json
import math
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist, median
from typing import Any

from marklearn.corpus.merge import group_versions
from marklearn.corpus.readers.project import answered_records
from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record
from marklearn.corpus.statistics import AGREEMENT_COLUMNS, agreement

# Older scores are those of a model that knew much less.
LATEST_SCORED = 100
_CONFLICTS_LISTED, _EXCERPT = 100, 240


def answered(project: Path) -> list[Document]:
    """Read the answers through SQLite alone, since closing the file would drop our locks."""
    located = enumerate(answered_records(project), start=1)
    return [parse_record(record, origin, number) for number, (origin, record) in located]


def figures(database: sqlite3.Connection, annotator: str) -> dict[str, Any]:
    totals = """
        SELECT (SELECT count(*) FROM documents) AS documents,
            count(DISTINCT CASE outcome WHEN 'labelled' THEN document END) AS labelled,
            count(CASE outcome WHEN 'skipped' THEN 1 END) AS skipped
        FROM standing
    """
    by_class = """
        SELECT value, count(DISTINCT document) FROM standing, json_each(labels)
        WHERE outcome = 'labelled' GROUP BY value
    """
    timed = """
        SELECT seconds FROM standing WHERE annotator = ? AND outcome = 'labelled' AND seconds > 0
    """
    seconds = [each for (each,) in database.execute(timed, (annotator,))]
    return dict(database.execute(totals).fetchone()) | {
        "classes": [tuple(row) for row in database.execute(by_class)],
        # The median, so that a coffee break does not count.
        "seconds": median(seconds) if seconds else None,
        "accuracy": _accuracy(database),
    }


def _accuracy(database: sqlite3.Connection) -> dict[str, Any] | None:
    query = """
        SELECT predicted, labels FROM standing WHERE predicted IS NOT NULL AND outcome = 'labelled'
        ORDER BY number DESC LIMIT ?
    """
    pairs = database.execute(query, (LATEST_SCORED,)).fetchall()
    if not pairs:
        return None
    right = sum(json.loads(predicted) == json.loads(given) for predicted, given in pairs)
    return {"right": right, "scored": len(pairs), "interval": _wilson(right, len(pairs))}


def _wilson(right: int, total: int) -> tuple[float, float]:
    """At 95%, as in `evaluate`. Importing SciPy's would double the server's time to start."""
    z = NormalDist().inv_cdf(0.975)
    spread = z * math.sqrt(right * (total - right) / total + z**2 / 4)
    low, high = ((right + z**2 / 2 + side * spread) / (total + z**2) for side in (-1, 1))
    return max(low, 0), min(high, 1)


def comparison(records: Sequence[Document]) -> dict[str, Any]:
    """Return the agreement and conflicts on the documents that several annotators labelled."""
    shared = [versions for versions in group_versions(records) if len(versions) > 1]
    conflicts = [versions for versions in shared if len({each.label for each in versions}) > 1]
    rows = agreement(version for versions in shared for version in versions)
    return {
        "shared": len(shared),
        "conflicting": len(conflicts),
        "columns": AGREEMENT_COLUMNS,
        "rows": [row.formatted() for row in rows],
        "conflicts": [_conflict(versions) for versions in conflicts[-_CONFLICTS_LISTED:]],
    }


def _conflict(versions: Sequence[Document]) -> dict[str, Any]:
    text = versions[0].text
    return {
        "id": str(versions[0].id),
        "excerpt": text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…",
        "versions": [
            {
                "annotator": each.annotator,
                "labels": each.labels,
                "phrases": [text[span.start : span.end] for span in each.rationales],
            }
            for each in versions
        ],
    }
