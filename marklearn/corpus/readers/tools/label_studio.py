"""Label Studio: reading its JSON, JSON-MIN and CSV exports, and writing pre-annotations for it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from marklearn.corpus.merge import group_versions
from marklearn.corpus.readers import delimited
from marklearn.corpus.readers.parsing import cells, columns
from marklearn.corpus.readers.parsing.highlights import CODE_POINTS, Claim, in_code_points
from marklearn.corpus.readers.parsing.shapes import (
    Located,
    Record,
    expect,
    holds_spans,
    member,
    objects,
    one_or_many,
    with_extras,
    without,
)
from marklearn.corpus.readers.parsing.source import ReadOptions, SkippedError, Source
from marklearn.corpus.record import Document
from marklearn.corpus.schema import json_line, parse_record, to_record
from marklearn.errors import InputError, error_context
from marklearn.files import atomic_text

# Every region needs a label in Label Studio. This one stands for none.
HIGHLIGHTER = "Rationale"
_SIGNATURE = {"annotation_id", "annotator"}
_BOOKKEEPING = (*_SIGNATURE, "created_at", "updated_at", "lead_time", "agreement")
_OWN_NAMES = {columns.plain(name): name for name in ("id", *_BOOKKEEPING)}


def _is_flat(source: Source) -> bool:
    if source.is_json:
        return any(row.keys() >= _SIGNATURE for row in source.sample)
    return set(map(_respelt, delimited.sniff(source).header)) >= {*_SIGNATURE, "lead_time"}


def _read_flat(source: Source) -> Iterator[Located]:
    names: dict[str, None] = {}
    highlighters, questions = set(), set()
    for _, row in _rows(source):
        names |= dict.fromkeys(without(row, *_BOOKKEEPING))
        highlighters |= {name for name, value in row.items() if holds_spans(value)}
        questions |= {name for name, value in row.items() if _is_choices(value)}
    plain = [name for name in names if name not in highlighters]
    with error_context(source.path):
        id_key = columns.named("id", plain, source.options) or "id"
        if only_this := columns.named("rationales", names, source.options):
            highlighters = {only_this}
        elif columns.is_off("rationales", source.options):
            highlighters = set()
        text_key = columns.only("text", columns.candidates("text", plain, source.options))
        if text_key is None:
            raise columns.no_text(plain)
        # One choice is a bare string, which nothing tells from a field of the imported data.
        found = columns.candidates("label", plain, source.options) or sorted(questions)
        label_key = columns.only("label", found)
    if label_key is None and (others := [it for it in plain if it not in (id_key, text_key)]):
        source.note("label", f"no label is read: {columns.ambiguity('label', others)}")

    def convert(row: Record) -> list[Record]:
        text, label = _text(row, text_key, source), row.get(label_key or "")
        regions = [region for name in sorted(highlighters) for region in objects(row, name)]
        if isinstance(label, dict):
            label = one_or_many(member(label, "choices", list))
        fields = {
            "id": row.get(id_key),
            "text": text,
            "label": label,
            "rationales": _rationales(text, regions),
            "annotator": _user(row.get("annotator")),
        }
        used = (*_BOOKKEEPING, *highlighters, id_key, text_key, label_key)
        return [with_extras(fields, without(row, *used))]

    for origin, row in _rows(source):
        yield from source.attempt(origin, convert, row)


def _text(data: Record, key: str, source: Source) -> str:
    text = member(data, key, str)
    is_absolute = text.startswith("/") or "://" in text[:15]
    if is_absolute and cells.is_address(text) and source.options.texts is None:
        raise InputError(
            "the export holds the address of a file, and not its text. "
            "Name the folder of the text files with --texts."
        )
    return cells.as_text(text, source)


def _rationales(text: str, regions: Iterable[Record]) -> list[Record]:
    claims = [
        Claim(it["start"], it.get("end"), None if label == HIGHLIGHTER else label, it.get("text"))
        for it in regions
        # A choice or a comment on a region repeats its offsets.
        if "start" in it and "choices" not in it and not isinstance(it.get("text"), list)
        for label in member(it, "labels", list) or [None]
    ]
    return in_code_points(text, claims, usual=CODE_POINTS)


def _user(value: Any) -> Any:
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
    """Return Label Studio's own name for a column whose header was tidied in a spreadsheet."""
    return _OWN_NAMES.get(columns.plain(name), name)


def _decoded(cell: str | None) -> Any:
    """Parse the JSON in which the CSV export writes regions and multiple choices."""
    if cell and cell.startswith(("[{", '{"')):
        with suppress(ValueError, RecursionError):
            if holds_spans(value := json.loads(cell)) or _is_choices(value):
                return value
    return cell or None


def recognises(source: Source) -> bool:
    return _has_tasks(source) or _is_flat(source)


def _has_tasks(source: Source) -> bool:
    return any(isinstance(task.get("data"), dict) and "text" not in task for task in source.sample)


def read(source: Source) -> Iterator[Located]:
    records = _read_tasks(source) if _has_tasks(source) else _read_flat(source)
    seen: dict[str, int] = {}
    for origin, record in records:
        # People who share a login leave several annotations of a task under one name.
        if record["id"] is not None and (name := record.get("annotator")):
            key = repr((record["id"], name))
            seen[key] = seen.get(key, 0) + 1
            record["annotator"] = name if seen[key] == 1 else f"{name} ({seen[key]})"
        yield origin, record


def _read_tasks(source: Source) -> Iterator[Located]:
    def questions(task: Record) -> Iterator[str]:
        return (name for version in _versions(task) for name in _choices(version))

    names = dict.fromkeys(name for _, name in source.each(questions))
    with error_context(source.path):
        question = columns.choose("label", names, source.options)

    def records(task: Record) -> list[Record]:
        if task.get("annotations") and not _versions(task):
            raise SkippedError
        return _records(task, question, source)

    return source.each(records)


def _versions(task: Record) -> list[Record]:
    # An export always has one of the first two keys. Its predictions are a model's, not labels.
    key = next((key for key in ("annotations", "completions") if key in task), "predictions")
    versions = objects(task, key)
    return [each for each in versions if not (each.get("was_cancelled") or each.get("skipped"))]


def _choices(version: Record) -> dict[str, list[Any]]:
    """Return the answers about the whole document. A choice made for one region has offsets."""
    answers = {}
    for result in objects(version, "result"):
        value = member(result, "value", dict)
        if "start" not in value and value.keys() & {"choices", "taxonomy"}:
            paths = [expect(path, list, "a class") for path in member(value, "taxonomy", list)]
            leaves = ["/".join(map(str, path)) for path in paths]
            answers[member(result, "from_name", str)] = member(value, "choices", list) + leaves
    return answers


def _records(task: Record, question: str | None, source: Source) -> list[Record]:
    data, options = member(task, "data", dict), source.options
    strings = [key for key, value in data.items() if isinstance(value, str) and key != "id"]
    found = columns.candidates("text", data, options) or strings
    if (text_key := columns.only("text", found)) is None:
        raise columns.no_text(data)
    text = _text(data, text_key, source)
    if "annotations" not in task and (exact := objects(member(task, "meta", dict), "marklearn")):
        return [{"id": None, "text": text} | record for record in exact]
    id_key = columns.named("id", data, options) or "id"
    records = []
    for version in _versions(task) or [{}]:
        regions = [
            member(result, "value", dict)
            for result in objects(version, "result")
            if options.rationales_column in (None, result.get("from_name"))
        ]
        chosen = _choices(version).get(question or "", [])
        # An annotation that leaves the question blank says that no class applies.
        is_blank = bool(version and question and not chosen)
        fields = {
            "id": data.get(id_key, task.get("id")),
            "text": text,
            "label": [] if is_blank else one_or_many(chosen),
            "rationales": _rationales(text, regions),
            "annotator": _user(version.get("completed_by")) or version.get("model_version"),
        }
        records.append(with_extras(fields, without(data, text_key, id_key)))
    return records


def write_tasks(path: Path, documents: Iterable[Document]) -> None:
    """Write pre-annotations: one task for each id, one prediction for each annotator."""
    with atomic_text(path) as file:
        file.write("[\n")
        for number, versions in enumerate(group_versions(documents)):
            file.write(("," if number else "") + json_line(_task(versions)))
        file.write("]\n")


def _task(versions: list[Document]) -> Record:
    shared = replace(versions[0], label=None, rationales=(), annotator=None)
    annotated = [each for each in versions if each != shared]
    task = {"data": to_record(shared), "predictions": [_prediction(each) for each in annotated]}
    if not _reads_back(task, versions):
        # Label Studio has no place for a label that is a number, or for an annotator's own keys.
        task["meta"] = {"marklearn": [without(to_record(each), "text") for each in versions]}
    return task


def _reads_back(task: Record, versions: list[Document]) -> bool:
    try:
        records = _records(json.loads(json_line(task)), "label", Source(Path(), ReadOptions()))
        return [parse_record(record, "", 0) for record in records] == versions
    except InputError:
        return False


def _prediction(document: Document) -> Record:
    results = []
    if choices := [str(label) for label in document.labels]:
        results.append(_result("label", "choices", {"choices": choices}))
    for span in document.rationales:
        value = {
            "start": span.start,
            "end": span.end,
            "text": document.text[span.start : span.end],
            "labels": [HIGHLIGHTER if span.label is None else str(span.label)],
        }
        results.append(_result("rationales", "labels", value))
    name = {} if document.annotator is None else {"model_version": document.annotator}
    return name | {"result": results}


def _result(control: str, kind: str, value: Record) -> Record:
    return {"from_name": control, "to_name": "text", "type": kind, "value": value}
