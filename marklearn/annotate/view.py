"""What the page is told of an assignment."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from marklearn.annotate.assignments import is_hidden
from marklearn.corpus.class_list import ClassList
from marklearn.corpus.readers.citations import describe
from marklearn.corpus.words import words
from marklearn.project import Project
from marklearn.project.answers import Answer, Highlight
from marklearn.project.assignments import Assignment


def withholding(assignment: Assignment, settings: Mapping[str, Any]) -> str | None:
    """Return why it gets no suggestion, which would sway it or give away an answer."""
    if settings["is_check"]:
        return "check"
    if assignment.scored:
        return "scored"
    if assignment.drawn in ("overlap", "settled"):
        return assignment.drawn
    return "answered" if assignment.is_labelled else None


def assignment_view(project: Project, number: int) -> dict[str, Any]:
    """Return all that the page shows of an assignment, but for the learner's advice."""
    own, settings = project.assignments.get(number), project.settings
    content, everyone = (
        project.records.content(own.document),
        project.assignments.of_document(own.document),
    )
    fields, answer, multi_label = content.fields, own.answer, settings["multi_label"]
    # An annotator's own assignment shows no colleague's answer, but only a settlement.
    others = [
        each
        for each in everyone
        if each.is_labelled and each.settles != own.settles
        if own.settles or not is_hidden(each, everyone, own.annotator, settings)
    ]
    is_unsettled = own.settles and not own.is_labelled and bool(others)
    if is_unsettled:
        votes = Counter(each.labels_json for each in others)
        answer = max(others, key=lambda each: votes[each.labels_json]).answer
        answer = answer.model_copy(update={"seconds": 0, "suggestion": "none"})
    elif own.revision is None:
        answer.highlights = _given_highlights(fields, settings)
    previous, following = (
        None if own.settles else project.assignments.neighbour(own.annotator, number, step)
        for step in (-1, +1)
    )
    return {
        "number": number,
        "document": own.document,
        "id": content.id,
        "text": content.text,
        "revision": own.revision,
        "drawn": own.drawn,
        "citation": describe(fields),
        "title_end": fields.get("title_end", 0),
        "unread": project.records.unread_part(own.document),
        # The words that merging annotators counts, so the page never has to find its own.
        "words": [(word.start, word.end) for word in words(content.text)],
        "answer": _editable(answer, multi_label),
        "is_unsettled": is_unsettled,
        "others": [_editable(it.answer, multi_label) | {"annotator": it.author} for it in others],
        "withheld": withholding(own, settings),
        "previous": previous,
        "following": following,
    }


def _given_highlights(fields: dict[str, Any], settings: dict[str, Any]) -> list[Highlight]:
    """Return the highlights that came with an unlabelled document, with the labels they name."""
    classes = ClassList.of(settings) if settings["multi_label"] else ClassList([])
    return [
        Highlight(start=it["start"], end=it["end"], label=classes.class_of(it.get("label")))
        for it in fields.get("rationales", [])
    ]


def _editable(answer: Answer, multi_label: bool) -> dict[str, Any]:
    """Return the answer as the page edits it, where a highlight has a label only among several.

    A stored highlight without a label is for every label of its answer.
    """
    highlights = []
    for each in answer.highlights:
        labels: Sequence[str | None] = [each.label]
        if multi_label and not each.label and answer.outcome == "labelled":
            labels = answer.labels or labels
        elif not multi_label and each.label in answer.labels:
            labels = [None]
        highlights += [each.model_dump() | {"label": label} for label in labels]
    return answer.model_dump() | {"highlights": highlights, "seconds": answer.seconds or 0}
