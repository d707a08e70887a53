"""The model card: what someone who is handed the folder needs to know."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from marklearn.encoders import TFIDF
from marklearn.learners import METHODS
from marklearn.learners.auto.tuned import Branched
from marklearn.model.estimate import class_table, cross_validated, describe_estimate, model_warnings
from marklearn.model.record import ClassProfile
from marklearn.model.trained import Model
from marklearn.terminal import one_line

_FIRST_LIMITS = """\
Its accuracy is not measured here: run `marklearn evaluate` on documents it has not seen. It gives
{gives}, and it repeats the biases of
its training labels. The folder holds short hashes of the training texts, and not the texts."""
_LIMITS = """\
Run `marklearn evaluate` to measure it on your own documents. It gives
{gives}, and it repeats the biases of
its training labels. The folder holds {holds}{quotes}."""
_HOLDS_BEFORE = "short hashes of the training texts and their\nphrases"
_HOLDS = "hashes of the words that were highlighted or that\nseveral documents share"
_HOLDS_RARE = "hashes of the training documents' words, even of\nthose that one alone has"
_WORDS = "Telling words: "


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
        sentences = [*describe_estimate(model, scores), *model_warnings(model)]
        limits, findings = _LIMITS, "\n\n" + "\n".join(map(_sentence, sentences))
    holds = _HOLDS_RARE if training.keep_rare_words else _HOLDS
    holds = holds if model.fingerprints else _HOLDS_BEFORE
    quotes = ", and the words and sentences quoted above" if training.profiles else ""
    bundled = ", bundled in this folder" if is_bundled else ""
    layers = "none" if training.finetune == "auto" else str(training.finetune)
    tuning = {"none": "frozen", "all": "fine-tuned"}.get(layers, f"top {layers} layers fine-tuned")
    if isinstance(model.predictor, Branched):
        tuning = f"with a fine-tuned copy of its layer {model.predictor.branch.depth + 1}"
    precision = unlabelled = ""
    # A model of version 1 lacks this count.
    if training.unlabelled_documents is not None and spec.name != TFIDF:
        precision = f", in {spec.precision}"
    if count := training.unlabelled_documents:
        unlabelled = f"\n- Unlabelled documents: {count}."
    if teacher := training.teacher:
        unlabelled += f"\n- A teacher's answers: {teacher.answers}, {teacher.quoted} with quotes."
    gives = "every text one of the classes above, even a text that belongs to none"
    if model.multi_label:
        gives = "a text each class above that it finds more likely than not"
    threshold = _threshold(model)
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

{limits.format(gives=gives, holds=holds, quotes=quotes)}
"""


def _threshold(model: Model) -> str:
    return f"\n- Threshold: {model.threshold.promise()}" if model.threshold else ""


def updated_card(model: Model, card: str) -> str:
    """Return a card that someone has edited, with the model's present threshold."""
    if _threshold(model) in card:
        return card
    return re.sub(r"\n- Threshold: .*", "", card) + _threshold(model) + "\n"


def still_quoted(profiles: Sequence[ClassProfile], card: str) -> list[ClassProfile]:
    """Return the profiles without the words and sentences that were taken out of the card."""
    lines = re.findall(f"{_WORDS}(.*)", card)
    listed = {word for line in lines for word in re.split(r"[,.\s]+", line)}
    kept = [
        ClassProfile(
            words=[word for word in each.words if literal(word) in listed],
            sentences=[text for text in each.sentences if f"“{literal(text)}”" in card],
        )
        for each in profiles
    ]
    return kept if any(each.words or each.sentences for each in kept) else []


def _classes(model: Model) -> str:
    training, sections = model.training, []
    for label, description, profile in zip_longest(
        model.classes, training.descriptions, training.profiles
    ):
        parts = [f"Described as: {literal(description)}"] if description else []
        if profile and profile.words:
            parts.append(f"{_WORDS}{', '.join(map(literal, profile.words))}.")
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
