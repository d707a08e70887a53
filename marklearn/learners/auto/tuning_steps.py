"""Training a branch of the encoder with torch, one batch of sentences at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from marklearn.encoders.device import has_bfloat16
from marklearn.encoders.int8.bert import Affine, Bert, Layer
from marklearn.encoders.int8.branch import Branch

_RATE, _HEAD_RATE, _WARM_UP, _SMOOTHING = 1.5e-3, 2.5e-3, 0.1, 0.05
# A sentence as the trunk has read it: [tokens, H].
States = np.ndarray
_Pair = tuple[Tensor, Tensor]


class BranchTrainer:
    """The layer that follows the trunk, and a head that starts at zero."""

    def __init__(
        self, bert: Bert, depth: int, classes: int, steps: int, sample: Sequence[States]
    ) -> None:
        self._depth, self._heads, self._epsilon = depth, bert.heads, bert.epsilon
        self._is_halved = has_bfloat16("cpu")
        self._layer = [*map(_trainable, bert.layers[depth])]
        with torch.no_grad():
            vectors = self._vectors(sample)
        # Sentence vectors differ little from each other, which would leave the head crawling.
        self._centre = vectors.mean(dim=0)
        self._spread = (vectors - self._centre).square().mean().sqrt().clamp(min=1e-6)
        self._head = _trainable(Affine(np.zeros((classes, vectors.shape[1])), np.zeros(classes)))
        self._weights = [each for part in self._layer for each in part]
        groups = [{"params": self._weights, "lr": _RATE}, {"params": self._head, "lr": _HEAD_RATE}]
        self._optimiser = torch.optim.Adam(groups, fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser,
            lambda done: min((done + 1) / _WARM_UP, (steps - done) / (1 - _WARM_UP)) / steps,
        )

    def logits(self, sentences: Sequence[States]) -> Tensor:  # [sentences, classes]
        scaled = (self._vectors(sentences) - self._centre) / self._spread
        return functional.linear(scaled, *self._head)

    def step(self, sentences: Sequence[States], marked: np.ndarray, unmarked: np.ndarray) -> None:
        """Learn from [sentences, classes] of flags: evidence for the class, and surely none."""
        logits = self.logits(sentences)
        yes, no = torch.from_numpy(marked).float(), torch.from_numpy(unmarked).float()
        targets = torch.lerp(yes, yes.mean(), _SMOOTHING)
        loss = functional.binary_cross_entropy_with_logits(
            logits, targets, yes + no, reduction="sum"
        ) / len(logits)
        # As in LwR-RC, evidence should outrank what is none. Each class counts alike.
        pairs = yes[:, None] * no[None]  # [sentences, sentences, classes]
        lags = functional.softplus(logits[None] - logits[:, None])
        loss = loss + ((lags * pairs).sum((0, 1)) / pairs.sum((0, 1)).clamp(min=1)).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
        self._optimiser.step()
        self._schedule.step()
        self._optimiser.zero_grad()

    def branch(self) -> Branch:
        weight, bias = self._head
        weight = weight / self._spread
        head = _arrays((weight, bias - weight @ self._centre))
        layer = Layer(*map(_arrays, self._layer))
        return Branch(self._depth, layer, head)

    def _vectors(self, sentences: Sequence[States]) -> Tensor:  # [sentences, H]
        lengths = torch.tensor([*map(len, sentences)])
        is_token = torch.arange(int(lengths.max())) < lengths[:, None]  # [sentences, T]
        tokens = torch.from_numpy(np.concatenate(sentences))  # [tokens, H], without padding
        places = is_token.flatten().nonzero()[:, 0]

        def padded(flat: Tensor) -> Tensor:  # [tokens, H] to [sentences, T, H]
            rows = flat.new_zeros(is_token.numel(), flat.shape[1]).index_copy(0, places, flat)
            return rows.unflatten(0, is_token.shape).float()

        query, key, value, mix, middle_norm, widen, narrow, last_norm = self._layer
        queries, keys, values = (
            padded(self._linear(tokens, each)).unflatten(2, (self._heads, -1)).transpose(1, 2)
            for each in (query, key, value)
        )  # [sentences, heads, T, H / heads]
        mask = is_token[:, None, None]
        heard = functional.scaled_dot_product_attention(queries, keys, values, mask)
        heard = heard.transpose(1, 2).reshape(-1, tokens.shape[1]).index_select(0, places)
        tokens = self._norm(tokens + self._linear(heard, mix), middle_norm)
        wide = functional.gelu(self._linear(tokens, widen))
        tokens = self._norm(tokens + self._linear(wide, narrow), last_norm)
        return padded(tokens).sum(dim=1) / lengths[:, None]

    def _linear(self, tokens: Tensor, affine: _Pair) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self._is_halved):
            return functional.linear(tokens, *affine)

    def _norm(self, tokens: Tensor, affine: _Pair) -> Tensor:
        return functional.layer_norm(tokens, tokens.shape[1:], *affine, self._epsilon)


def _trainable(affine: Affine) -> _Pair:
    weight, bias = (torch.tensor(each, dtype=torch.float32, requires_grad=True) for each in affine)
    return weight, bias


def _arrays(affine: _Pair) -> Affine:
    return Affine(*(each.detach().numpy().copy() for each in affine))
