"""Corpora of arXiv abstracts: the newest of some categories, or those of stand-off highlights.

The file is JSONL: `{"standoff_version": 1}`, and then one `Entry` a line.
"""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, time
from itertools import islice
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record
from marklearn.corpus.sources.arxiv_api import ArxivClient, collapsed, without_version
from marklearn.corpus.sources.card import ArxivQuery
from marklearn.corpus.sources.download import mirror_folder
from marklearn.errors import InputError
from marklearn.terminal import counted

_MIRRORED = "arxiv/abstracts.jsonl"
_IDS_SHOWN = 10
Line = TypeVar("Line", bound=BaseModel)


def search_categories(query: ArxivQuery, client: ArxivClient) -> tuple[list[Document], list[str]]:
    """The documents, labelled by primary category, and a remark on each class that fell short."""
    since = datetime.combine(query.since, time.min, UTC)
    until = datetime.combine(query.until, time.max, UTC)
    documents, remarks = [], []
    for category in query.categories:
        others = set(query.categories) - {category}
        # "cat:" matches cross-lists too.
        own = (
            paper
            for paper in client.search(f"cat:{category}", since, until)
            if paper.categories[:1] == (category,) and others.isdisjoint(paper.categories)
        )
        papers = list(islice(own, query.per_class))
        if not papers:
            raise InputError(
                f'arXiv has no paper of "{category}" alone from {query.since} to {query.until}. '
                "Check the category's spelling in the card, or widen the dates."
            )
        if len(papers) < query.per_class:
            remarks.append(f"These dates give only {counted(len(papers), 'paper')} of {category}.")
        documents += [
            Document(paper.id, paper.abstract, category, origin=f"arXiv:{paper.id}")
            for paper in papers
        ]
    return documents, remarks


class Header(BaseModel):
    standoff_version: Literal[1]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    # Of the abstract in UTF-8, with its white space collapsed.
    sha256: str
    label: str
    split: str | None = None
    # Each annotator's offsets.
    highlights: dict[str, list[tuple[int, int]]] = {}


class MirroredPaper(BaseModel):
    id: str
    summary: str


def join_standoff(paths: Sequence[Path], client: ArxivClient) -> tuple[list[Document], list[str]]:
    """One record an abstract and annotator, and remarks on the abstracts that were left out."""
    entries = [pair for path in paths for pair in _entries(path)]
    texts = _abstracts([entry.id for _, entry in entries], client)
    records = []
    left_out: dict[str, list[str]] = {"not found": [], "changed since labelling": []}
    for number, (origin, entry) in enumerate(entries, start=1):
        if (text := texts.get(without_version(entry.id))) is None:
            left_out["not found"].append(entry.id)
        elif hashlib.sha256(text.encode()).hexdigest() != entry.sha256:
            left_out["changed since labelling"].append(entry.id)
        else:
            shared = {"id": entry.id, "text": text, "label": entry.label, "split": entry.split}
            versions = [
                {"annotator": who, "rationales": at} for who, at in entry.highlights.items()
            ]
            records += [parse_record(shared | own, origin, number) for own in versions or [{}]]
    if not records:
        raise InputError(
            f"{', '.join(map(str, paths))}: none of its abstracts was found unchanged. "
            f"Set MARKLEARN_MIRROR to a folder that holds them in {_MIRRORED}."
        )
    return records, [_remark(ids, cause) for cause, ids in left_out.items() if ids]


def _remark(ids: Sequence[str], cause: str) -> str:
    more = f" and {len(ids) - _IDS_SHOWN} more" if len(ids) > _IDS_SHOWN else ""
    return (
        f"Left out {counted(len(ids), 'abstract')}, {cause}: {', '.join(ids[:_IDS_SHOWN])}{more}."
    )


def _entries(path: Path) -> list[tuple[str, Entry]]:
    header, *lines = _lines(path) or [(str(path), b"")]
    _parse(Header, *header, "Begin with a version that this marklearn reads, or upgrade it.")
    return [(origin, _parse(Entry, origin, line, "Correct that line.")) for origin, line in lines]


def _abstracts(ids: Sequence[str], client: ArxivClient) -> dict[str, str]:
    if (mirror := mirror_folder()) is None:
        return {name: paper.abstract for name, paper in client.by_id(ids).items()}
    remedy = "Put the abstracts there, or unset MARKLEARN_MIRROR to fetch them from arXiv."
    if not (path := mirror / _MIRRORED).is_file():
        raise InputError(f"{path}: there is no such file. {remedy}")
    papers = (_parse(MirroredPaper, origin, line, remedy) for origin, line in _lines(path))
    return {without_version(paper.id): collapsed(paper.summary) for paper in papers}


def _lines(path: Path) -> list[tuple[str, bytes]]:
    numbered = enumerate(path.read_bytes().splitlines(), start=1)
    return [(f"{path}, line {number}", line) for number, line in numbered if line.strip()]


def _parse(model: type[Line], origin: str, line: bytes, remedy: str) -> Line:
    try:
        return model.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
        raise InputError(f"{origin}: {cause}. {remedy}") from None
