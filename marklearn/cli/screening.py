"""The `screened` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.errors import InputError
from marklearn.terminal import note

if TYPE_CHECKING:
    pass


def screened(
    project: Annotated[Path, Argument(metavar="PROJECT", help="A project of `screen`.")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="The decisions: .ris, .csv, .tsv, .xlsx, .jsonl or .html.",
            show_default="NAME-screened, in the input's format",
        ),
    ] = None,
    report: Annotated[
        Path | None, Option(help="The one-page report.", show_default="NAME-report.html")
    ] = None,
) -> None:
    """Export a review's decisions, write its report, and print its methods paragraph."""
    from marklearn.annotate import record
    from marklearn.project.screening import read_review

    if not project.is_file():
        raise InputError(f"{project}: there is no such file. Name the project that `screen` made.")
    review = read_review(project)
    output = output or project.with_name(f"{project.stem}-screened{record.export_suffix(project)}")
    report = report or project.with_name(f"{project.stem}-report.html")
    inputs = {
        path.resolve() for name in review.sources for path in (Path(name), project.parent / name)
    }
    if report.suffix.lower() != ".html" or report.resolve() == output.resolve():
        raise InputError(f"{report}: give the report a name of its own that ends with .html.")
    for path in (output, report):
        if path.resolve() in {project.resolve(), *inputs} or path.is_dir():
            raise InputError(f"{path}: it is a folder or the review's own input. Choose another.")
    note(record.export_decisions(project, output))
    record.write_report(project, report)
    note(f"Wrote the report to {report}.")
    print(record.methods_paragraph(review, record.progress_of(review)))
