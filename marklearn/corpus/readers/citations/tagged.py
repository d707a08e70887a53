"""RIS and PubMed's MEDLINE, which both write a record as lines that begin with a tag.

rispy is not used: it knows no MEDLINE, and silently drops repeated tags and an unfinished record.
"""

import re
from collections.abc import Iterator

from marklearn.corpus.readers.citations import LISTED_TAGS, Field, bare_doi
from marklearn.corpus.readers.citations.fields import (
    TAGS,
    Citation,
    as_records,
    check_length,
    retagged,
)
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source

# Some services put a few lines of their own before the first record, and some put TY last.
_RIS_START = re.compile(r'(?:[^"\n]*\n){0,12}?(TY {1,2}- ?[A-Za-z]* *\n|[A-Z][A-Z0-9]  - )')
_LONGEST_FIRST_RECORD = 200_000
_MEDLINE_START = re.compile(r"\s*PMID- ?\d")
_OPENING = re.compile(r"(TY {1,2}|PMID)-")
_LINES = {
    "TY  ": re.compile(r"([A-Z][A-Z0-9])  -(.*)"),
    "TY ": re.compile(r"([A-Z][A-Z0-9]) {1,2}-(.*)"),
    "PMID": re.compile(r"(?=.{4}-)([A-Z][A-Z0-9]+) *-(.*)"),
}
# A tag as it comes back from a web page or a word processor.
_RETYPED, _PLAIN = re.compile(r"[A-Z0-9]{2,4}\s*[-–—]"), str.maketrans("\xa0–—", " --")
# Tagged lines with none of these are a service's remarks between records.
_OF_A_RECORD = {"TY", "PMID", *TAGS["title"], *TAGS["abstract"], *TAGS["authors"]}
_FROM_MEDLINE = {
    **{"PMID": "AN", "TI": "TI", "BTI": "BT", "AB": "AB", "OAB": "N2", "FAU": "AU", "CN": "AU"},
    **{"AD": "AD", "DP": "DA", "JT": "T2", "TA": "J2", "VI": "VL", "IP": "IS", "PG": "SP"},
    **{"IS": "SN", "LA": "LA", "PT": "M3", "MH": "KW", "OT": "KW", "PMC": "C2", "PB": "PB"},
    **{"year": "PY", "doi": "DO"},
}


def is_ris(source: Source) -> bool:
    if source.suffix == ".ris":
        return not is_medline(source)
    if not (start := _RIS_START.match(source.head())):
        return False
    return start[1].startswith("TY") or "\nER  -" in source.head(_LONGEST_FIRST_RECORD)


def is_medline(source: Source) -> bool:
    return source.suffix == ".nbib" or bool(_MEDLINE_START.match(source.head()))


def read(source: Source) -> Iterator[Located]:
    citations = (
        (place, _as_ris(fields) if fields[0][0] == "PMID" else fields)
        for place, fields in _citations(source)
    )
    return as_records(citations, source, "AN" if _MEDLINE_START.match(source.head()) else "ID")


def _citations(source: Source) -> Iterator[Citation]:
    """Yield the records. One runs to its ER, or else to the second TY or PMID."""
    fields: list[tuple[str, list[str]]] = []
    tags: set[str] = set()
    place, size, pattern, previous = "", 0, _LINES["TY "], ""

    def finished() -> list[Citation]:
        record = [(tag, "".join(lines).strip()) for tag, lines in fields]
        is_record = not tags.isdisjoint(_OF_A_RECORD)
        fields.clear()
        tags.clear()
        return [(place, record)] if is_record else []

    for number, line in enumerate(source.lines(), start=1):
        line = line.replace("\ufeff", "").rstrip()
        if _RETYPED.match(line):
            line = line[:6].translate(_PLAIN) + line[6:]
        if (match := pattern.match(line)) and match[1] == "ER":
            yield from finished()
            # Where two files were joined, the next record may open on this very line.
            line = match[2].strip()
        if opening := _OPENING.match(line):
            follows_remarks = not previous and tags.isdisjoint(_OF_A_RECORD)
            if follows_remarks or opening[1] == "PMID" or tags & {"TY", "PMID"}:
                yield from finished()
            pattern = _LINES[opening[1]]
        if match := pattern.match(line):
            place, size = (place, size) if fields else (f"line {number}", 0)
            fields.append((match[1], [match[2].strip()]))
            tags.add(match[1])
        elif fields:
            # In a list an indented line goes on with the value, and another line is the next.
            is_wrapped = fields[-1][0] in LISTED_TAGS and line[:1].isspace()
            fields[-1][1].append((" " if is_wrapped else "\n") + line.strip())
        check_length((size := size + len(line) + 1) if fields else 0, place, source)
        previous = line
    if tags & _OF_A_RECORD and "PMID" not in tags:
        source.note("cut", f"warning: the record at {place} has no ER. Is the file cut off?")
    yield from finished()


def _as_ris(medline: list[Field]) -> list[Field]:
    medline = [(tag, " ".join(value.split())) for tag, value in medline]
    given = dict(medline)
    tags = _FROM_MEDLINE if "FAU" in given else _FROM_MEDLINE | {"AU": "AU"}
    dois = (bare_doi(it) for tag, it in medline if tag in ("LID", "AID") and it.endswith("[doi]"))
    medline += [("year", given.get("DP", "")[:4]), ("doi", next(dois, ""))]
    ris_type = "JOUR" if "BTI" not in given else "CHAP" if "TI" in given else "BOOK"
    return retagged(ris_type, medline, tags)
