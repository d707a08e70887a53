"""RB-WAVG (Melamud, Bornea and Barker 2019): a linear classifier over weighted sentences.

A sentence's weight is the share of its tokens that a second head takes for rationale.
"""

from collections.abc import Mapping

import numpy as np

from marklearn.learners.base import Learner, Predictor, Task
from marklearn.learners.finetune import restore_with_encoder
from marklearn.learners.rb_wavg.predictor import WeightedAverage


class RationaleWeighted(Learner):
    learns_multi_label = True

    def fit(self, task: Task) -> Predictor:
        from marklearn.learners.rb_wavg.training import fit_frozen, fit_tuned

        return fit_tuned(task) if task.settings.is_tuned else fit_frozen(task)

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Predictor:
        return restore_with_encoder(WeightedAverage.restore, tensors, fitted_params)


RB_WAVG = RationaleWeighted()
