"""Who was given which document, in which order and how it was drawn, and what they answered."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from marklearn.project.answers import Answer
from marklearn.project.records import Gone

_SETTLED = "SELECT document FROM current_answers WHERE drawn = 'settled' AND outcome = 'labelled'"
# Documents that the annotator has not had, and on which her answer would still count.
_NEW_TO_HER = f"""
    document NOT IN (SELECT document FROM assignments WHERE annotator = :name)
    AND document NOT IN ({_SETTLED})
"""


class Assignment(NamedTuple):
    """This is a document that was given to someone, with its current answer."""

    number: int
    document: int
    # Empty where the assignment settles the document. `author` is then who settled it.
    annotator: str
    drawn: str
    scored: bool
    shared: bool
    predicted_json: str | None
    revision: int | None
    outcome: str
    labels_json: str | None
    highlights_json: str | None
    suggestion: str | None
    seconds: float | None
    settler: str | None

    @property
    def settles(self) -> bool:
        return self.drawn == "settled"

    @property
    def is_labelled(self) -> bool:
        return self.outcome == "labelled"

    @property
    def author(self) -> str:
        return self.settler or self.annotator

    @property
    def labels(self) -> list[str]:
        return json.loads(self.labels_json or "[]")

    @property
    def highlights(self) -> list[dict[str, Any]]:
        return json.loads(self.highlights_json or "[]")

    @property
    def predicted(self) -> list[str] | None:
        """The model's labels from before any answer, if the assignment is scored."""
        return json.loads(self.predicted_json or "null")

    @property
    def answer(self) -> Answer:
        """The current answer, which is empty if there is none."""
        given = {name: getattr(self, name) for name in Answer.model_fields}
        return Answer(**given | {"suggestion": self.suggestion or "none"})


def counting(assignments: Iterable[Assignment]) -> list[Assignment]:
    """Return the answers that count among a document's: its settlement, or else everyone's."""
    labelled = [each for each in assignments if each.is_labelled]
    return [each for each in labelled if each.settles] or labelled


class Assignments:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, number: int) -> Assignment:
        if not (found := self._where("number = ?", number)):
            raise Gone("This document is no longer in the project.")
        return found[0]

    def of_document(self, document: int) -> list[Assignment]:
        return self._where("document = ?", document)

    def of_annotator(self, annotator: str, outcome: str) -> list[Assignment]:
        return self._where("annotator = ? AND outcome = ?", annotator, outcome)

    def by_document(self) -> dict[int, list[Assignment]]:
        """Return all of them, with the documents in the order in which they were first assigned."""
        grouped: dict[int, list[Assignment]] = {}
        for each in self._where("true"):
            grouped.setdefault(each.document, []).append(each)
        return grouped

    def documents(self) -> list[int]:
        """Return the documents that have ever been assigned, the latest last."""
        return [*dict.fromkeys(self._column("SELECT document FROM assignments ORDER BY number"))]

    def open_documents(self) -> list[int]:
        return self._column("SELECT document FROM current_answers WHERE outcome = 'open'")

    def first_unassigned(self, documents: Sequence[int]) -> int | None:
        """Return the first of these documents that is in the pile, and that nobody has had."""
        query = """
            SELECT 1 FROM documents WHERE number = ?1
            AND NOT EXISTS (SELECT 1 FROM assignments WHERE document = ?1)
        """
        return next((each for each in documents if self._column(query, each)), None)

    def first_shared(self, annotator: str) -> int | None:
        """Return the first document that a colleague has labelled, and that the annotator gets."""
        shared = "document IN (SELECT document FROM assignments WHERE shared)"
        return self._first_document(annotator, f"outcome = 'labelled' AND {shared}")

    def first_abandoned(self, annotator: str) -> int | None:
        """Return the first document that someone else opened, and nobody answered."""
        answered = "SELECT document FROM current_answers WHERE outcome != 'open'"
        condition = f"drawn != 'imported' AND document NOT IN ({answered})"
        return self._first_document(annotator, condition)

    def neighbour(self, annotator: str, number: float, step: int) -> int | None:
        """Return the annotator's assignment before this one, or after it."""
        pick, side = ("max", "<") if step < 0 else ("min", ">")
        query = (
            f"SELECT {pick}(number) FROM current_answers WHERE annotator = ? AND number {side} ?"
        )
        return self._column(query, annotator, number)[0]

    def annotators(self, imported: bool = True) -> list[str]:
        query = """
            SELECT annotator FROM assignments WHERE annotator != '' AND (? OR drawn != 'imported')
            UNION SELECT settler FROM answers WHERE settler IS NOT NULL
        """
        return self._column(query, imported)

    def count_drawn(self) -> int:
        """Count the documents that the server chose, and no person or file."""
        chosen = "'random', 'active', 'sample', 'added', 'unread'"
        return self._column(f"SELECT count(*) FROM assignments WHERE drawn IN ({chosen})")[0]

    def count_labelled(self) -> int:
        query = "SELECT count(DISTINCT document) FROM current_answers WHERE outcome = 'labelled'"
        return self._column(query)[0]

    def count_changed_in_sight(self) -> int:
        """Count the votes that were changed when a colleague's on the document could be seen."""
        query = """
            WITH votes AS (
                SELECT document, assignment, labels, min(answers.number) AS first,
                    max(answers.number) = revision AS is_current
                FROM answers JOIN assignments ON assignments.number = assignment
                WHERE outcome = 'labelled' AND drawn NOT IN ('settled', 'imported')
                GROUP BY assignment, labels
            )
            SELECT count(DISTINCT now.assignment) FROM votes now
            JOIN votes old ON old.assignment = now.assignment AND old.first < now.first
            JOIN votes other ON other.document = now.document AND other.assignment != now.assignment
            WHERE now.is_current AND other.first < now.first
        """
        return self._column(query)[0]

    def has_active_below(self, shuffle_key: int) -> bool:
        """Tell whether active selection has taken a document from before this place."""
        query = """
            SELECT 1 FROM assignments JOIN records ON records.number = document
            WHERE drawn = 'active' AND shuffle_key < ? LIMIT 1
        """
        return bool(self._column(query, shuffle_key))

    def revision_with_key(self, key: str) -> int | None:
        return next(iter(self._column("SELECT number FROM answers WHERE key = ?", key)), None)

    def assign(
        self, document: int, annotator: str, drawn: str, scored: bool = False, shared: bool = False
    ) -> int:
        """Give the document to the annotator, unless she has it, and return the assignment."""
        query = "SELECT number FROM assignments WHERE document = ? AND annotator = ?"
        insert = """
            INSERT INTO assignments (document, annotator, drawn, scored, shared)
            VALUES (?, ?, ?, ?, ?) RETURNING number
        """
        found = self._column(query, document, annotator)
        return (found or self._column(insert, document, annotator, drawn, scored, shared))[0]

    def share_all(self) -> None:
        """Let every annotator have what anyone was given. A file's labels were given to nobody."""
        self._database.execute("""
            UPDATE assignments SET shared = 1
            WHERE NOT shared AND drawn NOT IN ('imported', 'settled', 'overlap')
        """)

    def save(
        self, number: int, answer: Answer, key: str | None = None, settler: str | None = None
    ) -> int:
        """Make this the assignment's current answer, and return its revision."""
        insert = """
            INSERT INTO answers (
                assignment, key, outcome, labels, highlights, suggestion, seconds, settler
            ) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING number
        """
        labels = json.dumps(sorted(set(answer.labels)))
        highlights = json.dumps([each.model_dump(exclude_none=True) for each in answer.highlights])
        row = (number, key, answer.outcome, labels, highlights, answer.suggestion, answer.seconds)
        (revision,) = self._column(insert, *row, settler)
        update = "UPDATE assignments SET revision = ? WHERE number = ?"
        self._database.execute(update, (revision, number))
        return revision

    def save_prediction(self, number: int, labels: Iterable[str]) -> None:
        update = "UPDATE assignments SET predicted = ? WHERE number = ?"
        self._database.execute(update, (json.dumps(sorted(set(labels))), number))

    def rename_classes(self, names: Mapping[str, str]) -> None:
        """Give each answer that changes a new revision, so that the old stays in the history."""
        for each in self._where("revision IS NOT NULL"):
            if (answer := each.answer.renamed(names)) != each.answer:
                self.save(each.number, answer, settler=each.settler)
            if each.predicted:
                self.save_prediction(each.number, (names.get(it, it) for it in each.predicted))

    def _first_document(self, annotator: str, condition: str) -> int | None:
        query = f"""
            SELECT document FROM current_answers WHERE {condition} AND {_NEW_TO_HER}
            ORDER BY number LIMIT 1
        """
        found = self._database.execute(query, {"name": annotator}).fetchone()
        return found and found[0]

    def _where(self, condition: str, *values: object) -> list[Assignment]:
        query = f"SELECT * FROM current_answers WHERE {condition} ORDER BY number"
        return [*map(Assignment._make, self._database.execute(query, values))]

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self._database.execute(query, values)]
