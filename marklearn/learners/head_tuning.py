"""LwR-RC with the encoder trained too, as it was published."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from marklearn.encoders.encoded import EncodedCorpus
from marklearn.encoders.tunable import TunableEncoder
from marklearn.learners.base import Task
from marklearn.learners.head import Head
from marklearn.learners.head_training import Heads
from marklearn.learners.losses import lwr_rc_losses
from marklearn.learners.pools import Pools
from marklearn.learners.scaler import Scaler
from marklearn.learners.tuned import Tuned
from marklearn.learners.tuning import Objective, tune


class RankingObjective(Objective):
    def __init__(self, task: Task, lambdas: tuple[float, float], width: int) -> None:
        super().__init__()
        self.task, self.width = task, width
        self.chosen = {"lambda_1": lambdas[0], "lambda_2": lambdas[1]}
        self.head = Heads(1, width, task.logits, task.seed)

    def losses(self, encoder: TunableEncoder, batch: EncodedCorpus) -> dict[str, Tensor]:
        # Each sentence is encoded once, and all three pools are means of those vectors.
        vectors = encoder(batch.sentence_texts()).vectors  # [sentences, H]
        pools = Pools.of(self.task, batch, encoder.device)
        means = torch.from_numpy(pools.averaging.toarray()).to(vectors) @ vectors
        mu_d, mu_r, mu_m = pools.scores(self.head(means)[0])
        return lwr_rc_losses(mu_d, mu_r, mu_m, pools.y, pools.ranked, **self.chosen)

    def predictor(self) -> Head:
        layers = self.head.layers(0)
        return Head(Scaler.identity(self.width), layers, self.chosen, self.task.multi_label)


def tune_heads(task: Task, grid: Sequence[tuple[float, float]]) -> Tuned:
    return tune(task, [partial(RankingObjective, task, lambdas) for lambdas in grid])
