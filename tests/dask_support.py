"""A real Dask scheduler with worker processes, each in a working folder of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from support import REPOSITORY, wait_until

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@dataclass
class Running:
    folder: Path
    stack: ExitStack
    address: str = ""
    process: subprocess.Popen | None = None
    workers: list[subprocess.Popen] = field(default_factory=list)

    def start(self, name, *arguments, library=REPOSITORY):
        home = self.folder / name
        home.mkdir(parents=True)
        own = {
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
            "HF_HUB_OFFLINE": "1",
            "MARKLEARN_CACHE": str(home / "cache"),
            "PYTHONPATH": os.pathsep.join(map(str, [library, REPOSITORY / "tests"])),
        }
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *_LOOPBACK],
            cwd=home,
            env=os.environ | own,
            stderr=self.stack.enter_context((self.folder / f"{name}.log").open("w")),
        )
        self.stack.callback(_end, process)
        return process

    def add_workers(self, count, library=REPOSITORY):
        names = [f"worker-{len(self.workers) + number}" for number in range(count)]
        options = ("--nthreads", "1", "--no-nanny", "--memory-limit", "0")
        for name in names:
            self.workers.append(self.start(name, "worker", self.address, *options, library=library))
        for name in names:
            log = self.folder / f"{name}.log"
            wait_until(lambda log=log: "Registered to" in log.read_text(), self.workers[-1])


def _end(process):
    with suppress(ProcessLookupError):
        process.send_signal(signal.SIGKILL)
    process.wait()


@contextmanager
def scheduler(folder, workers=2):
    with ExitStack() as stack:
        running, card = Running(Path(folder), stack), Path(folder) / "scheduler.json"
        options = ("--port", "0", "--scheduler-file", str(card))
        running.process = running.start("scheduler", "scheduler", *options)
        wait_until(lambda: card.exists() and card.read_text().endswith("}"), running.process)
        running.address = json.loads(card.read_text())["address"]
        running.add_workers(workers)
        yield running
