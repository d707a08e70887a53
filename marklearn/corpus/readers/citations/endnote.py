"""EndNote's two exports: XML, and the tagged text of .enw files."""

import re
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import TextIO
from xml.etree.ElementTree import Element, ParseError

from marklearn.corpus.readers.citations import Field, ris_type
from marklearn.corpus.readers.citations.fields import Citation, as_records, retagged
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

_XML_START = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?(<xml[^>]*>\s*<records[\s/>]"
    r"|<records>\s*<record>\s*<(database|source-app|rec-number|ref-type|contributors|titles)\b)",
    re.IGNORECASE,
)
# Each tag of RIS, with its letter in a tagged file and its element in XML.
_FIELDS = [
    *[("AU", "A", "authors/author"), ("A2", "E", "secondary-authors/author")],
    *[("TI", "T", "titles/title"), ("T2", "J", "titles/secondary-title"), ("T2", "B", "")],
    *[("JF", "", "periodical/full-title"), ("J2", "O", "titles/alt-title")],
    *[("AB", "X", "abstract"), ("PY", "D", "dates/year"), ("DA", "8", "pub-dates/date")],
    *[("VL", "V", "volume"), ("IS", "N", "number"), ("SP", "P", "pages"), ("SN", "@", "isbn")],
    *[("DO", "R", "electronic-resource-num"), ("AN", "M", "accession-num")],
    *[("KW", "K", "keywords/keyword"), ("UR", "U", "related-urls/url")],
    *[("UR", "", "web-urls/url"), ("L1", ">", "pdf-urls/url"), ("N1", "Z", "notes")],
    *[("RN", "<", "research-notes"), ("LB", "F", "label"), ("LA", "G", "language")],
    *[("PB", "I", "publisher"), ("CY", "C", "pub-location"), ("AD", "+", "auth-address")],
    *[("M3", "9", "work-type"), ("DB", "~", "remote-database-name"), ("ID", "", "rec-number")],
]
_BY_LETTER = {f"%{letter}": tag for tag, letter, _ in _FIELDS if letter}
_BY_ELEMENT = {path: tag for tag, _, path in _FIELDS if path}
_OF_THE_LIBRARY = ("database", "source-app", "foreign-keys", "ref-type")
# EndNote writes these as it finds them, though XML forbids them.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def is_xml(source: Source) -> bool:
    return bool(_XML_START.match(source.head()))


def is_tagged(source: Source) -> bool:
    return bool(re.match(r"\s*%0\s[A-Z].*\s+%\S\s", source.head()))


def read_xml(source: Source) -> Iterator[Located]:
    return as_records(_xml_citations(source), source)


def read_tagged(source: Source) -> Iterator[Located]:
    citations = (
        (place, retagged(ris_type(fields[0][1]) or "GEN", fields[1:], _BY_LETTER))
        for place, fields in _tagged_citations(source)
    )
    return as_records(citations, source)


def _xml_citations(source: Source) -> Iterator[Citation]:
    from defusedxml.ElementTree import iterparse

    number = 0
    try:
        with source.open() as file:
            for _, element in iterparse(SimpleNamespace(read=partial(_printable, file))):
                if element.tag == "record":
                    number += 1
                    named = element.find("ref-type")
                    kind = (
                        "JOUR" if named is None else ris_type(named.get("name", named.text or ""))
                    )
                    fields = [it for child in element for it in _leaves(child, child.tag)]
                    yield f"record {number}", retagged(kind or "GEN", fields, _BY_ELEMENT)
                    element.clear()
                elif element.tag == "RECORD":
                    raise InputError(f"{source.path}: it is XML of EndNote 7. Export it as RIS.")
    # defusedxml refuses an entity's definition with a ValueError.
    except (ParseError, ValueError, RecursionError) as error:
        raise InputError(
            f"{source.path}, record {number + 1}: the XML is broken or cut off ({error}). "
            "Export it again, as XML or RIS."
        ) from None


def _printable(file: TextIO, size: int) -> str:
    return _CONTROLS.sub(" ", file.read(size))


def _leaves(element: Element, name: str) -> Iterator[Field]:
    """Yield the text of each innermost field, named with its parent, as "titles/title"."""
    if name in _BY_ELEMENT or all(child.tag == "style" for child in element):
        if name not in _OF_THE_LIBRARY:
            yield name, "".join(element.itertext()).strip()
    elif name not in _OF_THE_LIBRARY:
        for child in element:
            yield from _leaves(child, f"{element.tag}/{child.tag}")


def _tagged_citations(source: Source) -> Iterator[Citation]:
    fields: list[tuple[str, list[str]]] = []
    place = ""
    for number, line in enumerate([*source.lines(), "%0"], start=1):
        tag, _, value = (line := " ".join(line.replace("\ufeff", "").split())).partition(" ")
        if tag == "%0":
            if fields:
                yield place, [(name, "\n".join(lines).strip()) for name, lines in fields]
            place, fields = f"line {number}", [(tag, [value])]
        elif fields and len(tag) == 2 and tag[0] == "%":
            fields.append((tag, [value]))
        elif fields:
            fields[-1][1].append(line)
