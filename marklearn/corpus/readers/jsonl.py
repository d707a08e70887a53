"""Our own records: one JSON object a line, or an array of them."""

from collections.abc import Iterator

from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.shapes import Located, Record, with_extras, without
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import error_context


def is_ours(source: Source) -> bool:
    """Tell whether the records have a key that only marklearn's own format uses."""
    if any("record_version" in record for record in source.sample):
        return True
    # In Label Studio's flat export, "rationales" can be the name of the highlighter.
    return any("rationales" in it and "annotation_id" not in it for it in source.sample)


def recognises(source: Source) -> bool:
    return source.is_json or source.suffix in (".json", ".jsonl", ".ndjson")


def read(source: Source) -> Iterator[Located]:
    keys = _flagged_keys(source)
    # Among records that have a text, one without is an empty document to `predict`.
    may_lack_text = source.options.only_text and any(map(_has_text, source.sample))

    def renamed(record: Record) -> list[Record]:
        if not record:
            return []
        fields = {role: record.get(key) for role, key in keys.items()}
        result = with_extras(fields, without(record, *keys.values())) if keys else record
        if not _has_text(result) and not may_lack_text:
            raise columns.no_text(record)
        return [result]

    return source.each(renamed)


def _has_text(record: Record) -> bool:
    return any(key.strip().lower() == "text" for key in record)


def _flagged_keys(source: Source) -> dict[str, str]:
    """Return the keys that the column flags name. Records may each leave some keys out."""
    roles = [role for role in columns.SYNONYMS if columns.flag(role, source.options)]
    if not roles:
        return {}
    names = dict.fromkeys(key for _, key in source.each(iter))
    with error_context(source.path):
        return {role: key for role in roles if (key := columns.named(role, names, source.options))}
