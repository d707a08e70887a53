import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import document, marked

from marklearn.corpus.merge import merge
from marklearn.corpus.statistics import agreement
from marklearn.corpus.words import words
from marklearn.errors import InputError

TEXT = "We use rectified linear units as activation function in a broad variety of tasks."


def versions(*highlights, text=TEXT, labels="aaaa"):
    return [
        document(text, id="d", annotator=f"p{index}", label=labels[index], rationales=spans)
        for index, spans in enumerate(highlights)
    ]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("intersection", ["activation function"]),
        ("union", ["rectified linear units", "activation function in a broad variety"]),
        ("majority", ["units", "activation function in a"]),
    ],
)
def test_strategy_keeps_the_words_that_enough_annotators_marked(strategy, expected):
    three = versions(
        ["rectified linear units", "activation function"],
        ["activation function in a broad variety"],
        ["units", "activation function in a"],
    )
    assert marked(merge(three, strategy).documents[0]) == expected


@pytest.mark.parametrize("strategy", ["intersection", "union", "majority"])
@pytest.mark.parametrize("labels", ["aaaa", [["a", "b"]] * 4])
def test_marking_nothing_is_no_vote_on_the_words(strategy, labels):
    merged = merge(versions([], ["linear units"], [], ["linear units"], labels=labels), strategy)
    assert set(marked(merged.documents[0])) == {"linear units"} and not merged.emptied


def test_two_halves_of_a_word_agree_on_the_word():
    assert marked(merge(versions([[7, 10]], [[12, 16]])).documents[0]) == ["rectified"]


def test_text_without_spaces_merges_by_character():
    merged = merge(versions(["请退款"], ["退款给我"], text="你好，请退款给我。"))
    assert marked(merged.documents[0]) == ["退款"]


def test_one_annotators_spans_stay_as_they_are():
    assert marked(merge(versions([[7, 10]])).documents[0]) == ["rec"]


def test_majority_label_is_kept_with_the_rationales_of_those_who_gave_it():
    merged = merge(versions(["tasks"], ["linear units"], ["units"], labels="baa"))
    assert (merged.documents[0].label, marked(merged.documents[0])) == ("a", ["units"])
    assert merged.conflicts[0].describe() == {
        "id": "d",
        "labels": "p0: b; p1: a; p2: a",
        "outcome": "kept as a",
    }


def test_tied_labels_leave_the_document_out_and_say_so():
    merged = merge(versions([], [], labels="ab"))
    assert merged.documents == []
    assert "1 left out as tied" in merged.describe_conflicts()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"text": "Other.", "annotator": "y"}, "another text"),
        ({"annotator": "x"}, "Remove one"),
        ({"annotator": "y", "split": "test"}, 'another "split"'),
    ],
)
def test_records_of_one_id_must_be_of_one_document(second, cause):
    with pytest.raises(InputError, match=cause):
        merge([document(id=1, annotator="x", split="train"), document(id=1, **second)])


def test_agreement_counts_rationales_that_share_a_word():
    first, second = agreement(versions(["linear units", "tasks"], ["units as activation"]))
    assert (first.rationales_per_document, first.words_per_document) == (2, 3)
    assert (first.overlapping_share, second.overlapping_share) == (0.5, 1)
    assert first.same_label_share == 1


@given(st.text("ab é😀,.\n中", min_size=2, max_size=40), st.data())
def test_merged_words_are_the_set_operations_on_each_annotators_words(text, data):
    span = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    given_spans = data.draw(st.lists(st.lists(span, max_size=3), min_size=2, max_size=4))
    records = versions(*given_spans, text=text)

    def touched(one):
        return {word for word in words(text) if any(map(word.overlaps, one.rationales))}

    sets = [touched(record) for record in records if record.rationales] or [set()]
    most = {word for word in words(text) if 2 * sum(word in each for each in sets) > len(sets)}
    expected = {
        "intersection": set.intersection(*sets),
        "union": set.union(*sets),
        "majority": most,
    }
    for strategy, wanted in expected.items():
        assert touched(merge(records, strategy).documents[0]) == wanted
        assert touched(merge(records[::-1], strategy).documents[0]) == wanted


def test_each_of_several_labels_has_its_own_vote_and_rationales():
    def of(label, phrase):
        return {"text": phrase, "label": label}

    three = versions(
        [of("a", "linear units"), of("b", "broad variety")],
        [of("a", "units as"), of("c", "tasks")],
        [of("b", "variety of"), of("a", "units")],
        labels=[["a", "b"], ["a", "c"], ["a", "b"]],
    )
    merged = merge(three)
    (kept,) = merged.documents
    assert (kept.label, marked(kept)) == (("a", "b"), ["units", "variety"])
    assert [span.label for span in kept.rationales] == ["a", "b"]
    assert len(merged.conflicts) == 1


def test_documents_that_nobody_highlighted_get_no_row_of_agreement():
    rows = agreement([*versions(["units"], ["tasks"]), document(label="a")])
    assert [row.annotator for row in rows] == ["p0", "p1"]


def test_label_in_a_list_agrees_with_a_bare_one_and_a_blank_is_no_vote():
    merged = merge(versions([], [], [], labels=["a", ["a"], []]))
    assert ([each.labels for each in merged.documents], merged.conflicts) == ([("a",)], [])


def test_tied_label_of_several_is_named():
    (conflict,) = merge(versions([], [], labels=[["a", "b"], ["a"]])).conflicts
    assert conflict.describe()["outcome"] == "kept as a, without the tied b"
