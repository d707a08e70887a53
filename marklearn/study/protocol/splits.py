"""Holding out a dataset's validation and test documents."""

from collections.abc import Sequence

from marklearn.corpus.labels import classes_of
from marklearn.corpus.partition import partition, separate_leaks
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.study.settings import SplitSettings


def hold_out(
    documents: Sequence[Document], settings: SplitSettings, dataset: str
) -> tuple[list[Document], list[Document]]:
    """Return the documents with their splits, and the left-out copies of held-out texts."""
    shares = {"validation": settings.validation, "test": settings.test}
    kept, leaks = separate_leaks(partition(documents, shares, settings.seed))
    _check_splits(kept, dataset)
    return kept, leaks


def _check_splits(documents: Sequence[Document], dataset: str) -> None:
    name = f'the dataset "{dataset}"'
    classes = classes_of(documents, name)
    trained = {label for each in documents if each.split == "train" for label in each.labels}
    for label in classes:
        if label not in trained:
            raise InputError(
                f'{name}: no document of the class "{label}" is left to train on once validation '
                "and test are held out. Give each class at least three different documents."
            )
    for split in ("validation", "test"):
        if not any(document.split == split for document in documents):
            raise InputError(f"{name}: no document is left for {split}. Add more documents.")
