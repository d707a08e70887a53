"""The page's server and its routes. Only saving the model waits for the learner."""

import math
import mimetypes
import socket
import sqlite3
import threading
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from marklearn.annotate import assignments, summary
from marklearn.annotate.background import Background
from marklearn.annotate.guard import Guard, check_exposure, is_loopback
from marklearn.annotate.options import Name, Setup
from marklearn.corpus.readers.project import ProjectError, settings_of, transaction
from marklearn.corpus.schema import write_jsonl
from marklearn.errors import InputError
from marklearn.project import answers
from marklearn.terminal import note

_STATUSES = {answers.Gone: 404, answers.Outdated: 409, ProjectError: 503}
Number = Annotated[int, InPath(ge=1, lt=2**63)]


class _Asking(BaseModel):
    annotator: Name
    suggesting: bool = False


class _Answering(answers.Submission):
    # Dealing the next turn in the same commit halves the wait for the disk.
    asking: _Asking | None = None


def build_app(setup: Setup, background: Background, guard: Guard) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the network.
    app = FastAPI(openapi_url=None)
    app.middleware("http")(guard)
    app.exception_handler(InputError)(_refuse)
    app.exception_handler(RequestValidationError)(_refuse_malformed)

    def suggestion_for(turn: sqlite3.Row) -> dict[str, Any] | None:
        suggestion = background.advice.suggestions.get(turn["document"])
        return suggestion.model_dump() if suggestion and not assignments.withholding(turn) else None

    def shown(database: sqlite3.Connection, number: int) -> dict[str, Any]:
        suggestion = suggestion_for(answers.find_turn(database, number))
        return assignments.turn_view(database, number) | {"suggestion": suggestion}

    def waiting(database: sqlite3.Connection, asking: _Asking) -> dict[str, Any]:
        name, ranking = asking.annotator, background.advice.ranking
        if number := assignments.next_turn(database, name, setup.order, ranking, asking.suggesting):
            return shown(database, number)
        return {"previous": assignments.neighbour(database, name, math.inf, -1)}

    @app.get("/api/project")
    def project() -> dict[str, Any]:
        with transaction(setup.project) as database:
            return settings_of(database) | {
                "name": setup.project.stem,
                "annotator": setup.annotator,
            }

    @app.post("/api/next")
    def next_turn(asking: _Asking) -> Response:
        with transaction(setup.project, write=True) as database:
            # As a response, since FastAPI would otherwise walk through every word's offsets.
            return JSONResponse(waiting(database, asking))

    @app.get("/api/turns/{number}")
    def turn(number: Number) -> Response:
        with transaction(setup.project) as database:
            return JSONResponse(shown(database, number))

    @app.get("/api/turns/{number}/suggestion")
    def suggestion(number: Number) -> dict[str, Any] | None:
        with transaction(setup.project) as database:
            return suggestion_for(answers.find_turn(database, number))

    @app.post("/api/turns/{number}")
    def save_answer(number: Number, answer: _Answering) -> Response:
        predicted = {key: each.labels for key, each in background.advice.suggestions.items()}
        with transaction(setup.project, write=True) as database:
            revision = answers.submit(database, number, answer, predicted)
            following = answer.asking and waiting(database, answer.asking)
        return JSONResponse({"revision": revision, "next": following})

    @app.get("/api/figures")
    def figures(annotator: Name) -> dict[str, Any]:
        learner = background.advice.model_dump(exclude={"ranking", "suggestions"})
        with transaction(setup.project) as database:
            return summary.figures(database, annotator) | {"learner": learner}

    @app.get("/api/agreement")
    def agreement(annotator: Name) -> dict[str, Any]:
        compared = summary.comparison(summary.answered(setup.project))
        with transaction(setup.project) as database:
            for conflict in compared["conflicts"]:
                conflict["turn"] = assignments.turn_on(database, conflict["id"], annotator)
        return compared

    @app.post("/api/model")
    def save_model() -> dict[str, Any]:
        if (saved := background.save_model()).fault:
            raise InputError(saved.fault)
        return {"folder": str(setup.model), "documents": saved.documents}

    @app.get("/api/export")
    def export() -> Response:
        if not (records := summary.answered(setup.project)):
            raise InputError("There is nothing to export yet. Label a document first.")
        with TemporaryDirectory() as folder:
            write_jsonl(path := Path(folder, "export.jsonl"), records)
            return Response(path.read_bytes(), media_type="application/jsonl")

    # Windows' registry may call it plain text, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _refuse(_: Request, error: InputError) -> Response:
    return JSONResponse({"detail": str(error)}, _STATUSES.get(type(error), 422))


def _refuse_malformed(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)


def listen(host: str, port: int, token: str | None) -> socket.socket:
    check_exposure(host, token)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"cannot serve on {host}, port {port} ({cause}). Choose another --port or --host."
        ) from None
    # Connections inherit it. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(setup: Setup, listener: socket.socket, token: str | None, open_browser: bool) -> None:
    host, port = listener.getsockname()[:2]
    name = (
        socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    )
    address = f"http://{name}:{port}/" + (f"?{urlencode({'token': token})}" if token else "")
    background = Background(setup)
    try:
        app = build_app(setup, background, Guard(token, port))
        note(f"Answers are saved in {setup.project} as you give them. Ctrl-C stops the server.")
        if not is_loopback(host):
            note("warning: the connection is not encrypted. Use it on a network that you trust.")
        print(address, flush=True)
        if open_browser:
            # A browser in the terminal does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])
    finally:
        background.stop()
