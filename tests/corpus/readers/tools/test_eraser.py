import pytest

TEXT = "hello  there .\n\ni was charged twice ."


def annotation(*groups, **rest):
    return {"annotation_id": "d", "classification": "billing", "evidences": groups} | rest


def evidence(start, end, text, docid="d"):
    return {"docid": docid, "start_token": start, "end_token": end, "text": text}


@pytest.mark.parametrize("layout", ["folder", "jsonl"])
def test_tokens_count_over_the_whole_document(layout, write, read, seen):
    if layout == "folder":
        write("set/docs/d", TEXT.replace("\n", "\r\n"))
    else:
        write("set/docs.jsonl", [{"docid": "d", "document": TEXT}])
    groups = [evidence(5, 7, "charged twice"), evidence(0, 1, "hello")], [evidence(3, 4, "i")]
    path = write("set/val.jsonl", [annotation(*groups)])
    assert seen(path.parent) == seen(path) == [(TEXT, "billing", ["hello", "i", "charged twice"])]
    [document] = read(path)
    assert document.split == "validation"
    assert document.sentence_texts() == ["hello  there .", "i was charged twice ."]


def test_several_documents_of_one_annotation_are_joined(write, seen):
    write("docs/p", "a man sleeps")
    write("docs/h", "he runs")
    path = write("a.jsonl", [annotation([evidence(1, 2, "runs", "h")], docids=["p", "h"])])
    assert seen(path) == [("a man sleeps\nhe runs", "billing", ["runs"])]


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (evidence(5, 99, ""), "has 8 tokens"),
        (evidence(4, 5, "charged"), 'are "was", not "charged"'),
        (evidence(0, 1, "", docid="../a.jsonl"), "is not in docs"),
    ],
)
def test_faulty_evidence_is_named_with_its_line(faulty, cause, write, refusal):
    write("docs/d", TEXT)
    message = refusal(write("a.jsonl", [annotation([faulty])]))
    assert message.startswith("a.jsonl, line 1:") and cause in message


def test_missing_texts_are_asked_for(write, refusal):
    assert "docs/" in refusal(write("a.jsonl", [annotation()]))


def test_broken_annotations_do_not_make_the_folder_one_of_plain_texts(write, refusal):
    write("set/docs/d", TEXT)
    assert "not valid JSON" in refusal(write("set/train.jsonl", "// exported\n").parent)
