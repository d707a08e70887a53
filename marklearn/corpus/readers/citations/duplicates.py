"""Finding the citations that several exports have in common, by DOI or by title."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from marklearn.corpus.readers.citations import describe
from marklearn.corpus.record import Document

# Of the papers that share a title such as "Book review". This keeps the search linear.
_MOST_COMPARED = 50


@dataclass(frozen=True)
class _Citation:
    number: int
    input: int
    origin: str
    doi: str
    title: str
    year: int | None
    authors: frozenset[str]
    text: str
    has_abstract: bool
    labels: tuple[object, ...]
    has_rationales: bool

    def contradicts(self, other: "_Citation") -> bool:
        """Tell whether two citations of one title are different papers all the same."""
        return bool(
            (self.doi and other.doi and self.doi != other.doi)
            # A paper is often online in the year before it is printed.
            or (self.year and other.year and abs(self.year - other.year) > 1)
            or (self.authors and other.authors and self.authors.isdisjoint(other.authors))
        )

    def adds_to(self, kept: "_Citation") -> bool:
        """Tell whether a duplicate holds an answer that leaving it out would lose."""
        is_another_annotator = self.input != kept.input and self.text == kept.text
        differs = self.labels != kept.labels or is_another_annotator
        return self.has_rationales or (bool(self.labels) and differs)


def find_duplicates(documents: Iterable[tuple[Document, int]], answers: bool) -> dict[int, str]:
    """Return the origin of the record that is kept, by the position of each of its duplicates.

    Each document comes with the position of its input. If `answers` count, none of them is lost.
    """
    groups: list[list[_Citation]] = []
    by_doi: dict[str, list[_Citation]] = {}
    by_title: dict[str, list[list[_Citation]]] = defaultdict(list)
    citations = [
        _citation(each, n, position, answers) for n, (each, position) in enumerate(documents)
    ]
    # Those with a DOI first, so that one without can match any spelling of their title.
    for citation in sorted(citations, key=lambda each: not each.doi):
        alike = by_title[citation.title][-_MOST_COMPARED:] if citation.title else []
        fitting = (it for it in alike if not any(map(citation.contradicts, it[:_MOST_COMPARED])))
        if (group := by_doi.get(citation.doi) or next(fitting, None)) is None:
            groups.append(group := [])
        group.append(citation)
        if citation.doi:
            by_doi.setdefault(citation.doi, group)
        if citation.title and not any(each is group for each in alike):
            by_title[citation.title].append(group)
    duplicates: dict[int, str] = {}
    for group in groups:
        kept = max(group, key=lambda each: (bool(each.labels), each.has_abstract, -each.number))
        others = (each for each in group if each is not kept and not each.adds_to(kept))
        duplicates |= {each.number: kept.origin for each in others}
    return duplicates


def _citation(document: Document, number: int, position: int, answers: bool) -> _Citation:
    fields, text = describe(document.extra), str(hash(document.text))
    title = _words(fields.get("title") or document.text[: document.title_end])
    # One word, such as "Editorial", names no paper, so the whole text must be the same.
    is_generic = len(title) == 1 and title[0].isascii()
    year = re.search(r"\d{4}", fields.get("year", ""))
    return _Citation(
        number=number,
        input=position,
        origin=document.origin,
        doi=fields.get("doi", "").casefold(),
        title=text if is_generic else "".join(title),
        year=int(year[0]) if year else None,
        authors=frozenset(it for it in _words(fields.get("authors", "")) if len(it) > 1),
        text=text,
        has_abstract=len(document.text) > document.title_end,
        labels=document.labels if answers else (),
        has_rationales=answers and bool(document.rationales),
    )


def _words(text: str) -> list[str]:
    """Return the words without case, accents or markup such as <i>."""
    letters = unicodedata.normalize("NFKD", re.sub(r"</?\w+>", "", text)).casefold()
    return re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", letters))
