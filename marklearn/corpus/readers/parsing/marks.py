"""Highlights that stand in the text itself."""

import re
from collections.abc import Iterable
from itertools import groupby

from marklearn.corpus.readers.parsing.shapes import Record

# A stretch of text, and whether it is highlighted. A string names the class it is evidence for.
Piece = tuple[str, bool | str]

_BRACKETED = re.compile(r"\[\[(?!\[)((?:[^\[\]]|\[[^\[\]]*+\])++)\]\]")
_LIGHTEST_HIGHLIGHT = 0xEE


def joined(pieces: Iterable[Piece]) -> Record:
    """The text, and one rationale for each run of highlighted pieces."""
    parts, rationales, position = [], [], 0
    for mark, run in groupby(pieces, key=lambda piece: piece[1]):
        part = "".join(text for text, _ in run)
        if mark and part.strip():
            start, end = len(part) - len(part.lstrip()), len(part.rstrip())
            label = None if mark is True else mark
            rationales.append({"start": position + start, "end": position + end, "label": label})
        parts.append(part)
        position += len(part)
    return {"text": "".join(parts), "rationales": rationales}


def bracketed(text: str) -> Record:
    """Read [[marks]]. Brackets that do not pair up are text."""
    return joined((part, index % 2 == 1) for index, part in enumerate(_BRACKETED.split(text)))


def is_highlighter(colour: str) -> bool:
    """False for no colour, and for the near-white that text pasted from a web page brings."""
    colour = colour.strip().lower().removeprefix("#")
    if re.fullmatch(r"[0-9a-f]{3}", colour):
        colour = "".join(2 * digit for digit in colour)
    if re.fullmatch(r"[0-9a-f]{6}", colour):
        return min(bytes.fromhex(colour)) < _LIGHTEST_HIGHLIGHT
    if match := re.match(r"rgba?\((\d{1,3}), *(\d{1,3}), *(\d{1,3})(, *0\))?", colour):
        return not match[4] and min(map(int, match.groups()[:3])) < _LIGHTEST_HIGHLIGHT
    return colour not in ("", "auto", "none", "white", "transparent", "inherit", "initial", "unset")
