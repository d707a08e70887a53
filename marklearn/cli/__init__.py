"""The command line. Commands import what they need when they run, so that it starts quickly."""

import io
import sys
from typing import Annotated

import typer

from marklearn.cli import (
    annotate,
    ask,
    data,
    decisions,
    evaluate,
    jobs,
    models,
    screening,
    simulate,
    studies,
    train,
)
from marklearn.cli.help import SectionedCommand
from marklearn.errors import exit_on_failure
from marklearn.terminal import printable_stdout
from marklearn.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    annotate.annotate,
    annotate.screen,
    screening.screened,
    simulate.simulate,
    data.check,
    train.train,
    ask.ask,
    models.predict,
    evaluate.evaluate,
    decisions.calibrate,
    decisions.count,
    data.convert,
    models.log,
    studies.init,
    studies.study,
    studies.stage,
    studies.ui,
    studies.serve,
    jobs.retrain,
    jobs.classify,
    data.cache,
):
    app.command(cls=SectionedCommand)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"marklearn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train a text classifier from a few documents and the words that decided them."""


def main() -> None:
    # JSONL is UTF-8, whatever the console's or the pipe's code page.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with exit_on_failure(), printable_stdout():
        app(prog_name="marklearn")
