"""The answers that people have given in the projects that are being predicted."""

from collections.abc import Sequence
from pathlib import Path

from marklearn.corpus.labels import class_position
from marklearn.corpus.merge import group_versions, merge
from marklearn.corpus.readers.project import answered, origin_of, projects_among
from marklearn.corpus.record import Document, Label
from marklearn.outputs.rows import Answer
from marklearn.project import Project


def project_answers(paths: Sequence[Path], classes: Sequence[Label]) -> dict[str, Answer] | None:
    """Return the answers by their documents' origin, or None if no path is a project."""
    if not (projects := projects_among(paths)):
        return None
    answers = {}
    for path in projects:
        with Project.open(path) as project:
            groups, records = group_versions(answered(project)), project.records.all()
        given = {str(own[0].id): _answer(own, classes) for own in groups}
        ids = {each.number: each.id for each in records}
        for record in records:
            # A repeat has the answer of the document that it repeats.
            if answer := given.get(ids[record.copy_of or record.number]):
                answers[origin_of(path, record.id)] = answer
    return answers


def _answer(versions: Sequence[Document], classes: Sequence[Label]) -> Answer:
    """Return the majority's label, as the model spells it, and who gave it."""
    merged = next(iter(merge(versions).documents), None)
    agreeing = [each for each in versions if merged and each.labels == merged.labels] or versions
    names = ", ".join(str(each.annotator) for each in agreeing)
    if merged is None:
        return Answer(None, names)
    labels = [
        label if (position := class_position(label, classes)) is None else classes[position]
        for label in merged.labels
    ]
    return Answer(labels if isinstance(merged.label, tuple) else labels[0], names)
