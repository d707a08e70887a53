import copy
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import CUES, document, json_lines, multi_label_records, records, run, write_records

from marklearn import RationaleClassifier
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import encode_documents
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.learners import auto, fit
from marklearn.learners.auto import tuning
from marklearn.learners.auto.tuned import Branched
from marklearn.learners.auto.tuning_steps import BranchTrainer
from marklearn.learners.base import Task
from marklearn.learners.settings import LearnerSettings, TrainConfig
from marklearn.model.storage import load_model
from marklearn.tracking.models import requirements

CLASSES = ["billing", "technical"]


@pytest.fixture(autouse=True)
def few_documents_and_steps(monkeypatch):
    monkeypatch.setattr(tuning, "_LEAST_DOCUMENTS", 60)
    monkeypatch.setattr(tuning, "_LEAST_STEPS", 20)
    monkeypatch.setattr(tuning, "_EPOCHS", 2)


@pytest.fixture
def tuning_wins(monkeypatch):
    """Every model is right on the made-up corpus, so chance would decide between them."""
    losses = iter([0, 1] * 9)
    monkeypatch.setattr(auto, "_left_out_loss", lambda *_: next(losses))


@pytest.fixture
def read(tiny):
    encoder = open_encoder(encoder_spec("balanced", str(tiny())), "cpu")

    def encode(some):
        return encode_documents(encoder, [Splitter().with_sentences(document(**it)) for it in some])

    return encode


def task_of(corpus, classes=CLASSES, **fields):
    return Task(classes, corpus, settings=LearnerSettings(finetune="auto"), **fields)


def test_left_out_logits_find_each_labels_highlights(read):
    reread, _ = tuning.tune(task_of(read(multi_label_records(60)), [*sorted(CUES), "unused"]))
    assert reread.logit_columns == [0, 1, 2, -1]
    for label, logits in zip(sorted(CUES), reread.train.logits.T, strict=True):
        assert roc_auc_score(reread.train.is_rationale_for(label), logits) > 0.9


def test_no_document_is_scored_by_a_copy_that_learnt_it_or_its_twin(read, monkeypatch):
    learnt, batches = [], tuning._batches

    def spy(examples, *rest):
        rows = batches(examples, *rest)
        learnt.append(set(examples.texts[rows.ravel()]))
        return rows

    monkeypatch.setattr(tuning, "_batches", spy)
    monkeypatch.setattr(tuning, "_scored", lambda corpus, folds, *_: learnt.append(folds) or corpus)
    corpus = read(records(40) + records(20))
    tuning.tune(task_of(corpus))
    *by_fold, folds = learnt
    for each, fold in zip(corpus.documents, folds, strict=True):
        fillers = {text for text in each.sentence_texts() if not text.startswith("It ")}
        assert not fillers & by_fold[fold]
    assert all(len(each) > 50 for each in by_fold)


def test_a_persons_label_overrules_the_teachers_quote(read):
    given = records(60)
    wrong = given[0] | {"label": "technical", "rationales": [given[0]["text"][:3]]}
    task = task_of(read(given[:2]), teacher=read([wrong, *given[2:]]))
    corpus = task.train.followed_by(task.teacher)
    y_onehot = task.targets(corpus)[:, None] == np.arange(2)
    examples, _ = tuning._examples(task, corpus, y_onehot, np.zeros(len(corpus), int))
    marked = examples.texts[examples.is_marked[:, 1]]
    assert len(marked) == 31 and all("crashed" in text or text == "technical" for text in marked)


def test_the_seed_decides_the_weights_and_the_number_of_cores_does_not(read, monkeypatch):
    def weights(threads, seed):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        return tuning.tune(task_of(read(records(60)), seed=seed))[1].layer.widen.weight

    first = weights(1, 0)
    assert np.array_equal(first, weights(3, 0)) and not np.array_equal(first, weights(1, 1))


def test_int8_gives_the_logits_that_torch_trained(read):
    corpus = read(records(8))
    trunk, texts = tuning.open_trunk(corpus.encoder.spec), corpus.sentence_texts()
    states, marked = trunk.states(trunk.first_windows(texts)), corpus.is_rationale[:, None]
    trainer = BranchTrainer(trunk.pretrained(), trunk.depth, 1, 20, states)
    for _ in range(20):
        trainer.step(states, marked, ~marked)
    expected = trainer.logits(states).detach().numpy()
    found = tuning.BranchedEncoder(trunk, trainer.branch()).encode_and_score(texts, lambda _: None)
    assert np.abs(found[1] - expected).max() < 0.1 * expected.std()


def test_a_tuned_encoder_still_gives_the_frozen_vectors_that_the_other_views_learnt(read):
    reread, _ = tuning.tune(task_of(read(records(60))))
    encoder, frozen = reread.train.encoder, read(records(6, seed=1))
    vectors, logits = encoder.encode_and_score(frozen.sentence_texts(), lambda _: None)
    assert np.abs(vectors - frozen.vectors).max() < 0.1 * frozen.vectors.std(axis=0).mean()
    assert np.array_equal(logits, encoder.score(frozen.sentence_texts(), lambda _: None))


def test_the_work_of_tuning_is_bounded_however_many_the_sentences():
    generator, count = np.random.default_rng(0), 4000
    marked = generator.random((count, 2)) < 0.2
    examples = tuning._Examples(None, marked, ~marked, generator.normal(size=(count, 4)), None)
    lengths = np.full(count, 50)
    rows = tuning._batches(examples, np.ones(count, bool), lengths, generator)
    assert 0.9 * tuning._MOST_TOKENS < lengths[rows].sum() <= tuning._MOST_TOKENS


@pytest.mark.parametrize("is_useful", [True, False])
def test_the_tuned_model_is_kept_only_if_it_cross_validates_better(read, monkeypatch, is_useful):
    # Random labels and one sentence, so that only the planted logits can tell the classes apart.
    generator = random.Random(0)
    plain = [it | {"text": it["text"].replace("charged", "crashed")} for it in records(60)]
    guessed = [it | {"label": generator.choice(CLASSES), "rationales": ["crashed"]} for it in plain]
    task = task_of(read(guessed if is_useful else records(60)))
    blank = read(guessed)
    blank = replace(
        blank,
        documents=[
            replace(a, label=b.label)
            for a, b in zip(blank.documents, task.train.documents, strict=True)
        ],
    )
    logits = np.eye(2)[task.targets(blank)][blank.doc_index] * is_useful
    reread = replace(task, train=replace(blank, logits=logits), logit_columns=[0, 1])
    monkeypatch.setattr(auto, "tune", lambda _: (reread, None))
    assert isinstance(fit("auto", task), Branched) == is_useful


def test_it_stays_frozen_with_few_documents_no_highlights_or_a_bad_teacher(read, monkeypatch):
    monkeypatch.setattr(auto, "tune", lambda _: pytest.fail("it tuned"))
    flipped = dict(zip(CLASSES, CLASSES[::-1], strict=True))
    liar = read([it | {"label": flipped[it["label"]]} for it in records(60, seed=1)])
    fit("auto", task_of(read(records(59) + records(9))))
    fit("auto", task_of(read([it | {"rationales": []} for it in records(60)])))
    fit("auto", task_of(read(records(20)), teacher=liar))
    fit("auto", Task(CLASSES, read(records(60))))


def test_only_the_default_method_and_encoder_are_tuned_unasked():
    assert TrainConfig.of().finetune == TrainConfig.of(language="de").finetune == "auto"
    assert TrainConfig.of(encoder="some/model").finetune == "none"
    assert TrainConfig.of(method="lwr-rc").finetune == "none"
    assert TrainConfig.of(encoder="some/model", finetune="auto").method == "auto"


@pytest.mark.usefixtures("tuning_wins")
def test_a_tuned_model_explains_and_is_served_without_torch(cli, tiny):
    options = ["--encoder", tiny(), "--finetune", "auto", "--bundle"]
    pile = write_records("pile.jsonl", [{"text": it["text"]} for it in records(20, seed=2)])
    data = write_records("train.jsonl", records(60))
    assert "a tuned layer" in cli("train", data, "-o", "model", "--unlabelled", pile, *options).out
    model, new = load_model(Path("model")), records(6, seed=1)
    assert "with a fine-tuned copy of its layer 2" in Path("model/README.md").read_text()
    assert not any(each.startswith(("torch", "transformers")) for each in requirements(model))
    stored = sum(each.size for name, each in model.predictor.tensors().items() if "branch" in name)
    assert stored < 1.1 * (4 * 64 * 64 + 2 * 64 * 32)

    rows = json_lines(cli("predict", "model", write_records("new.jsonl", new), "--explain").out)
    for row, truth in zip(rows, new, strict=True):
        first = truth["text"][row["evidence"][0]["start"] : row["evidence"][0]["end"]]
        assert row["label"] == truth["label"] and CUES[row["label"]] in first
    script = f"""if True:
        import sys, marklearn
        model = marklearn.RationaleClassifier.load("model", device="cpu")
        print(model.predict([{new[0]["text"]!r}])[0])
        print({{"torch", "transformers"}} & sys.modules.keys())"""
    assert run(sys.executable, "-c", script).stdout.split() == ["billing", "set()"]


@pytest.mark.usefixtures("tuning_wins")
def test_a_tuned_multi_label_classifier_predicts_alike_when_copied_or_loaded(tiny, tmp_path):
    given, texts = multi_label_records(70), [it["text"] for it in multi_label_records(10, seed=1)]
    classifier = RationaleClassifier(encoder=str(tiny()), finetune="auto").fit(
        *([each[key] for each in given] for key in ("text", "label", "rationales"))
    )
    expected = classifier.predict_proba(texts)
    labels = [*map(list, classifier.predict(texts))]
    assert labels == [it["label"] for it in multi_label_records(10, seed=1)]
    assert classifier._model.predictor.task is None
    classifier.save(tmp_path / "model")
    for other in (copy.deepcopy(classifier), RationaleClassifier.load(tmp_path / "model")):
        assert np.array_equal(other.predict_proba(texts), expected)
