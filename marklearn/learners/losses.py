"""The losses of LwR-RC (Wang, Sharma and Bilgic 2022)."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def lwr_rc_loss(
    mu_d: Tensor,  # [..., documents, logits]: the whole document's score
    mu_r: Tensor,  # its rationale sentences'
    mu_m: Tensor,  # the other sentences'
    y: Tensor,  # [documents]
    ranked: Tensor,  # [documents]: whether it has sentences of both kinds
    lambda_1: Tensor | float,  # [...]
    lambda_2: Tensor | float,
) -> Tensor:  # [...]
    """Each term is a mean over all documents; an unranked one adds nothing to the last two."""
    l_clf = cross_entropy(mu_d, y).mean(-1)
    l_dvm = (cross_entropy(mu_d - mu_m, y) * ranked).mean(-1)
    l_rvm = (cross_entropy(mu_r - mu_m, y) * ranked).mean(-1)
    return (1 - lambda_1 - lambda_2) * l_clf + lambda_1 * l_dvm + lambda_2 * l_rvm


def cross_entropy(logits: Tensor, y: Tensor) -> Tensor:  # [..., documents]
    """Of a sigmoid where there is one logit, and of a softmax where there are more."""
    y = y.expand(logits.shape[:-1])
    if logits.shape[-1] == 1:
        return binary_cross_entropy_with_logits(logits[..., 0], y.to(logits), reduction="none")
    return -torch.log_softmax(logits, -1).gather(-1, y[..., None])[..., 0]
