"""Workers in processes of their own."""

import os
import shutil
import signal
import sys
import time
from operator import attrgetter

import psutil
import pytest
import torch
from dask_support import scheduler
from dask_work import die_once, fail, logged, noted_load, on_gpu, where
from support import REPOSITORY, free_port, run, start, wait_until

from marklearn.errors import InputError, MarklearnError
from marklearn.runtime.cluster import ShippedPath, check_options, open_cluster, shipped_path


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with scheduler(tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("marklearn.runtime.cluster.driver._CONNECT_SECONDS", 2)
    monkeypatch.setattr("marklearn.runtime.cluster.dispatch._SECONDS_WITHOUT_WORKERS", 1)


def lines(path):
    return path.read_text().splitlines()


@pytest.mark.parametrize(
    ("address", "workers", "message"),
    [
        ("tcp://127.0.0.1:8786", 2, "its own workers"),
        (None, 0, "1 or more"),
        ("", None, "tcp://HOST:PORT"),
        ("scheduler", None, "tcp://HOST:PORT"),
        ("http://127.0.0.1:8787", None, "tcp://HOST:PORT"),
        ("127.0.0.1:99999", None, "tcp://HOST:PORT"),
    ],
)
def test_options_that_name_no_cluster_are_refused(address, workers, message):
    with pytest.raises(InputError, match=message):
        check_options(address, workers)


def test_carried_folder_outlives_its_origin_unless_it_is_too_large(tmp_path, monkeypatch):
    origin = tmp_path / "model"
    for name in ("a.json", "encoder/b.txt", ".git/history"):
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        (origin / name).write_text(name)
    copy = ShippedPath.packed(origin)
    monkeypatch.setattr(shipped_path, "_MAX_BYTES", 10)
    assert ShippedPath.packed(origin).path == origin
    shutil.rmtree(origin)
    path = copy.path
    found = {each.read_text() for each in path.rglob("*") if each.is_file()}
    assert (path.name, found) == ("model", {"a.json", "encoder/b.txt"})
    del copy
    assert not path.exists()


def test_results_come_in_order_from_both_workers_which_each_load_once(running, tmp_path):
    read = []
    items = (read.append(number) or number for number in range(30))
    with (
        open_cluster(running.address) as cluster,
        cluster.sharing(noted_load, tmp_path / "loads") as workers,
    ):
        results = workers.map(where, items)
        first = next(results)
        assert len(read) < 20
        found = [first, *results]
    assert [each["item"] for each in found] == list(range(30))
    assert {each["folder"] for each in found} == {"worker-0", "worker-1"}
    assert sorted(lines(tmp_path / "loads")) == sorted(str(each.pid) for each in running.workers)


@pytest.mark.slow
def test_carried_file_lasts_as_long_as_it_is_shared(running, tmp_path):
    (origin := tmp_path / "words.txt").write_text("carried")
    with open_cluster(running.address) as cluster:
        with cluster.sharing(attrgetter("path"), cluster.carry(origin)) as workers:
            origin.unlink()
            ((copy, text),) = workers.map(lambda path, _: (path, path.read_text()), [0])
        assert (text, copy.exists()) == ("carried", False)


@pytest.mark.slow
def test_failures_arrive_as_one_message(running):
    with open_cluster(running.address) as cluster, cluster.sharing(int) as workers:
        with pytest.raises(InputError, match=r"^a bad row\.$"):
            list(workers.map(fail, [InputError("a bad row.")]))
        with pytest.raises(MarklearnError, match=r"^part 1 failed .* \(ValueError: one two\)"):
            list(workers.map(fail, [ValueError("one\ntwo")], lambda _: "part 1"))


@pytest.mark.slow
def test_next_driver_clears_what_a_killed_one_left_in_the_cluster(running):
    from distributed import Client

    script = (
        "import os, sys\nfrom marklearn.runtime.cluster import open_cluster\n"
        "with open_cluster(sys.argv[1]) as cluster, cluster.sharing(int):\n"
        "    os.kill(os.getpid(), 9)"
    )
    run(sys.executable, "-c", script, running.address, check=False)
    with Client(running.address, set_as_default=False) as client:

        def held():
            plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
            return [name for own in plugins.values() for name in own if "marklearn" in name]

        assert len(held()) == 2
        with open_cluster(running.address) as cluster, cluster.sharing(int):
            pass
        assert not held()


@pytest.mark.slow
def test_killed_worker_costs_only_the_item_that_it_was_running(tmp_path):
    log = tmp_path / "begun"
    with (
        scheduler(tmp_path) as running,
        open_cluster(running.address) as cluster,
        cluster.sharing(type(log), log) as workers,
    ):
        assert list(workers.map(die_once, range(12))) == list(range(12))
        assert {each.poll() for each in running.workers} == {None, -signal.SIGKILL}
        assert sorted(map(int, lines(log))) == sorted([*range(12), 7])

        results = workers.map(logged, range(100))
        next(results)
        running.process.kill()
        with pytest.raises(MarklearnError, match="scheduler was lost"):
            list(results)


@pytest.mark.slow
def test_missing_scheduler_missing_workers_and_other_code_each_get_a_message(tmp_path, impatient):
    def failure(address):
        with (
            pytest.raises(MarklearnError) as caught,
            open_cluster(address) as cluster,
            cluster.sharing(int),
        ):
            pass
        return str(caught.value)

    assert "no Dask scheduler answers there" in failure(f"tcp://127.0.0.1:{free_port()}")
    other = tmp_path / "other" / "marklearn"
    losses = shutil.copytree(REPOSITORY / "marklearn", other) / "learners" / "lwr_rc" / "losses.py"
    original = losses.read_text()
    losses.write_text(f"{original}\nMARGIN = 2\n")
    with scheduler(tmp_path, workers=0) as running:
        assert "has no workers" in failure(running.address)
        running.add_workers(1, library=other.parent)
        assert "runs marklearn" in failure(running.address)
        # It may have the old code in memory.
        losses.write_text(original)
        assert "restart the workers" in failure(running.address)


@pytest.mark.slow
def test_local_workers_keep_to_loopback_have_a_gpu_each_and_are_restarted(tmp_path, monkeypatch):
    monkeypatch.setattr("marklearn.runtime.cluster.driver.visible_gpus", lambda: ["3", "5"])
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    before, others = dict(os.environ), set(psutil.Process().children(recursive=True))
    with open_cluster(gpus=True) as cluster, cluster.sharing(type(tmp_path), tmp_path / "log") as w:
        found = list(w.map(where, range(8)))
        assert {each["gpu"] for each in found} == {"3", "5"}
        assert {(each["threads"], each["spills"]) for each in found} == {(1, False)}
        ours = {psutil.Process(), *psutil.Process().children(recursive=True)} - others
        connections = [each for process in ours for each in process.net_connections()]
        assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == {"127.0.0.1"}

        assert list(w.map(die_once, range(9))) == list(range(9))
        with pytest.raises(MarklearnError, match="4 workers died while they ran it"):
            list(w.map(fail, [None]))
    assert dict(os.environ) == before


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill -9", "Ctrl-C"])
def test_local_workers_end_quietly_with_an_unguarded_script(tmp_path, capfd, ending):
    script = tmp_path / "script.py"
    script.write_text("""
import signal, sys, time
from marklearn.runtime.cluster import open_cluster
from marklearn.errors import exit_on_failure

# A test run in a shell's background hands down an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
with exit_on_failure(), open_cluster(workers=1) as cluster, cluster.sharing(int) as workers:
    for _ in workers.map(lambda _, seconds: time.sleep(seconds), [0, 600]):
        open(sys.argv[1], "w")
""")
    driver = start(sys.executable, script, tmp_path / "ready")
    try:
        wait_until((tmp_path / "ready").exists, driver)
        children = psutil.Process(driver.pid).children(recursive=True)
        if ending == "Ctrl-C":
            os.killpg(driver.pid, signal.SIGINT)
            assert driver.wait(120) == 130
    finally:
        driver.kill()
        driver.wait()
    assert children
    deadline = time.monotonic() + 60
    while alive := [each for each in children if _is_alive(each)]:
        assert time.monotonic() < deadline, alive
        time.sleep(0.1)
    assert "Traceback" not in capfd.readouterr().err


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_each_worker_has_one_gpu_of_its_own():
    with open_cluster(gpus=True) as cluster, cluster.sharing(int) as workers:
        found = set(workers.map(on_gpu, range(4 * cluster.size)))
    assert cluster.size == len(found) == torch.cuda.device_count()
    assert {(count, total) for _, count, total in found} == {(1, 6)}
