"""An annotator's answer: checking it, and adding it to the project file."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field

from marklearn.corpus.readers.project import settings_of
from marklearn.errors import InputError

SuggestionUse = Literal["none", "shown", "accepted", "edited"]


class Highlight(BaseModel, frozen=True):
    start: int = Field(ge=0)
    end: int
    label: str | None = None


class Answer(BaseModel):
    outcome: Literal["labelled", "skipped", "open"]
    labels: list[str] = []
    highlights: list[Highlight] = []
    suggestion: SuggestionUse = "none"
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)

    @classmethod
    def of(cls, turn: sqlite3.Row) -> Self:
        """Return the answer in a row of `standing`, which is empty if there is none."""
        return cls(
            outcome=turn["outcome"],
            labels=json.loads(turn["labels"] or "[]"),
            highlights=json.loads(turn["highlights"] or "[]"),
            suggestion=turn["suggestion"] or "none",
            seconds=turn["seconds"],
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a copy in which each class that is a key of `names` has its new name."""
        labels = dict.fromkeys(names.get(label, label) for label in self.labels)
        highlights = dict.fromkeys(
            each.model_copy(update={"label": names.get(each.label or "", each.label)})
            for each in self.highlights
        )
        return self.model_copy(update={"labels": [*labels], "highlights": [*highlights]})


class Submission(Answer):
    """This is an answer as the page sends it."""

    key: str = Field(min_length=1, max_length=64)
    # The project and the answer that the page had before it. Either may have changed since.
    identity: str
    revision: int | None


class Gone(InputError):
    """The page speaks of a turn that this project does not have."""


class Outdated(InputError):
    """The turn was answered in another tab after this one showed it."""


def find_turn(database: sqlite3.Connection, number: int) -> sqlite3.Row:
    query = """
        SELECT standing.*, id, fields, text FROM standing
        JOIN documents ON documents.number = document WHERE standing.number = ?
    """
    if turn := database.execute(query, (number,)).fetchone():
        return turn
    raise Gone("This document is no longer in the project.")


def submit(
    database: sqlite3.Connection,
    number: int,
    answer: Submission,
    predicted: Mapping[int, list[str]],
    name: str | None = None,
) -> int:
    """Return the turn's new revision.

    `predicted` holds the model's labels by document, and `name` is who sent the answer.
    """
    settings = settings_of(database)
    if answer.identity != settings["identity"]:
        raise InputError(
            "The server now has another project. Start it on this page's again, or reload."
        )
    sent = database.execute("SELECT number FROM answers WHERE key = ?", (answer.key,)).fetchone()
    if sent:
        return sent[0]
    turn = find_turn(database, number)
    # The page may not have heard yet that a class has another name.
    answer = answer.renamed(settings["renamed"])
    _check(answer, len(turn["text"]), settings["labels"], settings["multi_label"])
    if answer.revision != turn["revision"]:
        raise Outdated("This document has been answered in another tab.")

    # Once anyone has answered a document, the model may have learnt from it.
    query = "SELECT 1 FROM turns WHERE document = ? AND revision IS NOT NULL"
    is_unseen = not database.execute(query, (turn["document"],)).fetchone()
    if turn["scored"] and is_unseen and turn["document"] in predicted:
        update = "UPDATE turns SET predicted = ? WHERE number = ?"
        database.execute(update, (json.dumps(sorted(predicted[turn["document"]])), number))
    settler = name if turn["drawn"] == "settled" else None
    return record_answer(database, number, answer, answer.key, settler)


def record_answer(
    database: sqlite3.Connection,
    turn: int,
    answer: Answer,
    key: str | None = None,
    settler: str | None = None,
) -> int:
    insert = """
        INSERT INTO answers (turn, key, outcome, labels, highlights, suggestion, seconds, settler)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING number
    """
    labels = json.dumps(sorted(set(answer.labels)))
    highlights = json.dumps([each.model_dump(exclude_none=True) for each in answer.highlights])
    row = (turn, key, answer.outcome, labels, highlights, answer.suggestion, answer.seconds)
    (revision,) = database.execute(insert, (*row, settler)).fetchone()
    database.execute("UPDATE turns SET revision = ? WHERE number = ?", (revision, turn))
    return revision


def _check(answer: Answer, length: int, labels: Sequence[str], multi_label: bool) -> None:
    named = {*answer.labels, *(each.label for each in answer.highlights if each.label is not None)}
    if unknown := named - set(labels):
        raise InputError(f'The project has no label "{min(unknown)}". Reload the page.')
    if answer.outcome == "labelled" and not multi_label and len(answer.labels) != 1:
        raise InputError("Choose one label.")
    if not all(each.start < each.end <= length for each in answer.highlights):
        raise InputError("A highlight is empty or lies outside the text. Remove it.")
