"""`train`, the model card and Python never flatter."""

import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import CUES, document, multi_label_records, records, write_records

from marklearn import InputError, RationaleClassifier
from marklearn.corpus.classes import class_warnings
from marklearn.encoders.terms import TermEncoder
from marklearn.learners.settings import TrainConfig
from marklearn.model.estimate import cross_validated
from marklearn.model.label_issues import label_probabilities
from marklearn.model.record import OutOfFold
from marklearn.model.storage import load_model
from marklearn.model.training import train as train_model


def train(cli, some, *flags, code=0):
    some = [each | {"id": index} for index, each in enumerate(some)]
    path = write_records("train.jsonl", some)
    return cli("train", path, "-o", "m", "--encoder", "tfidf", *flags, code=code)


def card():
    return Path("m/README.md").read_text()


def test_one_positive_among_sixty_gives_no_figure(cli):
    told = train(cli, records(60, ["billing"]) + records(1, ["technical"], seed=1))
    assert 'unmeasured: "technical" cannot be held out' in told.out and "%" not in told.out
    assert 'Only one document has the label "technical"' in told.err
    assert '"technical" cannot be held out' in card() and "%" not in card()


def test_a_rare_class_that_is_never_found_shows(cli):
    rare = [each | {"label": "rare", "rationales": []} for each in records(3, ["billing"], seed=1)]
    out = train(cli, [each | {"rationales": []} for each in records(57, ["billing"])] + rare).out
    assert int(re.search(r"macro-F1 (\d+)%", out)[1]) < 65
    assert "largest class would score macro-F1 49% and accuracy 95%" in out


def test_a_class_of_one_is_left_out_of_the_figure_aloud(cli):
    out = train(cli, records(30) + records(1, ["shipping"], seed=1)).out
    assert "over 2 of 3 classes" in out and 'no estimate for "shipping"' in out
    assert out.splitlines()[-2].split() == ["shipping", "1", "–", "–", "–"]


def test_texts_repeated_under_a_signature_do_not_flatter(cli):
    generator = random.Random(0)
    noise = [{"text": each["text"], "label": generator.choice("ab")} for each in records(60)]
    signed = [each | {"text": f"{each['text']}\n-- {n}"} for n in ("Ann", "Bo") for each in noise]
    out = train(cli, noise + signed).out
    estimate, low, high = map(int, re.findall(r"(\d+)%", out)[:3])
    assert estimate < 68 and low <= 50 and high - low > 15
    assert "120 documents with the same text as another" in out
    assert out.splitlines()[1] in card()

    fresh = [each | {"label": "a"} for each in records(5, seed=3)]
    tests = write_records("test.jsonl", [noise[0] | {"text": f"Fwd: {noise[0]['text']}"}, *fresh])
    assert "has learnt from 1 of these" in cli("evaluate", "m", tests).err


def test_a_pile_gives_the_figures_its_shares(cli):
    pile = write_records("pile.jsonl", records(90, ["billing"], 1) + records(10, ["technical"], 2))
    assert "the same shares" in train(cli, records(40)).out
    assert "the pile's shares" in train(cli, records(40), "--unlabelled", pile).out
    assert RationaleClassifier.load("m").cv_scores_["baseline_accuracy"] > 0.8


def test_python_has_the_figures_that_train_prints(cli):
    out = train(cli, multi_label_records(40)).out
    found = RationaleClassifier.load("m").cv_scores_
    assert f"macro-F1 {found['macro_f1']:.0%}" in out
    assert f"{found['per_class']['billing']['recall']:.0%}" in out.splitlines()[-3]
    texts = [each["text"] for each in records(21)]
    with pytest.warns(UserWarning, match="Only one document"):
        assert RationaleClassifier(encoder="tfidf").fit(texts, [1] + [0] * 20).cv_scores_ is None


def test_a_column_of_ids_is_refused_as_labels(cli):
    some = [each | {"label": each["id"]} for each in records(101)]
    assert "101 different labels" in train(cli, some, code=2).err
    with pytest.raises(InputError, match="101 different labels"):
        RationaleClassifier().fit([each["text"] for each in some], range(101))


@pytest.mark.parametrize(
    ("usual", "rare", "size", "warned"),
    [
        ("billing", "billing.", 9, True),
        ("refund", "Refunds", 9, True),
        ("log in", "log-in", 9, True),
        ("technical", "techincal", 2, True),
        ("relevant", "irrelevant", 2, False),
        ("level 1", "level 2", 2, False),
        ("1", "-1", 2, False),
        ("C", "C++", 2, False),
    ],
)
def test_near_twins_are_warned_of(usual, rare, size, warned):
    assert len(class_warnings({usual: 20, rare: size})) == warned


def test_an_escape_code_in_a_label_stays_text(cli):
    told = train(cli, [*records(20), {"text": "Odd.", "label": "\x1b[2J<b>\u202ex"}])
    assert not {"\x1b", "\u202e"} & set(told.out + told.err + card()) and "<b>" not in card()


@pytest.mark.parametrize("method", ["auto", "ra-lr", "rb-bow-proto"])
def test_the_card_shows_what_speaks_for_each_class(cli, method):
    train(cli, records(45, list(CUES)), "--method", method, "--card-examples", "3")
    model = load_model(Path("m"))
    for label, profile in zip(model.classes, model.training.profiles, strict=True):
        assert profile.words[0] == CUES[label] and f"Telling words: {CUES[label]}" in card()
        assert [CUES[label] in each and each in card() for each in profile.sentences] == [True] * 3


def test_validation_documents_count_as_learnt_only_if_the_method_reads_them(cli):
    held_out = [each | {"split": "validation"} for each in records(4, seed=1)]
    for method, is_read in (("auto", False), ("svm", True)):
        train(cli, records(10) + held_out, "--method", method)
        found = load_model(Path("m")).has_learnt([document(**each) for each in held_out])
        assert found.tolist() == [is_read] * 4


def test_a_wrong_label_is_the_least_probable():
    some = [document(**each, split="train") for each in records(30)]
    some[7] = document(some[7].text, label="billing", split="train")
    model = train_model(some, TrainConfig(), TermEncoder())
    assert label_probabilities(model, some).argmin() == 7


def test_evaluate_shows_what_guessing_scores_and_what_it_cannot_tell(cli):
    train(cli, records(30, list(CUES)))
    some = records(9, ["billing"], seed=1) + records(1, ["technical"], seed=2)
    some.append(some[0] | {"id": "copy", "text": f"{some[0]['text']} Thanks."})
    out = cli("evaluate", "m", write_records("test.jsonl", some)).out
    assert out.startswith("Macro-F1 1.000") and "macro-F1 48% and accuracy 91%" in out
    assert 'No document has "shipping"' in out and "1 of the documents repeat" in out


def test_evaluate_lists_every_unknown_label_or_goes_on_without_them(cli):
    train(cli, records(20))
    odd = [{"text": f"It {label}.", "label": label} for label in ("spam", "praise")]
    tests = write_records("test.jsonl", records(6, seed=1) + odd)
    refusal = cli("evaluate", "m", tests, code=2).err
    assert "spam" in refusal and "praise" in refusal
    assert "on 6 documents" in cli("evaluate", "m", tests, "--skip-bad-rows").out


def test_check_names_a_duplicates_labels_in_plain_words(cli):
    copies = [
        {"id": "a", "text": "Same.", "label": ["x", "y"]},
        {"id": "b", "text": "Same.", "label": []},
    ]
    assert "a (x, y), b " in cli("check", write_records("copies.jsonl", copies), "--quick").out


def test_check_reports_near_copies_and_near_twins(cli):
    some = records(10)
    some.append({"text": f"{some[0]['text']}\n-- Ann", "label": "billing."})
    out = cli("check", write_records("some.jsonl", some), "--quick").out
    assert "Duplicates: 1 text" in out and "near-copies" in out and "nearly the same name" in out


def test_the_estimate_makes_up_for_the_bias_of_a_small_class(cli):
    train(cli, records(20))
    truth, predicted = (np.eye(2)[(np.arange(20) < count).astype(int)] for count in (2, 1))
    model = replace(load_model(Path("m")), out_of_fold=OutOfFold(predicted, truth > 0))
    plain = (2 / 3 + 36 / 37) / 2
    assert plain + 0.01 < cross_validated(model).macro_f1 < plain + 0.05
