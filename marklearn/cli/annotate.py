"""The commands that open the page: annotate and screen."""

import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from marklearn.annotate import DEFAULT_ORDER, Order
from marklearn.cli.options import Merge, reads_data, trains
from marklearn.encoders import TFIDF
from marklearn.errors import InputError
from marklearn.learners.settings import LearnerSettings, TrainConfig
from marklearn.project import DEFAULT_OVERLAP, IRRELEVANT, RELEVANT
from marklearn.screening import DEFAULT_RECALL

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions

Annotator = Annotated[
    str | None, Option(metavar="NAME", help="Whose answers these are.", show_default="me")
]
Overlap = Annotated[
    float | None,
    Option(min=0, max=1, help=f"The share that every annotator gets. At first {DEFAULT_OVERLAP}."),
]
Relabel = Annotated[bool, Option("--relabel", help="Do not take the labels in FILE as answers.")]
Project = Annotated[
    Path | None, Option(metavar="FILE", help="The project file. By default beside FILE.")
]
Host = Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")]
Token = Annotated[
    str | None,
    Option(metavar="SECRET", envvar="MARKLEARN_TOKEN", help="Serve only those who have it."),
]
Browser = Annotated[bool, Option(help="Open the page in a browser.")]
_HOST, _PORT, _ANNOTATOR = "127.0.0.1", 8765, "me"
_NOT_ON_THE_PAGE = ["method", "equal_classes", *LearnerSettings.model_fields]


# Here --labels names the classes, and not a file of labels as it does elsewhere.
@partial(reads_data, without=["labels"])
@trains(without=_NOT_ON_THE_PAGE)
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
    teacher: Annotated[
        Path | None,
        Option(metavar="ANSWERS", help="Predictions for the pile, to suggest and to learn from."),
    ] = None,
    check: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Label a random sample that checks a model or predictions."),
    ] = None,
    annotator: Annotator = None,
    overlap: Overlap = None,
    order: Annotated[Order, Option(help="How the next document is chosen.")] = DEFAULT_ORDER,
    relabel: Relabel = False,
    project: Project = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="Where the page saves the model."),
    ] = None,
    merge: Merge = "intersection",
    host: Host = _HOST,
    port: Port = _PORT,
    token: Token = None,
    browser: Browser = True,
) -> None:
    """Label and highlight documents on a local page, while a model learns from them."""
    from marklearn.annotate.importing import open_project
    from marklearn.annotate.settings import ProjectOverrides

    labels = [name.strip() for name in classes.split(",") if name.strip()] if classes else None
    if output:
        from marklearn.model.storage import check_destination

        check_destination(output)
    overrides = ProjectOverrides(labels, multi_label, overlap, relabel, config.descriptions or None)
    if teacher and check:
        raise InputError("a check sample shows no suggestions. Give --check or --teacher alone.")
    leave_out = None
    if check:
        from marklearn.annotate.check_sample import checking
        from marklearn.cli.audited import open_source

        overrides, reading, leave_out = checking(
            open_source(check, reading, None), overrides, reading
        )
    elif teacher:
        from marklearn.annotate.teacher import with_classes_of

        overrides = with_classes_of(teacher, overrides)
    prepare = partial(open_project, file, overrides, reading, project, leave_out=leave_out)
    options = {"order": order, "merge": merge, "teacher": teacher}
    _serve(prepare, config, annotator, host, port, token, browser, output, **options)


@partial(reads_data, without=["labels"])
@trains(without=[*_NOT_ON_THE_PAGE, "descriptions", "seed"])
def screen(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Search exports or documents, or a project to resume."),
    ],
    reading: "ReadOptions",
    config: TrainConfig,
    criteria: Annotated[
        str | None, Option(metavar="TEXT", help="What makes a document relevant.")
    ] = None,
    known: Annotated[
        list[str] | None,
        Option(metavar="ID", help="The id or DOI of a document known to be relevant. Repeat it."),
    ] = None,
    recall: Annotated[
        float | None,
        Option(help=f"The share of the relevant documents to find. At first {DEFAULT_RECALL}."),
    ] = None,
    teacher: Annotated[
        Path | None,
        Option(metavar="ANSWERS", help="Predictions for the pile, which give the first order."),
    ] = None,
    annotator: Annotator = None,
    overlap: Overlap = None,
    relabel: Relabel = False,
    project: Project = None,
    host: Host = _HOST,
    port: Port = _PORT,
    token: Token = None,
    browser: Browser = True,
) -> None:
    """Find the few relevant documents of a pile on a local page, and learn when to stop."""
    from marklearn.annotate.importing import open_project
    from marklearn.annotate.screening import add_known
    from marklearn.annotate.screening_teacher import add_teacher
    from marklearn.annotate.settings import ProjectOverrides
    from marklearn.corpus.predictions import read_predictions
    from marklearn.screening.stopping import check_recall

    overrides = ProjectOverrides(
        labels=[RELEVANT, IRRELEVANT],
        overlap=overlap,
        relabel=relabel,
        goal="screen",
        criteria=criteria and criteria.strip(),
        recall=None if recall is None else check_recall(recall),
    )

    def prepare() -> Path:
        answers = teacher and read_predictions(teacher)
        path = open_project(files[0], overrides, reading, project, files[1:])
        add_known(path, known or (), (annotator or _ANNOTATOR).strip())
        if answers:
            add_teacher(path, answers)
        return path

    _serve(prepare, config, annotator, host, port, token, browser, goal="screen")


def _serve(
    prepare: Callable[[], Path],
    config: TrainConfig,
    annotator: str | None,
    host: str,
    port: int,
    token: str | None,
    browser: bool,
    output: Path | None = None,
    **options: Any,
) -> None:
    """Check the flags and take the port, then let `prepare` open the project, and serve it."""
    from marklearn.annotate.options import LONGEST_NAME, Setup
    from marklearn.annotate.server import listen, serve

    if annotator is not None and not 0 < len(annotator.strip()) <= LONGEST_NAME:
        raise InputError(f"--annotator: give a name of 1 to {LONGEST_NAME} characters.")
    # What would stop the learner is refused now, and not on the page. No weights are loaded.
    # Screening can do without its default encoder, so it does not wait for a download.
    if config.encoder != TFIDF and (config.encoder or options.get("goal") != "screen"):
        config.open_encoder()
    # A large pile is millions of objects, which the collector would go through again and again.
    gc.set_threshold(100_000)
    with listen(host, port, token) as listener:
        path = prepare()
        setup = Setup(
            project=path,
            model=output or path.with_name(f"{path.stem}-model"),
            annotator=annotator or _ANNOTATOR,
            is_named=annotator is not None,
            is_shared=token is not None,
            **options,
            **config.model_dump(),
        )
        serve(setup, listener, token, browser)
