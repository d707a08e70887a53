"""Argilla's records: nested, flattened, or as its REST API gives them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.highlights import UTF16, Claim, in_code_points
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
from marklearn.corpus.readers.parsing.source import SkippedError, Source
from marklearn.errors import error_context


class _Response(NamedTuple):
    question: str
    value: Any
    user: Any
    status: Any


def recognises(source: Source) -> bool:
    return any(
        (isinstance(record.get("fields"), dict) and "responses" in record)
        or any(key.endswith(".responses") for key in record)
        for record in source.sample
    )


def read(source: Source) -> Iterator[Located]:
    questions: dict[str, bool] = defaultdict(bool)
    for _, response in source.each(_responses):
        if response.value not in (None, []):
            questions[response.question] |= holds_spans(response.value)
    highlighters = [name for name, has_spans in questions.items() if has_spans]
    with error_context(source.path):
        others = [name for name in questions if name not in highlighters]
        question = columns.choose("label", others, source.options)
        if only_this := columns.named("rationales", highlighters, source.options):
            highlighters = [only_this]
    return source.each(lambda record: _records(record, question or "", highlighters, source))


def _records(
    record: Record, question: str, highlighters: list[str], source: Source
) -> Iterator[Record]:
    responses = list(_responses(record))
    answers: dict[str | None, Record] = defaultdict(dict)
    for each in responses:
        if each.status in (None, "submitted"):
            answers[None if each.user is None else str(each.user)][each.question] = each.value
    if not answers and any(each.status == "discarded" for each in responses):
        raise SkippedError
    shown, metadata = _content(record)
    if (text_key := columns.choose("text", shown, source.options)) is None:
        raise columns.no_text(record)
    text = member(shown, text_key, str)
    extras = without(shown, text_key) | metadata
    id_key = columns.named("id", extras, source.options)
    for user, answer in answers.items() or [(None, {})]:
        spans = [span for name in highlighters for span in objects(answer, name)]
        claims = [Claim(*map(span.get, ("start", "end", "label", "text"))) for span in spans]
        label = answer.get(question)
        fields = {
            "id": extras[id_key] if id_key else record.get("external_id") or record.get("id"),
            "text": text,
            "label": one_or_many(label) if isinstance(label, list) else label,
            "rationales": in_code_points(text, claims, usual=UTF16),
            "annotator": user,
        }
        yield with_extras(fields, without(extras, id_key))


def _content(record: Record) -> tuple[Record, Record]:
    """Return the fields that annotators saw, and the metadata. A flat record mixes the two."""
    if "fields" in record:
        return member(record, "fields", dict), member(record, "metadata", dict)
    answers = [key for key in record if ".responses" in key or ".suggestion" in key]
    return without(record, "id", "status", "_server_id", "inserted_at", "updated_at", *answers), {}


def _responses(record: Record) -> Iterator[_Response]:
    if isinstance(record.get("responses"), list):
        for each in objects(record, "responses"):
            # A discarded response may hold no answers at all.
            for question, answer in (member(each, "values", dict) or {"": {}}).items():
                value = expect(answer, dict, "an answer").get("value")
                yield _Response(question, value, each.get("user_id"), each.get("status"))
        return
    for question in (nested := member(record, "responses", dict)):
        for each in objects(nested, question):
            yield _Response(question, *map(each.get, ("value", "user_id", "status")))
    for key in record:
        if key.endswith(".responses"):
            lists = [member(record, key + ending, list) for ending in ("", ".users", ".status")]
            for response in zip_longest(*lists):
                yield _Response(key.removesuffix(".responses"), *response)
