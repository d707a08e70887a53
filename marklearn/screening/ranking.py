"""Ranking a pile by the reviewer's decisions, highlights and criteria.

Four linear views score each document, and their standardised scores are added: its terms, its mean
sentence vector, its likeness to the highlighted words, and its most highlight-like sentences. A
teacher's answers are added as far as the decisions bear them out.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from marklearn.corpus.record import Span
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Advance, Encoder
from marklearn.encoders.terms import terms_and_signs
from marklearn.learners.ridge import Features, fit_ridge
from marklearn.screening import Decision
from marklearn.screening.features import Vocabulary
from marklearn.screening.sentences import Sentences, SentenceStore
from marklearn.screening.teacher import Teacher, trust

# The views' weights, beside 1 for the terms.
_VECTORS, _HIGHLIGHTED_WORDS, _SENTENCES = 0.7, 1.5, 4.5
# Of documents: the ridge penalty, and the relevant ones' total weight over the others'.
_PENALTY, _RELEVANT_WEIGHT = 2.0, 20
# A relevant document's weight grows with this power of its place in the reading order.
_LATENESS = 0.5
# Of sentences: that ratio for highlighted ones, and the weight of their vectors beside their terms.
_HIGHLIGHT_WEIGHT, _SENTENCE_VECTORS = 0.25, 0.4
# How nearly a document's score is that of its best sentence.
_SHARPNESS = 1.5
# A view of fewer documents cannot be standardised.
_LEAST_ENCODED = 30
_SLICE_SECONDS, _SLICE_DOCUMENTS, _BATCH_DOCUMENTS = 0.7, 4, 64
# In a batch, a longer text than this counts as several documents.
_DOCUMENT_CHARACTERS = 2000
# How many of a teacher's answers are learnt from, to rank the documents that it did not read.
_MOST_TAUGHT = 5000
_NEXT, _WORDS_SHOWN = 20, 8
_TEXTS_KEPT = 200


class LazyTexts(Sequence[str]):
    """Texts that are read by their positions only when needed, and then those in `more`."""

    def __init__(
        self, read: Callable[[range], list[str]], size: int, more: Sequence[str] = ()
    ) -> None:
        self.read, self._size, self._more = read, size, more
        # A text is wanted a few times in a row while it is encoded.
        self._text = lru_cache(_TEXTS_KEPT)(lambda position: self[position : position + 1][0])

    def __len__(self) -> int:
        return self._size + len(self._more)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(wanted := range(len(self))[index], int):
            return self._text(wanted)
        more = [self._more[each - self._size] for each in wanted if each >= self._size]
        return [*self.read(wanted[: len(wanted) - len(more)]), *more]


class Ranker:
    """Ranks one pile. It needs no encoder, and improves as `encode_more` adds sentence vectors.

    Args:
        texts: The pile.
        splitter: Cuts its texts into sentences.
        criteria: What a relevant document is about. It counts as one, highlighted throughout.
        teacher: Somebody's answers for some or all of the texts.
    """

    def __init__(
        self,
        texts: Sequence[str],
        splitter: Splitter,
        criteria: str | None = "",
        teacher: Teacher | None = None,
    ) -> None:
        self._size, criteria = len(texts), (criteria or "").strip()
        more = [criteria] if criteria else []
        self._texts: Sequence[str] = (
            LazyTexts(texts.read, self._size, more)
            if isinstance(texts, LazyTexts)
            else [*texts, *more]
        )
        whole = (Span(0, len(criteria)),)
        self._criteria = [Decision(self._size, True, "chosen", whole)] if criteria else []
        self._vocabulary = Vocabulary(self._texts)
        self._store = SentenceStore(self._texts, splitter, self._vocabulary)
        self._splitter, self._teacher = splitter, teacher
        self._by_teacher = self._taught(teacher) if teacher else None
        # Ties are broken at random, since a file is often sorted by something that matters.
        self._shuffled = np.random.default_rng(0).permutation(self._size)
        # What the latest ranking found, for the passages.
        self._term_weights: Any = None
        self._sentence_scores: tuple[Sentences, np.ndarray] | None = None
        self.rank([])

    @property
    def encoded(self) -> int:
        """The number of documents that have their sentence vectors."""
        return int(self._store.is_encoded[: self._size].sum())

    def rank(self, decisions: Sequence[Decision]) -> np.ndarray:
        """Return the positions of all undecided documents, the likeliest first."""
        self._decisions = [each for each in decisions if each.relevant is not None]
        self._ranking = self._order(self._scores([*self._criteria, *self._decisions]))
        return self._ranking

    def encode_more(self, encoder: Encoder) -> bool:
        """Encode for about a second, and return whether any document is left to encode."""
        waiting, deadline = self._waiting(), time.monotonic() + _SLICE_SECONDS
        done, size = 0, _SLICE_DOCUMENTS
        while done < len(waiting) and time.monotonic() < deadline:
            self._store.add(batch := self._batch(waiting[done:], size), encoder)
            done, size = done + len(batch), min(2 * size, _BATCH_DOCUMENTS)
        return done < len(waiting)

    def encode_all(self, encoder: Encoder, advance: Advance = lambda _: None) -> None:
        """Encode the whole pile, and call `advance` with the number of documents done."""
        waiting = self._waiting()
        while batch := self._batch(waiting, _BATCH_DOCUMENTS):
            self._store.add(batch, encoder)
            waiting = waiting[len(batch) :]
            advance(sum(each < self._size for each in batch))

    def passage(self, position: int) -> Span | None:
        """Return the sentence that speaks most for the document, by the latest ranking."""
        if self._teacher and (quotes := self._teacher.quotes[position]):
            return quotes[0]
        text = self._texts[position]
        spans = self._splitter.split(text)
        if len(spans) < 2 or self._term_weights is None:
            return None
        terms = self._vocabulary.transform([text[span.start : span.end] for span in spans])
        scores = terms.scores(self._term_weights)
        if self._sentence_scores:
            sentences, by_row = self._sentence_scores
            if len(rows := sentences.rows.get(position, np.array([]))) == len(spans):
                scores = by_row[rows]
        return spans[int(scores.argmax())] if np.ptp(scores) else None

    def highlight_effect(self) -> tuple[list[str], int]:
        """Return the chief highlighted words, and how many of the next 20 they brought up."""
        phrases = [self._phrases(each) for each in self._decisions if _is_highlighted(each)]
        if not phrases:
            return [], 0
        pile, numbers = self._vocabulary.pile, self._vocabulary.numbers
        counts = Counter(
            word for phrase in phrases for word in sorted(set(terms_and_signs(phrase)))
        )
        holding = np.bincount(pile.words.indices, minlength=len(numbers))
        weights = {
            word: count * np.log(len(self._texts) / holding[numbers[word]]) ** 2
            for word, count in counts.items()
            if word in numbers and word[0].isalpha()
        }
        bare = [Decision(each.position, each.relevant) for each in self._decisions]
        kept = self._term_weights, self._sentence_scores
        without = self._order(self._scores([*self._criteria, *bare]))
        self._term_weights, self._sentence_scores = kept
        moved = len(np.setdiff1d(self._ranking[:_NEXT], without[:_NEXT]))
        return sorted(weights, key=lambda word: -weights[word])[:_WORDS_SHOWN], moved

    def _order(self, scores: np.ndarray) -> np.ndarray:
        unread = np.ones(self._size, dtype=bool)
        unread[[each.position for each in self._decisions]] = False
        positions = self._shuffled[unread[self._shuffled]]
        return positions[np.argsort(-scores[positions], kind="stable")]

    def _waiting(self) -> np.ndarray:
        """Return what is still to encode: first what the views learn from, then the likeliest."""
        taught = sorted([*self._criteria, *self._decisions], key=lambda each: not each.relevant)
        queue = np.append(np.array([each.position for each in taught], dtype=int), self._ranking)
        return queue[~self._store.is_encoded[queue]]

    def _batch(self, waiting: np.ndarray, size: int) -> list[int]:
        lengths = np.cumsum([len(self._texts[each]) for each in waiting[:size]])
        return waiting[: max((lengths <= size * _DOCUMENT_CHARACTERS).sum(), 1)].tolist()

    def _taught(self, teacher: Teacher) -> np.ndarray:
        """Score documents by the teacher's answers, and those without one by their terms."""
        answered = np.flatnonzero(~np.isnan(teacher.log_odds))
        pile, by_terms = self._vocabulary.pile, np.zeros(len(self._texts))
        if not len(answered):
            return by_terms
        if len(answered) < self._size:
            rows = np.random.default_rng(0).permutation(answered)[:_MOST_TAUGHT]
            relevant = teacher.log_odds[rows] > 0
            by_terms = pile.scores(_fit_weighted(pile.take(rows), relevant, _balanced(relevant, 1)))
        return _completed(teacher.log_odds[answered], answered, by_terms)

    def _scores(self, decisions: Sequence[Decision]) -> np.ndarray:
        scores = self._own_scores(decisions)
        if self._by_teacher is None:
            return scores
        decided = decisions[len(self._criteria) :]
        relevant = np.array([each.relevant for each in decided], dtype=float)
        weight = trust(self._by_teacher[[each.position for each in decided]], relevant)
        return _standardised(scores) + weight * self._by_teacher

    def _own_scores(self, decisions: Sequence[Decision]) -> np.ndarray:
        self._term_weights = self._sentence_scores = None
        if not decisions:
            return np.zeros(len(self._texts))
        positions = np.array([each.position for each in decisions])
        relevant = np.array([each.relevant for each in decisions], dtype=bool)
        pile = self._vocabulary.pile
        weights = _fit_documents(pile.take(positions), relevant)
        self._term_weights = weights if relevant.any() else None
        by_words = _standardised(pile.scores(weights))

        # Highlights weigh by the share of the relevant documents that have any.
        highlighted = [each for each in decisions if _is_highlighted(each)]
        share = len(highlighted) / max(relevant.sum(), 1)
        if highlighted:
            phrases = self._vocabulary.transform([self._phrases(each) for each in highlighted])
            likeness = pile.scores(phrases.combine(np.ones(len(highlighted), dtype=np.float32)))
            by_words += share * _HIGHLIGHTED_WORDS * _standardised(likeness)
        if self.encoded < min(_LEAST_ENCODED, self._size):
            return by_words

        scores = by_words + _VECTORS * self._by_vectors(positions, relevant, by_words)
        if highlighted:
            scores += share * _SENTENCES * self._by_sentences(decisions, by_words)
        return scores

    def _by_vectors(
        self, positions: np.ndarray, relevant: np.ndarray, by_words: np.ndarray
    ) -> np.ndarray:
        encoded, means = self._store.means
        rows = np.full(len(self._texts), -1)
        rows[encoded] = np.arange(len(encoded))
        has_row = rows[positions] >= 0
        if not relevant[has_row].any():
            return np.zeros(len(by_words))
        weights = _fit_documents(means.take(rows[positions[has_row]]), relevant[has_row])
        return _completed(means.scores(weights), encoded, by_words)

    def _by_sentences(self, decisions: Sequence[Decision], by_words: np.ndarray) -> np.ndarray:
        """Learn to tell highlighted sentences from the rest, and score documents by their best."""
        sentences = self._store.sentences
        # 1 is highlighted, and 0 is not. A relevant document without highlights cannot say which.
        labels = np.full(sentences.bounds[-1], -1)
        for each in decisions:
            if (own := sentences.rows.get(each.position)) is None:
                continue
            if _is_highlighted(each):
                labels[own] = sentences.overlapping(each.position, each.highlights)
            elif not each.relevant:
                labels[own] = 0
        rows = np.flatnonzero(labels >= 0)
        if not (marked := labels[rows] == 1).any():
            return np.zeros(len(by_words))
        parts: list[tuple[float, Features]] = [
            (1.0, sentences.terms.take(rows)),
            (_SENTENCE_VECTORS, sentences.vectors.take(rows)),
        ]
        (of_terms, of_vectors), _ = fit_ridge(parts, marked, _balanced(marked, _HIGHLIGHT_WEIGHT))
        scores = _standardised(
            sentences.terms.scores(of_terms) + sentences.vectors.scores(of_vectors)
        )
        self._sentence_scores = sentences, scores
        pooled = np.logaddexp.reduceat(_SHARPNESS * scores, sentences.bounds[:-1])
        return _completed(pooled, sentences.positions, by_words)

    def _phrases(self, decision: Decision) -> str:
        text = self._texts[decision.position]
        return "\n".join(text[span.start : span.end] for span in decision.highlights)


def _is_highlighted(decision: Decision) -> bool:
    return bool(decision.relevant and decision.highlights)


def _fit_documents(features: Features, relevant: np.ndarray) -> Any:
    # Later finds count for more, since what is left is more like them than like the first.
    lateness = np.where(relevant, (np.arange(len(relevant)) + 5) ** _LATENESS, 0)
    weights = _balanced(relevant, _RELEVANT_WEIGHT)
    weights[relevant] = lateness[relevant] * relevant.sum() / max(lateness.sum(), 1)
    return _fit_weighted(features, relevant, weights)


def _fit_weighted(features: Features, relevant: np.ndarray, weights: np.ndarray) -> Any:
    (slopes,), _ = fit_ridge([(1.0, features)], relevant, weights / weights.mean() / _PENALTY)
    return slopes


def _balanced(positive: np.ndarray, ratio: float) -> np.ndarray:
    """Return weights of 1 for the positive rows, which total `ratio` times the others'."""
    return np.where(positive, 1, max(positive.sum(), 1) / ratio / max((~positive).sum(), 1))


def _standardised(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / max(scores.std(), 1e-9)


def _completed(scores: np.ndarray, positions: np.ndarray, by_words: np.ndarray) -> np.ndarray:
    """Standardise a view, and give the documents that it lacks what their words predict of it."""
    scores, known = _standardised(scores), by_words[positions]
    slope = max((scores * _standardised(known)).mean(), 0) / max(known.std(), 1e-9)
    completed = slope * (by_words - known.mean())
    completed[positions] = scores
    return completed
