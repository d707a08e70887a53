"""The `train` command."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from marklearn.cli.help import MORE
from marklearn.cli.options import Merge, MultiLabel, Teacher, reads_data, trains
from marklearn.errors import InputError
from marklearn.learners import METHODS
from marklearn.learners.settings import TrainConfig
from marklearn.terminal import counted, note, one_line, shortened, table

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions
    from marklearn.model.record import ClassProfile
    from marklearn.model.trained import Model

_LONGEST_QUOTE = 160


@reads_data
@trains()
def train(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    reading: "ReadOptions",
    config: TrainConfig,
    data: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA",
            help="Files or folders. With --descriptions or --teacher, labels are optional.",
        ),
    ] = None,
    unlabelled: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="More documents of the same kind, for auto.", rich_help_panel=MORE
        ),
    ] = None,
    unlabelled_format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="With --unlabelled: as --format, for that file.",
            rich_help_panel=MORE,
        ),
    ] = None,
    teacher: Teacher = None,
    multi_label: MultiLabel = False,
    merge: Merge = "intersection",
    bundle: Annotated[
        bool, Option("--bundle", help="Add the encoder, for offline use.", rich_help_panel=MORE)
    ] = False,
) -> None:
    """Learn a model from labels and highlights.

    Most data needs no option but -o: marklearn train tickets.csv -o model
    """
    from marklearn.corpus.language import note_language
    from marklearn.corpus.loading import read_unlabelled
    from marklearn.model.storage import check_destination, save_model
    from marklearn.model.training_data import TrainingData, for_several_labels

    check_destination(output)
    if (unlabelled_format or config.equal_classes) and not unlabelled:
        flag = "--equal-classes" if config.equal_classes else "--unlabelled-format"
        raise InputError(f"{flag} applies only with --unlabelled. Give both, or neither.")
    if unlabelled or teacher:
        config.require_auto("--unlabelled" if unlabelled else "--teacher")
    if not (data or teacher or config.descriptions):
        raise InputError("name the labelled files, as in `marklearn train DATA -o MODEL`.")
    given = TrainingData.read(data or [], reading, config.descriptions, merge, multi_label, teacher)
    if not (given.labelled or teacher or data or unlabelled):
        raise InputError("descriptions alone need a pile of documents. Name it as DATA.")
    if unlabelled:
        known = [*given.labelled, *given.teacher]
        more = read_unlabelled(unlabelled, replace(reading, format=unlabelled_format), known)
        given = replace(given, pile=[*given.pile, *more])
    if multi_label:
        given = replace(given, pile=for_several_labels(given.pile))
    if config.language == "en" and not config.encoder:
        note_language(each.text for each in [*given.labelled, *given.teacher] or given.pile)
    profiles: list[ClassProfile] = []
    model = given.train(config, config.open_encoder(), title="Encoding", show=profiles.extend)
    save_model(model, output, bundle)
    _describe(model, output)
    _show_learnt(model, profiles, is_stored=bool(config.card_examples))


def _describe(model: "Model", output: Path) -> None:
    from marklearn.learners.auto.tuned import Branched
    from marklearn.model import estimate

    marked, scores = model.training.highlighted_documents, estimate.cross_validated(model)
    teacher, taught = model.training.teacher, ""
    for warning in estimate.model_warnings(model):
        note(f"warning: {warning}")
    if model.documents and not (marked or teacher) and METHODS[model.method].uses_rationales:
        note("No document has a highlight, so only labels were used. See `marklearn check`.")
    if teacher:
        answers = counted(teacher.answers, "answer")
        taught = f", and on the teacher's {answers}, {teacher.quoted:,} with quotes"
    print(
        f"Trained {model.method} on {counted(model.documents, 'document')} in "
        f"{len(model.classes)} classes, {marked:,} with highlights{taught}. "
        f"The model is in {output}."
    )
    if isinstance(model.predictor, Branched):
        print("It has a tuned layer, with which it cross-validated better.")
    print(*estimate.describe_estimate(model, scores), sep="\n")
    print(table(*estimate.class_table(model, scores)))


def _show_learnt(model: "Model", profiles: list["ClassProfile"], is_stored: bool) -> None:
    """Write to stderr, as training text does not belong in results that may be kept."""
    lines = []
    for label, profile in zip(model.classes, profiles, strict=True):
        if profile.words or profile.sentences:
            lines.append(f"  {one_line(label)}: {one_line(', '.join(profile.words))}".rstrip())
            lines += [
                f"    “{shortened(one_line(it), _LONGEST_QUOTE)}”" for it in profile.sentences
            ]
    if lines:
        kept = "which the model's card quotes" if is_stored else "shown here and not stored"
        note("\n".join([f"What it has learnt, {kept}:", *lines]))
