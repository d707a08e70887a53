"""The stored record: checking one into a Document, and writing one back."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any

from marklearn.corpus import limits
from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.record import SPLITS, Document, Label, Span
from marklearn.corpus.words import find_phrase, occurrences
from marklearn.errors import InputError, error_context, suggest
from marklearn.files import atomic_text, json_digest

# A record without a `record_version` is of version 1.
RECORD_VERSION = 1
_LAYOUT = ("title_end", "page_starts")
FIELDS = (
    *("id", "text", "label", "rationales", "annotator", "sentences", "split"),
    *(*_LAYOUT, "record_version"),
)
_SPLIT_ALIASES = {"dev": "validation", "val": "validation", "valid": "validation"}


def parse_record(record: Any, origin: str, number: int) -> Document:
    """Check the `number`th record of a source. Errors begin with `origin`."""
    with error_context(origin):
        return _parse(record, origin, number)


def parse_prediction_input(record: Mapping[str, Any], origin: str, number: int) -> Document:
    """Check only a record's id and text. A "split" or "rationales" may mean anything here."""
    fields, extra = separate(record)
    needed = {name: fields.get(name) for name in ("id", "text", "record_version")}
    needed[UNREADABLE] = extra.get(UNREADABLE)
    document = parse_record(needed, origin, number)
    for name in ("label", "sentences", *_LAYOUT):
        if fields.get(name) is not None:
            with suppress(InputError):
                document = parse_record(needed | {name: fields[name]}, origin, number)
                needed[name] = fields[name]
    # Readers leave a field empty where their format has nothing for it.
    rest = {
        key: None if value != value else value
        for key, value in record.items()
        if (key in extra or key.strip().lower() not in needed.keys() - {"sentences"})
        and not (key in FIELDS and value in (None, []))
    }
    document = replace(document, extra=rest)
    with error_context(origin):
        _check_encodable(document)
    return document


def to_record(document: Document) -> dict[str, Any]:
    record = {
        "id": document.id,
        "text": document.text,
        "label": document.label,
        "rationales": [_span_record(span) for span in document.rationales] or None,
        "annotator": document.annotator,
        "sentences": document.sentences and [_span_record(span) for span in document.sentences],
        "split": document.split,
        "title_end": document.title_end or None,
        "page_starts": list(document.page_starts) or None,
        UNREADABLE: document.unread,
    }
    # A key such as "Label" passes through only while "label" stands beside it.
    shadowed = {key.strip().lower() for key in document.extra} - {UNREADABLE}
    kept = {key: value for key, value in record.items() if value is not None or key in shadowed}
    return kept | dict(document.extra)


def json_line(value: Any) -> str:
    line = json.dumps(value, ensure_ascii=False, default=str)
    # Valid in JSON, but many tools break lines at them.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line + "\n"


def write_jsonl(path: Path, documents: Iterable[Document]) -> None:
    with atomic_text(path) as file:
        for document in documents:
            # Keys that pass through could make the line look like another tool's export.
            version = {"record_version": RECORD_VERSION} if document.extra else {}
            file.write(json_line(to_record(document) | version))


def has_id(record: Mapping[Any, Any]) -> bool:
    """Tell whether a valid record gives an id of its own."""
    return _scalar(separate(record)[0].get("id"), "id") is not None


def text_id(text: str) -> str:
    return f"text-{json_digest(text)[:12]}"


def split_named(name: str) -> str | None:
    """Return the split that a word such as "dev" stands for, if any."""
    name = _SPLIT_ALIASES.get(name.lower(), name.lower())
    return name if name in SPLITS else None


def _span_record(span: Span) -> dict[str, Any]:
    label = {} if span.label is None else {"label": span.label}
    return {"start": span.start, "end": span.end} | label


def _parse(record: Any, origin: str, number: int) -> Document:
    if not isinstance(record, Mapping):
        raise InputError(f'expected an object such as {{"text": "..."}}, not {show(record)}.')
    fields, extra = separate(record)
    if fields.get("record_version") not in (None, RECORD_VERSION):
        raise InputError(
            f"record_version is {show(fields['record_version'])}, and this marklearn reads "
            f"{RECORD_VERSION}. Upgrade marklearn."
        )
    if "text" not in fields:
        found = ", ".join(map(str, record)) or "none"
        raise InputError(f'there is no "text" (keys found: {found}). Name the document\'s key so.')
    text = _text(fields["text"])
    annotator = _scalar(fields.get("annotator"), "annotator")
    identifier = _scalar(fields.get("id"), "id")
    if identifier is None:
        # Annotators of one text must share an id to be merged.
        identifier = f"row-{number}" if annotator is None else text_id(text)
    title_end, page_starts = map(fields.get, _LAYOUT)
    # Only a cause is ours. Any other value under that key passes through.
    has_cause = isinstance(extra.get(UNREADABLE), str) and extra[UNREADABLE].strip()
    unread = extra.pop(UNREADABLE) if has_cause else None
    document = Document(
        id=identifier,
        text=text,
        label=_label(fields.get("label")),
        rationales=_rationales(fields.get("rationales"), text),
        annotator=None if annotator is None else str(annotator),
        sentences=_sentences(fields.get("sentences"), text),
        split=_split(fields.get("split")),
        extra=extra,
        origin=origin,
        title_end=_offsets([title_end], text, "title_end")[0] if title_end else 0,
        page_starts=_offsets(page_starts, text, "page_starts") if page_starts else (),
        unread=unread,
    )
    _check_encodable(document)
    return document


def separate(record: Mapping[Any, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return our fields, whatever their case, and the keys that pass through."""
    fields, extra = {}, {}
    for key, value in record.items():
        name = str(key).strip().lower()
        if name in FIELDS and name not in fields and (key == name or name not in record):
            fields[name] = None if _is_nan(value) else value
        else:
            extra[str(key)] = None if _is_nan(value) else value
    return fields, extra


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _text(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise InputError(f"the text is {show(value)}. It must be a string: put it in quotes.")
    if len(value) > limits.DOCUMENT_CHARACTERS:
        raise InputError(
            f"the text has {len(value):,} characters, and the limit is "
            f"{limits.DOCUMENT_CHARACTERS:,}. Cut it into several documents."
        )
    return value


def _check_encodable(document: Document) -> None:
    record = to_record(document)
    try:
        record.pop("text").encode()
        json_line(record).encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"it holds half of a character (\\u{ord(error.object[error.start]):04x}), probably "
            "an emoji that was cut in two. Remove it or export the text whole."
        ) from None


def whole(value: Any) -> int | None:
    """Return the value as an integer. Data frames write 3 as 3.0 in a column that has gaps."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    return int(value) if isinstance(value, float) and value.is_integer() else None


def as_offset(value: Any) -> int | None:
    """Return an offset, which may have been through a spreadsheet and become text."""
    is_digits = isinstance(value, str) and value.isdecimal() and len(value) < 10
    return int(value) if is_digits else whole(value)


def _scalar(value: Any, name: str) -> Label | None:
    if isinstance(value, str):
        return value.strip() or None
    if value is None or isinstance(value, bool):
        return value
    if (number := whole(value)) is None:
        raise InputError(f"the {name} is {show(value)}. Use a string or a whole number.")
    return number


def _label(value: Any) -> Label | tuple[Label, ...] | None:
    if not isinstance(value, list | tuple):
        return _scalar(value, "label")
    labels = {_scalar(item, "label") for item in value}
    return tuple(sorted((label for label in labels if label is not None), key=str))


def _split(value: Any) -> str | None:
    if (given := _scalar(value, "split")) is None:
        return None
    if (name := split_named(str(given))) is None:
        raise InputError(f"{show(given)} is not a split. {suggest(str(given).lower(), SPLITS)}")
    return name


def _rationales(value: Any, text: str) -> tuple[Span, ...]:
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    spans: list[Span] = []
    for item in items:
        label = _scalar(item.get("label"), "label") if isinstance(item, Mapping) else None
        phrase = item if isinstance(item, str) else None
        if isinstance(item, Mapping) and not item.keys() & {"start", "end"}:
            phrase = item.get("text")
        if isinstance(phrase, str):
            found = find_phrase(text, phrase)
        else:
            found = [_span(item, text, "rationale")]
        spans += [Span(span.start, span.end, label) for span in found]
    return tuple(sorted(set(spans), key=lambda span: (span.start, span.end, str(span.label))))


def _sentences(value: Any, text: str) -> tuple[Span, ...] | None:
    if value is None:
        return None
    if not isinstance(value, list | tuple):
        raise InputError(
            f'"sentences" is {show(value)}. That key is reserved for a list of offsets: rename it.'
        )
    spans = tuple(_span(item, text, "sentence") for item in value)
    if any(first.end > second.start for first, second in pairwise(spans)):
        raise InputError('the "sentences" overlap or are out of order. Fix or remove that key.')
    return spans or None


def _offsets(value: Any, text: str, key: str) -> tuple[int, ...]:
    given = [whole(each) for each in value] if isinstance(value, list | tuple) else [None]
    offsets = [each for each in given if each is not None and 0 <= each <= len(text)]
    if sorted(offsets) != given:
        raise InputError(f'"{key}" is reserved for offsets into the text. Correct or rename it.')
    return tuple(offsets)


def _span(item: Any, text: str, kind: str) -> Span:
    offsets = (item.get("start"), item.get("end")) if isinstance(item, Mapping) else item
    is_pair = isinstance(offsets, list | tuple) and len(offsets) == 2
    start, end = map(as_offset, offsets) if is_pair else (None, None)
    if start is None or end is None:
        raise InputError(
            f'the {kind} {show(item)} is not a span. Write it as {{"start": 6, "end": 19}}.'
        )
    if start >= end:
        raise InputError(f"the {kind} from {start} to {end} is empty. Its end must be larger.")
    quoted = item.get("text") if isinstance(item, Mapping) else None
    is_inside = start >= 0 and end <= len(text)
    if is_inside and (not isinstance(quoted, str) or quoted.strip() == text[start:end].strip()):
        return Span(start, end)
    if isinstance(quoted, str) and (found := occurrences(text, quoted)):
        return min(found, key=lambda span: abs(span.start - start))
    if not is_inside:
        raise InputError(
            f"the {kind} from {start} to {end} lies outside the text, which has {len(text)} "
            "characters. Offsets count Unicode code points from 0, end exclusive."
        )
    raise InputError(
        f"the {kind} from {start} to {end} covers {show(text[start:end])}, not {show(quoted)}, "
        "which is nowhere in the text. If the text was edited since, use the original."
    )


def show(value: Any) -> str:
    """Return a value as JSON, cut to fit into a message."""
    shown = json.dumps(value, ensure_ascii=False, default=str)
    return shown if len(shown) <= 60 else f"{shown[:59]}…"
