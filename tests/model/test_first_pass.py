"""The encoder reads everything, and on request only the documents that the words leave in doubt."""

from dataclasses import replace

import numpy as np
import pytest
from support import document, json_lines, multi_label_records, records, write_records

from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.loading import open_encoder
from marklearn.errors import InputError
from marklearn.learners.auto.first_pass import safe_margin
from marklearn.learners.highlighter import weigh_sentences
from marklearn.learners.settings import TrainConfig
from marklearn.model.storage import load_model, save_model
from marklearn.model.training import train

VAGUE = document("Bana delo fiku gosi. Kana lelo miku.")


class Watched:
    def __init__(self, encoder):
        self.spec, self.encoder, self.read = encoder.spec, encoder, []

    def encode(self, sentences, advance):
        self.read += sentences
        return self.encoder.encode(sentences, advance)


@pytest.fixture(scope="module")
def encoder(tiny_transformer):
    return open_encoder(EncoderSpec(str(tiny_transformer)), cached=False)


def documents(some_records):
    return [replace(document(**each), split="train") for each in some_records]


@pytest.fixture(scope="module")
def model(encoder):
    return train(documents(records(30)), TrainConfig(), encoder)


def test_only_the_doubtful_document_is_encoded_and_all_have_evidence(model, encoder):
    clear, watched = documents(records(6, seed=5)), Watched(encoder)
    *predictions, vague = model.predict([*clear, VAGUE], watched, explain=True, read_all=False)
    assert " ".join(watched.read) == VAGUE.text
    assert vague.evidence
    for each, prediction in zip(clear, predictions, strict=True):
        assert model.label_for(prediction.probabilities) == each.label
        assert prediction.evidence[0]["start"] < each.rationales[0].start
        assert each.rationales[0].end < prediction.evidence[0]["end"]


@pytest.mark.parametrize("options", [{}, {"min_confidence": 0.6}])
def test_everything_is_read_by_default(model, encoder, options):
    watched = Watched(encoder)
    model.predict(documents(records(6, seed=5)), watched, **options)
    assert len(watched.read) == 30


@pytest.mark.parametrize("make", [records, multi_label_records])
def test_a_stored_model_predicts_the_same_alone_as_in_a_batch(make, encoder, tmp_path):
    model = train(documents(make(40)), TrainConfig(), encoder)
    save_model(model, tmp_path / "model")
    stored, fresh = load_model(tmp_path / "model"), [*documents(make(6, seed=5)), VAGUE]
    assert stored.predictor.first_pass()
    alone = [stored.predict([each], encoder, read_all=False)[0].probabilities for each in fresh]
    together = [each.probabilities for each in model.predict(fresh, encoder, read_all=False)]
    np.testing.assert_allclose(alone, together, atol=1e-5)


def test_the_margin_covers_a_rare_class_that_only_the_full_model_finds():
    truth = np.arange(100) < 2
    quick = np.column_stack([np.linspace(3, 9, 100), np.zeros(100)])
    full = np.where(truth[:, None], [0, 1], quick)
    assert safe_margin(quick, full, np.column_stack([~truth, truth])) >= quick[1, 0]


@pytest.mark.parametrize("noise", [0.5, 1, 2])
def test_the_margin_costs_under_a_point_and_spares_most_of_the_reading(noise):
    def sample(count):
        # Both models are calibrated, and the full one knows a second sign.
        truth = generator.random(count) < 0.5
        quick, more = (generator.normal(s * s * (truth - 0.5), s) for s in (2.5, noise))
        return truth, quick, quick + more

    generator = np.random.default_rng(0)
    truth, quick, full = sample(300)
    sides = (np.column_stack([0 * each, each]) for each in (quick, full))
    margin = safe_margin(*sides, np.column_stack([~truth, truth]))
    truth, quick, full = sample(100_000)
    is_settled = abs(quick) > margin
    lost = np.mean((full > 0) == truth) - np.mean((np.where(is_settled, quick, full) > 0) == truth)
    assert lost < 0.01 and is_settled.mean() > 0.5


def test_a_first_pass_that_contradicts_the_full_model_is_never_trusted():
    full = np.random.default_rng(0).normal(size=(40, 2))
    assert safe_margin(-full, full, full == full.max(axis=1, keepdims=True)) == np.inf


@pytest.mark.parametrize(("share", "listed"), [(0.05, 9), (0.001, 1), (0.0, 10), (None, 100)])
def test_evidence_is_about_as_short_as_the_highlights_were(share, listed):
    weights = weigh_sentences(np.linspace(2, 1, 100), np.zeros(100), share)
    assert np.flatnonzero(weights).tolist() == list(range(listed))
    assert weights.sum() == pytest.approx(1)


def test_no_flag_but_skim_changes_the_probabilities(model, encoder, cli, tmp_path):
    save_model(model, tmp_path / "model")
    write_records(tmp_path / "new.jsonl", fresh := records(1, seed=5))
    full = model.predictor.probabilities(model.encode(documents(fresh), encoder))[0].max()
    quick, *read = (
        max(
            json_lines(cli("predict", "model", "new.jsonl", *flag).out)[0]["probabilities"].values()
        )
        for flag in (["--skim"], [], ["--read-all"], ["--min-confidence", 0.01], ["--explain"])
    )
    assert read == pytest.approx([full] * 4, abs=1e-4)
    assert quick != pytest.approx(full, abs=1e-4)


def test_skimming_under_a_threshold_is_refused(model, encoder):
    with pytest.raises(InputError, match="Leave out --skim"):
        model.predict([VAGUE], encoder, min_confidence=0.01, read_all=False)


def test_a_class_of_few_documents_leaves_no_first_pass(encoder):
    few = records(30) + records(4, ["shipping"], seed=1)
    assert train(documents(few), TrainConfig(), encoder).predictor.first_pass() is None
