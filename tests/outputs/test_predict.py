import csv
import errno
import os
import shutil
import signal
from contextlib import nullcontext
from pathlib import Path

import pytest
from documents import PICTURE, column, pdf
from openpyxl import load_workbook
from support import REPOSITORY, json_lines, killed, records, start, wait_until, write_records

from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.record import Document
from marklearn.model import trained
from marklearn.outputs import job
from marklearn.outputs.rows import new_row
from marklearn.outputs.spool import Spool
from marklearn.outputs.writers import write_rows

FORMULA = '=HYPERLINK("x") It charged.'
INBOX = [
    {
        "id": "a",
        "text": "Bana belo. 😀 It crashed bana.",
        "team": "@ops",
        "label": "old",
        "reason": 1,
    },
    {"id": "b", "text": " ", "team": "none"},
    {"id": "c", "text": FORMULA, "team": "-5", "confidence": "high\x07"},
    {"id": "d", "text": "<script>document.title = 'ran'</script> It charged. It crashed."},
]


@pytest.fixture
def predict(cli, model):
    write_records("inbox.jsonl", INBOX)
    return lambda *arguments, **rest: cli("predict", model, "inbox.jsonl", *arguments, **rest)


def test_rows_keep_the_inputs_order_and_keys(predict):
    first, empty, third, _ = json_lines(predict("--explain").out)
    assert (first["id"], first["label"], first["team"]) == ("a", "technical", "@ops")
    assert (first["given_label"], first["given_reason"]) == ("old", 1)
    assert sum(first["probabilities"].values()) == pytest.approx(1)
    assert first["evidence"] == [{"start": 11, "end": 29, "weight": 1.0}]
    assert (empty["label"], empty["reason"], empty["evidence"]) == (None, "empty text", [])
    assert third["label"] == "billing"


def test_doubtful_documents_get_no_label_and_keep_their_probabilities(predict):
    rows = json_lines(predict("--min-confidence", 0.95).out)
    assert [row.get("reason") for row in rows] == [None, "empty text", None, "low confidence"]
    assert rows[3]["label"] is None
    assert max(rows[3]["probabilities"].values()) < 0.95


def test_sorting_puts_the_likeliest_first_and_the_empty_last(predict):
    assert [row["id"] for row in json_lines(predict("--sort-by", "Billing").out)] == list("cdab")
    assert "no class" in predict("--sort-by", "bills", code=2).err


def test_ranked_documents_show_their_best_passage_for_that_class(predict, cli, model):
    text = "It crashed bana. Bana belo. It charged. It crashed delo. It crashed diku."
    data = write_records("miss.jsonl", [{"text": text}])
    plain, ranked = (
        json_lines(cli("predict", model, data, "--explain", *flags).out)[0]
        for flags in ([], ["--sort-by", "billing"])
    )
    assert (ranked["label"], ranked["probabilities"]) == ("technical", plain["probabilities"])
    (closest,) = ranked["evidence"]
    assert text[closest["start"] : closest["end"]] == "It charged."
    assert (closest["label"], closest["closest"]) == ("billing", True)
    predict("--sort-by", "billing", "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        assert [row["rank_billing"] for row in csv.DictReader(file)] == ["1", "2", "3", ""]


def test_numbering_and_signature_lines_are_never_evidence(cli):
    def signed(record):
        is_plain = record["label"] == "technical"
        text = "Bana belo.\n\n4.\n\n________\n\nBy: ____" if is_plain else record["text"]
        return record | {"text": text, "rationales": [] if is_plain else record["rationales"]}

    data = write_records("data.jsonl", map(signed, records(20)))
    cli("train", data, "-o", "model", "--encoder", "tfidf")
    texts = ["4.\n\nBy: ____\n\nRosi piku.", "4.\n\nBy: ____"]
    new = write_records("new.jsonl", [{"text": text} for text in texts])
    rows = json_lines(cli("predict", "model", new, "--explain").out)
    listed = [[row["text"][it["start"] : it["end"]] for it in row["evidence"]] for row in rows]
    assert listed == [["Rosi piku."], []]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx", ".ris", ".html"])
def test_document_read_in_part_has_no_label_and_says_which_part(cli, model, suffix):
    Path("in").mkdir()
    Path("in/cover.pdf").write_bytes(pdf(column(["It charged bana."]), [PICTURE]))
    Path("in/old.doc").write_bytes(b"\xd0\xcf\x11\xe0 Word")
    Path("in/fine.txt").write_text("It charged.")
    assert "(unreadable 2, billing 1)" in cli("predict", model, "in", "-o", f"out{suffix}").err
    cover, _, old = read_predictions(Path(f"out{suffix}")).rows
    assert (cover.label, cover.confidence, old.label) == (None, None, None)
    said = Path("out.ris").read_text() if suffix == ".ris" else cover.unread + old.unread
    assert "page 2" in said and ".docx" in said


def test_folder_is_a_given_label_only_if_it_names_a_class(cli, model):
    for folder in ("2023", "Billing"):
        Path("in", folder).mkdir(parents=True)
        Path("in", folder, f"{folder}.txt").write_text("It charged.")
    rows = json_lines(cli("predict", model, "in").out)
    found = [(row.get("given_label"), row.get("folder")) for row in rows]
    assert found == [(None, "2023"), ("Billing", None)]


def test_progress_counts_a_batch_at_once(predict, monkeypatch):
    steps = []
    monkeypatch.setattr(job, "progress", lambda *_: nullcontext(steps.append))
    predict()
    assert steps == [4]


def test_english_model_notes_another_language(cli, model, monkeypatch):
    data = write_records("ru.jsonl", [{"text": "Деньги списали дважды."}])
    assert "English" not in cli("predict", model, data).err
    monkeypatch.setattr(job, "DEFAULT_ENCODER", "tfidf")
    assert "do not look like English" in cli("predict", model, data).err


def test_rows_that_no_model_made_are_written_with_their_own_confidence(tmp_path):
    quotes = [{"start": 0, "end": 7}, {"start": 3, "end": 11}]
    document = Document("a", "It charged.", extra={"confidence": "hers"})
    row = new_row(document, label="billing", confidence=0.9, evidence=quotes, decided_by="llama")
    for name in ("out.csv", "out.html"):
        write_rows(tmp_path / name, [row], ["technical", "billing"])
        (again,) = read_predictions(tmp_path / name).rows
        assert (again.text, again.label, again.confidence) == ("It charged.", "billing", 0.9)
    header = (tmp_path / "out.csv").read_text().splitlines()[0]
    assert header.startswith("id,label,decided_by,confidence,evidence_text,")


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_table_keeps_the_columns_and_disarms_formulas(predict, name, delimiter):
    predict("-o", name, "--explain")
    with Path(name).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert [row["team"] for row in rows] == ["'@ops", "none", "-5", ""]
    assert (rows[2]["text"], rows[2]["given_confidence"]) == (f"'{FORMULA}", "high\x07")
    assert rows[0]["evidence_text"] == "😀 It crashed bana."
    assert rows[0]["confidence"] == rows[0]["probability_technical"]


def test_workbook_holds_formulas_as_text(predict):
    predict("-o", "out.xlsx")
    header, *rows = load_workbook("out.xlsx").active.iter_rows()
    cells = dict(zip((cell.value for cell in header), rows[2], strict=True))
    assert (cells["text"].value, cells["text"].data_type) == (FORMULA, "s")
    assert cells["probability_billing"].value > 0.9


def test_escape_code_in_a_label_stays_text_in_the_summary(cli):
    data = [each | {"label": f"\x1b[2J{each['label']}"} for each in records(20)]
    cli("train", write_records("data.jsonl", data), "-o", "model", "--encoder", "tfidf")
    summary = cli("predict", "model", "data.jsonl", "-o", "out.csv").err
    assert ("\x1b" in summary, "[2Jbilling 10" in summary) == (False, True)


def test_output_that_excel_holds_open_is_named_and_the_work_is_kept(predict, monkeypatch):
    def refuse(draft, path):
        raise PermissionError(errno.EACCES, "Access is denied", str(draft), None, str(path))

    Path("out.xlsx").write_text("old")
    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", refuse)
        assert "out.xlsx: it is open in Excel" in predict("-o", "out.xlsx", code=1).err
    assert Path("out.xlsx").read_text() == "old"
    Path("~$out.xlsx").touch()
    notes = predict("-o", "out.xlsx").err
    assert ("Resuming after 4 of 4" in notes, "seems to be open in Excel" in notes) == (True, True)


@pytest.mark.slow
def test_killed_workbook_leaves_no_stray_file_after_the_rerun(cli, model, monkeypatch):
    Path("temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temp").resolve()))
    arguments = ("predict", model, write_records("many.jsonl", records(5000)), "-o", "out/a.xlsx")
    process = start("marklearn", *arguments)
    wait_until(lambda: [*Path("out").glob("*.partial*"), *Path("temp").glob("openpyxl*")], process)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert "Resuming" in cli(*arguments).err
    assert [*Path("out").iterdir(), *Path("temp").iterdir()] == [Path("out/a.xlsx")]


def test_bad_last_line_stops_the_run_before_anything_is_written(predict):
    with Path("inbox.jsonl").open("a") as file:
        file.write('{"text": oops}\n')
    assert predict(code=2).out == ""
    assert "line 5" in predict("-o", "out.csv", code=2).err
    assert not list(Path().glob("*out.csv*"))


@pytest.mark.parametrize(("name", "message"), [("inbox.jsonl", "own input"), ("x.pdf", ".xlsx")])
def test_unfit_output_is_refused(predict, name, message):
    assert message in predict("-o", name, code=2).err


def test_columns_that_training_would_interpret_pass_through(cli, model):
    header = ["doc_id", "Category", "highlights", "Split", "sentences", "Annotator"]
    cells = ["007", "", "Great quarter", "50/50", "3", "bo"]
    Path("in.csv").write_text(f"body,{','.join(header)}\nIt charged.,{','.join(cells)}\n")
    cli("predict", model, "in.csv", "-o", "out.csv")
    with Path("out.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["id"], row["label"], row["text"]) == ("007", "billing", "It charged.")
    assert list(row.items())[-6:] == list(zip(header, cells, strict=True))


def test_record_without_a_text_or_with_an_odd_label_stops_nothing(cli, model):
    odd = [{"text": "It charged.", "label": 0.5, "rationales": ["absent"]}, {"id": "x"}]
    first, second = json_lines(cli("predict", model, write_records("odd.jsonl", odd)).out)
    assert (first["label"], first["given_label"], first["rationales"]) == (
        "billing",
        0.5,
        ["absent"],
    )
    assert (second["id"], second["reason"]) == ("x", "empty text")


def test_several_files_are_no_annotators_and_keep_their_ids(cli, model):
    files = [
        write_records(f"{day}.jsonl", [{"id": 1, "text": day}, {"text": "Thanks"}]) for day in "ab"
    ]
    rows = json_lines(cli("predict", model, *files).out)
    assert [row["id"] for row in rows] == [1, "row-2", 1, "row-4"]
    assert not any("annotator" in row for row in rows)


def test_offsets_hold_when_a_guarded_table_is_read_back(cli, model):
    data = write_records("at.jsonl", [{"text": "@bob It charged.", "rationales": [[8, 15]]}])
    cli("predict", model, data, "-o", "out.csv")
    assert "@bob It [[charged]]" in cli("check", "out.csv", "--quick").out


def test_output_replaces_neither_a_document_in_a_folder_nor_a_model(cli, model, examples):
    shutil.copytree(examples / "html", "pages")
    assert "own input" in cli("predict", model, "pages", "-o", "pages/billing/t1.html", code=2).err
    assert "part of a model" in cli("convert", "pages", "-o", model / "model.json", code=2).err


def test_released_model_keeps_its_one_column_and_a_new_one_joins_the_title(cli, model):
    Path("in.csv").write_text("subject,body\nBana,It charged.\n")
    released = REPOSITORY / "tests" / "fixtures" / "model-1-tfidf"
    texts = [json_lines(cli("predict", it, "in.csv").out)[0]["text"] for it in (released, model)]
    assert texts == ["It charged.", "Bana\n\nIt charged."]


def test_replaced_output_stays_private(predict):
    Path("out.csv").touch(mode=0o600)
    predict("-o", "out.csv")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_killed_run_resumes_to_the_same_output(cli, model, monkeypatch):
    monkeypatch.setattr(trained, "_BATCH_DOCUMENTS", 10)
    many = write_records("many.jsonl", records(40, seed=1))
    arguments, spool = ("predict", model, many, "-o", "out.jsonl"), Path(".out.jsonl.resume")
    killed(lambda: cli(*arguments), Spool, "append", call=26)
    assert not Path("out.jsonl").exists()
    torn = spool.read_bytes()[:-7]

    spool.write_bytes(torn)
    assert "Resuming after 24 of 40" in cli(*arguments).err
    assert Path("out.jsonl").read_text() == cli(*arguments[:3]).out
    assert not spool.exists()

    spool.write_bytes(torn)
    write_records(many, records(3, seed=2))
    assert "Resuming" not in cli(*arguments).err
    assert len(json_lines(Path("out.jsonl").read_text())) == 3
