"""When a document's words alone decide, so that the encoder need not read it."""

import numpy as np
from scipy.special import stdtrit

# The accuracy that the first pass is expected to cost, as if no class were larger than the least.
_COST = 0.005
# The share of a class's documents that the first pass may get wrong and the full model right.
_LOST = 0.02
# Clear training documents say nothing of vague ones, so a label must at least be twice as likely.
_LEAST_LEAD = np.log(2)
_QUANTILES = (np.arange(200) + 0.5) / 200


def safe_margin(quick: np.ndarray, full: np.ndarray, y_onehot: np.ndarray) -> float:
    """Return the lead in the first pass's logits beyond which its label is kept.

    The arguments are [left-out documents, classes]: both models' logits, and the labels.
    """
    leads = np.diff(np.sort(quick, axis=1)[:, -2:], axis=1)[:, 0]
    truth = y_onehot.argmax(axis=1)
    is_lost = (quick.argmax(axis=1) != truth) & (full.argmax(axis=1) == truth)
    costs = _expected_costs(quick, full, leads)
    order, budget = np.argsort(-leads), _COST * y_onehot.sum(axis=0).min() * y_onehot.shape[1]
    margin = leads[order][costs[order].cumsum() > budget].max(initial=_LEAST_LEAD)
    # Class by class, since the words may miss a rare one while they agree on everything else.
    for members in y_onehot.T:
        lost = np.sort(leads[is_lost & members])[::-1]
        margin = max([margin, *lost[int(_LOST * members.sum()) :]])
    # Past the largest lead, nothing shows that the words can be trusted.
    return float(margin) if margin < leads.max() else np.inf


def _expected_costs(quick: np.ndarray, full: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Return how much likelier each document is to be labelled wrongly if it is not read.

    One model is regressed on the other, since few documents hold too few disagreements to count.
    """
    documents, classes = quick.shape
    quick, full = (each - each.mean(axis=1, keepdims=True) for each in (quick, full))
    slope = (quick * full).sum() / ((quick**2).sum() + 1e-12)
    variance = 2 * ((full - slope * quick) ** 2).sum() / (documents - 1) / (classes - 1)
    full_leads = slope * leads[:, None] + np.sqrt(variance) * stdtrit(documents - 1, _QUANTILES)
    # The full model's probability of its own label, less that of the label which it overrules.
    return np.tanh(-full_leads / 2).clip(min=0).mean(axis=1)
