"""How much each annotator marked, and how much of it the others marked too."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from marklearn.corpus.merge import group_versions
from marklearn.corpus.record import Document
from marklearn.corpus.words import words, words_under

_UNNAMED = "(unnamed)"
AGREEMENT_COLUMNS = (
    "Annotator",
    "Documents",
    "Rationales each",
    "Words each",
    "Overlapping another's",
    "Same label",
)


@dataclass(frozen=True)
class Agreement:
    annotator: str
    documents: int
    rationales_per_document: float
    words_per_document: float
    # Both are taken over the documents that someone else annotated too.
    overlapping_share: float | None
    same_label_share: float | None

    def formatted(self) -> list[object]:
        """Under AGREEMENT_COLUMNS."""
        shares = (self.overlapping_share, self.same_label_share)
        return [
            self.annotator,
            self.documents,
            f"{self.rationales_per_document:.1f}",
            f"{self.words_per_document:.1f}",
            *("–" if share is None else f"{share:.1%}" for share in shares),
        ]


def agreement(records: Iterable[Document]) -> list[Agreement]:
    """One row an annotator. A rationale overlaps another when they share a word."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for versions in group_versions(records):
        all_words = words(versions[0].text)
        marks = [
            [set(words_under(span, all_words)) for span in version.rationales]
            for version in versions
        ]
        for version, own in zip(versions, marks, strict=True):
            tally = tallies[version.annotator or _UNNAMED]
            tally.update(documents=1, rationales=len(own), words=len(set().union(*own)))
            if len(versions) > 1:
                theirs = set().union(*(mark for each in marks if each is not own for mark in each))
                tally.update(
                    shared_documents=1,
                    shared_rationales=len(own),
                    overlapping=sum(bool(mark & theirs) for mark in own),
                    same_label=int(all(other.label == version.label for other in versions)),
                )
    # Documents that nobody highlighted, such as a held-out split, are no annotator's work.
    if len(tallies) > 1 and not tallies[_UNNAMED]["rationales"]:
        del tallies[_UNNAMED]
    return [
        Agreement(
            annotator=name,
            documents=tally["documents"],
            rationales_per_document=tally["rationales"] / tally["documents"],
            words_per_document=tally["words"] / tally["documents"],
            overlapping_share=_share(tally["overlapping"], tally["shared_rationales"]),
            same_label_share=_share(tally["same_label"], tally["shared_documents"]),
        )
        for name, tally in sorted(tallies.items())
    ]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
