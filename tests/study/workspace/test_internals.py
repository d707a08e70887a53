"""A full disk, damaged files and what a kill leaves: one clear message, and nothing lost."""

import errno
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import psutil
import pytest
from support import activated, run, set_params, wait_until

from marklearn.errors import MarklearnError, system_errors_explained
from marklearn.files import file_digest
from marklearn.study import pipeline, steps
from marklearn.study.workspace import internals
from marklearn.study.workspace.folder import Study

PAGE = 4096
FULL = "No space left on device|disk is full"


def outputs(folder):
    files = (path for path in (folder / "outputs").rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def cached(folder, path):
    name = file_digest(path, "md5")
    return folder / ".dvc" / "cache" / "files" / "md5" / name[:2] / name[2:]


def spoil(path):
    """As a failing disk would: its size, times and permissions stay."""
    before = path.stat()
    path.chmod(0o644)
    path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_files_of_dvc_that_a_kill_cut_short_are_mended(small, record, run_pipeline, capfd):
    record(small)
    before, lock = outputs(small), (small / "dvc.lock").read_text()
    (small / "dvc.lock").write_text(lock[: lock.index("hash: md5") + 2])
    (small / ".dvc/tmp/rwlock").write_text('{"read": {"')
    first, second, *_ = sorted(small.glob(".dvc/cache/runs/*/*/*"), key=os.path.getmtime)
    first.unlink()
    second.with_name(".draft.tmp").write_text("cmd: python")
    draft = small / "outputs/train/.toy.0123abcd.partial"
    shutil.copytree(small / "outputs/train/toy", draft)

    run_pipeline(small)
    assert "dvc.lock: it is damaged" in capfd.readouterr().err
    assert outputs(small) == before
    assert (small / "dvc.lock").read_text() == lock


def test_only_claims_of_living_processes_and_conflicts_of_git_are_left_alone(small):
    study, claims = Study.open(small), small / ".dvc/tmp/rwlock"
    claims.parent.mkdir(exist_ok=True)
    (small / "dvc.lock").write_text(conflict := "schema: '2.0'\n<<<<<<< HEAD\nstages:\n")

    def survives(pid, age=0):
        claims.write_text(json.dumps({"write": {"outputs": {"pid": pid, "cmd": "dvc repro"}}}))
        os.utime(claims, (time.time() - age,) * 2)
        internals.recover(study)
        return claims.exists()

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        assert survives(owner.pid)
        # It has only inherited the number.
        assert not survives(owner.pid, age=3600)
        owner.kill()
        os.waitid(os.P_PID, owner.pid, os.WEXITED | os.WNOWAIT)
        assert not survives(owner.pid)
    assert (small / "dvc.lock").read_text() == conflict


@pytest.mark.slow
def test_lock_file_may_be_cut_anywhere(small, record, run_pipeline):
    record(small)
    before, lock = outputs(small), (small / "dvc.lock").read_bytes()
    last_lines = [
        lock.rindex(key) for key in (b"    outs:", b"      hash:", b"      md5:", b".dir")
    ]
    for kept in (0, len(lock) // 2, *last_lines, lock.rindex(b"      size:")):
        (small / ".marklearn" / "dvc.lock.whole").unlink(missing_ok=True)
        (small / "dvc.lock").write_bytes(lock[:kept])
        run_pipeline(small)
        assert outputs(small) == before
    assert "up to date" in run("dvc", "status", cwd=small).stdout


def test_edited_output_and_damaged_copy_in_dvc_are_replaced(small, record, run_pipeline, capfd):
    study = record(small)
    before, merged = outputs(small), study.output("merge", "toy") / "documents.jsonl"
    copy = cached(small, merged)
    spoil(copy)
    # DVC alone would now restore the damaged copy.
    merged.unlink()
    (study.output("train", "toy") / "results.json").write_text("{}")

    run_pipeline(small)
    said = capfd.readouterr().err
    assert f"{copy}: DVC's copy of outputs/" in said
    assert "outputs/train/toy: it is not what dvc.lock records" in said
    assert outputs(small) == before
    assert copy.read_bytes() == merged.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("damaged", ["file", "listing"])
def test_damaged_copy_of_an_earlier_run_is_not_restored(small, record, run_pipeline, damaged):
    study = record(small)
    before, page = outputs(small), cached(small, study.report / "report.html")
    listings = [each for each in small.glob(".dvc/cache/**/*.dir") if page.name in each.read_text()]
    set_params(small, report__alpha=0.01)
    run_pipeline(small)
    spoil(page if damaged == "file" else listings[0])
    set_params(small, report__alpha=0.05)
    run_pipeline(small)
    assert outputs(small) == before


def test_prefect_database_is_set_aside_only_if_unfinished_or_damaged(tmp_path, capsys):
    for name, script in {
        "unfinished": "CREATE TABLE flow (name)",
        "used": "CREATE TABLE flow (name); INSERT INTO flow VALUES ('study')",
        "damaged": "CREATE TABLE flow (name); INSERT INTO flow VALUES ('study')",
    }.items():
        (home := tmp_path / name).mkdir()
        with closing(sqlite3.connect(home / "prefect.db")) as database:
            database.executescript(script)
        if name == "damaged":
            os.truncate(home / "prefect.db", PAGE + 10)
        internals.prepare_prefect(home)
        assert (home / "prefect.db").exists() == (name == "used")
        assert ("set aside" in capsys.readouterr().err) == (name != "used")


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
    done = run("sh", "-c", "ulimit -f 4; python stages/fetch.py toy", cwd=small, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "outputs/fetch/toy: File too large" in done.stderr
    assert not list(small.glob("outputs/fetch/*"))


@pytest.fixture
def on_small_disk(small, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if run("mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk, check=False).returncode:
        pytest.skip("this account may not mount a tmpfs")
    try:
        yield shutil.copytree(small, disk / "study", symlinks=True)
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
    assert "fetch@toy" not in json.loads(run("dvc", "status", "--json", cwd=folder).stdout)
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
            steps.track(study, "toy")
        assert "did not take the results: the disk is full" in capsys.readouterr().err
        steps.track(study, "toy")
        check_logged(folder)


@pytest.mark.slow
def test_study_says_that_its_disk_is_full_at_the_start_or_midway(
    on_small_disk, check_logged, tmp_path
):
    folder = on_small_disk
    with full(folder):
        done = run("marklearn", "study", folder, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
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


def test_unknown_releases_are_named_and_their_files_left_alone(small, monkeypatch, capfd):
    assert internals.is_known("dvc") and internals.is_known("prefect")
    damaged = [small / "dvc.lock", small / ".dvc/tmp/rwlock", small / "home/prefect.db"]
    for path in damaged:
        path.parent.mkdir(exist_ok=True)
        path.write_text('{"cut sho')
    monkeypatch.setattr(internals, "version", lambda tool: "99.0.1")
    monkeypatch.setattr(internals, "is_known", internals.is_known.__wrapped__)

    internals.recover(Study.open(small))
    internals.prepare_prefect(small / "home")
    assert [path.read_text() for path in damaged] == ['{"cut sho'] * 3
    said = capfd.readouterr().err
    assert "dvc 99.0.1" in said and "prefect 99.0.1" in said
