"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from marklearn.cli import help as sections
from marklearn.corpus.merge import Strategy
from marklearn.errors import InputError
from marklearn.learners import FINE_TUNING, METHODS
from marklearn.learners.settings import TrainConfig
from marklearn.terminal import muted

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions

Data = Annotated[
    list[Path], Argument(metavar="DATA...", help="Files or folders. The format is detected.")
]
ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A folder that `train` wrote.")]
EncoderName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="A Hugging Face model or folder, a word2vec file, or tfidf (offline).",
        show_default="the quality's",
    ),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda", "mps"],
    Option(help="Where the encoder runs.", rich_help_panel=sections.MORE),
]
Merge = Annotated[
    Strategy,
    Option(
        help="Keep the words that all, any or most annotators marked.",
        rich_help_panel=sections.MORE,
    ),
]
MultiLabel = Annotated[
    bool, Option("--multi-label", help="Allow several labels, even if no document has two.")
]
Teacher = Annotated[
    Path | None,
    Option(metavar="ANSWERS", help="Predictions to learn from too, such as those of `ask`."),
]
# `reads_data` hands it to the readers.
Descriptions = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A table of the classes, with the colour that marks each.",
        rich_help_panel=sections.READING,
    ),
]
Explain = Annotated[bool, Option("--explain", help="Add the deciding sentences.")]
MinConfidence = Annotated[float, Option(min=0, max=1, help="Give no label below this probability.")]
Command = Callable[..., None]

_FLAG_TYPES = {"lambdas": list[float], "finetune": str, "descriptions": Path}
_METAVARS = {
    "descriptions": "FILE",
    "finetune": "auto|none|K|all",
    "method": "NAME",
    "encoder": "NAME",
    "language": "CODE",
    "lambdas": "X",
    "prefix": "TEXT",
}
# The training options that stand at the top of a command's help.
_MAIN_OPTIONS = ("quality", "language", "descriptions")
_READING: dict[str, tuple[Any, str | None, str]] = {
    "text_column": (list[str], "NAME", "The column or key of the documents. Several are joined."),
    "label_column": (str, "NAME", "The column or key of the labels."),
    "rationales_column": (str, "NAME", "The column or key of the highlighted phrases, or none."),
    "id_column": (str, "NAME", "The column or key of the ids."),
    "annotator_column": (str, "NAME", "The column or key of the annotators."),
    "labels": (Path, "FILE", "A table of ids or file names, and their labels."),
    "format": (str, "NAME", "The format, where detection does not find it."),
    "encoding": (str, "NAME", "The text encoding, such as cp1252."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "missing_label": (list[str], "VALUE", 'A label that means "not labelled", such as -1.'),
    "highlight_labels": (bool, None, "Take a document's labels from its highlights."),
    "texts": (Path, "FOLDER", "The text files, where the data holds only their names."),
    "html": (bool, None, "Read the HTML in texts as a browser shows it."),
    "deduplicate": (bool, None, "Keep each paper once, in one file too."),
    "skip_bad_rows": (bool, None, "Go on without the rows that cannot be read, and list them."),
}


def with_flags(
    argument: str, flags: Mapping[str, Any], gather: Callable[..., Any]
) -> Callable[[Command], Command]:
    """Replace a command's `argument` by `flags`, whose values `gather` makes into that argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**arguments: Any) -> None:
            gathered = gather(**{name: arguments.pop(name) for name in flags})
            command(**arguments, **{argument: gathered})

        own = inspect.signature(command).parameters.values()
        parameters = [parameter for parameter in own if parameter.name != argument] + [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in flags.items()
        ]
        vars(gathering)["__signature__"] = inspect.Signature(parameters)
        gathering.__annotations__ = {each.name: each.annotation for each in parameters}
        return gathering

    return decorate


def reads_data(command: Command, without: Sequence[str] = ()) -> Command:
    """Give the command one flag for each way of reading, gathered into its `reading` argument."""
    flags = {
        name: Annotated[
            kind | None,
            Option(
                _flag(name), metavar=metavar, help=explanation, rich_help_panel=sections.READING
            ),
        ]
        for name, (kind, metavar, explanation) in _READING.items()
        if name not in without
    }

    @functools.wraps(command)
    def with_descriptions(reading: "ReadOptions", **arguments: Any) -> None:
        # That table says what the highlights' colours mean.
        command(reading=replace(reading, descriptions=arguments.get("descriptions")), **arguments)

    return with_flags("reading", flags, _read_options)(with_descriptions)


def _read_options(**flags: Any) -> "ReadOptions":
    from marklearn.corpus.readers import ReadOptions

    return ReadOptions(**{name: value for name, value in flags.items() if value is not None})


def trains(*, without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Give the command the flags of TrainConfig, gathered into its `config` argument."""
    flags = {}
    for name, field in TrainConfig.model_fields.items():
        if field.description and name not in without:
            kind: Any = _FLAG_TYPES.get(name, field.annotation)
            section = sections.FINE_TUNING if name in FINE_TUNING else sections.MORE
            default = "" if field.default in (None, False, {}) else f"  [default: {field.default}]"
            option = Option(
                _flag(name),
                metavar=_METAVARS.get(name),
                help=field.description + default,
                rich_help_panel=None if name in _MAIN_OPTIONS else section,
            )
            flags[name] = Annotated[kind | None, option]
    return with_flags("config", flags, _train_config)


def _train_config(**flags: Any) -> TrainConfig:
    from marklearn.corpus.readers.descriptions import read_descriptions

    if path := flags.get("descriptions"):
        flags["descriptions"] = read_descriptions(path)
    config = TrainConfig.of(**flags)
    unread = {*FINE_TUNING, "lambdas"} - {"finetune", *METHODS[config.method].settings}
    if not config.is_tuned and (idle := sorted(unread & config.model_fields_set)):
        raise InputError(f"{idle[0]} applies only with finetune K or all. Set both, or neither.")
    return config


def _flag(name: str) -> str:
    special = {"lambdas": "--lambda", "deduplicate": "--deduplicate/--keep-duplicates"}
    return special.get(name, f"--{name.replace('_', '-')}")


def named(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths))


def _files_behind(paths: Sequence[Path]) -> list[Path]:
    """Return the files that any projects among these were made from, if they are still there."""
    from marklearn.corpus.readers.project import projects_among
    from marklearn.project import Project

    found = []
    for path in projects_among(paths):
        with Project.open(path) as project:
            found += [it for each in project.searches.all() for it in each.paths if it.is_file()]
    return found


def check_output(output: Path, data: Sequence[Path], reading: "ReadOptions") -> None:
    from marklearn.corpus.readers import files_read

    if output.is_dir():
        raise InputError(f"{output}: it is a folder. Name a file to write.")
    if not output.exists():
        return
    with muted():
        read = [*files_read(data, reading)]
        if any(map(output.samefile, [*read, *_files_behind(read)])):
            raise InputError(f"{output}: the output would replace its own input. Choose another.")
    if output.name == "model.json" and any(output.parent.glob("weights-*.safetensors")):
        raise InputError(f"{output}: it is part of a model. Choose another name.")
