import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from support import activated, records, run, write_records
from transformers import AutoModel, AutoTokenizer

from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.torch import TransformerEncoder
from marklearn.errors import InputError

SENTENCES = ["It charged.", "bana belo biku dana delo diku.", "parcel"]


def encode(folder, sentences, **settings):
    encoder = TransformerEncoder(EncoderSpec(str(folder), **settings), "cpu")
    return encoder.encode(sentences, lambda _: None)


def test_vectors_are_those_of_each_sentence_run_alone(tiny_transformer):
    tokenizer = AutoTokenizer.from_pretrained(tiny_transformer)
    network = AutoModel.from_pretrained(tiny_transformer)
    with torch.no_grad():
        alone = [network(**tokenizer(f"it {s}", return_tensors="pt"))[0][0] for s in SENTENCES]
    for pooling, pool in {"mean": lambda tokens: tokens.mean(0), "cls": lambda t: t[0]}.items():
        found = encode(tiny_transformer, SENTENCES, pooling=pooling, prefix="it ")
        np.testing.assert_allclose(found, np.stack(list(map(pool, alone))), atol=1e-5)


def test_words_past_the_window_still_count(tiny_transformer):
    long = ["bana " * 30 + "charged", "bana " * 30 + "crashed", "bana " * 30, "charged"]
    charged, crashed, first_window, second_window = encode(tiny_transformer, long)
    assert not np.allclose(charged, crashed, atol=1e-3)
    np.testing.assert_allclose(charged, (32 * first_window + 3 * second_window) / 35, atol=1e-5)


def test_missing_tensor_is_refused_and_not_drawn_at_random(tiny_transformer, tmp_path):
    folder = shutil.copytree(tiny_transformer, tmp_path / "encoder")
    weights = load_file(folder / "model.safetensors")
    weights = {name: each for name, each in weights.items() if not name.startswith("pooler.")}
    save_file(weights, folder / "model.safetensors")
    np.testing.assert_array_equal(encode(folder, SENTENCES), encode(tiny_transformer, SENTENCES))

    del weights["encoder.layer.0.output.dense.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"lack encoder\.layer\.0\.output\.dense\.weight"):
        encode(folder, SENTENCES)


@pytest.mark.parametrize("lost", ["model.safetensors", "tokenizer.json"])
def test_incomplete_folder_is_refused_and_a_pickle_is_never_loaded(
    tiny_transformer, tmp_path, lost
):
    folder = shutil.copytree(tiny_transformer, tmp_path / "encoder")
    torch.save(AutoModel.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
    (folder / lost).unlink()
    with pytest.raises(InputError, match=r"cannot be loaded.*tfidf"):
        encode(folder, SENTENCES)


@pytest.mark.parametrize(
    ("offline", "cause"), [("1", "offline mode is on"), ("0", "no such model")]
)
def test_encoder_that_cannot_be_downloaded_names_tfidf(tmp_path, file_server, offline, cause):
    data = write_records(tmp_path / "data.jsonl", records(4))
    hub = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": file_server.url, "HF_HUB_OFFLINE": offline}
    command = ["marklearn", "train", data, "-o", tmp_path / "model", "--encoder", "acme/absent"]
    done = run(*command, env=activated() | hub, check=False)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "--encoder tfidf" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "model").exists()
