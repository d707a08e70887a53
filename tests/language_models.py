"""Servers for `marklearn ask`: a stand-in that plays any part, and a real Ollama."""

import csv
import json
import os
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import CUES, free_port, is_listening, run, wait_until


@dataclass
class Request:
    headers: dict
    body: dict

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][1]["content"]

    @property
    def text(self):
        return json.JSONDecoder().raw_decode(self.user)[0]["document"]


@dataclass
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def completion(content, finish="stop", tokens=100, **message):
    content = json.dumps(content) if isinstance(content, dict) else content
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": tokens, "completion_tokens": 20}
    return Response(200, {"choices": [choice], "usage": usage})


def failure(status, message, **headers):
    return Response(status, {"error": {"message": message}}, {"retry-after-ms": "1"} | headers)


def by_cues(request, cues=None):
    """Answer as a model would that knows one phrase for each class, or those of `cues`."""
    cues = cues or {cue: label for label, cue in CUES.items()}
    found = [
        {"label": label, "quotes": [cue]} for cue, label in cues.items() if cue in request.text
    ]
    if '"labels"' in request.system:
        return {"labels": found, "confidence": 90}
    return (found or [{"label": "none of these", "quotes": []}])[0] | {"confidence": 90}


def knowing(tickets):
    """Answer by the second sentences of these labelled tickets, which say what each is about."""
    rows = csv.DictReader(tickets.read_text().splitlines())
    labelled = [row for row in rows if row["label"] != "other"]
    return partial(by_cues, cues={row["text"].split(". ")[1]: row["label"] for row in labelled})


@contextmanager
def stand_in():
    """A chat server. Its `answer` maps a request to a reply, a Response, or None to hang."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            headers = {name.lower(): value for name, value in self.headers.items()}
            server.requests.append(request := Request(headers, body))
            if (reply := server.answer(request)) is None:
                stopping.wait()
                return
            reply = reply if isinstance(reply, Response) else completion(reply)
            content = json.dumps(reply.body).encode()
            with suppress(ConnectionError):
                self.send_response(reply.status)
                for name, value in {"Content-Length": len(content), **reply.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    server, stopping = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Event()
    server.answer, server.requests = by_cues, []
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        stopping.set()
        server.shutdown()
        server.server_close()


@contextmanager
def ollama(folder, window):
    """Yield the address of an Ollama that has SmolLM2-135M as `smol`."""
    from huggingface_hub import snapshot_download

    if not shutil.which("ollama"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no ollama on PATH")
    try:
        model = snapshot_download(
            "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"]
        )
    except OSError:
        pytest.skip("SmolLM2-135M-Instruct cannot be downloaded")
    # Ollama refuses the links of Hugging Face's cache.
    shutil.copytree(model, folder / "smol")
    (folder / "Modelfile").write_text("FROM ./smol\nPARAMETER num_thread 1\n")
    port = free_port()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_CONTEXT_LENGTH": str(window),
        "OLLAMA_NO_CLOUD": "1",
    }
    server = subprocess.Popen(["ollama", "serve"], env=environment, start_new_session=True)
    try:
        wait_until(partial(is_listening, port), server)
        run("ollama", "create", "smol", cwd=folder, env=environment)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        for weights in ("smol", ".ollama"):
            shutil.rmtree(folder / weights, ignore_errors=True)
