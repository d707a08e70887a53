from pathlib import Path

import pytest

from marklearn.corpus.readers import ReadOptions, read_documents


@pytest.fixture
def folder(write):
    for name, text in {"a": "first", "b": "second", "c": "third"}.items():
        write(f"d/batch/{name}.txt", text)
    return Path("d")


@pytest.mark.parametrize(
    "content",
    [
        "file,label\na.txt,billing\nb.txt,technical\n",
        "a\tbilling\nb\ttechnical\n",
        "Ticket;Team\nbatch\\a.txt;billing\nbatch/b.TXT;technical\n",
        "Labels of March\n\nClass,Note,ID\nbilling,x,a\ntechnical,y,b\n,z,c\n",
        [{"id": 7, "text": "first", "label": ["billing"]}, {"id": "b", "label": "technical"}],
    ],
)
def test_labels_are_matched_by_id_file_name_or_text(content, folder, write, read):
    labels = write("d/labels.txt", content)
    assert [it.label for it in read(folder, labels=labels)] == ["billing", "technical", None]


def test_labels_may_come_from_a_workbook(examples, read):
    documents = read(examples / "brat", labels=examples / "tickets.xlsx")
    assert [it.label for it in documents] == ["billing", "technical"] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,label\nx,billing\n", "none of its rows names a document"),
        ("id,label\na,billing\na.txt,technical\n", 'row 3: "a" has the label "billing"'),
        ("id,x,y\na,1,2\n", 'expected the columns "id"'),
    ],
)
def test_faulty_label_table_is_refused(content, cause, folder, write, refusal):
    assert cause in refusal(folder, labels=write("labels.csv", content))


def test_row_for_one_file_does_not_label_its_namesake_of_another_kind(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("acme.txt", "acme.md", "birch.txt", "birch.md"):
        (folder / name).write_text(f"This is {name}.")
    (table := tmp_path / "labels.csv").write_text(
        "file,label\nacme.txt,a\nbirch.txt,a\nbirch.md,b\n"
    )
    read = read_documents([folder], ReadOptions(labels=table))
    labels = {each.id: each.label for each in read}
    assert labels == {"acme.md": None, "acme.txt": "a", "birch.md": "b", "birch.txt": "a"}
