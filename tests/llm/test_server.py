"""Where text and keys go, what is paid for, and how a server's failures are told."""

import sys
import threading
from pathlib import Path

import pytest
from language_models import Response, by_cues, failure, stand_in
from support import free_port, records, start, wait_until, write_records

from marklearn.llm.server import replies_path


def test_there_is_no_default_address(ask, server, monkeypatch):
    monkeypatch.delenv("MARKLEARN_LLM_URL")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert "name the server with --url" in ask(["Hello."], code=2).err
    assert not server.requests


def test_other_programs_keys_are_not_sent(ask, server, monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "hunter2")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: hunter2")
    ask(["Hello."])
    assert "hunter2" not in str(server.requests[0].headers)


def test_key_is_sent_and_neither_stored_nor_printed(ask, server, monkeypatch):
    monkeypatch.setenv("MARKLEARN_LLM_KEY", "hunter2\n")
    server.answer = lambda it: by_cues(it) if "charged" in it.text else failure(400, "No, hunter2.")
    said = ask(["I was charged.", "Hello."], "-o", "answers.jsonl").err
    assert server.requests[0].headers["authorization"] == "Bearer hunter2"
    assert "No, …." in said and "hunter2" not in said
    assert not [it for it in Path().rglob("*") if it.is_file() and b"hunter2" in it.read_bytes()]
    assert replies_path().stat().st_mode & 0o077 == 0


def test_neither_a_proxy_nor_a_redirect_takes_local_text_elsewhere(ask, server, monkeypatch):
    with stand_in() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        server.answer = lambda request: Response(307, "", {"Location": elsewhere.url})
        assert "is no chat API" in ask(["Hello."], code=2).err
    assert len(server.requests) == 1 and not elsewhere.requests


def test_requests_run_side_by_side(ask, server):
    together = threading.Barrier(3, timeout=20)
    server.answer = lambda request: by_cues(request) if together.wait() >= 0 else None
    assert None not in ask(records(6), "--parallel", 3).labels


def test_rerun_and_repeats_ask_only_what_is_new(ask, server):
    ask(["I was charged.", "I was charged."])
    said = ask(["It crashed.", "I was charged."]).err
    assert len(server.requests) == 2
    assert ": 1 request with" in said and "1 more are on file" in said
    ask(["It crashed."], "--llm", "bigger")
    assert len(server.requests) == 3


def test_kill_loses_only_the_requests_in_flight(ask, server):
    server.answer = lambda request: by_cues(request) if server.requests.index(request) < 5 else None
    pile = write_records("pile.jsonl", records(12))
    flags = ["--descriptions", "classes.csv", "--llm", "big", "--parallel", 2, "-o", "out.jsonl"]
    process = start(sys.executable, "-m", "marklearn", "ask", pile, *flags)
    wait_until(lambda: len(server.requests) == 7, process)
    process.kill()
    process.wait()
    assert not Path("out.jsonl").exists()
    server.answer = by_cues
    assert ask(pile).labels == [each["label"] for each in records(12)]
    assert len(server.requests) == 12 + 2


@pytest.mark.parametrize(
    ("reply", "code", "message"),
    [
        (failure(401, "Incorrect key: hun***2"), 2, "does not accept the key in MARKLEARN_LLM_KEY"),
        (failure(404, "The model `big` does not exist"), 2, 'has no model "big"'),
        (failure(404, "page not found"), 2, "is no chat API"),
        (failure(429, "Slow down"), 1, "rate limit"),
        (failure(500, "out of memory \x1b[2J"), 1, "failed (500: out of memory �"),
        (Response(200, "<html>"), 1, "other than a chat completion"),
        (None, 1, "has not answered for 0.5 seconds"),
    ],
)
def test_each_failure_has_its_own_message(ask, server, monkeypatch, reply, code, message):
    monkeypatch.setenv("MARKLEARN_LLM_KEY", "hunter2")
    server.answer = lambda request: reply
    said = ask(records(30), "-o", "out.csv", "--timeout", 60 if reply else 0.5, code=code).err
    assert message in said.splitlines()[-1] and "hun*" not in said
    assert not Path("out.csv").exists()
    assert len({each.text for each in server.requests}) < 15


def test_server_that_is_not_running_is_named(ask, monkeypatch):
    monkeypatch.setattr("marklearn.llm.server._RETRIES", 0)
    url = f"http://127.0.0.1:{free_port()}"
    assert f"{url}/v1 cannot be reached" in ask(["Hello."], "--url", url, code=1).err


def test_passing_rate_limit_is_waited_out(ask, server):
    server.answer = lambda it: failure(429, "Later") if len(server.requests) < 3 else by_cues(it)
    assert ask(["I was charged."]).labels == ["billing"]


def test_document_that_the_server_fails_at_is_asked_again_by_a_rerun(ask, server):
    pile = ["I was charged.", "It crashed."]
    server.answer = lambda it: by_cues(it) if "charged" in it.text else failure(500, "Oops")
    assert [row.get("reason") for row in ask(pile).rows] == [None, "server error"]
    server.answer = by_cues
    assert ask(pile).labels == ["billing", "technical"]


def test_parameters_that_the_server_rejects_are_left_out(ask, server):
    def answer(request):
        unknown = sorted(request.body.keys() - {"model", "messages"})
        return failure(400, f"Unsupported: '{unknown[0]}'") if unknown else by_cues(request)

    server.answer = answer
    assert None not in ask(records(3), "--parallel", 1).labels
    assert len(server.requests) == 3 + 3
