import tracemalloc

import pytest

from marklearn.corpus.readers import detect_format, read_documents
from marklearn.corpus.record import Document, Span
from marklearn.corpus.schema import write_jsonl

TEXT = "I was [[charged]] <POS> twice </POS>\r\n\u2028\x00 🙂 "


@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"cats": ["a"], "entities": [[0, 1, "X"]], "Comments": []},
        {"answer": "reject", "spans": [{"start": 0, "end": 1}]},
        {"data": {"text": "other"}, "annotations": []},
        {"annotation_id": 1, "evidences": []},
        {"fields": {"text": "other"}, "responses": {}, "label.responses": []},
        {"Label": "x", "TEXT": "y", " rationales": "z", "sentiment": "w"},
    ],
)
@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.html"])
def test_our_own_file_reads_back_exactly(extra, name, tmp_path, read):
    documents = [
        Document("a", TEXT, extra=extra),
        Document(7, TEXT, (1, "b"), (Span(2, 5, 1),), "ann", (Span(0, 5),), "test", extra),
        Document("empty", ""),
    ]
    for count in (1, 3):
        write_jsonl(tmp_path / name, documents[:count])
        assert detect_format(tmp_path / name) == "jsonl"
        assert read(tmp_path / name) == documents[:count]


def test_other_keys_pass_through_in_order(write, read):
    [document] = read(write("a.jsonl", [{"z": 1, "text": "hi", "category": [2]}]))
    assert list(document.extra.items()) == [("z", 1), ("category", [2])]
    assert (document.id, document.label, document.origin) == ("row-1", None, "a.jsonl, line 1")


def test_flags_name_keys_that_some_records_lack(write, read):
    path = write("a.jsonl", [{"body": "a"}, {"body": "b", "Team": "x", "label": "old"}])
    documents = read(path, text_column="body", label_column="team")
    assert [(it.text, it.label, it.extra) for it in documents] == [
        ("a", None, {}),
        ("b", "x", {"input_label": "old"}),
    ]


def test_missing_text_names_the_flag(write, refusal):
    message = refusal(write("a.jsonl", [{"text": "a"}, {"body": "b"}]))
    assert message.startswith("a.jsonl, line 2:") and "--text-column" in message


def test_mistyped_flag_gets_a_suggestion(write, refusal):
    assert 'Did you mean "body"?' in refusal(write("a.jsonl", [{"body": "b"}]), text_column="bodi")


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [("a.jsonl", "", '{"text": "%s"}\n'), ("a.tsv", "id\ttext\n", "1\t%s\n")],
)
def test_large_files_stream_in_flat_memory(name, header, row, write):
    path = write(name, header + row % ("word " * 800) * 2500)
    tracemalloc.start()
    count = sum(1 for _ in read_documents([path]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 2500 and peak < path.stat().st_size / 4


def test_offsets_may_be_written_as_text(write, seen):
    record = {"title": "Hi", "abstract": "I paid", "rationales": [{"start": "2", "end": "6"}]}
    assert seen(write("a.jsonl", [record])) == [("Hi\n\nI paid", None, ["paid"])]
