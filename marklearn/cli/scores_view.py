"""What `evaluate` prints."""

from collections.abc import Mapping
from typing import Any

from marklearn.progress import counted
from marklearn.terminal import table


def scores_text(scores: Mapping[str, Any]) -> str:
    low, high = scores["accuracy_interval"]
    calibration, evidence = scores["calibration"], scores["evidence"]
    per_class = [
        [name, each["documents"], *(f"{each[key]:.3f}" for key in ("precision", "recall", "f1"))]
        for name, each in scores["per_class"].items()
    ]
    bins = [
        [
            f"{b['from']:.0%} to {b['to']:.0%}",
            b["documents"],
            f"{b['confidence']:.1%}",
            f"{b['accuracy']:.1%}",
        ]
        for b in calibration["bins"]
    ]
    highlighted = counted(evidence["auprc_documents"], "document")
    meanings = {
        "auprc": f"agreement with the highlights of {highlighted}",
        "comprehensiveness": "probability lost without the evidence; higher is better",
        "sufficiency": "probability lost with the evidence alone; lower is better",
    }
    measures = [
        [
            name.replace("auprc", "AUPRC"),
            "–" if evidence[name] is None else f"{evidence[name]:.3f}",
            meaning,
        ]
        for name, meaning in meanings.items()
    ]
    accuracy = f"{scores['accuracy']:.1%} (95% interval {low:.1%} to {high:.1%})"
    tested = f"macro-F1 {scores['macro_f1']:.3f}, on {counted(scores['documents'], 'document')}."
    if scores["multi_label"]:
        opening = f"Micro-F1 {scores['micro_f1']:.3f} and {tested} All labels right: {accuracy}."
        confusion, judged = "", "Decisions"
    else:
        opening, judged = f"Accuracy {accuracy} and {tested}", "Documents"
        rows = zip(scores["classes"], scores["confusion_matrix"], strict=True)
        confusion = table(["True \\ predicted", *scores["classes"]], ([k, *v] for k, v in rows))
    sections = [
        opening,
        table(["Class", "Documents", "Precision", "Recall", "F1"], per_class),
        confusion,
        table(["Confidence", judged, "Mean", "Accuracy"], bins)
        + f"\nExpected calibration error {calibration['expected_error']:.3f}.",
        table(["Evidence", "Value", "Meaning"], measures),
    ]
    return "\n\n".join(filter(None, sections))
