from dataclasses import replace

import pytest
from support import document

from marklearn.corpus.labels import classes_of, labelled_records
from marklearn.errors import InputError


def labels(*given):
    records = [replace(document(label=it), origin=f"row {n}") for n, it in enumerate(given)]
    return [each.label for each in labelled_records(records, "file")]


def test_spellings_of_a_class_become_the_most_frequent(capsys):
    assert labels("Café", "cafe\u0301", "Café ", "CAFÉ", 1, "1", 1.0) == ["Café"] * 4 + [1] * 3
    assert "read as one class" in capsys.readouterr().err


def test_records_without_a_label_are_counted_aloud(capsys):
    assert labels("a", None, ["b"], [], 0) == ["a", "b", 0]
    assert "Left out 2 records with no label" in capsys.readouterr().err


def test_highlighters_own_name_is_not_taken_for_a_class():
    named = document(label="a", rationales=[{"start": 0, "end": 4, "label": "Evidence"}])
    assert len(labelled_records([named], "file")[0].supporting_rationales()) == 1


def test_one_record_with_two_labels_makes_all_of_them_multi_label(capsys):
    assert labels("b", ["B", "a"], [], None, ["b"]) == [("b",), ("a", "b"), (), ("b",)]
    told = capsys.readouterr().err
    assert "read as multi-label" in told and "No class applies to 1 record" in told


def test_several_labels_are_refused_where_one_is_wanted():
    with pytest.raises(InputError, match="2 labels"):
        labelled_records([document(label=["a", "b"])], "file", multi_label=False)


def test_numbered_classes_are_in_numeric_order():
    assert classes_of([document(label=number) for number in (10, 2, 1)], "file") == [1, 2, 10]


def test_joined_labels_are_parted_only_where_that_is_certain():
    assert labels("salt, pepper", "oil; salt") == ["salt, pepper", "oil; salt"]
    assert labels("salt, oil", "salt", "oil") == [("oil", "salt"), ("salt",), ("oil",)]
    told = labelled_records([document(label="salt, pepper | oil")], "file", multi_label=True)
    assert told[0].label == ("oil", "salt, pepper")
