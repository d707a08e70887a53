from pathlib import Path

from marklearn.corpus.merge import merge


def who(documents):
    return [(it.id, it.annotator) for it in documents]


def test_one_id_in_two_files_makes_them_annotators(write, read):
    paths = write("a.csv", "id,text\n1,x\n2,y\n"), write("b.jsonl", [{"id": 1, "text": "x"}])
    assert who(read(*paths)) == [("1", "a.csv"), ("2", "a.csv"), (1, "b.jsonl")]


def test_without_ids_the_text_joins_annotators(write, read):
    first = write("a.csv", "text,label\n[[I paid]] twice,x\nother,y\nother,y\n")
    second = write("b.csv", "text,label\nother,y\nI [[paid twice]],x\n")
    documents = merge(read(first, second)).documents
    assert [it.text for it in documents] == ["I paid twice", "other", "other"]
    assert [(it.start, it.end) for it in documents[0].rationales] == [(2, 6)]


def test_exports_that_each_number_from_one_are_not_merged(write, read, capsys):
    paths = write("a.csv", "id,text\n1,x\n2,y\n"), write("b.csv", "id,text\n1,z\n")
    assert who(read(*paths)) == [("a.csv:1", None), ("2", None), ("b.csv:1", None)]
    assert "different texts" in capsys.readouterr().err


def test_annotators_stay_joined_beside_an_accident(write, read):
    paths = [write(f"{name}.csv", f"id,text\n1,{text}\n") for name, text in ("ax", "bx", "cy")]
    assert who(read(*paths)) == [("a.csv:1", "a.csv"), ("a.csv:1", "b.csv"), ("c.csv:1", None)]


def test_files_with_nothing_in_common_are_one_corpus(write, read):
    paths = write("a.csv", "text,n\nx,1\n,2\n"), write("b.csv", "text,n\ny,3\n,4\n")
    assert who(read(*paths)) == [(f"row-{number}", None) for number in (1, 2, 3, 4)]


def test_names_are_kept_but_user_numbers_get_their_file(write, read):
    paths = [
        write(f"{file}.jsonl", [{"id": 1, "text": "x", "annotator": name}])
        for file, name in (("a", "jo"), ("b", 1), ("c", 1))
    ]
    assert [it.annotator for it in read(*paths)] == ["jo", "b.jsonl:1", "c.jsonl:1"]


def test_two_folders_of_documents_can_disagree_on_the_class(write, read):
    write("a/billing/t.txt", "x")
    write("b/technical/t.txt", "x")
    assert who(read(Path("a"), Path("b"))) == [("t", "a"), ("t", "b")]


def test_folder_of_exports_has_one_annotator_a_file(write, read):
    paths = [write(f"export/{name}.jsonl", [{"id": 1, "text": "x"}]) for name in "ab"]
    assert who(read(Path("export"))) == [(1, str(path)) for path in paths]
