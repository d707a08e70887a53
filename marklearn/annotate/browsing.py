"""The page's list of documents: searching the whole pile, and filtering and sorting answers."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from marklearn.annotate.background import Doubts
from marklearn.annotate.summary import is_conflict
from marklearn.corpus.readers.project import COUNTING, transaction
from marklearn.project.answers import Answer

_PAGE, _EXCERPT, _LEAD, _DOCUMENTS_AT_ONCE = 50, 220, 60, 1000


class Listing(BaseModel):
    """These are the list's controls."""

    # Every word, or "quoted phrase", must be in the text or the id.
    search: str = Field("", max_length=500)
    status: Literal["all", "answered", "unanswered", "skipped", "conflicts"] = "answered"
    label: str = ""
    by: str = ""
    sort: Literal["latest", "doubt"] = "latest"
    offset: int = Field(0, ge=0)


def list_documents(project: Path, listing: Listing, doubts: Doubts) -> dict[str, Any]:
    """Return one page of the list, and its whole length. The most doubted come first."""
    terms = _terms(listing.search)
    numbers = _matching(project, terms)
    with transaction(project) as database:
        answers: dict[int, list[sqlite3.Row]] = defaultdict(list)
        for row in database.execute(f"SELECT * FROM standing WHERE {COUNTING} ORDER BY number"):
            answers[row["document"]].append(row)
        query = "SELECT document FROM standing WHERE outcome = 'skipped'"
        skipped = {number for (number,) in database.execute(query)} - answers.keys()

        def place(number: int) -> tuple[float, int]:
            latest = max((row["revision"] for row in answers.get(number, ())), default=0)
            return doubts[number][0] if number in doubts else 2, -latest

        kept = [it for it in numbers if _passes(listing, answers.get(it, ()), it in skipped)]
        rows = [
            _row(database, number, answers.get(number, ()), terms)
            | {"skipped": number in skipped, "doubt": doubts.get(number)}
            for number in sorted(kept, key=place)[listing.offset :][:_PAGE]
        ]
    return {"total": len(kept), "rows": rows}


def _terms(search: str) -> list[str]:
    found = re.findall(r'["“”]([^"“”]+)["“”]|([^\s"“”]+)', search)
    return [" ".join((phrase or word).split()) for phrase, word in found if (phrase + word).strip()]


def _matching(project: Path, terms: Sequence[str]) -> list[int]:
    """Return the documents that hold every term. Short transactions let answers be saved."""
    if not terms:
        with transaction(project) as database:
            query = "SELECT number FROM documents"
            return sorted(number for (number,) in database.execute(query))
    query = "SELECT number, id || ' ' || text FROM documents WHERE number > ? ORDER BY 1 LIMIT ?"
    wanted, numbers, last = [term.casefold() for term in terms], list[int](), 0
    has_phrase = any(" " in term for term in terms)
    while True:
        with transaction(project) as database:
            rows = database.execute(query, (last, _DOCUMENTS_AT_ONCE)).fetchall()
        if not rows:
            return numbers
        for last, text in rows:
            folded = (" ".join(text.split()) if has_phrase else text).casefold()
            if all(term in folded for term in wanted):
                numbers.append(last)


def _passes(listing: Listing, answers: Sequence[sqlite3.Row], is_skipped: bool) -> bool:
    if listing.label and not any(listing.label in json.loads(row["labels"]) for row in answers):
        return False
    if listing.by and not any(_author(row) == listing.by for row in answers):
        return False
    if listing.status == "conflicts":
        return len(answers) > 1 and is_conflict([*map(Answer.of, answers)])
    return {"answered": bool(answers), "unanswered": not answers, "skipped": is_skipped}.get(
        listing.status, True
    )


def _author(turn: sqlite3.Row) -> str:
    return turn["settler"] or turn["annotator"]


def _row(
    database: sqlite3.Connection, number: int, answers: Sequence[sqlite3.Row], terms: Sequence[str]
) -> dict[str, Any]:
    query = "SELECT id, fields, text FROM documents WHERE number = ?"
    id, fields, text = database.execute(query, (number,)).fetchone()
    title_end = json.loads(fields).get("title_end", 0)
    spans = [(it.start, it.end) for row in answers for it in Answer.of(row).highlights]
    if terms:
        pattern = re.compile("|".join(map(re.escape, terms)).replace(r"\ ", r"\s+"), re.IGNORECASE)
        spans = [match.span()] if (match := pattern.search(text, title_end)) else []
    # The excerpt is the text before, within and after the first match or highlight.
    start, end = min((span for span in spans if span[0] >= title_end), default=(title_end,) * 2)
    opening = max(title_end, start - _LEAD)
    end, closing = min(end, opening + _EXCERPT), opening + _EXCERPT
    before, after = text[opening:start], text[end:closing]
    if opening > title_end:
        before = "…" + before.split(" ", 1)[-1]
    if closing < len(text):
        after = after.rsplit(" ", 1)[0] + "…"
    return {
        "number": number,
        "id": id,
        "title": text[:title_end][:_EXCERPT],
        "excerpt": [before, text[start:end], after],
        "answers": [
            {
                "annotator": _author(row),
                "labels": json.loads(row["labels"]),
                "settles": row["drawn"] == "settled",
            }
            for row in answers
        ],
    }
