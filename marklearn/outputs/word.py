"""Adding highlights to a copy of a Word file."""

import io
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, BinaryIO
from xml.dom.minidom import Element, Text

from defusedxml.minidom import parse

from marklearn.corpus import limits
from marklearn.corpus.readers.docx import CHARACTERS, UNSEEN, main_part
from marklearn.errors import InputError
from marklearn.outputs.passages import Passage

_COLOURS = {
    "00ffff": "cyan",
    "00ff00": "green",
    "ff00ff": "magenta",
    "ffff00": "yellow",
    "ff0000": "red",
}
_OTHER_COLOUR = "lightGray"
# Word calls a file damaged whose settings are out of order. These follow the highlight.
_LATER_SETTINGS = {
    *("u", "effect", "bdr", "shd", "fitText", "vertAlign", "rtl", "cs", "em", "lang"),
    *("eastAsianLayout", "specVanish", "oMath", "rPrChange"),
}


def highlight_word(original: BinaryIO, passages: Sequence[Passage]) -> tuple[str, bytes]:
    """Return the file's text, and a copy in which only the runs under the passages differ."""
    copy = io.BytesIO()
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as new:
        main = main_part(old.namelist()) or ""
        if old.getinfo(main).file_size > limits.WHOLE_FILE_BYTES:
            raise InputError(f"its body is over the limit of {limits.WHOLE_FILE_BYTES:,} bytes.")
        # ElementTree would drop the unused namespaces that Word's mc:Ignorable names.
        tree = parse(old.open(main))
        text = _highlight(tree.documentElement, passages)
        for name in dict.fromkeys(old.namelist()):
            with new.open(name, "w") as part:
                is_main = name == main
                content = io.BytesIO(tree.toxml("UTF-8", True)) if is_main else old.open(name)
                shutil.copyfileobj(content, part)
    return text, copy.getvalue()


def _highlight(root: Element, passages: Sequence[Passage]) -> str:
    """Highlight the passages in the tree, and return its text as the reader gives it."""
    runs = [
        (each, "\n" if each.localName == "p" else "".join(map(_text, _children(each))))
        for each in _runs_and_paragraphs(root)
    ]
    text = "".join(own for _, own in runs)
    colours: list[str | None] = [None] * len(text)
    for each in passages:
        colour = _COLOURS.get(each.colour, _OTHER_COLOUR)
        colours[each.start : each.end] = [colour] * (each.end - each.start)
    position = 0
    for run, own in runs:
        under = colours[position : position + len(own)]
        # The runs of equations and drawings take no highlight.
        if any(under) and run.localName == "r" and run.namespaceURI == root.namespaceURI:
            _split(run, under)
        position += len(own)
    return text.rstrip()


def _runs_and_paragraphs(parent: Element) -> Iterator[Element]:
    """Yield them in the order in which they end."""
    for child in _children(parent):
        if child.localName not in UNSEEN:
            yield from _runs_and_paragraphs(child)
            if child.localName in ("r", "p"):
                yield child


def _split(run: Any, colours: Sequence[str | None]) -> None:
    """Replace the run with one for each stretch of characters that have the same colour."""
    settings, pieces, position = run.ownerDocument.createElementNS(*_name(run, "rPr")), [], 0
    for child in _children(run):
        text = _text(child)
        if child.localName == "rPr":
            settings = child
        elif child.localName == "t":
            for colour, stretch in groupby(colours[position : position + len(text)]):
                length = len([*stretch])
                piece = run.ownerDocument.createElementNS(*_name(run, "t"))
                piece.setAttribute("xml:space", "preserve")
                piece.appendChild(run.ownerDocument.createTextNode(text[:length]))
                pieces.append((colour, piece))
                text, position = text[length:], position + length
        else:
            pieces.append((colours[min(position, len(colours) - 1)], child))
            position += len(text)
    for colour, group in groupby(pieces, lambda piece: piece[0]):
        part = run.parentNode.insertBefore(run.cloneNode(False), run)
        own = part.appendChild(settings.cloneNode(True))
        if colour:
            _set_highlight(own, colour)
        for _, child in group:
            part.appendChild(child)
    run.parentNode.removeChild(run)


def _set_highlight(settings: Any, colour: str) -> None:
    """Add the highlight to a run's settings, unless they have one already."""
    namespace, value = _name(settings, "val")
    marks = [each for each in _children(settings) if each.localName == "highlight"]
    if not marks:
        later = (
            each
            for each in _children(settings)
            if each.localName in _LATER_SETTINGS or each.namespaceURI != namespace
        )
        mark = settings.ownerDocument.createElementNS(*_name(settings, "highlight"))
        marks = [settings.insertBefore(mark, next(later, None))]
    if marks[0].getAttribute(value) in ("", "none", "white"):
        marks[0].setAttribute(value, colour)


def _name(beside: Any, local: str) -> tuple[str, str]:
    """Return the namespace and the full name of an element that belongs with another."""
    return beside.namespaceURI, f"{beside.prefix}:{local}" if beside.prefix else local


def _children(parent: Element) -> list[Any]:
    return [child for child in parent.childNodes if isinstance(child, Element)]


def _text(child: Any) -> str:
    if child.localName == "t":
        return "".join(each.data for each in child.childNodes if isinstance(each, Text))
    return CHARACTERS.get(child.localName, "")
