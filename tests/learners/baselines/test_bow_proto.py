import numpy as np
import pytest
from scipy.special import logit
from support import CUES, FILLERS, encoded, records

from marklearn.encoders.base import EncoderSpec, unencoded
from marklearn.encoders.loading import open_encoder
from marklearn.errors import InputError
from marklearn.learners import fit
from marklearn.learners.base import Task

CLASSES = ["billing", "technical"]
TRAIN, FRESH = encoded(records(6)).documents, encoded(records(40, seed=9)).documents
WORDS = ["it", *CUES.values(), *FILLERS]
VECTORS = dict(zip(WORDS, np.random.default_rng(0).normal(0.5, 1, (len(WORDS), 24)), strict=True))


@pytest.fixture
def encoder(tmp_path):
    lines = [" ".join([word, *map(str, vector)]) for word, vector in VECTORS.items()]
    (tmp_path / "words.txt").write_text("\n".join(lines))
    return open_encoder(EncoderSpec(str(tmp_path / "words.txt")))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def word_rows(document):
    return np.array([VECTORS[word] for word in document.text.lower().replace(".", "").split()])


@pytest.mark.parametrize(("method", "alpha"), [("rb-bow-proto", 12), ("bow-proto", 0)])
def test_logits_are_those_of_the_formula(encoder, method, alpha):
    centre = np.vstack([*map(word_rows, TRAIN)]).mean(axis=0)
    biases = np.array([VECTORS[CUES[label]] for label in CLASSES])

    def embed(document):
        rows = word_rows(document)
        weights = np.exp((unit(rows - centre) @ unit(biases - centre).T).max(axis=1)) ** alpha
        return unit(np.average(rows, axis=0, weights=weights))

    centroids = unit(np.array([np.mean([*map(embed, TRAIN[i::2])], axis=0) for i in (0, 1)]))
    lead = np.array([*map(embed, FRESH)]) @ (centroids[1] - centroids[0])

    predictor, fresh = (
        fit(method, Task(CLASSES, unencoded(encoder, TRAIN))),
        unencoded(encoder, FRESH),
    )
    logits = logit(predictor.probabilities(fresh)[:, 1])
    np.testing.assert_allclose(logits, lead * predictor.sharpness, atol=1e-3)
    support = predictor.attributions(fresh, np.ones(len(fresh), dtype=int))
    np.testing.assert_allclose(np.bincount(fresh.doc_index, support), logits, atol=1e-3)


def test_a_transformer_lends_its_input_embeddings(tiny_transformer):
    results = []
    for pooling in ("mean", "static"):
        opened = open_encoder(EncoderSpec(str(tiny_transformer), pooling=pooling))
        predictor = fit("rb-bow-proto", Task(CLASSES, unencoded(opened, TRAIN)))
        results.append(predictor.probabilities(unencoded(opened, FRESH)))
    np.testing.assert_array_equal(*results)
    assert results[0].argmax(axis=1).tolist() == [0, 1] * 20


def test_text_that_the_word_vectors_do_not_cover_is_refused_only_in_training(encoder):
    foreign = encoded([{"text": "Völlig fremd.", "label": label} for label in CLASSES]).documents
    with pytest.raises(InputError, match="none that has a word vector"):
        fit("rb-bow-proto", Task(CLASSES, unencoded(encoder, foreign)))
    predictor = fit("rb-bow-proto", Task(CLASSES, unencoded(encoder, TRAIN)))
    assert predictor.probabilities(unencoded(encoder, foreign)).tolist() == [[0.5, 0.5]] * 2
    assert predictor.attributions(unencoded(encoder, foreign), np.array([0, 1])).tolist() == [0, 0]
