"""The plain text and tab-delimited files of Web of Science."""

import re
from collections.abc import Iterator

from marklearn.corpus.readers.citations import Field, ris_type
from marklearn.corpus.readers.citations.fields import Citation, as_records, retagged
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source

_START = re.compile(
    r"[\s\ufeff]*(FN\s.*\s+VR\s\d|(FN\s.*\s+)?PT\s[A-Z] *\n+(AU|AF|BA|BE|CA|GP|TI)\s)"
)
_HEADER = re.compile(r"\ufeff?PT\tAU(\t\w\w)+\s*\n")
_LINE = re.compile(r"([A-Z][A-Z0-9])(?:\s(.*))?")
_TAGS = {
    **{"AF": "AU", "CA": "AU", "BE": "A2", "TI": "TI", "SO": "T2", "JI": "J2", "AB": "AB"},
    **{"PY": "PY", "VL": "VL", "IS": "IS", "BP": "SP", "EP": "EP", "DI": "DO", "UT": "AN"},
    **{"DE": "KW", "ID": "KW", "SN": "SN", "EI": "SN", "BN": "SN", "LA": "LA", "PU": "PB"},
    **{"C1": "AD", "DT": "M3"},
}
_AUTHORS = ("AU", "AF", "CA", "BE")
_ONE_A_LINE = (*_AUTHORS, "C1", "CR")
_TYPES = {"B": "BOOK", "C": "CPAPER", "P": "PAT"}


def recognises(source: Source) -> bool:
    return bool(_START.match(head := source.head()) or _HEADER.match(head))


def read(source: Source) -> Iterator[Located]:
    citations = _rows(source) if _HEADER.match(source.head()) else _citations(source)
    return as_records(citations, source, id_tag="AN")


def _rows(source: Source) -> Iterator[Citation]:
    """Yield the rows. No cell is quoted, so a reader of tables would misread a title in quotes."""
    tags: list[str] = []
    for number, line in enumerate(source.lines(), start=1):
        if _HEADER.match(line):
            tags = line.replace("\ufeff", "").split()
        elif line.strip():
            cells = zip(tags, line.rstrip("\r\n").split("\t"), strict=False)
            fields = [(tag, it.split("; ") if tag in _AUTHORS else [it]) for tag, it in cells if it]
            yield f"row {number}", _as_ris(fields)


def _citations(source: Source) -> Iterator[Citation]:
    fields: list[tuple[str, list[str]]] = []
    place = ""
    for number, line in enumerate(source.lines(), start=1):
        # Where two files were joined, the second may begin on the first one's last line.
        match = _LINE.fullmatch(line.rpartition("\ufeff")[2].rstrip().replace("EFFN ", "FN "))
        tag = match[1] if match else ""
        if fields and tag in ("ER", "PT"):
            yield place, _as_ris(fields)
            fields = []
        if match and tag not in ("FN", "VR", "ER", "EF"):
            place = place if fields else f"line {number}"
            fields.append((tag, [match[2] or ""]))
        elif fields and not match:
            fields[-1][1].append(line.strip())
    if fields:
        source.note("cut", f"warning: the record at {place} has no ER. Is the file cut off?")
        yield place, _as_ris(fields)


def _as_ris(fields: list[tuple[str, list[str]]]) -> list[Field]:
    values: list[Field] = []
    for tag, lines in fields:
        each = lines if tag in _ONE_A_LINE else [" ".join(lines)]
        values += [
            (tag, it.strip()) for it in (each[0].split(";") if tag in ("DE", "ID") else each)
        ]
    given = dict(values)
    kind = ris_type(given.get("DT", "")) or _TYPES.get(given.get("PT", ""), "JOUR")
    return retagged(kind, values, _TAGS if "AF" in given else _TAGS | {"AU": "AU"})
