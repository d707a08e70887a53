"""A full disk, and what a kill leaves: one clear message, and nothing lost."""

import errno
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from support import activated, run, set_params, wait_until

from marklearn.errors import MarklearnError, system_errors_explained
from marklearn.study import pipeline, steps
from marklearn.study.fingerprints import write_fingerprints
from marklearn.study.workspace.folder import Study

PAGE = 4096
FULL = "No space left on device|disk is full"


def outputs(folder):
    files = (path for path in (folder / "outputs").rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_record_that_a_kill_cut_short_and_an_edited_output_are_made_again(
    small, record, run_pipeline, capfd
):
    record(small)
    before, lock = outputs(small), (small / "dvc.lock").read_text()
    (small / "dvc.lock").write_text(lock[: lock.index("hash: md5") + 2])
    (small / "outputs/train/toy/results.json").write_text("{}")
    shutil.copytree(small / "outputs/train/toy", small / "outputs/train/.toy.0123abcd.partial")

    capfd.readouterr()
    run_pipeline(small)
    said = capfd.readouterr().err
    assert "dvc.lock: it was cut short" in said and "training" not in said
    assert outputs(small) == before


def test_fault_that_dvc_finds_is_one_message(small):
    (small / "dvc.lock").write_text(conflict := "schema: '2.0'\n<<<<<<< HEAD\nstages:\n")
    with pytest.raises(MarklearnError, match=r"DVC reports: .*dvc\.lock"):
        pipeline.stages(small)
    assert (small / "dvc.lock").read_text() == conflict


def test_children_end_with_a_killed_driver_and_other_processes_do_not():
    script = (
        "from marklearn.runtime.children import end_children_with_this_process as watch\n"
        "import os; watch(); os.system('sleep 600 & echo $!'); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(["cat"], **pipes) as other,
        subprocess.Popen([sys.executable, "-c", script], **pipes) as driver,
    ):
        sleeper = psutil.Process(int(driver.stdout.readline()))
        driver.kill()
        with suppress(psutil.NoSuchProcess):
            wait_until(lambda: sleeper.status() == psutil.STATUS_ZOMBIE, other)
        assert other.poll() is None


def test_output_that_finds_no_room_is_named_and_leaves_no_part(small):
    done = run("sh", "-c", "ulimit -f 4; marklearn stage fetch toy", cwd=small, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "outputs/fetch/toy: File too large" in done.stderr
    assert not list(small.glob("outputs/fetch/*"))


@pytest.fixture
def on_small_disk(small, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if run("mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk, check=False).returncode:
        pytest.skip("this account may not mount a tmpfs")
    try:
        yield shutil.copytree(small, disk / "study")
    finally:
        run("umount", "--lazy", disk)


@contextmanager
def full(folder, pages_left=0):
    ballast = folder.parent / "ballast"
    with ballast.open("wb", buffering=0) as file:
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            while True:
                file.write(bytes(2**20))
        file.truncate(file.tell() - pages_left * PAGE)
    try:
        yield
    finally:
        ballast.unlink()


@pytest.mark.slow
def test_disk_may_fill_at_any_write_of_a_stage_and_of_dvc(on_small_disk, record, run_pipeline):
    folder, messages, cut_copies = on_small_disk, [], []
    record(folder)
    before, data = outputs(folder), folder / "data" / "toy.jsonl"
    original = data.read_text()
    for pages_left in range(0, 100, 2):
        # DVC would make room by deleting it.
        shutil.rmtree(folder / "outputs" / "fetch" / "toy", ignore_errors=True)
        data.write_text(original.replace('{"id"', f'{{"pad": "{"x" * (200 + pages_left)}", "id"'))
        write_fingerprints(Study.open(folder))
        try:
            with full(folder, pages_left), system_errors_explained(), pipeline.exclusive(folder):
                pipeline.run_stage(folder, "fetch@toy")
        except MarklearnError as error:
            messages.append(str(error))
            cut_copies += folder.glob(".dvc/cache/files/**/.*.tmp")
        else:
            break
    else:
        pytest.fail("the stage never found room")
    assert all(re.search(FULL, each) for each in messages), messages
    assert any("outputs/fetch/toy" in each for each in messages), messages
    assert cut_copies, "the disk never filled while DVC was caching the output"
    data.write_text(original)
    run_pipeline(folder)
    assert outputs(folder) == before


@pytest.mark.slow
def test_full_disk_loses_no_vectors_cells_or_runs(on_small_disk, run_steps, check_logged, capsys):
    folder = on_small_disk
    study = run_steps(folder)
    before = outputs(folder)
    with full(folder), pytest.raises(MarklearnError, match=FULL), system_errors_explained():
        steps.encode(study, "toy")
    # First while its database is made, and then while it takes more runs.
    for seeds in ([0, 1], list(range(6))):
        set_params(folder, train__seeds=seeds)
        study = Study.open(folder)
        if len(seeds) > 2:
            no_room = pytest.raises(MarklearnError, match=r"cells.*No space left")
            with full(folder, 3), no_room, system_errors_explained():
                steps.train(study, "toy")
            assert outputs(folder) == before
            steps.train(study, "toy")
            assert "training 13 cells, reusing 11" in capsys.readouterr().err
        with full(folder, 5):
            steps.track(study)
        assert "did not take the results: the disk is full" in capsys.readouterr().err
        steps.track(study)
        check_logged(folder)


@pytest.mark.slow
def test_study_says_that_its_disk_is_full_at_the_start_or_midway(
    on_small_disk, check_logged, tmp_path
):
    folder = on_small_disk
    with full(folder):
        done = run("marklearn", "study", folder, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "the disk is full" in done.stderr

    command = ["marklearn", "study", str(folder)]
    log = tmp_path / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=activated(), stderr=output) as study,
    ):
        wait_until((folder / "outputs" / "split" / "toy").exists, study, seconds=900)
        with full(folder):
            assert study.wait(600) == 1
    assert "Traceback" not in log.read_text()
    assert re.search(FULL, log.read_text().splitlines()[-1])
    run(*command)
    check_logged(folder)
