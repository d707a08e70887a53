"""A Word file whose rationales are highlighted or shaded."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from marklearn.corpus import limits
from marklearn.corpus.readers.parsing.highlights import Piece, is_highlighter, joined
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError, error_context

CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tracked deletions, and the second copy of a text box that is kept for old programs.
UNSEEN = {"del", "moveFrom", "Fallback"}
# What a broken archive, a password, or broken XML raises.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, LookupError, ValueError)


def recognises(source: Source) -> bool:
    return main_part(source.parts) is not None


def read(source: Source) -> Iterator[Located]:
    if (part := main_part(source.parts)) is None:
        raise InputError(f"{source.path}: this is not a .docx file. Leave --format out.")
    with error_context(source.path):
        try:
            with (
                source.binary() as file,
                zipfile.ZipFile(file) as archive,
                archive.open(part) as xml,
            ):
                record = joined(_pieces(xml))
        except InputError:
            raise
        except (*_DAMAGE, ParseError):
            raise InputError("the document cannot be read. Save it again as .docx.") from None
    yield str(source.path), record | {"text": record["text"].rstrip()}


def main_part(parts: Iterable[str]) -> str | None:
    # Word on the web calls it document2.xml.
    names = (name for name in parts if name.endswith(".xml"))
    return next((name for name in names if name.startswith("word/document")), None)


def _pieces(xml: IO[bytes]) -> Iterator[Piece]:
    from defusedxml.ElementTree import iterparse

    parents: list[Element] = []
    unseen = length = 0
    for event, element in iterparse(xml, events=("start", "end")):
        name = _local(element.tag)
        if event == "start":
            parents.append(element)
            unseen += name in UNSEEN
            if len(parents) > limits.NESTING_DEPTH:
                raise InputError(
                    f"its parts are nested more than {limits.NESTING_DEPTH} deep. "
                    "Copy the text into a new document."
                )
            continue
        parents.pop()
        unseen -= name in UNSEEN
        if name in ("r", "p"):
            if not unseen:
                piece = _run(element) if name == "r" else ("\n", False)
                length += len(piece[0])
                if length > limits.DOCUMENT_CHARACTERS:
                    raise InputError(
                        f"the text is longer than the limit of {limits.DOCUMENT_CHARACTERS:,} "
                        "characters. Cut it into several documents."
                    )
                # An empty run, such as a comment's anchor, must not cut a highlight in two.
                yield from [piece] if piece[0] else []
            element.clear()


def _run(run: Element) -> Piece:
    settings = {
        _local(setting.tag): {_local(key): value for key, value in setting.attrib.items()}
        for setting in run.iterfind("{*}rPr/*")
    }
    colours = settings.get("highlight", {}).get("val", ""), settings.get("shd", {}).get("fill", "")
    text = "".join(
        child.text or "" if _local(child.tag) == "t" else CHARACTERS.get(_local(child.tag), "")
        for child in run
    )
    return text, any(map(is_highlighter, colours))


def _local(name: str) -> str:
    """Return a name without its namespace, which Strict OOXML changes."""
    return name.rpartition("}")[2]
