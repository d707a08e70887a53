"""Making a set of labelled records fit to learn from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from marklearn.corpus.partition import text_key
from marklearn.corpus.read_report import NO_LABEL, NO_TEXT, ReadReport
from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.record import Document, Label
from marklearn.errors import InputError
from marklearn.terminal import counted, note

# The # of "C#" or "#1" parts nothing.
_SURE_SEPARATORS = r"[;|]|(?<=\S)#(?=[^\s#;|,/])"


def label_key(label: object) -> str:
    """Return a key that spellings of one class share: "Billing" and "billing ", or 1 and "1"."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return text_key(str(label))


def class_position(label: object, classes: Sequence[object]) -> int | None:
    """Return the position of the class that equals the label, or else is a spelling of it."""
    for spelling in (repr, label_key):
        known = [spelling(each) for each in classes]
        if spelling(label) in known:
            return known.index(spelling(label))
    return None


def unify_spellings(records: Sequence[Document], keep_unknown: bool = False) -> list[Document]:
    """Give each class its most frequent spelling.

    Tools name their highlighter "Rationale" or "Evidence", so a rationale's label that is no
    class is dropped, unless `keep_unknown`.
    """
    # Keyed by type as well, since True == 1.
    spellings: dict[str, Counter[tuple[Label, type]]] = defaultdict(Counter)
    for record in records:
        for label in record.labels:
            spellings[label_key(label)][label, type(label)] += 1
    usual = {key: counts.most_common(1)[0][0][0] for key, counts in spellings.items()}
    if len(set(usual.values())) < len(usual):
        raise InputError(
            f"{records[0].origin}: from here on the labels mix true and false with 1 and 0. "
            "Write them one way."
        )
    for key, counts in spellings.items():
        if len(counts) > 1:
            variants = ", ".join(repr(label) for label, _ in counts)
            note(f"The labels {variants} are read as one class, {usual[key]!r}.")

    def respell(record: Document) -> Document:
        label = record.label
        if isinstance(label, tuple):
            label = tuple(sorted({usual[label_key(each)] for each in label}, key=str))
        elif label is not None:
            label = usual[label_key(label)]
        spans = (
            replace(
                span, label=usual.get(label_key(span.label), span.label if keep_unknown else None)
            )
            if span.label is not None
            else span
            for span in record.rationales
        )
        return replace(record, label=label, rationales=tuple(spans))

    return [respell(record) for record in records]


def split_joined(records: Sequence[Document], is_multi_label: bool = False) -> list[Document]:
    """Read "billing; technical" as two labels, where each is a label on its own elsewhere.

    In data known to be multi-label, a semicolon, a bar or doccano's # always parts labels.
    """
    known = {label_key(label) for record in records for label in record.labels}

    def split(record: Document) -> Document:
        if isinstance(record.label, str):
            for separators in (f"{_SURE_SEPARATORS}|,", _SURE_SEPARATORS):
                parts = {part.strip() for part in re.split(separators, record.label)} - {""}
                is_certain = is_multi_label and separators == _SURE_SEPARATORS
                if len(parts) > 1 and (is_certain or known.issuperset(map(label_key, parts))):
                    return replace(record, label=tuple(sorted(parts)))
        return record

    return [split(record) for record in records]


def labelled_records(
    records: Iterable[Document],
    source: str,
    multi_label: bool | None = None,
    report: ReadReport | None = None,
) -> list[Document]:
    """Return the records that have a text and a label. The others are counted aloud.

    In multi-label data, which by default is data where a record has two labels, every label
    becomes a tuple, and an empty one says that no class applies.
    """
    records, kept, report = list(records), [], report or ReadReport()
    if multi_label is not False:
        records = split_joined(records, bool(multi_label))
    if several := next((record for record in records if len(record.labels) > 1), None):
        found = f"{several.origin}: the document has {len(several.labels)} labels"
        if multi_label is False:
            raise InputError(f"{found}, and the model gives one a document. Keep the main one.")
        if multi_label is None:
            note(f"{found}, so the data is read as multi-label.")
    for record in records:
        if not (multi_label or several):
            record = record.with_single_label()
        elif record.label is not None:
            record = replace(record, label=record.labels)
        if not record.text.strip():
            reason = UNREADABLE if record.unread else NO_TEXT
            report.leave_out(record.origin, reason, record.unread or "")
        elif record.label is None:
            report.leave_out(record.origin, NO_LABEL)
        else:
            kept.append(record)
    if not kept:
        raise InputError(
            f"{source}: no document has both a text and a label. Name the labels' column or key "
            "with --label-column, or give a table of them with --labels."
        )
    report.show()
    if bare := [record for record in kept if not record.labels]:
        note(f"No class applies to {counted(len(bare), 'record')} ({bare[0].origin}).")
    return unify_spellings(kept)


def classes_of(documents: Iterable[Document], source: str) -> list[Label]:
    """Return the classes in the one order that everything uses. There must be two or more."""
    labels = {label for document in documents for label in document.labels}
    if len(labels) < 2:
        found = f'every document has the label "{labels.pop()}"' if labels else "no label is left"
        raise InputError(f"{source}: {found} for training. Add documents of two or more classes.")
    return sorted(labels, key=lambda label: (isinstance(label, str), label))
