"""Finding documents that are one text with small changes, such as an added signature.

A text loses its footer and letterhead, and is sketched by the lowest hashes of its word triples.
Two texts are near-copies if they share over half of the shorter one's triples, not counting
boilerplate that many texts have. Time and memory grow in step with the number of words.
"""

import zlib
from collections.abc import Hashable, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from marklearn.corpus.footers import Body, bodies, plain_words
from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document

# Models of version 3 store sketches, so these two and the hashes cannot change.
_SHINGLE_WORDS, _SKETCH_SIZE = 3, 128
# A triple is boilerplate if more than this many texts have it, and more than one text in this many.
_BOILERPLATE = 8
# A sentence is no copy of each long text that quotes it.
_LEAST_SHARE_OF_LONGER = 0.25
# A text with no more triples of its own than a name adds is a copy of its boilerplate.
_NAME = 4
_PAIRS_AT_ONCE = 20_000
_NO_LIMIT = 2**32 - 1


def near_copy_groups(
    documents: Sequence[Document], keys: Sequence[Hashable] | None = None
) -> np.ndarray:
    """Return for each document the position of the first one in its group of near-copies.

    Documents with equal `keys`, such as the clauses of a contract, share a group too. A key of
    None joins nothing.
    """
    firsts = _groups(_sketches(documents))
    if keys is None:
        return firsts
    seen: dict[Hashable, int] = {}
    keyed = [i if key is None else seen.setdefault(key, i) for i, key in enumerate(keys)]
    positions = np.arange(len(firsts))
    return _components(len(firsts), np.r_[positions, positions], np.r_[firsts, keyed])


def has_near_copy(documents: Sequence[Document], among: Sequence[Document]) -> np.ndarray:
    """Flag the documents that are in a group with one of the others."""
    return near_copy_groups([*among, *documents])[len(among) :] < len(among)


def matches_sketches(documents: Sequence[Document], stored: np.ndarray) -> np.ndarray:
    """The same for the sketches in a model of version 3, of which each ends with a 0."""
    ends = np.flatnonzero(stored == 0) + 1
    known = [each[:-1].tobytes() for each in np.split(stored, ends)[:-1]]
    return _groups([*known, *_sketches(documents)])[len(known) :] < len(known)


def representatives(documents: Sequence[Document]) -> np.ndarray:
    """Return the positions of the documents to count: one for each group and label."""
    groups = near_copy_groups(documents).tolist()
    firsts: dict[object, int] = {}
    for index, (group, document) in enumerate(zip(groups, documents, strict=True)):
        firsts.setdefault((group, document.labels), index)
    return np.array([*firsts.values()], dtype=int)


def _sketches(documents: Sequence[Document]) -> list[bytes]:
    texts = [document.text for document in documents]
    return [_sketch(text, body) for text, body in zip(texts, bodies(texts), strict=True)]


# The page and a study ask about the same documents at every fit.
@lru_cache(maxsize=4096)
def _sketch(text: str, body: Body) -> bytes:
    """Return the lowest hashes of the triples among these words, ascending. None of them is 0."""
    every = plain_words(text)
    tokens = [word for start, end in body for word in every[start:end]]
    shingles = zip(*(tokens[first:] for first in range(_SHINGLE_WORDS)), strict=False)
    whole = text_key(text) if len(tokens) == len(every) else " ".join(tokens)
    phrases = [*map(" ".join, shingles)] or [whole]
    hashes = np.array([zlib.crc32(each.encode(errors="replace")) for each in phrases], "<u4")
    return np.unique(hashes.clip(min=1))[:_SKETCH_SIZE].tobytes()


def _groups(given: Sequence[bytes]) -> np.ndarray:
    if not given:
        return np.zeros(0, dtype=int)
    # In an order of their own, so that the groups do not depend on the file's.
    distinct = sorted(set(given), key=lambda sketch: (len(sketch), sketch))
    position = {sketch: index for index, sketch in enumerate(distinct)}
    labels = _components(len(distinct), *_near_pairs(distinct))
    _, firsts, inverse = np.unique(
        labels[[position[sketch] for sketch in given]], return_index=True, return_inverse=True
    )
    return firsts[inverse]


def _near_pairs(distinct: Sequence[bytes], has_boilerplate: bool = True) -> np.ndarray:
    """Return [2, pairs]."""
    hashes = np.frombuffer(b"".join(distinct), "<u4")
    sizes = np.array([len(sketch) // 4 for sketch in distinct])
    bounds = np.r_[0, sizes.cumsum()]
    values, columns, frequencies = np.unique(hashes, return_inverse=True, return_counts=True)
    holds = sparse.csr_array((np.ones(len(hashes), dtype=np.int8), columns, bounds))
    most = max(_BOILERPLATE, len(distinct) / _BOILERPLATE) if has_boilerplate else np.inf
    is_own = frequencies <= most
    # A full sketch says nothing of the hashes above its last.
    limits = np.where(sizes < _SKETCH_SIZE, _NO_LIMIT, hashes[bounds[1:] - 1])

    candidates, near = _candidates(holds[:, is_own & (frequencies > 1)]), []
    for pairs in np.array_split(candidates, 1 + candidates.shape[1] // _PAIRS_AT_ONCE, axis=1):
        limit = limits[pairs].min(axis=0)

        def count(matrix: sparse.csr_array, limit: np.ndarray = limit) -> np.ndarray:
            """Count each row's comparable triples: all of them, and those of no boilerplate."""
            rows, columns = matrix.nonzero()
            is_known = values[columns] <= limit[rows]
            kinds = is_known, is_known & is_own[columns]
            return np.array([np.bincount(rows[each], minlength=len(limit)) for each in kinds])

        left, right = holds[pairs[0]], holds[pairs[1]]
        shared, shared_own = count(left * right)
        whole, own = np.stack([count(left), count(right)], axis=1)
        # One triple more than half, so that short texts must share nearly all.
        is_near = shared_own >= own.min(axis=0) / 2 + 1
        near.append(pairs[:, is_near & (shared >= _LEAST_SHARE_OF_LONGER * whole.max(axis=0))])
    own_sizes = holds @ is_own.astype(int)
    if len(bare := np.flatnonzero((own_sizes <= _NAME) & (2 * own_sizes < sizes))):
        forms = [distinct[index] for index in bare.tolist()]
        near.append(bare[_near_pairs(forms, has_boilerplate=False)])
    return np.hstack(near)


def _candidates(holds: sparse.csr_array) -> np.ndarray:  # [2, pairs]
    """Pair each holder of a triple with the one before it and with the shortest, never with all."""
    by_triple, texts = holds.tocsc(), holds.shape[0]
    holders = by_triple.indices.astype(np.int64)
    starts = np.repeat(by_triple.indptr[:-1], np.diff(by_triple.indptr))
    later = np.flatnonzero(np.arange(len(holders)) > starts)
    far = later[later - 1 > starts[later]]
    codes = np.r_[
        holders[later - 1] * texts + holders[later], holders[starts[far]] * texts + holders[far]
    ]
    codes, votes = np.unique(codes, return_counts=True)
    pairs = np.array(np.divmod(codes, texts))
    # A stray common phrase or two is not worth a comparison.
    return pairs[:, votes >= np.diff(holds.indptr)[pairs].min(axis=0) / 8]


def _components(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return for each node the lowest one that the edges connect it to."""
    edges = sparse.coo_array((np.ones(len(left)), (left, right)), shape=(count, count))
    labels = connected_components(edges, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]
