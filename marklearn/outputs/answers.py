"""The answers that people have given in the projects that are being predicted."""

from collections.abc import Sequence
from pathlib import Path

from marklearn.corpus.labels import class_position
from marklearn.corpus.merge import merge
from marklearn.corpus.readers import project
from marklearn.corpus.record import Document, Label
from marklearn.corpus.schema import parse_record
from marklearn.outputs.rows import Answer


def project_answers(paths: Sequence[Path], classes: Sequence[Label]) -> dict[str, Answer] | None:
    """Return the answers by their documents' origin, or None if no path is a project."""
    projects = project.projects_among(paths)
    versions: dict[str, list[Document]] = {}
    for path in dict.fromkeys(projects):
        for origin, record in project.answered_records(path):
            fields = {
                "id": 0,
                "text": "",
                "label": record["label"],
                "annotator": record["annotator"],
            }
            versions.setdefault(origin, []).append(parse_record(fields, origin, 0))
    return {origin: _answer(own, classes) for origin, own in versions.items()} if projects else None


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
