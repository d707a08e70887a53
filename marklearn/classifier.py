"""The Python API, after scikit-learn's conventions."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from marklearn.corpus.arrays import Labels, as_list, documents_from_texts, indicators, plain
from marklearn.corpus.record import Document
from marklearn.corpus.schema import json_line
from marklearn.encoders.base import Encoder
from marklearn.encoders.loading import quality_of
from marklearn.errors import InputError
from marklearn.learners.metrics import decide
from marklearn.learners.settings import TrainConfig
from marklearn.model.estimate import cross_validated, model_warnings
from marklearn.model.storage import load_model, save_model
from marklearn.model.teacher import read_teacher
from marklearn.model.thresholds import checked_confidence
from marklearn.model.trained import Evidence, Model, Prediction, in_batches
from marklearn.model.training import train
from marklearn.model.training_data import for_several_labels


@dataclass(kw_only=True, eq=False, repr=False)
class RationaleClassifier(ClassifierMixin, BaseEstimator):
    """A text classifier that learns from labels and from the words that decided them.

    Parameters
    ----------
    method : a name from `marklearn train --help`. None is "auto", or "lwr-rc" to fine-tune.
    descriptions : a dict of each label and a sentence or some keywords about its class.
    quality : "fast", "balanced" or "best". None is "balanced", or "best" for a named encoder.
    encoder : a Hugging Face model or folder, a word2vec file, or "tfidf", which needs no download.
        None leaves the choice to the quality and the language.
    pooling : "mean", "cls" or "static", which makes one vector of a sentence's tokens. None is the
        encoder's own.
    prefix : the text put before each sentence. None is the one that the encoder was trained with.
    max_tokens : the encoder's window.
    lambdas : the weights of lwr-rc's ranking losses. A list of one value sets both to it.
    finetune : "auto" tunes one layer of the encoder, where that helps, and "none" keeps it
        frozen. None is "auto", unless `encoder` is named. With "all" or a number, "lwr-rc" trains
        so many of the top layers.
    epochs, encoder_learning_rate, batch_documents, max_sentences, gradient_checkpointing, warmup,
    clip_norm, validation_ratio, max_tuning_steps, decay : the settings of fine-tuning, as for
        `marklearn train`. None is the command's default.
    multi_label : whether a text may have several labels. Needed only if `fit` is given no `y`.
    equal_classes : whether the classes are equally large among `fit`'s unlabelled texts.
    card_examples : how many training sentences the saved model's card quotes for each class.
    keep_rare_words : whether to learn words that one text alone has, and store their hashes.
    min_confidence : `predict` gives None below this probability, or a loaded model's threshold.
    read_all : False lets the words alone decide clear texts, which is quicker and less accurate.
    language : the texts' language code, for cutting sentences and for choosing the encoder.
    device : "auto", "cpu", "cuda" or "mps", where the encoder runs.
    random_state : seeds the first weights and the folds.

    Attributes
    ----------
    classes_ : the labels, in the order of `predict_proba`'s columns.
    cv_scores_ : a dict of the cross-validated figures that `marklearn train` prints, or None.

    Examples
    --------
    >>> texts = ["You charged me twice.", "Refund the fee.", "The app crashes.", "It is frozen."]
    >>> labels = ["billing", "billing", "technical", "technical"]
    >>> rationales = [["charged"], ["Refund"], ["crashes"], None]
    >>> classifier = RationaleClassifier(encoder="tfidf").fit(texts, labels, rationales)
    >>> classifier.predict(["It crashes at login."]).tolist()
    ['technical']
    """

    method: str | None = None
    descriptions: Mapping[Any, str] | None = None
    quality: str | None = None
    encoder: str | None = None
    pooling: str | None = None
    prefix: str | None = None
    max_tokens: int = 128
    lambdas: list[float] | None = None
    finetune: str | int | None = None
    epochs: int | None = None
    encoder_learning_rate: float | None = None
    batch_documents: int | None = None
    max_sentences: int | None = None
    gradient_checkpointing: bool = False
    warmup: float | None = None
    clip_norm: float | None = None
    validation_ratio: float | None = None
    max_tuning_steps: int | None = None
    decay: bool = False
    multi_label: bool = False
    equal_classes: bool = False
    card_examples: int = 0
    keep_rare_words: bool = False
    min_confidence: float = 0.0
    read_all: bool = True
    language: str = "en"
    device: str = "auto"
    random_state: Any = 0

    # With metadata routing on, searches and pipelines pass rationales without being told to.
    __metadata_request__fit: ClassVar = {"rationales": True}

    def fit(
        self,
        X: Any = (),
        y: Any = None,
        rationales: Any = None,
        unlabelled: Any = None,
        teacher: Any = None,
    ) -> Self:
        """Learn from texts, their labels, and for each text None or a list of rationales.

        A rationale is a phrase of the text, a (start, end) pair, or a dict with those two keys.
        For multi-label, `y` has a list of labels for each text, or is a matrix of 0 and 1.
        `unlabelled` holds more texts of the same kind, from which "auto" learns too. With
        `descriptions`, `y` may be None, and then `X` holds such texts. `teacher` is a file of
        predictions to learn from too, or its rows, and with it `X` and `y` may be left out.
        """
        described = {plain(label): text for label, text in dict(self.descriptions or {}).items()}
        config = self._config({str(label): text for label, text in described.items()})
        pile = documents_from_texts(() if unlabelled is None else unlabelled)
        documents = documents_from_texts(X, rationales)
        answers = [] if teacher is None else _answers(teacher)
        if y is None and (described or answers):
            documents, y, pile = [], [], pile + documents
        taught = dict.fromkeys(
            it for each in answers if each.split in (None, "train") for it in each.labels
        )
        labels = Labels.read(y, len(documents), described, taught)
        encoder = config.open_encoder()
        shaped = for_several_labels if self.multi_label else list
        model = train(
            shaped(labels.put_on(documents)),
            config,
            encoder,
            unlabelled=shaped([each for each in pile if each.text.strip()]),
            teacher=answers,
            classes=range(len(labels.classes)),
            names=[*map(str, labels.classes)],
        )
        training = model.training.model_copy(update={"indicators": labels.are_indicators})
        model = replace(model, classes=labels.classes, training=training)
        for warning in model_warnings(model):
            warnings.warn(warning, stacklevel=2)
        return self._adopt(model, model.predictor.encoder(encoder, self.device))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return an array of [texts, classes_]. An empty text gets the training shares."""
        return self._probabilities(self._predictions(X, explain=False))

    def predict(self, X: Any) -> np.ndarray:
        """Return labels in the form that `fit` was given them.

        Under a threshold, a text that is set aside gets None, or a row of −1 in a matrix.
        """
        predictions = self._predictions(X, explain=False)
        labels = self._labels(self._probabilities(predictions))
        if self.min_confidence or self._model.threshold:
            labels = labels.astype(object) if labels.ndim == 1 else labels
            is_aside = np.array([not each or bool(each.reason) for each in predictions], dtype=bool)
            labels[is_aside] = None if labels.ndim == 1 else -1
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of texts whose label is right, or whose labels all are.

        No text is set aside for this.
        """
        probabilities = self.predict_proba(X)
        if not self._model.multi_label:
            return float(
                accuracy_score(y, self._labels(probabilities), sample_weight=sample_weight)
            )
        if set(getattr(y, "columns", ())) == set(self._model.classes):
            y = y[list(self._model.classes)]
        if (flags := indicators(y)) is not None:
            decided = decide(probabilities, multi_label=True)
            return float(accuracy_score(flags, decided, sample_weight=sample_weight))
        given = [plain(each) for each in as_list(y, "labels")]
        wanted = [set(each) if isinstance(each, list | set) else {each} for each in given]
        pairs = zip(wanted, map(set, self._labels(probabilities)), strict=True)
        return float(np.average([a == b for a, b in pairs], weights=sample_weight))

    def explain(self, X: Any) -> list[list[Evidence]]:
        """Return for each text the sentences behind its prediction: start, end and weight."""
        return [each.evidence if each else [] for each in self._predictions(X, explain=True)]

    def save(self, path: str | PathLike[str], *, bundle: bool = False) -> None:
        """Write the folder that `marklearn predict` reads. `bundle` adds the encoder to it."""
        check_is_fitted(self)
        save_model(self._model, Path(path), bundle)

    @classmethod
    def load(cls, path: str | PathLike[str], *, device: str = "auto") -> Self:
        """Open a folder that `save` or `marklearn train` wrote."""
        model = load_model(Path(path))
        described = dict(zip(model.classes, model.training.descriptions, strict=False))
        classifier = cls(
            method=model.method,
            descriptions=described or None,
            quality=quality_of(model.encoder_spec),
            encoder=model.encoder_spec.name,
            max_tokens=model.encoder_spec.max_tokens,
            finetune=model.training.finetune,
            keep_rare_words=model.training.keep_rare_words,
            language=model.splitter.language,
            device=device,
            random_state=model.training.seed,
        )
        return classifier._adopt(model, model.open_encoder(device))

    @property
    def cv_scores_(self) -> dict[str, Any] | None:
        check_is_fitted(self)
        if not (scores := cross_validated(self._model)):
            return None
        per_class = zip(self._model.classes, map(asdict, scores.per_class), strict=True)
        return asdict(scores) | {"per_class": dict(per_class)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def _config(self, descriptions: dict[str, str]) -> TrainConfig:
        options = self.get_params() | {"descriptions": descriptions}
        options = {
            name: plain(value)
            for name, value in options.items()
            if name not in ("min_confidence", "read_all", "multi_label")
        }
        if not isinstance(seed := options.pop("random_state"), int):
            seed = check_random_state(seed).randint(2**31 - 1)
        if seed < 0:
            raise InputError(f"random_state is {seed}. Use 0 or more.")
        return TrainConfig.of(**options, seed=seed % 2**32)

    def _adopt(self, model: Model, encoder: Encoder) -> Self:
        self._model, self._encoder = model, encoder
        kinds = set(map(type, model.classes))
        is_native = kinds <= {int, float} or kinds in ({str}, {bool})
        self.classes_ = np.array(model.classes) if is_native else np.fromiter(model.classes, object)
        return self

    def _predictions(self, texts: Any, explain: bool) -> list[Prediction | None]:
        check_is_fitted(self)
        batches = in_batches(documents_from_texts(texts))
        options = self._encoder, explain, checked_confidence(self.min_confidence), self.read_all
        return [*chain(*(self._model.predict(each, *options) for each in batches))]

    def _probabilities(self, predictions: list[Prediction | None]) -> np.ndarray:
        sizes, total = np.array(self._model.training.documents_by_class), self._model.documents
        shares = sizes / total if total else np.full(len(sizes), 1 / len(sizes))
        rows = [each.probabilities if each else shares for each in predictions]
        return np.array(rows).reshape(len(rows), len(shares))

    def _labels(self, probabilities: np.ndarray) -> np.ndarray:
        decided = decide(probabilities, self._model.multi_label)
        if not self._model.multi_label:
            return self.classes_[decided]
        if self._model.training.indicators:
            return decided.astype(int)
        return np.fromiter((self.classes_[flags].tolist() for flags in decided), object)


def _answers(teacher: Any) -> list[Document]:
    """Read a file of predictions, or a data frame or a list of dicts as if it were one."""
    if isinstance(teacher, str | PathLike):
        return read_teacher(Path(teacher))
    rows = (
        teacher.to_dict("records") if hasattr(teacher, "columns") else as_list(teacher, "teacher")
    )
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise InputError('teacher must be a file of predictions, or rows with "text" and "label".')
    with TemporaryDirectory() as folder:
        path = Path(folder) / "teacher.jsonl"
        lines = (json_line({key: plain(value) for key, value in row.items()}) for row in rows)
        path.write_text("".join(lines), encoding="utf-8")
        return read_teacher(path)
