import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import document

from marklearn.study.budgets import document_sequence, fitted_budgets

POOL = [document(id=index, label="rare" if index < 8 else "common") for index in range(80)]


@given(st.integers(0, 2**32 - 1))
def test_sequence_starts_with_five_a_class_in_turns_and_holds_each_document_once(seed):
    sequence = document_sequence(POOL, seed)
    assert sorted(sequence) == list(range(80))
    for budget in range(2, 11, 2):
        assert sum(index < 8 for index in sequence[:budget]) == budget // 2


def test_seeds_give_different_sequences():
    assert document_sequence(POOL, 0) == document_sequence(POOL, 0) != document_sequence(POOL, 1)


@pytest.mark.parametrize(
    ("pool", "classes", "budgets"),
    [(2, 2, [2]), (12, 2, [4, 6, 10, 12]), (52, 2, [10, 20, 30, 52]), (60, 12, [30, 50, 60])],
)
def test_budgets_fit_the_pool(pool, classes, budgets):
    assert fitted_budgets(pool, classes) == budgets
