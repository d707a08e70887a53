"""Assigning documents to training, validation and test."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from marklearn.corpus.record import SPLITS, Document
from marklearn.files import json_digest


def text_key(text: str) -> str:
    """Return a key that texts share if they differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def partition(
    documents: Sequence[Document], shares: Mapping[str, float], seed: int
) -> list[Document]:
    """Draw, class by class, each split in `shares` that no document is in. The rest train.

    The draw is from the documents that are not yet held out, and keeps copies of a text together.
    """
    present = {document.split for document in documents}
    missing = {split: share for split, share in shares.items() if split not in present}
    free = [document for document in documents if document.split is None]
    free = free or [document for document in documents if document.split == "train"]
    by_class = defaultdict(list)
    counts = Counter(label for document in free for label in document.labels)
    for key, labels in {text_key(document.text): document.labels for document in free}.items():
        # A document of several labels is drawn with its rarest.
        by_class[min(labels, key=counts.__getitem__, default=None)].append(key)

    drawn: dict[str, str] = {}
    for keys in by_class.values():
        # Ordered by a hash, so the draw depends on neither file order nor a library's generator.
        keys.sort(key=lambda key: json_digest([seed, key]))
        taken, share_so_far = 0, 0.0
        for split, share in missing.items():
            share_so_far += share
            until = max(taken + 1, round(share_so_far * len(keys)))
            drawn |= dict.fromkeys(keys[taken:until], split)
            taken = until
    free_ids = {document.id for document in free}
    return [
        replace(document, split=drawn.get(text_key(document.text), "train"))
        if document.id in free_ids
        else document
        for document in documents
    ]


def separate_leaks(documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """Return the documents to keep, and those whose text also stands in a later split."""
    ranks = [SPLITS.index(document.split or "train") for document in documents]
    keys = [text_key(document.text) for document in documents]
    latest = dict(sorted(zip(keys, ranks, strict=True), key=lambda pair: pair[1]))
    kept: list[Document] = []
    leaks: list[Document] = []
    for document, key, rank in zip(documents, keys, ranks, strict=True):
        (kept if rank == latest[key] else leaks).append(document)
    return kept, leaks
