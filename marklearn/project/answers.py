"""An annotator's answer."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import BaseModel, Field

SuggestionUse = Literal["none", "shown", "accepted", "edited"]


class Highlight(BaseModel, frozen=True):
    start: int = Field(ge=0)
    end: int
    label: str | None = None


class Answer(BaseModel):
    outcome: Literal["labelled", "skipped", "open"]
    labels: list[str] = []
    highlights: list[Highlight] = []
    suggestion: SuggestionUse = "none"
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a copy in which each class that is a key of `names` has its new name."""
        labels = dict.fromkeys(names.get(label, label) for label in self.labels)
        highlights = dict.fromkeys(
            each.model_copy(update={"label": names.get(each.label or "", each.label)})
            for each in self.highlights
        )
        return self.model_copy(update={"labels": [*labels], "highlights": [*highlights]})
