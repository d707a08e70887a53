"""Holding out a dataset's validation and test documents."""

from collections.abc import Sequence
from dataclasses import replace

from marklearn.corpus.labels import classes_of
from marklearn.corpus.partition import partition, separate_leaks
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.study.protocol.budgets import FOLD_SPLITS, fold_count, members
from marklearn.study.settings import SplitSettings


def hold_out(
    documents: Sequence[Document], settings: SplitSettings, dataset: str
) -> tuple[list[Document], list[Document]]:
    """Return the documents with their splits, and the left-out copies of held-out texts."""
    if dataset in settings.cross_validate:
        kept, leaks = _in_folds(documents, settings), list[Document]()
    else:
        shares = {"validation": settings.validation, "test": settings.test}
        shares = {split: share for split, share in shares.items() if share}
        kept, leaks = separate_leaks(partition(documents, shares, settings.seed))
    _check_splits(kept, settings, dataset)
    return kept, leaks


def _in_folds(documents: Sequence[Document], settings: SplitSettings) -> list[Document]:
    """Deal all documents into folds. Each fold is tested once, while the next validates."""
    count = settings.folds
    # What `partition` leaves over it calls "train", which is the last fold here.
    names = [*map(str, range(count - 1)), "train"]
    free = [replace(document, split=None) for document in documents]
    roles = {0: "test", 1: "validation" if settings.validation else "train"}
    dealt = []
    for document in partition(free, dict.fromkeys(names[:-1], 1 / count), settings.seed):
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
                    "validation and test are held out. Give each class at least three different "
                    "documents."
                )
        for split in ("validation", "test") if settings.validation else ("test",):
            if not members(documents, split, fold):
                raise InputError(f"{name}: no document is left for {split}. Add more documents.")
