import shutil
from unittest.mock import Mock

import pytest
from support import set_params

from marklearn import tracking
from marklearn.encoders.base import load_vectors
from marklearn.encoders.torch import tunable
from marklearn.learners.finetune import trainer
from marklearn.learners.finetune.checkpoint import FileCheckpoint
from marklearn.study import steps
from marklearn.study.execution.store import with_peak_memory
from marklearn.study.results import Results


def test_fine_tuned_cells_resume_and_log_their_epochs(
    folder, run_steps, tiny_transformer, monkeypatch
):
    set_params(folder, encode__encoder=str(tiny_transformer), encode__device="cpu")
    set_params(folder, train__methods=["lwr-rc"], report__baselines=[], train__lambdas=[0.25])
    set_params(folder, train__budgets=[20], train__seeds=[0], train__validation_documents=6)
    set_params(folder, train__finetune="all", train__epochs=8, train__encoder_learning_rate=0.0003)
    save, saves = FileCheckpoint.save, []

    def save_and_stop_once(*arguments):
        saves.append(save(*arguments))
        if len(saves) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(FileCheckpoint, "save", save_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        run_steps(folder)
    assert len(list(folder.glob(".marklearn/cells/*/*.checkpoint"))) == 1
    study = run_steps(folder)
    assert len(saves) <= 8
    assert not list(folder.glob(".marklearn/cells/*/*.checkpoint"))

    assert load_vectors(study.output("encode", "toy") / "vectors.safetensors").shape[1] == 0
    (cell,) = Results.read(study.output("train", "toy")).cells
    assert cell.accuracy > 0.8
    assert "6 of the 20 validation documents" in (study.report / "report.html").read_text()

    steps.track(study)
    client = tracking.connect(folder)
    experiment = client.get_experiment_by_name("marklearn-toy").experiment_id
    (run,) = client.search_runs([experiment], "params.seed = '0'")
    losses = client.get_metric_history(run.info.run_id, "epochs_at_20/loss")
    assert sorted((metric.step, metric.value) for metric in losses) == [
        (epoch, row["loss"]) for epoch, row in enumerate(cell.trace["epochs"], 1)
    ]
    assert (len(losses), run.data.params["device"]) == (8, "cpu")
    assert run.data.metrics["peak_memory_mb"] > 0


def test_results_and_exports_do_not_vary_with_the_memory_used(
    folder, run_steps, tiny_transformer, monkeypatch
):
    set_params(folder, encode__encoder=str(tiny_transformer), encode__device="cpu")
    set_params(folder, train__methods=["lwr-rc"], report__baselines=[], train__lambdas=[0.25])
    set_params(folder, train__budgets=[4], train__seeds=[0], train__finetune=1, train__epochs=1)
    written = []
    for peak in (100.0, 200.0):
        shutil.rmtree(folder / ".marklearn", ignore_errors=True)
        monkeypatch.setattr(trainer, "peak_memory_mb", lambda *_, peak=peak, **__: peak)
        study = run_steps(folder)
        output = study.output("train", "toy")
        (cell,) = with_peak_memory(study, Results.read(output)).cells
        assert cell.trace["peak_memory_mb"] == peak
        written.append(
            [p.read_bytes() for p in (output / "results.json", study.report / "cells.csv")]
        )
    assert written[0] == written[1]


def test_cells_of_a_dataset_load_the_model_once(folder, run_steps, tiny_transformer, monkeypatch):
    set_params(folder, encode__encoder=str(tiny_transformer), encode__device="cpu")
    set_params(folder, train__methods=["labels-only"], train__budgets=[4], train__seeds=[0, 1])
    set_params(folder, train__finetune=1, train__epochs=1)
    load = Mock(wraps=tunable.load_transformer)
    monkeypatch.setattr(tunable, "load_transformer", load)
    study = run_steps(folder)
    assert len(Results.read(study.output("train", "toy")).cells) == 2
    assert load.call_count == 1
