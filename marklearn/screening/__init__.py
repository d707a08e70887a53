"""Finding the few relevant documents of a pile: ranking, stopping and simulation.

Documents go by their position in the pile. Nothing here reads or writes a file.
"""

from dataclasses import dataclass
from typing import Literal

from marklearn.corpus.record import Span

DEFAULT_RECALL = 0.95
# What a file may call the documents that are not wanted.
IRRELEVANT_LABELS = {"irrelevant", "not relevant", "excluded", "exclude", "no", "false", "0"}
Draw = Literal["ranked", "random", "chosen"]


@dataclass(frozen=True)
class Decision:
    """A reviewer's verdict on one document."""

    position: int
    # None for a document that was handed out and is undecided: open, or skipped.
    relevant: bool | None
    # "chosen" is any document that a person picked: known, imported or found by a search.
    drawn: Draw = "ranked"
    highlights: tuple[Span, ...] = ()
