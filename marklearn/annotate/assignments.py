"""Which document an annotator gets next, whose answers she may see, and taking hers."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from pydantic import Field

from marklearn.annotate import Order
from marklearn.corpus.labels import label_key
from marklearn.errors import InputError
from marklearn.learners import SCORED_EVERY
from marklearn.project import Project
from marklearn.project.answers import Answer
from marklearn.project.assignments import Assignment
from marklearn.project.records import Gone

# Random draws go up from the lowest shuffle key. Active selection keeps above this one, so that
# what it takes out of the pile does not make the random draws easier than the pile was.
FIRST_ACTIVE_KEY = 2**63 // SCORED_EVERY


class Pick(NamedTuple):
    document: int
    drawn: str
    # Whether it counts towards the accuracy.
    scored: bool = False


class NotReady(Exception):
    """There is no ranking to choose from. The argument is what is awaited: start or ranking."""


class Outdated(InputError):
    """The assignment was answered in another tab after this one showed it."""


class Submission(Answer):
    """This is an answer as the page sends it."""

    key: str = Field(min_length=1, max_length=64)
    # The project and the answer that the page had before it. Either may have changed since.
    identity: str
    revision: int | None


def next_assignment(
    project: Project, annotator: str, order: Order, ranking: Sequence[int], suggesting: bool
) -> int | None:
    """Return the annotator's open assignment, or a new one. `ranking` is the learner's choice."""
    return assign_next(project, annotator, partial(_pick, project, order, ranking, suggesting))


def assign_next(project: Project, annotator: str, pick: Callable[[], Pick | None]) -> int | None:
    """Return her open assignment, a document that a colleague shares, or else `pick`'s choice."""
    assignments = project.assignments
    if unanswered := assignments.of_annotator(annotator, "open"):
        return unanswered[0].number
    if shared := assignments.first_shared(annotator):
        return assignments.assign(shared, annotator, "overlap")
    if picked := pick():
        drawn, overlap = assignments.count_drawn(), project.settings["overlap"]
        is_due = math.floor((drawn + 1) * overlap) > math.floor(drawn * overlap)
        is_shared = is_due and picked.drawn != "overlap"
        return assignments.assign(picked.document, annotator, *picked[1:], is_shared)
    # At the end of the pile, what someone else opened and never answered.
    abandoned = assignments.first_abandoned(annotator)
    return abandoned and assignments.assign(abandoned, annotator, "overlap")


def _pick(project: Project, order: Order, ranking: Sequence[int], suggesting: bool) -> Pick | None:
    assignments = project.assignments
    is_due = (assignments.count_drawn() + 1) % SCORED_EVERY == 0
    is_active = order == "active" and not is_due and not project.settings["is_check"]
    if is_active and (document := assignments.first_unassigned(ranking)):
        return Pick(document, "active")
    for document, key in project.records.next_shuffled():
        is_fair = key < FIRST_ACTIVE_KEY or not assignments.has_active_below(key)
        # Decided before the document is seen, since a scored one gets no suggestion.
        return Pick(document, "random", (is_due or not suggesting) and is_fair)
    return None


def assign_chosen(project: Project, document: int, annotator: str, settle: bool = False) -> int:
    """Return the assignment on which an annotator may answer a document that she has picked.

    It is the one that settles the document if she asks for that, or outside a review if she sees
    others' answers to it. Otherwise it is her own, which overrules nobody.
    """
    if not project.records.is_in_pile(document):
        raise Gone("This document is no longer in the project.")
    settings, earlier = project.settings, project.assignments.of_document(document)
    others = [each for each in earlier if each.is_labelled and each.annotator != annotator]
    is_blind = any(is_hidden(each, earlier, annotator, settings) for each in others)
    is_disputed = len({each.labels_json for each in others}) > 1
    is_wanted = settle or settings["goal"] != "screen"
    if others and is_wanted and (is_disputed or not is_blind):
        return project.assignments.assign(document, "", "settled")
    drawn, is_shared = "overlap" if others else "search", settings["overlap"] == 1
    return project.assignments.assign(document, annotator, drawn, shared=is_shared)


def is_hidden(
    answer: Assignment,
    all_of_document: Sequence[Assignment],
    annotator: str,
    settings: Mapping[str, Any],
) -> bool:
    """Tell whether a colleague's answer must stay hidden from this annotator, as it would sway her.

    In a review that holds until she has given her own. Elsewhere it holds while the document
    waits for a second annotator.
    """
    labelled = [each for each in all_of_document if each.is_labelled]
    if answer.drawn == "imported" or any(each.author == annotator for each in labelled):
        return False
    if settings["goal"] == "screen":
        return True
    return len(labelled) == 1 and any(each.shared for each in all_of_document)


def known_as(project: Project, given: str) -> str:
    """Return the project's spelling of a name, so that "alice" is "Alice"."""
    names = project.assignments.annotators()
    alike = (name for name in names if label_key(name) == label_key(given))
    return given if given in names else next(alike, given)


def submit(
    project: Project,
    number: int,
    answer: Submission,
    predicted: Mapping[int, list[str]],
    name: str | None = None,
) -> int:
    """Return the assignment's new revision.

    `predicted` holds the model's labels by document, and `name` is who sent the answer.
    """
    settings, assignments = project.settings, project.assignments
    if answer.identity != settings["identity"]:
        raise InputError(
            "The server now has another project. Start it on this page's again, or reload."
        )
    if sent := assignments.revision_with_key(answer.key):
        return sent
    assignment = assignments.get(number)
    document = assignment.document
    # The page may not have heard yet that a class has another name.
    answer = answer.renamed(settings["renamed"])
    _check(answer, len(project.records.content(document).text), settings)
    if answer.revision != assignment.revision:
        raise Outdated("This document has been answered in another tab.")

    # Once anyone has answered a document, the model may have learnt from it.
    is_unseen = not any(each.revision for each in assignments.of_document(document))
    if assignment.scored and is_unseen and document in predicted:
        assignments.save_prediction(number, predicted[document])
    settler = known_as(project, name) if name and assignment.settles else None
    return assignments.save(number, answer, answer.key, settler)


def _check(answer: Answer, length: int, settings: Mapping[str, Any]) -> None:
    named = {*answer.labels, *(each.label for each in answer.highlights if each.label is not None)}
    if unknown := named - set(settings["labels"]):
        raise InputError(f'The project has no label "{min(unknown)}". Reload the page.')
    if answer.outcome == "labelled" and not settings["multi_label"] and len(answer.labels) != 1:
        raise InputError("Choose one label.")
    if not all(each.start < each.end <= length for each in answer.highlights):
        raise InputError("A highlight is empty or lies outside the text. Remove it.")
