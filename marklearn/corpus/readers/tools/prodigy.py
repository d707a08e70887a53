"""What `prodigy db-out` writes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from marklearn.corpus.read_report import SKIPPED
from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.highlights import CODE_POINTS, Claim, in_code_points
from marklearn.corpus.readers.parsing.shapes import (
    Located,
    Record,
    member,
    objects,
    one_or_many,
    with_extras,
    without,
)
from marklearn.corpus.readers.parsing.source import Source

_OWN_KEYS = ("text", "label", "answer", "accept", "spans")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")


def recognises(source: Source) -> bool:
    return any(task.get("answer") in ("accept", "reject", "ignore") for task in source.sample)


def read(source: Source) -> Iterator[Located]:
    """One person's tasks on one text, such as a choice and a highlighting, become one record."""
    tasks = []
    for origin, task in source.each(_trimmed):
        # Where no label was asked about, "reject" says that the example is bad.
        if task.get("answer") == "ignore" or (_rejected(task) and not _is_binary(task)):
            source.leave_out(origin, SKIPPED)
        else:
            tasks.append((origin, task))
    people = _people([task for _, task in tasks])
    groups: dict[str, list[Located]] = defaultdict(list)
    for origin, task in tasks:
        name = _annotator(task)
        task = task | {"_annotator_id": people[str(name)]} if str(name) in people else task
        groups[repr((_id(task, source), task["text"], _annotator(task)))].append((origin, task))
    asked = {str(task["label"]) for _, task in tasks if _is_binary(task)}
    # With several labels asked about, "no" to one of them names no class.
    negative = f"not {asked.pop()}" if len(asked) == 1 else None
    for group in groups.values():
        # A task that was answered again counts as it was answered last.
        latest = {repr(task.get("_task_hash", task.get("label"))): task for _, task in group}
        yield from source.attempt(
            group[0][0], lambda own: [_record(own, negative, source)], list(latest.values())
        )


def _people(tasks: list[Record]) -> dict[str, str]:
    """Map each session that only highlighted to the same person's session that chose labels.

    Prodigy calls a session <dataset>-<name>, so the two have their ending in common.
    """
    named = [(str(name), task) for task in tasks if (name := _annotator(task))]
    labelling = {name for name, task in named if "accept" in task or _is_binary(task)}
    people = {}
    for session in {name for name, _ in named} - labelling:
        endings = (session[dash.start() :] for dash in re.finditer("-", session))
        matches = ([name for name in labelling if name.endswith(each)] for each in endings)
        if len(found := next(filter(None, matches), [])) == 1:
            people[session] = found[0]
    return people


def _trimmed(task: Record) -> list[Record]:
    if "text" not in task:
        raise columns.no_text(task)
    return [without(task, "tokens", "options", "config")]


def _record(tasks: list[Record], negative: str | None, source: Source) -> Record:
    first, labels = tasks[0], []
    for task in tasks:
        if not _rejected(task):
            chosen = [task["label"]] if _is_binary(task) else member(task, "accept", list)
            labels += [label for label in chosen if label not in labels]
    text = member(first, "text", str)
    claims = [
        Claim(span.get("start"), span.get("end"), span.get("label"), span.get("text"))
        for task in tasks
        if not (labels and _rejected(task))
        for span in objects(task, "spans")
    ]
    fields = {
        "id": _id(first, source),
        "text": text,
        "label": one_or_many(labels) if labels else _without_labels(tasks, negative),
        "rationales": in_code_points(text, claims, usual=CODE_POINTS),
        "annotator": _annotator(first),
    }
    private = [key for key in first if key.startswith("_")]
    return with_extras(fields, without(first, *_OWN_KEYS, *private, _id_key(source)))


def _without_labels(tasks: list[Record], negative: str | None) -> Any:
    if any(map(_rejected, tasks)):
        return negative
    # Accepting a choice of nothing says that no class applies.
    return [] if any(task.get("accept") == [] for task in tasks) else None


def _rejected(task: Record) -> bool:
    return task.get("answer") == "reject"


def _is_binary(task: Record) -> bool:
    return task.get("label") is not None and "accept" not in task


def _id_key(source: Source) -> str:
    return source.options.id_column or "id"


def _id(task: Record, source: Source) -> Any:
    return task.get(_id_key(source), task.get("_input_hash"))


def _annotator(task: Record) -> Any:
    name = task.get("_annotator_id") or task.get("_session_id") or task.get("annotator")
    # A session that nobody named is called after the time it began.
    return None if _TIMESTAMP.search(str(name)) else name
