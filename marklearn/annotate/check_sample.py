"""The sample that checks a model: random documents that it has not learnt, with no suggestions."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import compress, islice

from marklearn.annotate.copies import LeaveOut
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.predictions import PredictionFile
from marklearn.corpus.readers import ReadOptions
from marklearn.corpus.record import Document
from marklearn.model.calibration import not_for_checking
from marklearn.model.trained import Model

_AT_ONCE = 2000


def checking(
    source: Model | PredictionFile, overrides: ProjectOverrides, reading: ReadOptions
) -> tuple[ProjectOverrides, ReadOptions, LeaveOut | None]:
    """Return how to open the project of a model's check sample, or of a file of predictions'."""
    classes = [*map(str, source.classes)]
    overrides = replace(
        overrides, is_check=True, predicted=classes, predicts_several=source.multi_label
    )
    if isinstance(source, PredictionFile):
        return overrides, reading, None
    return overrides, replace(reading, join_title=source.join_title), partial(_learnt_by, source)


def _learnt_by(model: Model, documents: Iterable[Document]) -> set[int]:
    """Return the positions of the documents that the model's check sample must leave out."""
    numbered, learnt = enumerate(documents), dict[int, Document]()
    while batch := dict(islice(numbered, _AT_ONCE)):
        learnt.update(compress(batch.items(), model.has_learnt([*batch.values()])))
    # All together, since a message that repeats anywhere in the pile stays in it.
    return set(compress(learnt, not_for_checking(model, [*learnt.values()]))) if learnt else set()
