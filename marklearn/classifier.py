"""The Python API, after scikit-learn's conventions."""

from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from marklearn.corpus.columns import as_list, documents_from_texts, plain
from marklearn.corpus.labels import label_key
from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders import DEFAULT_ENCODER, open_encoder
from marklearn.encoders.base import Encoder, EncoderSpec
from marklearn.errors import InputError
from marklearn.learners import DEFAULT_METHOD, check_method
from marklearn.model.folder import load_model, save_model
from marklearn.model.trained import Evidence, Model, Prediction, in_batches
from marklearn.model.training import train_model


class RationaleClassifier(ClassifierMixin, BaseEstimator):
    """A text classifier that learns from labels and from the words that decided them.

    Parameters
    ----------
    method : a name from `marklearn train --help`.
    encoder : a Hugging Face model or folder, or "tfidf", which needs no download.
    language : of the texts, for cutting them into sentences.
    device : "auto", "cpu", "cuda" or "mps", for the encoder.
    random_state : seeds the first weights.
    """

    # With metadata routing on, searches and pipelines pass rationales without being told to.
    __metadata_request__fit: ClassVar = {"rationales": True}

    def __init__(
        self,
        *,
        method: str = DEFAULT_METHOD,
        encoder: str = DEFAULT_ENCODER,
        language: str = "en",
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.encoder = encoder
        self.language = language
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, rationales: Any = None) -> Self:
        """Learn from texts, their labels, and for each text None or a list of rationales.

        A rationale is a phrase of the text, a (start, end) pair, or a dict with those two keys.
        """
        check_method(self.method)
        documents = documents_from_texts(X, rationales)
        labels = [plain(label) for label in as_list(y, "labels", len(documents))]
        documents, classes = _with_class_indices(documents, labels)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        if seed < 0:
            raise InputError(f"random_state is {seed}. Use 0 or more.")
        encoder = open_encoder(EncoderSpec(str(self.encoder)), self.device)
        model = train_model(documents, encoder, self.method, Splitter(self.language), int(seed))
        return self._adopt(replace(model, classes=classes), encoder)

    def predict_proba(self, X: Any) -> np.ndarray:
        """[texts, classes_]. An empty text gets the classes' shares in training."""
        predictions = self._predictions(X, explain=False)
        counts = np.array(self._model.training["documents_by_class"])
        rows = [each.probabilities if each else counts / counts.sum() for each in predictions]
        return np.array(rows).reshape(len(rows), len(counts))

    def predict(self, X: Any) -> np.ndarray:
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def explain(self, X: Any) -> list[list[Evidence]]:
        """For each text, the sentences behind its prediction: start, end and weight."""
        return [each.evidence if each else [] for each in self._predictions(X, explain=True)]

    def save(self, path: str | PathLike[str], *, bundle: bool = False) -> None:
        """Write the folder that `marklearn predict` reads. `bundle` adds the encoder to it."""
        check_is_fitted(self)
        save_model(self._model, Path(path), bundle)

    @classmethod
    def load(cls, path: str | PathLike[str], *, device: str = "auto") -> Self:
        model = load_model(Path(path))
        classifier = cls(
            method=model.method,
            encoder=model.encoder_spec.name,
            language=model.splitter.language,
            device=device,
            random_state=model.training["seed"],
        )
        return classifier._adopt(model, model.open_encoder(device))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _adopt(self, model: Model, encoder: Encoder) -> Self:
        self._model, self._encoder = model, encoder
        kinds = set(map(type, model.classes))
        is_native = kinds <= {int, float} or kinds in ({str}, {bool})
        self.classes_ = np.array(model.classes) if is_native else np.fromiter(model.classes, object)
        return self

    def _predictions(self, texts: Any, explain: bool) -> list[Prediction | None]:
        check_is_fitted(self)
        batches = in_batches(documents_from_texts(texts))
        return [*chain(*(self._model.predict(each, self._encoder, explain) for each in batches))]


def _with_class_indices(
    documents: list[Document], labels: list[Any]
) -> tuple[list[Document], list[Any]]:
    """Training documents labelled by position in the classes, so that any label type will do."""
    for document, label in zip(documents, labels, strict=True):
        if label is None or not document.text.strip():
            lacking = "label" if label is None else "text"
            raise InputError(f"{document.origin}: it has no {lacking}. Drop that row.")
        if isinstance(label, list | set | dict):
            raise InputError(f"{document.origin}: the methods learn one label a document.")
    distinct = list(dict.fromkeys(labels))
    try:
        classes = sorted(distinct)
    except TypeError:
        classes = sorted(distinct, key=repr)
    if len(classes) < 2:
        raise InputError(f"the labels hold only {classes}. Add texts of two or more classes.")
    indices = {label: index for index, label in enumerate(classes)}
    named = {label_key(label): index for label, index in indices.items()}
    indexed = []
    for document, label in zip(documents, labels, strict=True):
        spans = tuple(
            span if span.label is None else replace(span, label=named.get(label_key(span.label)))
            for span in document.rationales
        )
        indexed.append(replace(document, label=indices[label], rationales=spans, split="train"))
    return indexed, classes
