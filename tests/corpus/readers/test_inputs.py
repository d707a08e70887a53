import os
from pathlib import Path

import pytest

from marklearn.corpus import limits


def test_flat_folder_has_no_labels_and_keeps_an_empty_file(write, read):
    for name, text in {"10.txt": "text,label\r\n", "2.TXT": "", "3.md": '{"a": 1}'}.items():
        write(f"inbox/{name}", text)
    assert [(it.id, it.text, it.label) for it in read(Path("inbox"))] == [
        ("2", "", None),
        ("3", '{"a": 1}', None),
        ("10", "text,label", None),
    ]


def test_folders_name_the_split_and_the_class(write, read):
    write("d/train/billing/1.txt", "a")
    write("d/test/technical/1.txt", "b")
    assert [(it.id, it.label, it.split) for it in read(Path("d"))] == [
        ("test/technical/1", "technical", "test"),
        ("train/billing/1", "billing", "train"),
    ]


def test_flat_folders_given_together_are_classes(write, seen):
    folders = write("billing/1.txt", "a").parent, write("technical/2.txt", "b").parent
    assert seen(*folders) == [("a", "billing", []), ("b", "technical", [])]


def test_clutter_is_passed_over_and_a_contract_called_licence_is_not(write, read):
    for name in ("a.txt", ".DS_Store", "~$a.docx", "README.md", "__MACOSX/a.txt", "Licence.txt"):
        write(f"d/{name}", "hi")
    assert [it.id for it in read(Path("d"))] == ["Licence", "a"]


def test_link_back_to_the_folder_is_not_followed(write, read):
    write("d/x/a.txt", "hi")
    Path("d/x/loop").symlink_to(Path("d").absolute())
    assert len(read(Path("d"))) == 1


def test_lone_text_of_several_lines_says_how_to_read_a_document_a_line(examples, read, capsys):
    assert len(read(examples / "inbox.txt")) == 1
    assert "--format lines" in capsys.readouterr().err
    assert len(read(examples / "inbox.txt", format="lines")) == 3


def test_missing_path_empty_folder_and_pipe_are_refused(tmp_path, refusal):
    assert "no such file or folder" in refusal(tmp_path / "absent.csv")
    assert "no file to read" in refusal(tmp_path)
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        assert "not a regular file" in refusal(tmp_path / "pipe")


def test_file_that_may_not_be_read_is_refused(write, refusal, monkeypatch):
    def deny(path, *args, **kwargs):
        raise PermissionError(13, "Permission denied", str(path))

    path = write("a.csv", "text\nhi\n")
    monkeypatch.setattr(Path, "open", deny)
    assert refusal(path).startswith("a.csv: Permission denied.")


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("DOCUMENT_CHARACTERS", "a.csv", "text\n%s\n"),
        ("LINE_CHARACTERS", "a.csv", "text\n%s\n"),
        ("LINE_CHARACTERS", "a.jsonl", '{"text": "%s"}\n'),
        ("WHOLE_FILE_BYTES", "a.txt", "%s"),
    ],
)
def test_input_past_a_limit_is_refused(limit, name, content, write, refusal, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)
    message = refusal(write(name, content % ("a" * 200_000)))
    assert message.startswith(name) and "limit" in message and "1,000" in message


def test_cell_longer_than_the_csv_module_allows_is_read(write, read):
    assert len(read(write("a.csv", "id,text\n1," + "a" * 200_000))[0].text) == 200_000
