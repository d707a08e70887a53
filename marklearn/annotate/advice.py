"""What the learner's process tells the page's server."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from marklearn.corpus.record import Span
from marklearn.corpus.words import words_under
from marklearn.project.answers import Highlight

# By document: the probability of its answer, and the labels that the model would give it.
Doubts = dict[int, tuple[float, list[str]]]


class Suggestion(BaseModel):
    labels: list[str] = []
    confidence: float | None = None
    highlights: list[Highlight]
    by: Literal["model", "teacher"] = "model"


class Advice(BaseModel):
    """This is all that the server knows of the model. Documents go by their numbers."""

    # How many documents the model has learnt from, and how many it chooses the next among.
    learnt: int = 0
    candidates: int = 0
    # How many of a teacher's answers it has learnt from.
    taught: int = 0
    # Whether it stands on the classes' descriptions.
    is_described: bool = False
    is_starting: bool = False
    is_reading: bool = False
    ranking: list[int] = []
    suggestions: dict[int, Suggestion] = {}
    fault: str | None = None
    # In screening: why it ranks by words alone, the highlighted words that weigh most, and how
    # many of the next documents are there only through highlights.
    warning: str | None = None
    highlighted: list[str] = []
    moved: int = 0
    # The best of the records that joined a review after its latest random draw.
    ranking_of_added: list[int] = []


def whole_words(span: Span, all_words: Sequence[Span], label: object = None) -> list[Highlight]:
    """Return the span as a highlight of the words that it touches, or none if it touches none."""
    if not (under := words_under(span, all_words)):
        return []
    start, end = all_words[under[0]].start, all_words[under[-1]].end
    return [Highlight(start=start, end=end, label=None if label is None else str(label))]
