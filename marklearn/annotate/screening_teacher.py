"""A teacher's answers in a review: storing them, and giving them to the ranking."""

import math
from pathlib import Path

import numpy as np

from marklearn.corpus.predictions import PredictionFile
from marklearn.corpus.readers.project import stream_contents
from marklearn.corpus.record import Document, Span
from marklearn.project import Project
from marklearn.project.review import Review
from marklearn.screening.teacher import Teacher


def add_teacher(path: Path, file: PredictionFile) -> None:
    """Store what a teacher says of the pile. It orders the records, and decides none."""
    with Project.open(path) as project:
        numbers = project.records.pile()
    contents = stream_contents(path, numbers)
    teacher = Teacher.of(file, [Document(each.given_id, each.text) for each in contents])
    answers = {
        number: (float(log_odds), [[span.start, span.end] for span in quotes])
        for number, log_odds, quotes in zip(numbers, teacher.log_odds, teacher.quotes, strict=True)
        if not math.isnan(log_odds)
    }
    names = sorted({row.decided_by for row in file.rows if row.decided_by})
    with Project.open(path, write=True) as project:
        # The answers for an update come on top of those for the first search.
        project.records.replace_teacher_answers(project.records.teacher_answers() | answers)
        earlier = (project.settings["teacher"] or "").split(" and ")
        everyone = [*earlier, *(names or file.path.name.split(" and "))]
        project.update_settings(teacher=" and ".join(dict.fromkeys(filter(None, everyone))))


def stored_teacher(project: Project, review: Review) -> Teacher | None:
    if not (answers := project.records.teacher_answers()):
        return None
    # An answer about a record holds for the fuller copy that has taken its place.
    of_copies = {it.copy_of: answers[it.number][0] for it in review.records if it.number in answers}
    rows = [answers.get(it, (of_copies.get(it, math.nan), [])) for it in review.pile.positions]
    quotes = [tuple(Span(start, end) for start, end in spans) for _, spans in rows]
    return Teacher(np.array([log_odds for log_odds, _ in rows]), quotes)
