"""RA-SVM and RA-LR against plain scikit-learn fits of the papers' formulas."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from support import encoded, records

from marklearn.learners import fit
from marklearn.learners.base import Task
from marklearn.learners.baselines.ra_lr import RA_LR
from marklearn.learners.baselines.ra_svm import RA_SVM
from marklearn.learners.baselines.term_weights import Examples, training_terms, unigrams

# Each has two highlights: the cue, and a first sentence whose words may recur outside it.
TRAIN = encoded(
    each | {"rationales": [*each["rationales"], {"start": 0, "end": each["text"].index(".")}]}
    for each in records(8)
)
FRESH = encoded(records(50, seed=9))
Y = np.array([-1, 1] * 4)
COUNTER = CountVectorizer(binary=True).fit(each.text for each in TRAIN.documents)


def plain(texts):
    """Binary unigrams, and the bias."""
    return np.column_stack([COUNTER.transform(texts).toarray(), np.ones(len(texts))])


def texts_of(corpus):
    return [each.text for each in corpus.documents]


def grid_scores(learner):
    """Each point of the grid, with its scores of fresh documents."""
    grid = product(*learner.grid.values())
    points = [dict(zip(learner.grid, values, strict=True)) for values in grid]
    examples = Examples(TRAIN.documents, training_terms(Task([], TRAIN)))
    features = unigrams(FRESH.documents, examples.terms)
    solved = learner.solve(examples, Y[None], points)
    return [(point, features @ w[:, 0]) for point, w in zip(points, solved, strict=True)]


def test_every_point_of_the_svm_grid_agrees_with_a_fit_of_its_own():
    x = plain(texts_of(TRAIN))
    masked = [d.text[: s.start] + d.text[s.end :] for d in TRAIN.documents for s in d.rationales]
    doc_index = [i for i, each in enumerate(TRAIN.documents) for _ in each.rationales]
    scores = grid_scores(RA_SVM)
    assert len(scores) == 100
    for point, found in scores:
        contrasts = (x[doc_index] - plain(masked)) / point["mu"]
        costs = [point["C"]] * len(x) + [point["C_contrast"]] * len(doc_index)
        svm = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-6, max_iter=10**6, random_state=0)
        svm.fit(np.vstack([x, contrasts]), np.r_[Y, Y[doc_index]], costs)
        expected = svm.decision_function(plain(texts_of(FRESH)))
        np.testing.assert_allclose(found, expected, atol=0.03 * abs(expected).max())


def test_every_point_of_the_lr_grid_agrees_with_a_fit_of_its_own():
    marked = [" ".join(d.text[s.start : s.end] for s in d.rationales) for d in TRAIN.documents]
    scores = grid_scores(RA_LR)
    assert len(scores) == 45
    for point, found in scores:
        x = plain(texts_of(TRAIN)) * np.where(plain(marked), point["r"], point["o"])
        model = LogisticRegression(C=point["C"], solver="liblinear").fit(x[:, :-1], Y)
        expected = model.decision_function(plain(texts_of(FRESH))[:, :-1])
        np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())


@pytest.mark.slow
def test_contrast_examples_help_on_imdb(public_data, monkeypatch):
    from marklearn.corpus.sources import fetch
    from marklearn.encoders.base import unencoded
    from marklearn.study.protocol.budgets import document_sequence
    from marklearn.version import LIBRARY

    monkeypatch.setenv("MARKLEARN_MIRROR", str(public_data("imdb").parent))
    corpus = unencoded(TRAIN.encoder, fetch(LIBRARY / "datasets" / "imdb.toml")[1])
    pool, held_out = corpus.of_split("train"), corpus.of_split("validation")
    # One half chooses the settings, and the other judges them.
    tuning, judging = (held_out.take(range(half, len(held_out), 2)) for half in (0, 1))
    accuracies = {"ra-svm": [], "svm": []}
    for seed, method in product(range(5), accuracies):
        train = pool.take(document_sequence(pool.documents, seed)[:110])
        task = Task(["negative", "positive"], train, tuning)
        predicted = fit(method, task).probabilities(judging).argmax(axis=1)
        accuracies[method].append(np.mean(predicted == task.targets(judging)))
    assert ttest_rel(*accuracies.values(), alternative="greater").pvalue < 0.05
