"""Each method is trained, saved, loaded and used, with one label a document or several."""

import csv
import json
from pathlib import Path

import pytest
from support import CUES, json_lines, multi_label_records, records, write_records

from marklearn.learners import METHODS
from marklearn.learners.finetune.checkpoint import FileCheckpoint, checkpoints_folder

TUNING = ("--epochs", 8, "--encoder-learning-rate", 1e-3, "--batch-documents", 4)


def train(cli, some_records, *options, code=0):
    return cli("train", write_records("train.jsonl", some_records), "-o", "m", *options, code=code)


def scores(cli, some_records):
    return json.loads(cli("evaluate", "m", write_records("test.jsonl", some_records), "--json").out)


def encoder_for(method, tiny):
    return "--encoder", tiny() if METHODS[method].reads == "words" else "tfidf"


def methods(*quick):
    """Every method. The others are variants of these, and so are left to the slow tests."""
    return [
        name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in METHODS
    ]


@pytest.mark.parametrize(
    "method", methods("auto", "lwr-rc", "rb-wavg", "ra-svm", "ra-lr", "rb-bow-proto")
)
def test_three_classes(cli, tiny, method):
    train(cli, records(150, sorted(CUES)), "--method", method, *encoder_for(method, tiny))
    found = scores(cli, records(60, sorted(CUES), seed=1))
    assert found["accuracy"] > 0.7
    assert found["evidence"]["auprc"] > 0.7


@pytest.mark.parametrize("method", methods("auto", "rb-wavg", "ra-svm"))
def test_several_labels(cli, tiny, method):
    told = train(cli, multi_label_records(150), "--method", method, *encoder_for(method, tiny))
    assert "read as multi-label" in told.err
    found = scores(cli, multi_label_records(60, seed=1))
    assert found["multi_label"] and found["micro_f1"] > 0.7


def test_methods_of_words_need_no_download(cli):
    train(cli, records(20), "--method", "ra-svm", "--encoder", "/no/such/folder")
    assert json.loads(Path("m/model.json").read_text())["encoder"]["name"] == "tfidf"


def test_each_label_comes_with_its_own_evidence_in_every_output(cli):
    train(cli, multi_label_records(120), "--encoder", "tfidf")
    texts = ["It charged bana. Belo delo fana gelo. It crashed kana.", "Belo delo fana gelo.", " "]
    write_records("new.jsonl", [{"text": text} for text in texts])
    both, neither, empty = json_lines(cli("predict", "m", "new.jsonl", "--explain").out)
    assert (both["label"], neither["label"], empty["label"]) == (["billing", "technical"], [], None)
    assert neither["evidence"] == []
    for label in both["label"]:
        best = next(each for each in both["evidence"] if each["label"] == label)
        assert CUES[label] in texts[0][best["start"] : best["end"]]

    told = cli("predict", "m", "new.jsonl", "-o", "out.csv").err
    assert "billing 1, technical 1, no class 1, empty text 1" in told
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert json.loads(rows[0]["label"]) == both["label"]
    assert float(rows[1]["confidence"]) == pytest.approx(1 - max(neither["probabilities"].values()))
    cli("predict", "m", "new.jsonl", "-o", "out.html")
    # Once in the document's text, and once in its label's cell.
    assert Path("out.html").read_text().count("It charged bana.") == 2
    only_bare = write_records("bare.jsonl", [{"text": texts[1], "label": []}])
    assert "All labels right: 100.0%" in cli("evaluate", "m", only_bare).out


def test_multi_label_can_be_asked_for_and_is_never_scored_by_a_single_label_model(cli):
    train(cli, records(20), "--encoder", "tfidf", "--multi-label")
    assert scores(cli, records(10, seed=1))["multi_label"]
    train(cli, records(20), "--encoder", "tfidf")
    several = write_records("several.jsonl", [{"text": "a", "label": ["billing", "technical"]}])
    assert "line 1: the document has 2 labels" in cli("evaluate", "m", several, code=2).err


@pytest.mark.parametrize(
    ("method", "layers"), [("lwr-rc", "all"), pytest.param("rb-wavg", "1", marks=pytest.mark.slow)]
)
def test_fine_tuned_model_predicts_and_explains_from_its_bundle(cli, tiny, method, layers):
    options = "--method", method, "--encoder", tiny(), "--finetune", layers, "--bundle"
    assert "Epoch 8 of 8" in train(cli, records(32), *options, *TUNING).err
    found = scores(cli, records(40, seed=1))
    assert found["accuracy"] > 0.9 and found["evidence"]["auprc"] > 0.9
    assert "fine-tuned" in Path("m/README.md").read_text()


def test_stopped_fine_tuning_resumes_and_leaves_no_checkpoint(cli, tiny, monkeypatch):
    options, save = ("--encoder", tiny(), "--finetune", "all", "--epochs", 2), FileCheckpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(FileCheckpoint, "save", save_and_stop)
        train(cli, records(6), *options, code=130)
    assert "checkpoints" in cli("cache").out
    resumed = train(cli, records(6), *options)
    assert "Resuming after epoch 1" in resumed.err and "Epoch 1 of" not in resumed.err
    assert resumed.out.startswith("Trained lwr-rc")
    assert not any(checkpoints_folder().iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--finetune", "some"], "Use auto, none, all, or a number"),
        (["--finetune", "2", "--method", "svm"], "fine-tunes no encoder"),
        (["--finetune", "2", "--epochs", "0"], "epochs: it should be greater"),
        (["--epochs", "3"], "applies only with finetune"),
        (["--finetune", "all", "--encoder", "tfidf"], "no layers to train"),
    ],
)
def test_impossible_fine_tuning_is_refused(cli, options, message):
    assert message in train(cli, records(6), *options, code=2).err
    assert not Path("m").exists()


@pytest.mark.parametrize("written", [json.dumps, repr, "; ".join, ",".join])
def test_table_holds_several_labels_in_a_cell(cli, written):
    with Path("data.csv").open("w", newline="") as file:
        rows = [[each["text"], written(each["label"])] for each in multi_label_records(40)]
        csv.writer(file).writerows([["text", "label"], *rows])
    assert "Multi-label" in cli("check", "data.csv", "--quick").out
    cli("train", "data.csv", "-o", "m", "--encoder", "tfidf")
    assert json.loads(Path("m/model.json").read_text())["classes"] == sorted(CUES)
    cli("predict", "m", "data.csv", "-o", "out.xlsx")
    cli("convert", "out.xlsx", "-o", "back.jsonl")
    predicted, back = cli("predict", "m", "data.csv").out, Path("back.jsonl").read_text()
    assert [it["label"] for it in json_lines(back)] == [it["label"] for it in json_lines(predicted)]


def test_check_counts_each_labels_own_highlights(cli):
    some = multi_label_records(40)
    told = cli("check", write_records("data.jsonl", some), "--quick").out
    count = str(sum("billing" in each["label"] for each in some))
    assert ["billing", count, count, count] in [line.split() for line in told.splitlines()]
    assert "(no class applies)" in told


def test_blank_answers_of_annotation_tools_say_that_no_class_applies(cli):
    some = multi_label_records(30)

    def task(each):
        choice = {"from_name": "topic", "type": "choices", "value": {"choices": each["label"]}}
        return {
            "data": {"text": each["text"]},
            "annotations": [{"result": [choice] * bool(each["label"])}],
        }

    Path("studio.json").write_text(json.dumps([task(each) for each in some]))
    prodigy = [
        {"text": each["text"], "accept": each["label"], "answer": "accept", "_input_hash": number}
        for number, each in enumerate(some)
    ]
    for path in ("studio.json", write_records("prodigy.jsonl", prodigy)):
        told = cli("train", path, "-o", "m", "--encoder", "tfidf")
        assert "on 30 documents" in told.out and "No class applies" in told.err
