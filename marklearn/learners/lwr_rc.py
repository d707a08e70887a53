"""Ranking-constrained learning on a frozen encoder, its two ablations, and labels-only."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from marklearn.learners.base import Learner, Task
from marklearn.learners.head import Head
from marklearn.learners.scaler import Scaler

# For when there are no validation documents to choose on.
UNTUNED_LAMBDAS = (0.25, 0.25)


@dataclass(frozen=True)
class RankingConstrained(Learner):
    # (λ1, λ2), or None to choose them on validation.
    lambdas: tuple[float, float] | None

    def fit(self, task: Task) -> Head:
        from marklearn.learners.head_training import Pools, train_heads

        train, marked = task.train, task.train.is_rationale
        scaler = Scaler.fit(train.document_means)
        pools = Pools(
            d=scaler(train.document_means),
            r=scaler(train.means(marked)),
            m=scaler(train.means(~marked)),
            y=task.targets(train),
            ranked=(train.counts(marked) > 0) & (train.counts(~marked) > 0),
        )
        held_out = None
        if task.validation:
            held_out = scaler(task.validation.document_means), task.targets(task.validation)
        grid = self._grid(task) if pools.ranked.any() else [(0.0, 0.0)]
        layers, chosen = train_heads(
            pools, held_out, grid, len(task.classes), task.settings, task.seed
        )
        return Head(scaler, layers, chosen)

    def restore(self, tensors: Mapping[str, np.ndarray], chosen: Mapping[str, float]) -> Head:
        return Head.restore(tensors, chosen)

    def _grid(self, task: Task) -> list[tuple[float, float]]:
        if self.lambdas is not None:
            return [self.lambdas]
        if not task.validation:
            return [UNTUNED_LAMBDAS]
        values = sorted(set(task.settings.lambdas))
        return list(product(values, values))


LWR_RC = RankingConstrained(None)
DVM_ONLY = RankingConstrained((0.25, 0.0))
RVM_ONLY = RankingConstrained((0.0, 0.25))
LABELS_ONLY = RankingConstrained((0.0, 0.0))
