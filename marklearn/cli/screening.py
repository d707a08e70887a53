"""The `screened` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from marklearn.errors import InputError
from marklearn.terminal import note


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
    only_relevant: Annotated[
        bool, Option("--only-relevant", help="Export the relevant records alone, as NAME-relevant.")
    ] = False,
    report: Annotated[
        Path | None, Option(help="The one-page report.", show_default="NAME-report.html")
    ] = None,
    diagram: Annotated[
        Path | None,
        Option(help="The PRISMA flow diagram: .svg, .pdf or .png.", show_default="NAME-prisma.svg"),
    ] = None,
    duplicates: Annotated[
        Path | None,
        Option(help="The list of removed duplicates.", show_default="NAME-duplicates.csv"),
    ] = None,
) -> None:
    """Export a review's decisions, report and PRISMA diagram, and print its methods paragraph."""
    from marklearn.annotate import record
    from marklearn.annotate.exported import check_replaceable, remembered
    from marklearn.annotate.record.flow import FLOW_SUFFIXES
    from marklearn.annotate.record.methods import methods_paragraph, references
    from marklearn.annotate.screening import progress_of
    from marklearn.outputs.writers import WRITERS
    from marklearn.project.review import read_review

    if not project.is_file():
        raise InputError(f"{project}: there is no such file. Name the project that `screen` made.")
    review = read_review(project)
    inputs = {project.resolve(), *(it.resolve() for each in review.searches for it in each.paths)}
    taken: set[Path] = set()

    def chosen(given: Path | None, ending: str, *suffixes: str) -> Path:
        path = given or project.with_name(f"{project.stem}-{ending}")
        if path.resolve() in inputs or path.is_dir():
            raise InputError(f"{path}: it is a folder or the review's own input. Choose another.")
        if path.suffix.lower() not in suffixes or path.resolve() in taken:
            endings = " or ".join(suffixes)
            raise InputError(f"{path}: give it a name of its own that ends with {endings}.")
        check_replaceable(path)
        taken.add(path.resolve())
        return path

    ending = ("relevant" if only_relevant else "screened") + record.export_suffix(project)
    output = chosen(output, ending, *WRITERS)
    duplicates = chosen(duplicates, "duplicates.csv", ".csv")
    diagram = chosen(diagram, "prisma.svg", *FLOW_SUFFIXES)
    report = chosen(report, "report.html", ".html")

    identity = review.settings["identity"]
    with remembered(output, identity):
        note(record.export_decisions(project, output, only_relevant))
    with remembered(duplicates, identity):
        note(record.export_duplicates(project, duplicates))
    with remembered(diagram, identity):
        record.write_flow(project, diagram)
    with remembered(report, identity):
        record.write_report(project, report)
    note(f"Wrote the flow diagram to {diagram}, and the report to {report}.")
    print(paragraph := methods_paragraph(review, progress_of(review)))
    if cited := references(paragraph):
        print("", *cited, sep="\n")
