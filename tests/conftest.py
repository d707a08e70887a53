import functools
import os
import shutil
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings
from support import CUES, FILLERS, REPOSITORY, records, write_records

from marklearn.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
MIRROR = Path(os.environ.get("MARKLEARN_MIRROR") or REPOSITORY.parent / "shared" / "data").resolve()


def pytest_make_parametrize_id(val, argname):
    # An archive's bytes hold the time, and every worker must give a test the same name.
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    # The longest files go first, or one worker would finish them alone.
    longest = ("test_install.py", "test_flow.py", "test_serve.py")
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(autouse=True, scope="session")
def away_from_the_users_own_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MARKLEARN_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc")))
        for name in ("MARKLEARN_MIRROR", "MLFLOW_TRACKING_URI", "PREFECT_API_URL", "PREFECT_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def examples():
    return REPOSITORY / "docs" / "examples"


@pytest.fixture
def public_data():
    def find(name):
        if not (MIRROR / name).exists():
            pytest.skip(f"{name} is not in the mirror of public corpora (MARKLEARN_MIRROR)")
        return MIRROR / name

    return find


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["marklearn", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        outcome = Outcome(ending.value.code or 0, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return call


@pytest.fixture
def model(cli):
    """A tfidf model of the made-up corpus, at `model` in the working folder."""
    cli("train", write_records("train.jsonl", records(120)), "-o", "model", "--encoder", "tfidf")
    return Path("model")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Makes a folder with a random transformer that knows the made-up corpus's words."""
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "it", *CUES.values(), *FILLERS]

    @functools.cache
    def make(kind="bert", layers=2, positions=140):
        folder = tmp_path_factory.mktemp(f"tiny-{kind}")
        BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(folder)
        shape = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 32}
        config = AutoConfig.for_model(
            kind,
            vocab_size=len(words),
            num_hidden_layers=layers,
            max_position_embeddings=positions,
            pad_token_id=0,
            **shape,
        )
        with torch.random.fork_rng():
            torch.manual_seed(0)
            AutoModel.from_config(config).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_transformer(tiny):
    return tiny(layers=1, positions=32)


@pytest.fixture
def file_server():
    """A loopback server that gives its `replies` in turn, and then the last for ever.

    A reply is a status, a body, or None for a connection that is cut midway.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = server.replies[min(server.requests, len(server.replies) - 1)]
            server.requests += 1
            body = reply if isinstance(reply, bytes) else b""
            self.send_response(reply if isinstance(reply, int) else 200)
            self.send_header("Content-Length", "99" if reply is None else str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.replies, server.requests = [404], 0
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def page():
    """A page of a real browser."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page()
        browser.close()
