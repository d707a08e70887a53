"""The text of a Word file, put together from its parts, and where its runs stand in it."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from marklearn.corpus import limits
from marklearn.corpus.readers import html, mail
from marklearn.corpus.readers.parsing import pictures
from marklearn.corpus.readers.parsing.decoding import decoded
from marklearn.corpus.readers.parsing.highlights import coloured
from marklearn.corpus.readers.parsing.shapes import Record, with_unread
from marklearn.corpus.readers.word.package import DAMAGE, Package
from marklearn.corpus.readers.word.part import Part, Piece
from marklearn.corpus.reasons import UNREADABLE
from marklearn.errors import InputError

# Their text follows the body's. The last is SmartArt.
_LATER_PARTS = (r"word/footnotes\.xml", r"word/endnotes\.xml", r"word/diagrams/data\d*\.xml")
_COMMENTS = "word/comments.xml"


class Run(NamedTuple):
    """A visible run of the main part that can take a highlight."""

    # Its bytes in the part's XML.
    start: int
    end: int
    # Where its text begins, and how many characters each of its child elements gives.
    offset: int
    lengths: tuple[int, ...]


@dataclass(frozen=True)
class Body:
    record: Record
    # The name of the main part.
    part: str
    runs: list[Run]

    @property
    def text(self) -> str:
        return str(self.record["text"])


def read_body(archive: zipfile.ZipFile, is_embedded: bool = False) -> Body:
    package, pieces, unread = Package(archive), list[Piece](), list[str]()
    later = [it for each in _LATER_PARTS for it in sorted(package.names) if re.fullmatch(each, it)]
    length = 0
    for name in [package.main, *later]:
        part = Part(package, name)
        unread += _unread(part, package, name)
        for piece in part.pieces:
            own = [piece if name == package.main else piece._replace(place=None)]
            if piece.anchor and piece.anchor[0] == "altChunk":
                embedded = _embedded(package.related(name, piece.anchor[1]), is_embedded)
                unread.append(embedded.get(UNREADABLE, ""))
                own = list(_as_pieces(embedded))
            pieces += own
            if (length := length + sum(len(it.text) for it in own)) > limits.DOCUMENT_CHARACTERS:
                raise InputError(f"the text is over the limit of {limits.DOCUMENT_CHARACTERS:,}.")

    runs, anchors, offset = [], defaultdict(list), 0
    for text, _, place, anchor in pieces:
        if place:
            runs.append(Run(place[0], place[1], offset, place[2]))
        elif anchor:
            anchors[anchor[1]].append(offset)
        offset += len(text)
    record = coloured(piece[:2] for piece in pieces if piece.text)
    record["text"] = record["text"].rstrip()
    record["rationales"] += _comments(package, anchors, record["text"])
    return Body(with_unread(record, unread), package.main, runs)


def _comments(package: Package, anchors: dict[str, list[int]], text: str) -> Iterator[Record]:
    """Yield each comment, with the words between its first and its last anchor."""
    comments: dict[str, list[str]] = {}
    own: list[str] = []
    for piece in Part(package, _COMMENTS).pieces if anchors and _COMMENTS in package.names else ():
        own = comments.setdefault(piece.anchor[1], []) if piece.anchor else own
        own.append(piece.text)
    for id, offsets in anchors.items():
        start, end = min(offsets[0], len(text)), min(offsets[:2][-1], len(text))
        while start < end and text[start].isspace():
            start += 1
        while start < end and text[end - 1].isspace():
            end -= 1
        comment = "".join(comments.get(id, ())).strip().replace("\n", "; ")
        yield {"start": start, "end": max(start, end), "comment": comment}


def _unread(part: Part, package: Package, name: str) -> Iterator[str]:
    def load(id: str) -> Any:
        found = package.related(name, id)
        return found and pictures.opened(found[1])

    is_all = name == package.main and not any(each.text.strip() for each in part.pieces)
    shown = set(part.pictures)
    if any(is_all or pictures.may_hold_text(share, partial(load, id)) for share, id in shown):
        yield pictures.UNREAD
    for program in dict.fromkeys(part.objects):
        yield f"an object that is embedded in it ({program}) was not read. Save that as a file."


def _embedded(found: tuple[str, bytes] | None, is_nested: bool) -> Record:
    """Read a web page, a text or another Word file that stands in the body, as Word does."""
    name, content = found or ("", b"")
    try:
        if name.lower().endswith((".mht", ".mhtml")):
            return mail.read_web_archive(content, name)
        if name.lower().endswith(".txt"):
            return {"text": "\n".join(decoded(content).splitlines()), "rationales": []}
        if content.startswith(b"PK\x03\x04") and not is_nested:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(each.file_size for each in archive.infolist()) <= limits.WHOLE_FILE_BYTES:
                    return read_body(archive, is_embedded=True).record
        if name.lower().endswith((".html", ".htm", ".xhtml")) or html.is_markup(content[:200]):
            return html.read_body(decoded(content), name)
    except (InputError, *DAMAGE):
        pass
    cause = "a part that another program put into it was not read. Open it in Word and save it."
    return {"text": "", "rationales": [], UNREADABLE: cause}


def _as_pieces(record: Record) -> Iterator[Piece]:
    text, done = record["text"], 0
    for mark in (each for each in record["rationales"] if "colour" in each):
        yield Piece(text[done : mark["start"]])
        yield Piece(text[mark["start"] : (done := mark["end"])], mark["colour"])
    yield Piece(f"{text[done:]}\n" if text else "")
