"""Which documents each fold and each budget holds."""

from collections import Counter
from collections.abc import Sequence

from marklearn.corpus.record import Document
from marklearn.files import json_digest

FIRST_PER_CLASS = 5
_LADDER = (4, 6, 10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000)
# Under cross-validation, this key of a document's `extra` lists its split in each fold.
FOLD_SPLITS = "fold_splits"


def fold_count(documents: Sequence[Document]) -> int:
    return len(documents[0].extra.get(FOLD_SPLITS, [None]))


def members(documents: Sequence[Document], split: str, seed: int = 0) -> list[int]:
    """Return the positions of a split's documents. Under cross-validation each seed has a fold."""
    folds = (document.extra.get(FOLD_SPLITS, [document.split]) for document in documents)
    return [index for index, splits in enumerate(folds) if splits[seed % len(splits)] == split]


def smallest_pool(documents: Sequence[Document]) -> int:
    return min(len(members(documents, "train", fold)) for fold in range(fold_count(documents)))


def document_sequence(pool: Sequence[Document], seed: int) -> list[int]:
    """Order the pool: five random documents a class, taken in turns, and the rest at random.

    A budget is a prefix of this sequence. It depends on no method and on no other budget.
    """
    order = shuffled(pool, seed)
    seen: Counter[object] = Counter()
    turns = {}
    for index in order:
        # With several labels, a document comes at the turn of the one that has been seen least.
        turns[index] = min([FIRST_PER_CLASS, *(seen[label] for label in pool[index].labels)])
        seen.update(pool[index].labels)
    return sorted(order, key=turns.__getitem__)


def shuffled(documents: Sequence[Document], seed: int | str) -> list[int]:
    """Shuffle by a hash, so the draw depends on neither file order nor a library's generator."""
    return sorted(range(len(documents)), key=lambda i: json_digest([seed, str(documents[i].id)]))


def stratified_subset(documents: Sequence[Document], size: int) -> list[int]:
    """Draw a subset in proportion to the classes. A larger one contains a smaller."""
    order = shuffled(documents, "subset")
    totals = Counter(document.labels[:1] for document in documents)
    seen: Counter[object] = Counter()
    depths = {}
    for index in order:
        stratum = documents[index].labels[:1]
        depths[index] = seen[stratum] / totals[stratum]
        seen[stratum] += 1
    return sorted(sorted(order, key=depths.__getitem__)[:size])


def fitted_budgets(pool: int, classes: int) -> list[int]:
    """Return budgets that span a pool of this size."""
    last = min(pool, _LADDER[-1])
    first = max(2 * classes, 10 if pool >= 30 else 0)
    return [*(budget for budget in _LADDER if first <= budget < 0.9 * last), last]
