"""How the command's flags and the page change the settings that a project remembers."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from marklearn.corpus.class_list import ClassList
from marklearn.corpus.labels import label_key
from marklearn.errors import InputError, suggest
from marklearn.project import DEFAULT_OVERLAP, Goal, Project
from marklearn.project.review import Review
from marklearn.project.schema import DEFAULT_SETTINGS
from marklearn.screening import DEFAULT_RECALL
from marklearn.terminal import note


@dataclass(frozen=True)
class ProjectOverrides:
    """These settings come from flags. One that is not given stays as it is stored."""

    labels: Sequence[str] | None = None
    multi_label: bool = False
    overlap: float | None = None
    relabel: bool = False
    descriptions: Mapping[str, str] | None = None
    goal: Goal = "annotate"
    criteria: str | None = None
    recall: float | None = None
    is_check: bool = False
    # The classes of a teacher or of a model to check, which a new project has unless told others.
    predicted: Sequence[str] = ()
    predicts_several: bool = False


def first_settings(
    overrides: ProjectOverrides, labels: Sequence[str], multi_label: bool
) -> dict[str, Any]:
    """Return a new project's settings. `labels` and `multi_label` are those of the pile."""
    described = {label_key(name): name for name in overrides.descriptions or ()}
    named = [*(described.values() or overrides.predicted), *labels]
    found = [*{label_key(name): name for name in named}.values()]
    classes = ClassList([]).with_labels(overrides.labels or found)
    for name in described.values():
        if not classes.class_of(name):
            raise InputError(
                f'--descriptions: "{name}" is no class. {suggest(name, classes.labels)}'
            )
    return dict(DEFAULT_SETTINGS) | {
        "identity": uuid.uuid4().hex,
        "goal": overrides.goal,
        "join_title": True,
        "labels": classes.labels,
        "multi_label": (multi_label and not overrides.labels) or overrides.predicts_several,
        "overlap": DEFAULT_OVERLAP,
        "recall": DEFAULT_RECALL,
    }


def apply_overrides(
    project: Project,
    overrides: ProjectOverrides,
    labels: Sequence[str] = (),
    multi_label: bool = False,
) -> dict[str, Any]:
    """Store and return the settings. `labels` and `multi_label` are those of the pile.

    A flag that is as it was last given undoes nothing that was changed on the page since.
    """
    settings = project.settings or first_settings(overrides, labels, multi_label)
    classes = ClassList.of(settings)
    if overrides.labels and list(overrides.labels) != settings["given_labels"]:
        settings["given_labels"] = classes.with_labels(overrides.labels).labels
        wanted = [*dict.fromkeys(classes.renamed.get(each, each) for each in overrides.labels)]
        _check_none_is_lost(project, wanted)
        classes = classes.with_labels(wanted)
    if overrides.descriptions is not None:
        classes = classes.with_table(overrides.descriptions)
    if overrides.criteria not in (None, settings["given_criteria"]):
        stored = project.criteria_versions
        # Version 2 did not store the flag, so its criteria may be the page's edit of this one.
        if settings["given_criteria"] is not None or not stored or stored[-1].added:
            project.update_criteria(str(overrides.criteria))
        elif stored[-1].text != overrides.criteria:
            note("Kept the review's criteria, which differ from --criteria. Press W to edit them.")
        settings["given_criteria"] = overrides.criteria
    is_retargeted = project.settings and overrides.recall not in (None, settings["recall"])
    if is_retargeted and any(each.is_random for each in Review.of(project).screenings):
        settings["tested_recall"] = settings["tested_recall"] or settings["recall"]
    for name in ("overlap", "recall"):
        if (value := getattr(overrides, name)) is not None:
            settings[name] = value
    for name in ("multi_label", "relabel", "is_check"):
        settings[name] |= getattr(overrides, name)
    if settings["goal"] == "screen" and settings["overlap"] == 1:
        # A second reviewer may join when the first has begun alone.
        project.assignments.share_all()
    project.update_settings(**settings | classes.as_settings())
    return project.settings


def change_class(project: Project, old: str | None, new: str, description: str | None) -> None:
    """Add the class `new`, or rename `old` to it. If `new` is another class, the two merge."""
    if project.settings["goal"] == "screen":
        raise InputError("The two classes of a screening project cannot be changed.")
    classes = ClassList.of(project.settings)
    if classes.class_of(new) not in (None, old) and not ClassList(classes.labels).class_of(new):
        project.update_settings(reused_names=[*project.settings["reused_names"], new])
    classes = classes.with_class(new) if old is None else classes.with_name(old, new)
    new = classes.class_of(new) or new
    if description is not None:
        classes = classes.with_description(new, description)
    project.update_settings(**classes.as_settings())
    if old not in (None, new):
        project.assignments.rename_classes({str(old): new})


def _check_none_is_lost(project: Project, wanted: Sequence[str]) -> None:
    answers = (each for own in project.assignments.by_document().values() for each in own)
    used = {label for each in answers if each.is_labelled for label in each.labels}
    if lost := used - set(wanted):
        raise InputError(
            f'--labels: the project has answers with the label "{min(lost)}". Keep it in the '
            "list, or start another project with --project."
        )
