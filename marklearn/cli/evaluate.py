"""evaluate."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from itertools import combinations, compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from marklearn.cli.audited import AsJson, NoneClass, is_model, open_source, read_checked
from marklearn.cli.help import MORE
from marklearn.cli.options import Descriptions, Device, Merge, reads_data
from marklearn.errors import InputError
from marklearn.terminal import counted, muted, note

if TYPE_CHECKING:
    from marklearn.cli.audited import Source
    from marklearn.corpus.readers import ReadOptions
    from marklearn.corpus.record import Document
    from marklearn.model.predictions import Predictions

_TABLES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx")


@reads_data
def evaluate(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="MODEL DATA",
            help="A model or a file of predictions, and then documents that people labelled.",
        ),
    ],
    reading: "ReadOptions",
    checked: Annotated[
        list[Path] | None,
        Option(
            metavar="DATA",
            help="The labelled documents. Every argument is then scored.",
            rich_help_panel=MORE,
        ),
    ] = None,
    details: Annotated[
        bool, Option("--details", help="Also score the confidences and the evidence.")
    ] = False,
    none: NoneClass = None,
    descriptions: Descriptions = None,
    as_json: AsJson = False,
    merge: Merge = "intersection",
    device: Device = "auto",
) -> None:
    """Show how often a model or a file of predictions is right.

    \b
    Score one:    marklearn evaluate model checked.csv
    Compare two:  marklearn evaluate model answers.csv checked.csv
    """
    from marklearn.model.comparison import difference
    from marklearn.model.evaluation import score_predictions
    from marklearn.outputs.scores import comparison_text, scores_text

    scored, data = (paths, checked) if checked else _sources_and_data(paths, reading)
    are_distinct = len({path.name for path in scored} - {""}) == len(scored)
    names = [path.name if are_distinct else str(path) for path in scored]
    sources = {k: open_source(path, reading, none) for k, path in zip(names, scored, strict=True)}
    answers = read_checked(data, reading, [*sources.values()], merge)
    if doubled := len(answers.doubled):
        note(f"Left out {counted(doubled, 'record')} whose text repeats an earlier one.")
    documents = answers.documents
    tests = [document for document in documents if document.split == "test"]
    if 0 < len(tests) < len(documents):
        note(f"Scoring only the {counted(len(tests), 'document')} of the test split.")
    documents, found = _predicted(sources, tests or documents, device)
    results = {
        name: score_predictions(own, documents, is_compared=len(found) > 1) | rest
        for name, (own, rest) in found.items()
    }
    if len(results) > 1:
        differences = [
            {"first": one, "second": other}
            | asdict(difference(found[one][0], found[other][0], documents))
            for other, one in combinations(found, 2)
        ]
        whole = {"documents": len(documents), "results": results, "differences": differences}
        print(_json(whole) if as_json else comparison_text(results, differences))
        return

    ((own, rest),), (scores,) = found.values(), results.values()
    if (seen := scores["seen_in_training"]) and scores["unseen"] and not as_json:
        note(f"The model has learnt from {seen:,} of these, which are left out.")
        new = [*compress(documents, ~own.is_learnt)]
        scores = score_predictions(own.take(~own.is_learnt), new) | rest
    elif seen:
        note(f"warning: the model has learnt from {seen:,} of these, so the figures flatter it.")
    print(_json(scores) if as_json else scores_text(scores, details))


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _sources_and_data(paths: list[Path], reading: "ReadOptions") -> tuple[list[Path], list[Path]]:
    """The first path is scored and the last is labelled. Those between show which they are."""
    if len(paths) < 2:
        raise InputError(f"{paths[0]}: name the labelled documents to score it on, after it.")
    count = 1
    while count < len(paths) - 1 and _is_scored(paths[count], paths[-1], reading):
        count += 1
    if count < len(paths) - 1 and paths[count].suffix in _TABLES:
        note(f"{paths[count]} is read as people's labels. To score it, name theirs with --checked.")
    return paths[:count], paths[count:]


def _is_scored(path: Path, last: Path, reading: "ReadOptions") -> bool:
    """Tell whether the path is a model, or predictions for the documents of the last one."""
    from marklearn.corpus.loading import read_records
    from marklearn.corpus.predictions import read_predictions

    if is_model(path):
        return True
    with muted():
        try:
            file = read_predictions(path, reading)
            matches = file.match(read_checked([last], reading, [file], "union").documents)
        except InputError:
            return False
        matched = len(matches.rows) - matches.missing
        if any(row.confidence is not None or row.decided_by for row in file.rows):
            return matched > 0
        with suppress(InputError):
            # Highlights or names show a second annotator.
            if any(each.rationales or each.annotator for each in read_records([path], reading)):
                return False
    return matched > matches.missing


def _predicted(
    sources: dict[str, "Source"], documents: list["Document"], device: str
) -> tuple[list["Document"], dict[str, tuple["Predictions", dict[str, Any]]]]:
    """Return the documents that all can be scored on, and each one's predictions and evidence."""
    import numpy as np

    from marklearn.model.evaluation import predict_checked, quoted_evidence
    from marklearn.model.predictions import Predictions, in_peoples_words, matched_rows
    from marklearn.model.trained import Model

    files = {
        name: in_peoples_words(source, documents)
        for name, source in sources.items()
        if not isinstance(source, Model)
    }
    rows = {name: matched_rows(file, documents) for name, file in files.items()}
    is_common = [all(own[at] for own in rows.values()) for at in range(len(documents))]
    if not any(is_common):
        raise InputError("the files have no labelled document in common. Score each on its own.")
    if (unmatched := is_common.count(False)) and len(rows) > 1:
        note(f"Left out {counted(unmatched, 'document')} that one of the files lacks.")
    documents, found = [*compress(documents, is_common)], {}
    for name, source in sources.items():
        own = [*filter(None, compress(rows.get(name, ()), is_common))]
        if isinstance(source, Model):
            model = in_peoples_words(source, documents)
            predictions, evidence = predict_checked(model, documents, model.open_encoder(device))
        else:
            predictions, evidence = (
                Predictions.of_rows(files[name], own),
                quoted_evidence(own, documents),
            )
        deciders = dict(Counter(row.decided_by for row in own if row.decided_by).most_common())
        rest = {"evidence": evidence, "unmatched": unmatched, "decided_by": deciders}
        found[name] = predictions, rest
    if len(found) == 1:
        return documents, found

    is_unfair = np.any([own.is_unread | own.is_learnt for own, _ in found.values()], axis=0)
    if is_unfair.all():
        raise InputError("a model has learnt every readable document of these. Label new ones.")
    if is_unfair.any():
        note(f"Left out {counted(int(is_unfair.sum()), 'document')}: learnt, or not read in full.")
    fair = {name: (own.take(~is_unfair), rest) for name, (own, rest) in found.items()}
    return [*compress(documents, ~is_unfair)], fair
