import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from support import FILLERS, records, run
from transformers import AutoModel

from marklearn.corpus.schema import parse_record
from marklearn.encoders import DEFAULT_ENCODER, device, int8
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.int8.graph import quantised
from marklearn.encoders.loading import open_encoder
from marklearn.encoders.static import word_vectors
from marklearn.encoders.torch.tunable import TunableEncoder
from marklearn.errors import InputError
from marklearn.learners.settings import TrainConfig
from marklearn.model.storage import load_model, save_model
from marklearn.model.training import drop_test_and_leaks, train

DRAW = np.random.default_rng(0)
SENTENCES = [" ".join(DRAW.choice(FILLERS, size)) for size in (*[5] * 30, *range(1, 20), 70)]
SENTENCES += ["", "It [PAD] charged.", "東京 😀"]


def opened(folder, precision="int8", cached=False, **settings):
    return open_encoder(EncoderSpec(str(folder), precision=precision, **settings), "cpu", cached)


def vectors(encoder, sentences=SENTENCES):
    return encoder.encode(sentences, lambda _: None)


def error(folder, sentences=SENTENCES, **settings):
    """Against float32, as a share of how much the sentences differ from one another."""
    fast, exact = (opened(folder, precision, **settings) for precision in ("int8", "float32"))
    assert fast.spec == replace(exact.spec, precision="int8")
    found, expected = vectors(fast, sentences), vectors(exact, sentences)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected - expected.mean(axis=0))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def lively(tiny, tmp_path):
    """A copy in which every weight matters. A new model's biases are 0, and its layers faint."""

    def make(kind="bert", outlier=1.0, dtype=torch.float32, **saving):
        folder = shutil.copytree(tiny(kind), tmp_path / kind)
        network, draw = AutoModel.from_pretrained(folder), torch.Generator().manual_seed(0)
        for name, weight in network.named_parameters():
            spread = 0.2 if weight.ndim == 1 else weight.shape[1] ** -0.5
            weight.data += spread * torch.randn(weight.shape, generator=draw)
            if outlier != 1 and name.endswith("attention.output.LayerNorm.bias"):
                weight.data[3] = outlier
            if outlier != 1 and name.endswith("intermediate.dense.weight"):
                weight.data[:, 3] = 0
            if outlier != 1 and name.endswith("output.dense.bias") and "attention" not in name:
                weight.data[3] = -outlier
        (folder / "model.safetensors").unlink()
        network.to(dtype).save_pretrained(folder, **saving)
        return folder

    return make


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "camembert", "distilbert"])
def test_vectors_are_close_to_those_of_float32(lively, kind):
    assert 0 < error(lively(kind), max_tokens=32, prefix="it ") < 0.1


def test_first_token_of_sharded_bfloat16_weights_is_read(lively):
    assert error(lively(dtype=torch.bfloat16, max_shard_size="40KB"), pooling="cls") < 0.1


def test_one_huge_feature_does_not_drown_the_rest(lively):
    assert error(lively(outlier=200.0)) < 0.1


@pytest.mark.parametrize("threads", ["1", "3"])
def test_vector_is_the_same_to_the_bit_in_any_company(lively, monkeypatch, threads):
    encoder = opened(lively(), max_tokens=32)
    alone = np.concatenate([vectors(encoder, [sentence]) for sentence in SENTENCES])
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    np.testing.assert_array_equal(vectors(encoder), alone)
    np.testing.assert_array_equal(vectors(encoder, SENTENCES[::-2]), alone[::-2])


def test_words_past_the_window_still_count(tiny_transformer):
    long = ["bana " * 30 + "charged", "bana " * 30, "charged"]
    whole, first, second = vectors(opened(tiny_transformer), long)
    np.testing.assert_allclose(whole, (32 * first + 3 * second) / 35, atol=1e-6)


def test_repeated_sentence_is_read_once_and_counted_each_time(tiny_transformer, monkeypatch):
    read, done, tokens = [], [], int8.Network.tokens
    monkeypatch.setattr(int8.Network, "tokens", lambda it, ids: read.extend(ids) or tokens(it, ids))
    found = opened(tiny_transformer).encode(["bana", "belo", "bana", "bana"], done.append)
    assert (len(read), sum(done)) == (2, 4)
    assert [(row == found[0]).all() for row in found] == [True, False, True, True]


def test_no_sum_of_products_is_clipped():
    weight = np.abs(DRAW.normal(size=(40, 64))) * DRAW.choice([-1, 1], size=(40, 1))
    steps, scales = quantised(weight)
    assert np.abs(steps[::2].astype(int) + steps[1::2]).max() * 255 < 2**15
    assert (np.abs(steps * scales - weight.T) <= 0.501 * scales).all()
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "steps"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [7, 64])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [7, 40])],
        [numpy_helper.from_array(steps, "steps")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    largest = np.full((7, 64), 255, np.uint8)
    (found,) = int8.cpu_session(model.SerializeToString()).run(None, {"x": largest})
    np.testing.assert_array_equal(found, largest.astype(int) @ steps)


@pytest.mark.parametrize(
    "setting", [{"do_lower_case": False}, {"model_max_length": 8}, {"truncation_side": "left"}]
)
def test_tokenizer_settings_count_as_they_do_in_float32(lively, setting):
    folder = lively()
    edit(folder / "tokenizer_config.json", **setting)
    assert error(folder, [sentence.title() for sentence in SENTENCES], max_tokens=12) < 0.1


def test_cache_keeps_the_two_precisions_apart(lively):
    folder = lively()
    for precision in ("float32", "int8"):
        cached, fresh = (vectors(opened(folder, precision, each)) for each in (True, False))
        np.testing.assert_array_equal(cached, fresh)


def test_what_cannot_run_in_int8_says_float32(tiny, lively):
    relu = lively()
    edit(relu / "config.json", hidden_act="relu")
    spec = opened(tiny()).spec
    others = [opened(tiny("electra")), opened(relu), opened(tiny(), pooling="static")]
    for encoder in (*others, opened("tfidf"), TunableEncoder(spec, "cpu")):
        assert encoder.spec.precision == "float32"
        assert vectors(encoder, ["bana", "belo"]).shape[0] == 2


def test_gpu_runs_float32_and_says_so(tiny, monkeypatch):
    monkeypatch.setattr(device, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    spec = EncoderSpec(str(tiny()), precision="int8")
    found = [open_encoder(spec, name).spec.precision for name in ("auto", "cuda", "cpu")]
    assert found == ["float32", "float32", "int8"]


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "config.json"])
@pytest.mark.parametrize("is_lost", [True, False])
def test_damaged_or_missing_file_gets_a_message(tiny_transformer, tmp_path, file, is_lost):
    path = shutil.copytree(tiny_transformer, tmp_path / "encoder") / file
    path.unlink() if is_lost else path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"cannot be loaded.*tfidf"):
        vectors(opened(path.parent))


def test_weights_that_lack_a_layer_get_a_message(lively):
    folder = lively()
    edit(folder / "config.json", num_hidden_layers=3)
    with pytest.raises(InputError, match=r"its weights lack encoder\.layer\.2"):
        vectors(opened(folder))


def test_bundled_model_predicts_the_same_without_its_encoder(lively, tmp_path):
    folder = lively()
    rows = [parse_record(record, "made up", row) for row, record in enumerate(records(12))]
    documents, encoder = drop_test_and_leaks(rows, "made up"), opened(folder)
    model = train(documents, TrainConfig(), encoder)
    assert "kindred" in model.predictor.views
    expected = [each.probabilities for each in model.predict(documents, encoder)]
    save_model(model, tmp_path / "model", bundle=True)
    shutil.rmtree(folder)
    copy = load_model(tmp_path / "model")
    carried = copy.open_encoder("cpu", cached=False)
    assert carried.spec.precision == "int8"
    np.testing.assert_array_equal(vectors(carried), vectors(encoder))
    found = [each.probabilities for each in copy.predict(documents, carried)]
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_input_embeddings_are_held_once(lively):
    encoder = opened(lively())
    assert word_vectors(encoder).vectors is encoder.network.embeddings.words


@pytest.mark.skipif(device._may_have_gpu(), reason="torch is asked whether there is a GPU")
def test_neither_torch_nor_transformers_is_imported(tiny_transformer):
    script = """if True:
        import sys
        from marklearn.encoders.loading import open_encoder
        from marklearn.encoders.base import EncoderSpec
        open_encoder(EncoderSpec(sys.argv[1], precision="int8")).encode(["bana"], lambda _: None)
        print(sorted({"onnxruntime", "torch", "transformers"} & sys.modules.keys()))
    """
    assert run(sys.executable, "-c", script, tiny_transformer).stdout.strip() == "['onnxruntime']"


@pytest.mark.parametrize(("given", "threads"), [("3", 3), ("4,2", 4), ("0", 7), ("many", 7)])
def test_threads_follow_omp_num_threads(monkeypatch, given, threads):
    monkeypatch.setattr("joblib.cpu_count", lambda only_physical_cores: 7)
    monkeypatch.setenv("OMP_NUM_THREADS", given)
    assert device.cpu_threads() == threads


@pytest.mark.slow
def test_default_encoder_keeps_its_vectors_in_int8(public_data):
    reports = json.loads(public_data("asrs/aviation.train.json").read_text(encoding="utf-8"))
    sentences = [part for report in reports[:8] for part in report["text"].split(". ")]
    try:
        encoder = opened(DEFAULT_ENCODER)
    except InputError:
        pytest.skip("the default encoder cannot be downloaded")
    assert error(DEFAULT_ENCODER, sentences) < 0.07
    alone = [vectors(encoder, [sentence])[0] for sentence in sentences]
    np.testing.assert_array_equal(vectors(encoder, sentences), alone)
