"""Our own records: one JSON object a line, or an array of them."""

from collections.abc import Iterator

from marklearn.corpus.readers.parsing import cells, columns
from marklearn.corpus.readers.parsing.joining import join_keys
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
    names = _key_names(source)
    with error_context(source.path):
        texts = columns.joined_texts(names, source)
        roles = [
            role for role in columns.SYNONYMS if columns.flag(role, source.options) is not None
        ]
        keys = {role: columns.named(role, names, source.options) for role in roles}
    if texts:
        keys["text"] = columns.main_column(texts)
    is_joined = len(texts) > 1 or (texts and not source.options.text_columns)
    # Among records that have a text, one without is an empty document to `predict`.
    may_lack_text = source.options.only_text and any(map(_has_text, source.sample))

    def convert(record: Record) -> list[Record]:
        if not record:
            return []
        if keys:
            fields = {role: None if key is None else record.get(key) for role, key in keys.items()}
            record = with_extras(fields, without(record, *keys.values()))
        if not _has_text(record) and not may_lack_text:
            raise columns.no_text(record)
        # spaCy keeps the labels there, each with a 0 or a 1.
        if isinstance(record.get("cats"), dict) and not source.options.only_text:
            record = _with_cats(record)
        if "text" in record:
            record["text"] = cells.as_text(record["text"], source)
        if "rationales" in record and not source.options.only_text:
            record["rationales"] = cells.as_rationales(record["rationales"], source)
        record |= {name: cells.as_shown(record[name], source) for name in texts if name in record}
        return [join_keys(record, texts, keys["text"] or "") if is_joined else record]

    return source.each(convert)


def _has_text(record: Record) -> bool:
    return any(key.strip().lower() == "text" for key in record)


def _with_cats(record: Record) -> Record:
    labels = cells.flagged(record["cats"])
    if columns.first_named(["label"], record) or not isinstance(labels, list):
        return record
    # With one category, a 0 names the other class.
    if len(record["cats"]) == 1:
        labels = labels or [f"not {name}" for name in record["cats"]]
    return without(record, "cats") | {"label": labels}


def _key_names(source: Source) -> dict[str, None]:
    """Return the records' keys. Each may leave some out, so a flag is checked against all."""
    if any(columns.flag(role, source.options) for role in columns.SYNONYMS):
        return dict.fromkeys(key for _, key in source.each(iter))
    return dict.fromkeys(key for record in source.sample for key in record)
