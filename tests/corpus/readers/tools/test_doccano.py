import pytest

TEXT = "🙂🙂 I was charged twice"


@pytest.mark.parametrize(
    ("record", "label", "phrases"),
    [
        ({"label": ["billing"], "Comments": []}, "billing", []),
        ({"label": [], "Comments": []}, None, []),
        ({"label": [[11, 18, "Why"]]}, None, ["charged"]),
        ({"labels": [[11, 18, "Why"]]}, None, ["charged"]),
        ({"cats": ["a", "b"], "entities": [[11, 18, "Why"]]}, ("a", "b"), ["charged"]),
        (
            {"entities": [{"start_offset": 11, "end_offset": 18}], "relations": []},
            None,
            ["charged"],
        ),
    ],
)
def test_each_kind_of_project_is_read(record, label, phrases, write, seen):
    assert seen(write("a.jsonl", [{"id": 1, "text": TEXT} | record])) == [(TEXT, label, phrases)]


def test_text_may_be_called_data(write, seen):
    assert seen(write("a.jsonl", [{"data": TEXT, "label": ["a"]}])) == [(TEXT, "a", [])]


def test_offsets_in_code_points_are_told_by_the_edges_of_words(write, seen):
    assert seen(write("a.jsonl", [{"text": TEXT, "label": [[9, 16, "Why"]]}]))[0][2] == ["charged"]


def test_part_of_a_word_is_counted_as_doccano_counts(write, seen):
    assert seen(write("a.jsonl", [{"text": TEXT, "label": [[12, 15, "Why"]]}]))[0][2] == ["har"]


def test_span_past_the_end_is_named_with_its_line(write, refusal):
    message = refusal(write("a.jsonl", [{"text": TEXT, "label": [[11, 99, "Why"]]}]))
    assert message.startswith("a.jsonl, line 1: the highlight from 11 to 99 does not fit")


def test_old_export_has_a_record_for_each_user(write, read):
    items = [{"label": 5, "start_offset": 2, "end_offset": 6, "user": 1}, {"label": 6, "user": 2}]
    record = {"id": 1, "text": "I paid", "annotations": items, "annotation_approver": None}
    found = [
        (it.annotator, it.label, len(it.rationales)) for it in read(write("a.jsonl", [record]))
    ]
    assert found == [("1", None, 1), ("2", 6, 0)]
