"""`annotate --check`: the sample that measures a model."""

import pytest
from annotating import LABELS, Reader, Server
from playwright.sync_api import expect
from support import records, write_records

from marklearn.annotate import server as serving
from marklearn.corpus.readers.project import random_sample
from marklearn.project import Project


@pytest.fixture
def trained(cli, pile):
    """A pile of 20, of which a model has learnt the first 12."""
    given = records(20)
    cli("train", write_records("answers.jsonl", given[:12]), "-o", "model", "--encoder", "tfidf")
    return pile([each["text"] for each in given]), [each["text"] for each in given]


@pytest.mark.slow
def test_a_check_sample_has_nothing_learnt_and_no_suggestion(page, trained, tmp_path):
    file, texts = trained
    server = Server(file, "--check", "model")
    try:
        reader, read = Reader(page, server.url), []
        expect(page.locator("#labels bdi")).to_have_text(LABELS)
        reader.press("g")
        for _ in range(8):
            expect(page.locator("#suggestion")).to_be_hidden()
            assert server.next(suggesting=True)["suggestion"] is None
            read.append(reader.text)
            reader.press(reader.key)
        expect(page.locator("#finished")).to_be_visible()
        expect(page.get_by_role("button", name="Save model")).to_be_hidden()
    finally:
        server.kill()
    assert sorted(read) == sorted(texts[12:])
    assert len(random_sample(file.with_name("pile-check.marklearn")).drawn) == 8


@pytest.fixture
def start(cli, monkeypatch):
    """Runs `annotate` up to the point at which it would serve."""
    monkeypatch.setattr(serving, "serve", lambda *_: None)
    return lambda *words, **how: cli("annotate", *words, "--port", 0, "--encoder", "tfidf", **how)


def test_what_the_model_has_learnt_is_counted(start, trained):
    assert (
        "Left out 12 documents that the model has learnt"
        in start(trained[0], "--check", "model").err
    )


def test_a_project_of_answers_never_becomes_a_check_sample(start, trained):
    file, project = trained[0], trained[0].with_suffix(".marklearn")
    start(file, "--labels", "billing,technical")
    assert "no check sample" in start(project, "--check", "model", code=2).err
    assert "learnt every document" in start("answers.jsonl", "--check", "model", code=2).err
    with Project.open(project) as opened:
        assert (opened.settings["is_check"], opened.records.count_pile()) == (False, 20)


def test_a_file_of_predictions_gives_its_check_sample_the_classes(start, pile):
    file = pile(6)
    start(file, "--check", write_records("vendor.jsonl", records(6)))
    with Project.open(file.with_name("pile-check.marklearn")) as opened:
        assert (opened.settings["labels"], opened.records.count_pile()) == (LABELS, 6)
