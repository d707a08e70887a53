"""Ranking-constrained learning, its two ablations, and labels-only."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from marklearn.learners.base import Learner, Predictor, Task
from marklearn.learners.finetune import restore_with_encoder
from marklearn.learners.lwr_rc.head import Head

# For when there are no validation documents to choose on.
UNTUNED_LAMBDAS = (0.25, 0.25)


@dataclass(frozen=True)
class RankingConstrained(Learner):
    learns_multi_label = True
    # (λ1, λ2), or None to choose them on validation.
    lambdas: tuple[float, float] | None

    def fit(self, task: Task) -> Predictor:
        # Imported here, since predicting with a frozen encoder's head needs no torch.
        from marklearn.learners.lwr_rc.training import train_heads, tune_heads

        return (tune_heads if task.settings.is_tuned else train_heads)(task, self._grid(task))

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Predictor:
        return restore_with_encoder(Head.restore, tensors, fitted_params)

    def _grid(self, task: Task) -> list[tuple[float, float]]:
        from marklearn.learners.lwr_rc.losses import Pools

        if not Pools.of(task, task.train).ranked.any():
            return [(0.0, 0.0)]
        if self.lambdas is not None:
            return [self.lambdas]
        values = sorted(set(task.settings.lambdas))
        if not task.validation and len(values) > 1:
            return [UNTUNED_LAMBDAS]
        return list(product(values, values))


LWR_RC = RankingConstrained(None)
DVM_ONLY = RankingConstrained((0.25, 0.0))
RVM_ONLY = RankingConstrained((0.0, 0.25))
LABELS_ONLY = RankingConstrained((0.0, 0.0))
