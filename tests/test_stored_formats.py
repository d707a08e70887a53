"""What an earlier release stored still opens. These fixtures are never regenerated."""

import shutil
from functools import partial

import pytest
from safetensors.numpy import load_file
from support import REPOSITORY, document, json_lines, marked, records, write_records

from marklearn.corpus.readers import read_documents
from marklearn.corpus.sources.arxiv_corpora import join_standoff
from marklearn.errors import InputError
from marklearn.model.storage import load_model, save_model
from marklearn.study.results import Results

FIXTURES = REPOSITORY / "tests" / "fixtures"


def test_records_of_version_1_open_whole():
    first, second, third = read_documents([FIXTURES / "records-1.jsonl"])
    assert (first.id, first.annotator, first.split) == ("t1", "model-a", "train")
    assert (first.label, marked(first)) == ("billing", ["charged twice"])
    assert first.sentence_texts() == ["😀 I was charged twice.", "Thanks."]
    assert first.extra == {"channel": "email"}
    assert (second.id, second.label, marked(second)) == (2, ("a", "b"), ["Two"])
    assert second.rationales[0].label == "b"
    assert (third.id, third.text, third.label) == ("row-3", "Only text.", None)


@pytest.mark.parametrize("name", sorted(path.stem for path in FIXTURES.glob("model-*.jsonl")))
def test_stored_model_predicts_what_it_did(cli, name):
    stored = FIXTURES / f"{name}.jsonl"
    # This one's rows were stored with the first pass.
    flags = ["--explain", "--device", "cpu", *["--skim"] * (name == "model-3-auto")]
    rows = json_lines(cli("predict", FIXTURES / name, stored, *flags).out)
    # Another CPU may round a value to the next int8 step, and a tuned head magnifies that.
    tolerance = 5e-3 if "tuned-int8" in name else 1e-3 if "int8" in name else 1e-4
    close = partial(pytest.approx, abs=tolerance)
    for row, expected in zip(rows, json_lines(stored.read_text()), strict=True):
        assert (row["label"], row.get("reason")) == (expected["label"], expected.get("reason"))
        assert row["probabilities"] == close(expected["probabilities"])
        assert row["evidence"] == [close(each) for each in expected["evidence"]]


@pytest.mark.parametrize(
    "name",
    [
        "model-1-auto",
        "model-1-tuned",
        "model-2-auto-int8",
        "model-3-calibrated",
        "model-4-taught",
        "model-5-tuned-int8",
        "model-6-tuned-int8",
    ],
)
def test_stored_models_card_is_not_taken_for_an_edited_one(tmp_path, name):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "model")
    save_model(load_model(folder), folder)
    cards = [card.read_text() for card in folder.glob("README*")]
    assert len(cards) == 1 and load_model(FIXTURES / name).edited_card is None


@pytest.mark.parametrize("name", ["model-5-tuned-int8", "model-6-tuned-int8"])
def test_a_stored_branch_is_saved_again_as_it_was(name):
    (weights,) = (FIXTURES / name).glob("weights-*")
    stored = {key for key in load_file(weights) if key.startswith("predictor.")}
    assert {f"predictor.{key}" for key in load_model(FIXTURES / name).predictor.tensors()} == stored


@pytest.mark.parametrize("name", ["model-3-auto", "model-4-taught"])
def test_stored_model_knows_what_it_learnt_after_it_is_saved_again(tmp_path, name):
    save_model(load_model(FIXTURES / name), tmp_path / "model")
    learnt, other = (records(1, seed=seed)[0]["text"] for seed in (0, 9))
    asked = [*map(document, [learnt, f"Fwd: {learnt}", other])]
    assert load_model(tmp_path / "model").has_learnt(asked).tolist() == [True, True, False]


def test_results_of_version_1_open_whole(tmp_path):
    results = Results.read(FIXTURES / "results-1")
    assert [(cell.method, cell.budget) for cell in results.cells[:2]] == [
        ("lwr-rc", 4),
        ("labels-only", 4),
    ]
    results.write(tmp_path)
    assert Results.read(tmp_path) == results
    (tmp_path / "results.json").write_text('{"results_version": 99}')
    with pytest.raises(InputError, match="Upgrade marklearn"):
        Results.read(tmp_path)


def test_standoff_highlights_of_version_1_open_whole(tmp_path, monkeypatch):
    (tmp_path / "arxiv").mkdir()
    abstract = {"id": "2501.00001", "summary": "Keys leak. We fix it."}
    write_records(tmp_path / "arxiv" / "abstracts.jsonl", [abstract])
    monkeypatch.setenv("MARKLEARN_MIRROR", str(tmp_path))
    found, remarks = join_standoff([FIXTURES / "standoff-1.jsonl"], client=None)
    assert [(each.annotator, each.label, each.split, marked(each)) for each in found] == [
        ("model-a", "cs.CR", "train", ["Keys"]),
        ("model-b", "cs.CR", "train", ["We fix"]),
    ]
    assert remarks == []


def test_a_released_model_reads_one_column_and_every_row_of_two_exports(cli, tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("title,abstract,doi\nSoil,We dug.,10.1000/1\n")
    rows = json_lines(cli("predict", FIXTURES / "model-1-tfidf", "a.csv", "b.csv").out)
    assert [row["text"] for row in rows] == ["We dug.", "We dug."]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (["project-1.marklearn", "a.csv"], "We dug."),
        (["a.csv", "--text-column", "abstract"], "We dug."),
        (["a.csv"], "Soil\n\nWe dug."),
    ],
)
def test_a_model_reads_a_table_as_its_training_data_was_read(cli, tmp_path, data, text):
    (tmp_path / "a.csv").write_text("title,abstract,label\nSoil,We dug.,a\nAir,We flew.,b\n")
    shutil.copy(FIXTURES / "project-1.marklearn", tmp_path)
    cli("train", *data, "-o", "model", "--encoder", "tfidf")
    assert json_lines(cli("predict", "model", "a.csv").out)[0]["text"] == text
