"""Which documents a language model is asked about."""

import math
from collections import Counter
from collections.abc import Sequence

from marklearn.corpus.predictions import PredictionFile
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.files import json_digest


def is_readable(document: Document) -> bool:
    return bool(document.text.strip()) and not document.unread


def random_sample(documents: Sequence[Document], size: int) -> list[int]:
    """Return the positions of a sample, which any larger sample of the pile includes."""
    keys = _shuffle_keys(documents)
    readable = [at for at, each in enumerate(documents) if is_readable(each)]
    return sorted(sorted(readable, key=keys.__getitem__)[:size])


def least_sure(file: PredictionFile, share: float, limit: int | None) -> list[int]:
    """Return the positions of the share of rows that most need a second reader."""
    rows, documents = file.rows, [row.as_document() for row in file.rows]
    if all(row.text is None for row in rows):
        raise InputError(f'{file.path}: it has no texts to ask about. Add the column "text".')
    if share < 1 and all(row.confidence is None for row in rows):
        raise InputError(
            f"{file.path}: it states no confidences, so no row is less sure than another. Add the "
            'column "confidence", or leave --doubtful out.'
        )
    keys = _shuffle_keys(documents)
    # A person's answer needs no second opinion.
    open_rows = [
        at
        for at, row in enumerate(rows)
        if is_readable(documents[at]) and row.extra.get("answer") in (None, "")
    ]
    open_rows.sort(key=lambda at: (not rows[at].reason, rows[at].confidence or 0, keys[at]))
    return sorted(open_rows[: math.ceil(round(share * len(rows), 6))][:limit])


def _shuffle_keys(documents: Sequence[Document]) -> list[str]:
    """Return keys in a random order that holds when the pile grows. Each repeat has its own."""
    repeats: Counter[str] = Counter()
    keys = []
    for document in documents:
        repeats[document.text] += 1
        keys.append(json_digest([document.text, repeats[document.text]]))
    return keys
