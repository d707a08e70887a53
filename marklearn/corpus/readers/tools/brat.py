"""brat's standoff files: a text, and beside it an .ann file of the same name."""

import codecs
import re
from collections.abc import Iterator

from marklearn.corpus.readers.parsing.highlights import CODE_POINTS, Claim, in_code_points
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError, error_context

_OFFSETS = r"\d{1,9} \d{1,9}"
_TEXT_BOUND = re.compile(rf"T\S*\s+(\S+) ({_OFFSETS}(?:;{_OFFSETS})*)(?:\s(.*))?", re.DOTALL)


def recognises(source: Source) -> bool:
    return source.content is None and source.path.with_suffix(".ann").is_file()


def read(source: Source) -> Iterator[Located]:
    text = source.text(newline="")
    standoff = Source(source.path.with_suffix(".ann"), source.options)
    rationales = []
    for number, line in enumerate(standoff.lines() if recognises(source) else [], start=1):
        # Relations, events, attributes and notes begin with other letters.
        if line.startswith("T"):
            with error_context(f"{standoff.path}, line {number}"):
                claims = _claims(line.rstrip("\r\n"))
                if source.start.startswith(codecs.BOM_UTF8):
                    claims = [_without_byte_order_mark(claim, text) for claim in claims]
                rationales += in_code_points(text, claims, usual=CODE_POINTS)
    yield str(source.path), {"text": text, "rationales": rationales}


def _claims(line: str) -> list[Claim]:
    """Return a claim for each fragment of a span. The line quotes them with spaces between."""
    if not (match := _TEXT_BOUND.fullmatch(line)):
        raise InputError('expected a line such as "T1<tab>Rationale 6 19<tab>charged twice".')
    label, fragments, quoted = match[1], match[2].split(";"), match[3] or ""
    claims = []
    for fragment in fragments:
        start, end = map(int, fragment.split())
        length = end - start if len(fragments) > 1 else len(quoted)
        claims.append(Claim(start, end, label, quoted[:length]))
        quoted = quoted[length + 1 :]
    return claims


def _without_byte_order_mark(claim: Claim, text: str) -> Claim:
    """Shift a claim back by one where brat counted the byte order mark as a character."""
    earlier = claim._replace(start=max(claim.start - 1, 0), end=claim.end - 1)
    return earlier if text[earlier.start : earlier.end] == claim.quoted else claim
