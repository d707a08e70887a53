"""RIS and PubMed's MEDLINE, which both write a record as lines that begin with a tag.

rispy is not used: it knows no MEDLINE, and silently drops repeated tags and an unfinished record.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from marklearn.corpus import limits
from marklearn.corpus.readers.citations import RIS_KEY, Field, bare_doi
from marklearn.corpus.readers.parsing.joining import join_parts
from marklearn.corpus.readers.parsing.shapes import Located, Record
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

# Some services put a few lines of their own before the first record.
_RIS_START = re.compile(r'(?:[^"\n]*\n){0,12}?TY {1,2}- ?[A-Za-z]* *\n')
_MEDLINE_START = re.compile(r"\s*PMID- ?\d")
_OPENING = re.compile(r"(TY {1,2}|PMID)-")
_LINES = {
    "TY  ": re.compile(r"([A-Z][A-Z0-9])  -(.*)"),
    "TY ": re.compile(r"([A-Z][A-Z0-9]) {1,2}-(.*)"),
    "PMID": re.compile(r"(?=.{4}-)([A-Z][A-Z0-9]+) *-(.*)"),
}
# A tag as it comes back from a web page or a word processor.
_RETYPED, _PLAIN = re.compile(r"[A-Z0-9]{2,4}\s*[-–—]"), str.maketrans("\xa0–—", " --")
_TAGS = {
    "title": ("TI", "T1", "CT", "BT", "ST"),
    "abstract": ("AB", "N2"),
    "authors": ("AU", "A1"),
    "year": ("PY", "Y1", "DA"),
    "journal": ("T2", "JF", "JO", "JA", "J2"),
    "doi": ("DO", "DI"),
}
_FROM_MEDLINE = {
    **{"PMID": "AN", "TI": "TI", "BTI": "BT", "AB": "AB", "OAB": "N2", "FAU": "AU", "CN": "AU"},
    **{"AD": "AD", "DP": "DA", "JT": "T2", "TA": "J2", "VI": "VL", "IP": "IS", "PG": "SP"},
    **{"IS": "SN", "LA": "LA", "PT": "M3", "MH": "KW", "OT": "KW", "PMC": "C2", "PB": "PB"},
}


def is_ris(source: Source) -> bool:
    named = source.suffix == ".ris" and not is_medline(source)
    return named or bool(_RIS_START.match(source.head()))


def is_medline(source: Source) -> bool:
    return source.suffix == ".nbib" or bool(_MEDLINE_START.match(source.head()))


def read(source: Source) -> Iterator[Located]:
    ids = set()
    for line, fields in _records(source):
        is_pubmed = fields[0][0] == "PMID"
        record = _record(_as_ris(fields) if is_pubmed else fields, source)
        id = record["id"] or (fields[0][1] if is_pubmed else None) or record.get("doi")
        # A file that was joined from several exports may have an id twice.
        yield f"{source.path}, line {line}", record | {"id": None if id in ids else id}
        ids.add(id)


def _records(source: Source) -> Iterator[tuple[int, list[Field]]]:
    """Yield each record's first line and fields. An untagged line continues the field above it."""
    fields: list[tuple[str, list[str]]] = []
    first, size, pattern = 0, 0, _LINES["TY  "]

    def finished() -> list[tuple[int, list[Field]]]:
        record = [(tag, "\n".join(lines).strip()) for tag, lines in fields]
        fields.clear()
        return [(first, record)] if record else []

    for number, line in enumerate(source.lines(), start=1):
        line = line.replace("\ufeff", "").rstrip()
        if _RETYPED.match(line):
            line = line[:6].translate(_PLAIN) + line[6:]
        if (match := pattern.match(line)) and match[1] == "ER":
            yield from finished()
            # Where two files were joined, the next record may open on this very line.
            line = match[2].strip()
        if opening := _OPENING.match(line):
            yield from finished()
            pattern = _LINES[opening[1]]
        if match := pattern.match(line):
            first, size = (first, size) if fields else (number, 0)
            fields.append((match[1], [match[2].strip()]))
        elif fields:
            fields[-1][1].append(line.strip())
        if fields and (size := size + len(line) + 1) > limits.DOCUMENT_CHARACTERS:
            raise InputError(
                f"{source.path}, line {first}: the record is longer than the limit of "
                f"{limits.DOCUMENT_CHARACTERS:,} characters. Export it with fewer fields."
            )
    if fields and fields[0][0] != "PMID":
        source.note("cut", f"warning: the record at line {first} has no ER. Is the file cut off?")
    yield from finished()


def _as_ris(medline: list[Field]) -> list[Field]:
    """Give MEDLINE's fields the tags of RIS. Those that it has none for go into one note."""
    given = dict(medline)
    tags = _FROM_MEDLINE if "FAU" in given else _FROM_MEDLINE | {"AU": "AU"}
    medline = [(tag, " ".join(value.split())) for tag, value in medline]
    fields = [("TY", "BOOK" if "BTI" in given else "JOUR")]
    fields += [(tags[tag], value) for tag, value in medline if tag in tags]
    dois = (bare_doi(it) for tag, it in medline if tag in ("LID", "AID") and it.endswith("[doi]"))
    fields += [("PY", given.get("DP", "")[:4]), ("DO", next(dois, ""))]
    fields.append(("N1", "\n".join(f"{tag}: {it}" for tag, it in medline if tag not in tags)))
    return [(tag, value) for tag, value in fields if value]


def _record(fields: list[Field], source: Source) -> Record:
    by_tag: dict[str | None, list[str]] = defaultdict(list)
    for tag, value in fields:
        by_tag[tag] += [value] if value else []

    def values(*tags: str | None) -> list[str]:
        """Return the values under the first of these tags that has any."""
        return [" ".join(it.split()) for it in next(filter(None, map(by_tag.get, tags)), [])]

    found = {key: values(*tags) for key, tags in _TAGS.items()}
    first = {key: each[0] if each else "" for key, each in found.items()}
    year = re.search(r"\d{4}", first["year"])
    described = first | {
        "authors": "; ".join(found["authors"]),
        "year": year and year[0],
        "doi": bare_doi(first["doi"]),
        "abstract": None,
    }
    parts = [{"text": first["title"]}, {"text": " ".join(found["abstract"])}]
    options = source.options
    return {
        "id": next(iter(values(options.id_column or "ID")), None),
        "label": next(iter(values(options.label_column)), None),
        **join_parts(parts, has_title=True),
        **{key: value for key, value in described.items() if value},
        RIS_KEY: [list(field) for field in fields],
    }
