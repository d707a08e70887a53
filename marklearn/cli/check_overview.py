"""What `check` prints."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from marklearn.corpus.classes import class_warnings
from marklearn.corpus.merge import Merged
from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document, Span
from marklearn.corpus.statistics import AGREEMENT_COLUMNS, KAPPA_COLUMNS, agreement, kappas
from marklearn.encoders import TFIDF
from marklearn.encoders.loading import open_encoder
from marklearn.errors import NetworkError
from marklearn.terminal import counted, note, one_line, shortened, table

_LISTED, _EXAMPLES_PER_CLASS, _CONTEXT = 10, 3, 30
# Keeps a check of a large file to minutes.
_MOST_DOCUMENTS_JUDGED = 2000


def overview(records: Sequence[Document], merged: Merged) -> str:
    documents = merged.documents
    astray = sum(len(each.rationales) - len(each.supporting_rationales()) for each in documents)
    documents = [
        replace(each, rationales=tuple(each.supporting_rationales())) for each in documents
    ]
    marked = sum(bool(document.rationales) for document in documents)
    empty = sum(not (each.text.strip() or each.unread) for each in documents)
    unread = sum(bool(document.unread) for document in documents)
    opening = f"{counted(len(documents), 'document')}, {marked:,} with highlights"
    opening += f", {empty:,} with no text" if empty else ""
    opening += f", {unread:,} not read or read only in part" if unread else ""
    opening += f", from {len(records):,} records." if len(records) != len(documents) else "."
    if several := sum(len(document.labels) > 1 for document in documents):
        opening += f" Multi-label: {several:,} with two labels or more."
    if astray:
        opening += f" Training ignores {counted(astray, 'highlight')} marked for another class."
    if merged.emptied:
        opening += f" {merged.describe_emptied()}"
    sections = [
        opening,
        *_classes(documents, bool(several)),
        _annotators(records),
        _kappas(records),
        _conflicts(merged),
    ]
    return "\n\n".join(filter(None, [*sections, _duplicates(documents)]))


def doubts(documents: Sequence[Document], encoder: str | None, device: str) -> str:
    from marklearn.encoders.loading import encoder_spec
    from marklearn.model.label_issues import find_label_issues

    judged = [each for each in documents if len(each.labels) == 1 and each.text.strip()]
    judged = [each.with_single_label() for each in judged if each.split != "test"]
    if sum(count > 1 for count in Counter(each.label for each in judged).values()) < 2:
        return "\nJudging the labels needs two classes of two or more single-label documents."
    if len(judged) > _MOST_DOCUMENTS_JUDGED:
        judged = random.Random(0).sample(judged, _MOST_DOCUMENTS_JUDGED)
    spec = encoder_spec(encoder=encoder)
    try:
        opened = open_encoder(spec, device)
    except NetworkError:
        note(f'The encoder "{spec.name}" cannot be downloaded, so "{TFIDF}" judges the labels.')
        opened = open_encoder(encoder_spec(encoder=TFIDF))
    found = find_label_issues(judged, opened)
    rows = [
        [
            each.document.id,
            each.document.label,
            f"{each.probability:.0%}",
            each.predicted,
            _start(each.document),
        ]
        for each in found
    ]
    title = (
        f"\nA model that had not seen them disagrees with {len(found):,} of {len(judged):,} labels."
    )
    return listing(title, ["Document", "Label", "Its probability", "Predicted", "Text"], rows)


def _classes(documents: Sequence[Document], multi_label: bool) -> list[str]:
    members = defaultdict(list)
    for document in documents:
        for label in document.labels:
            own = tuple(document.rationales_for(label))
            members[str(label)].append(replace(document, rationales=own))
        if not document.labels:
            is_answer = multi_label and document.label is not None
            members["(no class applies)" if is_answer else "(no label)"].append(document)
    counts, examples = [], []
    sizes = Counter(label for document in documents for label in document.labels)
    for label, group in sorted(members.items()):
        marked = [document for document in group if document.rationales]
        counts.append([label, len(group), len(marked), sum(len(each.rationales) for each in group)])
        examples += [
            [label, document.id, _in_context(document.text, document.rationales[0])]
            for document in marked[:_EXAMPLES_PER_CLASS]
        ]
    return [
        table(["Class", "Documents", "With highlights", "Highlights"], counts),
        "\n".join(f"warning: {each}" for each in class_warnings(sizes)),
        table(["Class", "Document", "A highlight in context"], examples) if examples else "",
    ]


def _annotators(records: Sequence[Document]) -> str:
    rows = [row.formatted() for row in agreement(records)]
    return table(AGREEMENT_COLUMNS, rows) if len(rows) > 1 else ""


def _kappas(records: Sequence[Document]) -> str:
    rows = [row.formatted() for row in kappas(records)]
    return listing("Agreement on the labels:", list(KAPPA_COLUMNS), rows) if rows else ""


def _conflicts(merged: Merged) -> str:
    if not merged.conflicts:
        return ""
    rows = [list(conflict.describe().values()) for conflict in merged.conflicts]
    return merged.describe_conflicts() + "\n" + table(["Document", "Labels", "Outcome"], rows)


def _duplicates(documents: Sequence[Document]) -> str:
    copies, documents = defaultdict(list), [each for each in documents if each.text.strip()]
    for document, first in zip(documents, near_copy_groups(documents), strict=True):
        copies[first].append(document)
    groups = [group for group in copies.values() if len(group) > 1]
    # Those with clashing labels first: they teach the model nothing but noise.
    groups.sort(key=lambda group: len({each.label for each in group}) == 1)
    rows = [[", ".join(map(_with_labels, it[:3])), len(it), _start(it[0])] for it in groups]
    title = f"Duplicates: {counted(len(groups), 'text')} with more than one id."
    if near := sum(len({text_key(each.text) for each in group}) > 1 for group in groups):
        title += f" In {near:,} of them these are near-copies, such as with an added signature."
    return listing(title if groups else "No duplicates.", ["Documents", "Copies", "Text"], rows)


def _with_labels(document: Document) -> str:
    labels = ", ".join(map(str, document.labels))
    return f"{document.id} ({labels})" if labels else str(document.id)


def listing(title: str, columns: list[str], rows: Sequence[Sequence[object]]) -> str:
    more = f"\n… and {len(rows) - _LISTED:,} more." if len(rows) > _LISTED else ""
    return f"{title}\n{table(columns, rows[:_LISTED])}{more}" if rows else title


def _start(document: Document) -> str:
    return shortened(one_line(document.text[:200]).strip(), 60)


def _in_context(text: str, span: Span) -> str:
    before = ("…" if span.start > _CONTEXT else "") + text[: span.start][-_CONTEXT:]
    after = text[span.end :][:_CONTEXT] + ("…" if len(text) - span.end > _CONTEXT else "")
    return f"{before}[[{shortened(text[span.start : span.end], 80)}]]{after}"
