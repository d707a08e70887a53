"""The pipeline under bare DVC."""

import json
import re
import shutil

import pytest
from support import records, run, set_params, write_records

from marklearn.study import steps
from marklearn.study.results import git_commit
from marklearn.study.workspace.dvc_command import dvc
from marklearn.study.workspace.folder import Study
from marklearn.version import LIBRARY


def repro(folder):
    done = run("dvc", "repro", cwd=folder)
    ran = re.findall(r"Running stage '(\w+)", done.stdout)
    assert (ran[0], ran[-1]) == ("fingerprint", "track")
    return ran[1:-1], done


@pytest.mark.slow
def test_only_what_a_change_affects_runs_again(folder):
    stages, first = repro(folder)
    assert stages == ["fetch", "merge", "split", "encode", "train", "report"]
    assert "On toy, at 4 documents" in first.stdout
    assert (folder / "mlflow.db").exists()
    assert repro(folder)[0] == []

    set_params(folder, report__alpha=0.01)
    assert repro(folder)[0] == ["report"]

    set_params(folder, train__seeds=[0, 1, 2, 3])
    stages, added = repro(folder)
    assert stages == ["train", "report"]
    assert "training 6 cells, reusing 18" in added.stderr

    metrics = json.loads(run("dvc", "metrics", "show", "--json", cwd=folder).stdout)
    assert "accuracy_at_20" in metrics[""]["data"]["metrics.json"]["data"]["toy"]["lwr-rc"]
    plot = json.loads(
        run("dvc", "plots", "show", "--show-vega", "outputs/report/accuracy.csv", cwd=folder).stdout
    )
    assert len(plot["data"]["values"]) == 6

    write_records(folder / "data" / "toy.jsonl", records(82))
    assert repro(folder)[0] == ["fetch", "merge", "split", "encode", "train", "report"]


@pytest.mark.slow
def test_failed_stage_gives_one_message_and_stays_unfinished(folder):
    set_params(folder, train__budgets=[10, 500])
    done = run("dvc", "repro", cwd=folder, check=False)
    assert done.returncode != 0
    assert done.stderr.count("asks for 500 documents") == 1
    assert "Traceback" not in done.stderr
    assert not (folder / "outputs" / "split" / "toy").exists()


def commit(folder):
    run("git", "add", ".", cwd=folder)
    run("git", "commit", "--no-gpg-sign", "-m", "Record a run", cwd=folder)


@pytest.fixture
def committed(small, record):
    record(small)
    for key, value in {"user.name": "Someone", "user.email": "someone@localhost"}.items():
        run("git", "config", key, value, cwd=small)
    commit(small)
    return small


def test_clone_is_restored_without_training_and_trains_only_a_new_seed(
    committed, run_pipeline, check_logged, tmp_path, capfd
):
    clone, results = tmp_path / "clone", "outputs/train/toy/results.json"
    with (committed / ".dvc" / "config").open("a") as config:
        config.write(f"    remote = shelf\n['remote \"shelf\"']\n    url = {tmp_path / 'shelf'}\n")
    commit(committed)
    dvc(committed, "push")
    run("git", "clone", committed, clone)
    expected = (committed / results).read_bytes()
    shutil.rmtree(committed)
    dvc(clone, "pull")

    capfd.readouterr()
    run_pipeline(clone)
    assert capfd.readouterr().err.count("up to date") == 6
    assert (clone / results).read_bytes() == expected
    steps.track(Study.open(clone))
    check_logged(clone)

    set_params(clone, train__seeds=[0, 1, 2])
    shutil.rmtree(clone / "outputs" / "train")
    steps.train(Study.open(clone), "toy")
    assert "training 4 cells, reusing 8" in capfd.readouterr().err


@pytest.mark.slow
def test_experiments_share_cells_and_their_metrics_and_plots_compare(committed, check_logged):
    done = run("dvc", "exp", "run", "--temp", "-S", "train.budgets=[4,10,20]", cwd=committed)
    assert "training 4 cells, reusing 8" in done.stderr + done.stdout
    assert run("git", "status", "--short", cwd=committed).stdout == ""
    assert (committed / "mlflow.db").exists()

    done = run("dvc", "exp", "run", "-S", "train.budgets=[4,10,20,30]", cwd=committed)
    assert "training 4 cells, reusing 12" in done.stderr + done.stdout
    check_logged(committed)
    changes = json.loads(run("dvc", "metrics", "diff", "--json", cwd=committed).stdout)
    added = changes["metrics.json"]["toy.lr.accuracy_at_30"]
    assert "accuracy_at_30" in run("git", "diff", "HEAD", "metrics.json", cwd=committed).stdout
    assert added["old"] is None
    assert added["new"] > 0.5
    run("dvc", "plots", "show", cwd=committed)
    assert '"budget": "30"' in (committed / "dvc_plots" / "index.html").read_text()


@pytest.mark.slow
def test_change_to_the_installed_library_runs_what_depends_on_it(
    small, record, tmp_path, monkeypatch
):
    set_params(small, train__methods=["ra-lr", "lr", "auto"])
    record(small)
    library = shutil.copytree(LIBRARY, tmp_path / "site" / "marklearn")
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    assert repro(small)[0] == []
    with (library / "learners" / "auto" / "blend.py").open("a") as source:
        source.write("CHANGED = 1\n")
    stages, done = repro(small)
    assert stages == ["train", "report"]
    assert "training 4 cells, reusing 8" in done.stderr


def test_commit_is_dirty_after_an_edit_but_not_after_a_run(committed):
    head = run("git", "rev-parse", "HEAD", cwd=committed).stdout.strip()
    (committed / "dvc.lock").write_text("")
    (committed / "metrics.json").write_text("{}")
    assert git_commit(committed) == head
    set_params(committed, report__alpha=0.01)
    assert git_commit(committed) == f"{head}-dirty"
