"""The `train` command."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.cli.options import Merge, MultiLabel, named, reads_data, trains
from marklearn.errors import InputError
from marklearn.learners import METHODS
from marklearn.learners.settings import TrainConfig
from marklearn.terminal import counted, muted, note, table

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions
    from marklearn.model.trained import Model


@reads_data
@trains()
def train(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    reading: "ReadOptions",
    config: TrainConfig,
    data: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA...", help="Files or folders. With --descriptions, labels are optional."
        ),
    ] = None,
    unlabelled: Annotated[
        Path | None, Option(metavar="FILE", help="More documents of the same kind, for auto.")
    ] = None,
    unlabelled_format: Annotated[
        str | None, Option(metavar="NAME", help="With --unlabelled: as --format, for that file.")
    ] = None,
    multi_label: MultiLabel = False,
    merge: Merge = "intersection",
    bundle: Annotated[bool, Option("--bundle", help="Add the encoder, for offline use.")] = False,
) -> None:
    """Learn a model from labels and highlights."""
    from marklearn.corpus.language import note_language
    from marklearn.corpus.loading import read_labelled, read_unlabelled
    from marklearn.corpus.readers.project import joins_titles, projects_among
    from marklearn.model import training
    from marklearn.model.storage import check_destination, save_model

    check_destination(output)
    if (unlabelled_format or config.equal_classes) and not unlabelled:
        flag = "--equal-classes" if config.equal_classes else "--unlabelled-format"
        raise InputError(f"{flag} applies only with --unlabelled. Give both, or neither.")
    if unlabelled:
        config.require_auto("--unlabelled")
    data = data or []
    if config.descriptions and not _has_labels(data, reading):
        if multi_label or not (data or unlabelled):
            raise InputError(
                "descriptions alone give one label a document, and need a pile of documents. "
                "Name the pile as DATA, and leave --multi-label out or add labels."
            )
        labelled, pile = [], [each for path in data for each in read_unlabelled(path, reading, [])]
    elif data:
        labelled, pile = read_labelled(data, reading, merge, multi_label or None), []
    else:
        raise InputError("name the labelled files, as in `marklearn train DATA -o MODEL`.")
    source = named(data) or "--descriptions"
    documents = training.drop_test_and_leaks(labelled, source, config.descriptions)
    if unlabelled:
        pile += read_unlabelled(unlabelled, replace(reading, format=unlabelled_format), labelled)
    if config.language == "en" and not config.encoder:
        note_language(each.text for each in documents or pile)
    encoder = config.open_encoder()
    with training.resumable(documents, config, encoder) as checkpoint:
        model = training.train(
            documents, config, encoder, unlabelled=pile, checkpoint=checkpoint, title="Encoding"
        )
        # What learnt from one column goes on reading one.
        is_joined = all(map(joins_titles, projects_among(data))) and len(reading.text_columns) != 1
        save_model(replace(model, join_title=is_joined), output, bundle)
    _describe(model, output)


def _has_labels(data: list[Path], reading: "ReadOptions") -> bool:
    from marklearn.corpus.readers import read_documents

    with muted():
        return bool(data) and any(each.labels for each in read_documents(data, reading))


def _describe(model: "Model", output: Path) -> None:
    from marklearn.corpus.classes import class_warnings
    from marklearn.model.estimate import class_table, cross_validated, describe_estimate

    marked, scores = model.training.highlighted_documents, cross_validated(model)
    sizes = dict(zip(model.classes, model.training.documents_by_class, strict=True))
    for warning in class_warnings(sizes) if model.documents else ():
        note(f"warning: {warning}")
    if model.documents and not marked and METHODS[model.method].uses_rationales:
        note("No document has a highlight, so only labels were used. See `marklearn check`.")
    print(
        f"Trained {model.method} on {counted(model.documents, 'document')} in "
        f"{len(model.classes)} classes, {marked:,} with highlights. The model is in {output}."
    )
    print(*describe_estimate(model, scores), table(*class_table(model, scores)), sep="\n")
