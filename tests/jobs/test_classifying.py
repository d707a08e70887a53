import errno
import json
import os
import shutil
import sqlite3
import threading
import tracemalloc
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from dask_support import scheduler
from documents import PICTURE, column, pdf
from openpyxl import Workbook
from support import REPOSITORY, json_lines, killed, records, write_records

from marklearn import jobs
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.errors import InputError, MarklearnError
from marklearn.files import file_lock
from marklearn.jobs import classifying, inbox, shards
from marklearn.jobs.ledger import Ledger
from marklearn.model import trained
from marklearn.model.storage import save_model
from marklearn.tracking.registry import Registry

LEDGER = ".marklearn/classified-classifier.db"


@pytest.fixture
def new(folder, taken):
    """Run the job, and return one column of what it labelled."""

    def run(column="text", **options):
        jobs.classify(folder, **options).raise_for_faults()
        return [row[column] for row in taken()]

    return run


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def age(path):
    os.utime(path, (0, 0))


def test_rows_are_predicts_with_their_source_and_the_version(cli, folder):
    some = [*records(5, seed=1), {"id": 7, "text": " ", "source": "mail"}]
    data = write_records(folder / "inbox" / "new.jsonl", some)
    with Registry(folder, "classifier").opened("1") as model:
        save_model(model, Path("model"))
    expected = json_lines(cli("predict", "model", data, "--explain").out)
    expected[-1]["given_source"] = "mail"
    out = cli("classify", folder, "--output-format", "jsonl", "--explain").out
    assert "Wrote 6 documents" in out
    (file,) = (folder / "predictions").iterdir()
    ours = {"source": "inbox/new.jsonl", "model_version": 1}
    assert json_lines(file.read_text()) == [row | ours for row in expected]
    assert cli("classify", folder).out == "Nothing is new.\n"


def test_new_files_and_rows_are_labelled_and_renamed_ones_are_not(folder, new):
    box = folder / "inbox"
    (box / "a.txt").write_text("It charged.")
    (box / "log.csv").write_text("text\nThanks\n=1+1\nThanks\n")
    book = Workbook()
    for row in (["id", "text"], [1, "It crashed."]):
        book.active.append(row)
    book.save(box / "sheet.xlsx")
    assert new() == ["It charged.", "Thanks", "'=1+1", "Thanks", "It crashed."]

    append(box / "log.csv", "Thanks\nLater\n")
    (box / "old").mkdir()
    (box / "a.txt").rename(box / "old" / "b.txt")
    shutil.copy(box / "sheet.xlsx", box / "copy.xlsx")
    assert new("id") == ["row-4", "row-5"]

    (box / "log.csv").rename(box / "log.csv.1")
    (box / "log.csv").write_text("text\nRotated\n")
    (box / "twin.txt").write_text("It charged.")
    assert new("source") == ["inbox/log.csv", "inbox/twin.txt"]

    box.rename(folder / "moved")
    assert new(inbox="moved") == []


def test_a_corpus_that_spans_several_files_is_read_as_predict_reads_it(folder, new, examples):
    corpus = shutil.copytree(examples / "eraser", folder / "inbox" / "corpus")
    assert new() == [each.text for each in read_documents([corpus], ReadOptions(only_text=True))]


def test_an_unchanged_file_is_not_read_again(folder, new, monkeypatch):
    write_records(folder / "inbox" / "a.jsonl", records(2))
    assert len(new()) == 2
    monkeypatch.delattr(inbox, "_entries")
    assert new() == []


def test_a_file_that_is_renamed_during_the_run_counts_once(folder, new, monkeypatch):
    (first := folder / "inbox" / "a.txt").write_text("It charged.")

    def files(self):
        yield first
        yield first.rename(first.with_name("z.txt"))

    monkeypatch.setattr(inbox.Inbox, "_files", files)
    assert new() == ["It charged."]


@pytest.mark.parametrize(
    ("name", "start", "rest"),
    [
        ("a.csv", "text\nOne\nTw", "o\n"),
        ("a.csv", 'text\nOne\n"Tw', 'o"\n'),
        ("a.jsonl", '{"text": "One"}\n{"text": "Tw', 'o"}\n'),
        ("a.json", '[{"text": "One"},', '{"text": "Two"}]'),
    ],
)
def test_half_of_a_row_waits_for_the_rest(folder, new, name, start, rest):
    (path := folder / "inbox" / name).write_text(start)
    early = new()
    append(path, rest)
    assert early + new() == ["One", "Two"]


def test_a_last_line_without_an_end_is_taken_once_the_file_has_rested(folder, new):
    (path := folder / "inbox" / "a.csv").write_text("text\nOne")
    assert "may still be being written" in jobs.classify(folder).text
    age(path)
    assert new() == ["One"]


def test_a_document_that_is_growing_waits(folder, new, monkeypatch):
    (path := folder / "inbox" / "a.txt").write_text("It")
    with monkeypatch.context() as patch:
        patch.setattr(inbox, "_REST_SECONDS", 1000)
        patch.setattr(inbox.time, "sleep", lambda seconds: seconds and append(path, " charged."))
        assert new() == []
    assert new() == ["It charged."]


def test_an_unreadable_file_blocks_no_other_and_is_tried_again(cli, folder, taken, new):
    box = folder / "inbox"
    (box / "a.jsonl").write_text('{"text": "One"}\n{broken\n{"text": "Two"}\n')
    (box / "b.xlsx").write_bytes(b"PK\x03\x04 cut")
    age(box / "b.xlsx")
    for name in ("c.txt", "d.csv.part", os.fsdecode(b"e\xff.txt")):
        (box / name).write_text(f"Text {name[0]}")
    (box / "empty.csv").touch()
    (box / "gone.txt").symlink_to("nowhere")
    os.mkfifo(box / "pipe.txt")
    outcome = cli("classify", folder, code=2)
    assert "a.jsonl, line 2" in outcome.err and "b.xlsx: the file is damaged" in outcome.err
    assert "d.csv.part waits" in outcome.out
    rows = taken()
    assert [row["text"] for row in rows if row["label"]] == ["One", "Two", "Text c", "Text e"]
    assert [row["id"] for row in rows if row["unreadable"]] == ["a.jsonl", "b.xlsx"]
    (box / "a.jsonl").write_text('{"text": "One"}\n{"text": "Mended"}\n{"text": "Two"}\n')
    (box / "b.xlsx").unlink()
    assert new() == ["Mended"]


def test_every_file_that_is_not_read_in_full_gets_one_row_and_no_label(folder, taken, new):
    box = folder / "inbox"
    (box / "old.doc").write_bytes(b"\xd0\xcf\x11\xe0 Word")
    (box / "scan.pdf").write_bytes(pdf([PICTURE]))
    (box / "cover.pdf").write_bytes(pdf(column(["It charged bana."]), [PICTURE]))
    jobs.classify(folder).raise_for_faults()
    rows = taken()
    assert [row["source"] for row in rows] == ["inbox/cover.pdf", "inbox/old.doc", "inbox/scan.pdf"]
    assert {(row["label"], row["confidence"], row["reason"]) for row in rows} == {
        ("", "", "unreadable")
    }
    assert "page 2" in rows[0]["unreadable"]
    assert new() == []
    (box / "scan.pdf").rename(box / ".gone")
    (box / "next.pdf").write_bytes(pdf([PICTURE], [PICTURE]))
    assert new("source") == ["inbox/next.pdf"]


@pytest.mark.parametrize("name", ["monday.csv", "tuesday.csv"])
def test_a_message_that_comes_again_in_the_next_export_is_labelled_again(folder, new, name):
    (first := folder / "inbox" / "monday.csv").write_text("text\nOne\nThanks\nTwo\n")
    assert len(new()) == 3
    first.unlink()
    (second := first.with_name(name)).write_text("text\nThree\nThanks\nFour\n")
    assert sorted(new()) == ["Four", "Thanks", "Three"]
    second.unlink()
    assert new() == []
    first.with_name("again.csv").write_text("text\nThree\nThanks\nFour\nFive\n")
    assert new() == ["Five"]


def test_predictions_inside_the_inbox_are_not_read(folder):
    (folder / "inbox" / "a.txt").write_text("It charged.")
    reports = [jobs.classify(folder, output="inbox/done").text for _ in range(2)]
    assert "Wrote 1 document" in reports[0] and reports[1] == "Nothing is new."


@pytest.mark.parametrize(
    ("owner", "step", "call"),
    [
        pytest.param(Ledger, "offer", 20, marks=pytest.mark.slow),
        pytest.param(Ledger, "keep_rows", 3, marks=pytest.mark.slow),
        pytest.param(Path, "replace", 1, marks=pytest.mark.slow),
        pytest.param(Ledger, "begin_delivery", 2, marks=pytest.mark.slow),
        (Path, "replace", 2),
        pytest.param(Ledger, "end_delivery", 1, marks=pytest.mark.slow),
    ],
)
def test_each_document_is_labelled_once_across_a_kill(
    folder, taken, new, monkeypatch, owner, step, call
):
    monkeypatch.setattr(trained, "_BATCH_DOCUMENTS", 10)
    monkeypatch.setattr(classifying, "_ROWS_A_FILE", 20)
    write_records(folder / "inbox" / "a.jsonl", some := records(30, seed=1))
    killed(partial(jobs.classify, folder), owner, step, call)
    before = [row["id"] for row in taken()]
    assert sorted(before + new("id")) == sorted(each["id"] for each in some)
    assert new() == [] and not list((folder / "predictions").iterdir())


def test_a_full_disk_gets_a_message_and_loses_nothing(folder, new, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def cramped(*arguments, connect=sqlite3.connect, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 20")
        return database

    path = write_records(folder / "inbox" / "a.jsonl", records(200, seed=1))
    for owner, name, stand_in, message in (
        (sqlite3, "connect", cramped, "disk is full"),
        (os, "fsync", full, "No space left"),
    ):
        with monkeypatch.context() as patch, pytest.raises(MarklearnError, match=message):
            patch.setattr(owner, name, stand_in)
            jobs.classify(folder)
    path.unlink()
    assert len(set(new("id"))) == 200


def test_a_second_run_waits_its_turn(folder, taken, capsys):
    (folder / "inbox" / "a.txt").write_text("It charged.")
    runs = [threading.Thread(target=jobs.classify, args=[folder]) for _ in range(2)]
    with file_lock(folder / ".marklearn" / "classify.lock", ""):
        said = ""
        for run in runs:
            run.start()
        while said.count("Waiting for another run of classify") < 2:
            runs[0].join(0.05)
            assert all(run.is_alive() for run in runs)
            said += capsys.readouterr().err
    for run in runs:
        run.join()
    assert len(taken()) == 1


def test_without_a_champion_it_says_what_to_do(cli, tmp_path, folder, monkeypatch):
    assert "no champion yet" in cli("classify", folder, "--name", "other", code=2).err
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert "Run `marklearn retrain` first" in cli("classify", code=2).err
    assert not (tmp_path / "mlflow.db").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inbox": "absent"}, "no such folder"),
        ({"inbox": "."}, "a folder of its own"),
        ({"output": "inbox"}, "a folder of its own"),
        ({"output": "data.jsonl"}, "it is a file"),
        ({"output_format": "pdf"}, "no output format"),
        ({"min_confidence": 80}, "from 0 to 1"),
        ({"reading": {"format": "cvs"}}, "is unknown"),
        ({"arxiv": "two words"}, "neither a category"),
        ({"arxiv": "cs.CL", "days": 0}, "days is 0"),
    ],
)
def test_a_bad_parameter_gets_a_message(folder, options, message):
    with pytest.raises(InputError, match=message):
        jobs.classify(folder, **options)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_ledger_still_opens(folder, new, version):
    """It has delivered the first two of these, and holds another in its queue."""
    (folder / ".marklearn").mkdir()
    shutil.copy(REPOSITORY / f"tests/fixtures/classified-{version}.db", folder / LEDGER)
    (folder / "inbox" / "a.csv").write_text("text,team\nIt charged.,north\n")
    (folder / "inbox" / "b.csv").write_text("id,text\n1,It crashed.\n3,New.\n")
    assert new() == ["Queued é.", "New."]


def test_a_newer_or_damaged_ledger_is_refused(folder):
    jobs.classify(folder)
    with closing(sqlite3.connect(folder / LEDGER)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade marklearn"):
        jobs.classify(folder)
    (folder / LEDGER).write_text("damaged " * 100)
    with pytest.raises(MarklearnError, match="restore it"):
        jobs.classify(folder)


def test_a_handful_of_documents_starts_no_cluster(folder, new, monkeypatch):
    monkeypatch.delattr(shards, "open_cluster")
    write_records(folder / "inbox" / "a.jsonl", records(20))
    assert len(new(workers=2)) == 20


@pytest.mark.slow
def test_local_workers_give_the_rows_of_a_serial_run(folder, taken, monkeypatch):
    write_records(folder / "inbox" / "a.jsonl", records(1100, seed=1))
    jobs.classify(folder, explain=True)
    serial = taken()
    (folder / LEDGER).unlink()
    # So that only another process can predict.
    monkeypatch.delattr(shards, "predicted_rows")
    jobs.classify(folder, explain=True, workers=2)
    assert len(serial) == 1100 and taken() == serial


@pytest.mark.slow
def test_a_cluster_that_cannot_see_the_encoder_gives_the_same_rows(
    fresh, tiny_transformer, tmp_path, monkeypatch
):
    encoder = shutil.copytree(tiny_transformer, fresh / "encoder")
    jobs.retrain(fresh, data=[write_records(fresh / "a.jsonl", records(20))], encoder="encoder")
    age(write_records(fresh / "new.jsonl", records(1100, seed=1)))
    classify = partial(jobs.classify, fresh, inbox="new.jsonl", output_format="jsonl")
    classify(output="serial")
    (fresh / LEDGER).unlink()

    def out_of_sight(*arguments, original=shards.open_cluster, **options):
        shutil.rmtree(encoder)
        return original(*arguments, **options)

    monkeypatch.setattr(shards, "open_cluster", out_of_sight)
    with scheduler(tmp_path / "dask") as running:
        classify(output="spread", cluster=running.address)
    serial, spread = (next((fresh / name).iterdir()).read_text() for name in ("serial", "spread"))
    assert not encoder.exists() and json_lines(spread) == json_lines(serial)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_inbox(folder, monkeypatch):
    monkeypatch.setattr(trained, "_BATCH_DOCUMENTS", 50)
    peaks = []
    for count in (10, 200, 2000):
        lines = (
            json.dumps({"text": f"It charged {count}.", "n": f"{i:>5000}"}) for i in range(count)
        )
        (folder / "inbox" / f"{count}.jsonl").write_text("\n".join(lines) + "\n")
        tracemalloc.start()
        assert f"Wrote {count:,} documents" in jobs.classify(folder).text
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The last file alone holds 10 MB.
    assert peaks[2] < peaks[1] + 2_000_000
