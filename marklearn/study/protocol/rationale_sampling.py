"""The documents that a cell trains on, with all their rationales or, after Zaidan, some."""

from collections.abc import Sequence
from dataclasses import replace

from marklearn.encoders.base import EncodedCorpus
from marklearn.files import json_digest
from marklearn.study.protocol.budgets import document_sequence, shuffled
from marklearn.study.results import Cell


def highlight_first(train: EncodedCorpus, count: int) -> EncodedCorpus:
    """Remove the rationales of all but the first `count` documents."""
    plain = [replace(document, rationales=()) for document in train.documents[count:]]
    return replace(train, documents=[*train.documents[:count], *plain])


def matching_documents(budget: int, share: float) -> int:
    """Return the number of fully highlighted documents that a lazy annotator is compared with."""
    return round(share * budget)


def highlight_lazily(train: EncodedCorpus, share: float, seed: int) -> EncodedCorpus:
    """Keep as many rationales as that share of the documents holds, drawn from all of them.

    A larger share keeps all that a smaller one does.
    """
    rationales = [document.supporting_rationales() for document in train.documents]
    count = sum(map(len, rationales[: matching_documents(len(train), share)]))
    places = [(owner, i) for owner, spans in enumerate(rationales) for i in range(len(spans))]
    places.sort(key=lambda at: json_digest([seed, str(train.documents[at[0]].id), at[1]]))
    kept = set(places[:count])
    documents = [
        replace(document, rationales=tuple(s for i, s in enumerate(spans) if (owner, i) in kept))
        for owner, (document, spans) in enumerate(zip(train.documents, rationales, strict=True))
    ]
    return replace(train, documents=documents)


def training_set(cell: Cell, pool: EncodedCorpus, selected: Sequence[int] = ()) -> EncodedCorpus:
    """Return the cell's training documents. `selected` is the sequence of an active cell."""
    sequence = document_sequence(pool.documents, cell.seed)
    if cell.order:
        order = selected if cell.order == "active" else shuffled(pool.documents, cell.seed)
        # Listed in the protocol's order, so that the same documents make the same cell.
        sequence = list(filter(set(order[: cell.budget]).__contains__, sequence))
    train = pool.take(sequence[: cell.budget])
    if cell.highlighted is not None:
        return highlight_first(train, cell.highlighted)
    if cell.lazy_share is not None:
        return highlight_lazily(train, cell.lazy_share, cell.seed)
    return train
