"""People's answers beside the model's, and RIS."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest
import rispy
from documents import column, pdf
from support import REPOSITORY, json_lines, write_records

from marklearn.annotate.importing import open_project
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.record import Document
from marklearn.outputs.rows import Answer, new_row
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.writers import WRITERS, writer_for


def decisions(rows):
    return [(row["label"], row["answer"], row["decision"], row["decided_by"]) for row in rows]


def test_a_persons_answer_outranks_the_models(cli, model):
    votes = {"ann": "Technical", "bo": "Technical", "cy": "billing"}
    pile = [{"id": 1, "text": "It charged.", "label": votes[it], "annotator": it} for it in votes]
    pile += [{"id": 2, "text": "It charged bana.", "decision": "hers"}]
    open_project(write_records("p.jsonl", pile), ProjectOverrides(), ReadOptions(), None)
    rows = json_lines(cli("predict", model, "p.marklearn").out)
    assert decisions(sorted(rows, key=lambda row: row["id"])) == [
        ("billing", "technical", "technical", "ann, bo"),
        ("billing", None, "billing", "model"),
    ]
    assert "technical 1" in cli("predict", model, "p.marklearn", "-o", "out.csv").err
    with Path("out.csv").open(newline="") as file:
        table = sorted(csv.DictReader(file), key=lambda row: row["id"])
    assert [(it["decision"], it["given_decision"]) for it in table] == [
        ("technical", ""),
        ("billing", "hers"),
    ]


def test_the_model_breaks_no_tie_and_its_doubt_withholds_no_answer(cli, model):
    shutil.copy(REPOSITORY / "tests" / "fixtures" / "project-1.marklearn", "old.marklearn")
    rows = json_lines(cli("predict", model, "old.marklearn", "--min-confidence", 1).out)
    assert Counter(decisions(rows)) == {
        (None, "billing", "billing", "imported"): 1,
        (None, None, None, "tie: model-a, model-b"): 1,
        (None, None, None, None): 2,
    }


def test_evidence_of_a_project_keeps_its_page(cli, model):
    Path("in").mkdir()
    Path("in/a.pdf").write_bytes(pdf(column(["Bana belo."]), column(["It charged bana."])))
    project = Path("p.marklearn")
    open_project(Path("in"), ProjectOverrides(["billing", "technical"]), ReadOptions(), project)
    (row,) = json_lines(cli("predict", model, project, "--explain").out)
    assert (row["evidence"][0]["page"], "page_starts" in row) == (2, False)


def test_columns_named_like_ours_are_left_alone_without_a_project(cli, model):
    data = write_records("in.jsonl", [{"text": "It charged.", "decision": "x", "copy": "y"}])
    cli("predict", model, data, "-o", "out.csv")
    assert Path("out.csv").read_text().splitlines()[0].endswith(",text,decision,copy")


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_writer_takes_decisions_without_probabilities(suffix, tmp_path):
    rows = [
        new_row(Document(1, "Read."), answer=Answer("include", "maria")),
        new_row(
            Document(2, "Unread."),
            answer=Answer(),
            probabilities={"include": 0.2},
            reason="not read",
        ),
    ]
    sheet = Sheet(lambda: iter(rows), 2, ["include", "exclude"], False, decided=True)
    writer_for(path := tmp_path / f"out{suffix}")(path, sheet)
    assert sheet.outcomes == {"include": 1, "not read": 1}
    assert suffix == ".xlsx" or ("maria" in path.read_text() and "not read" in path.read_text())


def test_ris_has_the_decision_as_a_tag_and_the_probability_as_a_note(cli, model):
    fields = (
        "TY  - JOUR\nTI  - Bana\nAU  - A, B\nZZ  - odd\nAU  - C, D\nAB  - It charged.\nKW  - own\n"
    )
    Path("in.ris").write_text(f"{fields}ER  - \n")
    cli("predict", model, "in.ris", "-o", "out.ris")
    assert Path("out.ris").read_text().startswith(fields)
    cli("predict", model, "out.ris", "-o", "again.ris", "--min-confidence", 1)
    (first,), (second,) = (rispy.load(Path(name)) for name in ("out.ris", "again.ris"))
    assert first["keywords"] == ["own", "marklearn: billing"]
    assert first["notes"][0].startswith("marklearn: billing. Probability of billing: 0.9")
    assert second["keywords"] == ["own", "marklearn: low confidence"]


def test_a_language_models_answer_in_ris_is_not_read_back_as_a_persons(tmp_path):
    rows = [new_row(Document(1, "Read."), label="relevant", decided_by="gemma")]
    sheet = Sheet(lambda: iter(rows), 1, ["relevant", "irrelevant"], False)
    writer_for(path := tmp_path / "out.ris")(path, sheet)
    assert "gemma" in path.read_text() and next(read_documents([path])).label is None


def test_text_of_a_table_cannot_pass_for_ris_fields(cli, model):
    record = {"title": "Bana", "abstract": "It\0charged.\nER  - \nTY  - BOOK", "doi": "10.1/x"}
    cli("predict", model, write_records("in.jsonl", [record]), "-o", "out.ris")
    (entry,) = rispy.load(Path("out.ris"))
    assert (entry["title"], entry["doi"]) == ("Bana", "10.1/x")
    assert entry["abstract"].startswith("It charged. ER")


@pytest.mark.parametrize(
    "service", ["embase", "psychInfo_ovid", "scopus", "webofscience", "zotero"]
)
def test_real_exports_keep_every_field(service, cli, model, public_data):
    original = public_data("citations") / f"baseline_{service}.ris"
    cli("predict", model, original, "-o", "out.ris")
    before, after = ([*read_documents([path])] for path in (original, Path("out.ris")))
    for old, new in zip(before, after, strict=True):
        fields = [
            [(tag, value.replace("|", "").split()) for tag, value in it.extra["ris"]]
            for it in (old, new)
        ]
        assert fields[0] == fields[1][:-2]
