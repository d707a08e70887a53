"""Holding out a dataset's validation and test documents."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from marklearn.corpus.labels import classes_of
from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.partition import partition, separate_leaks, text_key
from marklearn.corpus.record import Document
from marklearn.errors import InputError, suggest
from marklearn.study.protocol.budgets import FOLD_SPLITS, fold_count, members
from marklearn.study.settings import SplitSettings


def hold_out(
    documents: Sequence[Document], settings: SplitSettings, dataset: str
) -> tuple[list[Document], list[Document]]:
    """Return the documents with their splits, and those left out for a held-out copy or group."""
    groups, copies = groups_and_copies(documents, settings, dataset)
    kept: list[Document] = []
    leaks: list[Document] = []
    if dataset in settings.cross_validate:
        kept = _in_folds(documents, groups, copies, settings)
    else:
        shares = {"validation": settings.validation, "test": settings.test}
        shares = {split: share for split, share in shares.items() if share}
        drawn = partition(documents, shares, settings.seed, groups)
        leaking = _leaking(drawn, groups) | _leaking(drawn, copies)
        for document in drawn:
            (leaks if document.id in leaking else kept).append(document)
    _check_splits(kept, settings, dataset)
    return kept, leaks


def groups_and_copies(
    documents: Sequence[Document], settings: SplitSettings, dataset: str
) -> tuple[list[int], list[int]]:
    """Number each document's group, which is drawn as one, and its set of copies.

    Without a column they are the same. They are not joined, since a few standard clauses would
    chain most contracts into one group.
    """
    if settings.group_near_copies:
        copies = near_copy_groups(documents).tolist()
    else:
        copies = _numbered(text_key(document.text) for document in documents)
    if not (column := settings.groups.get(dataset)):
        return copies, copies
    values = [document.extra.get(column) for document in documents]
    if all(value in (None, "") for value in values):
        columns = dict.fromkeys(name for document in documents for name in document.extra)
        hint = suggest(column, columns) if columns else "It has only texts and labels."
        raise InputError(f'split.groups: "{dataset}" has no column "{column}". {hint}')
    pairs = zip(values, copies, strict=True)
    return _numbered(copy if value in (None, "") else str(value) for value, copy in pairs), copies


def _numbered(keys: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _leaking(documents: Sequence[Document], groups: Sequence[int]) -> set[str | int]:
    return {document.id for document in separate_leaks(documents, groups)[1]}


def _in_folds(
    documents: Sequence[Document], groups: list[int], copies: list[int], settings: SplitSettings
) -> list[Document]:
    """Assign all documents to folds. Each fold is tested once, while the next validates."""
    count = settings.folds
    # What `partition` leaves over it calls "train", which is the last fold here.
    names = [*map(str, range(count - 1)), "train"]
    free = [replace(document, split=None) for document in documents]
    assigned = partition(free, dict.fromkeys(names[:-1], 1 / count), settings.seed, groups)
    roles = {0: "test", 1: "validation" if settings.validation else "train"}
    folds = [
        [
            replace(each, split=roles.get((names.index(str(each.split)) - fold) % count, "train"))
            for each in assigned
        ]
        for fold in range(count)
    ]
    # A copy in another group sits out the folds in which it would leak.
    leaking = [_leaking(fold, copies) for fold in folds]
    splits = (
        [None if each.id in out else each.split for each in fold]
        for fold, out in zip(folds, leaking, strict=True)
    )
    return [
        replace(document, extra={**document.extra, FOLD_SPLITS: own})
        for document, *own in zip(folds[0], *splits, strict=True)
    ]


def _check_splits(documents: Sequence[Document], settings: SplitSettings, dataset: str) -> None:
    name = f'the dataset "{dataset}"'
    classes = classes_of(documents, name)
    for fold in range(fold_count(documents)):
        pool = members(documents, "train", fold)
        trained = {label for index in pool for label in documents[index].labels}
        for label in classes:
            if label not in trained:
                raise InputError(
                    f'{name}: no document of the class "{label}" is left to train on once '
                    "validation and test are held out. Give each class at least three documents "
                    "that are not near-copies or of one group."
                )
        for split in ("validation", "test") if settings.validation else ("test",):
            if not members(documents, split, fold):
                raise InputError(
                    f"{name}: no document is left for {split}. Add more documents or groups."
                )
