"""Keeping out of a model the words that one document alone has, such as a name or a PIN."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.record import Document
from marklearn.corpus.words import words, words_under
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.terms import hashed_terms, terms_of
from marklearn.errors import InputError
from marklearn.learners.base import Task

# A text and its copy are one document. What stands in more copies than that is a form letter.
_MOST_COPIES = 2


def without_rare_words(task: Task) -> Task:
    """Give the task its vocabulary, and take all other words out of any tfidf vectors.

    It has the words that several documents share, that people highlighted, or that name or
    describe a class. A teacher's quote is nobody's highlight.
    """
    if task.keep_rare_words or task.vocabulary is not None:
        return task
    # Apart, since a pile may hold a part of a labelled document.
    kept = shared_words(task.taught.documents)
    kept |= shared_words(task.unlabelled.documents) if task.unlabelled else set()
    kept |= _highlighted_words(task.train.documents)
    if not kept and sparse.issparse(task.train.vectors):
        raise InputError(
            "no word is highlighted or stands in two training documents, so none can be learnt. "
            "Give more documents, or pass --keep-rare-words."
        )
    kept.update(*map(terms_of, [*task.class_names, *task.descriptions]))
    task = replace(task, vocabulary=frozenset(kept))
    if not sparse.issparse(task.train.vectors):
        return task
    columns = sparse.csr_array(task.train.encoder.encode([" ".join(kept)], lambda _: None)).indices

    def narrowed(corpus: EncodedCorpus) -> EncodedCorpus:
        vectors = sparse.csr_array(corpus.vectors, copy=True)
        vectors.data *= np.isin(vectors.indices, columns)
        vectors.eliminate_zeros()
        return replace(corpus, vectors=vectors)

    teacher, pile = (narrowed(each) if each else None for each in (task.teacher, task.unlabelled))
    return replace(task, train=narrowed(task.train), teacher=teacher, unlabelled=pile)


def kept_terms(terms: np.ndarray, vocabulary: Collection[str] | None) -> np.ndarray:
    """Return those of some `hashed_terms` that a task's vocabulary has."""
    if vocabulary is None:
        return terms
    return terms[np.isin(terms, [term for term, _, _ in hashed_terms(" ".join(vocabulary))])]


def shared_words(documents: Sequence[Document]) -> set[str]:
    """Return the words that several documents have."""
    first_group: dict[str, int] = {}
    shared, holders = set(), Counter[str]()
    for document, group in zip(documents, near_copy_groups(documents).tolist(), strict=True):
        holders.update(own := _distinct_words(document.text).split())
        shared |= {word for word in own if first_group.setdefault(word, group) != group}
    return shared | {word for word, count in holders.items() if count > _MOST_COPIES}


# The page and a study ask about the same documents at every fit.
@lru_cache(maxsize=4096)
def _distinct_words(text: str) -> str:
    return " ".join(set(terms_of(text)))


def _highlighted_words(documents: Iterable[Document]) -> set[str]:
    found: set[str] = set()
    for document in (each for each in documents if each.rationales):
        places = words(document.text)
        for under in filter(None, (words_under(span, places) for span in document.rationales)):
            found.update(terms_of(document.text[places[under[0]].start : places[under[-1]].end]))
    return found
