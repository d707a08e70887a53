"""The printed lines of a PDF page, with the place of each character."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from statistics import median_low, mode

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as api

from marklearn.corpus.readers.parsing.symbols import symbol

# A character, its box, its direction, and the white space before it.
Glyph = tuple[str, tuple[float, ...], int, str]
# Stands for a character that its font does not name.
LOST = "\ufffd"
# TeX draws an accent as a character of its own, over the letter.
_ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_ACCENTS |= {accent: accent for accent in _ACCENTS.values()}
_LIGATURES = {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# What pdfium gives for a hyphen at a line's end, in place of the hyphen and the line break.
_END_HYPHEN = "\x02"
# In quarter turns. Text at a steeper slant is a watermark or a stamp.
_MOST_SLANT = 0.2
# A page's direction is that of most of its first characters.
_SAMPLE_CHARACTERS = 300
# Lines must have this much text on both sides of a gap, this often, for the gap to part columns.
_COLUMN_CHARACTERS, _COLUMN_LINES = 20, 4


@dataclass(frozen=True)
class Line:
    """A printed line of text."""

    text: str
    # [characters, 4]: left, bottom, right and top in the page's own space. NaN for a space.
    boxes: np.ndarray
    # The direction of writing, in quarter turns anticlockwise.
    turn: int

    def __getitem__(self, part: slice) -> "Line":
        return Line(self.text[part], self.boxes[part], self.turn)

    @cached_property
    def upright(self) -> np.ndarray:
        """The boxes, on a page that is turned so that the line runs from left to right."""
        return turned(self.boxes, self.turn)

    @cached_property
    def left(self) -> float:
        return float(np.nanmin(self.upright[:, 0]))

    @cached_property
    def width(self) -> float:
        return float(np.nanmax(self.upright[:, 2])) - self.left

    @cached_property
    def level(self) -> float:
        """The height of the line's middle on the upright page."""
        return _typical(self.upright[:, 1] + self.upright[:, 3]) / 2

    @cached_property
    def size(self) -> float:
        return _typical(self.upright[:, 3] - self.upright[:, 1])


def turned(boxes: np.ndarray, turn: int) -> np.ndarray:
    """Rotate boxes clockwise by some quarter turns."""
    for _ in range(turn):
        boxes = boxes[..., [1, 2, 3, 0]] * [1, -1, 1, -1]
    return boxes


def upright_text(page: pdfium.PdfPage) -> pdfium.PdfTextPage:
    """Return the page's characters. pdfium orders words as shown, and so wrongly upside down."""
    characters, shown = page.get_textpage(), page.get_rotation()
    turns = [turn for _, _, turn, _ in islice(_glyphs(characters), _SAMPLE_CHARACTERS)]
    if turns and 90 * mode(turns) != shown:
        page.set_rotation(90 * mode(turns))
        characters = page.get_textpage()
        page.set_rotation(shown)
    return characters


def page_lines(characters: pdfium.PdfTextPage) -> list[Line]:
    """Return the lines in the order in which the file draws them, which is that of reading."""
    lines: list[Line] = []
    text: list[str] = []
    boxes: list[tuple[float, ...]] = []
    turn = 0
    for character, box, own_turn, gap in _with_accents(_glyphs(characters)):
        if text and (own_turn != turn or _is_new_line(boxes[-1], box, turn, gap)):
            lines.append(_line(text, boxes, turn))
            text, boxes = [], []
        if text and gap:
            text.append(" ")
            boxes.append((math.nan,) * 4)
        turn = own_turn
        for letter in _LIGATURES.get(character, character):
            text.append(letter)
            boxes.append(box)
    return _in_columns([*lines, _line(text, boxes, turn)]) if text else []


def _glyphs(page: pdfium.PdfTextPage) -> Iterator[Glyph]:
    """Yield the characters that the page shows, within its crop box."""
    left, bottom, right, top = page.page.get_bbox()
    handle, box, gap, half, turn = page.raw, api.FS_RECTF(), "\n", 0, None
    for index in range(page.count_chars()):
        code = api.FPDFText_GetUnicode(handle, index)
        # An emoji comes as two halves.
        if half and 0xDC00 <= code < 0xE000:
            code = 0x10000 + (half - 0xD800 << 10) + code - 0xDC00
        half = code if 0xD800 <= code < 0xDC00 else 0
        character, after = chr(code) if code < 0x110000 else "\0", ""
        if not " " <= character <= "~":
            character = _meant(handle, index, character)
        if character.isspace():
            gap += character
            continue
        if character == _END_HYPHEN and api.FPDFText_IsHyphen(handle, index) == 1:
            character, after = "-", "\n"
        elif unicodedata.category(character) in ("Cc", "Cs", "Cn") or character == "\xad":
            continue
        if gap or turn is None:
            turn = _direction(handle, index)
        api.FPDFText_GetLooseCharBox(handle, index, box)
        corners = (box.left, box.bottom, box.right, box.top)
        x, y = (corners[0] + corners[2]) / 2, (corners[1] + corners[3]) / 2
        if turn is not None and left <= x <= right and bottom <= y <= top:
            yield character, corners, turn, gap
            gap = after


def _meant(handle: api.FPDF_TEXTPAGE, index: int, character: str) -> str:
    """Return the character that a font's private code stands for, or LOST."""
    if "\uf000" <= character <= "\uf0ff":
        api.FPDFText_GetFontInfo(handle, index, name := ctypes.create_string_buffer(200), 200, None)
        font = re.search(rb"Symbol|Wingdings", name.value)
        character = symbol(ord(character), font[0].decode() if font else "")
    category = unicodedata.category(character)
    is_unnamed = category == "Cc" and api.FPDFText_HasUnicodeMapError(handle, index) == 1
    is_private = category == "Co" and character != "\uf0b7"
    return LOST if (is_unnamed and character not in "\t\n") or is_private else character


def _with_accents(glyphs: Iterator[Glyph]) -> Iterator[Glyph]:
    """Join each accent with the letter, before or after it, that it is drawn over."""
    if (last := next(glyphs, None)) is None:
        return
    for glyph in glyphs:
        if glyph[0] in _ACCENTS or last[0] in _ACCENTS:
            letter, accent = (last, glyph) if glyph[0] in _ACCENTS else (glyph, last)
            if letter[0].isalpha() and _is_over(accent, letter):
                whole = letter[0].replace("ı", "i") + _ACCENTS[accent[0]]
                last = unicodedata.normalize("NFC", whole), letter[1], letter[2], last[3]
                continue
        yield last
        last = glyph
    yield last


def _is_over(accent: Glyph, letter: Glyph) -> bool:
    above, below = (turned(np.array(each[1]), letter[2]) for each in (accent, letter))
    is_near = abs(above[1] - below[1]) < below[3] - below[1]
    return bool(is_near and below[0] < (above[0] + above[2]) / 2 < below[2])


def _direction(handle: api.FPDF_TEXTPAGE, index: int) -> int | None:
    """Return a character's direction in quarter turns, or None if it is slanted."""
    api.FPDFText_GetMatrix(handle, index, matrix := api.FS_MATRIX())
    turns = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
    return (
        round(turns) % 4
        if math.isfinite(turns) and abs(turns - round(turns)) < _MOST_SLANT
        else None
    )


def _is_new_line(last: tuple[float, ...], box: tuple[float, ...], turn: int, gap: str) -> bool:
    low, high = (0, 2) if turn % 2 else (1, 3)
    shift = abs(box[low] + box[high] - last[low] - last[high]) / 2
    sizes = box[high] - box[low], last[high] - last[low]
    # pdfium also breaks the line at a superscript, which shifts by less than half its size.
    return shift > (0.6 * min(sizes) if "\n" in gap else max(sizes))


def _line(text: list[str], boxes: list[tuple[float, ...]], turn: int) -> Line:
    return Line("".join(text), np.array(boxes, dtype=np.float32), turn)


def _typical(values: np.ndarray) -> float:
    return median_low(values[~np.isnan(values)].tolist())


def _in_columns(lines: list[Line]) -> list[Line]:
    """Part two columns of prose that the file draws row by row, across the gap between them."""
    starts = [start for line in lines if (start := _second_column(line)) is not None]
    if len(starts) < _COLUMN_LINES:
        return lines
    gutter = median_low(starts) - 1
    ordered: list[Line] = []
    for are_parted, group in groupby(lines, lambda line: _halves(line, gutter) is not None):
        rows = list(group)
        if are_parted and sum(_second_column(row) is not None for row in rows) >= _COLUMN_LINES:
            columns = zip(*(_halves(row, gutter) or () for row in rows), strict=True)
            rows = [half for column in columns for half in column if half.text]
        ordered += rows
    return ordered


def _second_column(line: Line) -> float | None:
    """Return where the line's text resumes after a wide gap, if there is prose on both sides."""
    boxes = line.upright[_COLUMN_CHARACTERS - 1 : 1 - _COLUMN_CHARACTERS]
    resumed = boxes[2:, 0][boxes[2:, 0] - boxes[:-2, 2] > 1.5 * line.size]
    return float(resumed[0]) if len(resumed) == 1 else None


def _halves(line: Line, gutter: float) -> tuple[Line, Line] | None:
    """Cut the line at the gutter, or return None if it runs across."""
    lefts, rights = line.upright[:, 0], line.upright[:, 2]
    if ((lefts < gutter) & (rights > gutter - line.size / 2)).any():
        return None
    end = int(np.flatnonzero(lefts < gutter).max(initial=-1)) + 1
    return line[:end], line[end + (end > 0) :]
