"""The manual's `sh` and `python` blocks run, page by page, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest
from language_models import knowing, stand_in
from support import REPOSITORY, free_port, is_listening, run, start, wait_until
from typer.main import get_command

from marklearn.cli import app
from marklearn.encoders import DEFAULT_ENCODER
from marklearn.encoders.hub import resolve_revision
from marklearn.errors import NetworkError

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted((REPOSITORY / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def case(page):
    is_slow = any(re.search(r"marklearn study|&$", code, re.MULTILINE) for _, code in blocks(page))
    return pytest.param(page, marks=[pytest.mark.slow] * is_slow, id=page.stem)


@pytest.fixture(scope="module")
def default_encoder():
    try:
        resolve_revision(DEFAULT_ENCODER, None)
    except NetworkError:
        pytest.skip("the default encoder cannot be downloaded")


@pytest.fixture
def language_model(examples):
    """The address of a stand-in that knows the sentences of the support tickets."""
    with stand_in() as server:
        server.answer = knowing(examples / "support" / "checked.csv")
        yield server.url


@pytest.mark.parametrize("page", [case(page) for page in PAGES if blocks(page)])
@pytest.mark.usefixtures("default_encoder")
def test_commands_run(page, cli, examples, language_model, request):
    for place in ("examples", "docs/examples"):
        shutil.copytree(examples, place)
    names, port = {}, str(free_port())
    for language, code in blocks(page):
        code = code.replace("http://localhost:11434/v1", language_model)
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").replace("5001", port).splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if arguments[-1] == "&":
                server = start("env", program, *arguments[:-1])
                request.addfinalizer(partial(os.killpg, server.pid, signal.SIGKILL))
                wait_until(partial(is_listening, int(port)), server)
            # Those that start Prefect or MLflow change their process, so they get their own.
            elif program == "marklearn" and arguments[0] not in ("study", "log"):
                cli(*arguments)
            else:
                run(program, *arguments)
            if "-o" in arguments:
                assert Path(arguments[arguments.index("-o") + 1]).exists()


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    links = [
        (page.parent / (target or page.name), anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text())
    ]
    assert links
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path, name) for path, name in links if name and name not in anchors(path)] == []


def test_reference_names_every_command_and_flag():
    reference = (REPOSITORY / "docs" / "reference.md").read_text()
    for name, command in get_command(app).commands.items():
        flags = [each.opts[-1] for each in command.params if each.opts[-1].startswith("-")]
        assert [word for word in [f"marklearn {name}", *flags] if word not in reference] == []
