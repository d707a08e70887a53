import csv
import io
import json
import random
import re
import shutil
import subprocess
import tracemalloc
import zipfile
from email.message import EmailMessage
from html import escape
from pathlib import Path

import pytest
from documents import LEFT, PICTURE, TOP, WIDTH, column, pdf, run, typed, typeset, word
from hypothesis import given, settings
from hypothesis import strategies as st
from support import json_lines, marked, write_records

from marklearn.corpus.readers import read_documents
from marklearn.corpus.readers.pdf.file import read_record
from marklearn.outputs import copies
from marklearn.outputs.passages import Passage
from marklearn.outputs.pdf import highlight_pdf
from marklearn.outputs.word import highlight_word

TEXT = "Bana belo biku. It charged bana. Dana delo diku."
EVIDENCE = "It charged bana."
LEGEND = {"00ffff": "billing"}
STRICT = "http://purl.oclc.org/ooxml/wordprocessingml/main"


def save(name, content):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def mail(text, *attachments):
    """A message whose [[marks]] are highlighted as Outlook does it."""
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", "Agreement"
    message.set_content(re.sub(r"\[\[|\]\]", "", text))
    html = escape(text).replace("[[", '<span style="background:yellow">').replace("]]", "</span>")
    message.add_alternative(f"<p>{html}</p>".replace("\n", "<br>"), subtype="html")
    for name, content in attachments:
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def index(folder="out"):
    with Path(folder, "index.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_back(path):
    (document,) = read_documents([Path(path)])
    return document


def passage(start, end):
    return Passage(start, end, 1.0, None, "00ffff", ["billing"])


def test_each_kind_of_file_comes_back_highlighted_and_the_originals_stay(cli, model):
    save("in/a.pdf", pdf(column(["Bana belo biku."]), column(["Dana. It charged", "bana. Delo."])))
    save("in/sub/b.docx", typed(TEXT))
    save("in/c.eml", mail(TEXT, ("d.pdf", typeset(TEXT)), ("e.docx", typed(TEXT))))
    save("in/f.txt", f"<b>Bana</b> & 😀. {TEXT}")
    save("in/scan.pdf", pdf([PICTURE]))
    before = files("in")
    assert "Highlighted copies: 6" in cli("predict", model, "in", "-o", "out").err
    assert files("in") == before
    rows = {row["copy"]: row for row in index()}
    scan = rows.pop("")
    assert (scan["reason"], "OCR" in scan["unreadable"]) == ("unreadable", True)
    names = ["a.pdf", "c.eml.html", "c.eml/d.pdf", "c.eml/e.docx", "f.txt.html", "sub/b.docx"]
    assert sorted(rows) == [f"copies/{name}" for name in names]
    assert [marked(read_back(f"out/{name}")) for name in rows] == [[EVIDENCE]] * 6
    assert read_back("out/copies/f.txt.html").text == before["f.txt"].decode()
    assert (
        rows["copies/a.pdf"]["evidence_pages"],
        rows["copies/c.eml.html"]["evidence_pages"],
    ) == ("2", "")
    assert (
        json_lines(cli("predict", model, "in/a.pdf", "--explain").out)[0]["evidence"][0]["page"]
        == 2
    )


def test_clashing_and_unfit_names_stay_inside_the_folder_and_apart(cli, model):
    names = [
        "x.pdf",
        "X.PDF",
        "x (2).pdf",
        "../../up.pdf",
        "con.pdf",
        'a:"b".pdf',
        "é" * 300 + ".pdf",
    ]
    attached = [(name, typeset(f"{TEXT} Number {n}.")) for n, name in enumerate(names)]
    save("one/m.eml", mail(TEXT, *attached))
    for folder in ("one", "two"):
        save(f"{folder}/a.docx", typed(f"{TEXT} From {folder}."))
    cli("predict", model, "one", "two", "-o", "out", "--sort-by", "technical")
    written = [row["copy"] for row in index()]
    assert len({name.lower() for name in written}) == 10
    assert sorted(written) == sorted(f"copies/{name}" for name in files("out/copies"))
    assert not re.search(r'\.\./|[:"]|/con\.', " ".join(written))
    texts = [
        row["text"]
        for row in json_lines(cli("predict", model, "one", "two", "--sort-by", "technical").out)
    ]
    assert [read_back(f"out/{name}").text for name in written] == texts


def test_rerun_replaces_its_own_files_and_never_a_persons(cli, model):
    save("in/a.docx", typed(TEXT))
    cli("predict", model, "in", "-o", "out")
    save("out/.DS_Store", "x")
    Path("in/a.docx").rename("in/b.docx")
    cli("predict", model, "in", "-o", "out")
    assert [*files("out/copies")] == ["b.docx"]
    for name in ("notes.txt", "copies/b.docx"):
        save(f"out/{name}", "hers")
        assert f"would lose {name}" in cli("predict", model, "in", "-o", "out", code=2).err
        assert Path("out", name).read_text() == "hers"


@pytest.mark.parametrize("output", ["in", "in/out", ".", "model"])
def test_folder_that_holds_or_lies_among_the_inputs_is_refused(output, cli, model):
    save("in/a.txt", TEXT)
    before = files(".")
    cli("predict", model, "in", "-o", output, code=2)
    assert files(".") == before


def test_interrupted_write_leaves_the_earlier_folder_whole(cli, model, monkeypatch):
    save("in/a.txt", TEXT)
    cli("predict", model, "in", "-o", "out")
    before = files("out")
    save("in/b.docx", typed(TEXT))

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(copies, "highlight_word", interrupt)
        cli("predict", model, "in", "-o", "out", code=130)
    assert files("out") == before
    save(".out.0123abcd.partial/copies/left-by-a-kill.pdf", "x")
    assert "Resuming after 2" in cli("predict", model, "in", "-o", "out").err
    assert not [*Path().glob(".out*")]


def test_original_that_changes_during_the_run_gets_no_misplaced_highlights(cli, model, monkeypatch):
    save("in/a.pdf", typeset(TEXT))
    write = copies.Copies.write

    def change_and_write(*arguments):
        save("in/a.pdf", typeset(f"New words. {TEXT}"))
        return write(*arguments)

    monkeypatch.setattr(copies.Copies, "write", change_and_write)
    assert "has changed" in cli("predict", model, "in", "-o", "out").err
    assert marked(read_back("out/copies/a.pdf.html")) == [EVIDENCE]


def test_rows_of_a_table_are_only_in_the_index(cli, model):
    cli("predict", model, write_records("t.jsonl", [{"text": TEXT, "copy": "hers"}]), "-o", "out")
    (row,) = index()
    assert (row["copy"], row["given_copy"], row["evidence_text"]) == ("", "hers", EVIDENCE)


def test_another_renderer_paints_the_annotation_on_its_words(tmp_path):
    if not shutil.which("pdftoppm"):
        pytest.skip("no pdftoppm on PATH")
    from PIL import Image, ImageChops

    start, end = TEXT.index(EVIDENCE), TEXT.index(" Dana")
    _, copy = highlight_pdf(io.BytesIO(pdf(column([TEXT]))), [passage(start, end)], LEGEND)
    rendered = subprocess.run(["pdftoppm", "-r", "72", "-"], input=copy, capture_output=True)
    red, _, blue = Image.open(io.BytesIO(rendered.stdout)).split()
    box = (LEFT + WIDTH * start, 792 - TOP - 8, LEFT + WIDTH * end, 792 - TOP + 2)
    painted = ImageChops.difference(red, blue)
    assert painted.crop((0, 0, 612, 20)).getbbox(), "the legend is in the top margin"
    painted.paste(0, (0, 0, 612, 20))
    assert painted.getbbox() == pytest.approx(box, abs=3)


@pytest.mark.parametrize(("turn", "rotate"), [(0, 0), (0, 180), (1, 90), (2, 0), (3, 270)])
def test_pdf_copy_keeps_her_highlights_and_a_passage_crosses_pages(turn, rotate):
    pages = ["[[Bana]] belo. It was charged to the ﬁ-"], ["nal account of ours. Dana delo."]
    original = pdf(*map(column, pages), turn=turn, rotate=rotate)
    text = "Bana belo. It was charged to the final account of ours. Dana delo."
    _, copy = highlight_pdf(io.BytesIO(original), [passage(11, 55)], LEGEND)
    record = read_record(io.BytesIO(copy), pytest.fail)
    spans = [[each["start"], each["end"]] for each in record["rationales"]]
    assert (record["text"], spans) == (text, [[0, 4], [11, 55]])
    assert copy.count(b"/Rotate %d" % rotate) == 2


@pytest.mark.parametrize("namespace", [None, STRICT])
def test_word_copy_changes_only_the_highlights(namespace, tmp_path):
    body = (
        f"<w:p>{run('😀 One two', '<w:b/><w:u/>')}<w:del>{run('gone')}</w:del><w:hyperlink>"
        "<w:r><w:tab/><w:t>three</w:t><w:drawing/><w:t> four</w:t></w:r></w:hyperlink></w:p>"
        f"""<w:p>{run("five six", '<w:highlight w:val="none"/>')}</w:p>"""
    )
    original = word(body, *[namespace] * bool(namespace))
    text, copy = highlight_word(io.BytesIO(original), [passage(6, 15), passage(21, 25)], {})
    document = read_back(save(tmp_path / "a.docx", copy))
    assert (document.text, marked(document)) == (text, ["two\tthree", "five"])
    assert text == "😀 One two\tthree four\nfive six"
    with zipfile.ZipFile(io.BytesIO(original)) as old, zipfile.ZipFile(io.BytesIO(copy)) as new:
        changed = [name for name in old.namelist() if old.read(name) != new.read(name)]
        xml = new.read("word/document.xml").decode()
    assert changed == ["word/document.xml"]
    for kept in ("xmlns:w14=", "gone", "<w:drawing/>", '<w:b/><w:highlight w:val="cyan"/><w:u/>'):
        assert xml.count(kept) == 1


def test_word_copy_takes_little_more_memory_than_its_text():
    width = '<w:tcW w:w="900" w:type="dxa"/>'
    cell = f"<w:tc><w:tcPr>{width * 20}</w:tcPr><w:p/></w:tc>"
    body = f"<w:p>{run(TEXT)}</w:p><w:tbl><w:tr>{cell * 3000}</w:tr></w:tbl>"
    original = io.BytesIO(word(body))
    tracemalloc.start()
    text, _ = highlight_word(original, [passage(0, 4)], LEGEND)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text == TEXT
    assert peak < 5 * len(body)


@settings(max_examples=25)
@given(st.sets(st.integers(0, 59), min_size=2, max_size=12))
@pytest.mark.parametrize(
    ("suffix", "make", "highlight"),
    [(".pdf", lambda text: typeset(text, 3), highlight_pdf), (".docx", typed, highlight_word)],
)
def test_any_words_read_back_as_highlighted(suffix, make, highlight, tmp_path_factory, cuts):
    text = " ".join(f"word{number}" + "." * (number % 7 == 6) for number in range(60))
    words, cuts = [*re.finditer(r"\S+", text)], sorted(cuts)
    spans = [
        (words[a].start(), words[b - 1].end()) for a, b in zip(cuts[::2], cuts[1::2], strict=False)
    ]
    _, copy = highlight(io.BytesIO(make(text)), [passage(*span) for span in spans], LEGEND)
    document = read_back(save(tmp_path_factory.getbasetemp() / f"copy{suffix}", copy))
    assert document.text == text
    covered = [" ".join(marked(document)), " ".join(text[start:end] for start, end in spans)]
    assert covered[0] == covered[1]


def test_copy_of_a_real_paper_reads_back(public_data, tmp_path):
    paper = read_back(path := public_data("pdf") / "hotos17.pdf")
    start = paper.text.index("Whereas past extensions")
    end = paper.text.index("known attacks.") + len("known attacks.")
    _, copy = highlight_pdf(io.BytesIO(path.read_bytes()), [passage(start, end)], {})
    again = read_back(save(tmp_path / "a.pdf", copy))
    assert (again.text, {*marked(again)}) == (paper.text, {*marked(paper), paper.text[start:end]})


def nda_folders(source, count):
    """Save NDAs as PDF, Word and mail: some sorted and highlighted, and as many as they came."""
    ndas = json.loads(source.read_text())["documents"]
    random.Random(0).shuffle(ndas)
    makers, truth = [(".pdf", typeset), (".docx", typed), (".eml", mail)], {}
    for number, nda in enumerate(ndas[: 2 * count]):
        clause = nda["annotation_sets"][0]["annotations"]["nda-18"]
        label = "no-solicit" if clause["choice"] == "Entailment" else "other"
        text, (suffix, make) = (
            re.sub(r"[\[\]\x00-\x08\x0b-\x1f]", " ", nda["text"]),
            makers[number % 3],
        )
        if number < count:
            for start, end in sorted((nda["spans"][at] for at in clause["spans"]), reverse=True):
                text = f"{text[:start]}[[{text[start:end]}]]{text[end:]}"
        else:
            truth[f"nda-{nda['id']}"] = label
        folder = f"reviewed/{label}" if number < count else "new"
        save(f"{folder}/nda-{nda['id']}{suffix}", make(text))
    return truth


@pytest.mark.slow
def test_highlighted_contracts_train_rank_and_come_back_in_two_commands(cli, public_data):
    from sklearn.metrics import roc_auc_score

    truth = nda_folders(public_data("contract-nli") / "test.json", 45)
    cli("train", "reviewed", "-o", "model", "--encoder", "tfidf")
    cli("predict", "model", "new", "-o", "out", "--sort-by", "no-solicit")
    rows = index()
    assert sorted(row["id"] for row in rows) == sorted(truth)
    is_found = [truth[row["id"]] == "no-solicit" for row in rows]
    assert roc_auc_score(is_found, range(len(rows), 0, -1)) > 0.9
    for row in rows:
        copy = read_back(f"out/{row['copy']}")
        evidence = [range(each["start"], each["end"]) for each in json.loads(row["evidence"])]
        highlighted = [range(span.start, span.end) for span in copy.rationales]
        expected, found = (
            {at for span in spans for at in span if not copy.text[at].isspace()}
            for spans in (evidence, highlighted)
        )
        assert found == expected != set()
