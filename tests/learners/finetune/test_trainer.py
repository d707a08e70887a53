from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import CUES, document, multi_label_records, records
from transformers import BertConfig, BertModel

from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncoderSpec, encode_documents, unencoded
from marklearn.encoders.device import repeatable
from marklearn.encoders.loading import open_encoder
from marklearn.encoders.torch import tunable
from marklearn.encoders.torch.batching import LowerLayers
from marklearn.encoders.torch.tunable import TunableEncoder
from marklearn.errors import InputError, MarklearnError
from marklearn.learners import fit, restore
from marklearn.learners.base import Task
from marklearn.learners.finetune import trainer as training
from marklearn.learners.finetune.checkpoint import FileCheckpoint
from marklearn.learners.finetune.trainer import Trainer
from marklearn.learners.lwr_rc.training import Heads, RankingObjective
from marklearn.learners.metrics import decide, micro_f1
from marklearn.learners.settings import LearnerSettings

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def cut(some_records):
    return [Splitter().with_sentences(document(**record)) for record in some_records]


@pytest.fixture
def task(tiny):
    def make(train=None, validation=None, device="cpu", encoder=None, **settings):
        opened = open_encoder(EncoderSpec(encoder or str(tiny())), device, cached=False)
        corpus = unencoded(opened, cut(train or records(64)))
        usual = {
            "finetune": "all",
            "epochs": 6,
            "encoder_learning_rate": 1e-3,
            "batch_documents": 16,
        }
        return Task(
            sorted({label for each in corpus.documents for label in each.labels}),
            corpus,
            validation and unencoded(opened, cut(validation)),
            settings=LearnerSettings(**usual | settings),
            device=device,
        )

    return make


def read(predictor, task, some_records):
    return encode_documents(predictor.encoder(task.train.encoder, task.device), cut(some_records))


def score(predictor, task, some_records=None):
    corpus = read(predictor, task, some_records or records(60, task.classes, seed=9))
    return micro_f1(task.targets(corpus), decide(predictor.probabilities(corpus), task.multi_label))


def assert_same_weights(ours, theirs, atol=0.0):
    assert ours.tensors().keys() == theirs.tensors().keys()
    for name, tensor in ours.tensors().items():
        np.testing.assert_allclose(tensor, theirs.tensors()[name], rtol=0, atol=atol, err_msg=name)


@pytest.mark.parametrize("layers", ["all", 1])
@pytest.mark.parametrize("method", ["lwr-rc", "labels-only", "rb-wavg"])
def test_every_path_learns_and_changes_the_layers_it_should(task, method, layers):
    given = task(finetune=layers, epochs=10)
    predictor = fit(method, given)
    epochs = predictor.trace().epochs
    assert epochs[-1]["loss"] < 0.7 * epochs[0]["loss"]
    assert score(predictor, given) > 0.8

    pretrained = TunableEncoder(given.train.encoder.spec, "cpu").state_dict()
    changed = {
        name
        for name, weight in predictor.weights.items()
        if name in pretrained and not np.array_equal(weight, pretrained[name])
    }
    assert any(".layer.1." in name for name in changed)
    assert any(".layer.0." in name for name in changed) == (layers == "all")
    restored = restore(method, predictor.tensors(), predictor.fitted_params, multi_label=False)
    fresh = records(5, seed=3)
    ours, theirs = (each.probabilities(read(each, given, fresh)) for each in (predictor, restored))
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("method", ["lwr-rc", "rb-wavg"])
def test_three_classes_learn_with_plain_and_wholly_highlighted_documents(task, method):
    mixed = records(96, sorted(CUES))
    for index, record in enumerate(mixed[:8]):
        record["rationales"] = [record["text"]] if index % 2 else []
    given = task(mixed, epochs=10)
    assert score(fit(method, given), given) > 0.9


@pytest.mark.parametrize("method", ["lwr-rc", "rb-wavg"])
def test_several_labels_learn(task, method):
    given = task(multi_label_records(96), epochs=12)
    assert score(fit(method, given), given, multi_label_records(60, seed=9)) > 0.9


def test_token_head_weighs_the_rationale_sentence_most(task):
    given = task(epochs=10)
    corpus = read(fit("rb-wavg", given), given, records(20, seed=9))
    weights = corpus.vectors[:, -1]
    assert weights[corpus.is_rationale].min() > 2 * weights[~corpus.is_rationale].max()


def test_published_model_has_the_papers_number_of_parameters():
    with torch.device("meta"):
        bert = BertModel(BertConfig())
    head = Heads(1, features=768, logits=1, seed=0)
    assert sum(each.numel() for part in (bert, head) for each in part.parameters()) == 109_559_241


def test_one_pass_gives_the_losses_of_three(task):
    given = task(records(3))
    encoder = TunableEncoder(given.train.encoder.spec, "cpu").eval()
    objective = RankingObjective(given, (0.25, 0.125), encoder.width)
    expected = 0
    for each, y in zip(given.train.documents, given.targets(given.train), strict=True):
        texts, flags = np.array(each.sentence_texts()), np.array(each.rationale_flags())
        d, r, m = (
            objective.head(encoder(part.tolist()).vectors.mean(0, keepdim=True))
            for part in (texts, texts[flags], texts[~flags])
        )
        for share, logit in ((0.625, d), (0.25, d - m), (0.125, r - m)):
            expected -= share * torch.sigmoid(logit if y else -logit).log().item() / 3
    assert objective.losses(encoder, given.train)["loss"].item() == pytest.approx(
        expected, abs=1e-5
    )


def test_validation_chooses_among_all_lambdas_and_epochs(task):
    flipped = [
        each | {"label": "billing" if each["label"] == "technical" else "technical"}
        for each in records(20, seed=3)
    ]
    given = task(records(16), flipped, batch_documents=8, lambdas=[0, 0.5], epochs=3)
    predictor = fit("lwr-rc", given)
    kept = predictor.trace().epochs[predictor.fitted_params["epoch"] - 1]["validation_accuracy"]
    assert kept == max(row["validation_accuracy"] for row in predictor.trace().epochs) > 0.3
    assert score(predictor, given, flipped) == kept


@pytest.mark.parametrize("stop_after", [1, 2, 3])
def test_stopped_run_resumes_to_the_very_same_model(task, tmp_path, capsys, stop_after):
    given = task(records(8), records(8, seed=1), lambdas=[0, 0.5], epochs=2, warmup=0.9)
    saves = []

    class Stopping(FileCheckpoint):
        def save(self, tensors, state):
            super().save(tensors, state)
            saves.append(state)
            if len(saves) == stop_after:
                raise KeyboardInterrupt

    resumable = replace(given, checkpoint=Stopping(tmp_path / "checkpoint"))
    with pytest.raises(KeyboardInterrupt):
        fit("lwr-rc", resumable)
    resumed, undisturbed = fit("lwr-rc", resumable), fit("lwr-rc", given)
    assert len(saves) == 4 * 2
    assert "Resuming after epoch" in capsys.readouterr().err
    assert_same_weights(resumed, undisturbed)
    assert resumed.trace().epochs == undisturbed.trace().epochs


def test_large_checkpoints_are_spaced_by_elapsed_time(task, tmp_path, monkeypatch):
    given, saved, clock = task(records(4), epochs=7), [], [0]
    epoch = Trainer.epoch

    def lasting_100_seconds(*arguments):
        clock[0] += 100
        return epoch(*arguments)

    monkeypatch.setattr(Trainer, "epoch", lasting_100_seconds)
    monkeypatch.setattr(Trainer, "checkpoint_interval", 250)
    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(FileCheckpoint, "save", lambda *_: saved.append(clock[0]))
    fit("lwr-rc", replace(given, checkpoint=FileCheckpoint(tmp_path / "checkpoint")))
    assert saved == [300, 600]


def test_rate_warms_up_and_gradients_are_clipped(task):
    given = task(records(4), epochs=2, batch_documents=1, warmup=0.75, clip_norm=1e-3)
    encoder = TunableEncoder(given.train.encoder.spec, "cpu")
    trainer = Trainer(given, encoder, RankingObjective(given, (0.25, 0.25), encoder.width))
    rates, norms = [], []

    def record(optimiser, *_):
        rates.append([group["lr"] for group in optimiser.param_groups])
        gradients = [each.grad for each in trainer.weights.values() if each.grad is not None]
        norms.append(float(torch.nn.utils.get_total_norm(gradients)))

    trainer.optimiser.register_step_pre_hook(record)
    trainer.epoch(1)
    trainer.epoch(2)
    np.testing.assert_allclose(rates, np.outer([1, 2, 3, 4, 5, 6, 6, 6], [1e-3, 2e-2]) / 6)
    np.testing.assert_allclose(norms, 1e-3, rtol=1e-3)


def test_decaying_rate_runs_the_epochs_that_fit_and_keeps_the_last(task, monkeypatch):
    rates, step = [], Trainer.step

    def recorded(trainer, batch):
        rates.append(trainer.optimiser.param_groups[0]["lr"])
        return step(trainer, batch)

    monkeypatch.setattr(Trainer, "step", recorded)
    options = {"batch_documents": 2, "max_tuning_steps": 7, "warmup": 1 / 3, "decay": True}
    predictor = fit("labels-only", task(records(4), records(4, seed=1), **options))
    np.testing.assert_allclose(rates, np.array([2, 4, 4, 3, 2, 1]) / 4 * 1e-3)
    assert ["validation_loss" in row for row in predictor.trace().epochs] == [False, False, True]
    assert predictor.fitted_params["epoch"] == 3


def test_fits_that_share_the_frozen_layers_run_them_once_and_do_not_affect_each_other(
    task, monkeypatch
):
    # Its rounding is what would show the order.
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    given, fresh = task(records(8), finetune=1, epochs=2, batch_documents=3), records(9, seed=2)
    alone = fit("rb-wavg", replace(given, shared={}))
    expected = read(alone, given, fresh).vectors

    given = replace(given, shared={})
    read(fit("lwr-rc", replace(given, seed=1)), given, fresh)
    monkeypatch.delattr(LowerLayers, "_compute")
    monkeypatch.delattr(tunable, "load_transformer")
    later = fit("rb-wavg", given)
    assert_same_weights(later, alone)
    np.testing.assert_array_equal(read(later, given, fresh).vectors, expected)


@pytest.mark.parametrize(("ratio", "scored"), [(2, 8), (0, 40)])
def test_epochs_are_scored_on_one_sample_of_both_classes(task, monkeypatch, ratio, scored):
    seen = []

    def encode(encoder, documents):
        seen.append([(each.text, each.label) for each in documents])
        return encode_documents(encoder, documents)

    monkeypatch.setattr(training, "encode_documents", encode)
    fit("labels-only", task(records(4), records(40, seed=1), epochs=2, validation_ratio=ratio))
    assert len(seen) == 2 and seen[0] == seen[1] and len(seen[0]) == scored
    assert [label for _, label in seen[0]].count("billing") == scored // 2


def test_damaged_checkpoint_starts_again(task, tmp_path, capsys):
    (tmp_path / "checkpoint").write_bytes(b"\xff" * 99)
    given = replace(task(records(4), epochs=1), checkpoint=FileCheckpoint(tmp_path / "checkpoint"))
    assert len(fit("lwr-rc", given).trace().epochs) == 1
    assert "damaged" in capsys.readouterr().err


@pytest.mark.parametrize("layers", ["all", 1])
def test_gradient_checkpointing_recomputes_and_changes_nothing(task, layers):
    def trained(recomputes):
        given = task(records(4), finetune=layers)
        encoder = TunableEncoder(given.train.encoder.spec, "cpu")
        encoder.prepare(layers, recomputes)
        passes = []
        encoder.model.encoder.layer[1].attention.register_forward_hook(lambda *_: passes.append(1))
        trainer = Trainer(given, encoder, RankingObjective(given, (0.25, 0.25), encoder.width))
        trainer.epoch(1)
        return len(passes), trainer.snapshot()

    (once, plain), (twice, recomputed) = trained(False), trained(True)
    assert (once, twice) == (1, 2)
    torch.testing.assert_close(recomputed, plain)


def test_processor_with_bfloat16_trains_in_it(task, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    given = task(records(16), batch_documents=8)
    encoder = TunableEncoder(given.train.encoder.spec, "cpu")
    encoder.prepare("all", gradient_checkpointing=False)
    kinds = set()
    layer = encoder.model.encoder.layer[0].intermediate
    layer.register_forward_hook(lambda _, __, output: kinds.add(output.dtype))
    trainer = Trainer(given, encoder, RankingObjective(given, (0.25, 0.25), encoder.width))
    losses = [trainer.epoch(number)["loss"] for number in range(8)]
    assert kinds == {torch.bfloat16}
    assert losses[-1] < 0.7 * losses[0]


def test_sentences_past_the_limit_are_neither_read_nor_evidence(task):
    given = task(max_sentences=2, epochs=1)
    predictor = fit("lwr-rc", given)
    corpus = read(predictor, given, [{"text": f"Bana. Belo. It {cue}."} for cue in CUES.values()])
    assert np.ptp(predictor.probabilities(corpus), axis=0).max() < 1e-9
    support = predictor.attributions(corpus, np.zeros(3, dtype=int))
    assert np.isfinite(support).tolist() == [True, True, False] * 3


def test_running_out_of_memory_names_what_to_lower(task, monkeypatch):
    monkeypatch.setattr(RankingObjective, "losses", lambda *_: torch.empty(2**58))
    with pytest.raises(MarklearnError, match=r"out of memory\. Lower batch_documents"):
        fit("lwr-rc", task())


def test_encoder_without_layers_cannot_be_tuned(task):
    with pytest.raises(InputError, match="no layers to train"):
        fit("lwr-rc", task(encoder="tfidf"))


def test_repeatable_kernels_are_asked_for_only_meanwhile(monkeypatch):
    def flags():
        return torch.are_deterministic_algorithms_enabled(), torch.backends.cuda.cudnn_sdp_enabled()

    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    with pytest.raises(KeyboardInterrupt), repeatable("cuda"):
        assert flags() == (True, False)
        raise KeyboardInterrupt
    assert flags() == (False, True)


@needs_cuda
@pytest.mark.parametrize("layers", ["all", 1])
@pytest.mark.parametrize("method", ["lwr-rc", "rb-wavg"])
def test_gpu_learns_and_its_model_runs_on_a_cpu(task, tmp_path, method, layers):
    given = task(device="auto", finetune=layers, epochs=10)
    given = replace(given, checkpoint=FileCheckpoint(tmp_path / "checkpoint"))
    predictor = fit(method, given)
    assert predictor.trace().device == "cuda" and predictor.trace().peak_memory_mb > 0
    assert score(predictor, replace(given, device="cpu")) > 0.9
    assert_same_weights(fit(method, given), predictor)


@needs_cuda
@pytest.mark.parametrize("method", ["lwr-rc", "rb-wavg"])
@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "mpnet", "deberta-v2", "gpt2"])
def test_gpu_repeats_a_run_exactly_even_with_gradient_checkpointing(task, tiny, kind, method):
    first, second = (
        task(device="cuda", encoder=str(tiny(kind)), epochs=2, gradient_checkpointing=recomputes)
        # MPNet has no gradient checkpointing.
        for recomputes in (False, kind != "mpnet")
    )
    ours, theirs = fit(method, first), fit(method, second)
    assert_same_weights(ours, theirs)
    np.testing.assert_array_equal(*(read(ours, first, records(9)).vectors for _ in range(2)))


@needs_cuda
def test_gpu_gives_the_frozen_vectors_of_a_cpu(tiny):
    encoders = (open_encoder(EncoderSpec(str(tiny())), name, False) for name in ("cuda", "cpu"))
    ours, theirs = (encode_documents(each, cut(records(20))).vectors for each in encoders)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@needs_cuda
def test_gpu_out_of_memory_names_what_to_lower(task, monkeypatch):
    monkeypatch.setattr(RankingObjective, "losses", lambda *_: torch.empty(2**42, device="cuda"))
    with pytest.raises(MarklearnError, match=r"out of memory\. Lower batch_documents"):
        fit("lwr-rc", task(device="cuda"))
