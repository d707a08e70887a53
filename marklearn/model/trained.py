"""A trained model, from raw text to predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np

from marklearn.corpus.near_copies import matches_sketches
from marklearn.corpus.partition import text_key
from marklearn.corpus.reasons import LOW_CONFIDENCE, UNLIKE_ANY, UNREADABLE
from marklearn.corpus.record import Document, Label
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncodedCorpus, Encoder, EncoderSpec, encode_documents, unencoded
from marklearn.encoders.loading import open_encoder
from marklearn.errors import InputError
from marklearn.files import json_digest
from marklearn.learners.base import Predictor
from marklearn.learners.highlighter import Highlighter, weigh_sentences
from marklearn.learners.metrics import confidence, decide
from marklearn.model.boilerplate import is_boilerplate
from marklearn.model.fingerprints import Fingerprints
from marklearn.model.novelty import Novelty
from marklearn.model.record import OutOfFold, TrainingRecord
from marklearn.model.thresholds import Threshold

_BATCH_CHARACTERS, _BATCH_DOCUMENTS = 100_000, 1000


class Evidence(TypedDict):
    start: int
    end: int
    weight: float
    # The label that it speaks for, wherever that is not simply the document's one label.
    label: NotRequired[Label]
    # Set on the best passage for a class that the document was not given.
    closest: NotRequired[bool]
    page: NotRequired[int | None]


@dataclass(frozen=True)
class Prediction:
    probabilities: np.ndarray  # [classes]
    evidence: list[Evidence]
    # Why the document is set aside for a person to label, if it is.
    reason: str | None = None


@dataclass(frozen=True)
class Model:
    method: str
    classes: Sequence[Label]
    multi_label: bool
    splitter: Splitter
    encoder_spec: EncoderSpec
    predictor: Predictor
    highlighter: Highlighter | None
    training: TrainingRecord
    # Of the texts that it has learnt from, so that `evaluate` can tell.
    fingerprints: Fingerprints | None = None
    # The folder of the encoder's copy, if the model carries one.
    bundle: Path | None = None
    # Whether its documents are read with a title or subject joined to the text, unaided.
    join_title: bool = True
    # What stood for `fingerprints` in models up to version 3: hashes, and in version 3 sketches.
    seen: np.ndarray | None = None
    sketches: np.ndarray | None = None
    out_of_fold: OutOfFold | None = None
    novelty: Novelty | None = None
    # Set by `calibrate`.
    threshold: Threshold | None = None
    # Its README.md, if someone has edited it, or "" if they have deleted it.
    edited_card: str | None = None

    @property
    def documents(self) -> int:
        """The number of documents that it was trained on."""
        return self.training.documents or sum(self.training.documents_by_class)

    def has_learnt(self, documents: Sequence[Document]) -> np.ndarray:
        """Flag the documents that it was trained or tuned on, and their near-copies."""
        if self.fingerprints:
            return self.fingerprints.match(documents)
        found = np.isin(text_hashes(documents), [] if self.seen is None else self.seen)
        if self.sketches is not None:
            found |= matches_sketches(documents, self.sketches)
        return found

    def open_encoder(self, device: str = "auto", cached: bool = True) -> Encoder:
        spec = self.encoder_spec
        if self.bundle:
            spec = replace(spec, name=str(self.bundle), revision=None)
        return self.predictor.encoder(open_encoder(spec, device, cached), device)

    def encode(
        self, documents: Sequence[Document], encoder: Encoder, title: str | None = None
    ) -> EncodedCorpus:
        return encode_documents(encoder, [*map(self.splitter.with_sentences, documents)], title)

    def predict(
        self,
        documents: Sequence[Document],
        encoder: Encoder,
        explain: bool = False,
        min_confidence: float = 0.0,
        read_all: bool = True,
        sought: int | None = None,
    ) -> list[Prediction | None]:
        """Return a prediction for each document, or None for one with no text.

        `min_confidence` can raise the model's own threshold, but never lower it. Without
        `read_all`, the encoder reads only the documents that the words leave in doubt. `sought`
        is the index of a class whose evidence comes first, even where the document lacks it.
        """
        self.check_reading(min_confidence, read_all)
        options = explain, min_confidence, sought
        results: list[Prediction | None] = [None] * len(documents)
        readable = [index for index, each in enumerate(documents) if each.text.strip()]
        if not readable:
            return results
        cut = [self.splitter.with_sentences(documents[index]) for index in readable]
        is_settled = np.zeros(len(cut), dtype=bool)
        if not read_all and (quick := self._first_pass()):
            words = unencoded(encoder, cut)
            probabilities = quick.predictor.probabilities(words)
            is_settled = quick.predictor.settles(probabilities)
            settled = words.take(np.flatnonzero(is_settled).tolist())
            found = quick._predictions(settled, probabilities[is_settled], *options)
            for index, prediction in zip(compress(readable, is_settled), found, strict=True):
                results[index] = prediction
        if not is_settled.all():
            corpus = encode_documents(encoder, [*compress(cut, ~is_settled)])
            found = self._predictions(corpus, self.predictor.probabilities(corpus), *options)
            for index, prediction in zip(compress(readable, ~is_settled), found, strict=True):
                results[index] = prediction
        return results

    def check_reading(self, min_confidence: float, read_all: bool) -> None:
        if not read_all and (min_confidence or self.threshold):
            raise InputError(
                "a threshold holds only for documents that are read in full. Leave out --skim "
                "(in Python, read_all=False)."
            )

    def _first_pass(self) -> "Model | None":
        quick = self.predictor.first_pass()
        return replace(self, predictor=quick, highlighter=None) if quick else None

    def _predictions(
        self,
        corpus: EncodedCorpus,
        probabilities: np.ndarray,
        explain: bool,
        min_confidence: float,
        sought: int | None,
    ) -> list[Prediction]:
        evidence: list[list[Evidence]] = [[] for _ in corpus.documents]
        if explain:
            evidence = self._evidence(corpus, probabilities, sought)
        reasons = self._reasons(corpus, probabilities, min_confidence)
        return [*map(Prediction, probabilities, evidence, reasons)]

    def _evidence(
        self, corpus: EncodedCorpus, probabilities: np.ndarray, sought: int | None
    ) -> list[list[Evidence]]:
        """Return each document's evidence: for the sought class first, and then by weight."""
        is_given = np.zeros(probabilities.shape, dtype=bool)
        is_given[self.claims(probabilities)] = True
        is_shown = is_given.copy()
        if sought is not None:
            is_shown &= self.multi_label
            is_shown[:, sought] = True
        owners, targets = is_shown.nonzero()
        claimed = corpus.take(owners.tolist()) if self.multi_label else corpus
        weighed = self.evidence_weights(claimed, targets, ~is_given[owners, targets])
        weights = claimed.by_document(weighed)
        evidence: list[list[Evidence]] = [[] for _ in corpus.documents]
        for owner, target, own in zip(owners.tolist(), targets.tolist(), weights, strict=False):
            document = corpus.documents[owner]
            listed = _listed(document, own)
            if not is_given[owner, target]:
                listed = [{**each, "weight": 1.0, "closest": True} for each in listed[:1]]
            if self.multi_label or document.unread or not is_given[owner, target]:
                listed = [{**each, "label": self.classes[target]} for each in listed]
            evidence[owner] += listed
        if self.multi_label:
            first = None if sought is None else self.classes[sought]
            for merged in evidence:
                merged.sort(key=lambda each: (each["label"] != first, -each["weight"]))
        return evidence

    def _reasons(
        self, corpus: EncodedCorpus, probabilities: np.ndarray, min_confidence: float
    ) -> list[str | None]:
        """Say why each document is set aside. Without a threshold, only one read in part is."""
        reasons = [self._doubt(row, min_confidence) for row in probabilities]
        if self.novelty and (min_confidence or self.threshold):
            for index in np.flatnonzero(self.novelty.scores(corpus) < self.novelty.cut):
                # Without a stored threshold, a doubtful document keeps the reason that it had.
                reasons[index] = UNLIKE_ANY if self.threshold else reasons[index] or UNLIKE_ANY
        pairs = zip(corpus.documents, reasons, strict=True)
        return [UNREADABLE if document.unread else reason for document, reason in pairs]

    def _doubt(self, probabilities: np.ndarray, min_confidence: float) -> str | None:
        sure = confidence(probabilities, self.multi_label)
        if self.threshold and (reason := self.threshold.reason(self._labels(probabilities), sure)):
            return reason
        return LOW_CONFIDENCE if sure < min_confidence else None

    def _labels(self, probabilities: np.ndarray) -> list[Label]:
        return [self.classes[index] for index in self.claims(probabilities[None])[1]]

    def claims(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the document's index and the class's for each label that is predicted."""
        decided = decide(probabilities, self.multi_label)
        if self.multi_label:
            documents, classes = decided.nonzero()
            return documents, classes
        return np.arange(len(decided)), decided

    def label_for(self, probabilities: np.ndarray) -> Label | list[Label]:
        """Return one document's label, or its labels for multi-label."""
        labels = self._labels(probabilities)
        return labels if self.multi_label else labels[0]

    def evidence_weights(
        self, corpus: EncodedCorpus, targets: np.ndarray, is_lacking: np.ndarray | None = None
    ) -> np.ndarray:
        """Weigh each sentence as evidence, with 0 for none. A document's weights sum to 1.

        `is_lacking` flags the documents that were not given their target. If that is a miss, the
        classifier has overlooked the passage, so the highlighter alone chooses it.
        """
        if not len(corpus):
            return np.zeros(0)
        attributions = self.predictor.attributions(corpus, targets)
        highlights = np.zeros(len(attributions))
        if self.highlighter:
            highlights = self.highlighter.probabilities(corpus, targets)
        if is_lacking is not None:
            attributions = np.where(
                is_lacking[corpus.doc_index] & (highlights > 0), 1, attributions
            )
        says_nothing = np.array([*map(is_boilerplate, corpus.sentence_texts())])
        # A document that has nothing else must still be scored, so `_listed` leaves those out.
        says_nothing &= (corpus.counts(~says_nothing) > 0)[corpus.doc_index]
        attributions = np.where(says_nothing, -np.inf, attributions)
        pairs = zip(*map(corpus.by_document, (attributions, highlights)), strict=True)
        share = self.training.highlighted_share
        return np.concatenate([weigh_sentences(own, likely, share) for own, likely in pairs])


def in_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Yield lists that are large enough to fill the encoder's batches, and keep memory flat."""
    batch, characters = [], 0
    for document in documents:
        batch.append(document)
        characters += len(document.text)
        if characters >= _BATCH_CHARACTERS or len(batch) >= _BATCH_DOCUMENTS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def text_hashes(documents: Sequence[Document]) -> np.ndarray:
    digests = (json_digest(text_key(document.text)) for document in documents)
    return np.array([int(digest[:15], 16) for digest in digests], dtype=np.int64)


def _listed(document: Document, weights: np.ndarray) -> list[Evidence]:
    """Return the sentences that have a weight, strongest first."""
    listed = (
        Evidence(start=span.start, end=span.end, weight=round(float(weight), 6))
        for span, weight in zip(document.sentences or (), weights, strict=True)
        if weight > 0 and not is_boilerplate(document.text[span.start : span.end])
    )
    return sorted(listed, key=lambda each: -each["weight"])
