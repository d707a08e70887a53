import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from support import CUES, json_lines

from marklearn.annotate.background import Background
from marklearn.annotate.options import Setup
from marklearn.errors import InputError

TOKEN = "a-secret-of-some-length"


def truth(assignment):
    return next(label for label, cue in CUES.items() if cue in assignment["text"])


def test_foreign_hosts_and_origins_and_bad_answers_are_refused(light):
    server = light()
    for host in ("example.org", f"127.0.0.1.example.org:{server.port}", "localhost@example.org"):
        for path in ("", "api/project"):
            assert server.get(path, headers={"Host": host}).status_code == 403
    for host in (f"localhost:{server.port}", "[::1]:9000", "[::1]"):
        assert server.get("", headers={"Host": host}).ok
    for origin in ("http://example.org", "null", f"http://127.0.0.1:{server.port + 1}"):
        assert server.post("api/model", {}, headers={"Origin": origin}).status_code == 403
    assert "default-src 'self'" in server.get("").headers["Content-Security-Policy"]
    assert server.get("docs").status_code == 404

    assignment = server.next()
    for fields in (
        {"labels": ["shipping"]},
        {"labels": ["billing", "technical"]},
        {"highlights": [{"start": 0, "end": len(assignment["text"]) + 1}]},
        {"highlights": [{"start": 3, "end": 3}]},
        {"seconds": -1},
        {"identity": "another project"},
    ):
        assert server.answer(assignment, "billing", **fields).status_code == 422
    assert server.answer(assignment | {"number": 99}, "billing").status_code == 404
    assert "nothing to export" in server.get("api/export").text

    # A file that cannot be written is a failure that the page goes on retrying.
    server.project.rename(aside := server.project.with_name("aside"))
    assert server.post("api/next", {"annotator": "me"}).status_code == 503
    aside.rename(server.project)
    assert server.answer(assignment, "billing").ok


def test_another_account_needs_the_token_that_the_server_prints(serve, pile, capfd):
    if getattr(os, "geteuid", lambda: 1)() != 0:
        pytest.skip("only root can call as another account")
    server = serve(pile())
    with_token = re.search(r"http\S+token=\w+", capfd.readouterr().err)[0]

    def status(address):
        command = ["curl", "-qso", os.devnull, "--noproxy", "*", "-w", "%{http_code}", address]
        return subprocess.check_output(command, user=65534, cwd="/", text=True)

    assert [*map(status, (server.url, f"{server.url}api/export", with_token))] == [
        "401",
        "401",
        "200",
    ]
    assert server.get("api/project").ok


def test_a_token_is_asked_of_every_request_and_then_remembered(serve, pile):
    server = serve(pile(), "--token", TOKEN)
    for path in ("", "main.js", "api/export", "?token=wrong", "?token=é", "?token="):
        assert server.get(path).status_code == 401
    assert server.printed == f"http://127.0.0.1:{server.port}/?token={TOKEN}"
    assert server.get(f"?token={TOKEN}").ok
    assert server.get("api/project").ok
    assert server.post("api/model", {}, headers={"Origin": "http://example.org"}).status_code == 403


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        # An address that is kept for documentation, which no machine can listen on.
        (["--host", "192.0.2.1"], "needs a token"),
        (["--host", "192.0.2.1", "--token", "short"], "16 or more"),
        (["--annotator", " "], "give a name"),
        (["--encoder", "./nowhere"], "no such encoder folder"),
        (["-o", "pile.jsonl"], "is not a model"),
        (["--labels", "a"], "2 to 99 classes"),
        (["--labels", "a,A"], "a class twice"),
    ],
)
def test_bad_flags_are_refused_before_a_project_is_made(flags, message, cli, pile):
    usual = ["--labels", "a,b", "--encoder", "tfidf", "--port", 0]
    assert message in cli("annotate", pile(), *usual, *flags, code=2).err
    assert not Path("pile.marklearn").exists()


def test_a_port_in_use_is_named(cli, pile):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ["--labels", "a,b", "--encoder", "tfidf", "--port", taken.getsockname()[1]]
        assert "Choose another --port" in cli("annotate", pile(), *flags, code=2).err


@pytest.mark.slow
def test_two_servers_share_a_project_that_other_commands_read_meanwhile(serve, pile, cli):
    path = pile(80)
    first, second = serve(path, "--order", "active"), serve(path, "--order", "random")
    for _ in range(10):
        for server, name in (first, "ann"), (second, "bo"):
            assignment = server.next(name)
            start = assignment["text"].index("It ")
            highlights = [{"start": start, "end": start + 10}]
            assert server.answer(assignment, truth(assignment), highlights=highlights).ok
    learner = second.learner
    second.kill()
    documents = {each.id for each in first.stored()}
    assert 10 < len(documents) < 20

    # The one file holds it all: there is no journal or log beside it.
    assert sorted(each.name for each in path.parent.glob("pile*")) == [
        "pile.jsonl",
        "pile.marklearn",
    ]
    cli("convert", shutil.copy(first.project, "copy"), "-o", "answers.jsonl")
    assert Path("answers.jsonl").read_text() == first.get("api/export").text
    assert "read as project" in cli("check", first.project, "--quick").out
    trained = cli("train", first.project, "-o", "model", "--encoder", "tfidf")
    assert f"on {len(documents)} documents" in trained.out
    assert len(json_lines(cli("predict", "model", first.project).out)) == 80
    cli("init", "study", "--data", first.project, "--encoder", "tfidf")
    assert len(Path("study/data/pile.jsonl").read_text().splitlines()) == 20

    # The first server has learnt from the second's answers too, and now chooses and scores.
    first.wait_for_learner(lambda it: it["learnt"] == len(documents) and not it["is_reading"])
    for _ in range(6):
        assignment = first.next("bo", suggesting=True)
        assert first.answer(assignment, truth(assignment)).ok
    assert {each.extra["drawn"] for each in first.stored()[-6:]} >= {"active", "random"}
    assert first.get("api/figures?annotator=bo").json()["accuracy"]["scored"] >= 1
    assert first.post("api/model", {}).json()["folder"].endswith("pile-model")

    deadline = time.monotonic() + 30
    while learner.is_running() and learner.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline, "the learner has outlived its server"
        time.sleep(0.1)


def test_annotation_goes_on_while_the_learner_is_frozen_or_dead(serve, pile):
    server = serve(pile())
    server.next()
    learner = server.learner
    learner.suspend()
    try:
        assert server.answer(server.next(), "billing").ok
    finally:
        learner.kill()
    assert "learner has stopped" in server.post("api/model", {}).json()["detail"]
    assert server.answer(server.next(), "technical").ok
    assert len(server.stored()) == 2


def test_a_learner_that_cannot_start_says_why(tmp_path, capfd, monkeypatch):
    for name in ("PYTHONSAFEPATH", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"):
        monkeypatch.setenv(name, "1")  # So that they are put back afterwards.
    paths = {"project": tmp_path / "pile.marklearn", "model": tmp_path / "model"}
    background = Background(Setup(**paths, annotator="me", order="random", encoder="gone.vec"))
    try:
        with pytest.raises(InputError, match="no such file of word vectors"):
            background.ask("save")
    finally:
        background.stop()
    assert "no such file of word vectors" in background.advice.fault
    assert "Fatal" not in capfd.readouterr().err
