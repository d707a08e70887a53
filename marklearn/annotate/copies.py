"""Which records are copies of which, and so which are in the pile. A reviewer can restore one."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from marklearn.corpus.read_report import COPY, DUPLICATE
from marklearn.corpus.readers.citations import describe
from marklearn.corpus.readers.citations.duplicates import group_copies, why_copy
from marklearn.corpus.readers.project import LEARNT
from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.record import Document
from marklearn.project import RELEVANT, Project
from marklearn.project.answers import Answer
from marklearn.project.records import Content, Gone, Record

# Returns the positions of the documents that the model that is being checked has learnt.
LeaveOut = Callable[[Iterable[Document]], Collection[int]]
_PAGE, _EXCERPT = 50, 200


def light_document(content: Content) -> Document:
    """Return as much of a stored record as is needed to compare it, without checking it again."""
    fields = content.fields
    fields.pop("id", None)
    layout = {"title_end": fields.get("title_end", 0), "unread": fields.get(UNREADABLE)}
    return Document(content.given_id, content.text, extra=fields, **layout)


def record_digest(document: Document, is_review: bool) -> bytes:
    """Return what a record is known by: its text, and in a review also its citation.

    Files that could not be read whole may differ in the rest, so their ids tell them apart.
    """
    citation = describe(document.extra) if is_review else None
    known_by = [citation, str(document.id) if document.unread else None]
    return hashlib.sha256(f"{known_by}{document.text}".encode()).digest()[:16]


def place_records(project: Project, leave_out: LeaveOut | None = None) -> None:
    """Find the copies among all records afresh, so that their order of arrival cannot matter.

    Of a paper's records, the first that was handed out stays in the pile, or else the fullest.
    A restored copy stays too.
    """
    is_review = project.settings["goal"] == "screen"
    assigned = {number: place for place, number in enumerate(project.assignments.documents())}
    before = {each.number: each for each in project.records.all()}
    placed: dict[int, Record] = {}
    compared: list[int] = []

    def comparable() -> Iterator[Document]:
        """Put each record into the pile, if it may be there, and yield those that can be copies."""
        for content, document, is_learnt in _judged(project, before, leave_out):
            record, has_text = before[content.number], bool(document.text.strip())
            # In a review, only a person may clear what could not be read.
            left_out = LEARNT if is_learnt else None if has_text or is_review else UNREADABLE
            placed[record.number] = record._replace(
                left_out=None if record.number in assigned else left_out,
                copy_of=None,
                joined=_joined(record, assigned),
                unread=document.unread or (None if has_text else "it has no text"),
            )
            if not (document.unread or placed[record.number].left_out):
                compared.append(record.number)
                yield document

    if is_review and project.settings["deduplicate"]:
        groups = group_copies(comparable())
    else:
        groups = _group_identical(comparable(), is_review)
    for group in groups:
        members = [compared[it] for it in group if not before[compared[it]].is_restored]
        members.sort(key=lambda number: assigned.get(number, len(assigned)))
        for number in members[1:]:
            kept, reason = members[0], DUPLICATE if is_review else COPY
            if before[kept].left_out and not before[number].left_out:
                # A fuller record takes the place of one of the same paper.
                joined = min(placed[kept].joined, before[number].joined)
                placed[kept] = placed[kept]._replace(joined=joined)
            placed[number] = before[number]._replace(left_out=reason, copy_of=kept)
            if number in assigned:
                _carry_answers(project, number, kept)
    project.records.place([each for each in placed.values() if each != before[each.number]])


def _joined(record: Record, assigned: Collection[int]) -> int:
    """Return when the record joined the pile, which is now if it has not been in it."""
    return record.joined if not record.left_out or record.number in assigned else len(assigned)


def _carry_answers(project: Project, copy: int, kept: int) -> None:
    """Give a paper the answers to a copy of it. Of one person's two, "relevant" stands."""
    assignments = project.assignments
    given = {each.annotator for each in assignments.of_document(kept) if each.is_labelled}
    for each in assignments.of_document(copy):
        if each.is_labelled and (each.annotator not in given or each.labels == [RELEVANT]):
            number = assignments.assign(kept, each.annotator, each.drawn, shared=each.shared)
            answer = moved_answer(project, each.answer, copy, kept)
            if (own := assignments.get(number)).labels != answer.labels or not own.is_labelled:
                assignments.save(number, answer, settler=each.settler)


def moved_answer(project: Project, answer: Answer, copy: int, kept: int) -> Answer:
    """Return an answer to a copy as one to the record that is kept, whose text may differ."""
    texts, highlights = project.records.texts([copy, kept]), []
    for each in answer.highlights:
        phrase, text = texts[copy][each.start : each.end], texts[kept]
        start = each.start if text.startswith(phrase, each.start) else text.find(phrase)
        if start >= 0:
            highlights.append(each.model_copy(update={"start": start, "end": start + len(phrase)}))
    return answer.model_copy(update={"highlights": highlights})


def _judged(
    project: Project, records: dict[int, Record], leave_out: LeaveOut | None
) -> Iterator[tuple[Content, Document, bool]]:
    """Yield each record, and whether it is learnt. Without `leave_out` that stays as it is."""
    numbers = [*records]
    if leave_out:
        learnt = leave_out(map(light_document, project.records.stream(numbers)))
    else:
        learnt = {at for at, each in enumerate(records.values()) if each.left_out == LEARNT}
    for at, content in enumerate(project.records.stream(numbers)):
        yield content, light_document(content), at in learnt


def _group_identical(documents: Iterable[Document], is_review: bool) -> list[list[int]]:
    groups = defaultdict(list)
    for position, document in enumerate(documents):
        groups[record_digest(document, is_review)].append(position)
    return [group for group in groups.values() if len(group) > 1]


def restore(project: Project, number: int) -> None:
    """Put a record that was removed as a duplicate into the pile, for good."""
    record = next((each for each in project.records.all() if each.number == number), None)
    if not record or not (record.left_out == DUPLICATE or record.is_restored):
        raise Gone("This record is not among the removed duplicates. Open the list again.")
    if not record.is_restored:
        joined = _joined(record, project.assignments.documents())
        restored = record._replace(left_out=None, copy_of=None, is_restored=True, joined=joined)
        project.records.place([restored])


def list_duplicates(project: Project, offset: int) -> dict[str, Any]:
    """Return one page of the removed duplicates, each with the record that was kept."""
    records = {each.number: each for each in project.records.all()}
    names = {each.number: each.name for each in project.searches.all()}
    copies = [(each.number, each.copy_of) for each in records.values() if each.copy_of]

    def shown(number: int, document: Document) -> dict[str, Any]:
        title = document.text[: document.title_end or _EXCERPT]
        own = {"id": records[number].id, "source": names.get(records[number].search or 0)}
        return own | {"title": title} | describe(document.extra)

    rows = []
    for pair in copies[offset:][:_PAGE]:
        documents = [light_document(project.records.content(number)) for number in pair]
        removed, kept = map(shown, pair, documents)
        rows.append(
            {"number": pair[0], "reason": why_copy(*documents), "removed": removed, "kept": kept}
        )
    return {"total": len(copies), "rows": rows}
