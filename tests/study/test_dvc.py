"""The pipeline under bare DVC."""

import json
import os
import re
import shutil
import signal

import pytest
from support import records, run, set_params, start, wait_until, write_records

from marklearn.study.provenance import LIBRARY


def repro(folder):
    done = run("dvc", "repro", cwd=folder)
    return re.findall(r"Running stage '(\w+)", done.stdout), done


def stale(folder):
    return {
        name.partition("@")[0]
        for name in json.loads(run("dvc", "status", "--json", cwd=folder).stdout)
    }


def test_only_what_a_change_affects_runs_again(folder):
    stages, first = repro(folder)
    assert stages == ["fetch", "merge", "split", "encode", "train", "report"]
    assert "one highlighted document was worth" in first.stdout
    assert (folder / "mlflow.db").exists()
    assert repro(folder)[0] == []

    set_params(folder, report__alpha=0.01)
    assert repro(folder)[0] == ["report"]

    set_params(folder, train__seeds=[0, 1, 2, 3])
    stages, added = repro(folder)
    assert stages == ["train", "report"]
    assert "training 6 cells, reusing 18" in added.stderr

    metrics = json.loads(run("dvc", "metrics", "show", "--json", cwd=folder).stdout)
    assert (
        "accuracy_at_20"
        in metrics[""]["data"]["outputs/report/metrics.json"]["data"]["toy"]["lwr-rc"]
    )
    plot = json.loads(
        run("dvc", "plots", "show", "--show-vega", "outputs/report/accuracy.csv", cwd=folder).stdout
    )
    assert len(plot["data"]["values"]) == 6

    # The same code elsewhere changes nothing, and other code does.
    (folder / "marklearn").unlink()
    (folder / "marklearn").symlink_to(shutil.copytree(LIBRARY, folder.parent / "library"))
    assert stale(folder) == set()
    with (folder / "marklearn" / "learners" / "losses.py").open("a") as source:
        source.write("# changed\n")
    assert stale(folder) == {"train"}
    write_records(folder / "data" / "toy.jsonl", records(82))
    assert stale(folder) == {"fetch", "train"}


def test_failed_stage_gives_one_message_and_stays_unfinished(folder):
    set_params(folder, train__budgets=[10, 500])
    done = run("dvc", "repro", cwd=folder, check=False)
    assert done.returncode != 0
    assert done.stderr.count("asks for 500 documents") == 1
    assert "Traceback" not in done.stderr
    assert not (folder / "outputs" / "split" / "toy").exists()


@pytest.mark.slow
def test_killed_study_resumes_to_the_same_results(folder, run_steps):
    set_params(folder, train__seeds=list(range(12)))
    undisturbed = run_steps(shutil.copytree(folder, folder.with_name("twin"), symlinks=True))
    process = start("dvc", "repro", cwd=folder)
    wait_until(lambda: len(list(folder.glob(".marklearn/cells/*/*.json"))) >= 5, process)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    finished = len(list(folder.glob(".marklearn/cells/*/*.json")))
    assert not (folder / "outputs" / "train" / "toy").exists()

    assert f"training {72 - finished} cells, reusing {finished}" in repro(folder)[1].stderr
    results = "outputs/train/toy/results.json"
    assert (folder / results).read_bytes() == (undisturbed.root / results).read_bytes()
