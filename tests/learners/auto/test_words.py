"""Highlights carry over to words whose vectors lie near."""

import shutil

import numpy as np
import pytest
from safetensors import numpy as safetensors
from support import CUES, FILLERS, document, records

from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncoderSpec, encode_documents
from marklearn.encoders.loading import open_encoder
from marklearn.errors import InputError
from marklearn.learners import fit, restore
from marklearn.learners.base import Task

CLASSES = ["billing", "technical"]
SYNONYMS = {"charged": "billed", "crashed": "froze"}


@pytest.fixture(scope="module")
def encode(tmp_path_factory):
    generator = np.random.default_rng(0)
    table = {word: generator.normal(size=64) for word in ["it", *CUES.values(), *FILLERS]}
    table |= {new: table[old] + generator.normal(size=64) / 2 for old, new in SYNONYMS.items()}
    path = tmp_path_factory.mktemp("words") / "words.txt"
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in table.items()))
    encoder = open_encoder(EncoderSpec(str(path)))
    return lambda some: encode_documents(
        encoder, [Splitter().with_sentences(document(**each)) for each in some]
    )


def reworded(record):
    cue = CUES[record["label"]]
    return {"text": record["text"].replace(cue, SYNONYMS[cue]), "label": record["label"]}


def test_a_synonym_that_training_never_saw_counts_for_its_class(encode):
    views = fit("auto", Task(CLASSES, encode(records(10)))).views
    fresh = encode(map(reworded, records(40, seed=3)))
    assert views["kindred"].scores(fresh).argmax(axis=1).tolist() == [0, 1] * 20


def test_it_is_stored_and_does_not_depend_on_its_batch(encode):
    predictor, fresh = fit("auto", Task(CLASSES, encode(records(10)))), encode(records(6, seed=3))
    restored = restore("auto", safetensors.load(safetensors.save(predictor.tensors())), {}, False)
    assert "kindred" in restored.views
    alone = [restored.probabilities(fresh.take([index]))[0] for index in range(len(fresh))]
    np.testing.assert_allclose(alone, predictor.probabilities(fresh), atol=1e-6)


def test_texts_without_a_known_word_are_learnt_and_scored(encode):
    unknown = [
        {"text": f"Zzz {cue[::-1]}.", "label": label, "rationales": [cue[::-1]]}
        for label, cue in list(CUES.items())[:2]
    ]
    for train, fresh in ((unknown, records(2)), (records(4), unknown)):
        chances = fit("auto", Task(CLASSES, encode(train))).probabilities(encode(fresh))
        assert chances.sum(axis=1) == pytest.approx(1)


def test_without_highlights_the_words_are_read_all_the_same(encode):
    plain = [each | {"rationales": []} for each in records(40)]
    views = fit("auto", Task(CLASSES, encode(plain), names=["0", "1"])).views
    assert list(views) == ["gist", "terms"]
    predicted = views["terms"].scores(encode(records(40, seed=3))).argmax(axis=1)
    assert np.mean(predicted == [0, 1] * 20) > 0.75


@pytest.fixture
def task_and_weights(tiny_transformer, tmp_path):
    folder = shutil.copytree(tiny_transformer, tmp_path / "encoder")
    documents = [Splitter().with_sentences(document(**each)) for each in records(10)]
    corpus = encode_documents(open_encoder(EncoderSpec(str(folder)), cached=False), documents)
    return Task(CLASSES, corpus, names=["0", "1"]), folder / "model.safetensors"


def test_an_encoder_without_input_embeddings_gives_the_other_views(task_and_weights):
    task, weights = task_and_weights
    weights.unlink()
    safetensors.save_file({"characters": np.zeros((2, 2))}, weights)
    assert list(fit("auto", task).views) == ["focus", "words", "terms", "best_vector", "best_words"]


def test_embeddings_that_cannot_be_read_do_not_quietly_give_another_model(task_and_weights):
    task, weights = task_and_weights
    weights.unlink()
    with pytest.raises(InputError, match="is missing"):
        fit("auto", task)
