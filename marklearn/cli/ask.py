"""ask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option

from marklearn.cli.options import check_output, named, reads_data
from marklearn.errors import InputError, suggest
from marklearn.terminal import counted, note, one_line

if TYPE_CHECKING:
    from marklearn.corpus.predictions import Predicted, PredictionFile
    from marklearn.corpus.readers import ReadOptions
    from marklearn.corpus.record import Document, Label
    from marklearn.llm.question import Question, Verdict
    from marklearn.model.trained import Evidence
    from marklearn.outputs.rows import Row

Given = TypeVar("Given", "Document", "Predicted")


@reads_data
def ask(
    pile: Annotated[
        list[Path],
        Argument(metavar="PILE...", help="Files or folders; with --doubtful, predictions."),
    ],
    reading: "ReadOptions",
    llm: Annotated[str, Option(metavar="NAME", help="The model's name on the server.")],
    url: Annotated[
        str | None,
        Option(
            "--url",
            metavar="URL",
            envvar="MARKLEARN_LLM_URL",
            help="An OpenAI-compatible API. Its key is read from MARKLEARN_LLM_KEY.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .jsonl, .csv, .tsv, .xlsx, .ris or .html file."),
    ] = None,
    descriptions: Annotated[
        Path | None, Option(metavar="FILE", help="A table of label and description.")
    ] = None,
    criteria: Annotated[
        str, Option(metavar="TEXT", help="What is relevant, or rules for the described classes.")
    ] = "",
    multi_label: Annotated[
        bool, Option("--multi-label", help="Any number of labels a document.")
    ] = False,
    examples: Annotated[
        Path | None, Option(metavar="DATA", help="Highlighted documents, of which it sees a few.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="Ask about a random sample of this size.")
    ] = None,
    doubtful: Annotated[
        float | None,
        Option(metavar="SHARE", help="Ask about this least sure share, and pass the rest through."),
    ] = None,
    parallel: Annotated[int, Option(metavar="N", min=1, max=256, help="Requests at once.")] = 4,
    window: Annotated[
        int, Option(metavar="TOKENS", min=256, help="The most that the model reads at once.")
    ] = 4096,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.1, help="How long the server may stay silent.")
    ] = 180,
) -> None:
    """Have a language model label documents, and quote the words that decided."""
    from marklearn.corpus.readers import ReadOptions, read_documents
    from marklearn.llm.choosing import is_readable, least_sure, random_sample
    from marklearn.llm.reader import read_all
    from marklearn.llm.server import Endpoint, checked_url, key_from_environment
    from marklearn.outputs.writers import write_rows, writer_for

    endpoint = Endpoint(llm, checked_url(url), key_from_environment(), parallel, timeout, window)
    if output:
        writer_for(output)
        check_output(output, pile, reading)
        check_output(output, [*filter(None, [descriptions, examples])], ReadOptions())
    if doubtful is not None and not (0 < doubtful <= 1 and len(pile) == 1):
        raise InputError("--doubtful takes one file of predictions, and a share such as 0.2.")
    earlier = _earlier_predictions(pile[0], reading) if doubtful else None
    question = _question(descriptions, criteria.strip(), multi_label, examples, reading, earlier)
    if earlier and doubtful:
        documents = [_without_prediction(row) for row in earlier.rows]
        chosen = least_sure(earlier, doubtful, limit)
    else:
        read = read_documents(pile, replace(reading, only_text=True))
        documents = [*map(_with_columns_apart, read)]
        chosen = random_sample(documents, limit) if limit else list(range(len(documents)))
    if len(chosen) < len(documents):
        kind = "The least sure" if earlier else "A random sample of those that can be read"
        note(f"{kind}: {len(chosen):,} of {counted(len(documents), 'document')}.")

    texts = [documents[at].text for at in chosen if is_readable(documents[at])]
    if not texts and not earlier:
        raise InputError(f"{named(pile)}: no document can be read whole. See `marklearn check`.")
    verdicts = read_all(texts, question, endpoint)
    if lost := sum(each.lost_quotes for each in verdicts.values()):
        note(f"Dropped {counted(lost, 'quote')} that the documents do not hold.")
    rows = dict(enumerate(_passed_through(earlier))) if earlier else {}
    for at in chosen:
        rows[at] = _row(documents[at], verdicts.get(documents[at].text), question, llm)
        # The first reader's doubt chose the row, so it is still no fair check of the two together.
        rows[at] |= {"learnt": True} if earlier and earlier.rows[at].is_learnt else {}
    note(write_rows(output, [*rows.values()], [*map(str, question.classes)], question.multi_label))


def _earlier_predictions(path: Path, reading: "ReadOptions") -> "PredictionFile":
    from marklearn.corpus.predictions import read_predictions

    file = read_predictions(path, reading)
    page = path / "index.html" if path.is_dir() else path.with_suffix(".html")
    # In a folder of copies, the tables have the predictions and only the page has the texts.
    if page.stem == "index" and page.is_file() and all(row.text is None for row in file.rows):
        shown = read_predictions(page).rows
        found = file.match([row.as_document() for row in shown]).rows
        file = replace(file, rows=[row or own for row, own in zip(found, shown, strict=True)])
    # Only a project's predictions say who gave the "decision". Any other is a column of the pile's.
    if any("input_decided_by" in row.extra for row in file.rows):
        return file
    return replace(file, rows=[*map(_with_columns_apart, file.rows)])


def _question(
    descriptions: Path | None,
    criteria: str,
    multi_label: bool,
    examples: Path | None,
    reading: "ReadOptions",
    earlier: "PredictionFile | None",
) -> "Question":
    from marklearn.corpus.labels import label_key
    from marklearn.corpus.readers.descriptions import read_descriptions
    from marklearn.llm.question import Question

    if not (descriptions or criteria):
        raise InputError("say what to look for, with --descriptions FILE or --criteria TEXT.")
    described = read_descriptions(descriptions) if descriptions else {}
    multi_label = multi_label or bool(earlier and earlier.multi_label)
    shown = _examples(examples, reading, multi_label) if examples else []
    used = [*(earlier.classes if earlier else []), *(it for each in shown for it in each.labels)]
    if not (described or used):
        described = {"relevant": "It meets the criteria."}
        described |= {} if multi_label else {"irrelevant": ""}
    # A class is written as the predictions or the examples spell it.
    spellings = {label_key(each): each for each in reversed([*used, *described])}
    classes: dict[Label, str] = {spellings[label_key(k)]: text for k, text in described.items()}
    bare = [each for each in reversed(spellings.values()) if each not in classes]
    unused = [name for name in described if label_key(name) not in map(label_key, used)]
    if bare and unused and len(described) > 1 and earlier:
        raise InputError(
            f'{descriptions}: it lacks the class "{one_line(bare[0])}" of {earlier.path}. '
            f"{suggest(str(bare[0]), unused)}"
        )
    classes |= dict.fromkeys(bare, "")
    if len(classes) == 1 and not multi_label:
        classes.setdefault("other", "")
    return Question(classes, multi_label, criteria, shown)


def _examples(path: Path, reading: "ReadOptions", multi_label: bool) -> "Sequence[Document]":
    from marklearn.corpus.loading import read_labelled
    from marklearn.llm.question import choose_examples

    options = replace(reading, format=None, sheet=None)
    labelled = read_labelled([path], options, "intersection", multi_label or None)
    if not multi_label and any(isinstance(each.label, tuple) for each in labelled):
        raise InputError(f"{path}: some examples have several labels. Pass --multi-label.")
    chosen = choose_examples([each for each in labelled if each.split != "test"])
    note(f"Each request shows {counted(len(chosen), 'example')} from {path}.")
    return chosen


def _with_columns_apart(given: Given) -> Given:
    """Rename the input's columns that would pass for a person's answer, or for our figures."""
    from marklearn.corpus.readers.parsing.columns import plain
    from marklearn.outputs.rows import DECISION_KEYS, giving_way

    ours = [
        key
        for key in given.extra
        if plain(key) in DECISION_KEYS or plain(key).startswith("probabilit")
    ]
    return replace(given, extra=giving_way(given.extra, ours))


def _without_prediction(row: "Predicted") -> "Document":
    stale = ("answer", "decision", "decided_by", "learnt")
    extra = {key: value for key, value in row.extra.items() if key not in stale}
    return replace(row.as_document(), label=None, extra=extra)


def _passed_through(file: "PredictionFile") -> "Iterator[Row]":
    for row in file.rows:
        record = {"id": row.id, "label": None, "probabilities": None} | row.as_record()
        if record["label"] is not None:
            record.setdefault("decided_by", "model" if row.probabilities else file.path.name)
        yield record | {"text": row.text or ""}


def _row(document: "Document", verdict: "Verdict | None", question: "Question", llm: str) -> "Row":
    from marklearn.corpus.reasons import NONE_OF_THESE
    from marklearn.outputs.rows import new_row

    if verdict is None or verdict.reason:
        return new_row(document, evidence=[], reason=verdict.reason if verdict else None)
    one = next(iter(verdict.labels), question.catch_all)
    label = [*verdict.labels] if question.multi_label else one
    evidence: list[Evidence] = []
    for span in verdict.evidence:
        evidence.append({"start": span.start, "end": span.end, "weight": 1.0})
        if question.multi_label and span.label is not None:
            evidence[-1]["label"] = span.label
    return new_row(
        document,
        label=label,
        confidence=None if label is None else verdict.confidence,
        evidence=evidence,
        reason=NONE_OF_THESE if label is None else None,
        decided_by=llm,
    )
