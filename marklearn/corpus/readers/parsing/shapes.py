"""Taking values out of a tool's export, with a message where one has another shape."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.schema import show
from marklearn.errors import InputError

Record = dict[str, Any]
# What a reader yields: a record in our format, and where it stands.
Located = tuple[str, Record]

T = TypeVar("T")
_PARTS_NAMED = 4
_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


def expect(value: Any, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise InputError(
            f"{what} is {show(value)}, where {_KINDS[kind]} belongs. "
            "Correct it, or name the file's format with --format."
        )
    return value


def member(record: Mapping[str, Any], key: str, kind: type[T]) -> T:
    """Return the value under `key`, or an empty one of its kind if it is missing or null."""
    return kind() if record.get(key) is None else expect(record[key], kind, f'"{key}"')


def objects(record: Mapping[str, Any], key: str) -> list[Record]:
    return [expect(item, dict, f'an item of "{key}"') for item in member(record, key, list)]


def holds_spans(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(it, dict) and "start" in it for it in value)


def one_or_many(labels: list[Any]) -> Any:
    """Unwrap a list of one label, as tools write lists for single-label tasks too."""
    return labels[0] if len(labels) == 1 else labels or None


def without(record: Mapping[str, Any], *keys: str | None) -> Record:
    return {key: value for key, value in record.items() if key not in keys}


def with_unread(record: Record, parts: Iterable[str]) -> Record:
    """Add to a record's `unreadable` the sentences that say which parts were not read."""
    first, *rest = [*dict.fromkeys(filter(None, [record.get(UNREADABLE), *parts]))] or [""]
    sentences = [first, *(each[0].upper() + each[1:] for each in rest[:_PARTS_NAMED])]
    sentences += [f"And {len(rest) - _PARTS_NAMED:,} more."] if rest[_PARTS_NAMED:] else []
    return record | {UNREADABLE: " ".join(sentences)} if first else record


def with_extras(fields: Record, extras: Mapping[str, Any]) -> Record:
    """Add the keys that pass through. One whose name is taken gets "input_" before it."""
    record = dict(fields)
    for key, value in extras.items():
        name = key
        while name in record or name.strip().lower() in fields:
            name = f"input_{name}"
        record[name] = value
    return record
