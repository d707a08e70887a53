"""Label Studio's JSON-MIN and CSV exports: one flat row for each annotation."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from marklearn.corpus.readers import delimited
from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.offsets import CODE_POINTS, Claim, in_code_points
from marklearn.corpus.readers.parsing.shapes import (
    Located,
    Record,
    holds_spans,
    member,
    objects,
    one_or_many,
    with_extras,
    without,
)
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import at

# Every region needs a label in Label Studio. This one stands for none.
HIGHLIGHTER = "Rationale"
_SIGNATURE = {"annotation_id", "annotator"}
_BOOKKEEPING = (*_SIGNATURE, "created_at", "updated_at", "lead_time", "agreement")
_OWN_NAMES = {columns.plain(name): name for name in ("id", *_BOOKKEEPING)}


def recognises(source: Source) -> bool:
    if source.is_json:
        return any(row.keys() >= _SIGNATURE for row in source.sample)
    return set(map(_respelt, delimited.sniff(source).header)) >= {*_SIGNATURE, "lead_time"}


def read(source: Source) -> Iterator[Located]:
    names: dict[str, None] = {}
    highlighters, questions = set(), set()
    for _, row in _rows(source):
        names |= dict.fromkeys(without(row, *_BOOKKEEPING))
        highlighters |= {name for name, value in row.items() if holds_spans(value)}
        questions |= {name for name, value in row.items() if _is_choices(value)}
    plain = [name for name in names if name not in highlighters]
    with at(source.path):
        id_key = columns.named("id", plain, source.options) or "id"
        if only_this := columns.named("rationales", names, source.options):
            highlighters = {only_this}
        text_key = columns.only("text", columns.candidates("text", plain, source.options))
        if text_key is None:
            raise columns.no_text(plain)
        # One choice is a bare string, which nothing tells from a field of the imported data.
        found = columns.candidates("label", plain, source.options) or sorted(questions)
        label_key = columns.only("label", found)
    if label_key is None and (others := [it for it in plain if it not in (id_key, text_key)]):
        source.note("label", f"no label is read: {columns.ambiguity('label', others)}")

    for origin, row in _rows(source):
        with at(origin):
            text, label = member(row, text_key, str), row.get(label_key or "")
            regions = [region for name in sorted(highlighters) for region in objects(row, name)]
            if isinstance(label, dict):
                label = one_or_many(member(label, "choices", list))
            fields = {
                "id": row.get(id_key),
                "text": text,
                "label": label,
                "rationales": rationales(text, regions),
                "annotator": user(row.get("annotator")),
            }
        used = (*_BOOKKEEPING, *highlighters, id_key, text_key, label_key)
        yield origin, with_extras(fields, without(row, *used))


def rationales(text: str, regions: Iterable[Record]) -> list[Record]:
    claims = [
        Claim(it["start"], it.get("end"), None if label == HIGHLIGHTER else label, it.get("text"))
        for it in regions
        # A choice or a comment on a region repeats its offsets.
        if "start" in it and "choices" not in it and not isinstance(it.get("text"), list)
        for label in member(it, "labels", list) or [None]
    ]
    return in_code_points(text, claims, usual=CODE_POINTS)


def user(value: Any) -> Any:
    return value.get("email") or value.get("id") if isinstance(value, dict) else value


def _is_choices(value: Any) -> bool:
    return isinstance(value, dict) and "choices" in value


def _rows(source: Source) -> Iterator[Located]:
    if source.is_json:
        return source.each(lambda row: [row])
    return (
        (origin, {_respelt(name): _decoded(cell) for name, cell in row.items()})
        for origin, row in delimited.open_table(source).rows()
    )


def _respelt(name: str) -> str:
    """Label Studio's own name for a column whose header was tidied in a spreadsheet."""
    return _OWN_NAMES.get(columns.plain(name), name)


def _decoded(cell: str | None) -> Any:
    """The CSV export writes regions and multiple choices as JSON."""
    if cell and cell.startswith(("[{", '{"')):
        with suppress(ValueError, RecursionError):
            if holds_spans(value := json.loads(cell)) or _is_choices(value):
                return value
    return cell or None
