"""The Python API, after scikit-learn's conventions."""

from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from marklearn.corpus.arrays import Labels, as_list, documents_from_texts, indicators, plain
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder
from marklearn.encoders.loading import encoder_spec, open_encoder, quality_of
from marklearn.errors import InputError
from marklearn.learners import METHODS, method_or_default
from marklearn.learners.metrics import decide
from marklearn.learners.settings import tuning_settings
from marklearn.model.storage import load_model, save_model
from marklearn.model.trained import Evidence, Model, Prediction, in_batches
from marklearn.model.training import train_model


class RationaleClassifier(ClassifierMixin, BaseEstimator):
    """A text classifier that learns from labels and from the words that decided them.

    Parameters
    ----------
    method : a name from `marklearn train --help`. None is "auto", or "lwr-rc" to fine-tune.
    quality : "fast", "balanced" or "best". None is "balanced", or "best" for a named encoder.
    encoder : a Hugging Face model or folder, a word2vec file, or "tfidf", which needs no download.
        None leaves the choice to the quality and the language.
    finetune : "none", "all", or how many of the encoder's top layers to train.
    epochs : of fine-tuning. None means 10.
    language : of the texts, for cutting them into sentences and for choosing the encoder.
    device : "auto", "cpu", "cuda" or "mps", for the encoder.
    random_state : seeds the first weights.
    """

    # With metadata routing on, searches and pipelines pass rationales without being told to.
    __metadata_request__fit: ClassVar = {"rationales": True}

    def __init__(
        self,
        *,
        method: str | None = None,
        quality: str | None = None,
        encoder: str | None = None,
        finetune: str | int = "none",
        epochs: int | None = None,
        language: str = "en",
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.quality = quality
        self.encoder = encoder
        self.finetune = finetune
        self.epochs = epochs
        self.language = language
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, rationales: Any = None) -> Self:
        """Learn from texts, their labels, and for each text None or a list of rationales.

        A rationale is a phrase of the text, a (start, end) pair, or a dict with those two keys.
        For multi-label, `y` has a list of labels for each text, or is a matrix of 0 and 1.
        """
        finetune = plain(self.finetune)
        epochs = None if finetune in ("none", 0) else plain(self.epochs)
        settings = tuning_settings(finetune, epochs=epochs)
        is_tuned = settings.finetune != "none"
        method = method_or_default(self.method, is_tuned)
        documents = documents_from_texts(X, rationales)
        labels = Labels.read(y, len(documents))
        documents = labels.put_on(documents)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        if seed < 0:
            raise InputError(f"random_state is {seed}. Use 0 or more.")
        spec = encoder_spec(self.quality, self.encoder, self.language, is_tuned=is_tuned)
        encoder = open_encoder(METHODS[method].encoder_spec(spec), self.device)
        model = train_model(
            documents,
            encoder,
            method,
            Splitter(self.language),
            int(seed),
            settings=settings,
            device=self.device,
            classes=range(len(labels.classes)),
        )
        training = {**model.training, "indicators": labels.are_indicators}
        model = replace(model, classes=labels.classes, training=training)
        return self._adopt(model, model.predictor.encoder(encoder, self.device))

    def predict_proba(self, X: Any) -> np.ndarray:
        """[texts, classes_]. An empty text gets the classes' shares in training."""
        predictions = self._predictions(X, explain=False)
        shares = np.array(self._model.training["documents_by_class"]) / self._model.documents
        rows = [each.probabilities if each else shares for each in predictions]
        return np.array(rows).reshape(len(rows), len(shares))

    def predict(self, X: Any) -> np.ndarray:
        """Labels in the form that `fit` was given them."""
        decided = decide(self.predict_proba(X), self._model.multi_label)
        if not self._model.multi_label:
            return self.classes_[decided]
        if self._model.training.get("indicators"):
            return decided.astype(int)
        return np.fromiter((self.classes_[flags].tolist() for flags in decided), object)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. For multi-label, the share of texts whose labels are all right."""
        check_is_fitted(self)
        if not self._model.multi_label:
            return super().score(X, y, sample_weight)
        if set(getattr(y, "columns", ())) == set(self._model.classes):
            y = y[list(self._model.classes)]
        if (flags := indicators(y)) is not None:
            decided = decide(self.predict_proba(X), multi_label=True)
            return float(accuracy_score(flags, decided, sample_weight=sample_weight))
        given = [plain(each) for each in as_list(y, "labels")]
        wanted = [set(each) if isinstance(each, list | set) else {each} for each in given]
        pairs = zip(wanted, map(set, self.predict(X)), strict=True)
        return float(np.average([a == b for a, b in pairs], weights=sample_weight))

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
            quality=quality_of(model.encoder_spec),
            encoder=model.encoder_spec.name,
            finetune=model.training.get("finetune", "none"),
            language=model.splitter.language,
            device=device,
            random_state=model.training["seed"],
        )
        return classifier._adopt(model, model.open_encoder(device))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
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
