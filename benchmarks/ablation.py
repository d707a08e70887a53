"""What each view and constant of the frozen `auto` earns, and whether that holds on other tasks."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.special import softmax
from scipy.stats import sem

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto import blend, class_shares, sentences
from marklearn.learners.auto.blend import Blend, OutOfFold
from marklearn.learners.auto.fitting import cross_validated_views, in_folds
from marklearn.learners.auto.predictor import VIEWS
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide, macro_f1
from marklearn.learners.one_vs_rest import two_class_task
from marklearn.learners.rare_words import without_rare_words
from marklearn.terminal import table

DEFAULT = "as it is"


class Variant(NamedTuple):
    without: str = ""
    # The owner of a constant, its name, and the value that takes it away.
    change: tuple[Any, str, Any] | None = None
    # The view that must then be fitted again.
    refitted: str = ""


_ABLATED = ("focus", "best_vector", "best_words", "kindred", "words", "terms")
VARIANTS = {
    DEFAULT: Variant(),
    **{f"no {name}": Variant(name) for name in (*_ABLATED, "described", "described_words")},
    "no reward": Variant(change=(blend, "_REWARD", 0)),
    "no half trust": Variant(change=(blend, "_HALF_TRUST", 0)),
    "description weight 1": Variant(change=(blend, "_DESCRIPTION_WEIGHT", 1)),
    "total weight 1": Variant(change=(blend, "_TOTAL_WEIGHT", 1)),
    "1 imagined document": Variant(change=(class_shares, "_IMAGINED_DOCUMENTS", 1)),
    "no contrast": Variant(change=(sentences, "_CONTRAST", 0), refitted="described"),
    "one sharpness": Variant(
        change=(sentences.BestSentenceWords, "sharpness", sentences.BestSentence.sharpness),
        refitted="best_words",
    ),
}


def measure(task: Task, held_out: EncodedCorpus) -> dict[str, float]:
    """Return each variant's macro-F1."""
    task = without_rare_words(task)
    if task.multi_label:
        shares = task.targets(task.train).mean(axis=0)
        found = np.tile(shares, (len(VARIANTS), len(held_out), 1))
        for index in np.flatnonzero((shares > 0) & (shares < 1)).tolist():
            own = two_class_task(task, task.classes[index])
            found[:, :, index] = [each[:, 1] for each in _probabilities(own, held_out)]
    else:
        found = np.array([*_probabilities(task, held_out)])
    scores = (macro_f1(task.targets(held_out), decide(each, task.multi_label)) for each in found)
    return {name: 100 * score for name, score in zip(VARIANTS, scores, strict=True)}


def _probabilities(task: Task, held_out: EncodedCorpus) -> Iterator[np.ndarray]:
    """Yield each variant's. They share the views that they leave alone."""
    fold_data, seen = in_folds(task)

    def scored(view: OutOfFold) -> tuple[OutOfFold, np.ndarray]:
        return view, view.models[-1].scores(held_out)

    fitted = {name: scored(view) for name, view in cross_validated_views(fold_data).items()}
    for without, change, refitted in VARIANTS.values():
        kept = {name: pair for name, pair in fitted.items() if name != without}
        with patch.object(*change) if change else nullcontext():
            if refitted in kept:
                kept[refitted] = scored(OutOfFold.of(VIEWS[refitted].fit(fold_data), fold_data))
            views, scores = zip(*kept.values(), strict=True)
            logits = Blend.fit(views, fold_data.y_onehot).logits(np.stack(scores))
            logits += class_shares.log_prior(fold_data.y_onehot.sum(axis=0))
        probabilities = np.zeros((len(held_out), len(seen)))
        probabilities[:, seen] = softmax(logits, axis=1)
        yield probabilities


def report(results: Mapping[str, Mapping[str, np.ndarray]]) -> None:
    """Print what each variant changes, and each task's score under the best one on the others."""
    # [tasks, variants, budgets]
    scores = np.array([[own[name].mean(axis=1) for name in VARIANTS] for own in results.values()])
    means = scores.mean(axis=2)
    changes = means - means[:, :1]
    rows: list[list[object]] = [
        [name, f"{own.mean():+.2f} ± {sem(own):.2f}", f"{own.min():+.1f}", f"{own.max():+.1f}"]
        for name, own in zip(VARIANTS, changes.T, strict=True)
    ]
    print(table(["ablation", "mean change", "least on a task", "most"], rows[1:]))

    chosen = (means.sum(axis=0) - means).argmax(axis=1)
    pairs = np.stack([scores[:, 0], scores[np.arange(len(scores)), chosen]], axis=1)
    names = [[name, [*VARIANTS][index]] for name, index in zip(results, chosen, strict=True)]
    rows = [
        [*first, *(" / ".join(f"{each:.1f}" for each in own) for own in pair)]
        for first, pair in zip([*names, ["mean", ""]], [*pairs, pairs.mean(axis=0)], strict=True)
    ]
    print(table(["left out", "best on the other tasks", DEFAULT, "with that"], rows))
