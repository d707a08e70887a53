import json

import pytest

from marklearn.corpus.readers.tools.label_studio import write_tasks
from marklearn.corpus.record import Document, Span

TEXT = "🙂 I was\ncharged twice."


def choice(*choices, name="topic", **region):
    return {"from_name": name, "type": "choices", "value": {"choices": choices, **region}}


def region(start, end, text):
    return {
        "type": "labels",
        "value": {"start": start, "end": end, "text": text, "labels": ["Why"]},
    }


def task(*results, id=1, **annotation):
    annotation = {"completed_by": 1, "result": results} | annotation
    return {"id": id, "data": {"text": TEXT}, "annotations": [annotation]}


@pytest.mark.parametrize("start", [4, 5], ids=["code points", "UTF-16"])
def test_quoted_words_tell_how_offsets_count(start, write, seen):
    path = write("a.json", [task(choice("billing"), region(start, start + 11, "was\\ncharged"))])
    assert seen(path) == [(TEXT, "billing", ["was\ncharged"])]


def test_offsets_that_fit_no_convention_are_named(write, refusal):
    message = refusal(write("a.json", json.dumps([task(), task(region(0, 7, "refund"), id=2)])))
    assert message.startswith("a.json, item 2: the rationale from 0 to 7 covers")


def test_choice_for_a_region_is_not_the_label(write, seen):
    about_region = choice("sure", name="confidence", start=8, end=15, text="charged")
    path = write("a.json", [task(region(8, 15, "charged"), about_region)])
    assert seen(path) == [(TEXT, None, ["charged"])]


def test_cancelled_annotations_and_model_predictions_are_not_labels(write, read):
    waiting = task(id=2) | {"annotations": [], "predictions": [{"result": [choice("billing")]}]}
    path = write("a.json", [task(choice("billing"), was_cancelled=True), waiting])
    assert [(it.id, it.label) for it in read(path)] == [(2, None)]


def test_two_questions_need_the_flag(write, refusal, read):
    path = write("a.json", [task(choice("billing")), task(choice("yes", name="urgent"), id=2)])
    assert "--label-column" in refusal(path)
    assert [it.label for it in read(path, label_column="topic")] == ["billing", ()]


def test_each_annotation_has_an_annotator_of_its_own(write, read):
    users = [1, {"id": 2, "email": "b@example.com"}, 1]
    path = write("a.json", [task() | {"annotations": [{"completed_by": it} for it in users]}])
    assert [it.annotator for it in read(path)] == ["1", "b@example.com", "1 (2)"]


def test_json_min_repeats_the_task_for_each_annotator(write, read):
    row = {"id": 4, "text": TEXT, "annotation_id": 1, "source": "mail"}
    spans = [region(8, 15, "charged")["value"]]
    rows = [
        row | {"annotator": 1, "topic": "a", "label": spans},
        row | {"annotator": 2, "topic": {"choices": ["a", "b"]}},
    ]
    assert read(write("a.json", rows)) == [
        Document(4, TEXT, "a", (Span(8, 15, "Why"),), "1", extra={"source": "mail"}),
        Document(4, TEXT, ("a", "b"), (), "2", extra={"source": "mail"}),
    ]


def test_json_min_does_not_guess_which_string_is_the_label(write, read, capsys):
    path = write("a.json", [{"text": TEXT, "annotator": 1, "annotation_id": 1, "team": "a"}])
    assert read(path)[0].label is None and "--label-column" in capsys.readouterr().err
    assert read(path, label_column="team")[0].label == "a"


def test_csv_export_survives_a_title_and_tidied_headers(examples, write, read):
    header, rows = (examples / "label-studio.csv").read_text(encoding="utf-8").split("\n", 1)
    path = write("a.csv", f"Tickets of March\n\n{header.replace('_', ' ').title()}\n{rows}")
    assert read(path) == read(examples / "label-studio.csv")


def test_pre_annotations_have_a_task_an_id_and_a_prediction_an_annotator(tmp_path):
    versions = [Document("t", TEXT, "billing", (Span(8, 15),), name) for name in "ab"]
    write_tasks(tmp_path / "a.json", versions)
    [written] = json.loads((tmp_path / "a.json").read_text(encoding="utf-8"))
    assert written.keys() == {"data", "predictions"}
    assert written["data"] == {"id": "t", "text": TEXT}
    assert [it["model_version"] for it in written["predictions"]] == ["a", "b"]
    assert [it["value"] for it in written["predictions"][0]["result"]] == [
        {"choices": ["billing"]},
        {"start": 8, "end": 15, "text": "charged", "labels": ["Rationale"]},
    ]


def test_pre_annotations_read_back_equal(tmp_path, read):
    documents = [
        Document("plain", TEXT),
        Document("empty", "", extra={"Text": "x", "Label": "y"}),
        Document(1, TEXT, 0, (Span(0, 1, 0), Span(4, 15, "Rationale"))),
        Document(2, TEXT, ("a",), sentences=(Span(0, 7),), split="test"),
        Document(3, TEXT, "a", annotator="x", extra={"seconds": 3}),
        Document(3, TEXT, True, annotator="y", extra={"seconds": 5}),
        Document(4, TEXT, "a", (Span(7, 8),), extra={"annotations": [1]}),
    ]
    write_tasks(tmp_path / "a.json", documents)
    assert read(tmp_path / "a.json") == documents
