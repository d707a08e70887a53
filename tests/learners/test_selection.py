import numpy as np
import pytest
from scipy import sparse

from marklearn.learners.selection import most_instructive

# Three topics of 30, 20 and 10 documents, and one document that is like no other.
TOPICS = np.repeat([0, 1, 2, 3], [30, 20, 10, 1])
NOISE = np.abs(np.random.default_rng(0).normal(size=(len(TOPICS), 12))) / 20
POOL = (np.eye(12)[TOPICS] + NOISE * (NOISE > 0.05)).astype(np.float32)
both_kinds = pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])


def ranking(candidates, labelled, probabilities=None, seed=0):
    return most_instructive(candidates, labelled, probabilities, np.random.default_rng(seed))


@both_kinds
def test_the_head_has_one_of_each_topic_the_largest_first_and_no_oddity(kind):
    assert TOPICS[ranking(kind(POOL), kind(POOL[:0]))[:3]].tolist() == [0, 1, 2]


@both_kinds
def test_a_topic_that_is_labelled_already_waits(kind):
    assert TOPICS[ranking(kind(POOL), kind(POOL[:1]))[:2]].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("sure", "unsure"),
    [([0.99, 0.01], [0.5, 0.5]), ([0.91] + [0.01] * 9, [0.1] * 10), ([0.99, 0.99], [0.99, 0.5])],
    ids=["two classes", "ten classes", "several labels"],
)
def test_a_small_doubtful_topic_comes_before_large_sure_ones_and_a_doubtful_oddity(sure, unsure):
    probabilities = np.where(TOPICS[:, None] >= 2, unsure, sure)
    assert TOPICS[ranking(POOL, POOL[:0], probabilities)[0]] == 2


@both_kinds
@pytest.mark.parametrize("count", [0, 1, 2, 700])
@pytest.mark.parametrize("fill", [0, 1])
def test_every_candidate_is_ranked_once_even_if_all_are_alike(kind, count, fill):
    pool = kind(np.full((count, 4), fill, dtype=np.float32))
    assert sorted(ranking(pool, pool[:1])) == list(range(count))


def test_the_same_generator_gives_the_same_ranking():
    pool = np.random.default_rng(1).normal(size=(600, 8)).astype(np.float32)
    assert ranking(pool, pool[:3]).tolist() == ranking(pool, pool[:3]).tolist()
