"""A record that is only to be classified: its id and text are checked, and the rest carried."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from marklearn.corpus.record import Document
from marklearn.corpus.schema import FIELDS, check_encodable, parse_record, separate
from marklearn.errors import InputError, error_context


def parse_prediction_input(record: Mapping[str, Any], origin: str, number: int) -> Document:
    """A column named "split" or "rationales" may mean anything here, so it passes through."""
    fields, _ = separate(record)
    needed = {name: fields.get(name) for name in ("id", "text", "record_version")}
    document = parse_record(needed, origin, number)
    for name in ("label", "sentences"):
        if fields.get(name) is not None:
            with suppress(InputError):
                document = parse_record(needed | {name: fields[name]}, origin, number)
                needed[name] = fields[name]
    # Readers leave a field empty where their format has nothing for it.
    rest = {
        key: None if value != value else value
        for key, value in record.items()
        if (key.strip().lower() not in needed.keys() - {"sentences"} or _is_shadowed(key, record))
        and not (key in FIELDS and value in (None, []))
    }
    document = replace(document, extra=rest)
    with error_context(origin):
        check_encodable(document)
    return document


def _is_shadowed(key: str, record: Mapping[str, Any]) -> bool:
    """As "Text" is where "text" stands beside it."""
    return key != key.strip().lower() and key.strip().lower() in record
