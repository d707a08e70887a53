"""Training RB-WAVG: with its encoder as published, or over frozen sentence vectors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from marklearn.corpus.record import Document, Span
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.torch.tunable import TunableEncoder
from marklearn.learners.base import Predictor, Task
from marklearn.learners.finetune.trainer import Objective, tune
from marklearn.learners.lwr_rc.losses import cross_entropy
from marklearn.learners.lwr_rc.training import on_one_thread
from marklearn.learners.metrics import log_loss
from marklearn.learners.rb_wavg.predictor import WeightedAverage
from marklearn.learners.scaler import Scaler

_DROPOUT = 0.1
# L2 penalties of the frozen classifier, chosen among on validation. The first serves without.
_PENALTIES = (0.1, 0.01, 1.0)
_GATE_PENALTY = 1.0


class WeightingObjective(Objective):
    def __init__(self, task: Task, width: int) -> None:
        super().__init__()
        self.task, self.fitted_params = task, {}
        self.dropout, self.classifier = nn.Dropout(_DROPOUT), nn.Linear(width, task.logits)

    def losses(self, encoder: TunableEncoder, batch: EncodedCorpus) -> dict[str, Tensor]:
        reading = encoder(batch.sentence_texts())
        # Detached: only the highlights teach the token head.
        is_own = torch.as_tensor(
            batch.doc_index == np.arange(len(batch))[:, None], device=encoder.device
        )
        weights = is_own * reading.weights.detach().clamp(min=1e-12)  # [documents, sentences]
        documents = (weights / weights.sum(1, keepdim=True)) @ reading.vectors
        y = torch.as_tensor(self.task.targets(batch), device=encoder.device)
        l_clf = cross_entropy(self.classifier(self.dropout(documents)), y)

        targets = [t for each in batch.documents for t in _token_targets(each, encoder)]
        marked, counted = torch.tensor(targets).to(reading.token_logits).T
        l_tokens = binary_cross_entropy_with_logits(
            reading.token_logits, marked, counted, reduction="sum"
        ) / counted.sum().clamp(min=1)
        return {"loss": l_clf + l_tokens, "clf": l_clf, "tokens": l_tokens}

    def predictor(self) -> WeightedAverage:
        layer = torch.vstack([self.classifier.weight.T, self.classifier.bias]).detach().cpu()
        scaler = Scaler.identity(self.classifier.in_features)
        return WeightedAverage(
            scaler, layer.numpy(), None, self.fitted_params, self.task.multi_label
        )


def fit_tuned(task: Task) -> Predictor:
    return tune(task, [partial(WeightingObjective, task)], has_token_head=True)


def fit_frozen(task: Task) -> Predictor:
    """No token vectors are kept, so the gate learns each sentence's highlighted share directly."""
    train, scaler = task.train, Scaler.fit(task.train.document_means)
    highlighted = train.take(np.flatnonzero(train.counts(train.is_rationale)).tolist())
    gate = np.zeros((len(scaler.columns) + 1, 1), dtype=np.float32)
    if len(highlighted):
        shares = [[share] for each in highlighted.documents for share in _marked_shares(each)]
        gate = _fit_linear(scaler(highlighted.vectors), np.array(shares), 1, _GATE_PENALTY)
    gated = WeightedAverage(scaler, gate, gate, {}, task.multi_label)
    fit = partial(_fit_linear, scaler(gated.documents(train)), task.targets(train), task.logits)
    if not (validation := task.validation):
        return replace(gated, classifier=fit(_PENALTIES[0]), fitted_params={"l2": _PENALTIES[0]})
    return min(
        (replace(gated, classifier=fit(l2), fitted_params={"l2": l2}) for l2 in _PENALTIES),
        key=lambda each: log_loss(task.targets(validation), each.probabilities(validation)),
    )


def _token_targets(document: Document, encoder: TunableEncoder) -> list[tuple[bool, bool]]:
    """Whether each token is highlighted, and whether it counts: not in a plain document."""
    rationales, sentences = document.supporting_rationales(), document.sentences or ()
    return [
        (
            end > 0 and any(map(Span(own.start + start, own.start + end).overlaps, rationales)),
            bool(rationales),
        )
        for own, tokens in zip(
            sentences, encoder.token_spans(document.sentence_texts()), strict=True
        )
        for start, end in tokens
    ]


def _marked_shares(document: Document) -> Sequence[float]:
    is_marked = np.zeros(len(document.text), dtype=bool)
    for span in document.supporting_rationales():
        is_marked[span.start : span.end] = True
    return [is_marked[span.start : span.end].mean() for span in document.sentences or ()]


def _fit_linear(features: np.ndarray, targets: np.ndarray, logits: int, l2: float) -> np.ndarray:
    x, y = torch.from_numpy(features), torch.from_numpy(targets)
    layer = torch.zeros(x.shape[1] + 1, logits, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [layer], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = cross_entropy(x @ layer[:-1] + layer[-1], y)
        value = value + l2 / (2 * len(x)) * layer[:-1].square().sum()
        value.backward()
        return value

    with on_one_thread():
        optimiser.step(loss)
    return layer.detach().numpy()
