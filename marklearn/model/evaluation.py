"""How good a model's labels, probabilities and evidence are on labelled documents."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import metrics

from marklearn.corpus.labels import class_position
from marklearn.corpus.near_copies import representatives
from marklearn.corpus.record import Document, Label
from marklearn.encoders.base import EncodedCorpus, Encoder
from marklearn.errors import InputError, suggest
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide, micro_f1
from marklearn.model.scores import flags, score
from marklearn.model.trained import Model

_CALIBRATION_BINS = 10
_EVIDENCE_FIGURES = ("auprc", "comprehensiveness", "sufficiency", "share_of_sentences")


def evaluate(model: Model, documents: Sequence[Document], encoder: Encoder) -> dict[str, Any]:
    documents = [_in_the_models_spelling(model, document) for document in documents]
    corpus = model.encode(documents, encoder, "Encoding")
    truth = Task(model.classes, corpus).targets(corpus)
    probabilities = model.probabilities(corpus)
    predicted, indices = decide(probabilities, model.multi_label), range(len(model.classes))
    sides = flags(truth, len(indices)), flags(predicted, len(indices))
    distinct, is_learnt = representatives(documents), model.has_learnt(documents)
    scores, unseen = score(*sides, distinct=distinct), None
    if is_learnt.any() and not is_learnt.all():
        rest = score(*(side[~is_learnt] for side in sides))
        unseen = {"documents": rest.documents, "macro_f1": rest.macro_f1, "accuracy": rest.accuracy}
    per_class = metrics.precision_recall_fscore_support(
        truth, predicted, labels=indices, zero_division=0
    )
    if model.multi_label:
        confusion = None
        decisions = np.column_stack([1 - probabilities.ravel(), probabilities.ravel()])
        reliability = calibration(decisions, truth.ravel())
    else:
        confusion = metrics.confusion_matrix(truth, predicted, labels=indices).tolist()
        reliability = calibration(probabilities, truth)
    return {
        "documents": len(documents),
        "multi_label": model.multi_label,
        "near_copies": len(documents) - len(distinct),
        "seen_in_training": int(is_learnt.sum()),
        "unseen": unseen,
        "accuracy": scores.accuracy,
        "accuracy_interval": list(scores.accuracy_interval),
        "micro_f1": micro_f1(truth, predicted),
        "macro_f1": scores.macro_f1,
        "macro_f1_interval": list(scores.macro_f1_interval),
        "baseline": {"macro_f1": scores.baseline_macro_f1, "accuracy": scores.baseline_accuracy},
        "classes": list(model.classes),
        "per_class": {
            str(label): {"precision": p, "recall": r, "f1": f1, "documents": int(count)}
            for label, p, r, f1, count in zip(model.classes, *per_class, strict=True)
        },
        "recall_intervals": {
            str(label): own.recall_interval
            for label, own in zip(model.classes, scores.per_class, strict=True)
        },
        "confusion_matrix": confusion,
        "calibration": reliability,
        "evidence": evidence_quality(model, *_claimed(model, corpus, probabilities)),
    }


def calibration(probabilities: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """Compare confidence with accuracy, in bins of equal width."""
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
    """Score the evidence exactly as `predict --explain` lists it."""
    if not len(corpus):
        return dict.fromkeys(_EVIDENCE_FIGURES) | {"auprc_documents": 0}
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
    has_rest = corpus.counts(~is_evidence) > 0
    # A document that is all evidence stays whole here, and does not count.
    without = confidence(corpus.keep_sentences(~is_evidence | ~has_rest[corpus.doc_index]))
    return {
        "auprc": _mean(np.array(precisions)),
        "auprc_documents": len(precisions),
        "comprehensiveness": _mean((whole - without)[has_rest]),
        "sufficiency": _mean(whole - confidence(corpus.keep_sentences(is_evidence))),
        "share_of_sentences": _mean(corpus.counts(is_evidence) / np.diff(corpus.bounds)),
    }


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


def _in_the_models_spelling(model: Model, document: Document) -> Document:
    known: dict[object, Label] = {}
    for label in document.labels:
        if (position := class_position(label, model.classes)) is None:
            raise InputError(
                f'{document.origin}: the model has no class "{label}". '
                f"{suggest(str(label), map(str, model.classes))}"
            )
        known[label] = model.classes[position]
    spans = tuple(replace(s, label=known.get(s.label)) for s in document.supporting_rationales())
    labels = tuple(known.values())
    return replace(document, label=labels if model.multi_label else labels[0], rationales=spans)
