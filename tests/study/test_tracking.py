import signal

import pytest
from support import free_port, is_listening, run, set_params, start, wait_until

from marklearn import mlflow_store
from marklearn.study import steps
from marklearn.study.folder import Study
from marklearn.study.results import Results
from marklearn.study.tracking import curves_page


def runs_of(folder):
    client = mlflow_store.connect(folder)
    experiment = client.get_experiment_by_name("marklearn-toy").experiment_id
    return client, {each.info.run_name: each for each in client.search_runs([experiment])}


def test_each_method_and_seed_is_one_run_with_the_budget_as_its_step(folder, run_steps):
    steps.track(run_steps(folder), "toy")
    set_params(folder, train__budgets=[4, 10, 20, 30])
    study = run_steps(folder)
    steps.track(study, "toy")
    steps.track(study, "toy")

    client, runs = runs_of(folder)
    results, logged = Results.read(study.output("train", "toy")), runs["lwr-rc seed 1"]
    assert len(client.search_runs([logged.info.experiment_id])) == len(runs) == 6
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


def test_failing_server_only_warns_and_the_next_run_logs(
    folder, run_steps, file_server, monkeypatch, capsys
):
    study = run_steps(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", file_server.url)
    steps.track(study, "toy")
    assert "MLflow did not take the results" in capsys.readouterr().err
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder.parent / 'team.db'}")
    monkeypatch.chdir(folder.parent)
    steps.track(study, "toy")
    assert len(runs_of(folder)[1]) == 6
    assert not (folder / "mlflow.db").exists()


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
        page.get_by_text("labels-only seed 2").first.wait_for(timeout=120_000)
        page.locator(".scatterlayer .js-line").first.wait_for(state="attached", timeout=120_000)
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait(60)
    assert not is_listening(port)
