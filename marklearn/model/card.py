"""The model card: what someone who is handed the folder needs to know."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from marklearn.corpus.classes import class_warnings
from marklearn.encoders import TFIDF
from marklearn.learners import METHODS
from marklearn.model.estimate import class_table, cross_validated, describe_estimate
from marklearn.model.trained import Model
from marklearn.terminal import one_line

_FIRST_LIMITS = """\
Its accuracy is not measured here: run `marklearn evaluate` on documents it has not seen. It gives
{gives}, and it repeats the biases of
its training labels. The folder holds short hashes of the training texts, and not the texts."""
_LIMITS = """\
Run `marklearn evaluate` to measure it on your own documents. It gives
{gives}, and it repeats the biases of
its training labels. The folder holds short hashes of the training texts and their
phrases{quotes}."""


def model_card(model: Model, is_bundled: bool) -> str:
    training, spec = model.training, model.encoder_spec
    scores = cross_validated(model)
    columns, rows = class_table(model, scores)
    table = "\n".join(
        [
            _row([columns[0], "Training documents", *columns[2:]]),
            "|---" * len(columns) + "|",
            *map(_row, rows),
        ]
    )
    # An older model's card must stay as it was, or it passes for edited.
    limits, findings = _FIRST_LIMITS, ""
    if training.near_copies is not None:
        sizes = dict(zip(model.classes, training.documents_by_class, strict=True))
        warnings = class_warnings(sizes) if model.documents else []
        sentences = [*describe_estimate(model, scores), *warnings]
        limits, findings = _LIMITS, "\n\n" + "\n".join(map(_sentence, sentences))
    quotes = ", and the words and sentences quoted above" if training.profiles else ""
    bundled = ", bundled in this folder" if is_bundled else ""
    layers = str(training.finetune)
    tuning = {"none": "frozen", "all": "fine-tuned"}.get(layers, f"top {layers} layers fine-tuned")
    precision = unlabelled = ""
    # A model of version 1 lacks this count.
    if training.unlabelled_documents is not None and spec.name != TFIDF:
        precision = f", in {spec.precision}"
    if count := training.unlabelled_documents:
        unlabelled = f"\n- Unlabelled documents: {count}."
    gives = "every text one of the classes above, even a text that belongs to none"
    if model.multi_label:
        gives = "a text each class above that it finds more likely than not"
    threshold = f"\n- Threshold: {model.threshold.promise()}" if model.threshold else ""
    if model.threshold:
        gives = "a label only to a text that passes the threshold"
    return f"""\
# Text classifier

Trained with marklearn {training.marklearn}.
To use it: `marklearn predict THIS_FOLDER DATA --explain`.

{table}{findings}

- Method: {METHODS[model.method].title}, seed {training.seed}.
- Encoder: {literal(spec.name)} at revision {spec.revision}, {tuning}{precision}{bundled}.
- Documents with highlights: {training.highlighted_documents} of {model.documents}.
- Validation documents: {training.validation_documents}.{unlabelled}{threshold}
{_classes(model)}
## Limits

{limits.format(gives=gives, quotes=quotes)}
"""


def _classes(model: Model) -> str:
    training, sections = model.training, []
    for label, description, profile in zip_longest(
        model.classes, training.descriptions, training.profiles
    ):
        parts = [f"Described as: {literal(description)}"] if description else []
        if profile and profile.words:
            parts.append(f"Telling words: {', '.join(map(literal, profile.words))}.")
        if profile and profile.sentences:
            parts.append("\n".join(f"- “{literal(each)}”" for each in profile.sentences))
        if parts:
            sections.append("\n\n".join([f"### {literal(label)}", *parts]))
    return "\n## What it has learnt\n\n" + "\n\n".join(sections) + "\n" if sections else ""


def _row(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(literal, cells))} |"


def _sentence(text: str) -> str:
    """Escape a sentence that may name classes, and keep the commands in it as code."""
    return re.sub(r"\\`(marklearn \w+)\\`", r"`\1`", literal(text))


def literal(value: object) -> str:
    """Return the value as Markdown that shows it literally."""
    return re.sub(r"([\\`*_\[\]<>|&!#~$])", r"\\\1", one_line(value).strip())
