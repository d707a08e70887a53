"""doccano's JSONL exports."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.highlights import UTF16, Claim, in_code_points
from marklearn.corpus.readers.parsing.shapes import (
    Located,
    Record,
    member,
    objects,
    one_or_many,
    with_extras,
    without,
)
from marklearn.corpus.readers.parsing.source import ReadOptions, Source

# Which of these hold classes and which hold spans depends on the project's type and the version.
_ANNOTATIONS = ("label", "labels", "cats", "entities")


def recognises(source: Source) -> bool:
    return any(
        isinstance(record.get("Comments"), list)
        or (isinstance(record.get("cats"), list) and "entities" in record)
        or ("data" in record and "text" not in record and isinstance(record.get("label"), list))
        or any(map(_claim, _annotations(record)))
        or _is_old(record)
        for record in source.sample
    )


def read(source: Source) -> Iterator[Located]:
    return source.each(lambda record: [_record(each, source.options) for each in _by_user(record)])


def _is_old(record: Record) -> bool:
    """Tell whether a record is from before version 1.3, which listed all users' annotations."""
    return "annotation_approver" in record and isinstance(record.get("annotations"), list)


def _by_user(record: Record) -> list[Record]:
    """Return an old record as one of today's for each user. Its labels are numbers."""
    if not _is_old(record):
        return [record]
    users = defaultdict(list)
    for item in objects(record, "annotations"):
        users[str(item.get("user", ""))].append(item if _claim(item) else item.get("label"))
    rest = without(record, "annotations", "annotation_approver")
    return [rest | {"labels": items, "annotator": user} for user, items in users.items()] or [rest]


def _record(record: Record, options: ReadOptions) -> Record:
    # Versions 1.3 to 1.5 call the text "data".
    text_key = columns.named("text", record, options) or ("text" if "text" in record else "data")
    if text_key not in record:
        raise columns.no_text(record)
    text, items = member(record, text_key, str), _annotations(record)
    id_key, label_key = options.id_column or "id", columns.named("label", record, options)
    classes = [item for item in items if not _claim(item)]
    fields = {
        "id": record.get(id_key),
        "text": text,
        "label": record[label_key] if label_key else one_or_many(classes),
        "rationales": in_code_points(text, list(filter(None, map(_claim, items))), usual=UTF16),
    }
    used = (*_ANNOTATIONS, "Comments", "relations", id_key, text_key, label_key)
    return with_extras(fields, without(record, *used))


def _annotations(record: Record) -> list[Any]:
    values = [record[key] for key in _ANNOTATIONS if record.get(key) is not None]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _claim(item: Any) -> Claim | None:
    if isinstance(item, dict) and "start_offset" in item:
        return Claim(item["start_offset"], item.get("end_offset"), item.get("label"))
    return Claim(*item) if isinstance(item, list) and len(item) == 3 else None
