from math import log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from marklearn.learners.lwr_rc.losses import lwr_rc_losses


def loss(d, r, m, y, lambdas, ranked=None):
    logits = (torch.tensor(each, dtype=torch.float64).reshape(len(y), -1) for each in (d, r, m))
    flags = torch.tensor(ranked or [True] * len(y))
    return float(lwr_rc_losses(*logits, torch.tensor(y), flags, *lambdas)["loss"])


# With μ_D = ln 3, μ_R = ln 8 and μ_M = ln 2, the three sigmoids are 3/4, 3/5 and 4/5.
SCORES = [log(3)], [log(8)], [log(2)]


@pytest.mark.parametrize(
    ("y", "lambdas", "expected"),
    [
        (1, (0, 0), 0.287682),  # −ln 3/4
        (1, (1, 0), 0.510826),  # −ln 3/5
        (1, (0, 1), 0.223144),  # −ln 4/5
        (1, (0.25, 0.125), 0.335401),  # 0.625, 0.25 and 0.125 of those
        (0, (0.25, 0.125), 1.296686),  # the same of −ln 1/4, −ln 2/5 and −ln 1/5
    ],
)
def test_binary_loss_has_the_values_worked_out_on_paper(y, lambdas, expected):
    assert loss(*SCORES, [y], lambdas) == pytest.approx(expected, abs=1e-6)


def test_three_classes_use_the_softmax_of_the_differences():
    d, r, m = ([log(2), 0, 0], [log(6), 0, 0], [0, log(2), 0])
    # The first class gets 2/4, then 2/(2 + 1/2 + 1), then 6/(6 + 1/2 + 1).
    expected = -(0.5 * log(1 / 2) + 0.25 * log(4 / 7) + 0.25 * log(4 / 5))
    assert loss(d, r, m, [0], (0.25, 0.25)) == pytest.approx(expected)


def test_unranked_document_adds_only_its_classification_loss():
    twice = [each * 2 for each in SCORES]
    expected = (0.335401 + 0.625 * 0.287682) / 2
    assert loss(*twice, [1, 1], (0.25, 0.125), [True, False]) == pytest.approx(expected, abs=1e-6)


@given(st.lists(st.floats(-50, 50), min_size=6, max_size=6), st.integers(0, 1), st.floats(0, 0.5))
def test_softmax_over_two_classes_gives_the_binary_loss(scores, y, weight):
    pairs = [scores[0:2], scores[2:4], scores[4:6]]
    single = [[second - first] for first, second in pairs]
    lambdas = (weight, 0.5 - weight)
    assert loss(*pairs, [y], lambdas) == pytest.approx(loss(*single, [y], lambdas), abs=1e-9)


def test_each_label_is_a_binary_problem_with_its_own_ranking():
    both = [each * 2 for each in SCORES]
    # The first label is the worked case above. The second is absent: 0.625 of −ln 1/4.
    expected = 0.335401 + 0.625 * 1.386294
    found = loss(*both, [[True, False]], (0.25, 0.125), [[True, False]])
    assert found == pytest.approx(expected, abs=1e-6)
