"""The model card: what someone who is handed the folder needs to know."""

import re

from marklearn.encoders import TFIDF
from marklearn.learners import METHODS
from marklearn.model.trained import Model


def model_card(model: Model, is_bundled: bool) -> str:
    training, spec = model.training, model.encoder_spec
    counts = training.documents_by_class
    classes = "\n".join(
        f"| {literal(label)} | {count} |"
        for label, count in zip(model.classes, counts, strict=True)
    )
    bundled = ", bundled in this folder" if is_bundled else ""
    layers = str(training.finetune)
    tuning = {"none": "frozen", "all": "fine-tuned"}.get(layers, f"top {layers} layers fine-tuned")
    precision = unlabelled = ""
    # A model of version 1 lacks this count. Its card must stay as it was, or it passes for edited.
    if training.unlabelled_documents is not None and spec.name != TFIDF:
        precision = f", in {spec.precision}"
    if count := training.unlabelled_documents:
        unlabelled = f"\n- Unlabelled documents: {count}."
    gives = "every text one of the classes above, even a text that belongs to none"
    if model.multi_label:
        gives = "a text each class above that it finds more likely than not"
    return f"""\
# Text classifier

Trained with marklearn {training.marklearn}.
To use it: `marklearn predict THIS_FOLDER DATA --explain`.

| Class | Training documents |
|---|---|
{classes}

- Method: {METHODS[model.method].title}, seed {training.seed}.
- Encoder: {literal(spec.name)} at revision {spec.revision}, {tuning}{precision}{bundled}.
- Documents with highlights: {training.highlighted_documents} of {model.documents}.
- Validation documents: {training.validation_documents}.{unlabelled}

## Limits

Its accuracy is not measured here: run `marklearn evaluate` on documents it has not seen. It gives
{gives}, and it repeats the biases of
its training labels. The folder holds short hashes of the training texts, and not the texts.
"""


def literal(value: object) -> str:
    """Return the value as Markdown that shows it literally."""
    return re.sub(r"([\\`*_\[\]<>|&!#~$])", r"\\\1", " ".join(str(value).split()))
