"""The page's list of documents: searching the whole pile, and filtering and sorting answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from marklearn.annotate.advice import Doubts
from marklearn.annotate.assignments import is_hidden, known_as
from marklearn.annotate.summary import is_conflict
from marklearn.corpus.readers.project import stream_contents
from marklearn.project import Project
from marklearn.project.assignments import Assignment, counting
from marklearn.project.records import Content

_PAGE, _EXCERPT, _LEAD = 50, 220, 60


class Listing(BaseModel):
    """These are the list's controls."""

    # Every word, or "quoted phrase", must be in the text or the id.
    search: str = Field("", max_length=500)
    status: Literal["all", "answered", "unanswered", "skipped", "conflicts", "waiting"] = "answered"
    # Who is looking.
    annotator: str = ""
    label: str = ""
    by: str = ""
    sort: Literal["latest", "doubt"] = "latest"
    offset: int = Field(0, ge=0)


@dataclass(frozen=True)
class _Seen:
    """This is what one annotator may see of a document's answers."""

    answers: Sequence[Assignment] = ()
    # Whether there are more, which stay hidden from her.
    has_hidden: bool = False
    # The list's statuses that the document has. In a review they are hers alone.
    is_answered: bool = False
    is_skipped: bool = False
    is_waiting: bool = False


def list_documents(path: Path, listing: Listing, doubts: Doubts) -> dict[str, Any]:
    """Return one page of the list, and its whole length. The most doubted come first."""
    terms = _terms(listing.search)
    with Project.open(path) as project:
        numbers, settings = project.records.pile(), project.settings
        name, grouped = known_as(project, listing.annotator), project.assignments.by_document()
    seen = {number: _seen(own, name, settings) for number, own in grouped.items()}
    doubts = {it: doubt for it, doubt in doubts.items() if it in seen and not seen[it].has_hidden}
    nothing = _Seen()

    def place(number: int) -> tuple[bool, float, int]:
        latest = max((each.revision or 0 for each in seen.get(number, nothing).answers), default=0)
        probability, labels = doubts.get(number, (2, []))
        answers = counting(seen.get(number, nothing).answers)
        is_disputed = number in doubts and all({*labels} != {*each.labels} for each in answers)
        return not is_disputed, probability, -latest

    kept = _matching(path, [it for it in numbers if _passes(listing, seen.get(it, nothing))], terms)
    shown = sorted(kept, key=place)[listing.offset :][:_PAGE]
    rows = {
        each.number: _row(each, seen.get(each.number, nothing), terms)
        for each in stream_contents(path, shown)
    }
    listed = [rows[it] | {"doubt": doubts.get(it)} for it in shown if it in rows]
    return {"total": len(kept), "rows": listed}


def _seen(assignments: Sequence[Assignment], name: str, settings: Mapping[str, Any]) -> _Seen:
    labelled = [each for each in assignments if each.is_labelled]
    answers = [each for each in labelled if not is_hidden(each, assignments, name, settings)]
    is_review, is_settled = settings["goal"] == "screen", any(each.settles for each in labelled)
    is_answered = bool(answers if is_review else labelled)
    is_skipped = any(
        each.outcome == "skipped" and (each.annotator == name or not is_review)
        for each in assignments
    )
    has_hidden, is_shared = len(answers) < len(labelled), any(each.shared for each in assignments)
    is_waiting = has_hidden and is_shared and not is_settled
    return _Seen(answers, has_hidden, is_answered, is_skipped and not is_answered, is_waiting)


def _terms(search: str) -> list[str]:
    found = re.findall(r'["“”]([^"“”]+)["“”]|([^\s"“”]+)', search)
    return [" ".join((phrase or word).split()) for phrase, word in found if (phrase + word).strip()]


def _matching(path: Path, numbers: list[int], terms: Sequence[str]) -> list[int]:
    """Return those of the documents that hold every term."""
    wanted, has_phrase = [term.casefold() for term in terms], any(" " in term for term in terms)

    def matches(content: Content) -> bool:
        text = f"{content.id} {content.text}"
        folded = (" ".join(text.split()) if has_phrase else text).casefold()
        return all(term in folded for term in wanted)

    return [it.number for it in stream_contents(path, numbers) if matches(it)] if terms else numbers


def _passes(listing: Listing, seen: _Seen) -> bool:
    if listing.label and not any(listing.label in each.labels for each in counting(seen.answers)):
        return False
    if listing.by and not any(each.author == listing.by for each in seen.answers):
        return False
    match listing.status:
        case "answered":
            return seen.is_answered
        case "unanswered":
            return not seen.is_answered
        case "skipped":
            return seen.is_skipped
        case "waiting":
            return seen.is_waiting
        case "conflicts":
            answers = counting(seen.answers)
            return len(answers) > 1 and is_conflict([each.answer for each in answers])
    return True


def _row(content: Content, seen: _Seen, terms: Sequence[str]) -> dict[str, Any]:
    text, title_end = content.text, content.fields.get("title_end", 0)
    spans = [(it["start"], it["end"]) for each in counting(seen.answers) for it in each.highlights]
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
        "number": content.number,
        "id": content.id,
        "title": text[:title_end][:_EXCERPT],
        "excerpt": [before, text[start:end], after],
        "answers": [
            {"annotator": each.author, "labels": each.labels, "settles": each.settles}
            for each in seen.answers
        ],
        "hidden": seen.has_hidden,
        "skipped": seen.is_skipped,
    }
