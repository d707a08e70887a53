"""How good anybody's labels, confidences and evidence are on documents that people labelled."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from marklearn.corpus.labels import class_position, label_key
from marklearn.corpus.near_copies import representatives
from marklearn.corpus.predictions import Predicted
from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncodedCorpus, Encoder
from marklearn.errors import InputError
from marklearn.learners.metrics import class_f1, micro_f1
from marklearn.model.predictions import Predictions, is_readable
from marklearn.model.scores import score
from marklearn.model.trained import Model

Figures = dict[str, Any]
_CALIBRATION_BINS = 10
_NO_EVIDENCE: Figures = {
    "auprc": None,
    "auprc_documents": 0,
    **dict.fromkeys(("comprehensiveness", "sufficiency", "share_of_sentences")),
}


def predict_checked(
    model: Model, documents: Sequence[Document], encoder: Encoder
) -> tuple[Predictions, Figures]:
    """Return the model's predictions, and the figures of its evidence."""
    readable = [_respelt(model, each) for each in compress(documents, is_readable(documents))]
    if not readable:
        return Predictions.of_model(
            model, documents, np.zeros((0, len(model.classes)))
        ), _NO_EVIDENCE
    corpus = model.encode(readable, encoder, "Encoding")
    probabilities = model.predictor.probabilities(corpus)
    evidence = evidence_quality(model, *_claimed(model, corpus, probabilities))
    return Predictions.of_model(model, documents, probabilities), evidence


def score_predictions(
    predictions: Predictions, documents: Sequence[Document], is_compared: bool = False
) -> Figures:
    """Score the documents that were read in full. One that got no answer counts as wrong.

    If `is_compared`, macro-F1 is over the documents' own classes, which are the same for all.
    """
    if not (is_read := ~predictions.is_unread).any():
        raise InputError("none of the labelled documents was read in full. `check` says why.")
    documents = [*compress(documents, is_read)]
    predictions, truth = predictions.take(is_read).against(documents)
    labels, names = predictions.labels, [*map(str, predictions.classes)]
    distinct, is_learnt = _distinct(documents), predictions.is_learnt
    averaged = truth.sum(axis=0) > 0 if is_compared else None
    scores = score(
        truth, labels, averaged=averaged, distinct=distinct, is_answered=predictions.is_answered
    )
    unseen = None
    if is_learnt.any() and not is_learnt.all():
        rest = score(truth[~is_learnt], labels[~is_learnt])
        unseen = {"documents": rest.documents, "macro_f1": rest.macro_f1, "accuracy": rest.accuracy}
    f1 = class_f1(truth, labels)
    confusion = truth.T.astype(int) @ labels
    return {
        "documents": len(documents),
        "multi_label": predictions.multi_label,
        "near_copies": len(documents) - len(distinct),
        "seen_in_training": int(is_learnt.sum()),
        "unseen": unseen,
        "unreadable": int((~is_read).sum()),
        "unanswered": int((~predictions.is_answered).sum()),
        "accuracy": scores.accuracy,
        "accuracy_interval": list(scores.accuracy_interval),
        "micro_f1": micro_f1(truth, labels),
        "macro_f1": scores.macro_f1,
        "macro_f1_interval": list(scores.macro_f1_interval),
        "baseline": {"macro_f1": scores.baseline_macro_f1, "accuracy": scores.baseline_accuracy},
        "classes": list(predictions.classes),
        "per_class": {
            name: {
                "precision": own.precision or 0.0,
                "recall": own.recall or 0.0,
                "f1": float(own_f1),
                "documents": own.documents,
            }
            for name, own, own_f1 in zip(names, scores.per_class, f1, strict=True)
        },
        "recall_intervals": {
            name: own.recall_interval for name, own in zip(names, scores.per_class, strict=True)
        },
        "confusion_matrix": None if predictions.multi_label else confusion.tolist(),
        "calibration": _stated_confidences(predictions, truth),
    }


def calibration(probabilities: np.ndarray, truth: np.ndarray) -> Figures:
    """Compare the largest probabilities with the accuracy. `truth` has the classes' positions."""
    return _reliability(probabilities.max(axis=1), probabilities.argmax(axis=1) == truth)


def evidence_quality(model: Model, corpus: EncodedCorpus, predicted: np.ndarray) -> Figures:
    """Score the evidence exactly as `predict --explain` lists it."""
    if not len(corpus):
        return _NO_EVIDENCE
    weights = model.evidence_weights(corpus, predicted)

    def confidence(part: EncodedCorpus) -> np.ndarray:
        return model.predictor.probabilities(part)[np.arange(len(part)), predicted]

    whole, is_evidence = confidence(corpus), weights > 0
    has_rest = corpus.counts(~is_evidence) > 0
    # A document that is all evidence stays whole here, and does not count.
    without = confidence(corpus.keep_sentences(~is_evidence | ~has_rest[corpus.doc_index]))
    return _agreement(corpus.by_document(corpus.is_rationale), corpus.by_document(weights)) | {
        "comprehensiveness": _mean((whole - without)[has_rest]),
        "sufficiency": _mean(whole - confidence(corpus.keep_sentences(is_evidence))),
    }


def quoted_evidence(rows: Sequence[Predicted], documents: Sequence[Document]) -> Figures:
    """Score a file's evidence by the sentences that it touches, for each label that it gives."""
    marked, quoted, splitter = [], [], Splitter()
    for row, document in (
        zip(rows, documents, strict=True) if any(it.evidence for it in rows) else ()
    ):
        cut = splitter.with_sentences(document) if document.text.strip() else document
        theirs = replace(cut, label=row.label, rationales=row.evidence)
        ours = {label_key(label): label for label in cut.labels}
        for label in row.labels if cut.sentences and not row.unread else ():
            own = ours.get(label_key(label), label) if isinstance(row.label, tuple) else None
            marked.append(np.array(cut.rationale_flags(own)))
            quoted.append(np.array(theirs.rationale_flags(label), dtype=float))
    return _agreement(marked, quoted)


def _agreement(marked: Sequence[np.ndarray], weights: Sequence[np.ndarray]) -> Figures:
    """Compare each document's evidence with its highlights. Both are by sentence."""
    # A document whose sentences are all alike scores the same whatever the evidence.
    precisions = [
        average_precision_score(flags, own)
        for flags, own in zip(marked, weights, strict=True)
        if flags.any() and not flags.all()
    ]
    return _NO_EVIDENCE | {
        "auprc": _mean(np.array(precisions)),
        "auprc_documents": len(precisions),
        "share_of_sentences": _mean(np.array([(own > 0).mean() for own in weights])),
    }


def _stated_confidences(predictions: Predictions, truth: np.ndarray) -> Figures:
    is_stated = ~np.isnan(predictions.confidences)
    own, truth = predictions.take(is_stated), truth[is_stated]
    if not own.multi_label:
        return _reliability(own.confidences, own.is_right(truth))
    sure = np.where(own.labels, own.probabilities, 1 - own.probabilities)
    return _reliability(sure.ravel(), (own.labels == truth).ravel())


def _reliability(confidence: np.ndarray, is_right: np.ndarray) -> Figures:
    """Compare confidence with accuracy, in bins of equal width."""
    positions = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    bins = [
        {
            "from": position / _CALIBRATION_BINS,
            "to": (position + 1) / _CALIBRATION_BINS,
            "documents": int((positions == position).sum()),
            "confidence": float(confidence[positions == position].mean()),
            "accuracy": float(is_right[positions == position].mean()),
        }
        for position in np.unique(positions).tolist()
    ]
    gaps = sum(each["documents"] * abs(each["confidence"] - each["accuracy"]) for each in bins)
    return {"expected_error": gaps / len(confidence) if bins else None, "bins": bins}


def _distinct(documents: Sequence[Document]) -> np.ndarray:
    # Documents that are known by their ids alone are not copies of one blank text.
    has_texts = all(each.text for each in documents)
    return representatives(documents) if has_texts else np.arange(len(documents))


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _claimed(
    model: Model, corpus: EncodedCorpus, probabilities: np.ndarray
) -> tuple[EncodedCorpus, np.ndarray]:
    """Return a document for each predicted label, with that label's rationales, and the labels."""
    doc_index, targets = model.claims(probabilities)
    if model.multi_label:
        corpus = corpus.take(doc_index.tolist())
        documents = [
            replace(document, rationales=tuple(document.rationales_for(model.classes[target])))
            for document, target in zip(corpus.documents, targets, strict=True)
        ]
        corpus = replace(corpus, documents=documents)
    return corpus, targets


def _respelt(model: Model, document: Document) -> Document:
    places = {label: class_position(label, model.classes) for label in document.labels}
    known: dict[object, Any] = {
        k: k if at is None else model.classes[at] for k, at in places.items()
    }
    spans = tuple(replace(s, label=known.get(s.label)) for s in document.supporting_rationales())
    labels = tuple(known.values())
    is_one = len(labels) == 1 and not model.multi_label
    return replace(document, label=labels[0] if is_one else labels, rationales=spans)
