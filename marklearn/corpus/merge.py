"""Several annotators' records of a document become one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from marklearn.corpus.record import Document, Span
from marklearn.corpus.words import words, words_under
from marklearn.errors import InputError
from marklearn.terminal import counted

Strategy = Literal["intersection", "union", "majority"]


@dataclass(frozen=True)
class Conflict:
    """A document whose annotators gave different labels."""

    versions: Sequence[Document]
    # The merged document, or None where no label had a majority.
    kept: Document | None

    def describe(self) -> dict[str, object]:
        outcome = f"kept as {_named(self.kept)}" if self.kept else "left out: no majority"
        votes = Counter(label for each in self.versions for label in each.labels)
        tied = [str(label) for label in votes if 2 * votes[label] == len(self.versions)]
        return {
            "id": self.versions[0].id,
            "labels": "; ".join(f"{each.annotator}: {_named(each)}" for each in self.versions),
            "outcome": outcome
            + (f", without the tied {', '.join(tied)}" if self.kept and tied else ""),
        }


def _named(document: Document) -> str:
    return ", ".join(map(str, document.labels)) or "no class"


@dataclass(frozen=True)
class Merged:
    documents: list[Document]
    conflicts: list[Conflict]
    # Documents that had highlights until they were merged.
    emptied: int

    def describe_emptied(self) -> str:
        return (
            f"Merging left {counted(self.emptied, 'document')} without highlights, since the "
            "annotators marked different words. Merging by union would keep them."
        )

    def describe_conflicts(self) -> str:
        tied = sum(conflict.kept is None for conflict in self.conflicts)
        return (
            f"Annotators disagree on the label of {counted(len(self.conflicts), 'document')}: "
            f"{len(self.conflicts) - tied} kept with the majority's, {tied} left out as tied."
        )


def group_versions(records: Iterable[Document]) -> list[list[Document]]:
    """Group the records by id, in order of appearance, and check that each is one document."""
    groups: dict[str, list[Document]] = {}
    for record in records:
        group = groups.setdefault(str(record.id), [])
        for earlier in group:
            _check_same_document(earlier, record)
        group.append(record)
    return list(groups.values())


def _check_same_document(earlier: Document, record: Document) -> None:
    clash = f'{record.origin}: the id "{record.id}" also stands at {earlier.origin}'
    if record.text != earlier.text:
        raise InputError(f"{clash}, with another text. Give each document an id of its own.")
    if record.annotator == earlier.annotator:
        raise InputError(
            f'{clash}. Remove one of the two, or give them different "annotator" values.'
        )
    for name in ("split", "sentences"):
        ours, theirs = getattr(record, name), getattr(earlier, name)
        if ours and theirs and ours != theirs:
            raise InputError(f'{clash}, with another "{name}". Make the two agree.')


def merge(records: Iterable[Document], strategy: Strategy = "intersection") -> Merged:
    """Keep the label that most annotators gave, and merge the rationales of those who gave it."""
    documents, conflicts, emptied = [], [], 0
    groups = group_versions(records)
    given = [each.label for versions in groups for each in versions if each.label is not None]
    sets = [label for label in given if isinstance(label, tuple)]
    # Only in multi-label data is an empty list an answer.
    multi_label = len(sets) == len(given) or any(len(each) > 1 for each in sets)
    for versions in groups:
        voters = [v for v in versions if v.labels or (multi_label and v.label == ())] or versions
        is_unanimous = len({voter.labels for voter in voters}) == 1
        has_sets = len(voters) > 1 and any(len(voter.labels) > 1 for voter in voters)
        kept = (_by_each_label if has_sets else _by_whole_label)(voters, strategy)
        if kept:
            kept = replace(
                kept,
                annotator=None,
                split=next((each.split for each in versions if each.split), None),
                sentences=next((each.sentences for each in versions if each.sentences), None),
            )
            documents.append(kept)
            agreeing = (each for each in voters if has_sets or each.labels == kept.labels)
            emptied += not kept.rationales and any(each.rationales for each in agreeing)
        if not is_unanimous:
            conflicts.append(Conflict(voters, kept))
    return Merged(documents, conflicts, emptied)


def _by_whole_label(voters: Sequence[Document], strategy: Strategy) -> Document | None:
    labels, votes = Counter(voter.labels for voter in voters).most_common(1)[0]
    if 2 * votes <= len(voters):
        return None
    agreeing = [voter for voter in voters if voter.labels == labels]
    return replace(agreeing[0], rationales=merge_rationales(agreeing, strategy))


def _by_each_label(voters: Sequence[Document], strategy: Strategy) -> Document | None:
    """Merge multi-label records, where each label has its own vote and its own rationales."""
    votes = Counter(label for voter in voters for label in voter.labels)
    labels = sorted((label for label in votes if 2 * votes[label] > len(voters)), key=str)
    if not labels and 2 * sum(not voter.labels for voter in voters) <= len(voters):
        return None
    spans = []
    for label in labels:
        agreeing = [
            replace(voter, label=label, rationales=tuple(voter.rationales_for(label)))
            for voter in voters
            if label in voter.labels
        ]
        spans += [replace(span, label=label) for span in merge_rationales(agreeing, strategy)]
    spans.sort(key=lambda span: (span.start, span.end))
    return replace(voters[0], label=tuple(labels), rationales=tuple(spans))


def merge_rationales(versions: Sequence[Document], strategy: Strategy) -> tuple[Span, ...]:
    """Return the runs of words that all, any or most of the annotators marked.

    Someone who marked nothing for the label has no vote on the words.
    """
    versions = [each for each in versions if each.supporting_rationales()] or [
        each for each in versions if each.rationales
    ]
    if len(versions) < 2:
        return versions[0].rationales if versions else ()
    needed = {"intersection": len(versions), "union": 1, "majority": len(versions) // 2 + 1}
    all_words = words(versions[0].text)
    votes = Counter(
        mark
        for version in versions
        for mark in {
            # Naming the document's own label on a rationale says the same as naming none.
            (None if (span.label,) == version.labels else span.label, position)
            for span in version.rationales
            for position in words_under(span, all_words)
        }
    )
    chosen = [mark for mark, count in votes.items() if count >= needed[strategy]]
    chosen.sort(key=lambda mark: (repr(mark[0]), mark[1]))
    spans = []
    for (label, _), run in groupby(enumerate(chosen), lambda it: (it[1][0], it[1][1] - it[0])):
        positions = [position for _, (_, position) in run]
        spans.append(Span(all_words[positions[0]].start, all_words[positions[-1]].end, label))
    return tuple(sorted(spans, key=lambda span: (span.start, span.end)))
