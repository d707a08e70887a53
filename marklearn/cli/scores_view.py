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
    confusion = zip(scores["classes"], scores["confusion_matrix"], strict=True)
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
    return "\n\n".join(
        [
            f"Accuracy {scores['accuracy']:.1%} (95% interval {low:.1%} to {high:.1%}) and "
            f"macro-F1 {scores['macro_f1']:.3f}, on {counted(scores['documents'], 'document')}.",
            table(["Class", "Documents", "Precision", "Recall", "F1"], per_class),
            table(
                ["True \\ predicted", *scores["classes"]], ([name, *row] for name, row in confusion)
            ),
            table(["Confidence", "Documents", "Mean", "Accuracy"], bins)
            + f"\nExpected calibration error {calibration['expected_error']:.3f}.",
            table(["Evidence", "Value", "Meaning"], measures),
        ]
    )
