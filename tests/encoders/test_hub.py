import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from marklearn.encoders.hub import resolve_revision, trained_prefix
from marklearn.errors import InputError


@pytest.fixture
def hub_error(monkeypatch, tmp_path):
    """Makes a loopback Hub answer with this status and error code."""
    reply = {}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(reply["status"])
            self.send_header("X-Error-Code", reply["code"])
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()

        do_GET = do_HEAD

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    files = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    yield reply.update
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "GatedRepo", "it is gated. Accept its terms"),
        (403, "GatedRepo", "it is gated. Accept its terms"),
        (401, "RepoNotFound", "no such model"),
        (404, "EntryNotFound", "has no config.json"),
    ],
)
def test_each_refusal_of_the_hub_gets_its_own_message(hub_error, status, code, message):
    hub_error(status=status, code=code)
    with pytest.raises(InputError, match=message):
        resolve_revision("acme/model", None)


def test_only_e5_models_get_a_prefix():
    names = ["intfloat/e5-small-v2", "intfloat/multilingual-e5-base", "acme/base5-model"]
    assert list(map(trained_prefix, names)) == ["query: ", "query: ", ""]
