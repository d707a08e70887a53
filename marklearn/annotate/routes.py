"""The routes that the page calls. Only those about the model wait for the learner."""

import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi import Path as InPath
from fastapi.responses import JSONResponse
from pydantic import BaseModel, StringConstraints

from marklearn.annotate import assignments, copies, summary
from marklearn.annotate.background import Background
from marklearn.annotate.browsing import Listing, list_documents
from marklearn.annotate.options import Name, Setup
from marklearn.annotate.settings import change_class
from marklearn.annotate.view import assignment_view, withholding
from marklearn.corpus.readers.project import answered
from marklearn.corpus.schema import write_jsonl
from marklearn.errors import InputError
from marklearn.project import Project

_Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=20_000)]
Number = Annotated[int, InPath(ge=1, lt=2**63)]


class _Asking(BaseModel):
    annotator: Name
    suggesting: bool = False
    # In screening: draw a random document if there is no ranking.
    at_random: bool = False


class _Opening(BaseModel):
    annotator: Name
    settle: bool = False


class _Answering(assignments.Submission):
    # Assigning the next document in the same commit halves the wait for the disk.
    asking: _Asking | None = None


class _ClassChange(BaseModel):
    old: str | None = None
    new: Name
    description: _Text | None = None


class _ScreeningChange(BaseModel):
    criteria: _Text


def assignment_routes(setup: Setup, background: Background) -> APIRouter:
    """Return the routes that assign documents, take answers and report progress."""
    router, screener, teacher = APIRouter(), None, None
    if setup.goal == "screen":
        # It brings SciPy, which would double the time that `annotate` takes to start.
        from marklearn.annotate.screening import Screener

        screener = Screener()
    elif setup.teacher:
        from marklearn.annotate.teacher import Teacher

        # Here and not in the learner, so that the first document need not wait for a model.
        teacher = Teacher(setup.teacher, setup.project)

    def suggestion_for(project: Project, number: int) -> dict[str, Any] | None:
        assignment = project.assignments.get(number)
        suggestion = teacher.suggestion(assignment.document, project.settings) if teacher else None
        suggestion = suggestion or background.advice.suggestions.get(assignment.document)
        reason = withholding(assignment, project.settings)
        # In screening it is the likely passage, which may be what a colleague highlighted.
        is_shown = reason != "overlap" if screener else not reason
        return suggestion.model_dump() if suggestion and is_shown else None

    def shown(project: Project, number: int) -> dict[str, Any]:
        return assignment_view(project, number) | {"suggestion": suggestion_for(project, number)}

    def waiting(project: Project, asking: _Asking) -> dict[str, Any]:
        name, advice = assignments.known_as(project, asking.annotator), background.advice
        number, awaiting = None, None
        try:
            if screener:
                number = screener.next_assignment(project, name, advice, asking.at_random)
            else:
                choice = (setup.order, advice.ranking, asking.suggesting)
                number = assignments.next_assignment(project, name, *choice)
        except assignments.NotReady as error:
            awaiting = str(error)
        if number:
            return shown(project, number)
        return {
            "awaiting": awaiting,
            "previous": project.assignments.neighbour(name, math.inf, -1),
            "skipped": [each.number for each in project.assignments.of_annotator(name, "skipped")],
        }

    @router.post("/next")
    def next_assignment(asking: _Asking) -> Response:
        with Project.open(setup.project, write=True) as project:
            # As a response, since FastAPI would otherwise walk through every word's offsets.
            return JSONResponse(waiting(project, asking))

    @router.get("/assignments/{number}")
    def assignment(number: Number) -> Response:
        with Project.open(setup.project) as project:
            return JSONResponse(shown(project, number))

    @router.get("/assignments/{number}/suggestion")
    def suggestion(number: Number) -> dict[str, Any] | None:
        with Project.open(setup.project) as project:
            return suggestion_for(project, number)

    @router.post("/assignments/{number}")
    def save_answer(number: Number, answer: _Answering) -> Response:
        predicted = {key: each.labels for key, each in background.advice.suggestions.items()}
        name = answer.asking.annotator if answer.asking else setup.annotator
        with Project.open(setup.project, write=True) as project:
            revision = assignments.submit(project, number, answer, predicted, name)
            following = answer.asking and waiting(project, answer.asking)
        return JSONResponse({"revision": revision, "next": following})

    @router.post("/documents/{number}/assignment")
    def open_document(number: Number, opening: _Opening) -> dict[str, int]:
        with Project.open(setup.project, write=True) as project:
            name = assignments.known_as(project, opening.annotator)
            return {"number": assignments.assign_chosen(project, number, name, opening.settle)}

    @router.get("/figures")
    def figures(annotator: Name) -> dict[str, Any]:
        advice = background.advice
        learner = advice.model_dump(exclude={"ranking", "ranking_of_added", "suggestions"})
        with Project.open(setup.project) as project:
            settings, name = project.settings, assignments.known_as(project, annotator)
            own = (screener.figures if screener else summary.figures)(project, name)
        classes = {key: settings[key] for key in ("identity", "labels", "renamed", "descriptions")}
        return own | {"learner": learner, "project": classes}

    return router


def project_routes(setup: Setup, background: Background) -> APIRouter:
    """Return the routes about the project as a whole: its settings, lists, model and exports."""
    router = APIRouter()

    @router.get("/project")
    def describe_project() -> dict[str, Any]:
        with Project.open(setup.project) as project:
            settings, names = project.settings, project.assignments.annotators()
            has_others = set(project.assignments.annotators(imported=False)) - {setup.annotator}
        return settings | {
            "name": setup.project.stem,
            "annotator": setup.annotator,
            "annotators": names,
            "teacher": setup.teacher and setup.teacher.name,
            "asks_name": setup.is_shared or bool(has_others and not setup.is_named),
        }

    @router.get("/name")
    def name(given: Name) -> dict[str, str]:
        with Project.open(setup.project) as project:
            return {"name": assignments.known_as(project, given)}

    @router.post("/classes")
    def classes(change: _ClassChange) -> None:
        with Project.open(setup.project, write=True) as project:
            change_class(project, change.old, change.new, change.description)

    @router.post("/screening")
    def screening(change: _ScreeningChange) -> None:
        with Project.open(setup.project, write=True) as project:
            project.update_criteria(change.criteria)

    @router.get("/duplicates")
    def duplicates(offset: Annotated[int, Query(ge=0)] = 0) -> dict[str, Any]:
        with Project.open(setup.project) as project:
            return copies.list_duplicates(project, offset)

    @router.post("/duplicates/{number}/restore")
    def restore(number: Number) -> None:
        with Project.open(setup.project, write=True) as project:
            copies.restore(project, number)

    @router.get("/documents")
    def documents(listing: Annotated[Listing, Query()]) -> dict[str, Any]:
        doubts, warning = {}, None
        if listing.sort == "doubt":
            try:
                doubts = background.ask("doubts")
            except InputError as error:
                warning = f"The latest come first. {error}"
        listing.annotator = listing.annotator or setup.annotator
        return list_documents(setup.project, listing, doubts) | {"warning": warning}

    @router.get("/agreement")
    def agreement(annotator: str = setup.annotator) -> dict[str, Any]:
        with Project.open(setup.project) as project:
            return summary.comparison(project, assignments.known_as(project, annotator))

    @router.get("/learnt")
    def learnt() -> list[dict[str, Any]]:
        return background.ask("describe")

    @router.post("/model")
    def save_model() -> dict[str, Any]:
        return {"folder": str(setup.model), "documents": background.ask("save")}

    @router.get("/export")
    def export(table: bool = False, relevant: bool = False) -> Response:
        if setup.goal == "screen":
            from marklearn.annotate.record import export_decisions, export_suffix

            suffix = ".csv" if table else export_suffix(setup.project)
            ending = f"-relevant{suffix}" if relevant else f"-screened{suffix}"
            return _download(ending, lambda to: export_decisions(setup.project, to, relevant))
        with Project.open(setup.project) as project:
            records = answered(project)
        if not records:
            raise InputError("There is nothing to export yet. Label a document first.")
        return _download("-labelled.jsonl", lambda to: write_jsonl(to, records))

    @router.get("/report")
    def report() -> Response:
        from marklearn.annotate.record import write_report

        return _download("-report.html", lambda to: write_report(setup.project, to))

    @router.get("/flow")
    def flow() -> Response:
        from marklearn.annotate.record import write_flow

        return _download("-prisma.svg", lambda to: write_flow(setup.project, to))

    @router.get("/duplicates.csv")
    def duplicates_table() -> Response:
        from marklearn.annotate.record import export_duplicates

        return _download("-duplicates.csv", lambda to: export_duplicates(setup.project, to))

    return router


def _download(ending: str, write: Callable[[Path], object]) -> Response:
    """Send the file that `write` makes. The page names it after the project and `ending`."""
    with TemporaryDirectory() as folder:
        write(path := Path(folder, f"project{ending}"))
        kind = "application/jsonl" if path.suffix == ".jsonl" else "application/octet-stream"
        return Response(path.read_bytes(), media_type=kind, headers={"X-Name-Ending": ending})
