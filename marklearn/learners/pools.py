"""The three means of LwR-RC: over a document (D), its rationale sentences (R) and the rest (M)."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from marklearn.encoders.encoded import EncodedCorpus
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
        d = corpus.averaging(np.ones(len(corpus.owners), dtype=bool))
        y = task.targets(corpus)
        return cls(
            sparse.vstack([d, *r, *m], format="csr"),
            torch.as_tensor(y, device=device),
            torch.as_tensor(np.column_stack(ranked).reshape(y.shape), device=device),
        )

    def scores(self, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From [..., pools, logits] to μ_D, μ_R and μ_M, each [..., documents, logits]."""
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
