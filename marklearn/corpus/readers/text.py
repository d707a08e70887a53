"""Text files: plain, with [[marks]], with Zaidan's <POS> and <NEG> tags, or fastText's lines."""

import re
from collections.abc import Iterator

from marklearn.corpus.readers.parsing.highlights import Piece, bracketed, joined
from marklearn.corpus.readers.parsing.shapes import Located, one_or_many
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+) ?")
_TAG = re.compile(r"</?(?:POS|NEG)>")
# A tag is a token of its own, so it takes one space with it.
_TAGGED = re.compile(rf"<(POS|NEG)> ?((?:(?!{_TAG.pattern}).)*?) ?</\1>", re.DOTALL)


def read(source: Source) -> Iterator[Located]:
    yield str(source.path), bracketed(source.text().rstrip())


def read_lines(source: Source, marks: bool = True) -> Iterator[Located]:
    for number, line in enumerate(source.lines(), start=1):
        if line.strip():
            text = line.rstrip()
            yield f"{source.path}, line {number}", bracketed(text) if marks else {"text": text}


def is_fasttext(source: Source) -> bool:
    return source.head().lstrip().startswith("__label__")


def read_fasttext(source: Source) -> Iterator[Located]:
    for origin, record in read_lines(source, marks=False):
        labels = _FASTTEXT_LABEL.findall(record["text"])
        text = _FASTTEXT_LABEL.sub("", record["text"]).strip()
        yield origin, {"text": text, "label": one_or_many(labels)}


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
