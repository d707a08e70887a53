"""The documents that a cell trains on."""

from collections.abc import Sequence

from marklearn.encoders.encoded import EncodedCorpus
from marklearn.study.budgets import document_sequence, shuffled
from marklearn.study.results import Cell
from marklearn.study.thinning import highlight_first, highlight_lazily


def training_set(cell: Cell, pool: EncodedCorpus, selected: Sequence[int] = ()) -> EncodedCorpus:
    """`selected` is the sequence of a cell in active order."""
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
