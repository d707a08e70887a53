"""Cutting a text into sentences, as offsets into the unchanged text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import regex
import sentencex

from marklearn.corpus.record import Document, Span

# Where an overlong sentence is cut again, best place first.
_BREAKS = [
    regex.compile(pattern, regex.REVERSE)
    for pattern in (r"[.!?…][\"'”’)\]]*\s|[。！？\n]", r"[;:,]\s|[；，、]", r"\s")
]
_LAST_CHARACTER = regex.compile(r"\X", regex.REVERSE)


@dataclass(frozen=True)
class Splitter:
    language: str = "en"
    # sentencex never cuts inside quotes or brackets, so its sentences can run for pages.
    max_characters: int = 400

    def split(self, text: str) -> tuple[Span, ...]:
        """Sentences in order, which together hold every character that is not white space."""
        boundaries = sentencex.get_sentence_boundaries(self.language, text)
        cuts = sorted({0, len(text), *(min(each["end_index"], len(text)) for each in boundaries)})
        return tuple(span for pair in pairwise(cuts) for span in self._pieces(text, *pair))

    def with_sentences(self, document: Document) -> Document:
        """Split the document, unless its corpus ships boundaries of its own."""
        if document.sentences:
            return document
        return replace(document, sentences=self.split(document.text))

    def _pieces(self, text: str, start: int, end: int) -> Iterator[Span]:
        end = start + len(text[start:end].rstrip())
        while start < end:
            if text[start].isspace():
                start += 1
                continue
            cut = end if end - start <= self.max_characters else self._best_cut(text, start)
            yield Span(start, start + len(text[start:cut].rstrip()))
            start = cut

    def _best_cut(self, text: str, start: int) -> int:
        earliest, latest = start + self.max_characters // 4, start + self.max_characters
        matches = (pattern.search(text, earliest, latest) for pattern in _BREAKS)
        if match := next(filter(None, matches), None):
            return match.end()
        # No gap at all: cut before the character that straddles the limit, with its accents.
        straddling = _LAST_CHARACTER.search(text, earliest, latest + 1)
        return straddling.start() if straddling and straddling.start() > start else latest
