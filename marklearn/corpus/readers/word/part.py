"""One XML part of a Word file, as Word shows it with all changes accepted."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from marklearn.corpus import limits
from marklearn.corpus.colours import WORD_COLOURS
from marklearn.corpus.readers.parsing.highlights import highlighter_colour
from marklearn.corpus.readers.parsing.pictures import SMALL_SHARE
from marklearn.corpus.readers.parsing.symbols import is_symbol_font, symbol
from marklearn.corpus.readers.word.package import (
    Attributes,
    Package,
    attribute,
    is_on,
    local,
    new_parser,
)
from marklearn.errors import InputError

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tracked deletions and former settings, a copy that is kept for old programs, and a reading aid.
_UNSEEN = {"del", "moveFrom", "rPrChange", "pPrChange", "Fallback", "rt"}
_ANCHORS = {"commentRangeStart", "commentRangeEnd", "commentReference", "comment"}
_PER_INCH = {"emu": 914_400, "in": 1, "pt": 72, "px": 96, "cm": 2.54, "mm": 25.4}
_SHAPE_SIZE = re.compile(r"(?:^|[; ])(?:width|height): ?(\d{1,6}(?:\.\d+)?)(in|pt|px|cm|mm)")
_PAGE_SQUARE_INCHES = 95


class Piece(NamedTuple):
    text: str
    # As #rrggbb, or "" where it is not highlighted.
    colour: str = ""
    # Of a run that can be highlighted: its first and last byte, and its children's lengths.
    place: tuple[int, int, tuple[int, ...]] | None = None
    # Of a piece without text: the element that stands there, and the id that it refers to.
    anchor: tuple[str, str] | None = None


@dataclass
class _Run:
    start: int
    depth: int
    is_hidden: bool
    # The text of each child element.
    texts: list[str] = field(default_factory=list)
    highlight: str = ""
    shading: str = ""
    font: str = ""
    has_runs: bool = False


@dataclass
class _Flow:
    """The body or a text box, and the state of its open paragraph."""

    pieces: list[Piece] = field(default_factory=list)
    # The text of boxes waits for the end of the paragraph that they are anchored in.
    boxes: list[Piece] = field(default_factory=list)
    is_hidden: bool = False
    has_end: bool = True
    # For each open field, whether its instruction is still going on.
    fields: list[bool] = field(default_factory=list)


class Part:
    """Reading it gives its pieces, its pictures and the objects that are embedded in it."""

    def __init__(self, package: Package, name: str) -> None:
        # The share of a page that each picture covers, and its id.
        self.pictures: list[tuple[float, str]] = []
        self.objects: list[str] = []
        self._hidden_styles = package.hidden_styles
        self._open: list[str] = []
        self._flows, self._runs = [_Flow()], list[_Run]()
        # The depth of the element whose content is being passed over.
        self._unseen: int | None = None
        self._run_tag, self._share, self._length = "", 0.0, 0
        self._parser = parser = new_parser()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        package.parse(name, parser)
        self.pieces = self._flows[0].pieces + self._flows[0].boxes

    def _start(self, tag: str, attributes: Attributes) -> None:
        name, flow = local(tag), self._flows[-1]
        self._open.append(name)
        if (depth := len(self._open)) > limits.NESTING_DEPTH:
            raise InputError(
                f"its parts are nested more than {limits.NESTING_DEPTH} deep. "
                "Copy the text into a new document."
            )
        if self._unseen is not None:
            return
        if depth == 1:
            self._run_tag = tag.removesuffix(name) + "r"
            return
        parent, run = self._open[-2], self._runs[-1] if self._runs else None
        if run and depth == run.depth + 1:
            run.texts.append(_CHARACTERS.get(name, ""))
        if name == "r":
            for outer in self._runs:
                outer.has_runs = True
            self._runs.append(_Run(self._parser.CurrentByteIndex, depth, flow.is_hidden))
        elif name == "p":
            flow.is_hidden, flow.has_end = False, True
        elif name in _UNSEEN:
            # In a row's settings it deletes the row, and in a paragraph's the paragraph's end.
            self._unseen = depth - 2 if parent == "trPr" else depth
            flow.has_end &= not (
                name in ("del", "moveFrom") and self._open[-3:-1] == ["pPr", "rPr"]
            )
        elif parent == "rPr" and run and depth == run.depth + 2:
            self._set(run, name, attributes)
        elif name == "vanish" and self._open[-3:-1] == ["pPr", "rPr"]:
            flow.has_end = not is_on(attributes)
        elif name == "pStyle":
            flow.is_hidden = attribute(attributes, "val") in self._hidden_styles
            flow.has_end = not flow.is_hidden
        elif name == "txbxContent":
            self._flows.append(_Flow())
        elif name in _ANCHORS or name == "altChunk":
            flow.pieces.append(Piece("", anchor=(name, attribute(attributes, "id"))))
        elif name in ("footnote", "endnote") and attribute(attributes, "type") not in (
            "",
            "normal",
        ):
            self._unseen = depth
        elif name == "subDoc":
            self.objects.append("a subdocument")
        elif run and not run.is_hidden:
            self._in_run(run, name, attributes)

    def _set(self, run: _Run, name: str, attributes: Attributes) -> None:
        if name == "highlight":
            run.highlight = WORD_COLOURS.get(attribute(attributes, "val"), "")
        elif name == "shd":
            run.shading = highlighter_colour(attribute(attributes, "fill"))
        elif name == "rFonts":
            run.font = attribute(attributes, "ascii")
        elif name == "vanish":
            run.is_hidden = is_on(attributes)
        elif name == "rStyle":
            run.is_hidden |= attribute(attributes, "val") in self._hidden_styles

    def _in_run(self, run: _Run, name: str, attributes: Attributes) -> None:
        if name in ("sym", "symEx"):
            code = int(attribute(attributes, "char") or "20", 16)
            run.texts[-1] += symbol(code, attribute(attributes, "font"))
        elif name == "fldChar":
            fields, step = self._flows[-1].fields, attribute(attributes, "fldCharType")
            if step == "begin":
                fields.append(True)
            else:
                fields[-1:] = [False] if step == "separate" else []
        elif name in ("drawing", "pict"):
            # A picture that does not state its size has to be looked at.
            self._share = SMALL_SHARE
        elif name == "extent":
            width, height = (int(attributes.get(each, 0)) for each in ("cx", "cy"))
            self._share = width * height / _PER_INCH["emu"] ** 2 / _PAGE_SQUARE_INCHES
        elif len(size := _SHAPE_SIZE.findall(attributes.get("style", ""))) == 2:
            across, down = (float(number) / _PER_INCH[unit] for number, unit in size)
            self._share = across * down / _PAGE_SQUARE_INCHES
        elif name in ("blip", "imagedata") and "object" not in self._open:
            id = attribute(attributes, "embed") or attribute(attributes, "id")
            self.pictures.append((self._share, id))
        elif name in ("OLEObject", "objectEmbed", "objectLink"):
            program = attributes.get("ProgID") or attribute(attributes, "progId")
            self.objects += [] if program.startswith("Equation") else [program[:40] or "a file"]

    def _text(self, text: str) -> None:
        if self._unseen is None and self._open[-2:] == ["r", "t"]:
            run = self._runs[-1]
            if is_symbol_font(run.font):
                text = "".join(symbol(ord(each), run.font) for each in text)
            run.texts[-1] += text
            self._count(len(text))

    def _end(self, tag: str) -> None:
        depth, name, flow = len(self._open), self._open.pop(), self._flows[-1]
        if self._unseen is not None:
            self._unseen = None if depth == self._unseen else self._unseen
        elif depth == 1:
            return
        elif name == "r":
            run = self._runs.pop()
            # An empty run, such as a comment's anchor, must not cut a highlight in two.
            if (text := "".join(run.texts)) and not (run.is_hidden or any(flow.fields)):
                end = self._parser.CurrentByteIndex + len(f"</{tag}>")
                is_plain = tag == self._run_tag and not run.has_runs
                place = (run.start, end, tuple(map(len, run.texts))) if is_plain else None
                flow.pieces.append(Piece(text, run.highlight or run.shading, place))
                self._count(text.isspace())
        elif name == "p" and (flow.has_end or "tc" in self._open[-1:]):
            flow.pieces += [Piece("\n"), *flow.boxes]
            flow.boxes = []
            self._count(1)
        elif name == "txbxContent":
            self._flows.pop()
            if not (self._runs and self._runs[-1].is_hidden):
                self._flows[-1].boxes += flow.pieces

    def _count(self, characters: int) -> None:
        self._length += characters
        if self._length > limits.DOCUMENT_CHARACTERS:
            raise InputError(
                f"the text is longer than the limit of {limits.DOCUMENT_CHARACTERS:,} "
                "characters. Cut it into several documents."
            )
