import subprocess
import sys

import pytest

from marklearn.corpus.readers import FORMATS, detect_format

EXAMPLES = {
    "tickets.jsonl": "jsonl",
    "tickets.csv": "csv",
    "marks.tsv": "tsv",
    "tickets.xlsx": "xlsx",
    "label-studio.json": "label-studio",
    "label-studio-min.json": "label-studio",
    "label-studio.csv": "label-studio",
    "doccano.jsonl": "doccano",
    "prodigy.jsonl": "prodigy",
    "argilla.json": "argilla",
    "brat": "brat",
    "eraser": "eraser",
    "zaidan": "zaidan",
    "html": "html",
    "word": "docx",
    "pdf": "pdf",
    "text": "text",
}
FILES = [name for name in EXAMPLES if "." in name]
TICKETS = [
    (
        "Hello. I was charged twice for March. Could you refund one payment?",
        "billing",
        ["charged twice", "refund one payment"],
    ),
    (
        "The app crashes when I open a photo. It worked last week.",
        "technical",
        ["crashes when I open a photo"],
    ),
    (
        "Thanks for the quick reply 🙂 The invoice shows the wrong amount for our café.",
        "billing",
        ["invoice shows the wrong amount"],
    ),
    (
        "Good morning. Sync stops at 99%, and I get error 502 after that.",
        "technical",
        ["Sync stops at 99%", "error 502"],
    ),
]


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_holds_the_same_tickets(name, examples, seen):
    labels = examples / "labels.csv" if name == "brat" else None
    # ERASER's texts are tokenised, and brat's end in a line break.
    same = (lambda text: "".join(text.split())) if name in ("eraser", "brat") else str
    found = [(same(text), *rest) for text, *rest in seen(examples / name, labels=labels)[:4]]
    assert sorted(found) == sorted((same(text), *rest) for text, *rest in TICKETS)


@pytest.mark.parametrize("name", EXAMPLES)
def test_format_is_detected_and_naming_it_changes_nothing(name, examples, read):
    assert detect_format(examples / name) == EXAMPLES[name]
    assert read(examples / name, format=EXAMPLES[name]) == read(examples / name)


@pytest.mark.parametrize("name", FILES)
def test_format_is_told_by_content_not_by_name(name, examples, write):
    assert detect_format(write("export.txt", (examples / name).read_bytes())) == EXAMPLES[name]


@pytest.mark.parametrize("name", [name for name in FILES if name != "tickets.xlsx"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_windows_encodings_and_line_ends_change_nothing(name, encoding, examples, write, read):
    text = (examples / name).read_text(encoding="utf-8").replace("\n", "\r\n")
    assert read(write(name, text.encode(encoding))) == read(examples / name)


def test_the_two_long_examples_agree(examples, read):
    assert read(examples / "tickets.csv") == read(examples / "tickets.jsonl")


def test_unknown_format_gets_a_suggestion(examples, refusal):
    assert 'Did you mean "label-studio"?' in refusal(examples / "text", format="labelstudio")


@pytest.mark.parametrize("format", [None, *FORMATS])
def test_empty_file_is_refused(format, write, refusal):
    assert refusal(write("a.csv", " \n"), format=format).startswith("a.csv: the file is empty")


def test_code_fence_is_named(write, refusal):
    assert "code fence" in refusal(write("a.csv", "```csv\ntext\nhi\n```\n"))


def test_importing_the_readers_loads_no_heavy_library():
    heavy = {"numpy", "openpyxl", "pandas", "sklearn", "torch"}
    code = f"import sys, marklearn.corpus.readers; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
