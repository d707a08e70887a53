"""Citations from literature databases and reference managers, whatever they call their fields."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.joining import cell_text

# A tag of RIS and its value.
Field = tuple[str, str]
# The key under which a record from RIS or MEDLINE keeps every one of its fields.
RIS_KEY = "ris"
# The columns that the services' tables have for each tag, best first.
_COLUMNS = {
    "TI": columns.TITLES,
    "AU": ("authors", "author", "authornames", "au"),
    "PY": ("year", "publicationyear", "py"),
    "T2": ("journal", "sourcetitle", "publicationtitle", "journal/book", "so"),
    "M3": ("documenttype", "itemtype", "dt", "publicationtype", "typeofreference"),
    "DO": columns.DOIS,
    "VL": ("volume", "vl"),
    "IS": ("issue",),
    "SP": ("pagestart", "firstpage", "startpage", "pages", "bp"),
    "EP": ("pageend", "lastpage", "endpage"),
    "SN": ("issn", "isbn"),
    "UR": ("url", "link"),
    "KW": ("keywords", "authorkeywords", "indexkeywords", "keywordsplus", "manualtags"),
    "L1": ("fileattachments",),
    "N1": ("notes",),
    "PB": ("publisher",),
    "AN": ("pmid", "pubmedid", "medlinepmid"),
}
# The tags that a record may have many of.
LISTED_TAGS = frozenset(["AU", "A1", "A2", "A3", "A4", "KW", "UR", "L1", "L2", "L4", "SN", "AD"])
# The first that fits is taken, so that "Book chapter" is no book.
_TYPES = {
    "CHAP": r"chap|book ?section|incollection|inbook",
    "CPAPER": r"conference|proceedings|meeting|cpaper",
    "THES": r"thesis|dissertation",
    "RPRT": r"^(tech)?report",
    "BOOK": r"book(?! review)",
    "JOUR": r"article|journal|review",
}
# A surname alone, or initials alone.
_NO_WHOLE_NAME = re.compile(r"\S*|\w\.?( \w\.?)+|(?i:van|von|de[nlr]?|d[aio]s?|la) \S+[a-z]")
_DESCRIBED = {"title": "TI", "authors": "AU", "year": "PY", "journal": "T2", "doi": "DO"}
_DOI = re.compile(r"10\.\d{4,9}/\S+")
_DOI_IN_ADDRESS = re.compile(r"10\.\d{4,9}/[^\s?&]+")


def describe(extra: Mapping[str, Any]) -> dict[str, str]:
    """Return those of the title, authors, year, journal and DOI that a record's keys hold."""
    values = column_values(extra)
    found = {key: values.get(tag, "") for key, tag in _DESCRIBED.items()}
    found["doi"] = bare_doi(found["doi"])
    return {key: value for key, value in found.items() if value}


def column_values(extra: Mapping[str, Any]) -> dict[str, str]:
    """Return the value of the best column that is filled, for each tag that has one."""
    values: dict[str, str] = {}
    for tag, name in _tagged_columns(tuple(extra)):
        if tag not in values and (value := _text(extra[name])):
            values[tag] = value
    return values


def _text(value: Any) -> str:
    """Return a value as text. CSL JSON gives an author as an object."""
    if isinstance(value, list) and all(isinstance(it, dict) and "family" in it for it in value):
        value = [f"{it['family']}, {it.get('given', '')}".strip(", ") for it in value]
    return cell_text(value).strip()


@lru_cache
def _tagged_columns(names: tuple[str, ...]) -> list[Field]:
    by_plain = {columns.plain(name): name for name in names}
    return [(tag, by_plain[it]) for tag, each in _COLUMNS.items() for it in each if it in by_plain]


def bare_doi(value: str) -> str:
    """Return the DOI in a value, which may be its address, or "" if there is none."""
    match = (_DOI_IN_ADDRESS if "://" in value else _DOI).search(unquote(value))
    doi = match[0].rstrip(".,;") if match else ""
    # A DOI may hold brackets, but it closes only those that it opens.
    return doi[:-1] if doi.endswith(")") and "(" not in doi else doi


def doi_key(value: str) -> str:
    """Return what all spellings of a DOI have in common, or "" if the value holds none."""
    return bare_doi(value).casefold()


def ris_type(name: str) -> str:
    """Return the type of RIS for a database's name of it, or "" if that is unknown."""
    return next((kind for kind, words in _TYPES.items() if re.search(words, name.lower())), "")


def values_apart(fields: Iterable[Field]) -> list[Field]:
    """Give each keyword, address and author a field, where a field lists one on each line."""
    return [
        (tag, each.strip())
        for tag, value in fields
        for each in (re.split(r"[\r\n]+", value) if tag in LISTED_TAGS else [value])
    ]


def ris_fields(text: str, title_end: int, extra: Mapping[str, Any]) -> list[Field]:
    """Return any document as RIS fields. Keys for which RIS has no tag go into one note."""
    if isinstance(extra.get(RIS_KEY), list):
        fields = values_apart((str(tag), str(value)) for tag, value in extra[RIS_KEY])
        # Other programs take TY for the start of a record.
        kind = next((value for tag, value in fields if tag == "TY"), "") or "JOUR"
        return [("TY", kind), *(each for each in fields if each[0] != "TY")]
    rest = {key: value for key, each in extra.items() if (value := _text(each))}
    fields = [("TY", ris_type(column_values(rest).get("M3", "")) or "JOUR")]
    for tag, spellings in _COLUMNS.items():
        names = [name for it in spellings if (name := columns.first_named([it], rest))]
        values = [rest.pop(name) for name in (names if tag in ("KW", "SN", "N1") else names[:1])]
        if tag == "TI" and title_end:
            values = [text[:title_end]]
        fields += [(tag, each.strip()) for value in values for each in listed_values(tag, value)]
    fields.append(("AB", text[title_end:].strip()))
    fields.append(("N1", "\n".join(f"{key}: {value}" for key, value in rest.items())))
    return [(tag, value) for tag, value in values_apart(fields) if value]


def listed_values(tag: str, cell: str) -> list[str]:
    """Part a cell of authors, keywords or addresses. PubMed and Embase write "Yang Z, Xu J"."""
    if tag in ("UR", "L1"):
        return re.split(r";\s|;?\s+(?=\w+://)", cell)
    if tag not in LISTED_TAGS:
        return [cell]
    if ";" in cell:
        return cell.split(";")
    if tag != "AU":
        return cell.split(", ")
    has_surname_first = any(_NO_WHOLE_NAME.fullmatch(it.strip()) for it in cell.split(","))
    return re.split(" and " if has_surname_first else ",| and ", cell)
