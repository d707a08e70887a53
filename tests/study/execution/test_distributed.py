"""Cells on a real scheduler, whose two workers have working folders of their own."""

import os
import shutil
import signal
from contextlib import contextmanager

import pytest
import torch
from dask_support import scheduler
from support import CUES, FILLERS, run, set_params

from marklearn.errors import InputError
from marklearn.study import steps
from marklearn.study.execution import distributed
from marklearn.study.execution.grid import Grid
from marklearn.study.execution.store import CellStore
from marklearn.study.workspace.folder import Study


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with scheduler(tmp_path_factory.mktemp("dask")) as started:
        yield started


def encoded_study(folder):
    study = Study.open(folder)
    for step in (steps.fetch, steps.merge, steps.split, steps.encode):
        step(study, "toy")
    return study


def results_file(study):
    steps.train(study, "toy")
    return (study.output("train", "toy") / "results.json").read_bytes()


def serial_results(study):
    """They leave the store empty."""
    results = results_file(study)
    shutil.rmtree(study.state / "cells")
    shutil.rmtree(study.output("train", "toy"))
    return results


def results_from_workers(study, address=None):
    grid = Grid(study, "toy")
    distributed.train_on_workers(grid, grid.missing(), address)
    assert not grid.missing()
    return results_file(study)


def hide_while_workers_run(path, monkeypatch):
    """As on another machine, the workers cannot read the driver's copy."""
    from marklearn.runtime.cluster.driver import Cluster

    sharing = Cluster.sharing

    @contextmanager
    def without_the_file(*arguments):
        hidden = path.rename(path.with_name("hidden"))
        try:
            with sharing(*arguments) as workers:
                yield workers
        finally:
            hidden.rename(path)

    monkeypatch.setattr(Cluster, "sharing", without_the_file)


def fine_tune(folder, encoder, device="cpu"):
    set_params(folder, encode__encoder=str(encoder), encode__device=device, train__epochs=2)
    set_params(folder, train__budgets=[6], train__seeds=[0], train__lambdas=[0.25])
    set_params(folder, train__finetune="all", train__validation_documents=6)


@pytest.mark.slow
def test_every_kind_of_cell_gives_the_serial_results_file(folder, running, tmp_path, monkeypatch):
    words = tmp_path / "words.txt"
    rows = enumerate([*CUES.values(), *FILLERS])
    words.write_text("".join(f"{word} {i % 3 - 1} {i % 7 / 7} {i % 5 / 5}\n" for i, word in rows))
    set_params(folder, encode__encoder=str(words), train__budgets=[4, 8], train__seeds=[0, 1])
    set_params(folder, train__methods=["auto", "labels-only", "rb-bow-proto", "bow-proto"])
    set_params(folder, experiments__selection=["auto"], experiments__lazy_shares=[0.5])
    study = encoded_study(folder)
    expected = serial_results(study)
    hide_while_workers_run(words, monkeypatch)
    assert results_from_workers(study, running.address) == expected
    assert not [path for path in running.folder.glob("worker-*/**/*") if path.is_file()]


def auto_alone(folder, encoder):
    set_params(folder, encode__encoder=str(encoder), train__budgets=[6], train__seeds=[0])
    set_params(folder, train__methods=["auto"], report__baselines=[])


@pytest.mark.slow
@pytest.mark.parametrize("configure", [fine_tune, auto_alone])
def test_cells_get_their_encoder_over_the_wire(
    configure, folder, running, tiny_transformer, tmp_path, monkeypatch
):
    configure(folder, encoder := shutil.copytree(tiny_transformer, tmp_path / "encoder"))
    study = encoded_study(folder)
    expected = serial_results(study)
    hide_while_workers_run(encoder, monkeypatch)
    assert results_from_workers(study, running.address) == expected


@pytest.mark.slow
def test_cell_that_cannot_be_trained_gives_its_own_message(folder, running, tiny_transformer):
    fine_tune(folder, tiny_transformer)
    set_params(folder, train__finetune=3)
    with pytest.raises(InputError, match=r"^finetune is 3, and the encoder .* has 1 layers"):
        steps.train(encoded_study(folder), "toy", running.address)


@pytest.mark.slow
def test_study_ends_as_a_serial_one_when_a_worker_is_killed(folder, running, monkeypatch):
    study = encoded_study(folder)
    expected, put, stored = serial_results(study), CellStore.put, []

    def put_and_kill(store, result):
        put(store, result)
        stored.append((result.method, result.budget, result.seed))
        if len(stored) == 5:
            os.kill(running.workers[0].pid, signal.SIGKILL)

    monkeypatch.setattr(CellStore, "put", put_and_kill)
    assert results_from_workers(study, running.address) == expected
    assert running.workers[0].wait() == -signal.SIGKILL
    assert len(stored) == len(set(stored)) == 18


@pytest.mark.slow
def test_train_stage_of_the_flow_runs_its_cells_on_local_workers(small):
    said = run("marklearn", "study", small, "--workers", "2").stderr
    in_stage = said.partition("[train@toy]")[2].partition("[report]")[0]
    assert "training 8 cells, reusing 0" in in_stage and "2 Dask workers" in in_stage
    assert "Traceback" not in said


def test_workers_start_only_for_work_that_repays_them(folder, monkeypatch):
    started = []
    monkeypatch.setattr(
        distributed, "open_cluster", lambda *options: started.append(options) or 1 / 0
    )
    monkeypatch.setattr(distributed, "cpu_count", lambda: 4)

    def cluster_for(address=None, workers=None, **params):
        set_params(folder, **params)
        started.clear()
        try:
            grid = Grid(Study.open(folder), "toy")
            distributed.train_on_workers(grid, grid.missing(), address, workers)
        except ZeroDivisionError:
            return started[0]
        return None

    set_params(folder, train__methods=["lr"], report__baselines=[], train__seeds=[0])
    study = encoded_study(folder)
    assert cluster_for() is None
    assert cluster_for(workers=8) == (None, 3, False)
    steps.train(study, "toy")
    assert cluster_for(workers=8) is cluster_for("tcp://127.0.0.1:1") is None
    assert cluster_for(train__seeds=list(range(40))) == (None, 4, False)

    tuning = {"train__methods": ["lwr-rc"], "train__finetune": "all", "encode__encoder": "a/model"}
    monkeypatch.setattr(distributed, "_gpus", lambda _: 1)
    assert cluster_for(**tuning) is None
    monkeypatch.setattr(distributed, "_gpus", lambda _: 2)
    assert cluster_for() == (None, 2, True)
    monkeypatch.setattr(distributed, "_gpus", lambda _: 1)
    assert cluster_for(train__cells_per_gpu=3) == (None, 3, True)
    assert cluster_for(train__cells_per_gpu=12) == (None, 4, True)


@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_fine_tuned_cells_train_on_their_workers_gpu(folder, tiny_transformer):
    fine_tune(folder, tiny_transformer, "cuda")
    set_params(folder, train__cells_per_gpu=2)
    results_from_workers(study := encoded_study(folder))
    grid = Grid(study, "toy")
    assert [cell.trace["device"] for cell in grid.results().cells] == ["cuda", "cuda"]
