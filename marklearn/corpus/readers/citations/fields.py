"""A citation's fields, under the tags of RIS, become a record, whatever format they came in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from marklearn.corpus import limits
from marklearn.corpus.readers.citations import RIS_KEY, Field, bare_doi, values_apart
from marklearn.corpus.readers.citations.markup import without_markup
from marklearn.corpus.readers.parsing.joining import join_parts
from marklearn.corpus.readers.parsing.shapes import Located, Record
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

# A record's place in its file, such as "line 3", and its fields.
Citation = tuple[str, list[Field]]
TAGS = {
    "title": ("TI", "T1", "CT", "BT", "ST"),
    "abstract": ("AB", "N2"),
    "authors": ("AU", "A1"),
    "year": ("PY", "Y1", "DA"),
    "journal": ("T2", "JF", "JO", "JA", "J2"),
    "doi": ("DO", "DI"),
}


def as_records(
    citations: Iterable[Citation], source: Source, id_tag: str = "ID"
) -> Iterator[Located]:
    ids = set()
    for place, fields in citations:
        check_length(sum(len(value) for _, value in fields), place, source)
        record = _record(values_apart(fields), source, id_tag)
        id = record["id"] or record.get("doi")
        # A file that was joined from several exports may have an id twice.
        yield f"{source.path}, {place}", record | {"id": None if id in ids else id}
        ids.add(id)


def check_length(characters: int, place: str, source: Source) -> None:
    if characters > limits.DOCUMENT_CHARACTERS:
        raise InputError(
            f"{source.path}, {place}: the record is longer than the limit of "
            f"{limits.DOCUMENT_CHARACTERS:,} characters. Export it with fewer fields."
        )


def retagged(ris_type: str, fields: list[Field], tags: Mapping[str, str]) -> list[Field]:
    """Give another format's fields the tags of RIS. Those that it has none for go into one note."""
    fields = [(name, value) for name, value in fields if value.strip()]
    rest = "\n".join(f"{name}: {value}" for name, value in fields if name not in tags)
    tagged = [(tags[name], value) for name, value in fields if name in tags]
    return [("TY", ris_type), *tagged, *[("N1", rest)] * bool(rest)]


def _record(fields: list[Field], source: Source, id_tag: str) -> Record:
    by_tag: dict[str | None, list[str]] = defaultdict(list)
    for tag, value in fields:
        by_tag[tag] += [value] if value else []

    def values(*tags: str | None) -> list[str]:
        """Return the values under the first of these tags that has any."""
        return [*map(without_markup, next(filter(None, map(by_tag.get, tags)), []))]

    found = {key: values(*tags) for key, tags in TAGS.items()}
    first = {key: each[0] if each else "" for key, each in found.items()}
    year = re.search(r"\d{4}", first["year"])
    # Ovid adds this to the title of every paper that cites another.
    title = first["title"].removesuffix(" [References]")
    described = first | {
        "title": title,
        "authors": "; ".join(found["authors"]),
        "year": year and year[0],
        "doi": bare_doi(first["doi"]),
        "abstract": None,
    }
    parts = [{"text": title}, {"text": " ".join(filter(None, found["abstract"]))}]
    options = source.options
    return {
        "id": next(iter(values(options.id_column or id_tag)), None),
        "label": next(iter(values(options.label_column)), None),
        **join_parts(parts, has_title=True),
        **{key: value for key, value in described.items() if value},
        RIS_KEY: [list(field) for field in fields],
    }
