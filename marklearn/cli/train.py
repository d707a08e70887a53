"""train."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from marklearn.cli.options import (
    Data,
    Device,
    EncoderName,
    EncoderQuality,
    Language,
    Merge,
    named,
    reads_data,
)
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.errors import InputError
from marklearn.learners import DEFAULT_METHOD, DEFAULT_TUNING_METHOD, METHODS, method_or_default
from marklearn.terminal import counted, note

if TYPE_CHECKING:
    from marklearn.corpus.readers import ReadOptions
    from marklearn.model.trained import Model

_METHOD_HELP = (
    f"{', '.join(METHODS)}. By default {DEFAULT_METHOD}, or {DEFAULT_TUNING_METHOD} to fine-tune."
)


@reads_data
def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    reading: "ReadOptions",
    method: Annotated[str | None, Option(metavar="NAME", help=_METHOD_HELP)] = None,
    quality: EncoderQuality = None,
    encoder: EncoderName = None,
    unlabelled: Annotated[
        Path | None, Option(metavar="FILE", help="More documents of the same kind, for auto.")
    ] = None,
    unlabelled_format: Annotated[
        str | None, Option(metavar="NAME", help="With --unlabelled: as --format, for that file.")
    ] = None,
    equal_classes: Annotated[
        bool, Option("--equal-classes", help="With --unlabelled: its classes are equally large.")
    ] = False,
    pooling: Annotated[
        Literal["mean", "cls", "static"] | None,
        Option(
            help="Of a sentence's tokens. static takes the encoder's word vectors alone.",
            show_default="mean",
        ),
    ] = None,
    max_tokens: Annotated[int, Option(min=8, help="The encoder's window.")] = 128,
    multi_label: Annotated[
        bool, Option("--multi-label", help="Even if no document has two labels.")
    ] = False,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Seeds the first weights.")] = 0,
    merge: Merge = "intersection",
    language: Language = "en",
    bundle: Annotated[bool, Option("--bundle", help="Add the encoder, for offline use.")] = False,
    device: Device = "auto",
    finetune: Annotated[
        str, Option(metavar="none|K|all", help="Train the encoder too: its top K layers, or all.")
    ] = "none",
    epochs: Annotated[int | None, Option(help="With --finetune. By default 10.")] = None,
    lambdas: Annotated[
        list[float] | None,
        Option("--lambda", help="With --finetune: a value for lwr-rc's grid. Repeat it for more."),
    ] = None,
    encoder_learning_rate: Annotated[
        float | None, Option(help="With --finetune. By default 2e-5.")
    ] = None,
    batch_documents: Annotated[
        int | None, Option(help="With --finetune: documents a step. By default 1.")
    ] = None,
    max_sentences: Annotated[
        int | None, Option(help="With --finetune: read only a document's first sentences.")
    ] = None,
    gradient_checkpointing: Annotated[
        bool, Option("--gradient-checkpointing", help="With --finetune: slower, in less memory.")
    ] = False,
) -> None:
    """Learn a model from labels and highlights."""
    from marklearn.corpus.loading import read_labelled, read_unlabelled
    from marklearn.corpus.sentences import Splitter
    from marklearn.learners.settings import tuning_settings
    from marklearn.model.storage import check_destination, save_model
    from marklearn.model.training import checkpoint_for, drop_test_and_leaks, train_model

    settings = tuning_settings(
        finetune,
        epochs=epochs,
        lambdas=lambdas or None,
        encoder_learning_rate=encoder_learning_rate,
        batch_documents=batch_documents,
        max_sentences=max_sentences,
        gradient_checkpointing=gradient_checkpointing or None,
    )
    is_tuned = settings.finetune != "none"
    method = method_or_default(method, is_tuned)
    check_destination(output)
    splitter = Splitter(language)
    if quality == "fast" and pooling not in (None, "static"):
        raise InputError(f"--quality fast means --pooling static, not {pooling}. Leave one out.")
    spec = encoder_spec(quality, encoder, language, is_tuned=is_tuned)
    spec = replace(spec, pooling=pooling or spec.pooling, max_tokens=max_tokens)
    if (unlabelled_format or equal_classes) and not unlabelled:
        flag = "--equal-classes" if equal_classes else "--unlabelled-format"
        raise InputError(f"{flag} applies only with --unlabelled. Give both, or neither.")
    if unlabelled and method != "auto":
        raise InputError(f'the method "{method}" cannot use --unlabelled. Only auto does.')
    labelled = read_labelled(data, reading, merge, multi_label or None)
    documents = drop_test_and_leaks(labelled, named(data))
    if equal_classes and isinstance(documents[0].label, tuple):
        raise InputError("--equal-classes needs one label a document. Leave it out.")
    pile = (
        read_unlabelled(unlabelled, replace(reading, format=unlabelled_format), labelled)
        if unlabelled
        else []
    )
    job = (
        documents,
        open_encoder(METHODS[method].encoder_spec(spec), device),
        method,
        splitter,
        seed,
    )
    checkpoint = checkpoint_for(*job, settings) if is_tuned else None
    model = train_model(
        *job,
        "Encoding",
        settings=settings,
        device=device,
        checkpoint=checkpoint,
        unlabelled=pile,
        equal_classes=equal_classes,
    )
    save_model(model, output, bundle)
    if checkpoint:
        checkpoint.discard()
    _describe(model, output)


def _describe(model: "Model", output: Path) -> None:
    from marklearn.terminal import table

    marked, chosen = model.training["highlighted_documents"], model.predictor.fitted_params
    if not marked and METHODS[model.method].uses_rationales:
        note("No document has a highlight, so only labels were used. See `marklearn check`.")
    print(
        f"Trained {model.method} on {counted(model.documents, 'document')} in "
        f"{len(model.classes)} classes, {marked:,} with highlights. The model is in {output}."
    )
    if "cv_accuracy" in chosen:
        print(
            f"Cross-validated accuracy {chosen['cv_accuracy']:.0%}: on documents like these, "
            f"expect {chosen['cv_low']:.0%} to {chosen['cv_high']:.0%}."
        )
    counts = zip(model.classes, model.training["documents_by_class"], strict=True)
    print(table(["Class", "Documents"], counts))
