import json

import pytest

from marklearn.corpus.readers.parsing import json_stream

RECORDS = [{"text": "a ] }", "n": [1.5e3, True, None]}, {"text": "🙂" + "[" * 200}]


@pytest.mark.parametrize("chunk", [1, 7, 1000])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "\n\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "".join(f"\ufeff{json.dumps(record)},\r" for record in RECORDS),
    ],
    ids=["array", "indented array", "indented objects", "joined files"],
)
def test_layout_and_chunk_size_change_nothing(content, chunk, write, read, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK_CHARACTERS", chunk)
    assert [{"text": it.text, **it.extra} for it in read(write("a.json", content))] == RECORDS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{'text': 'b'}", "not valid JSON"),
        ('{"text": "b"', "not valid JSON"),
        ('{"text": "b", "text": "c"}', 'the key "text" stands twice'),
        ('"b"', "where an object belongs"),
        ('{"text": "b", "n": ' + "9" * 5000 + "}", "a number is too long"),
        ('{"text": "b", "n": ' + "[" * 100 + "]" * 100 + "}", "nested more than 100"),
        ('{"text": "b", "n": ' + "[" * 100_000, "nested more than 100"),
    ],
    ids=["quotes", "unclosed", "duplicate", "string", "number", "deep", "very deep"],
)
def test_fault_is_named_with_its_line(line, cause, write, refusal):
    message = refusal(write("a.jsonl", f'{{"text": "a"}}\n\n{line}\n{{"text": "c"}}\n'))
    assert message.startswith("a.jsonl, line 3:") and cause in message


def test_array_that_was_cut_off_is_refused(write, refusal):
    assert "ends before" in refusal(write("a.json", '[{"text": "a"},'))
