import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from support import records, write_records

from marklearn import RationaleClassifier
from marklearn.encoders import DEFAULT_ENCODER, LARGE_ENCODER, MULTILINGUAL_ENCODER
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.errors import InputError


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, EncoderSpec(DEFAULT_ENCODER, precision="int8")),
        ({"language": "en-GB"}, EncoderSpec(DEFAULT_ENCODER, precision="int8")),
        ({"quality": "best"}, EncoderSpec(LARGE_ENCODER, precision="int8")),
        ({"is_tuned": True}, EncoderSpec(DEFAULT_ENCODER, precision="float32")),
        ({"quality": "best", "is_tuned": True}, EncoderSpec(LARGE_ENCODER, precision="float32")),
        ({"language": "de"}, EncoderSpec(MULTILINGUAL_ENCODER, precision="int8")),
        (
            {"language": "de", "encoder": "mine"},
            EncoderSpec("mine", pooling=None, precision="float32"),
        ),
    ],
)
def test_quality_and_language_choose_the_encoder_unless_one_is_named(given, expected):
    assert encoder_spec(**given) == expected


def test_a_misspelt_quality_gets_a_message():
    with pytest.raises(InputError, match='Did you mean "best"'):
        RationaleClassifier(quality="bets").fit(["One.", "Two."], ["a", "b"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--finetune", "all"], "none to fine-tune"), (["--pooling", "mean"], "static, not mean")],
)
def test_fast_is_refused_beside_what_needs_the_encoders_layers(cli, flags, message):
    data = write_records("train.jsonl", records(4))
    assert message in cli("train", data, "-o", "model", "--quality", "fast", *flags, code=2).err


@pytest.mark.parametrize(
    ("quality", "pooling", "precision"),
    [("fast", "static", "float32"), ("balanced", "mean", "int8"), ("best", "mean", "float32")],
)
def test_each_quality_learns_and_a_loaded_model_refits_the_same_way(
    cli, tiny, quality, pooling, precision
):
    train, flags = records(20), ("--encoder", tiny(), "--quality", quality, "--device", "cpu")
    cli("train", write_records("train.jsonl", train), "-o", "model", "--bundle", *flags)
    scores = cli("evaluate", "model", write_records("new.jsonl", records(40, seed=1)), "--json")
    assert json.loads(scores.out)["accuracy"] > 0.9

    columns = ([each[key] for each in train] for key in ("text", "label", "rationales"))
    clone(RationaleClassifier.load("model", device="cpu")).fit(*columns).save("again")
    for folder in ("model", "again"):
        stored = json.loads(Path(folder, "model.json").read_text())["encoder"]
        assert (stored["pooling"], stored["precision"]) == (pooling, precision)
        assert f"frozen, in {precision}" in Path(folder, "README.md").read_text()


@pytest.mark.parametrize("quality", [None, "fast", "balanced", "best"])
def test_no_sentences_give_no_rows_of_the_usual_width(tiny, quality):
    encoder = open_encoder(encoder_spec(quality, str(tiny()) if quality else "tfidf"), "cpu")
    none, one = (encoder.encode(texts, lambda _: None) for texts in ([], ["It charged."]))
    assert (none.shape, none.dtype) == ((0, one.shape[1]), np.float32)
