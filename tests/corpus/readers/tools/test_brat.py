import pytest


def test_discontinuous_span_gives_a_rationale_for_each_fragment(write, seen):
    path = write("a.txt", "North and South America")
    write("a.ann", "T1\tPlace 0 5;16 23\tNorth America\nA1\tSure T1\n#1\tAnnotatorNotes T1\tok\n")
    assert seen(path) == [("North and South America", None, ["North", "America"])]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("start", [5, 7], ids=["as one", "as two"])
def test_line_end_counts_as_one_or_two(line_end, start, write, seen):
    path = write("a.txt", line_end.join(["Hi", "I", "paid twice"]))
    write("a.ann", f"T1\tWhy {start} {start + 4}\tpaid\r\n")
    assert seen(path)[0][2] == ["paid"]


@pytest.mark.parametrize("start", [2, 3])
def test_byte_order_mark_may_or_may_not_be_counted(start, write, seen):
    path = write("a.txt", "\ufeffI paid.")
    write("a.ann", f"T1\tWhy {start} {start + 4}\tpaid\n")
    assert seen(path) == [("I paid.", None, ["paid"])]


def test_text_and_annotation_file_together_are_one_document(write, read):
    paths = write("a.ann", "T1\tWhy 2 6\tpaid\n"), write("a.txt", "I paid")
    assert [(it.id, it.annotator) for it in read(*paths)] == [("a", None)]


@pytest.mark.parametrize("line", ["T2\tWhy 0 40", "T2\tWhy two six\tpaid"])
def test_faulty_annotation_is_named_with_its_line(line, write, refusal):
    write("a.ann", f"T1\tWhy 2 6\tpaid\n{line}\n")
    assert refusal(write("a.txt", "I paid")).startswith("a.ann, line 2:")


def test_annotations_without_their_text_are_unreadable(write, read):
    assert "there is no such file" in read(write("d/a.ann", "").parent)[0].unread
