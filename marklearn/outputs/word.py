"""Adding highlights to a copy of a Word file.

The body is streamed, and only the runs under a passage are written anew.
"""

import io
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import IO, BinaryIO, NamedTuple
from xml.sax.saxutils import escape

from marklearn.corpus.colours import WORD_COLOURS
from marklearn.corpus.readers.parsing.highlights import highlighter_colour
from marklearn.corpus.readers.word.body import Run, read_body
from marklearn.corpus.readers.word.package import Attributes, attribute, local, new_parser
from marklearn.errors import InputError
from marklearn.outputs.passages import Passage, tint
from marklearn.outputs.word_comments import Comments

_HIGHLIGHTERS = {colour[1:]: name for name, colour in WORD_COLOURS.items()}
# Word calls a file damaged whose settings are out of order. These are the last, in their order.
_LAST_SETTINGS = (
    *("highlight", "u", "effect", "bdr", "shd", "fitText", "vertAlign", "rtl", "cs", "em", "lang"),
    *("eastAsianLayout", "specVanish", "oMath", "rPrChange"),
)
_NAMESPACE = re.compile(rb"""xmlns:w\s*=\s*["']([^"']*wordprocessingml[^"']*)""")
_CHUNK = 1 << 20


class _Child(NamedTuple):
    tag: str
    attributes: Attributes
    xml: str
    text: str


def highlight_word(
    original: BinaryIO, passages: Sequence[Passage], legend: Mapping[str, str]
) -> tuple[str, bytes]:
    """Return the file's text, and a copy with the highlights and any comments that they need."""
    copy = io.BytesIO()
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as new:
        body = read_body(old)
        with old.open(body.part) as xml:
            if not (namespace := _NAMESPACE.search(xml.read(_CHUNK))):
                raise InputError("it is not laid out as Word does it. Save it again in Word.")
        comments = Comments(old, body.part, namespace[1].decode())
        before = [
            (f"This colour stands for {name}", _mark(colour)) for colour, name in legend.items()
        ]
        under = _Marks(body.runs, passages, comments)
        with old.open(body.part) as xml, new.open(body.part, "w") as written:
            if before and body.runs:
                _copy(xml, written, min(run.start for run in body.runs))
                written.write("".join(comments.add([("Legend", ""), *before])).encode())
            for run in under.runs:
                _copy(xml, written, run.start)
                written.write(under.rewritten(run, xml.read(run.end - run.start).decode()).encode())
            shutil.copyfileobj(xml, written)
        changed = comments.parts()
        for name in dict.fromkeys([*old.namelist(), *changed]):
            if name != body.part:
                with new.open(name, "w") as part:
                    content = io.BytesIO(changed[name]) if name in changed else old.open(name)
                    shutil.copyfileobj(content, part)
    return body.text, copy.getvalue()


class _Marks:
    """The runs that lie under the passages, in the file's order, and their new XML."""

    def __init__(self, runs: Sequence[Run], passages: Sequence[Passage], comments: Comments):
        self._passages, self._comments = passages, comments
        # The number of the passage that each character lies in.
        self._owners: list[int | None] = [None] * max((each.end for each in passages), default=0)
        for number, each in enumerate(passages):
            self._owners[each.start : each.end] = [number] * (each.end - each.start)
        touched = {run: own for run in sorted(runs) if (own := {*self._under(run)} - {None})}
        self.runs = [*touched]
        self._last_runs = {number: run for run, own in touched.items() for number in own}
        self._comment_ends: dict[int, str] = {}

    def rewritten(self, run: Run, xml: str) -> str:
        """Return a run for each stretch of this one that lies in one passage, or in none."""
        opening, children = _parsed(xml)
        settings = next((each.xml for each in children if local(each.tag) == "rPr"), "<w:rPr/>")
        parts = []
        for number, group in groupby(self._pieces(run, children), itemgetter(0)):
            content = "".join(piece for _, piece in group)
            if number is None:
                parts.append(f"{opening}{settings}{content}</w:r>")
                continue
            passage = self._passages[number]
            if passage.needs_name and number not in self._comment_ends:
                start, self._comment_ends[number] = self._comments.add([(passage.comment, "")])
                parts.append(start)
            parts.append(f"{opening}{_highlighted(settings, passage.colour)}{content}</w:r>")
            if run == self._last_runs[number]:
                parts.append(self._comment_ends.get(number, ""))
        return "".join(parts)

    def _under(self, run: Run) -> list[int | None]:
        owners = self._owners[run.offset : run.offset + (length := sum(run.lengths))]
        return owners + [None] * (length - len(owners))

    def _pieces(self, run: Run, children: Sequence[_Child]) -> Iterator[tuple[int | None, str]]:
        owners, position = self._under(run), 0
        for child, length in zip(children, run.lengths, strict=True):
            if local(child.tag) == "t" and len(child.text) == length:
                pairs = zip(owners[position : position + length], child.text, strict=True)
                for number, stretch in groupby(pairs, itemgetter(0)):
                    text = escape("".join(map(itemgetter(1), stretch)), {"\r": "&#13;"})
                    yield number, f'<w:t xml:space="preserve">{text}</w:t>'
            elif local(child.tag) != "rPr":
                yield owners[min(position, len(owners) - 1)], child.xml
            position += length


def _mark(colour: str) -> str:
    """Return the setting for a colour: Word's highlighter if it has that one, or else shading."""
    if colour in _HIGHLIGHTERS:
        return f'<w:highlight w:val="{_HIGHLIGHTERS[colour]}"/>'
    return f'<w:shd w:val="clear" w:color="auto" w:fill="{tint(colour)}"/>'


def _highlighted(settings: str, colour: str) -> str:
    """Add the colour to a run's settings, unless a person has highlighted it already."""
    name = "highlight" if colour in _HIGHLIGHTERS else "shd"
    kept, later = [], _LAST_SETTINGS[_LAST_SETTINGS.index(name) :]
    for each in _parsed(settings)[1]:
        if each.tag == "w:highlight" and attribute(each.attributes, "val") in WORD_COLOURS:
            return settings
        if each.tag == f"w:{name}" and highlighter_colour(attribute(each.attributes, "fill")):
            return settings
        if each.tag not in ("w:highlight", f"w:{name}"):
            kept.append(each)
    place = sum(each.tag.startswith("w:") and local(each.tag) not in later for each in kept)
    parts = [each.xml for each in kept]
    return "".join(["<w:rPr>", *parts[:place], _mark(colour), *parts[place:], "</w:rPr>"])


def _parsed(element: str) -> tuple[str, list[_Child]]:
    """Return an element's opening tag and its children, each with its XML as it stands."""
    parser, xml, depth = new_parser(), element.encode(), 0
    children: list[tuple[str, Attributes, list[str]]] = []
    bounds = []

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal depth
        if (depth := depth + 1) == 2:
            children.append((tag, attributes, []))
            bounds.append(parser.CurrentByteIndex)

    def end(_: str) -> None:
        nonlocal depth
        if not (depth := depth - 1):
            bounds.append(parser.CurrentByteIndex)

    def text(characters: str) -> None:
        if depth == 2:
            children[-1][2].append(characters)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text
    parser.Parse(xml, True)
    return xml[: bounds[0]].decode(), [
        _Child(tag, attributes, xml[first:last].decode(), "".join(texts))
        for (tag, attributes, texts), first, last in zip(children, bounds, bounds[1:], strict=False)
    ]


def _copy(source: IO[bytes], target: IO[bytes], end: int) -> None:
    while chunk := source.read(min(_CHUNK, end - source.tell())):
        target.write(chunk)
