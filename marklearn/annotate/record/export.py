"""A review's records with their decisions, and its removed duplicates, as files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from marklearn.corpus.readers.citations import RIS_KEY, describe
from marklearn.corpus.readers.citations.decisions import INCLUDED, VOTE_COLUMN
from marklearn.corpus.readers.citations.duplicates import why_copy
from marklearn.corpus.readers.project import document_of, stream_contents
from marklearn.corpus.record import Document
from marklearn.files import write_csv
from marklearn.outputs.rows import Answer, Row, giving_way, new_row
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.writers import replacing, writer_for
from marklearn.project import IRRELEVANT, RELEVANT, Project
from marklearn.project.review import Screening, Vote, read_review
from marklearn.terminal import counted

UNREAD, SKIPPED = "unread", "skipped"
_KEPT_SUFFIXES = {".csv", ".tsv", ".xlsx", ".jsonl"}
_DESCRIBED = ("id", "source", "title", "authors", "year", "journal", "doi")


def export_suffix(path: Path) -> str:
    """Return the suffix of the input's own format, or that of a table if it cannot be written."""
    with Project.open(path) as project:
        suffixes = {Path(each.name).suffix.lower() for each in project.searches.all()}
        one_of_each = {each.search: each.number for each in project.records.all()}
        contents = project.records.contents(one_of_each.values())
    if any(isinstance(each.fields.get(RIS_KEY), list) for each in contents):
        return ".ris"
    return suffixes.pop() if len(suffixes) == 1 and suffixes <= _KEPT_SUFFIXES else ".csv"


def export_decisions(path: Path, output: Path, only_relevant: bool = False) -> str:
    """Write each record with its decision and votes, in the input's order. Return a summary."""
    write, review = writer_for(output), read_review(path)
    screenings = {each.number: each for each in review.screenings}
    places = {each.number: place for place, each in enumerate(review.decided, 1)}
    relevant = {each.number for each in review.decided if each.relevant}
    numbers = [
        it.number for it in review.pile.documents if it.number in relevant or not only_relevant
    ]
    names = sorted({it.annotator for each in review.screenings for it in each.votes if _said(it)})
    is_table = output.suffix.lower() != ".ris"
    has_titles = is_table and any(
        it.fields.get("title_end") for it in stream_contents(path, numbers)
    )
    spellings: dict[str, str] = {}

    def rows() -> Iterator[Row]:
        for content in stream_contents(path, numbers):
            document, screening = document_of(path, content), screenings.get(content.number)
            row = _row(_as_citation(document, spellings) if has_titles else document, screening)
            added = {"read_order": places.get(content.number)} | _findings(
                document, screening, names
            )
            yield giving_way(row, [*added, *filter(_holds_a_decision, row)]) | added

    sheet = Sheet(
        rows, len(numbers), [RELEVANT, IRRELEVANT], False, decided=True, is_predicted=False
    )
    write(output, sheet)
    return sheet.summary(output)


def export_duplicates(path: Path, output: Path) -> str:
    """Write a table of the removed duplicates, each beside the record that was kept."""
    review = read_review(path)
    records = {each.number: each for each in review.records}
    copies = {each.number: each.copy_of for each in review.records if each.copy_of}
    contents = stream_contents(path, sorted({*copies, *copies.values()}))
    documents = {each.number: document_of(path, each) for each in contents}
    searches = {each.number: each.name for each in review.searches}

    def described(number: int, prefix: str = "") -> Row:
        document = documents[number]
        own = {"id": records[number].id, "source": searches.get(records[number].search or 0)}
        row = own | {"title": document.text[: document.title_end or 200]} | describe(document.extra)
        return {prefix + key: value for key, value in row.items()}

    rows = [
        described(copy)
        | {"reason": why_copy(documents[copy], documents[kept])}
        | described(kept, "kept_")
        for copy, kept in copies.items()
    ]
    with replacing(output):
        write_csv(output, [*_DESCRIBED, "reason", *(f"kept_{key}" for key in _DESCRIBED)], rows)
    summary = f"Wrote {counted(len(rows), 'removed duplicate')} to {output}."
    if unlisted := review.duplicates - len(rows):
        summary += f" To list {unlisted:,} more, name the review's files to `screen` again."
    return summary


def _row(document: Document, screening: Screening | None) -> Row:
    if screening and screening.relevant is not None:
        names = ", ".join(each.annotator for each in screening.deciding)
        return new_row(document, answer=Answer(_label(screening.relevant), names))
    reason = SKIPPED if screening and screening.is_skipped else UNREAD
    return new_row(document, answer=Answer(), reason=reason) | {"decision": reason}


def _findings(document: Document, screening: Screening | None, names: list[str]) -> Row:
    """Return the columns that say what the reviewers made of a record."""
    votes = {each.annotator: _said(each) for each in screening.votes} if screening else {}
    spans, settlement = (screening.highlights, screening.settlement) if screening else ((), None)
    relevant = screening.relevant if screening else None
    return {
        "highlighted": " | ".join(dict.fromkeys(document.text[a:b] for a, b in spans)) or None,
        **{VOTE_COLUMN + name: votes.get(name) for name in names},
        "settlement": settlement and _said(settlement),
        "settled_by": settlement and settlement.annotator,
        INCLUDED: None if relevant is None else int(relevant),
    }


def _holds_a_decision(key: str) -> bool:
    """Tell whether an input's column would pass for one of this review's decisions."""
    return key.startswith(VOTE_COLUMN) or key.lower() in (INCLUDED, "asreview_label")


def _as_citation(document: Document, spellings: dict[str, str]) -> Document:
    """Give it the columns that ASReview looks for, and one for "DOI" and "doi" of two searches.

    `spellings` holds the first spelling of each column's name.
    """
    described, extra = describe(document.extra), dict[str, object]()
    title = document.text[: document.title_end] or described.get("title", "")
    for key, value in document.extra.items():
        name = spellings.setdefault(key.lower(), key)
        extra[key if name in extra else name] = value
    usual = described | {"title": title, "abstract": document.text.removeprefix(title).lstrip()}
    for key, value in usual.items():
        extra.setdefault(spellings.setdefault(key, key), value)
    return replace(document, extra=extra)


def _said(vote: Vote) -> str | None:
    if vote.relevant is None:
        return SKIPPED if vote.outcome == SKIPPED else None
    return _label(vote.relevant)


def _label(is_relevant: bool) -> str:
    return RELEVANT if is_relevant else IRRELEVANT
