import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import document

from marklearn.study.protocol.budgets import document_sequence, fitted_budgets, stratified_subset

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


@given(st.integers(0, 2**32 - 1))
def test_with_several_labels_each_has_its_turn_before_documents_without_any(seed):
    kinds = [["a", "b"]] * 30 + [["c"]] * 6 + [["a", "d"]] * 6 + [[]] * 30
    pool = [document(id=index, label=labels) for index, labels in enumerate(kinds)]
    sequence = [pool[index].labels for index in document_sequence(pool, seed)]
    assert {label for labels in sequence[:3] for label in labels} == set("abcd")
    assert all(sum(label in labels for labels in sequence[:15]) >= 5 for label in "abcd")


def test_validation_subset_keeps_the_classes_shares_and_is_nested():
    small, large = stratified_subset(POOL, 10), stratified_subset(POOL, 40)
    assert [sum(index < 8 for index in each) for each in (small, large)] == [1, 4]
    assert set(small) < set(large)
