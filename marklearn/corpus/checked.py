"""Reading the documents that people have checked, against which predictions are measured."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from marklearn.corpus.labels import label_key, labelled_records
from marklearn.corpus.loading import merge_and_report, read_records
from marklearn.corpus.merge import Strategy
from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.read_report import UNKNOWN_LABEL, ReadReport
from marklearn.corpus.readers import ReadOptions, project
from marklearn.corpus.readers.parsing.cells import as_label
from marklearn.corpus.readers.parsing.columns import plain
from marklearn.corpus.readers.parsing.shapes import holds_spans
from marklearn.corpus.record import Document, Label
from marklearn.corpus.schema import parse_record
from marklearn.errors import InputError, suggest
from marklearn.project import Project
from marklearn.terminal import counted, muted, note

# How a project's export says that a document was no random draw.
_PICKED = ("active", "search", "known")
_COLUMN = "probability_"


@dataclass(frozen=True)
class Checked:
    """A random sample of a stream as it comes, with each repeat that was drawn."""

    documents: list[Document] = field(default_factory=list)
    # Further rows with the id and text of one of those. The stream may have repeated them, or
    # only the export.
    doubled: list[Document] = field(default_factory=list)
    # A project's answers that were not random draws.
    others: list[Document] = field(default_factory=list)
    # The records that a check sample could not draw, since the model had learnt them.
    withheld: list[Document] = field(default_factory=list)


def read_sample(paths: Sequence[Path], options: ReadOptions, multi_label: bool | None) -> Checked:
    """Read files that are a random sample, and the random draws of projects."""
    projects = project.projects_among(paths)
    files = [path for path in paths if path not in projects]
    checked = read_answers(files, options, multi_label) if files else Checked()
    if picked := [each for each in checked.documents if each.extra.get("drawn") in _PICKED]:
        note(f'Left out {counted(len(picked), "answer")} that the column "drawn" calls picked.')
        drawn = [each for each in checked.documents if each.extra.get("drawn") not in _PICKED]
        checked = Checked(drawn, checked.doubled, picked)
    for path in projects:
        own = _without_a_teachers_answers(project.random_sample(path), path)
        if own.unlisted_repeats:
            raise InputError(
                f"{path}: it has not kept the {counted(own.unlisted_repeats, 'repeat')} of its "
                f"pile, so its sample lacks them. Run `marklearn annotate PILE --project {path}` "
                "once to add them."
            )
        if not own.drawn:
            raise InputError(
                f"{path}: it has no random draws yet. Label some with `annotate --check MODEL`."
            )
        answers = counted(len(own.drawn) + len(own.others), "answer")
        note(f"{path}: {len(own.drawn):,} of its {answers} are random draws.")
        if own.skipped:
            note(f"warning: {own.skipped:,} more were skipped, which may bias the sample.")
        checked.documents.extend(_labelled(own.drawn, str(path), multi_label))
        checked.others.extend(own.others)
        checked.withheld.extend(own.withheld)
    if not checked.documents:
        raise InputError(f"{paths[0]}: none of its documents was drawn at random. Check some.")
    return checked


def read_answers(
    paths: Sequence[Path],
    options: ReadOptions,
    multi_label: bool | None,
    strategy: Strategy = "union",
    classes: Sequence[Label] | None = None,
) -> Checked:
    """Read people's labels, also of unreadable files. Given `classes`, others make a bad row."""
    source, report, doubled = ", ".join(map(str, paths)), ReadReport(), list[Document]()
    records = read_records(paths, options, report, doubled)
    for path in project.projects_among(paths):
        # A project asks once about a text, however often it is drawn.
        ids = {str(each.id) for each in records}
        records += [each for each in project.random_sample(path).drawn if str(each.id) not in ids]
    is_named = plain(options.label_column or "label") != "label"
    if not is_named and (made := next(filter(_is_a_machines, records), None)):
        raise _not_peoples(made.origin)
    records = _labelled(records, source, multi_label, report)
    if not is_named and records and all(map(_is_as_predicted, records)):
        raise InputError(
            f"{source}: every label is the model's own likeliest class, so it would be scored "
            "against itself. If people did check these, remove the columns of probabilities."
        )
    if classes is not None:
        records = _of_classes(records, classes, options, report)
    if not (documents := merge_and_report(records, strategy)):
        raise InputError(f"{source}: the annotators agree on no label. Settle the disagreements.")
    # Each annotator has a row for each repeat, so the one with the most has them all.
    rows = Counter((str(each.id), each.annotator) for each in doubled)
    most = {id: count for (id, _), count in reversed(rows.most_common())}
    return Checked(
        documents, [each for each in documents for _ in range(most.get(str(each.id), 0))]
    )


def labels_by_id(paths: Sequence[Path], options: ReadOptions) -> Checked | None:
    """Return the answers in tables of ids and labels. Any other data gives None."""
    try:
        with muted():
            files = [read_predictions(path, options) for path in paths]
    except InputError:
        return None
    if any(row.text is not None for file in files for row in file.rows):
        return None
    answers = {}
    for file in files:
        column = file.true_column(options)
        for row in file.rows:
            if not column and (row.decided_by or (row.confidence and row.quotes)):
                raise _not_peoples(row.origin)
            label = as_label(row.extra.get(column)) if column else row.label
            answer = parse_record({"id": row.id, "text": "", "label": label}, row.origin, 0)
            if answer.label is not None:
                answers[str(row.id)] = replace(answer, split=row.as_document().split)
    if left := sum(len(file.rows) for file in files) - len(answers):
        note(f"Left out {counted(left, 'record')} with no label, or a repeated id.")
    return Checked([*answers.values()]) if answers else None


def _not_peoples(origin: str) -> InputError:
    return InputError(
        f"{origin}: this is a model's answer, and only people's count as checked. If people did "
        'check these, remove the columns "decided_by" and "evidence".'
    )


def _without_a_teachers_answers(sample: project.Sample, path: Path) -> project.Sample:
    """Keep the draws that were shown no suggestion, if the suggestions were a teacher's."""
    with Project.open(path) as opened:
        if not opened.settings.get("teacher"):
            return sample
    blind = [each for each in sample.drawn if each.extra.get("suggestion", "none") == "none"]
    shown = [each for each in sample.drawn if each.extra.get("suggestion", "none") != "none"]
    if shown:
        note(f"{path}: left out {counted(len(shown), 'draw')} that showed a teacher's answer.")
    return replace(sample, drawn=blind, others=[*sample.others, *shown])


def _labelled(
    records: Sequence[Document],
    source: str,
    multi_label: bool | None,
    report: ReadReport | None = None,
) -> list[Document]:
    unreadable = [it for it in records if it.unread and it.labels and not it.text.strip()]
    rest = [it for it in records if not (it.unread and it.labels) or it.text.strip()]
    return [*labelled_records(rest, source, multi_label, report), *unreadable]


def _is_a_machines(record: Document) -> bool:
    """Tell whether the record looks like a language model's answer."""
    keys = {plain(key) for key, value in record.extra.items() if value not in (None, "")}
    # A project's answers say how they were drawn, and people correct what `predict` writes.
    if keys & {"drawn", "decision"} or any(
        key.startswith(("probabilit", "predict")) for key in keys
    ):
        return False
    has_offsets = holds_spans(record.extra.get("evidence"))
    return has_offsets or "decidedby" in keys or {"confidence", "evidence"} <= keys


def _is_as_predicted(record: Document) -> bool:
    """Tell whether the record has probabilities, and the labels that follow from them."""
    stated = record.extra.get("probabilities")
    if not isinstance(stated, dict):
        stated = {k.partition("_")[2]: p for k, p in record.extra.items() if k.startswith(_COLUMN)}
    try:
        numbers = {label_key(name): float(p) for name, p in stated.items()}
    except (TypeError, ValueError):
        return False
    if isinstance(record.label, tuple):
        likeliest = {name for name, p in numbers.items() if p > 0.5}
    else:
        likeliest = {name for name, p in numbers.items() if p == max(numbers.values())}
    return bool(numbers) and likeliest == {*map(label_key, record.labels)}


def _of_classes(
    records: list[Document], classes: Sequence[object], options: ReadOptions, report: ReadReport
) -> list[Document]:
    kept, names, known = [], [str(each) for each in classes], set(map(label_key, classes))
    for record in records:
        if unknown := [str(each) for each in record.labels if label_key(each) not in known]:
            cause = f'the model has no class "{unknown[0]}". {suggest(unknown[0], names)}'
            report.reject(record.origin, cause, options.skip_bad_rows, UNKNOWN_LABEL)
        else:
            kept.append(record)
    report.has_good_row = bool(kept)
    report.raise_errors()
    report.show()
    return kept
