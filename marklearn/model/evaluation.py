"""How good a model's labels, probabilities and evidence are on labelled documents."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn import metrics

from marklearn.corpus.labels import class_position
from marklearn.corpus.record import Document
from marklearn.encoders.base import Encoder
from marklearn.encoders.encoded import EncodedCorpus
from marklearn.errors import InputError, suggest
from marklearn.learners.scores import macro_f1, micro_f1
from marklearn.model.trained import Model, text_hashes

_CALIBRATION_BINS = 10


def evaluate(model: Model, documents: Sequence[Document], encoder: Encoder) -> dict[str, Any]:
    truth = np.array([_class_index(model, document) for document in documents])
    corpus = model.encode(documents, encoder, "Encoding")
    probabilities = model.predictor.probabilities(corpus)
    predicted, indices = probabilities.argmax(axis=1), range(len(model.classes))
    interval = binomtest(int((truth == predicted).sum()), len(truth)).proportion_ci(method="wilson")
    per_class = metrics.precision_recall_fscore_support(
        truth, predicted, labels=indices, zero_division=0
    )
    return {
        "documents": len(documents),
        "seen_in_training": int(np.isin(text_hashes(documents), model.seen).sum()),
        "accuracy": micro_f1(truth, predicted),
        "accuracy_interval": [float(interval.low), float(interval.high)],
        "macro_f1": macro_f1(truth, predicted),
        "classes": list(model.classes),
        "per_class": {
            str(label): {"precision": p, "recall": r, "f1": f1, "documents": int(count)}
            for label, p, r, f1, count in zip(model.classes, *per_class, strict=True)
        },
        "confusion_matrix": metrics.confusion_matrix(truth, predicted, labels=indices).tolist(),
        "calibration": calibration(probabilities, truth),
        "evidence": evidence_quality(model, corpus, predicted),
    }


def calibration(probabilities: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """Confidence against accuracy, in bins of equal width."""
    confidence, correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    positions = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    bins = [
        {
            "from": position / _CALIBRATION_BINS,
            "to": (position + 1) / _CALIBRATION_BINS,
            "documents": int((positions == position).sum()),
            "confidence": float(confidence[positions == position].mean()),
            "accuracy": float(correct[positions == position].mean()),
        }
        for position in np.unique(positions).tolist()
    ]
    gaps = sum(each["documents"] * abs(each["confidence"] - each["accuracy"]) for each in bins)
    return {"expected_error": gaps / len(truth), "bins": bins}


def evidence_quality(model: Model, corpus: EncodedCorpus, predicted: np.ndarray) -> dict[str, Any]:
    """Of the evidence exactly as `predict --explain` lists it."""
    weights = model.evidence_weights(corpus, predicted)
    pairs = zip(corpus.by_document(corpus.is_rationale), corpus.by_document(weights), strict=True)
    # A document whose sentences are all alike scores the same whatever the evidence.
    precisions = [
        metrics.average_precision_score(marked, own)
        for marked, own in pairs
        if marked.any() and not marked.all()
    ]

    def confidence(part: EncodedCorpus) -> np.ndarray:
        return model.predictor.probabilities(part)[np.arange(len(part)), predicted]

    whole, is_evidence = confidence(corpus), weights > 0
    without = confidence(corpus.keep_sentences(~is_evidence))
    has_rest = corpus.counts(~is_evidence) > 0
    return {
        "auprc": _mean(np.array(precisions)),
        "auprc_documents": len(precisions),
        "comprehensiveness": _mean((whole - without)[has_rest]),
        "sufficiency": _mean(whole - confidence(corpus.keep_sentences(is_evidence))),
        "share_of_sentences": _mean(corpus.counts(is_evidence) / np.diff(corpus.bounds)),
    }


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _class_index(model: Model, document: Document) -> int:
    if (position := class_position(document.label, model.classes)) is not None:
        return position
    raise InputError(
        f'{document.origin}: the model has no class "{document.label}". '
        f"{suggest(str(document.label), map(str, model.classes))}"
    )
