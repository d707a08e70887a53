"""A trained model, from raw text to predictions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document, Label
from marklearn.corpus.sentences import Splitter
from marklearn.encoders import open_encoder
from marklearn.encoders.base import Encoder, EncoderSpec
from marklearn.encoders.encoded import EncodedCorpus, encode_documents
from marklearn.files import json_digest
from marklearn.learners.base import Predictor
from marklearn.learners.highlighter import Highlighter

# A sentence is listed as evidence if it weighs at least this share of the strongest.
_LEAST_EVIDENCE = 0.1
_BATCH_CHARACTERS, _BATCH_DOCUMENTS = 100_000, 1000


class Evidence(TypedDict):
    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class Prediction:
    probabilities: np.ndarray  # [classes]
    evidence: list[Evidence]


@dataclass(frozen=True)
class Model:
    method: str
    classes: Sequence[Label]
    splitter: Splitter
    encoder_spec: EncoderSpec
    predictor: Predictor
    highlighter: Highlighter | None
    # What it was trained on, for its card.
    training: Mapping[str, Any]
    # Short hashes of the texts that it has learnt from, so that `evaluate` can tell.
    seen: np.ndarray
    # The folder of the encoder's copy, if the model carries one.
    bundle: Path | None = None

    def open_encoder(self, device: str = "auto", cached: bool = True) -> Encoder:
        spec = self.encoder_spec
        if self.bundle:
            spec = replace(spec, name=str(self.bundle), revision=None)
        return open_encoder(spec, device, cached)

    def encode(
        self, documents: Sequence[Document], encoder: Encoder, title: str | None = None
    ) -> EncodedCorpus:
        return encode_documents(encoder, [*map(self.splitter.with_sentences, documents)], title)

    def predict(
        self, documents: Sequence[Document], encoder: Encoder, explain: bool = False
    ) -> list[Prediction | None]:
        """None stands for a document with no text."""
        results: list[Prediction | None] = [None] * len(documents)
        readable = [index for index, each in enumerate(documents) if each.text.strip()]
        if not readable:
            return results
        corpus = self.encode([documents[index] for index in readable], encoder)
        probabilities = self.predictor.probabilities(corpus)
        weights = np.zeros(len(corpus.owners))
        if explain:
            weights = self.evidence_weights(corpus, probabilities.argmax(axis=1))
        rows = zip(
            readable, corpus.documents, probabilities, corpus.by_document(weights), strict=True
        )
        for index, document, chances, own in rows:
            results[index] = Prediction(chances, _listed(document, own))
        return results

    def evidence_weights(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """[sentences]: 0 for those that are no evidence. A document's weights sum to 1.

        Evidence must speak for the target in the classifier's own eyes. Among such sentences,
        the weight is the chance that a reader would highlight one, or else its support.
        """
        support = self.predictor.support(corpus, targets)
        chances = np.zeros(len(support))
        if self.highlighter:
            chances = self.highlighter.chances(corpus, targets)
        weights = []
        for backing, chance in zip(*map(corpus.by_document, (support, chances)), strict=True):
            own = (chance if chance.any() else backing) * (backing > 0)
            if not own.any():
                own = np.arange(len(own)) == backing.argmax()
            own = own * (own >= _LEAST_EVIDENCE * own.max())
            weights.append(own / own.sum())
        return np.concatenate(weights)


def in_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Enough text to sort into full encoder batches, and little enough to keep memory flat."""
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
    evidence = [
        Evidence(start=span.start, end=span.end, weight=round(float(weight), 6))
        for span, weight in zip(document.sentences or (), weights, strict=True)
        if weight > 0
    ]
    return sorted(evidence, key=lambda each: -each["weight"])
