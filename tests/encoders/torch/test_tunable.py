import random

import numpy as np
import pytest
import torch
from support import FILLERS

from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.torch import TransformerEncoder, batching
from marklearn.encoders.torch.batching import Batcher
from marklearn.encoders.torch.tunable import TunableEncoder
from marklearn.errors import InputError

DRAW = random.Random(0)
SENTENCES = [" ".join(DRAW.choices(FILLERS, k=DRAW.randint(1, 40))) for _ in range(30)]


def opened(folder, **options):
    frozen = TransformerEncoder(EncoderSpec(str(folder), **options), "cpu")
    return frozen, TunableEncoder(frozen.spec, "cpu")


def calls_to(module):
    calls = []
    module.register_forward_hook(lambda *_: calls.append(1))
    return calls


@pytest.mark.parametrize("layers", ["all", 1])
@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "mpnet", "deberta-v2", "gpt2"])
def test_untrained_it_gives_the_frozen_encoders_vectors(tiny, kind, layers):
    frozen, tunable = opened(tiny(kind), pooling="cls" if kind == "bert" else "mean")
    tunable.prepare(layers, gradient_checkpointing=False)
    # Some processors would train in bfloat16, which is coarser than this comparison.
    tunable.uses_bfloat16 = False
    expected = frozen.encode(SENTENCES, lambda _: None)
    for _ in ("computed", "cached"):
        np.testing.assert_allclose(tunable.encode(SENTENCES, lambda _: None), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_sentences_share_rows_so_that_little_is_padding(tiny, kind):
    _, tunable = opened(tiny(kind))
    shapes = []
    tunable.model.register_forward_pre_hook(
        lambda _, __, inputs: shapes.append(inputs["input_ids"].numel()), with_kwargs=True
    )
    tunable(SENTENCES)
    assert len(shapes) == 1
    assert shapes[0] < 1.1 * sum(len(each.split()) + 2 for each in SENTENCES)


@pytest.mark.parametrize("first_position", [None, 0])
def test_every_sentence_lies_whole_in_exactly_one_batch(first_position):
    draw = random.Random(1)
    sentences = [tuple(draw.choices(range(1, 99), k=draw.randint(1, 128))) for _ in range(300)]
    seen = []
    for batch in Batcher(torch.device("cpu"), 0, first_position).batches(sentences):
        ids = batch.flat(batch.inputs["input_ids"][..., None])[:, 0]
        assert ids.tolist() == [token for each in batch.sentences for token in each]
        assert len(ids) <= 2048 and batch.inputs["input_ids"].numel() <= 2 * len(ids)
        seen += batch.sentences
    assert sorted(seen) == sorted(sentences)


def test_lower_layers_run_once_a_sentence_and_get_no_gradient(tiny, monkeypatch):
    def passes_through_the_first_layer():
        _, tunable = opened(tiny())
        tunable.prepare(1, gradient_checkpointing=False)
        calls = calls_to(tunable.model.encoder.layer[0].attention)
        for _ in range(3):
            tunable.train()(SENTENCES).vectors.square().sum().backward()
        trained = {name for name, each in tunable.named_parameters() if each.grad is not None}
        assert trained and all(".layer.1." in name for name in trained)
        return len(calls)

    assert passes_through_the_first_layer() == 1
    monkeypatch.setattr(batching, "_CACHE_BYTES", 0)
    assert passes_through_the_first_layer() == 3


def test_impossible_cuts_are_explained(tiny):
    with pytest.raises(InputError, match="has 2 layers"):
        opened(tiny())[1].prepare(3, gradient_checkpointing=False)
    with pytest.raises(InputError, match="cannot be cut between layers"):
        opened(tiny("albert"))[1].prepare(1, gradient_checkpointing=False)


def test_token_spans_leave_the_prefix_out(tiny):
    _, tunable = opened(tiny(), prefix="it ")
    (spans,) = tunable.token_spans(["bana charged."])
    assert [span for span in spans if span[1] > 0] == [(0, 4), (5, 12), (12, 13)]
