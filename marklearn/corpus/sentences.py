"""Cutting a text into sentences, as offsets into the unchanged text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import regex
import sentencex

from marklearn.corpus.record import Document, Span
from marklearn.errors import InputError

LANGUAGE_CODE = r"^[a-z]{2,3}(-[A-Za-z]+)?$"
# Where an overlong sentence is cut again, best place first.
_BREAKS = [
    regex.compile(pattern, regex.REVERSE)
    for pattern in (r"[.!?…][\"'”’)\]]*\s|[。！？\n]", r"[;:,]\s|[；，、]", r"\s")
]
_CHARACTER = regex.compile(r"\X")
# sentencex takes these everyday words for abbreviations (Maine, number, Oklahoma, article...).
_MISSED_ENDS = regex.compile(r"(?<=\s(?:me|no|ok|OK|art|ill|may|miss|min))\.\s+(?=\p{Lu})")


@dataclass(frozen=True)
class Splitter:
    language: str = "en"
    # sentencex never cuts inside quotes or brackets, so its sentences can run for pages.
    max_characters: int = 400

    def __post_init__(self) -> None:
        if not regex.fullmatch(LANGUAGE_CODE, str(self.language)):
            raise InputError(f"{self.language!r} is not a language code, such as en, de or zh.")

    def split(self, text: str) -> tuple[Span, ...]:
        """Sentences in order, which together hold every character that is not white space."""
        boundaries = sentencex.get_sentence_boundaries(self.language, text)
        cuts = {0, len(text), *(min(each["end_index"], len(text)) for each in boundaries)}
        cuts |= {match.end() for match in _MISSED_ENDS.finditer(text)}
        return tuple(span for pair in pairwise(sorted(cuts)) for span in self._pieces(text, *pair))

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
        last = max(character.start() for character in _CHARACTER.finditer(text, start, latest + 1))
        return last if last > start else latest
