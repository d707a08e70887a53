"""What `evaluate` prints: one set of scores, or several side by side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from marklearn.corpus.classes import quoted
from marklearn.corpus.labels import label_key
from marklearn.model.estimate import describe_baseline
from marklearn.terminal import counted, one_line, table, wrapped

Figures = Mapping[str, Any]
# A wider matrix does not fit a terminal, and its commonest cells say more.
_WIDEST_MATRIX, _CONFUSIONS = 100, 8
_LEGEND = (
    "Precision is how often a label is right, and recall how much of the class is found. F1 joins "
    "the two, and macro-F1 is its mean over the classes."
)


def scores_text(scores: Figures, details: bool = False) -> str:
    least, most = scores["macro_f1_interval"]
    low, high = scores["accuracy_interval"]
    right = "All labels right:" if scores["multi_label"] else "Accuracy"
    opening = (
        f"Macro-F1 {scores['macro_f1']:.3f} (95% interval {least:.3f} to {most:.3f}), on "
        f"{counted(scores['documents'], 'document')}.\n"
        f"{right} {scores['accuracy']:.1%} (95% interval {low:.1%} to {high:.1%})."
    )
    opening += f" Micro-F1 {scores['micro_f1']:.3f}." * scores["multi_label"]
    per_class = [
        [name, each["documents"], *_class_figures(each, scores["recall_intervals"][name])]
        for name, each in scores["per_class"].items()
    ]
    aside = {"(no answer)": scores["unanswered"], "(unreadable)": scores["unreadable"]}
    per_class += [[name, count, *"––––"] for name, count in aside.items() if count]
    sections = [
        "\n".join([opening, *map(wrapped, _caveats(scores))]),
        table(["Class", "Documents", "Precision", "Recall", "95% interval", "F1"], per_class),
        wrapped(_LEGEND),
        _confusions(scores),
        *([_confidences(scores), _evidence(scores["evidence"])] if details else []),
    ]
    return "\n\n".join(filter(None, sections))


def comparison_text(results: Mapping[str, Figures], differences: Sequence[Figures]) -> str:
    first = next(iter(results.values()))
    rows = [
        [
            name,
            *_with_interval(own, "macro_f1", "{:.3f}".format),
            *_with_interval(own, "accuracy", "{:.1%}".format),
            own["unanswered"],
        ]
        for name, own in results.items()
    ]
    right = "All labels right" if first["multi_label"] else "Accuracy"
    heads = ["Macro-F1", "95% interval", right, "95% interval"]
    pairs = [
        [
            f"{each['first']} − {each['second']}",
            *_with_interval(each, "macro_f1", "{:+.3f}".format),
            *_with_interval(each, "accuracy", "{:+.1%}".format),
            _verdict(each),
        ]
        for each in differences
    ]
    # Each file spells the classes in its own way.
    sizes = {
        label_key(name): (name, each["documents"])
        for own in results.values()
        for name, each in own["per_class"].items()
        if each["documents"]
    }
    by_class = [
        [name, size, *(_f1_of(name, own) for own in results.values())]
        for name, size in sizes.values()
    ]
    lines = [f"On the same {counted(first['documents'], 'document')}."]
    lines.append(describe_baseline(**first["baseline"], multi_label=first["multi_label"]))
    lines += [f"{one_line(name)}: {it}" for name, own in results.items() for it in _deciders(own)]
    sections = [
        "\n".join(map(wrapped, lines)),
        table(["Predictions", *heads, "No answer"], rows),
        table(["Paired difference", *heads, "Higher macro-F1"], pairs),
        table(["F1 by class", "Documents", *results], by_class),
    ]
    return "\n\n".join(sections)


def _with_interval(figures: Figures, key: str, show: Any) -> list[str]:
    return [show(figures[key]), " to ".join(map(show, figures[f"{key}_interval"]))]


def _verdict(difference: Figures) -> str:
    low, high = difference["macro_f1_interval"]
    return difference["first"] if low > 0 else difference["second"] if high < 0 else "cannot tell"


def _f1_of(name: str, scores: Figures) -> str:
    own = {label_key(key): each for key, each in scores["per_class"].items()}.get(label_key(name))
    return f"{own['f1']:.3f}" if own else "–"


def _class_figures(own: Mapping[str, float], interval: Sequence[float] | None) -> list[str]:
    if interval is None:
        return ["–"] * 4
    reach = f"{interval[0]:.2f}–{interval[1]:.2f}"
    return [f"{own['precision']:.3f}", f"{own['recall']:.3f}", reach, f"{own['f1']:.3f}"]


def _caveats(scores: Figures) -> Iterator[str]:
    yield describe_baseline(**scores["baseline"], multi_label=scores["multi_label"])
    yield from _deciders(scores)
    if absent := [name for name, own in scores["per_class"].items() if not own["documents"]]:
        yield f"No document has {quoted(absent)}, so it may be missed unnoticed."
    if copies := scores["near_copies"]:
        yield f"{copies:,} of the documents repeat another, and narrow no interval."
    if unanswered := scores["unanswered"]:
        yield f"{unanswered:,} of the documents got no answer, which counts as wrong."
    if unread := scores["unreadable"]:
        yield f"{unread:,} more could not be read in full, and are not scored."


def _deciders(scores: Figures) -> Iterator[str]:
    if len(counts := scores["decided_by"]) > 1:
        shares = (f"{one_line(it)} {n / sum(counts.values()):.0%}" for it, n in counts.items())
        yield f"Decided by {', '.join(shares)}."


def _confusions(scores: Figures) -> str:
    if (matrix := scores["confusion_matrix"]) is None:
        return ""
    names = scores["classes"]
    whole = table(
        ["True \\ predicted", *names], ([k, *v] for k, v in zip(names, matrix, strict=True))
    )
    if len(whole.partition("\n")[0]) <= _WIDEST_MATRIX:
        return whole
    cells = [
        [names[true], names[given], count]
        for true, row in enumerate(matrix)
        for given, count in enumerate(row)
        if count and given != true
    ]
    commonest = sorted(cells, key=lambda cell: -cell[2])[:_CONFUSIONS]
    return table(["Commonest errors: true", "Predicted", "Documents"], commonest) if cells else ""


def _confidences(scores: Figures) -> str:
    calibration = scores["calibration"]
    if not calibration["bins"]:
        return ""
    bins = [
        [
            f"{each['from']:.0%} to {each['to']:.0%}",
            each["documents"],
            f"{each['confidence']:.1%}",
            f"{each['accuracy']:.1%}",
        ]
        for each in calibration["bins"]
    ]
    judged = "Decisions" if scores["multi_label"] else "Documents"
    return (
        f"{table(['Confidence', judged, 'Mean', 'Accuracy'], bins)}\n"
        f"Expected calibration error {calibration['expected_error']:.3f}. "
        "`marklearn calibrate` finds what can go through unread."
    )


def _evidence(evidence: Figures) -> str:
    highlighted = counted(evidence["auprc_documents"], "document")
    meanings = {
        "auprc": f"agreement with the highlights of {highlighted}",
        "comprehensiveness": "probability lost without the evidence; higher is better",
        "sufficiency": "probability lost with the evidence alone; lower is better",
    }
    rows = [
        [name.replace("auprc", "AUPRC"), f"{evidence[name]:.3f}", meaning]
        for name, meaning in meanings.items()
        if evidence[name] is not None
    ]
    return table(["Evidence", "Value", "Meaning"], rows) if rows else ""
