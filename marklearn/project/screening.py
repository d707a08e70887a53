"""A screening project's decisions, as the ranking, the stopping rule and the record read them."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from marklearn.corpus.labels import label_key
from marklearn.corpus.readers.project import COUNTING, pile_records, settings_of, transaction
from marklearn.corpus.record import Document, Span
from marklearn.corpus.schema import parse_record
from marklearn.errors import InputError
from marklearn.project import IRRELEVANT, RELEVANT
from marklearn.project.answers import Answer, record_answer
from marklearn.screening import Decision, Draw

# Any other document was picked by a person, and is no evidence about the rest of the pile.
_DRAWS: dict[str, Draw] = {"active": "ranked", "random": "random", "sample": "random"}
_NEGATIVE = {IRRELEVANT, "not relevant", "0", "no", "false", "exclude", "excluded"}


@dataclass(frozen=True)
class StoredDecision:
    """This is the verdict on one document: relevant if any reviewer says so, until settled."""

    number: int
    id: str
    relevant: bool
    # How the document was first drawn, in the words of the `turns` table.
    drawn: str
    highlights: tuple[Span, ...]
    annotators: tuple[str, ...]

    def at(self, position: int) -> Decision:
        """Return the decision as the engine takes it, for this position in the pile."""
        return Decision(position, self.relevant, _DRAWS.get(self.drawn, "chosen"), self.highlights)


@dataclass(frozen=True)
class StoredReview:
    """This is all that a project holds of a review, but for the documents."""

    # In the order in which the documents were dealt.
    decisions: list[StoredDecision]
    # The numbers of the documents that were skipped, and that nobody has decided.
    skipped: set[int]
    total: int
    settings: dict[str, Any]

    @property
    def criteria(self) -> str:
        return self.settings["criteria"]

    @property
    def recall(self) -> float:
        return self.settings["recall"]

    @property
    def sources(self) -> dict[str, int]:
        """The number of records in each file."""
        accounts = self.settings["sources"].values()
        return dict(sum((Counter(each["files"]) for each in accounts), Counter()))

    @property
    def left_out(self) -> dict[str, int]:
        """The number of records that did not join the pile, by reason."""
        accounts = self.settings["sources"].values()
        return dict(sum((Counter(each["left_out"]) for each in accounts), Counter()))

    @property
    def identified(self) -> int:
        return self.total + sum(self.left_out.values())


def read_review(path: Path) -> StoredReview:
    with transaction(path) as database:
        if settings_of(database).get("goal") != "screen":
            raise InputError(f"{path}: it is not a project of `marklearn screen`. Name one.")
        return review_in(database)


def review_in(database: sqlite3.Connection) -> StoredReview:
    decided = f"""
        SELECT document, id, labels, highlights, coalesce(settler, standing.annotator) AS name,
            first_drawn
        FROM standing JOIN documents ON documents.number = document
        JOIN (
            SELECT document, min(number) AS place, drawn AS first_drawn FROM turns GROUP BY document
        ) USING (document)
        WHERE {COUNTING} ORDER BY place, standing.number
    """
    rows = groupby(database.execute(decided), lambda row: row["document"])
    decisions = [_decision([*versions]) for _, versions in rows]
    query = "SELECT document FROM standing WHERE outcome = 'skipped'"
    skipped = {number for (number,) in database.execute(query)}
    (total,) = database.execute("SELECT count(*) FROM documents").fetchone()
    skipped -= {each.number for each in decisions}
    return StoredReview(decisions, skipped, total, settings_of(database))


def _decision(rows: Sequence[sqlite3.Row]) -> StoredDecision:
    including = [row for row in rows if row["labels"] == json.dumps([RELEVANT])]
    marks = [mark for row in including or rows for mark in json.loads(row["highlights"])]
    return StoredDecision(
        number=rows[0]["document"],
        id=rows[0]["id"],
        relevant=bool(including),
        drawn=rows[0]["first_drawn"],
        highlights=tuple(Span(mark["start"], mark["end"]) for mark in marks),
        annotators=tuple(row["name"] for row in rows),
    )


def pile_documents(path: Path) -> dict[int, Document]:
    """Return every document with its original fields, by number, in the order of the input."""
    with transaction(path) as database:
        query = "SELECT number FROM documents ORDER BY number"
        numbers = [number for (number,) in database.execute(query)]
    located = zip(numbers, pile_records(path), strict=False)
    return {number: parse_record(record, origin, number) for number, (origin, record) in located}


def add_known(path: Path, wanted: Sequence[str], annotator: str) -> None:
    """Record documents, named by id or DOI, as relevant unless the pile labels them otherwise."""
    find = """
        SELECT number, fields FROM documents WHERE id = :name
        UNION ALL SELECT number, fields FROM documents
        WHERE lower(coalesce(json_extract(fields, '$.doi'), json_extract(fields, '$.DOI')))
            = lower(:name)
    """
    answered = "SELECT 1 FROM standing WHERE document = ? AND revision IS NOT NULL"
    insert = """
        INSERT INTO turns (document, annotator, drawn) VALUES (?, ?, 'known')
        ON CONFLICT DO UPDATE SET drawn = 'known' RETURNING number
    """
    with transaction(path, write=True) as database:
        for name in wanted:
            if not (found := database.execute(find, {"name": name}).fetchone()):
                (first,) = database.execute("SELECT id FROM documents ORDER BY number").fetchone()
                raise InputError(
                    f'--known: no document has the id or DOI "{name}". The first has the id '
                    f'"{first}". Leave the flag out, and find the document by the page\'s search.'
                )
            if not database.execute(answered, (found["number"],)).fetchone():
                given = json.loads(found["fields"]).get("input_label")
                label = IRRELEVANT if label_key(given) in _NEGATIVE else RELEVANT
                (turn,) = database.execute(insert, (found["number"], annotator)).fetchone()
                record_answer(database, turn, Answer(outcome="labelled", labels=[label]))
