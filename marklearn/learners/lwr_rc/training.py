"""Training LwR-RC: a head for each pair of λs, over frozen vectors or with the encoder."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.torch.tunable import TunableEncoder
from marklearn.learners.base import Task
from marklearn.learners.finetune import Tuned
from marklearn.learners.finetune.trainer import Objective, tune
from marklearn.learners.lwr_rc.head import LAYERS, Head
from marklearn.learners.lwr_rc.losses import Pools, cross_entropy, lwr_rc_losses
from marklearn.learners.scaler import Scaler
from marklearn.learners.settings import LearnerSettings

HIDDEN_UNITS = 100
_STEPS_BETWEEN_CHECKS = 5
# A head has converged when its loss has not fallen by this share for this many steps.
_TOLERANCE, _PATIENCE = 1e-3, 20


class Heads(torch.nn.Module):
    """Independent heads that start from the same weights and share each matrix product."""

    def __init__(self, count: int, features: int, logits: int, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)

        def parameter(rows: int, columns: int, deviation: float) -> torch.nn.Parameter:
            start = torch.randn(rows, columns, generator=generator) * deviation
            return torch.nn.Parameter(start.repeat(count, 1, 1))

        self.hidden_weight = parameter(features, HIDDEN_UNITS, 0.02)
        self.hidden_bias = parameter(1, HIDDEN_UNITS, 0)
        self.output_weight = parameter(HIDDEN_UNITS, logits, 0.1)
        self.output_bias = parameter(1, logits, 0)

    def forward(self, x: Tensor) -> Tensor:  # [rows, features] to [heads, rows, logits]
        x = x.expand(len(self.hidden_weight), -1, -1)
        hidden = torch.baddbmm(self.hidden_bias, x, self.hidden_weight).tanh()
        return torch.baddbmm(self.output_bias, hidden, self.output_weight)

    @torch.no_grad()
    def squared_norms(self) -> Tensor:  # [heads]
        return self.hidden_weight.square().sum((1, 2)) + self.output_weight.square().sum((1, 2))

    def layers(self, index: int) -> dict[str, np.ndarray]:
        return {name: getattr(self, name)[index].detach().cpu().numpy().copy() for name in LAYERS}


def train_heads(task: Task, grid: Sequence[tuple[float, float]]) -> Head:
    """Return the head with the lowest validation loss, or else the lowest training loss."""
    scaler, pools = Scaler.fit(task.train.document_means), Pools.of(task, task.train)
    x = torch.from_numpy(scaler(pools.averaging @ task.train.vectors))
    if validation := task.validation:
        features = torch.from_numpy(scaler(validation.document_means))
        targets = torch.from_numpy(task.targets(validation))
    heads = Heads(len(grid), x.shape[1], task.logits, task.seed)
    best_loss, layers, fitted_params, step = math.inf, {}, {}, 0
    with on_one_thread(), torch.enable_grad():
        for step, losses, is_running in _descend(heads, x, pools, grid, task.settings):
            if validation:
                with torch.no_grad():
                    losses = cross_entropy(heads(features), targets)
            index = int(losses.masked_fill(~is_running, math.inf).argmin())
            if losses[index] < best_loss:
                best_loss, layers = float(losses[index]), heads.layers(index)
                fitted_params = {
                    "lambda_1": grid[index][0],
                    "lambda_2": grid[index][1],
                    "step": step,
                }
    return Head(scaler, layers, fitted_params | {"steps_run": step}, task.multi_label)


def _descend(
    heads: Heads,
    x: Tensor,  # [pools, features]
    pools: Pools,
    grid: Sequence[tuple[float, float]],
    settings: LearnerSettings,
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Run full-batch Adam to convergence, yielding the step, losses and running heads."""
    lambda_1, lambda_2 = torch.tensor(grid, dtype=torch.float32).T
    # A fixed prior on the weights, so its pull weakens as documents are added.
    decay = settings.l2 / len(pools.y)
    groups: list[dict[str, Any]] = [
        {"params": [heads.hidden_weight, heads.output_weight], "weight_decay": decay},
        {"params": [heads.hidden_bias, heads.output_bias]},
    ]
    optimiser = torch.optim.Adam(groups, lr=settings.learning_rate, fused=True)

    lowest = torch.full((len(grid),), math.inf)
    last_gain = torch.zeros(len(grid), dtype=torch.long)
    for step in range(settings.max_steps + 1):
        mu_d, mu_r, mu_m = pools.scores(heads(x))
        losses = lwr_rc_losses(mu_d, mu_r, mu_m, pools.y, pools.ranked, lambda_1, lambda_2)["loss"]
        if step == settings.max_steps or (step and step % _STEPS_BETWEEN_CHECKS == 0):
            penalised = losses.detach() + decay / 2 * heads.squared_norms()
            is_running = step - last_gain <= _PATIENCE
            gained = is_running & (penalised < lowest * (1 - _TOLERANCE))
            lowest[gained], last_gain[gained] = penalised[gained], step
            yield step, penalised, is_running
            if (step - last_gain >= _PATIENCE).all():
                return
        optimiser.zero_grad()
        losses.sum().backward()
        optimiser.step()


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Run torch on one thread, as products this small lose more than they gain from several.

    The penalty also drives unused weights to denormal values, on which a CPU is far slower.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


class RankingObjective(Objective):
    def __init__(self, task: Task, lambdas: tuple[float, float], width: int) -> None:
        super().__init__()
        self.task, self.width = task, width
        self.fitted_params = {"lambda_1": lambdas[0], "lambda_2": lambdas[1]}
        self.head = Heads(1, width, task.logits, task.seed)

    def losses(self, encoder: TunableEncoder, batch: EncodedCorpus) -> dict[str, Tensor]:
        # Each sentence is encoded once, and all three pools are means of those vectors.
        vectors = encoder(batch.sentence_texts()).vectors  # [sentences, H]
        pools = Pools.of(self.task, batch, encoder.device)
        means = torch.from_numpy(pools.averaging.toarray()).to(vectors) @ vectors
        mu_d, mu_r, mu_m = pools.scores(self.head(means)[0])
        return lwr_rc_losses(mu_d, mu_r, mu_m, pools.y, pools.ranked, **self.fitted_params)

    def predictor(self) -> Head:
        layers = self.head.layers(0)
        return Head(Scaler.identity(self.width), layers, self.fitted_params, self.task.multi_label)


def tune_heads(task: Task, grid: Sequence[tuple[float, float]]) -> Tuned:
    return tune(task, [partial(RankingObjective, task, lambdas) for lambdas in grid])
