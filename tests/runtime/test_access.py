import os
import subprocess
import threading

import pytest
import requests
import uvicorn
from starlette.responses import PlainTextResponse
from support import free_port

from marklearn.runtime.access import ThisAccountOnly, kept_secret


@pytest.fixture
def address():
    app, port = ThisAccountOnly(PlainTextResponse("In."), "me:hunter2"), free_port()
    config = uvicorn.Config(app, port=port, lifespan="off", log_config=None, interface="asgi3")
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([config.bind_socket()],))
    thread.start()
    while thread.is_alive() and not server.started:
        thread.join(0.01)
    yield f"http://127.0.0.1:{port}"
    server.should_exit = True
    thread.join()


def test_own_processes_need_no_secret(address):
    assert requests.get(address).text == "In."


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another account")
def test_another_account_needs_the_secret(address):
    def reply(*flags):
        command = ["curl", "--silent", "--noproxy", "*", *flags, address]
        return subprocess.run(command, user="nobody", capture_output=True, text=True).stdout

    assert reply().startswith("Sign in") and reply("--user", "me:guess").startswith("Sign in")
    assert reply("--user", "me:hunter2") == "In."


def test_secret_is_kept_until_others_can_read_it(tmp_path):
    first = kept_secret(path := tmp_path / "secret")
    assert kept_secret(path) == first
    path.chmod(0o644)
    assert kept_secret(path) != first
    assert path.stat().st_mode & 0o077 == 0
