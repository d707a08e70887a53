import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest
import requests
from support import activated, records, write_records

from marklearn.corpus.readers import read_documents


class Server:
    """`marklearn annotate` in a process of its own, on a loopback port."""

    def __init__(self, pile, *flags):
        self.command = [sys.executable, "-m", "marklearn", "annotate", pile, "--no-browser"]
        self.command += ["--encoder", "tfidf", *flags]
        self.project, self.port = Path(pile).with_suffix(".marklearn"), 0
        self.http = requests.Session()
        self.http.trust_env = False
        self.start()

    def start(self):
        command = [*map(str, self.command), "--port", str(self.port)]
        self.process = subprocess.Popen(command, env=activated(), stdout=subprocess.PIPE, text=True)
        with self.process.stdout as output:
            self.printed = output.readline().strip()
        assert self.printed, "the server did not start"
        self.url = self.printed.partition("?")[0]
        self.port = int(self.url.strip("/").rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def learner(self):
        children = psutil.Process(self.process.pid).children()
        return next(each for each in children if "--multiprocessing-fork" in each.cmdline())

    def get(self, path, **options):
        return self.http.get(self.url + path, timeout=120, **options)

    def post(self, path, body, **options):
        return self.http.post(self.url + path, json=body, timeout=120, **options)

    def next(self, annotator="me", suggesting=False):
        return self.post("api/next", {"annotator": annotator, "suggesting": suggesting}).json()

    def answer(self, turn, label, **fields):
        identity = self.get("api/project").json()["identity"]
        body = {"key": uuid.uuid4().hex, "identity": identity, "revision": turn["revision"]}
        body |= {"outcome": "labelled", "labels": [label]}
        return self.post(f"api/turns/{turn['number']}", body | fields)

    def wait_for_learner(self, condition):
        deadline = time.monotonic() + 180
        while not condition(state := self.get("api/figures?annotator=me").json()["learner"]):
            assert not state["fault"]
            assert time.monotonic() < deadline, state
            time.sleep(0.1)

    def stored(self):
        return list(read_documents([self.project]))


@pytest.fixture
def pile(tmp_path):
    """Writes unlabelled documents: the given texts, or so many of the made-up corpus."""

    def write(texts=12, name="pile.jsonl"):
        if isinstance(texts, int):
            texts = [record["text"] for record in records(texts)]
        return write_records(tmp_path / name, [{"text": text} for text in texts])

    return write


@pytest.fixture
def serve():
    started = []

    def start(pile, *flags):
        started.append(Server(pile, "--labels", "billing,technical", *flags))
        return started[-1]

    yield start
    for server in started:
        server.kill()
