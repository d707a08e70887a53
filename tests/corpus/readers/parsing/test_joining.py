import json

import pytest

from marklearn.corpus.schema import parse_record, to_record


@pytest.mark.parametrize("header", ["Title,Abstract", "subject,body"])
def test_usual_pairs_are_joined_with_a_note(header, write, read, capsys):
    path = write("a.csv", f"{header}\nA,b\nC,\n,d\nE,[No abstract available]\n")
    found = [(it.text, it.title_end) for it in read(path)]
    assert found == [("A\n\nb", 1), ("C", 1), ("d", 0), ("E", 1)]
    assert capsys.readouterr().err.count("joined") == 1


@pytest.mark.parametrize("options", [{"join_title": False}, {"text_column": ["abstract"]}])
def test_one_column_can_be_kept(options, write, read):
    [it] = read(write("a.csv", "title,abstract\nA,b\n"), **options)
    assert (it.text, it.title_end, it.extra) == ("b", 0, {"title": "A"})


def test_text_column_wins_so_that_our_outputs_are_not_joined_again(write, read):
    assert read(write("a.csv", "text,title,abstract\nall,A,b\n"))[0].text == "all"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ('🙂 Soil,We dug holes,"[[3, 6]]"', ["dug"]),
        ("🙂 Soil,We dug holes,Soil; holes", ["Soil", "holes"]),
        ("🙂 [[Soil]],We [[dug]] holes,", ["Soil", "dug"]),
    ],
)
def test_rationales_stay_on_their_words(cells, expected, write, seen):
    path = write("a.csv", f"title,abstract,rationales\n{cells}\n")
    assert seen(path) == [("🙂 Soil\n\nWe dug holes", None, expected)]


@pytest.mark.parametrize("names", [["note", "text"], ["text", "note"]])
def test_keys_are_joined_in_order_with_their_offsets(names, write, read):
    spans = [[0, 4], {"start": 0, "end": 4, "text": "Late"}]
    record = {"text": "Paid. Late", "note": "Late", "rationales": spans, "sentences": [[0, 5]]}
    [it] = read(write("a.jsonl", [record]), text_column=names)
    assert it.text == "\n\n".join(record[name] for name in names)
    assert {it.text[span.start : span.end] for span in it.rationales} == {"Paid", "Late"}
    assert sorted(it.sentence_texts()) == ["Late", "Paid."]


def test_a_tools_fields_are_joined_too(write, seen, refusal):
    regions = [{"start": 0, "end": 4, "text": "Bill"}, {"start": 2, "end": 6, "text": "paid"}]
    task = {
        "data": {"subject": "Bill", "body": "I paid"},
        "annotations": [{"result": [{"value": each} for each in regions]}],
    }
    path = write("a.json", json.dumps([task]))
    assert seen(path, text_column=["subject", "body"]) == [
        ("Bill\n\nI paid", None, ["Bill", "paid"])
    ]
    assert 'Did you mean "subject"' in refusal(path, text_column=["subjet", "body"])


def test_title_and_pages_survive_the_stored_record():
    record = {"text": "A\n\nb c", "title_end": 1, "page_starts": [0, 5]}
    document = parse_record(to_record(parse_record(record, "", 1)), "", 1)
    assert (document.title_end, document.page_at(4), document.page_at(5)) == (1, 1, 2)
    assert document.extra == {}
