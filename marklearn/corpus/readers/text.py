"""Text files: plain, with [[marks]], or with Zaidan, Eisner and Piatko's <POS> and <NEG> tags."""

import re
from collections.abc import Iterator

from marklearn.corpus.readers.parsing.highlights import Piece, bracketed, joined
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

_TAG = re.compile(r"</?(?:POS|NEG)>")
# A tag is a token of its own, so it takes one space with it.
_TAGGED = re.compile(rf"<(POS|NEG)> ?((?:(?!{_TAG.pattern}).)*?) ?</\1>", re.DOTALL)


def read(source: Source) -> Iterator[Located]:
    yield str(source.path), bracketed(source.text().rstrip())


def read_lines(source: Source) -> Iterator[Located]:
    for number, line in enumerate(source.lines(), start=1):
        if line.strip():
            yield f"{source.path}, line {number}", bracketed(line.rstrip())


def has_tags(source: Source) -> bool:
    return bool(re.search(r"</(POS|NEG)>", source.text()))


def read_tagged(source: Source) -> Iterator[Located]:
    yield str(source.path), joined(_tagged_pieces(source.text().rstrip(), source))


def _tagged_pieces(text: str, source: Source) -> Iterator[Piece]:
    done = 0
    for match in [*_TAGGED.finditer(text), None]:
        plain_end = match.start() if match else len(text)
        if stray := _TAG.search(text, done, plain_end):
            line = text.count("\n", 0, stray.start()) + 1
            raise InputError(
                f"{source.path}, line {line}: the tag {stray[0]} has no partner. "
                "Put each rationale between <POS> and </POS>, or <NEG> and </NEG>."
            )
        yield text[done:plain_end], False
        if match:
            yield match[2], match[1].lower()
            done = match.end()
