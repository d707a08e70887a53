"""A real server, and a person at its page."""

import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import psutil
import requests
import uvicorn
from playwright.sync_api import expect
from support import CUES, activated

from marklearn.annotate.advice import Advice
from marklearn.annotate.guard import Guard
from marklearn.annotate.options import Setup
from marklearn.annotate.server import build_app, listen
from marklearn.corpus.readers import read_documents
from marklearn.errors import InputError

expect.set_options(timeout=60_000)
LABELS = ["billing", "technical"]


class Server:
    """`marklearn annotate` in a process of its own, on a loopback port."""

    def __init__(self, pile, *flags, command="annotate"):
        self.command = [sys.executable, "-m", "marklearn", command, pile, "--no-browser"]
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

    def answer(self, assignment, label, **fields):
        identity = self.get("api/project").json()["identity"]
        body = {"key": uuid.uuid4().hex, "identity": identity, "revision": assignment["revision"]}
        body |= {"outcome": "labelled", "labels": [label]}
        return self.post(f"api/assignments/{assignment['number']}", body | fields)

    def wait_for_learner(self, condition):
        deadline = time.monotonic() + 180
        while not condition(state := self.figures()["learner"]):
            assert not state["fault"]
            assert time.monotonic() < deadline, state
            time.sleep(0.1)

    def figures(self):
        return self.get("api/figures?annotator=me").json()

    def stored(self):
        return list(read_documents([self.project]))


class LightServer(Server):
    """The real application in a thread, which starts at once. The test gives the advice."""

    def __init__(self, project, **options):
        self.project, self.port, self.advice = project, 0, Advice()
        self.setup = Setup(project=project, model=project.parent / "m", annotator="me", **options)
        self.http = requests.Session()
        self.http.trust_env = False
        self.start()

    def ask(self, request):
        raise InputError("There is no model yet.")

    def start(self):
        listener = listen("127.0.0.1", self.port, None)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        app = build_app(self.setup, self, Guard(None, self.port))
        self.server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()

    def kill(self):
        self.server.should_exit = True
        self.thread.join()


class Reader:
    """Does on a page what a person would."""

    def __init__(self, page, url):
        self.page, self.faults, self.answered = page, [], 0
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        self.settle()

    def settle(self):
        expect(self.page.locator("main")).to_have_attribute("aria-busy", "false")
        assert self.faults == []

    def press(self, *keys):
        for key in keys:
            if is_answer := key.isdigit() or key in ("a", "s", "Enter"):
                self.glance()
            self.page.keyboard.press(key)
            if is_answer:
                self.answered = time.monotonic()
            if key in ("b", "s"):  # Keys are dropped until the other document is there.
                self.settle()
        self.settle()

    def glance(self):
        """The page takes no answer that comes sooner than this after another."""
        time.sleep(max(0, self.answered + 0.3 - time.monotonic()))

    @property
    def text(self):
        return self.page.locator("#text").text_content()

    @property
    def label(self):
        return next(label for label in LABELS if CUES[label] in self.text)

    @property
    def key(self):
        return str(LABELS.index(self.label) + 1)

    @property
    def highlighted(self):
        return "".join(self.page.locator("#text .marked").all_text_contents())

    def centre(self, word):
        box = self.page.locator("#text").get_by_text(word, exact=True).first.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(self, first, last):
        self.page.mouse.move(*self.centre(first))
        self.page.mouse.down()
        self.page.mouse.move(*self.centre(last), steps=2)
        self.page.mouse.up()

    def click(self, word):
        self.page.mouse.click(*self.centre(word))

    def select_by_keys(self, first):
        """Highlight a word and the next."""
        steps = self.text.split().index(first)
        self.press("Home", *["ArrowRight"] * steps, "Shift+ArrowRight", "Space")
