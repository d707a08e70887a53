"""Joining printed lines into running text, in which a sentence crosses line ends and pages."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import regex

from marklearn.corpus.readers.pdf.lines import Line, turned

# Running headers and footers stand within this share of the page's height from its edge.
_MARGIN = 0.18
_NUMBER = re.compile(r"\d{1,9}")
_PAGE_NUMBER = re.compile(r"[-–\[ ]*([Pp]age |PAGE )?(\d{1,3}|[ivx]{1,4})( ?(of|/) ?\d+)?[-–\] ]*")
_UNFINISHED = re.compile(r".*(,| (the|an?|any|of|to|in|by|for|with|and|or|that|not))")
_WORD = regex.compile(r"\p{L}+")
_COMPOUND = regex.compile(r"\b\p{L}+-\p{L}+")
_BROKEN_WORD = regex.compile(r"(\p{L}+)[-‐]$", regex.REVERSE)
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}、。，]{2}")
_ITEM = regex.compile(r"[•▪◦●\uf0b7]|\(?\w{1,4}[.)] ")


@dataclass(frozen=True)
class Page:
    """The lines of a page in reading order, and its edges."""

    lines: list[Line]
    # Left, bottom, right and top.
    box: np.ndarray


@dataclass(frozen=True)
class Layout:
    """The text of a file, and where each of its characters is printed."""

    text: str
    # The offset in the text at which each page begins.
    page_starts: list[int]
    # [characters, 4], as in `Line`.
    boxes: np.ndarray
    # The page, the direction and the offsets of each line.
    lines: list[tuple[int, int, int, int]]


def lay_out(pages: Sequence[Page]) -> Layout:
    """Drop running headers and footers, mend hyphenated words, and find the paragraphs."""
    bodies = _without_running_lines(pages)
    placed = [(number, line) for number, body in enumerate(bodies) for line in body]
    spelling = _Spelling("\n".join(line.text for _, line in placed))
    pitches = [_pitch(body) for body in bodies]
    texts, boxes, lines, offset = [], [np.zeros((0, 4), np.float32)], [], 0
    lengths = [0] * len(pages)
    for index, (number, line) in enumerate(placed):
        kept, joint = line, ""
        if index + 1 < len(placed):
            next_number, following = placed[index + 1]
            pitch = pitches[number] if next_number == number else None
            if _ends_paragraph(placed[max(index - 1, 0)][1], line, following, pitch):
                joint = "\n\n"
            elif spelling.is_hyphenated(line.text, following.text):
                kept = line[:-1]
            elif not _needs_no_space(line.text, following.text):
                joint = " "
        texts.append(kept.text + joint)
        boxes += [kept.boxes, np.full((len(joint), 4), np.nan, np.float32)]
        lines.append((number, line.turn, offset, offset + len(kept.text)))
        offset += len(texts[-1])
        lengths[number] += len(texts[-1])
    return Layout("".join(texts), [0, *accumulate(lengths)][:-1], np.concatenate(boxes), lines)


def _without_running_lines(pages: Sequence[Page]) -> list[list[Line]]:
    """Leave out page numbers, and lines in the margins that several pages repeat."""
    margins = [
        {index: _forms(page.lines[index], number) for index in _in_margins(page)}
        for number, page in enumerate(pages)
    ]
    counts = Counter(form for margin in margins for form in set().union(*margin.values()))
    # Left and right pages, or a contract and its schedules, may each have their own.
    often = 2 if len(pages) < 8 else 3

    def is_running(line: Line, forms: set[Hashable]) -> bool:
        return (
            bool(_PAGE_NUMBER.fullmatch(line.text)) or max(map(counts.__getitem__, forms)) >= often
        )

    return [
        [
            it
            for at, it in enumerate(page.lines)
            if not (at in margin and is_running(it, margin[at]))
        ]
        for page, margin in zip(pages, margins, strict=True)
    ]


def _forms(line: Line, page: int) -> set[Hashable]:
    """Return what a header has in common with itself on another page.

    That is its height and its words. A number in it may change only by rising with the page.
    """
    words, height = _NUMBER.sub("#", line.text), round(line.level / 5)
    rising = {(height, words, int(number) - page) for number in _NUMBER.findall(line.text)}
    return {(height, line.text), *rising}


def _in_margins(page: Page) -> Iterator[int]:
    """Yield the lines near the top and the bottom that a gap sets off from the body."""
    if not page.lines:
        return
    turn = max(page.lines, key=lambda line: len(line.text)).turn
    _, bottom, _, top = turned(page.box, turn)
    rising = sorted((line.level, at) for at, line in enumerate(page.lines) if line.turn == turn)
    for edge, order in ((bottom, rising), (top, rising[::-1])):
        outer = []
        for (level, index), (inner, _) in pairwise(order[:6]):
            if abs(level - edge) > _MARGIN * (top - bottom):
                break
            outer.append(index)
            if abs(inner - level) > 1.5 * page.lines[index].size:
                yield from outer


def _pitch(lines: Sequence[Line]) -> float:
    """Return the distance from one line to the next within the page's paragraphs."""
    pairs = [(one, two) for one, two in pairwise(lines) if one.level - two.level > one.size / 2]
    # A line that begins in lower case continues its paragraph, however widely that is spaced.
    steps = [one.level - two.level for one, two in pairs if two.text[0].islower()]
    steps = steps or [min(one.level - two.level, 1.3 * one.size) for one, two in pairs]
    return float(np.median(steps)) if steps else np.inf


def _ends_paragraph(before: Line, line: Line, after: Line, pitch: float | None) -> bool:
    """Judge by the lines' shapes. `pitch` is None where `after` is on another page."""
    if line.turn != after.turn:
        return True
    if after.text[0].islower() and not _ITEM.match(after.text):
        return False
    is_spaced = pitch is not None and line.level - after.level > 1.25 * pitch
    is_short = line.width < 0.7 * max(before.width, after.width)
    is_short &= not _UNFINISHED.fullmatch(line.text)
    is_resized = abs(line.size - after.size) > 0.2 * max(line.size, after.size)
    is_indented = line.size < after.left - line.left < 8 * line.size
    is_item = is_indented or bool(_ITEM.match(after.text))
    return is_spaced or is_short or is_resized or (is_item and line.text.endswith((".", ":", ";")))


def _needs_no_space(line: str, following: str) -> bool:
    after_dash = line[-1] in "-‐—" and line[-2:-1].isalnum()
    return after_dash or bool(_UNSPACED.match(line[-1] + following[0]))


class _Spelling:
    """Tells "confi-/dential" from "third-/party" by the words that the file uses elsewhere."""

    def __init__(self, text: str) -> None:
        self._words = Counter(_WORD.findall(text.lower()))
        self._compounds = set(_COMPOUND.findall(text.lower(), overlapped=True))

    def is_hyphenated(self, line: str, following: str) -> bool:
        """Say whether the line ends in a hyphen that is no part of the word."""
        start, end = _BROKEN_WORD.match(line), _WORD.match(following)
        if not (start and end) or end[0][0].isupper() > start[1].isupper():
            return False
        first, second = start[1].lower(), end[0].lower()
        if f"{first}-{second}" in self._compounds:
            return False
        are_words = self._words[first] > 1 and self._words[second] > 1
        return first + second in self._words or not (are_words or first in ("non", "self"))
