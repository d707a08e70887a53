"""Finding the records that are one paper. When in doubt, both are kept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from marklearn.corpus.readers.citations.fingerprint import Fingerprint, fingerprint
from marklearn.corpus.record import Document

# A record is compared with so many of those that share a key with it, such as the title
# "Editorial": its neighbours by year and author. This keeps the search linear.
_MOST_COMPARED = 10


def group_copies(documents: Iterable[Document]) -> list[list[int]]:
    """Return the positions of the records of each paper that has several, the fullest first.

    The groups depend on which records there are, and not on their order.
    """
    positions: dict[Fingerprint, list[int]] = defaultdict(list)
    for position, document in enumerate(documents):
        if not (record := fingerprint(document)).is_blank:
            positions[record].append(position)
    records = sorted(positions)
    groups = {number: [number] for number in range(len(records))}
    for first, second in _sure_matches(records):
        ours, theirs = groups[first], groups[second]
        pairs = product(ours[:_MOST_COMPARED], theirs[:_MOST_COMPARED])
        if ours is not theirs and not any(records[a].differs_from(records[b]) for a, b in pairs):
            smaller, larger = sorted((ours, theirs), key=len)
            larger += smaller
            groups |= dict.fromkeys(smaller, larger)
    papers = (
        sorted((records[each] for each in group), key=_fullness, reverse=True)
        for number, group in groups.items()
        if number == group[0]
    )
    copies = ([it for record in paper for it in positions[record]] for paper in papers)
    return [each for each in copies if len(each) > 1]


def why_copy(copy: Document, kept: Document) -> str:
    """Say what two records of one group have in common, such as "same DOI, title, year"."""
    return fingerprint(copy).match(fingerprint(kept)) or "both match a third record"


def _fullness(record: Fingerprint) -> tuple[object, ...]:
    has_parts = bool(record.abstract), bool(record.title), bool(record.doi), bool(record.authors)
    return *has_parts, len(record.abstract), record.digest


def _sure_matches(records: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    """Yield the pairs that match. A record that fits two different papers is neither's copy."""
    earlier: dict[tuple[object, ...], list[int]] = defaultdict(list)
    partners: dict[int, list[int]] = defaultdict(list)
    for number, record in enumerate(records):
        blocks = [earlier[key] for key in record.lookup_keys()]
        for other in sorted({each for block in blocks for each in block[-_MOST_COMPARED:]}):
            if record.match(records[other]):
                partners[number].append(other)
                partners[other].append(number)
        for block in blocks:
            block.append(number)
    doubtful = {
        number
        for number, others in partners.items()
        if any(records[a].differs_from(records[b]) for a, b in combinations(others[:4], 2))
    }
    for number, others in partners.items():
        for other in others:
            has_doi = records[number].doi and records[other].doi
            if other < number and (has_doi or doubtful.isdisjoint((number, other))):
                yield number, other


class _Answer(NamedTuple):
    """What a record holds that must outlast the removal of duplicates."""

    origin: str
    annotator: tuple[int, str | None]
    text: int
    labels: tuple[object, ...]
    has_rationales: bool

    def adds_to(self, kept: "_Answer") -> bool:
        is_another_annotator = self.annotator != kept.annotator and self.text == kept.text
        differs = self.labels != kept.labels or is_another_annotator
        return self.has_rationales or (bool(self.labels) and differs)


def find_duplicates(documents: Iterable[tuple[Document, int]], answers: bool) -> dict[int, str]:
    """Return the origin of the record that is kept, by the position of each of its duplicates.

    Each document comes with the position of its input. If `answers` count, none of them is lost.
    """
    records: list[_Answer] = []
    has_abstract: list[bool] = []

    def noted() -> Iterator[Document]:
        for each, position in documents:
            given = (each.labels, bool(each.rationales)) if answers else ((), False)
            records.append(
                _Answer(each.origin, (position, each.annotator), hash(each.text), *given)
            )
            has_abstract.append(len(each.text) > each.title_end)
            yield each

    duplicates: dict[int, str] = {}
    for group in group_copies(noted()):
        kept = max(group, key=lambda it: (bool(records[it].labels), has_abstract[it], -it))
        others = (it for it in group if it != kept and not records[it].adds_to(records[kept]))
        duplicates |= dict.fromkeys(others, records[kept].origin)
    return duplicates
