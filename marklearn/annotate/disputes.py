"""The documents on which a teacher and the model disagree, which a person should see early."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from marklearn.annotate.assignments import FIRST_ACTIVE_KEY
from marklearn.corpus.readers.project import stream_contents
from marklearn.corpus.record import Document
from marklearn.model.trained import Model
from marklearn.project import Project
from marklearn.project.records import LAST_KEY


class Disputes:
    def __init__(self, project: Path, answers: Sequence[Document]) -> None:
        self._project, texts = project, {each.text for each in answers}
        # The rest of the pile is left untouched, for the random draws.
        keys = range(FIRST_ACTIVE_KEY, LAST_KEY)
        with Project.open(project) as opened:
            free = (
                opened.records.last_shuffled(keys, [], opened.records.count_pile()) if texts else []
            )
        contents = stream_contents(project, [number for number, _ in free])
        self._numbers = {each.text: each.number for each in contents if each.text in texts}

    def among(self, answers: Sequence[Document], model: Model) -> list[int]:
        """Return the unassigned ones, with the answer that the model believes least first.

        Each is judged by the fold that left it out, since a model agrees with what it has learnt.
        """
        with Project.open(self._project) as project:
            assigned = set(project.assignments.documents())
        opinions, beliefs = model.predictor.imitation or {}, {}
        for answer in answers:
            number, chances = self._numbers.get(answer.text), opinions.get(answer.text)
            if number is None or number in assigned or chances is None or np.isnan(chances).any():
                continue
            is_given = np.array([label in answer.labels for label in model.classes])
            if {*model.claims(chances[None])[1]} != {*np.flatnonzero(is_given)}:
                beliefs[number] = np.where(is_given, chances, 1 - chances).min()
        return sorted(beliefs, key=beliefs.__getitem__)
