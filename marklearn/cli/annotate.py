"""annotate."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.annotate import DEFAULT_ORDER, Order
from marklearn.cli.options import Merge, reads_data, trains
from marklearn.encoders import TFIDF
from marklearn.errors import InputError
from marklearn.learners.settings import LearnerSettings, TrainConfig
from marklearn.project import DEFAULT_OVERLAP

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions


# Here --labels names the classes, and not a file of labels as it does elsewhere.
@partial(reads_data, without=["labels"])
@trains(without=["method", "equal_classes", *LearnerSettings.model_fields])
def annotate(
    file: Annotated[Path, Argument(metavar="FILE", help="Documents, or a project file to resume.")],
    reading: "ReadOptions",
    config: TrainConfig,
    classes: Annotated[
        str | None, Option("--labels", metavar="A,B", help="The classes, in the keys' order.")
    ] = None,
    multi_label: Annotated[
        bool, Option("--multi-label", help="A document may have any number of labels.")
    ] = False,
    annotator: Annotated[str, Option(metavar="NAME", help="Whose answers these are.")] = "me",
    overlap: Annotated[
        float | None,
        Option(
            min=0, max=1, help=f"The share that every annotator gets. At first {DEFAULT_OVERLAP}."
        ),
    ] = None,
    order: Annotated[Order, Option(help="How the next document is chosen.")] = DEFAULT_ORDER,
    relabel: Annotated[
        bool, Option("--relabel", help="Do not take the labels in FILE as answers.")
    ] = False,
    project: Annotated[
        Path | None, Option(metavar="FILE", help="The project file. By default beside FILE.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="Where the page saves the model."),
    ] = None,
    merge: Merge = "intersection",
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    token: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="MARKLEARN_TOKEN", help="Serve only those who have it."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Label and highlight documents on a local page, while a model learns from them."""
    from marklearn.annotate.options import LONGEST_NAME, Setup
    from marklearn.annotate.server import listen, serve
    from marklearn.project.importing import open_project
    from marklearn.project.settings import ProjectOverrides

    if not 0 < len(annotator.strip()) <= LONGEST_NAME:
        raise InputError(f"--annotator: give a name of 1 to {LONGEST_NAME} characters.")
    labels = [name.strip() for name in classes.split(",") if name.strip()] if classes else None
    # What would stop the learner is refused now, and not on the page. No weights are loaded.
    if config.encoder != TFIDF:
        config.open_encoder()
    if output:
        from marklearn.model.storage import check_destination

        check_destination(output)
    with listen(host, port, token) as listener:
        path = open_project(
            file, ProjectOverrides(labels, multi_label, overlap, relabel), reading, project
        )
        setup = Setup(
            project=path,
            model=output or path.with_name(f"{path.stem}-model"),
            annotator=annotator,
            order=order,
            merge=merge,
            **config.model_dump(),
        )
        serve(setup, listener, token, browser)
