import json
import shutil
from pathlib import Path

import pytest
from support import json_lines, records, write_records

from marklearn.model import storage as model_folder


def predictions(cli, model):
    return json_lines(cli("predict", model, "train.jsonl", "--explain").out)


def train(cli, *arguments, count=10, code=0):
    data = write_records("train.jsonl", records(count))
    return cli("train", data, "-o", "model", "--encoder", *arguments, code=code)


def test_model_is_json_safetensors_and_a_card(model):
    assert sorted(path.suffix for path in model.iterdir()) == [".json", ".md", ".safetensors"]
    assert "| billing | 60 |" in (model / "README.md").read_text()


def test_training_again_replaces_the_model_and_keeps_the_users_files(cli, model):
    (model / "notes.txt").write_text("mine")
    train(cli, "tfidf", count=8)
    (model / "README.md").write_text("edited")
    train(cli, "tfidf")
    assert [path.read_text() for path in model.glob("README-*")] == ["edited"]
    assert len(list(model.glob("*.safetensors"))) == 1
    assert json.loads((model / "model.json").read_text())["training"]["documents_by_class"] == [
        5,
        5,
    ]
    assert (model / "notes.txt").read_text() == "mine"


def test_interrupted_training_leaves_the_previous_model_whole(cli, model, monkeypatch):
    before = predictions(cli, model)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(model_folder, "write_json", interrupt)
    other = write_records("other.jsonl", records(8, seed=1))
    cli("train", other, "-o", model, "--encoder", "tfidf", code=130)
    assert predictions(cli, model) == before


@pytest.mark.parametrize("name", ["thesis.txt", "model.json"])
def test_folder_that_is_not_a_model_is_never_overwritten(cli, name):
    Path("model").mkdir()
    Path("model", name).write_text("{}")
    assert "is not a model" in train(cli, "tfidf", code=2).err
    assert [path.name for path in Path("model").iterdir()] == [name]


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("*.safetensors", b"predictor", b"prediktor", "damaged"),
        ("model.json", b'"version": ', b'"version": 9', "Upgrade marklearn"),
        ("model.json", b'"weights-', b'"../weights-', '"weights" is damaged'),
        ("model.json", b'"classes": [', b'"classes": ["third",', '"classes" is damaged'),
        ("model.json", b"{", b"", "not a model"),
    ],
)
def test_damaged_or_newer_model_gets_a_message(cli, model, pattern, old, new, message):
    path = next(model.glob(pattern))
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    assert message in cli("predict", model, "train.jsonl", code=2).err


def test_bundled_model_predicts_the_same_once_its_encoder_is_gone(cli, tiny_transformer):
    shutil.copytree(tiny_transformer, "encoder")
    train(cli, "encoder")
    expected = predictions(cli, "model")
    shutil.copytree("model", "unbundled")
    train(cli, "encoder", "--bundle")
    shutil.rmtree("encoder")
    assert predictions(cli, Path("model").rename("moved")) == expected
    assert "no such encoder folder" in cli("predict", "unbundled", "train.jsonl", code=2).err


def test_whoever_may_read_a_model_may_read_its_bundle(cli, tiny_transformer):
    train(cli, tiny_transformer, "--bundle")
    modes = {path.stat().st_mode for path in Path("model").rglob("*") if path.is_file()}
    assert modes == {Path("train.jsonl").stat().st_mode}
