"""A fitted `auto` model whose encoder has a tuned branch, and the view that reads its logits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from marklearn.encoders.base import EncodedCorpus, Encoder
from marklearn.encoders.int8.branch import Branch, BranchedEncoder, Trunk
from marklearn.learners.auto.view import FoldData, View, soft_maximum
from marklearn.learners.base import Predictor, Task

BRANCH = "branch."


@dataclass(frozen=True)
class TunedSentence(View):
    """A soft maximum of the tuned encoder's logits that a sentence is highlighted for a class."""

    # [classes]: each one's column of the logits, or −1 if nothing was highlighted for it.
    columns: np.ndarray
    # [classes]: a usual sentence's logit, so that one which stands out has a positive share.
    centres: np.ndarray

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return fold_data.logit_columns is not None

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        logits, columns = fold_data.corpus.logits, fold_data.logit_columns
        assert logits is not None and columns is not None
        # The training documents' logits already come from copies that had not learnt them.
        return [cls(columns, logits[:, columns].mean(axis=0))] * fold_data.train_mask.shape[1]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        assert corpus.logits is not None
        logits = (corpus.logits[:, self.columns] - self.centres) * (self.columns >= 0)
        return soft_maximum(corpus, logits, sharpness=1)


@dataclass(frozen=True)
class Branched(Predictor):
    top: Predictor
    branch: Branch
    fitted_params: Mapping[str, float]
    out_of_fold: np.ndarray | None = None
    imitation: Mapping[str, np.ndarray] | None = None
    # Just after the fit, its task as the tuned encoder reads it.
    task: Task | None = field(default=None, repr=False)

    def encoder(self, encoder: Encoder, device: str = "auto") -> Encoder:
        """It runs in int8 on the CPU, as it did in training."""
        if self.task:
            return self.task.train.encoder
        return BranchedEncoder(Trunk(encoder.spec, self.branch.depth), self.branch)

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        return self.top.probabilities(corpus)

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        return self.top.attributions(corpus, targets)

    def first_pass(self) -> Predictor | None:
        return self.top.first_pass()

    def tensors(self) -> dict[str, np.ndarray]:
        own = {BRANCH + name: each for name, each in self.branch.tensors().items()}
        return self.top.tensors() | own
