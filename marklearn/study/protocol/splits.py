"""Holding out a dataset's validation and test documents."""

from collections.abc import Sequence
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
    """Return the documents with their splits, less those whose group is held out, and those."""
    groups = groups_of(documents, settings, dataset)
    if dataset in settings.cross_validate:
        kept, leaks = _in_folds(documents, groups, settings), list[Document]()
    else:
        shares = {"validation": settings.validation, "test": settings.test}
        shares = {split: share for split, share in shares.items() if share}
        kept, leaks = separate_leaks(partition(documents, shares, settings.seed, groups), groups)
    _check_splits(kept, settings, dataset)
    return kept, leaks


def groups_of(documents: Sequence[Document], settings: SplitSettings, dataset: str) -> list[int]:
    """Number the documents so that those which must stay on one side share a number."""
    keys: list[str | None] = [text_key(document.text) for document in documents]
    if column := settings.groups.get(dataset):
        values = [document.extra.get(column) for document in documents]
        keys = [None if value in (None, "") else str(value) for value in values]
        if not any(keys):
            columns = dict.fromkeys(name for document in documents for name in document.extra)
            hint = suggest(column, columns) if columns else "They have only texts and labels."
            raise InputError(f'split.groups: "{dataset}" has no column "{column}". {hint}')
    if column or settings.group_near_copies:
        return near_copy_groups(documents, keys).tolist()
    numbers: dict[str | None, int] = {}
    return [numbers.setdefault(key, index) for index, key in enumerate(keys)]


def _in_folds(
    documents: Sequence[Document], groups: Sequence[int], settings: SplitSettings
) -> list[Document]:
    """Deal all documents into folds. Each fold is tested once, while the next validates."""
    count = settings.folds
    # What `partition` leaves over it calls "train", which is the last fold here.
    names = [*map(str, range(count - 1)), "train"]
    free = [replace(document, split=None) for document in documents]
    roles = {0: "test", 1: "validation" if settings.validation else "train"}
    dealt = []
    for document in partition(free, dict.fromkeys(names[:-1], 1 / count), settings.seed, groups):
        own = names.index(str(document.split))
        splits = [roles.get((own - fold) % count, "train") for fold in range(count)]
        extra = {**document.extra, FOLD_SPLITS: splits}
        dealt.append(replace(document, split=splits[0], extra=extra))
    return dealt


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
