"""The losses of LwR-RC (Wang, Sharma and Bilgic 2022)."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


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
    """Of a sigmoid for one logit, a softmax for more, and a sum of sigmoids for several labels."""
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
