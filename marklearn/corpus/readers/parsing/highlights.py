"""Highlights as formats give them: marks in the text itself, or offsets in a tool's own units."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from marklearn.corpus.readers.parsing.shapes import Record, without
from marklearn.corpus.schema import as_offset, show
from marklearn.corpus.words import cuts_a_word
from marklearn.errors import InputError

# A stretch of text, and whether it is highlighted. A string names the class it is evidence for.
Piece = tuple[str, bool | str]

_BRACKETED = re.compile(r"\[\[(?!\[)((?:[^\[\]]|\[[^\[\]]*+\])++)\]\]")
_LIGHTEST_HIGHLIGHT = 0xEE
# How many units an emoji counts for.
CODE_POINTS, UTF16 = 1, 2
_UNEVEN = re.compile(r"\r?\n|[\U00010000-\U0010ffff]")


def joined(pieces: Iterable[Piece]) -> Record:
    """Return the text, with one rationale for each run of highlighted pieces."""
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


def coloured(pieces: Iterable[tuple[str, str]]) -> Record:
    """Return the text, with one highlight for each run of pieces that have the same colour."""
    record = joined(pieces)
    marks = [without(each, "label") | {"colour": each["label"]} for each in record["rationales"]]
    return record | {"rationales": marks}


@lru_cache(maxsize=256)
def highlighter_colour(background: str) -> str:
    """Return a background as #rrggbb, or "" if it is no highlight, as near-white is not."""
    from PIL import ImageColor

    value = background.lower().removesuffix("!important").strip()
    if match := re.match(r"rgba?\((\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})([,/ ]+0\))?", value):
        value = "" if match[4] else f"rgb({match[1]},{match[2]},{match[3]})"
    first = value if value.startswith("hsl") else value.partition(" ")[0]
    with suppress(ValueError):
        parts = ImageColor.getrgb(f"#{first}" if re.fullmatch("[0-9a-f]{6}", first) else first)
        if min(parts[:3]) < _LIGHTEST_HIGHLIGHT and parts[3:] != (0,):
            return "#" + bytes(parts[:3]).hex()
    return ""


class Claim(NamedTuple):
    """A span as a tool gives it, with the words it says the span covers."""

    start: Any
    end: Any
    label: Any = None
    quoted: Any = None


def in_code_points(text: str, claims: Sequence[Claim], usual: int) -> list[Record]:
    """Convert offsets from the tool's usual unit, unless quotes or word edges show another."""
    claims = [claim for claim in map(_checked, claims) if claim.start != claim.end]
    if not claims:
        return []
    for line_end in (None, 1, 2):
        for emoji in (usual, CODE_POINTS if usual == UTF16 else UTF16):
            positions = _positions(text, emoji, line_end)
            spans = [_placed(text, claim, positions) for claim in claims]
            pairs = zip(claims, spans, strict=True)
            if all(span and (claim.quoted or _on_word_edges(text, span)) for claim, span in pairs):
                return list(filter(None, spans))
    positions = _positions(text, usual, None)
    return [_placed(text, claim, positions) or _unplaced(claim, text) for claim in claims]


def _checked(claim: Claim) -> Claim:
    start, end = as_offset(claim.start), as_offset(claim.end)
    if start is None or end is None:
        raise InputError(
            f"a highlight runs from {show(claim.start)} to {show(claim.end)}. "
            "Its offsets must be whole numbers that count characters of plain text."
        )
    return Claim(start, end, claim.label, claim.quoted if isinstance(claim.quoted, str) else None)


@lru_cache(maxsize=4)
def _positions(text: str, emoji: int, line_end: int | None) -> list[int | None]:
    """Return the code point at each offset, or None inside a character that counts for two."""
    positions: list[int | None] = []
    done = 0
    for match in _UNEVEN.finditer(text):
        width = (line_end or len(match[0])) if match[0].endswith("\n") else emoji
        positions += [*range(done, match.start() + 1), *[None] * (width - 1)]
        done = match.end()
    return [*positions, *range(done, len(text) + 1)]


def _placed(text: str, claim: Claim, positions: list[int | None]) -> Record | None:
    if not 0 <= claim.start < claim.end < len(positions):
        return None
    start, end = positions[claim.start], positions[claim.end]
    if start is None or end is None:
        return None
    if claim.quoted and _words(claim.quoted) != _words(text[start:end]):
        return None
    return {"start": start, "end": end, "label": claim.label}


def _words(text: str) -> list[str]:
    # Label Studio quotes a line break as a backslash and an n.
    return text.replace("\\n", " ").split()


def _on_word_edges(text: str, span: Record) -> bool:
    return not (cuts_a_word(text, span["start"]) or cuts_a_word(text, span["end"]))


def _unplaced(claim: Claim, text: str) -> Record:
    """Return a claim with its quoted words, by which the schema will place it."""
    if not (quoted := " ".join(_words(claim.quoted or ""))):
        raise InputError(
            f"the highlight from {claim.start} to {claim.end} does not fit the text, which has "
            f"{len(text)} characters, and no other way of counting fits. If the text was edited "
            "after it was highlighted, export the original."
        )
    return {"start": claim.start, "end": claim.end, "label": claim.label, "text": quoted}
