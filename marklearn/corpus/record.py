"""The document, as every part of the library sees it."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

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


class Original(NamedTuple):
    """The file, mail message or attachment that a document was read from."""

    # Its path under the folder that was given, such as "batch/a.pdf" or "inbox.mbox/3/nda.pdf".
    name: str
    # A file's path, an attachment's bytes, or None for a message.
    content: Path | bytes | None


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
    # text[:title_end] is the title or subject, where the text was joined from several parts.
    title_end: int = 0
    # The offset at which each page begins, where the source has pages.
    page_starts: tuple[int, ...] = ()
    # The part of its file that could not be read, such as "pages 2 to 4 are scans".
    unread: str | None = None
    # Set only on documents that are read to be classified, and never stored.
    original: Original | None = field(default=None, compare=False, repr=False)

    @property
    def labels(self) -> tuple[Label, ...]:
        if isinstance(self.label, tuple):
            return self.label
        return () if self.label is None else (self.label,)

    def with_single_label(self) -> "Document":
        """Return the document with its list of at most one label unwrapped."""
        return replace(self, label=next(iter(self.labels), None))

    def page_at(self, offset: int) -> int | None:
        """Return the number of the page, from 1, on which the character stands."""
        return bisect_right(self.page_starts, offset) or None

    def sentence_texts(self) -> list[str]:
        return [self.text[span.start : span.end] for span in self.sentences or ()]

    def supporting_rationales(self) -> list[Span]:
        """Return the rationales, less those marked as evidence for a label the document lacks."""
        return [span for span in self.rationales if span.label in (None, *self.labels)]

    def rationales_for(self, label: Label) -> list[Span]:
        """Return a label's rationales. One that names no label counts for all of them."""
        return [s for s in self.rationales if s.label in (None, label) and label in self.labels]

    def rationale_flags(self, label: Label | None = None) -> list[bool]:
        """Tell for each sentence whether a rationale overlaps it: any, or one for this label."""
        rationales = self.supporting_rationales() if label is None else self.rationales_for(label)
        rationales.sort(key=lambda span: span.start)
        starts = [span.start for span in rationales]
        # How far the first n of them reach.
        reach = [*accumulate((span.end for span in rationales), max, initial=0)]
        return [each.start < reach[bisect_left(starts, each.end)] for each in self.sentences or ()]
