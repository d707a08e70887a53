import itertools
import os
import shutil
import signal
import socket
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import pytest
from support import free_port, is_listening, run, set_params, start, wait_until

from marklearn import tracking
from marklearn.study import steps
from marklearn.study.results import Results
from marklearn.study.tracking import CURRENT_MEANS, curves_page
from marklearn.study.workspace.folder import Study


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Puts an empty one in a folder. Making each anew would take seconds."""
    tracking.connect(empty := tmp_path_factory.mktemp("mlflow"))
    return lambda folder: shutil.copy(empty / "mlflow.db", folder)


def runs_of(folder):
    client = tracking.connect(folder)
    experiment = client.get_experiment_by_name("marklearn-toy").experiment_id
    return client, {each.info.run_name: each for each in client.search_runs([experiment])}


def test_each_method_and_seed_is_one_run_with_the_budget_as_its_step(folder, run_steps, database):
    database(folder)
    set_params(folder, train__max_steps=5)
    steps.track(run_steps(folder))
    set_params(folder, train__budgets=[4, 10, 20, 30])
    study = run_steps(folder)
    steps.track(study)
    steps.track(study)

    client, runs = runs_of(folder)
    results, logged = Results.read(study.output("train", "toy")), runs["lwr-rc seed 1"]
    assert len(client.search_runs([logged.info.experiment_id])) == len(runs) == 8
    history = client.get_metric_history(logged.info.run_id, "accuracy")
    assert sorted((metric.step, metric.value) for metric in history) == [
        (cell.budget, cell.accuracy)
        for cell in results.cells
        if (cell.method, cell.seed) == ("lwr-rc", 1)
    ]
    params = logged.data.params
    assert params["commit"].startswith(run("git", "rev-parse", "HEAD", cwd=folder).stdout.strip())
    assert (params["data_hash"], params["device"], params["l2"]) == (
        results.data_hash,
        "cpu",
        "0.5",
    )
    assert {each.info.status for each in runs.values()} == {"FINISHED"}


def test_each_method_has_one_parent_run_with_the_mean_of_its_present_seeds(
    small, run_steps, database
):
    database(small)
    steps.track(run_steps(small))
    set_params(small, train__seeds=[0, 1, 2])
    steps.track(study := run_steps(small))

    client, runs = runs_of(small)
    parent, cells = runs["lr"].info, Results.read(study.output("train", "toy")).cells
    shown = client.search_runs([parent.experiment_id], CURRENT_MEANS)
    assert sorted(each.info.run_name for each in shown) == ["lr", "ra-lr"]
    assert {runs[f"lr seed {i}"].data.tags["mlflow.parentRunId"] for i in range(3)} == {
        parent.run_id
    }
    history = client.get_metric_history(parent.run_id, "accuracy")
    assert {each.step: each.value for each in history} == {
        budget: fmean(c.accuracy for c in cells if (c.method, c.budget) == ("lr", budget))
        for budget in (4, 10)
    }


@pytest.mark.slow
def test_first_view_has_the_current_runs_with_scores_report_and_dataset(small, run_steps, database):
    def shown(method):
        set_params(small, train__methods=["lr", method])
        study = run_steps(small)
        steps.track(Study.open(small))
        client, runs = runs_of(small)
        experiment, view = runs["lr"].info.experiment_id, CURRENT_MEANS
        found = client.search_runs([experiment], view, order_by=["metrics.`scores/accuracy_at_4`"])
        assert sorted(each.info.run_name for each in found) == ["lr", method]
        report = client.download_artifacts(found[0].info.run_id, "report.html", str(small.parent))
        assert Path(report).read_bytes() == (study.report / "report.html").read_bytes()
        assert [each.dataset.name for each in found[0].inputs.dataset_inputs] == ["toy"]
        return [each.data.metrics["scores/accuracy_at_4"] for each in found]

    database(small)
    assert shown("ra-lr") != shown("svm")
    shown("ra-lr")


def test_failing_server_only_warns_and_the_next_run_logs(
    small, run_steps, check_logged, database, file_server, monkeypatch, capsys
):
    study = run_steps(small)
    monkeypatch.setattr(tracking, "_SECONDS_TO_ANSWER", 0.2)
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as silent:
        refusing.bind(("127.0.0.1", 0))
        for port in (refusing.getsockname()[1], silent.getsockname()[1]):
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{port}")
            capsys.readouterr()
            steps.track(study)
            (said,) = capsys.readouterr().err.splitlines()
            assert f"the tracking server at 127.0.0.1:{port} does not answer" in said
            assert "secret" not in said
    monkeypatch.setattr(tracking, "_SECONDS_TO_ANSWER", 60)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", file_server.url)
    steps.track(study)
    assert "MLflow did not take the results" in capsys.readouterr().err
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database(small.parent)}")
    monkeypatch.chdir(small.parent)
    steps.track(study)
    check_logged(small)
    assert not (small / "mlflow.db").exists()


def test_runs_left_running_are_completed_or_closed(small, run_steps, database):
    database(small)
    study = run_steps(small)
    steps.track(study)
    client, runs = runs_of(small)
    interrupted, doubled = runs["lr seed 0"], runs["lr seed 1"]
    experiment = doubled.info.experiment_id
    client.update_run(interrupted.info.run_id, "RUNNING")
    client.create_run(experiment, tags=doubled.data.tags)
    client.create_run(experiment, tags={"marklearn.key": "earlier settings"}, run_name="outdated")
    client.create_run(experiment, run_name="someone's own")

    steps.track(study)
    found = client.search_runs([experiment])
    assert sorted((each.info.run_name, each.info.status) for each in found) == sorted(
        [
            *((name, "FINISHED") for name in runs),
            ("outdated", "KILLED"),
            ("someone's own", "RUNNING"),
        ]
    )


def test_damaged_database_is_named_and_kept(small, run_steps, capfd):
    study = run_steps(small)
    (small / "mlflow.db").write_bytes(b"no database" * 100)
    capfd.readouterr()
    steps.track(study)
    (said,) = capfd.readouterr().err.splitlines()
    assert f"{small / 'mlflow.db'} is damaged. Move it away" in said
    assert (small / "mlflow.db").read_bytes() == b"no database" * 100


@pytest.mark.slow
def test_server_that_dies_midway_is_caught_up_on_the_next_run(
    small, run_steps, check_logged, database, monkeypatch, capfd
):
    from mlflow import MlflowClient

    study, port, store = run_steps(small), free_port(), f"sqlite:///{database(small.parent)}"
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--backend-store-uri", store, "--host", "127.0.0.1", "--port", port, "--workers", 1]
    # The next run reaches the store without the server, so the files must not depend on it.
    options += ["--no-serve-artifacts", "--default-artifact-root", small.parent / "artifacts"]
    server = start("mlflow", "server", *options, cwd=small.parent)
    log_batch, calls = MlflowClient.log_batch, itertools.count(1)

    def dying(*arguments):
        # The first parent takes two calls, and its first child one.
        if next(calls) == 4:
            os.killpg(server.pid, signal.SIGKILL)
        return log_batch(*arguments)

    try:
        wait_until(lambda: is_listening(port), server, seconds=600)
        with monkeypatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            patch.setattr(MlflowClient, "log_batch", dying)
            steps.track(study)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    said = capfd.readouterr()
    assert f"the tracking server at 127.0.0.1:{port} does not answer" in said.err
    assert "View run" not in said.out

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    statuses = sorted(each.info.status for each in runs_of(small)[1].values())
    assert statuses == ["FINISHED", "FINISHED", "RUNNING"]
    steps.track(study)
    check_logged(small)


def test_port_in_use_is_named(folder, cli, file_server):
    assert "is in use" in cli("ui", folder, "--port", file_server.server_port, code=2).err


@pytest.mark.slow
def test_ui_rebuilds_the_runs_and_draws_their_curves_in_a_browser(folder, run_steps, page):
    run_steps(folder)
    port = free_port()
    server = start("marklearn", "ui", folder, "--port", port, "--no-browser")
    try:
        wait_until(lambda: is_listening(port), server)
        page.goto(f"http://127.0.0.1:{port}{curves_page(Study.open(folder))}", timeout=120_000)
        page.get_by_text("labels-only", exact=True).first.wait_for(timeout=120_000)
        page.locator(".scatterlayer .js-line").first.wait_for(state="attached", timeout=120_000)
        assert page.locator(".js-plotly-plot").first.bounding_box()["width"] > 300
        assert page.get_by_text("2 matching runs").count()
        assert not page.get_by_text("labels-only seed").count()
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait(60)
    assert not is_listening(port)
