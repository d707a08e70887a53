"""The figures that describe a corpus: its size, agreement, and what merging keeps."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from statistics import NormalDist, fmean
from typing import Any, get_args

from marklearn.corpus.merge import Strategy, group_versions, merge
from marklearn.corpus.record import SPLITS, Document, Span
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
KAPPA_COLUMNS = ("Annotators", "Both labelled", "Same label", "Cohen's kappa")


def corpus_statistics(documents: Sequence[Document]) -> list[dict[str, Any]]:
    """Return one row a split, for documents that are cut into sentences."""
    rows = []
    for split in SPLITS:
        if members := [document for document in documents if document.split == split]:
            flags = [document.rationale_flags() for document in members]
            classes = Counter(str(label) for document in members for label in document.labels)
            rows.append(
                {
                    "split": split,
                    "documents": len(members),
                    "classes": dict(sorted(classes.items())),
                    "highlighted_documents": sum(map(any, flags)),
                    "sentences_per_document": fmean(map(len, flags)),
                    "rationale_sentences_per_document": fmean(map(sum, flags)),
                    "rationale_share": fmean(map(fmean, flags)),
                }
            )
    return rows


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
        """Return the cells that stand under AGREEMENT_COLUMNS."""
        shares = (self.overlapping_share, self.same_label_share)
        return [
            self.annotator,
            self.documents,
            f"{self.rationales_per_document:.1f}",
            f"{self.words_per_document:.1f}",
            *("–" if share is None else f"{share:.1%}" for share in shares),
        ]


def agreement(records: Iterable[Document]) -> list[Agreement]:
    """Return one row an annotator. A rationale overlaps another when they share a word."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for versions in group_versions(records):
        all_words = words(versions[0].text)
        # With several labels, marking a word for one label is no agreement with another.
        has_sets = any(len(version.labels) > 1 for version in versions)
        marks = [
            [_marks(span, version, all_words, has_sets) for span in version.rationales]
            for version in versions
        ]
        for version, own in zip(versions, marks, strict=True):
            tally = tallies[version.annotator or _UNNAMED]
            marked = {word for mark in own for _, word in mark}
            tally.update(documents=1, rationales=len(own), words=len(marked))
            if len(versions) > 1:
                theirs = set().union(*(mark for each in marks if each is not own for mark in each))
                tally.update(
                    shared_rationales=len(own),
                    overlapping=sum(bool(mark & theirs) for mark in own),
                )
            labels = [each.label for each in versions if each.label is not None]
            if version.label is not None and len(labels) > 1:
                tally.update(shared_documents=1, same_label=int(len(set(labels)) == 1))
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


def _marks(
    span: Span, version: Document, all_words: Sequence[Span], by_label: bool
) -> set[tuple[object, int]]:
    labels = version.labels if span.label is None else (span.label,)
    return set(product((by_label and labels) or [None], words_under(span, all_words)))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def cohens_kappa(pairs: Iterable[tuple[Hashable, Hashable]]) -> float | None:
    """Return how far two people's answers to the same items agree beyond chance.

    It is None where chance alone gives full agreement: with no items, or only ever one answer.
    """
    pairs = list(pairs)
    firsts, seconds = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    # Shares are multiplied by the square of the number of items, and so stay whole.
    observed = len(pairs) * sum(first == second for first, second in pairs)
    by_chance = sum(count * seconds[answer] for answer, count in firsts.items())
    return _share(observed - by_chance, len(pairs) ** 2 - by_chance)


@dataclass(frozen=True)
class Kappa:
    """Two annotators' agreement on the labels of the documents that both labelled."""

    first: str
    second: str
    documents: int
    same_share: float
    kappa: float | None

    def formatted(self) -> list[object]:
        """Return the cells that stand under KAPPA_COLUMNS."""
        kappa = "–" if self.kappa is None else f"{self.kappa:.2f}"
        return [f"{self.first} and {self.second}", self.documents, f"{self.same_share:.1%}", kappa]


def kappas(records: Iterable[Document]) -> list[Kappa]:
    """Return one row a pair of annotators, first those who share the most documents.

    With several labels, an answer is the whole set of them.
    """
    answers = defaultdict(list)
    for versions in group_versions(records):
        labelled = (each for each in versions if each.label is not None)
        given = {each.annotator or _UNNAMED: frozenset(each.labels) for each in labelled}
        for first, second in combinations(sorted(given), 2):
            answers[first, second].append((given[first], given[second]))
    rows = [
        Kappa(*names, len(pairs), fmean(one == two for one, two in pairs), cohens_kappa(pairs))
        for names, pairs in sorted(answers.items())
    ]
    return sorted(rows, key=lambda row: -row.documents)


def kept_by_strategy(records: Sequence[Document]) -> list[dict[str, Any]]:
    """Return one row a strategy, over the documents that several people annotated."""
    shared = [each for group in group_versions(records) if len(group) > 1 for each in group]
    return [
        {
            "strategy": strategy,
            "documents": len(documents),
            "highlighted_share": fmean(bool(document.rationales) for document in documents),
            "rationales_per_document": fmean(len(document.rationales) for document in documents),
            "words_per_document": fmean(map(_marked_words, documents)),
        }
        for strategy in get_args(Strategy)
        if (documents := merge(shared, strategy).documents)
    ]


def _marked_words(document: Document) -> int:
    all_words = words(document.text)
    return len({word for span in document.rationales for word in words_under(span, all_words)})


def wilson_interval(hits: float, total: float, level: float = 0.95) -> tuple[float, float]:
    """Return Wilson's interval for the share hits / total."""
    z, share = NormalDist().inv_cdf((1 + level) / 2), hits / total
    spread = z * (hits * (1 - share) + z**2 / 4) ** 0.5
    low, high = ((hits + z**2 / 2 + side * spread) / (total + z**2) for side in (-1, 1))
    return min(max(low, 0.0), share), max(min(high, 1.0), share)
