"""The document, as every part of the library sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Label = str | int | bool
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Span:
    """A stretch of text, in code points, end exclusive."""

    start: int
    end: int
    label: Label | None = None

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Document:
    id: str | int
    text: str
    label: Label | tuple[Label, ...] | None = None
    rationales: tuple[Span, ...] = ()
    annotator: str | None = None
    sentences: tuple[Span, ...] | None = None
    split: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    # "file, line 3", for messages.
    origin: str = field(default="", compare=False)

    def sentence_texts(self) -> list[str]:
        return [self.text[span.start : span.end] for span in self.sentences or ()]

    def supporting_rationales(self) -> list[Span]:
        """The rationales, less those marked as evidence for a label the document lacks."""
        labels = self.label if isinstance(self.label, tuple) else (self.label,)
        return [span for span in self.rationales if span.label is None or span.label in labels]

    def rationale_flags(self) -> list[bool]:
        """For each sentence, whether a rationale overlaps it."""
        rationales = self.supporting_rationales()
        return [any(map(sentence.overlaps, rationales)) for sentence in self.sentences or ()]
