import json

import pytest

from marklearn.corpus.record import Document, Span
from marklearn.corpus.schema import json_line, parse_record, to_record, write_jsonl
from marklearn.errors import InputError

TEXT = "I was charged twice."


def parse(**record):
    return parse_record({"text": TEXT} | record, "a.jsonl, line 3", 3)


def test_only_the_text_is_required():
    assert parse() == Document("row-3", TEXT)


def test_annotators_of_one_text_share_an_id():
    assert parse(annotator="a").id == parse(annotator="b").id != parse(text="x", annotator="a").id


@pytest.mark.parametrize(
    "rationales",
    [
        "charged twice",
        ["charged twice", [6, 19]],
        [{"start": 6.0, "end": 19, "text": "charged twice"}],
        [{"text": "charged twice"}],
    ],
)
def test_rationale_is_offsets_or_a_phrase(rationales):
    assert parse(rationales=rationales).rationales == (Span(6, 19),)


def test_values_are_read_as_data_frames_write_them():
    document = parse(ID=4.0, Label=" a ", split="Dev", annotator=float("nan"), note=float("nan"))
    assert document == Document(4, TEXT, "a", split="validation", extra={"note": None})


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"text": 5}, "must be a string"),
        ({"text": "\ud83d"}, "half of a character"),
        ({"label": 0.5}, "a string or a whole number"),
        ({"split": "tset"}, 'Did you mean "test"?'),
        ({"record_version": 2}, "Upgrade"),
        ({"rationales": [[6, 99]]}, "outside the text"),
        ({"rationales": [[6, 6]]}, "is empty"),
        ({"rationales": [5]}, "not a span"),
        ({"rationales": [{"start": 0, "end": 5, "text": "thrice"}]}, 'covers "I was"'),
        ({"sentences": [[0, 9], [5, 19]]}, "overlap"),
    ],
)
def test_fault_is_named_with_its_origin(record, cause):
    with pytest.raises(InputError) as caught:
        parse(**record)
    assert str(caught.value).startswith("a.jsonl, line 3: ") and cause in str(caught.value)


def test_record_survives_a_line_of_json():
    document = parse(text="a\u2028b", label=["x", 1], rationales=["a"], sentences=[[0, 3]], n=[1])
    [line] = json_line(to_record(document)).splitlines()
    assert parse_record(json.loads(line), "", 1) == document


def test_version_is_written_only_beside_keys_that_pass_through(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [Document(1, "a"), Document(2, "b", extra={"n": 1})])
    assert (tmp_path / "a.jsonl").read_text().splitlines() == [
        '{"id": 1, "text": "a"}',
        '{"id": 2, "text": "b", "n": 1, "record_version": 1}',
    ]
