"""The three means and the losses of LwR-RC (Wang, Sharma and Bilgic 2022)."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.base import Task


@dataclass(frozen=True)
class Pools:
    # [pools, sentences]. Times the sentence vectors, it gives every D, then every R, then every M.
    averaging: sparse.csr_array
    y: Tensor  # [documents]
    # Whether a document has sentences of both kinds, and so an R and an M.
    ranked: Tensor  # [documents]
    # Multi-label: both are [documents, classes], as each label has its own rationales.

    @classmethod
    def of(cls, task: Task, corpus: EncodedCorpus, device: torch.device | None = None) -> "Pools":
        r, m, ranked = [], [], []
        for label in task.classes if task.multi_label else [None]:
            marked = corpus.is_rationale_for(label)
            ranked.append((corpus.counts(marked) > 0) & (corpus.counts(~marked) > 0))
            r.append(corpus.averaging(marked)[np.flatnonzero(ranked[-1])])
            m.append(corpus.averaging(~marked)[np.flatnonzero(ranked[-1])])
        d = corpus.averaging(np.ones(len(corpus.doc_index), dtype=bool))
        y = task.targets(corpus)
        return cls(
            sparse.vstack([d, *r, *m], format="csr"),
            torch.as_tensor(y, device=device),
            torch.as_tensor(np.column_stack(ranked).reshape(y.shape), device=device),
        )

    def scores(self, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Split [..., pools, logits] into μ_D, μ_R and μ_M, each [..., documents, logits]."""
        count = len(self.y)
        mu_d, (r, m) = logits[..., :count, :], logits[..., count:, :].tensor_split(2, dim=-2)
        mu_r, mu_m = torch.zeros_like(mu_d), torch.zeros_like(mu_d)
        if self.ranked.dim() == 1:
            mu_r[..., self.ranked, :], mu_m[..., self.ranked, :] = r, m
        else:
            # A label's pools count only in that label's logit.
            labels, documents = self.ranked.T.nonzero(as_tuple=True)
            rows = torch.arange(len(labels), device=labels.device)
            mu_r[..., documents, labels] = r[..., rows, labels]
            mu_m[..., documents, labels] = m[..., rows, labels]
        return mu_d, mu_r, mu_m


def lwr_rc_losses(
    mu_d: Tensor,  # [..., documents, logits]: the whole document's score
    mu_r: Tensor,  # its rationale sentences'
    mu_m: Tensor,  # the other sentences'
    y: Tensor,  # [documents], or [documents, labels] of flags
    ranked: Tensor,  # like y: whether it has sentences of both kinds
    lambda_1: Tensor | float,  # [...]
    lambda_2: Tensor | float,
) -> dict[str, Tensor]:  # each [...]
    """Each term is a mean over all documents; an unranked one adds nothing to the last two."""
    l_clf = cross_entropy(mu_d, y)
    l_dvm = cross_entropy(mu_d - mu_m, y, ranked)
    l_rvm = cross_entropy(mu_r - mu_m, y, ranked)
    loss = (1 - lambda_1 - lambda_2) * l_clf + lambda_1 * l_dvm + lambda_2 * l_rvm
    return {"loss": loss, "clf": l_clf, "dvm": l_dvm, "rvm": l_rvm}


def cross_entropy(logits: Tensor, y: Tensor, counted: Tensor | float = 1.0) -> Tensor:  # [...]
    """Return the loss of a sigmoid for one logit, a softmax for more, or a sigmoid a label."""
    if y.dim() == 2:
        each = _binary(logits, y)
        return (each * counted).sum(-1).mean(-1)
    if logits.shape[-1] == 1:
        each = _binary(logits[..., 0], y)
    else:
        index = y.expand(logits.shape[:-1])[..., None]
        each = -torch.log_softmax(logits, -1).gather(-1, index)[..., 0]
    return (each * counted).mean(-1)


def _binary(logits: Tensor, y: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(
        logits, y.to(logits).expand_as(logits), reduction="none"
    )
