import os
import shutil

import pytest
from annotating import LABELS, LightServer, Server
from playwright.sync_api import sync_playwright
from support import records, write_records

from marklearn.annotate.importing import open_project
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.readers import ReadOptions


@pytest.fixture
def pile(tmp_path):
    """Writes the given texts or records, or so many unlabelled ones of the made-up corpus."""

    def write(texts=12, name="pile.jsonl"):
        if isinstance(texts, int):
            texts = [record["text"] for record in records(texts)]
        return write_records(
            tmp_path / name, [{"text": it} if isinstance(it, str) else it for it in texts]
        )

    return write


@pytest.fixture
def serve():
    started = []

    def start(pile, *flags, command="annotate"):
        labels = ["--labels", ",".join(LABELS)] if command == "annotate" else []
        started.append(Server(pile, *labels, *flags, command=command))
        return started[-1]

    yield start
    for server in started:
        server.kill()


@pytest.fixture
def light(pile):
    """Serves documents without a learner."""
    started = []

    def start(texts=12, labels=LABELS, is_shared=False, **overrides):
        project = open_project(pile(texts), ProjectOverrides(labels, **overrides), ReadOptions())
        goal = overrides.get("goal", "annotate")
        started.append(LightServer(project, is_shared=is_shared, goal=goal))
        return started[-1]

    yield start
    for server in started:
        server.kill()


@pytest.fixture(scope="module")
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A new visitor's page, in a browser that the module's tests share."""
    yield chromium.new_context().new_page()
    for context in chromium.contexts:
        context.close()
