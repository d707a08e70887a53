import json

import pytest

from marklearn.corpus.readers.parsing.cells import cell_rationales
from marklearn.corpus.readers.parsing.highlights import bracketed

TEXT = 'I was charged twice; sadly, the "Pro" plan [1] needs a refund.'


@pytest.mark.parametrize(
    "cell",
    [
        '"charged twice"; "refund"',
        "“charged twice”, “refund”",
        '"charged twice" and "refund".',
        "'charged twice', 'refund'",
        "charged twice|refund",
        "charged twice\nrefund",
        "charged twice; refund",
        "charged twice, refund",
        '["charged twice", "refund"]',
        "['charged twice', 'refund']",
    ],
)
def test_phrases_may_be_listed_in_many_ways(cell):
    assert [phrase.strip() for phrase in cell_rationales(cell, TEXT)] == ["charged twice", "refund"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Twice; sadly, the", ["Twice; sadly, the"]),
        ("sadly, the|refund", ["sadly, the", "refund"]),
        ('"the "Pro" plan"', ['the "Pro" plan']),
        ("[1]", ["[1]"]),
        ("[(6, 19)]", [[6, 19]]),
        ("[]", []),
        ("N/A", []),
        ("charged twice; refnud", ["charged twice", " refnud"]),
    ],
)
def test_the_text_decides_where_a_cell_is_cut(cell, expected):
    assert cell_rationales(cell, TEXT) == expected


@pytest.mark.parametrize(
    ("marked", "text", "phrases"),
    [
        ("🙂 [[a]] b [[ c\nd ]]", "🙂 a b  c\nd ", ["a", "c\nd"]),
        ("[[see [1]]] now", "see [1] now", ["see [1]"]),
        ("a [[b and c]", "a [[b and c]", []),
        ("m = [[1, 2], [3, 4]]", "m = [[1, 2], [3, 4]]", []),
    ],
)
def test_only_paired_brackets_are_marks(marked, text, phrases):
    record = bracketed(marked)
    assert record["text"] == text
    assert [text[it["start"] : it["end"]] for it in record["rationales"]] == phrases


@pytest.mark.parametrize(
    "cell", ["[a, b c]", "['a' 'b c']", "('a', 'b c')", '{a,"b c"}', 'c("a", "b c")', "[a; b c]"]
)
def test_list_of_labels_may_be_in_any_notation(cell, write, read):
    assert read(write("a.jsonl", [{"text": "x", "label": cell}]))[0].label == ("a", "b c")


@pytest.mark.parametrize("label", ["(none)", "C#", "[draft] bug [old]", "a, b"])
def test_class_that_only_resembles_a_list_stays(label, write, read):
    assert read(write("a.csv", f'text,label\nx,"{label}"\n'))[0].label == label


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([[1, 0, 0], [0, 1, 1], [0, 0, 0]], [(0,), (1, 2), ()]),
        (["[0. 1.]", "[1. 0.]"], [(1,), (0,)]),
        (["0,1,1", "1;0;0"], [(1, 2), (0,)]),
        ([[0, 1], [2], [1, 0]], [(0, 1), (2,), (0, 1)]),
        ([{"a": 1, "b": 0}, "#N/A"], [("a",), None]),
    ],
)
def test_flags_are_told_from_numbered_classes(labels, expected, write, read):
    path = write("a.jsonl", [{"text": "x", "label": label} for label in labels])
    assert [it.label for it in read(path)] == expected


def test_vector_of_another_length_is_a_bad_row(write, refusal):
    path = write("a.csv", 'text,label\nx,"[1, 0, 0]"\ny,"[1, 0]"\n')
    assert refusal(path).startswith("a.csv, row 3: the label is [1, 0], where other rows have 3")


def test_tools_marks_for_a_missing_value_are_missing_in_every_column(write, read):
    path = write("a.csv", '"text","label","n"\n"a ""b""",NA,NA\nNA,"NA",#REF!\n"#NAME?","x",1\n')
    assert [(it.text, it.label, it.extra["n"]) for it in read(path)] == [
        ('a "b"', None, ""),
        ("", "NA", ""),
        ("", "x", "1"),
    ]


@pytest.mark.parametrize("mark", ["-1", "NA"])
def test_what_may_be_a_class_stays_one_until_the_flag_says_otherwise(mark, write, read, capsys):
    path = write("a.csv", f"text,label\nx,{mark}\n")
    assert read(path)[0].label == mark and f"--missing-label={mark}" in capsys.readouterr().err
    assert read(path, missing_label=[mark])[0].label is None


def test_runs_of_character_positions_become_spans(write, seen, refusal):
    path = write("a.csv", 'text,spans\nA bad bill.,"[2, 3, 4, 6, 7, 8, 9]"\n')
    assert seen(path, rationales_column="spans")[0][2] == ["bad", "bill"]
    for unclear in ([2, 5], [0, 1, 1]):
        assert "not a span" in refusal(write("a.jsonl", [{"text": "A bad", "rationales": unclear}]))


def test_addresses_are_refused_or_read_from_the_named_folder(write, seen, refusal):
    result = [{"value": {"start": 2, "end": 6}}]
    task = {
        "data": {"text": "/data/upload/3/ab12cd34-a%20b.txt"},
        "annotations": [{"result": result}],
    }
    path = write("a.json", json.dumps([task]))
    assert "--texts" in refusal(path)
    assert "has no file" in refusal(path, texts=write("other/c.txt", "x").parent)
    assert seen(path, texts=write("d/a b.txt", "I paid").parent) == [("I paid", None, ["paid"])]


def test_table_of_file_names_is_not_learnt_from_by_accident(write, read, refusal):
    path = write("a.csv", "text\nC:\\data\\a.txt\n")
    assert "--texts" in refusal(path) and read(path, text_column="text")
    assert read(path, texts=write("d/a.txt", "I paid").parent)[0].text == "I paid"


def test_labels_can_come_from_the_highlights(write, read):
    path = write("a.jsonl", [{"text": "I paid", "rationales": [{"text": "paid", "label": "bill"}]}])
    assert [read(path, highlight_labels=flag)[0].label for flag in (False, True)] == [None, "bill"]


def test_fasttext_and_spacy_labels_are_read(write, seen):
    assert seen(write("a.txt", "__label__a __label__b I paid\n")) == [("I paid", ("a", "b"), [])]
    assert seen(write("a.jsonl", [{"text": "x", "cats": {"a": 0.0, "b": 1.0}}]))[0][1] == ("b",)
