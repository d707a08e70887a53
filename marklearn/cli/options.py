"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from marklearn.encoders.loading import Quality
from marklearn.errors import InputError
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
EncoderQuality = Annotated[
    Quality | None, Option(help="Trades time for accuracy.", show_default="balanced")
]
Language = Annotated[
    str, Option(metavar="CODE", help="Of the texts. Any but en takes a multilingual encoder.")
]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], Option(help="Where the encoder runs.")]
Merge = Annotated[
    Literal["intersection", "union", "majority"],
    Option(help="Keep the words that all, any or most annotators marked."),
]
Explain = Annotated[bool, Option("--explain", help="Add the deciding sentences.")]
MinConfidence = Annotated[float, Option(min=0, max=1, help="Give no label below this probability.")]

_READING = {
    "format": (str, "NAME", "The format, where detection does not find it."),
    "encoding": (str, "NAME", "The text encoding, such as cp1252."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "text_column": (str, "NAME", "The column or key of the documents."),
    "label_column": (str, "NAME", "The column or key of the labels."),
    "rationales_column": (str, "NAME", "The column or key of the highlighted phrases."),
    "id_column": (str, "NAME", "The column or key of the ids."),
    "annotator_column": (str, "NAME", "The column or key of the annotators."),
    "labels": (Path, "FILE", "A table of ids or file names, and their labels."),
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command one flag for each way of reading, gathered into its `reading` argument."""

    @functools.wraps(command)
    def gathering(**arguments: Any) -> None:
        from marklearn.corpus.readers import ReadOptions

        reading = ReadOptions(**{name: arguments.pop(name) for name in _READING})
        command(**arguments, reading=reading)

    own = inspect.signature(command).parameters.values()
    parameters = [parameter for parameter in own if parameter.name != "reading"]
    for name, (kind, metavar, explanation) in _READING.items():
        option = Option(f"--{name.replace('_', '-')}", metavar=metavar, help=explanation)
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
        )
    vars(gathering)["__signature__"] = inspect.Signature(parameters)
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering


def named(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths))


def check_output(output: Path, data: Sequence[Path], reading: "ReadOptions") -> None:
    from marklearn.corpus.readers import files_read

    if output.is_dir():
        raise InputError(f"{output}: it is a folder. Name a file to write.")
    if not output.exists():
        return
    with muted():
        if any(map(output.samefile, files_read(data, reading))):
            raise InputError(f"{output}: the output would replace its own input. Choose another.")
    if output.name == "model.json" and any(output.parent.glob("weights-*.safetensors")):
        raise InputError(f"{output}: it is part of a model. Choose another name.")
