"""What `calibrate` found, in words and tables, and a file of predictions under its threshold."""

from collections.abc import Iterator
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from marklearn.corpus.classes import quoted
from marklearn.corpus.predictions import Predicted, PredictionFile
from marklearn.corpus.readers.parsing.shapes import without
from marklearn.corpus.statistics import wilson_interval
from marklearn.model.calibration import ALL, FEWEST_TO_FORECAST, Calibration, Cut, routed
from marklearn.model.thresholds import Threshold, fewest_documents, percent
from marklearn.outputs.rows import Row, new_row
from marklearn.outputs.writers import write_rows
from marklearn.terminal import counted, one_line, table, wrapped

_MOST_CLASSES = 20


def as_json(found: Calibration) -> dict[str, Any]:
    goal = found.goal
    refused = dict.fromkeys(each.name for each in fields(Threshold)) | {
        "precision": goal.precision,
        "confidence_level": goal.confidence_level,
        "documents": found.documents,
        "let_through": 0,
        "right": 0,
        "none": goal.none,
    }
    return (asdict(found.threshold) if found.threshold else refused) | {
        "larger_sample": found.larger,
        "set_aside": found.set_aside,
        "table": {name: [*map(asdict, cuts)] for name, cuts in found.cuts.items()},
    }


def as_text(found: Calibration) -> str:
    heads = ["Predicted", "Confidence from", "Let through", "Right", "Precision", "Proven"]
    heads += [f"With {found.larger:,}", f"For {percent(found.goal.precision)}"]
    shown = [*found.cuts.items()][: 1 + _MOST_CLASSES]
    rows = [
        [name * (not index), *_cells(cut, found)]
        for name, cuts in shown
        for index, cut in enumerate(cuts)
    ]
    legend = (
        f"Let through is a share of all {counted(found.documents, 'checked document')}. Proven is "
        "the highest --precision that lets so much through. If more documents were as often right, "
        "the last two columns say what a larger sample would prove, and how large it must be."
    )
    if hidden := len(found.cuts) - len(shown):
        legend += f" --json has {hidden:,} more classes."
    if found.set_aside:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in found.set_aside.items())
        legend += f" No threshold lets these through: {reasons}."
    parts = [wrapped(" ".join(_outcome(found)))] if found.threshold else []
    return "\n\n".join([*parts, *([table(heads, rows), wrapped(legend)] if rows else [])])


def refusal(found: Calibration) -> str:
    """Say that the sample proves nothing, and what can be had instead."""
    goal, precision = found.goal, percent(found.goal.precision)
    fewest = fewest_documents(goal.precision, 1 - goal.confidence_level)
    kind = " for any class" if goal.by_class else ""
    opening = (
        f"{counted(found.documents, 'new document')} cannot prove {precision} precision{kind}."
    )
    if found.documents < fewest:
        return wrapped(
            f"{opening} That takes {fewest} right labels without an error, and as a rule several "
            "hundred documents. Check a larger random sample that the model has not learnt."
        )
    own = [(name, it) for name, cuts in found.cuts.items() for it in cuts]
    own = [(name, it) for name, it in own if (name != ALL) == goal.by_class]
    advice = [*_other_promise(found)]
    if proven := [(it.proven, it.let_through, name) for name, it in own if it.proven]:
        best, through, name = max(proven)
        advice.append(
            f"--precision {best:g} is proven, for {through / found.documents:.0%} of the documents"
            f"{_as(name)}."
        )
    if hopeful := [(name, it) for name, it in own if it.documents_needed]:
        name, cut = min(hopeful, key=lambda each: (each[1].documents_needed, -each[1].let_through))
        why = f": {precision} takes at least {fewest}" * (cut.let_through < fewest)
        advice.append(
            f"{cut.right:,} of the surest {cut.let_through:,} labels{_as(name)} are right, but "
            f"they are too few{why}. If they stay as good, checking {cut.documents_needed:,} "
            "documents in all would prove it."
        )
    elif not found.other:
        advice.append(
            f"No large enough share of the labels is {precision} right, so checking more is "
            "unlikely to help. Train on more documents, or get better predictions."
        )
    return "\n".join([opening, *(wrapped(f"- {each}", indent="  ") for each in advice)])


def write_routed(file: PredictionFile, threshold: Threshold, output: Path) -> str:
    """Write the rows as `predict` would under the threshold, and return a line that says so."""
    rows = [_row(routed(each, threshold), number) for number, each in enumerate(file.rows, start=1)]
    return write_rows(output, rows, [*map(str, file.classes)], file.multi_label)


def _row(row: Predicted, number: int) -> Row:
    record = row.as_record()
    extra = {"suggestion": record["suggestion"]} if "suggestion" in record else {}
    # A row that came without its text is not an empty document.
    document = replace(
        row.as_document(),
        id=f"row-{number}" if row.id is None else row.id,
        text=row.text or "?",
        label=None,
        extra=extra | without(row.extra, "learnt"),
    )
    written = new_row(
        document,
        label=record["label"],
        probabilities=record.get("probabilities"),
        confidence=record.get("confidence"),
        evidence=record["evidence"] if row.evidence else None,
        reason=row.reason,
        decided_by=row.decided_by,
        learnt=row.is_learnt,
    )
    return written | {"text": row.text or ""}


def _outcome(found: Calibration) -> Iterator[str]:
    threshold = found.threshold
    assert threshold
    through, total = threshold.let_through, threshold.documents
    low, high = wilson_interval(through, total)
    yield one_line(threshold.promise())
    yield (
        f"It lets through {through / total:.0%} of such documents ({low:.0%} to {high:.0%}): here "
        f"{through:,} of {total:,}, with {counted(through - threshold.right, 'error')}."
    )
    if through < total:
        yield "The rest go to a person."
    if not threshold.by_class:
        yield "The promise is for all classes together."
    if found.weak_classes:
        yield (
            f"Taken alone, {quoted(found.weak_classes)} fell short of it here. --by-class makes "
            "it for each class."
        )


def _other_promise(found: Calibration) -> Iterator[str]:
    if other := found.other:
        share = f"{other.let_through / other.documents:.0%} of the documents"
        if other.by_class:
            yield f"--by-class lets {share} through, as {quoted([*other.by_class])}."
        else:
            yield f"One promise for all classes together, without --by-class, lets {share} through."


def _as(name: str) -> str:
    return "" if name == ALL else f' as "{one_line(name)}"'


def _cells(cut: Cut, found: Calibration) -> list[str]:
    return [
        f"{cut.min_confidence:.3f}" if cut.min_confidence else "–",
        f"{cut.let_through / found.documents:.0%}",
        f"{cut.right:,} of {cut.let_through:,}",
        f"{cut.right / cut.let_through:.1%}",
        *(percent(each) if each else "–" for each in (cut.proven, cut.proven_by_larger)),
        _verdict(cut, found.goal.precision),
    ]


def _verdict(cut: Cut, precision: float) -> str:
    if (cut.proven or 0) >= precision:
        return "chosen" if cut.is_chosen else "proven"
    if cut.documents_needed:
        return f"check {cut.documents_needed:,}"
    if cut.let_through < FEWEST_TO_FORECAST:
        return "too few to tell"
    return "too close to call" if cut.right > precision * cut.let_through else "too many errors"
