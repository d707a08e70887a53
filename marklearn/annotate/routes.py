"""The routes that the page calls. Only those about the model wait for the learner."""

import math
import sqlite3
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi import Path as InPath
from fastapi.responses import JSONResponse
from pydantic import BaseModel, StringConstraints

from marklearn.annotate import assignments, summary
from marklearn.annotate.background import Background
from marklearn.annotate.browsing import Listing, list_documents
from marklearn.annotate.options import Name, Setup
from marklearn.corpus.readers.project import settings_of, transaction
from marklearn.corpus.schema import write_jsonl
from marklearn.errors import InputError
from marklearn.project import answers
from marklearn.project.settings import change_class, store_settings

Number = Annotated[int, InPath(ge=1, lt=2**63)]


class _Asking(BaseModel):
    annotator: Name
    suggesting: bool = False
    # In screening: draw a random document if there is no ranking.
    at_random: bool = False


class _Answering(answers.Submission):
    # Dealing the next turn in the same commit halves the wait for the disk.
    asking: _Asking | None = None


class _ClassChange(BaseModel):
    old: str | None = None
    new: Name


class _ScreeningChange(BaseModel):
    criteria: Annotated[str, StringConstraints(strip_whitespace=True, max_length=20_000)] = ""
    sampling: bool = False


def turn_routes(setup: Setup, background: Background) -> APIRouter:
    """Return the routes that deal documents, take answers and report progress."""
    router, screening = APIRouter(), None
    if setup.goal == "screen":
        # It brings SciPy, which would double the time that `annotate` takes to start.
        from marklearn.annotate.screening import Screening

        screening = Screening()

    def suggestion_for(turn: sqlite3.Row) -> dict[str, Any] | None:
        suggestion = background.advice.suggestions.get(turn["document"])
        # In screening it is only the likely passage, which names no label.
        is_shown = screening or not assignments.withholding(turn)
        return suggestion.model_dump() if suggestion and is_shown else None

    def shown(database: sqlite3.Connection, number: int) -> dict[str, Any]:
        suggestion = suggestion_for(answers.find_turn(database, number))
        return assignments.turn_view(database, number) | {"suggestion": suggestion}

    def waiting(database: sqlite3.Connection, asking: _Asking) -> dict[str, Any]:
        name, advice = assignments.known_as(database, asking.annotator), background.advice
        number, awaiting = None, None
        try:
            if screening:
                number = screening.next_turn(database, name, advice, asking.at_random)
            else:
                choice = (setup.order, advice.ranking, asking.suggesting)
                number = assignments.next_turn(database, name, *choice)
        except assignments.NotReady as error:
            awaiting = str(error)
        if number:
            return shown(database, number)
        return {
            "awaiting": awaiting,
            "previous": assignments.neighbour(database, name, math.inf, -1),
            "skipped": assignments.skipped_turns(database, name),
        }

    @router.post("/next")
    def next_turn(asking: _Asking) -> Response:
        with transaction(setup.project, write=True) as database:
            # As a response, since FastAPI would otherwise walk through every word's offsets.
            return JSONResponse(waiting(database, asking))

    @router.get("/turns/{number}")
    def turn(number: Number) -> Response:
        with transaction(setup.project) as database:
            return JSONResponse(shown(database, number))

    @router.get("/turns/{number}/suggestion")
    def suggestion(number: Number) -> dict[str, Any] | None:
        with transaction(setup.project) as database:
            return suggestion_for(answers.find_turn(database, number))

    @router.post("/turns/{number}")
    def save_answer(number: Number, answer: _Answering) -> Response:
        predicted = {key: each.labels for key, each in background.advice.suggestions.items()}
        name = answer.asking.annotator if answer.asking else setup.annotator
        with transaction(setup.project, write=True) as database:
            revision = answers.submit(database, number, answer, predicted, name)
            following = answer.asking and waiting(database, answer.asking)
        return JSONResponse({"revision": revision, "next": following})

    @router.post("/documents/{number}/turn")
    def open_document(number: Number, asking: _Asking) -> dict[str, int]:
        with transaction(setup.project, write=True) as database:
            name = assignments.known_as(database, asking.annotator)
            return {"number": assignments.turn_for(database, number, name)}

    @router.get("/figures")
    def figures(annotator: Name) -> dict[str, Any]:
        learner = background.advice.model_dump(exclude={"ranking", "suggestions"})
        with transaction(setup.project) as database:
            settings = settings_of(database)
            own = (screening.figures if screening else summary.figures)(database, annotator)
        classes = {name: settings[name] for name in ("identity", "labels", "renamed")}
        return own | {"learner": learner, "project": classes}

    return router


def project_routes(setup: Setup, background: Background) -> APIRouter:
    """Return the routes about the project as a whole: its settings, lists, model and exports."""
    router = APIRouter()

    @router.get("/project")
    def project() -> dict[str, Any]:
        with transaction(setup.project) as database:
            settings, names = settings_of(database), assignments.annotators(database)
            query = "SELECT 1 FROM turns WHERE drawn != 'imported' AND annotator NOT IN (?, '')"
            has_others = database.execute(query, (setup.annotator,)).fetchone()
        return settings | {
            "name": setup.project.stem,
            "annotator": setup.annotator,
            "annotators": names,
            "asks_name": setup.is_shared or bool(has_others and not setup.is_named),
        }

    @router.get("/name")
    def name(given: Name) -> dict[str, str]:
        with transaction(setup.project) as database:
            return {"name": assignments.known_as(database, given)}

    @router.post("/classes")
    def classes(change: _ClassChange) -> None:
        with transaction(setup.project, write=True) as database:
            change_class(database, change.old, change.new)

    @router.post("/screening")
    def screening(change: _ScreeningChange) -> None:
        with transaction(setup.project, write=True) as database:
            store_settings(database, **change.model_dump(exclude_unset=True))

    @router.get("/documents")
    def documents(listing: Annotated[Listing, Query()]) -> dict[str, Any]:
        doubts, warning = {}, None
        if listing.sort == "doubt":
            try:
                doubts = background.ask("doubts")
            except InputError as error:
                warning = f"The latest come first. {error}"
        return list_documents(setup.project, listing, doubts) | {"warning": warning}

    @router.get("/agreement")
    def agreement() -> dict[str, Any]:
        return summary.comparison(setup.project)

    @router.get("/learnt")
    def learnt() -> list[dict[str, Any]]:
        return background.ask("describe")

    @router.post("/model")
    def save_model() -> dict[str, Any]:
        return {"folder": str(setup.model), "documents": background.ask("save")}

    @router.get("/export")
    def export(table: bool = False) -> Response:
        if setup.goal == "screen":
            from marklearn.annotate.record import export_decisions, export_suffix

            suffix = ".csv" if table else export_suffix(setup.project)
            return _download(f"-screened{suffix}", lambda to: export_decisions(setup.project, to))
        if not (records := summary.answered(setup.project)):
            raise InputError("There is nothing to export yet. Label a document first.")
        return _download("-labelled.jsonl", lambda to: write_jsonl(to, records))

    @router.get("/report")
    def report() -> Response:
        from marklearn.annotate.record import write_report

        return _download("-report.html", lambda to: write_report(setup.project, to))

    return router


def _download(ending: str, write: Callable[[Path], object]) -> Response:
    """Send the file that `write` makes. The page names it after the project and `ending`."""
    with TemporaryDirectory() as folder:
        write(path := Path(folder, f"project{ending}"))
        kind = "application/jsonl" if path.suffix == ".jsonl" else "application/octet-stream"
        return Response(path.read_bytes(), media_type=kind, headers={"X-Name-Ending": ending})
