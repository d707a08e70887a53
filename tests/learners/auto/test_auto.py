import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from safetensors import numpy as safetensors
from scipy.special import logit
from support import CUES, REPOSITORY, encoded, records, run

from marklearn.learners import fit as fit_method
from marklearn.learners import restore
from marklearn.learners.auto import vectors
from marklearn.learners.base import Task
from marklearn.model.evaluation import calibration

CLASSES = ["billing", "technical"]


def dense(some_records):
    """Encoded by a random vector for each term."""
    corpus = encoded(some_records)
    terms = np.unique(corpus.vectors.indices)
    table = np.float32([np.random.default_rng(term).normal(size=48) for term in terms])
    return replace(corpus, vectors=corpus.vectors[:, terms] @ table + 3)


both_encoders = pytest.mark.parametrize("encode", [encoded, dense])
FRESH = records(100, seed=99)


def fit(train, classes=CLASSES, encode=encoded, **rest):
    return fit_method("auto", Task(classes, encode(train), **rest))


def accuracy(predictor, fresh=FRESH, classes=CLASSES, encode=encoded):
    predicted = np.array(classes)[predictor.probabilities(encode(fresh)).argmax(axis=1)]
    return np.mean(predicted == [each["label"] for each in fresh])


def plain(some_records):
    return [each | {"rationales": []} for each in some_records]


def mislabelled(some_records, share):
    flips = np.random.default_rng(len(some_records)).random(len(some_records)) < share
    return [
        each | {"label": CLASSES[each["label"] == "billing"], "rationales": []} if flip else each
        for each, flip in zip(some_records, flips, strict=True)
    ]


@both_encoders
def test_highlights_beat_labels_alone_on_few_documents(encode):
    with_them, without = (fit(each, encode=encode) for each in (records(6), plain(records(6))))
    assert accuracy(with_them, encode=encode) > 0.95 > accuracy(without, encode=encode) + 0.1


@both_encoders
def test_it_learns_from_one_document_a_class_and_claims_no_accuracy(encode):
    predictor = fit(records(2), encode=encode)
    assert accuracy(predictor, encode=encode) > 0.8
    assert predictor.fitted_params == {}


@both_encoders
def test_it_learns_three_classes(encode):
    classes = sorted(CUES)
    predictor = fit(records(15, classes), classes, encode)
    assert accuracy(predictor, records(60, classes, seed=5), classes, encode) > 0.95


@pytest.mark.parametrize(
    "highlighted", [[], [0, 1], range(0, 80, 2)], ids=["none", "two", "one class"]
)
def test_it_learns_with_highlights_on_some_documents_only(highlighted):
    train = [r if i in highlighted else r | {"rationales": []} for i, r in enumerate(records(80))]
    assert accuracy(fit(train)) > 0.9


def test_misleading_highlights_are_outweighed():
    misled = [
        each | {"rationales": [next(s for s in each["text"].split(". ") if "It " not in s)]}
        for each in records(80)
    ]
    assert accuracy(fit(misled)) > accuracy(fit(plain(misled))) - 0.03


def test_a_class_without_documents_is_never_predicted():
    classes = sorted(CUES)
    predictor = fit(records(10), classes)
    assert accuracy(predictor, classes=classes) > 0.95
    assert not predictor.probabilities(encoded(FRESH))[:, classes.index("shipping")].any()
    assert (fit(records(3, ["technical"])).probabilities(encoded(FRESH)) == [0, 1]).all()


def test_it_learns_several_labels_a_document():
    def pairs(count, seed):
        halves = [records(count, sorted(CUES), seed), records(count, CLASSES, seed + 1)]
        return [
            {
                "text": f"{first['text']} {second['text']}",
                "label": sorted({first["label"], second["label"]}),
                "rationales": [
                    {"start": at, "end": at + len(cue), "label": label}
                    for label, cue in CUES.items()
                    if (at := f"{first['text']} {second['text']}".find(cue)) >= 0
                ],
            }
            for first, second in zip(*halves, strict=True)
        ]

    task, fresh = Task(sorted(CUES), encoded(pairs(24, 0))), encoded(pairs(30, 7))
    flags = fit_method("auto", task).probabilities(fresh) > 0.5
    assert (flags == task.targets(fresh)).mean() > 0.95


def test_a_rare_class_is_about_as_unlikely_as_it_is_rare_where_the_text_says_nothing():
    labels = ["billing"] * 9 + ["technical"]
    train = [{"text": "The same words.", "label": labels[i % 10]} for i in range(300)]
    assert fit(train).probabilities(encoded(train[:1]))[0] == pytest.approx([0.9, 0.1], abs=0.04)


def test_a_class_without_highlights_is_not_taken_for_the_commonest():
    train = [r | {"rationales": []} if r["label"] == "billing" else r for r in records(10)]
    task = Task(CLASSES, encoded(train))
    chances = fit_method("auto", task).out_of_fold
    assert chances.mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.06)


@pytest.mark.parametrize("common", [0, 1])
def test_a_pile_tells_the_shares_that_labels_picked_by_class_hide(common):
    pile = encoded(records(190, [CLASSES[common]], 1) + records(10, [CLASSES[1 - common]], 2))
    vague = encoded([{"text": "Bana delo."}])
    alone, told = (fit(records(100), unlabelled=each).probabilities(vague) for each in (None, pile))
    assert logit(told[0, common]) > logit(alone[0, common]) + 0.7


def test_probabilities_allow_for_noisy_labels():
    predictor = fit(mislabelled(plain(records(200)), 0.2))
    fresh = mislabelled(records(400, seed=9), 0.2)
    truth = np.array([CLASSES.index(each["label"]) for each in fresh])
    assert calibration(predictor.probabilities(encoded(fresh)), truth)["expected_error"] < 0.08


@both_encoders
def test_support_points_at_the_cue_and_sums_to_the_log_odds(encode):
    predictor, fresh = fit(records(20), encode=encode), encode(FRESH)
    targets = np.arange(len(fresh)) % 2
    support = fresh.by_document(predictor.attributions(fresh, targets))
    cues = [flags.argmax() for flags in fresh.by_document(fresh.is_rationale)]
    assert [each.argmax() for each in support] == cues
    chances = predictor.probabilities(fresh)[np.arange(len(fresh)), targets]
    assert [each.sum() for each in support] == pytest.approx(np.log(chances / (1 - chances)))


@both_encoders
def test_a_prediction_does_not_depend_on_its_batch(encode):
    predictor, fresh = fit(records(10), encode=encode), encode(FRESH[:8])
    alone = [predictor.probabilities(fresh.take([index]))[0] for index in range(len(fresh))]
    np.testing.assert_allclose(alone, predictor.probabilities(fresh), atol=1e-9)


def test_the_end_of_a_long_document_is_read():
    long = [{"text": "Bana delo. " * 300 + f"It {CUES[name]}.", "label": name} for name in CLASSES]
    first, second = fit(records(20)).probabilities(encoded(long))[:, 0]
    assert first > second + 0.1


@both_encoders
def test_documents_with_no_words_or_no_sentences_get_probabilities(encode):
    predictor, fresh = fit(records(10), encode=encode), encode([{"text": "?!"}, *FRESH[:2]])
    for kept in (fresh.doc_index != 1, fresh.doc_index < 0):
        assert predictor.probabilities(fresh.keep_sentences(kept)).sum(axis=1) == pytest.approx(1)


@both_encoders
def test_it_is_restored_from_numbers_alone(encode):
    predictor, fresh = fit(records(10), encode=encode), encode(FRESH)
    stored = safetensors.save(predictor.tensors())
    restored = restore("auto", safetensors.load(stored), predictor.fitted_params, False)
    assert np.array_equal(restored.probabilities(fresh), predictor.probabilities(fresh))
    assert b"charge" not in stored


def test_fits_agree_across_threads_and_ignore_validation():
    validations = [None, encoded(mislabelled(FRESH, 1))] * 2
    with ThreadPoolExecutor(4) as threads:
        fits = threads.map(lambda each: fit(records(12), validation=each), validations)
        assert len({safetensors.save(each.tensors()) for each in fits}) == 1


def test_a_rare_class_keeps_its_sentences_when_a_large_corpus_is_sampled(monkeypatch):
    monkeypatch.setattr(vectors, "_MAX_SENTENCES", 30)
    predictor = fit(records(60, ["billing"]) + records(3, ["technical"], seed=1))
    scores = predictor.views["best_vector"].scores(encoded(FRESH))[:, 1]
    assert scores[1::2].min() > scores[::2].max()


def test_it_needs_no_torch():
    script = (
        "import sys; from support import *; from marklearn.learners import base, fit\n"
        "fit('auto', base.Task(['billing', 'technical'], encoded(records(4))))\n"
        "assert 'torch' not in sys.modules"
    )
    run(sys.executable, "-c", script, cwd=REPOSITORY / "tests")
