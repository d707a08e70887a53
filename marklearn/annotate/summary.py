"""The figures of the side panel, and the annotators' agreement."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations
from statistics import median
from typing import Any

from marklearn.annotate.assignments import is_hidden
from marklearn.corpus.readers.project import answered
from marklearn.corpus.statistics import (
    AGREEMENT_COLUMNS,
    KAPPA_COLUMNS,
    agreement,
    kappas,
    wilson_interval,
)
from marklearn.project import Project
from marklearn.project.answers import Answer
from marklearn.project.assignments import Assignment, counting
from marklearn.project.records import Content
from marklearn.terminal import shortened

# Older scores are those of a model that knew much less.
LATEST_SCORED = 100
_CONFLICTS_LISTED, _EXCERPT = 100, 240
# A pair of the labels that the model predicted and those that were then given.
_Score = tuple[list[str], list[str]]


def pace(project: Project, annotator: str) -> float | None:
    """Return the median seconds a document, in which a coffee break does not count."""
    own = project.assignments.of_annotator(annotator, "labelled")
    seconds = [each.seconds for each in own if each.seconds]
    return median(seconds) if seconds else None


def figures(project: Project, annotator: str) -> dict[str, Any]:
    """Return the panel's figures for a labelling project."""
    grouped = project.assignments.by_document().values()
    answers = [*filter(None, map(counting, grouped))]
    counts = {
        "documents": project.records.count_pile(),
        "labelled": len(answers),
        "skipped": sum(each.outcome == "skipped" for own in grouped for each in own),
    }
    classes, tied = _class_counts(answers)
    scores, settings = _scores(grouped), project.settings
    # Rare is under half of an even share, among all answers or among the random ones.
    rare = 1 / 4 if settings["multi_label"] else 1 / (2 * len(settings["labels"]))
    recalls = [_recall(scores, label) for label in settings["labels"]]
    drawn = Counter(label for _, given in scores for label in given)
    return counts | {
        "classes": [*classes.items()],
        "tied": tied,
        "seconds": pace(project, annotator),
        "accuracy": _share([predicted == given for predicted, given in scores]),
        "recalls": [*zip(settings["labels"], recalls, strict=True)],
        "has_rare_class": any(
            classes[label] < rare * counts["labelled"] or drawn[label] < rare * len(scores)
            for label in settings["labels"]
        ),
    }


def _class_counts(answers: Iterable[Sequence[Assignment]]) -> tuple[Counter[str], int]:
    """Count each document once, under its majority's labels. Also count those that are tied."""
    classes, tied = Counter[str](), 0
    for own in answers:
        given = [each.labels for each in own]
        named = [label for labels in given for label in labels]
        won = {label for label in named if 2 * named.count(label) > len(given)}
        classes.update(won)
        tied += not won and 2 * given.count([]) <= len(given)
    return classes, tied


def _scores(grouped: Iterable[Sequence[Assignment]]) -> list[_Score]:
    """Return the scored documents, the latest first. A settled answer replaces the first one."""
    return [
        (first.predicted, next((it for it in counting(own) if it.settles), first).labels)
        for own in grouped
        for first in own
        if first.predicted is not None and first.is_labelled
    ][::-1]


def _recall(scores: Sequence[_Score], label: str) -> dict[str, Any] | None:
    return _share([label in predicted for predicted, given in scores if label in given])


def _share(hits: Sequence[bool]) -> dict[str, Any] | None:
    if not (hits := hits[:LATEST_SCORED]):
        return None
    right, scored = sum(hits), len(hits)
    return {"right": right, "scored": scored, "interval": wilson_interval(right, scored)}


def is_conflict(answers: Sequence[Answer]) -> bool:
    """Return whether the labels differ, or two people marked the same words for other labels."""
    if len({tuple(each.labels) for each in answers}) > 1:
        return True
    for one, other in permutations(answers, 2):
        for mark in (each for each in one.highlights if each.label):
            ours, theirs = (
                {it.label for it in each.highlights if it.start < mark.end and mark.start < it.end}
                for each in (one, other)
            )
            if theirs and None not in theirs and not theirs & ours:
                return True
    return False


def comparison(project: Project, annotator: str) -> dict[str, Any]:
    """Return the agreement on the documents that several annotators labelled, and conflicts.

    Agreement is between their own answers, so settling a conflict does not raise it.
    """
    grouped, settings = project.assignments.by_document(), project.settings
    votes = {
        document: given
        for document, own in grouped.items()
        if len(given := [each for each in own if each.is_labelled and not each.settles]) > 1
    }
    conflicts = [it for it, own in votes.items() if is_conflict([each.answer for each in own])]
    unsettled = [it for it in conflicts if not counting(grouped[it])[0].settles]
    records = answered(project, (each for own in votes.values() for each in own))
    pairs = kappas(records)
    listed = []
    for document in unsettled[-_CONFLICTS_LISTED:]:
        seen = (
            it
            for it in votes[document]
            if not is_hidden(it, grouped[document], annotator, settings)
        )
        listed.append(_conflict(project.records.content(document), seen))
    return {
        "shared": len(votes),
        "conflicting": len(conflicts),
        "settled": len(conflicts) - len(unsettled),
        "columns": AGREEMENT_COLUMNS,
        "rows": [row.formatted() for row in agreement(records)],
        "kappa_columns": KAPPA_COLUMNS,
        "kappa_rows": [row.formatted() for row in pairs],
        "conflicts": listed,
    }


def _conflict(content: Content, answers: Iterable[Assignment]) -> dict[str, Any]:
    text = content.text
    return {
        "number": content.number,
        "id": content.id,
        "excerpt": shortened(text, _EXCERPT),
        "versions": [
            {
                "annotator": each.annotator,
                "labels": each.labels,
                "phrases": [
                    {"text": text[it.start : it.end], "label": it.label}
                    for it in each.answer.highlights
                ],
            }
            for each in answers
        ],
    }
