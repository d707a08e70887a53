"""Assigning documents to training, validation and test."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from marklearn.corpus.record import SPLITS, Document, Label
from marklearn.files import json_digest


def text_key(text: str) -> str:
    """Return a key that texts share if they differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def partition(
    documents: Sequence[Document],
    shares: Mapping[str, float],
    seed: int,
    groups: Iterable[Hashable] | None = None,
) -> list[Document]:
    """Draw, class by class, each split in `shares` that no document is in. The rest train.

    The draw is from the documents that are not yet held out. `groups` has a value for each
    document, and those with one value stay together. By default, exact copies do.
    """
    present = {document.split for document in documents}
    missing = {split: share for split, share in shares.items() if split not in present}
    source = None if None in present else "train"
    keys = _group_keys(documents, groups)
    labels: dict[str, list[Label]] = defaultdict(list)
    for document, key in zip(documents, keys, strict=True):
        if document.split == source:
            labels[key] += document.labels
    by_class = defaultdict(list)
    counts = Counter(label for own in labels.values() for label in own)
    for key, own in labels.items():
        # A group with several labels is drawn with its rarest.
        by_class[min(own, key=counts.__getitem__, default=None)].append(key)

    drawn: dict[str, str] = {}
    for members in by_class.values():
        # Ordered by a hash, so the draw depends on neither file order nor a library's generator.
        members.sort(key=lambda key: json_digest([seed, key]))
        taken, share_so_far = 0, 0.0
        for split, share in missing.items():
            share_so_far += share
            until = max(taken + 1, round(share_so_far * len(members)))
            drawn |= dict.fromkeys(members[taken:until], split)
            taken = until
    return [
        replace(document, split=drawn.get(key, "train")) if document.split == source else document
        for document, key in zip(documents, keys, strict=True)
    ]


def separate_leaks(
    documents: Sequence[Document], groups: Iterable[Hashable] | None = None
) -> tuple[list[Document], list[Document]]:
    """Return the documents to keep, and those whose group also stands in a later split."""
    ranks = [SPLITS.index(document.split or "train") for document in documents]
    keys = _group_keys(documents, groups)
    latest = dict(sorted(zip(keys, ranks, strict=True), key=lambda pair: pair[1]))
    kept: list[Document] = []
    leaks: list[Document] = []
    for document, key, rank in zip(documents, keys, ranks, strict=True):
        (kept if rank == latest[key] else leaks).append(document)
    return kept, leaks


def _group_keys(documents: Sequence[Document], groups: Iterable[Hashable] | None) -> list[str]:
    """Name each document's group by its first text in sorted order, whatever the file's order."""
    keys = [text_key(document.text) for document in documents]
    if groups is None:
        return keys
    groups = list(groups)
    names = dict(sorted(zip(groups, keys, strict=True), key=lambda pair: pair[1], reverse=True))
    return [names[group] for group in groups]
