"""What evaluate, calibrate and count share: whose predictions they are, and people's labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.cli.help import MORE
from marklearn.corpus.merge import Strategy
from marklearn.errors import InputError

if TYPE_CHECKING:
    from marklearn.corpus.checked import Checked
    from marklearn.corpus.predictions import PredictionFile
    from marklearn.corpus.readers import ReadOptions
    from marklearn.model.trained import Model

    Source = Model | PredictionFile

Audited = Annotated[
    Path, Argument(metavar="MODEL", help="A folder that `train` wrote, or a file of predictions.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
NoneClass = Annotated[
    str | None,
    Option(
        "--none",
        metavar="CLASS",
        help='The class that means "none of these".',
        rich_help_panel=MORE,
    ),
]


def is_model(path: Path) -> bool:
    return (path / "model.json").exists()


def open_source(path: Path, reading: "ReadOptions", none: str | None) -> "Source":
    from marklearn.corpus.predictions import read_predictions
    from marklearn.model.predictions import with_none
    from marklearn.model.storage import load_model

    is_file = path.is_file() or (path.suffix and not path.exists()) or (path / "index.csv").exists()
    if is_file and not is_model(path):
        return with_none(read_predictions(path, reading), none)
    return with_none(load_model(path), none)


def reading_for(sources: Sequence["Source"], reading: "ReadOptions") -> "ReadOptions":
    return replace(reading, join_title=all(getattr(each, "join_title", True) for each in sources))


def read_checked(
    paths: Sequence[Path],
    reading: "ReadOptions",
    sources: Sequence["Source"],
    merge: Strategy | None = None,
) -> "Checked":
    """Read a random sample, or with a way to `merge` their highlights, all of people's answers."""
    from marklearn.corpus.checked import labels_by_id, read_answers, read_sample
    from marklearn.corpus.labels import class_position
    from marklearn.corpus.reasons import NONE_OF_THESE
    from marklearn.model.trained import Model

    models = [each for each in sources if isinstance(each, Model)]
    for file in (each for each in sources if not isinstance(each, Model)):
        is_same = any(path.exists() and path.samefile(file.path) for path in paths)
        if is_same and not file.true_column(reading):
            raise InputError(
                f"{file.path}: predictions cannot check themselves. Name a file of people's labels."
            )
    if not models and (bare := labels_by_id(paths, reading)):
        return bare
    reading = reading_for(sources, reading)
    is_alone = len(models) == len(sources) == 1
    multi_label = any(each.multi_label for each in sources) or (False if is_alone else None)
    if merge is None:
        return read_sample(paths, reading, multi_label)
    # With one model, a label that it lacks is more likely a typo than a class.
    # People may have their own name for its "none of these", though.
    is_closed = is_alone and class_position(NONE_OF_THESE, models[0].classes) is None
    return read_answers(
        paths, reading, multi_label, merge, models[0].classes if is_closed else None
    )
