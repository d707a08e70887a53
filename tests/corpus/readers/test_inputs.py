import os
import sys
from pathlib import Path

import pytest
from documents import typed

from marklearn.corpus import limits
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.schema import write_jsonl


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


@pytest.mark.parametrize("only_text", [False, True])
def test_every_file_gets_a_row_that_survives_converting(only_text, write, read):
    others = {
        "a.doc": ".docx",
        "b.msg": ".eml",
        "c.rtf": ".docx",
        "d.xyz": ".xyz",
        "e.csv": "table",
    }
    for name in ("a.txt", *others):
        write(f"d/x/{name}", "hi")
    write("d/x/f.docm", typed("Macros."))
    found = read(Path("d"), only_text=only_text)
    assert {it.id: it.text for it in found if not it.unread} == {"a": "hi", "x/f.docm": "Macros."}
    assert [it.id for it in found if it.unread] == [f"x/{name}" for name in others]
    assert all(others[it.id[2:]] in it.unread and it.label == "x" for it in found if it.unread)
    write_jsonl(Path("all.jsonl"), found)
    again = read(Path("all.jsonl"), only_text=only_text)
    assert [it.unread for it in again] == [it.unread for it in found]


def test_files_beside_tables_and_among_named_files_get_a_row(write, read):
    write("d/a.csv", "text\nhi\n"), write("d/b.doc", "x")
    assert [(it.text, bool(it.unread)) for it in read(Path("d"))] == [("hi", False), ("", True)]
    assert [it.id for it in read(write("c.txt", "hi"), Path("d/b.doc"))] == ["c", "b.doc"]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_latin1_names_are_read(write, read):
    write(os.fsdecode(b"d/r\xe9glement/caf\xe9.txt"), "hi")
    write(os.fsdecode(b"d/r\xe9glement/th\xe9.pdf"), "hi")
    good, bad = read(Path("d"), only_text=True)
    assert (good.id, good.label, good.text, bad.id) == ("café", "réglement", "hi", "thé")
    assert (good.origin, bad.origin) == ("d/réglement/café.txt", "d/réglement/thé.pdf")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.tsv", "#FORMAT=WebAnno TSV 3.3\n#T_SP=custom.Span|label\n", "WebAnno TSV"),
        ("a.xmi", '<?xml version="1.0"?><xmi:XMI><cas:Sofa/></xmi:XMI>', "UIMA CAS XMI"),
        ("a.json", '{"%TYPES": {}}', "UIMA CAS JSON"),
        (
            "a.txt",
            "# text = Hi you\n" + "".join(f"{n}" + "\t_" * 9 + "\n" for n in (1, 2)),
            "CoNLL",
        ),
        ("a.xml", '<?xml version="1.0"?>\n<GateDocument/>', "XML"),
    ],
)
def test_format_without_a_reader_is_refused_by_name(name, content, kind, write, refusal):
    assert refusal(write(name, content)).startswith(f"{name}: this is {kind}")


@pytest.mark.parametrize("name", ["a.docx", "a.pdf"])
def test_failed_download_is_unreadable_and_not_a_text(tmp_path, name):
    (tmp_path / name).write_text("Not Found")
    (tmp_path / "b.txt").write_text("I was charged.")
    failed, _ = read_documents([tmp_path], ReadOptions(only_text=True))
    assert not failed.text and failed.unread
