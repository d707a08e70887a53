"""A named encoder gives the vectors of sentence-transformers, or is refused with the reason."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from support import json_lines, records, write_records

from marklearn.encoders import DEFAULT_ENCODER
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.hub import ModelFiles
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.encoders.torch.tunable import TunableEncoder
from marklearn.errors import InputError, NetworkError

SENTENCES = ["It charged.", "Bana belo biku dana delo diku.", "parcel"]


@pytest.fixture
def publish(tiny, tmp_path):
    """Saves the tiny transformer as sentence-transformers does, with these modules after it."""

    def save(pooling="mean", *layers, **settings):
        pooling = modules.Pooling(64, pooling) if not callable(pooling) else pooling
        parts = [modules.Transformer(str(tiny())), pooling, *layers]
        model = SentenceTransformer(modules=parts, device="cpu", **settings)
        model.save(str(tmp_path / "encoder"), create_model_card=False)
        return tmp_path / "encoder"

    return save


def opened(name, quality=None, **changes):
    return open_encoder(replace(encoder_spec(quality, str(name)), **changes), "cpu", cached=False)


def vectors(encoder):
    return encoder.encode(SENTENCES, lambda _: None)


def assert_as_published(folder):
    expected = SentenceTransformer(str(folder), device="cpu").encode(SENTENCES)
    np.testing.assert_allclose(vectors(opened(folder)), expected, atol=1e-5)
    rounded = opened(folder, "balanced")
    assert rounded.spec.precision == "int8"
    assert np.linalg.norm(vectors(rounded) - expected) < 0.02 * np.linalg.norm(expected)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("pooling", [*modules.Pooling.POOLING_MODES, ("mean", "cls")])
def test_each_pooling_matches(publish, pooling):
    assert_as_published(publish(pooling))


def test_dense_layers_normalising_and_the_default_prompt_match(publish):
    layers = [modules.Dense(64, 16), modules.Dense(16, 8, False, torch.nn.Identity())]
    prompts = {"prompts": {"a": "bana ", "b": "it "}, "default_prompt_name": "b"}
    assert_as_published(publish("cls", *layers, modules.Normalize(), **prompts))


def test_older_files_with_flags_and_lowercasing_match(publish):
    folder = publish()
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}
    (folder / "1_Pooling/config.json").write_text(json.dumps(flags | {"embedding_dimension": 64}))
    edit(folder / "tokenizer_config.json", do_lower_case=False)
    cased = vectors(opened(folder))
    edit(folder / "sentence_bert_config.json", do_lower_case=True, max_seq_length=20)
    assert not np.allclose(vectors(opened(folder)), cased, atol=1e-3)
    assert opened(folder).spec.max_tokens == 20
    assert_as_published(folder)


def test_prompts_without_a_default_are_offered_and_not_used(publish, capsys):
    assert opened(publish(prompts={"query": "it "})).spec.prefix == ""
    assert '--prefix sets one: "it "' in capsys.readouterr().err


def test_spec_that_an_older_model_stored_runs_the_bare_transformer(publish, tiny):
    folder = publish("cls", modules.Dense(64, 16), prompts={"a": "it "}, default_prompt_name="a")
    older = shutil.copytree(folder, folder.with_name("top"), ignore=shutil.ignore_patterns("?_*"))
    revision = open_encoder(EncoderSpec(str(older), prefix=""), "cpu").spec.revision
    stored = EncoderSpec(str(folder), revision, "mean", prefix="")
    encoder = open_encoder(stored, "cpu", cached=False)
    assert encoder.spec == stored
    np.testing.assert_array_equal(vectors(encoder), vectors(opened(tiny())))


def test_changed_dense_layer_is_another_revision(publish):
    spec = opened(publish("mean", modules.Dense(64, 16))).spec
    publish("mean", modules.Dense(64, 16))
    with pytest.raises(InputError, match="not those of revision"):
        open_encoder(spec, "cpu")


def test_bundle_carries_the_later_layers(publish, cli):
    folder, data = publish("max", modules.Dense(64, 16)), write_records("a.jsonl", records(12))
    cli("train", data, "-o", "plain", "--encoder", folder)
    cli("train", data, "-o", "bundled", "--encoder", folder, "--bundle")
    expected = json_lines(cli("predict", "plain", data).out)
    shutil.rmtree(folder)
    assert json_lines(cli("predict", "bundled", data).out) == expected
    assert json.loads(Path("plain/model.json").read_text())["encoder"]["pooling"] == "published"


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (["mean", modules.LayerNorm(64)], "its modules are Transformer, Pooling, LayerNorm"),
        (["mean", modules.Dense(64, 8, True, torch.nn.SiLU())], "2_Dense is not a linear layer"),
        ([modules.Pooling(64, include_prompt=False)], "leaves out the prompt"),
    ],
)
def test_what_cannot_be_matched_is_refused_with_a_way_out(publish, parts, reason):
    folder = publish(*parts, prompts={"a": "it "}, default_prompt_name="a")
    with pytest.raises(InputError, match=f"{reason}.*--pooling mean"):
        opened(folder)
    assert vectors(opened(folder, pooling="mean")).shape == (3, 64)


def test_fine_tuning_keeps_the_models_pooling_or_refuses(publish, tiny):
    tunable = TunableEncoder(opened(publish("cls", modules.Normalize())).spec, "cpu")
    np.testing.assert_allclose(vectors(tunable), vectors(opened(tiny(), pooling="cls")), atol=1e-5)
    with pytest.raises(InputError, match="cannot be fine-tuned as published"):
        TunableEncoder(opened(publish("max")).spec, "cpu")


def test_model2vec_folder_is_named_and_its_way_out_works(tiny, tmp_path):
    shutil.copy(tiny() / "tokenizer.json", tmp_path)
    save_file({"embeddings": np.ones((999, 4), np.float32)}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text('{"model_type": "model2vec"}')
    with pytest.raises(InputError, match=r"model2vec.*--quality fast"):
        opened(tmp_path)
    assert vectors(opened(tmp_path, "fast")).shape == (3, 4)


def test_e5_is_known_by_its_weights_and_not_by_its_folders_name(tiny, tmp_path):
    assert opened(shutil.copytree(tiny(), tmp_path / "run-e5-final")).spec.prefix == ""
    copy, original = tmp_path / "ours", ModelFiles(DEFAULT_ENCODER, None)
    copy.mkdir()
    try:
        for file in ("model.safetensors", "modules.json", "1_Pooling/config.json"):
            original.copy(file, copy)
    except NetworkError:
        pytest.skip("the default encoder cannot be downloaded")
    spec = opened(copy).spec
    assert (spec.prefix, spec.pooling) == ("query: ", "mean")
