"""A teacher on the annotation page: its answers, as suggestions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from marklearn.annotate.advice import Suggestion, whole_words
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.class_list import ClassList
from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.readers.project import read_records
from marklearn.corpus.words import words
from marklearn.errors import InputError
from marklearn.project import Project
from marklearn.terminal import counted, muted, note, one_line


def with_classes_of(teacher: Path, overrides: ProjectOverrides) -> ProjectOverrides:
    """Let a new project begin with the teacher's classes."""
    with muted():
        file = read_predictions(teacher)
    return replace(
        overrides, predicted=[*map(str, file.classes)], predicts_several=file.multi_label
    )


class Teacher:
    """Hold a file's predictions for a project's documents, which go by their numbers."""

    def __init__(self, path: Path, project: Path) -> None:
        with Project.open(project) as opened:
            settings, pile = opened.settings, set(opened.records.pile())
        classes, file = ClassList.of(settings), read_predictions(path)
        if not settings["multi_label"] and any(len(row.labels) > 1 for row in file.rows):
            raise InputError(
                f"{path}: the teacher gives several labels, and {project} takes one a document. "
                "Add --multi-label, or use a teacher that gives one."
            )
        documents = {key: each for key, each in read_records(project).items() if key in pile}
        matches = file.match([*documents.values()])
        matches.report()
        with Project.open(project, write=True) as opened:
            # So that no audit takes an answer that it has suggested for a check of it.
            opened.update_settings(teacher=path.name)
        self._answers: dict[int, Suggestion] = {}
        for (number, document), row in zip(documents.items(), matches.rows, strict=True):
            # An answer to a part of a document would clear the rest unseen.
            if row is None or row.label is None or document.unread:
                continue
            all_words = words(document.text) if row.evidence else []
            quotes = [
                it for span in row.evidence for it in whole_words(span, all_words, span.label)
            ]
            self._answers[number] = Suggestion(
                labels=[*map(str, row.labels)],
                confidence=row.confidence,
                highlights=quotes,
                by="teacher",
            )
        given = (label for each in self._answers.values() for label in each.labels)
        for label, count in Counter(it for it in given if not classes.class_of(it)).most_common(3):
            note(
                f'{path}: "{one_line(label)}" is no class, so it is not suggested for '
                f"{counted(count, 'document')}. Add it under Classes on the page."
            )

    def suggestion(self, number: int, settings: Mapping[str, object]) -> Suggestion | None:
        """Return its answer in the project's present classes, if it has one that fits them."""
        if not (answer := self._answers.get(number)):
            return None
        classes, multi_label = ClassList.of(settings), settings["multi_label"]
        labels = [*dict.fromkeys(filter(None, map(classes.class_of, answer.labels)))]
        if (answer.labels and not labels) or (not multi_label and len(labels) != 1):
            return None
        # A quote that names no label is for all of them.
        highlights = dict.fromkeys(
            each.model_copy(update={"label": label if multi_label else None})
            for each in answer.highlights
            for label in labels
            if each.label is None or classes.class_of(each.label) == label
        )
        return answer.model_copy(update={"labels": labels, "highlights": [*highlights]})
