"""A file of predictions, whoever made them: reading it, and matching its rows to documents."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from marklearn.corpus.labels import label_key, split_joined, unify_spellings
from marklearn.corpus.partition import text_key
from marklearn.corpus.prediction_rows import prediction_rows
from marklearn.corpus.readers.kinds import DOCUMENT_SUFFIXES
from marklearn.corpus.readers.parsing import cells
from marklearn.corpus.readers.parsing.columns import first_named, plain
from marklearn.corpus.readers.parsing.shapes import Record
from marklearn.corpus.readers.parsing.source import ReadOptions
from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.record import Document, Label, Span
from marklearn.corpus.schema import parse_record, show, split_named, whole
from marklearn.corpus.words import occurrences
from marklearn.errors import InputError, error_context
from marklearn.terminal import counted, note, one_line

# Thresholds use only the order of confidences, so any rising numbers would do.
_WORDS = {"very low": 0.1, "low": 0.3, "medium": 0.6, "moderate": 0.6, "high": 0.9, "very high": 1}
# The id of a row that had none: it names a position, and another file's row 3 is another text.
_POSITION = re.compile(r"row-\d+")
# A text this long may have been cut to fit a spreadsheet's cell.
_CUT = 32_000
# A shorter text could be a part of another by chance.
_SHORTEST_PART = 30


@dataclass(frozen=True)
class Predicted:
    """One row: what somebody predicted for one document."""

    id: str | int | None
    text: str | None
    # None is no answer, and an empty tuple says that no class applies.
    label: Label | tuple[Label, ...] | None
    confidence: float | None = None
    probabilities: Mapping[Label, float] = field(default_factory=dict)
    evidence: tuple[Span, ...] = ()
    # Why it has no label, or why its label was set aside for a person to check.
    reason: str | None = None
    # The part of the document's file that was not read.
    unread: str | None = None
    decided_by: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    origin: str = field(default="", compare=False)
    # The evidence as the file gives it, which a row without a text cannot place.
    quotes: Any = field(default=None, compare=False, repr=False)

    @property
    def labels(self) -> tuple[Label, ...]:
        if isinstance(self.label, tuple):
            return self.label
        return () if self.label is None else (self.label,)

    @property
    def is_learnt(self) -> bool:
        """Whether `predict` has marked the document as one that its model had learnt."""
        return str(self.extra.get("learnt")).lower() == "true"

    def as_document(self) -> Document:
        """Return the document with the prediction as its label, and the evidence as rationales."""
        return Document(
            id=self.origin if self.id is None else self.id,
            text=self.text or "",
            label=self.label,
            rationales=self.evidence,
            split=split_named(str(self.extra.get("split")).strip()),
            extra={key: value for key, value in self.extra.items() if key != "split"},
            origin=self.origin,
            unread=self.unread,
        )

    def as_record(self) -> dict[str, Any]:
        """Return the row as JSON that reads back the same."""
        label = [*self.label] if isinstance(self.label, tuple) else self.label
        spans = [{k: v for k, v in vars(each).items() if v is not None} for each in self.evidence]
        optional = {
            "suggestion": label if self.reason else None,
            "confidence": None if self.probabilities else self.confidence,
            "probabilities": {str(k): p for k, p in self.probabilities.items()} or None,
            "evidence": spans or (self.quotes if self.text is None else None) or None,
            "reason": self.reason,
            UNREADABLE: self.unread,
            "decided_by": self.decided_by,
            "text": self.text,
        }
        given = {key: value for key, value in optional.items() if value is not None}
        return {"id": self.id, "label": None if self.reason else label, **given, **self.extra}


@dataclass(frozen=True)
class Matches:
    """The row of each of some documents, or None, with its evidence in the document's text."""

    path: Path
    rows: list[Predicted | None]
    # The positions of those rows in the file.
    places: list[int | None]
    # The rows that no document has.
    unused: int
    lost_quotes: int
    # The documents without a row whose id stands in the file for another text, or for none known.
    doubtful_ids: list[str]

    @property
    def missing(self) -> int:
        return self.places.count(None)

    def report(self) -> None:
        """Say what did not match. It is an error if nothing did."""
        size, clash = len(self.rows), ""
        if self.doubtful_ids:
            clash = (
                f" The file has {counted(len(self.doubtful_ids), 'id')} of theirs, such as "
                f'"{one_line(self.doubtful_ids[0])}", but not with the same text.'
            )
        if self.missing == size:
            raise InputError(
                f"{self.path}: no row matches any of the {counted(size, 'document')}, by id or by "
                f"text.{clash} Give predictions for these documents, with their texts or own ids."
            )
        if self.missing or self.unused:
            rest = f" Rows for other documents: {self.unused:,}." if self.unused else ""
            note(
                f"{self.path}: {size - self.missing:,} of {counted(size, 'document')} have a row."
                f"{clash}{rest}"
            )
        if self.lost_quotes:
            note(f"{self.path}: dropped {counted(self.lost_quotes, 'quote')} not in the text.")


@dataclass(frozen=True)
class PredictionFile:
    path: Path
    rows: list[Predicted]
    classes: list[Label]
    multi_label: bool

    @property
    def name(self) -> str:
        return self.path.stem

    def true_column(self, options: ReadOptions) -> str | None:
        """Return the column of people's labels, if one stands beside the predictions."""
        flagged = [plain(options.label_column)] if options.label_column else []
        return first_named([*flagged, "inputlabel"], self.rows[0].extra)

    @cached_property
    def _index(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """The places of the rows, by id and by text."""
        by_id, by_text = defaultdict(list), defaultdict(list)
        for place, row in enumerate(self.rows):
            if row.id is not None:
                by_id[str(row.id)].append(place)
            if row.text and row.text.strip():
                by_text[_text_key(row.text)].append(place)
        return dict(by_id), dict(by_text)

    def match(
        self, documents: Sequence[Document], classes: Sequence[Label] | None = None
    ) -> Matches:
        """Find each document's row, by id or else by text. Labels take the spelling of `classes`.

        An id counts only if the texts agree, where both sides have one. Repeats of a text get its
        rows in turn, and share the first if those run out.
        """
        by_id, by_text = self._index
        by_id = _by_file_name(by_id, {str(each.id) for each in documents}) | by_id
        places = [
            next((at for at in by_id.get(str(it.id), ()) if _is_same(self.rows[at], it)), None)
            for it in documents
        ]
        taken = set(places)
        free: dict[str, Iterator[int]] = {}
        for index, document in enumerate(documents):
            if places[index] is None:
                keys = _text_key(document.text), _text_key(document.text, is_cut=True)
                if key := next((each for each in keys if each in by_text), None):
                    free.setdefault(key, (at for at in by_text[key] if at not in taken))
                    places[index] = next(free[key], by_text[key][0])

        rows: list[Predicted | None] = []
        lost, doubtful, spelt = 0, [], _speller(classes or ())
        for document, at in zip(documents, places, strict=True):
            if at is None:
                doubtful += [str(document.id)] if str(document.id) in by_id else []
                rows.append(None)
                continue
            row = self.rows[at]
            text = document.text or row.text or ""
            evidence, dropped = _evidence(row.quotes, text, row.text)
            rows.append(_respelt(replace(row, text=text, evidence=evidence), spelt))
            # A table of ids and labels has no text in which to miss a quote.
            lost += dropped if text else 0
        unused = len(self.rows) - len({*places} - {None})
        return Matches(self.path, rows, places, unused, lost, doubtful)

    def probabilities(
        self, rows: Sequence[Predicted | None], classes: Sequence[Label]
    ) -> np.ndarray:
        """Return [rows, classes]: those stated, or else what the label and its confidence imply.

        A row without an answer is NaN.
        """
        result = np.full((len(rows), len(classes)), np.nan)
        keys = [*map(label_key, classes)]
        for index, row in enumerate(rows):
            if row is None or row.label is None:
                continue
            sure = 1.0 if row.confidence is None else row.confidence
            rest = (1 - sure) / (1 if self.multi_label else max(len(classes) - 1, 1))
            stated = row.probabilities or dict.fromkeys(row.labels, sure)
            by_key = {label_key(label): p for label, p in stated.items()}
            result[index] = [by_key.get(key, 0 if row.probabilities else rest) for key in keys]
        return result


def read_predictions(path: Path, options: ReadOptions | None = None) -> PredictionFile:
    """Read a table, or anything that `predict` writes. `options` may name its columns."""
    rows = []
    for origin, record in prediction_rows(Path(path), options or ReadOptions()):
        with error_context(origin):
            rows.append(_parse(record, origin))
    answers = split_joined([row.as_document() for row in rows])
    lists = [each.labels for each in answers if isinstance(each.label, tuple)]
    sums = [sum(row.probabilities.values()) for row in rows if len(row.probabilities) > 1]
    # Tools write lists of one for single labels too, and [] may be "none of these".
    multi_label = any(len(each) > 1 for each in lists) or (
        any(lists) and (not all(lists) or any(abs(each - 1) > 0.02 for each in sums))
    )
    answers = unify_spellings([_shaped(each, multi_label) for each in answers])
    rows = [replace(row, label=each.label) for row, each in zip(rows, answers, strict=True)]
    named = dict.fromkeys(label for row in rows for label in row.probabilities)
    given = sorted({label for each in answers for label in each.labels}, key=str)
    spelt = _speller([*given, *named])
    classes = [*dict.fromkeys(map(spelt, [*named, *given]))]
    rows = [_completed(_respelt(row, spelt), multi_label) for row in _on_one_scale(rows, path)]
    if all(row.label is None for row in rows):
        raise InputError(f'{path}: no row has a label. Put the predictions in a column "label".')
    _refuse_contradictions(rows)
    return PredictionFile(Path(path), rows, classes, multi_label)


def _parse(record: Record, origin: str) -> Predicted:
    def scalars(key: str) -> Any:
        try:
            return parse_record({"text": "", "label": record.pop(key)}, "", 0).label
        except InputError as error:
            raise InputError(str(error).removeprefix(": ").replace("label", key)) from None

    def words(key: str) -> str | None:
        value = record.pop(key)
        return None if value is None or value != value else str(value).strip() or None

    stated, quotes, text = record.pop("probabilities") or {}, record.pop("evidence"), record["text"]
    if not isinstance(stated, Mapping):
        raise InputError(f'the probabilities are {show(stated)}. Write them as {{"class": 0.9}}.')
    numbers = {name: _number(value, "probability") for name, value in stated.items()}
    id, label, suggestion = scalars("id"), scalars("label"), scalars("suggestion")
    reason, unread = words("reason"), words(UNREADABLE)
    confidence, decided_by = _number(record.pop("confidence"), "confidence"), words("decided_by")
    del record["text"]
    if label is not None:
        # Beside a label, a reason is an explanation, which passes through like any column.
        record |= {"reason": reason} if reason else {}
        reason = unread = None
    elif reason == UNREADABLE:
        unread, suggestion, numbers, confidence = unread or UNREADABLE, None, {}, None
    return Predicted(
        id=id,
        text=text,
        label=suggestion if label is None and reason else label,
        confidence=confidence,
        probabilities={name: p for name, p in numbers.items() if p is not None},
        evidence=_evidence(quotes, text, text)[0] if text else (),
        reason=reason,
        unread=unread,
        decided_by=decided_by,
        extra=record,
        origin=origin,
        quotes=quotes,
    )


def _number(value: Any, what: str) -> float | None:
    word = text_key(str(value))
    if word in ("", "none", "nan", "n/a", "na", "null", "-"):
        return None
    with suppress(ValueError):
        number = float(_WORDS.get(word) or word.removesuffix("%").replace(",", "."))
        if 0 <= number <= 100:
            return number / 100 if word.endswith("%") else number
    raise InputError(
        f"the {what} is {show(value)}. Give a number from 0 to 1, a percentage, or one of "
        f"{', '.join(_WORDS)}."
    )


def _on_one_scale(rows: list[Predicted], path: Path) -> list[Predicted]:
    """Bring confidences from 0 to 5, 10 or 100 to the scale from 0 to 1."""
    largest = max((row.confidence or 0 for row in rows), default=0)
    scale = next(each for each in (1, 5, 10, 100) if largest <= each)
    percents = 100 if any(p > 1 for row in rows for p in row.probabilities.values()) else 1
    if scale == percents == 1:
        return rows
    if scale == 100 and (odd := next((it for it in rows if 0 < (it.confidence or 0) < 1), None)):
        raise InputError(
            f"{odd.origin}: the confidence is {odd.confidence:g}, and others reach {largest:g}. "
            "Write them all on one scale."
        )
    note(f"{path}: its confidences are read as running from 0 to {max(scale, percents)}.")
    return [
        replace(
            row,
            confidence=row.confidence and row.confidence / scale,
            probabilities={label: p / percents for label, p in row.probabilities.items()},
        )
        for row in rows
    ]


def _shaped(answer: Document, multi_label: bool) -> Document:
    if answer.label is None or not answer.labels:
        return answer
    return replace(answer, label=answer.labels) if multi_label else answer.with_single_label()


def _completed(row: Predicted, multi_label: bool) -> Predicted:
    """Take the confidence from the probabilities, and the label too where it was withheld."""
    stated, label = row.probabilities, row.label
    if not stated:
        return row
    if label is None and multi_label:
        label = tuple(sorted((name for name, p in stated.items() if p > 0.5), key=str))
    elif label is None:
        label = max(stated, key=stated.__getitem__)
    if isinstance(label, tuple):
        sure = min(p if name in label else 1 - p for name, p in stated.items())
        return replace(row, label=label, confidence=sure)
    return replace(row, label=label, confidence=stated.get(label, row.confidence))


def _refuse_contradictions(rows: Sequence[Predicted]) -> None:
    counts = Counter(str(row.id) for row in rows if row.id is not None)
    first: dict[tuple[str, str | None], Predicted] = {}
    for row in (each for each in rows if counts[str(each.id)] > 1):
        if (earlier := first.setdefault((str(row.id), row.text), row)).label != row.label:
            raise InputError(
                f'{row.origin}: the id "{one_line(row.id)}" has another label at {earlier.origin}. '
                'Keep one row, and for several labels list them: ["a", "b"].'
            )


def _speller(classes: Sequence[Label]) -> Callable[[Label], Label]:
    """Return a function that gives a label the first spelling that it has among the classes."""
    usual = {label_key(each): each for each in reversed(classes)}
    return lambda label: usual.get(label_key(label), label)


def _respelt(row: Predicted, spelt: Callable[[Label], Label]) -> Predicted:
    labels = tuple(sorted({*map(spelt, row.labels)}, key=str))
    label = labels if isinstance(row.label, tuple) else next(iter(labels), None)
    evidence = (
        it if it.label is None else replace(it, label=spelt(it.label)) for it in row.evidence
    )
    stated = {spelt(name): p for name, p in row.probabilities.items()}
    return replace(row, label=label, evidence=tuple(evidence), probabilities=stated)


def _evidence(given: Any, text: str, source: str | None) -> tuple[tuple[Span, ...], int]:
    """Place evidence in the text, and count what is not there. Offsets count in `source`."""
    if isinstance(given, str):
        given = cells.cell_rationales(given, text)
    spans: list[Span] = []
    lost = 0
    for item in given if isinstance(given, list) else [given] if isinstance(given, dict) else []:
        own = item if isinstance(item, dict) else {"text": item}
        pair = item if isinstance(item, list) else [own.get("start"), own.get("end")]
        start, end = map(whole, pair) if len(pair) == 2 else (None, None)
        phrase = own.get("text") or own.get("quote")
        phrase = phrase if isinstance(phrase, str) else None
        found = []
        if start is not None and end is not None and 0 <= start < end <= len(source or text):
            phrase = phrase or (source or text)[start:end]
            found = [Span(start, end)] if text[start:end].strip() == phrase.strip() else []
        found = found or occurrences(text, phrase or "")[:1]
        label = own.get("label") if isinstance(own.get("label"), str | int) else None
        spans += [replace(each, label=label) for each in found]
        lost += not found and item not in ("", None)
    return tuple(dict.fromkeys(spans)), lost


def _by_file_name(by_id: Mapping[str, list[int]], ids: set[str]) -> dict[str, list[int]]:
    """Return the places of the ids that one side writes as "acme.pdf" and the other as "acme"."""

    def short_names(names: set[str]) -> dict[str, str]:
        found = defaultdict(set)
        for name in names:
            path = PurePosixPath(name.replace("\\", "/"))
            if path.suffix.lower() in DOCUMENT_SUFFIXES:
                found[path.stem].add(name)
                found[str(path.with_suffix(""))].add(name)
        return {short: min(own) for short, own in found.items() if len(own) == 1}

    rows, documents = short_names(by_id.keys() - ids), short_names(ids - by_id.keys())
    return {short: by_id[name] for short, name in rows.items() if short in ids} | {
        name: by_id[short] for short, name in documents.items() if short in by_id
    }


def _text_key(text: str, is_cut: bool = False) -> str:
    """Return a key that a text keeps through a spreadsheet, with or without [[marks]]."""
    is_cut = is_cut or _CUT < len(text) < 2**15
    key = text_key((text[:_CUT] if is_cut else text).replace("[[", "").replace("]]", ""))
    return key + "…" * is_cut


def _is_same(row: Predicted, document: Document) -> bool:
    """Tell whether a row that has the document's id is about that document."""
    is_position = bool(_POSITION.fullmatch(str(row.id)))
    if row.text == document.text:
        return True
    if not (row.text and document.text):
        return not is_position
    shorter, longer = sorted(
        (_text_key(each[:_CUT]) for each in (row.text, document.text)), key=len
    )
    # Others may keep a message's body without its subject, or only its beginning.
    is_part = not is_position and len(shorter) >= _SHORTEST_PART and shorter.rstrip(".… ") in longer
    return is_part or _text_key(row.text) in (
        _text_key(document.text),
        _text_key(document.text, True),
    )
