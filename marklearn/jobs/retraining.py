"""retrain: a new version when the annotations have changed, promoted if it is no worse."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, cast, get_args
from urllib.parse import quote

import numpy as np

from marklearn.corpus.labels import label_key
from marklearn.corpus.loading import read_labelled
from marklearn.corpus.merge import Strategy
from marklearn.corpus.near_copies import has_near_copy, near_copy_groups, representatives
from marklearn.corpus.readers import ReadOptions
from marklearn.corpus.readers.descriptions import read_descriptions
from marklearn.corpus.readers.project import SUFFIX
from marklearn.corpus.record import Document, Label
from marklearn.corpus.schema import to_record
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder
from marklearn.errors import InputError, suggest
from marklearn.files import json_digest
from marklearn.jobs.base import Report, RunStep, job_lock, read_options, run_directly, within
from marklearn.learners.metrics import macro_f1, micro_f1
from marklearn.learners.settings import TrainConfig
from marklearn.model.trained import Model, text_hashes
from marklearn.model.training_data import TrainingData
from marklearn.outputs.rows import RowOptions, predicted_rows
from marklearn.runtime.servers import mlflow_address
from marklearn.terminal import counted
from marklearn.tracking.registry import ALIAS, DECISION, INPUTS, PROMOTED, Promotion, Registry

_ONE_IN = 5
_FEWEST_DOCUMENTS = 5
_ROUGH_BELOW = 50
# Equal scores can be sums in another order.
_ROUNDING = 1e-9


def retrain(
    folder: str | Path = ".",
    *,
    data: Sequence[str | Path] | None = None,
    name: str = "classifier",
    held_out: str | Path | None = None,
    descriptions: str | Path | None = None,
    teacher: str | Path | None = None,
    method: str | None = None,
    quality: str | None = None,
    encoder: str | None = None,
    merge: str = "intersection",
    language: str | None = None,
    multi_label: bool = False,
    reading: Mapping[str, Any] | None = None,
    training: Mapping[str, Any] | None = None,
    run_step: RunStep = run_directly,
) -> Report:
    """Run the job once. `reading` holds fields of ReadOptions, and `training` of TrainConfig."""
    folder, strategy = Path(folder), _strategy(merge)
    table, answers, tests = (
        within(folder, path) if path else None for path in (descriptions, teacher, held_out)
    )
    named = {"method": method, "quality": quality, "encoder": encoder, "language": language}
    config = _config(
        folder, {**named, "descriptions": table and read_descriptions(table)}, training
    )
    options = replace(read_options(folder, reading), descriptions=table)

    with job_lock(folder, "retrain", name), ExitStack() as stack:
        paths = [within(folder, path) for path in data or ()] or _projects(folder, bool(teacher))
        registry = Registry(folder, name)
        lines = registry.recover()
        history, current = registry.history(), registry.champion()
        champion = stack.enter_context(registry.opened(current)) if current else None
        promoted = (str(each.version) for each in history if each.tags.get(DECISION) == PROMOTED)
        if current and current != next(promoted, None):
            lines.append(f"Version {current} was made the champion by hand.")

        # Read as the champion's documents were, or its successor would learn from other texts.
        if champion and not champion.join_title and "join_title" not in (reading or {}):
            options = replace(options, join_title=False)
        read, given = run_step(
            "read", partial(_read, paths, options, config, strategy, multi_label, answers, tests)
        )
        config = config.model_copy(update={"descriptions": dict(read.descriptions)})
        opened = config.open_encoder()
        contents = [_contents(read.labelled), _contents(given), _settings(config, opened)]
        inputs = json_digest(contents + _contents(read.teacher))
        if history and history[0].tags[INPUTS] == inputs:
            lines.append(f"Nothing has changed since version {history[0].version} was trained.")
            return _report(lines, registry)

        split = run_step("split", partial(train_test_split, read.labelled, given, champion))
        read = replace(
            read, labelled=split.training, held_out=split.held_out, join_title=options.join_title
        )
        model = run_step("train", partial(read.train, config, opened, title="Encoding"))
        promotion = run_step(
            "compare", partial(judge, model, champion, split.held_out, config.device)
        )
        outcome = run_step(
            "register",
            lambda: registry.settle(registry.register(model, inputs, current, promotion)),
        )
        taught = model.training.teacher
        also = f" and the teacher's {counted(taught.answers, 'answer')}" if taught else ""
        lines.append(f"Trained {model.method} on {counted(model.documents, 'document')}{also}.")
        lines += [*split.remarks, *(changed_classes(model, champion) if champion else [])]
        return _report([*lines, outcome], registry)


def _config(
    folder: Path, named: Mapping[str, Any], training: Mapping[str, Any] | None
) -> TrainConfig:
    """Join the options that have parameters of their own to the rest, which are in `training`."""
    options = {name: value for name, value in named.items() if value is not None}
    for name, value in (training or {}).items():
        if name not in TrainConfig.model_fields:
            choices = suggest(name, TrainConfig.model_fields)
            raise InputError(f'training: there is no option "{name}". {choices}')
        if value is not None and options.setdefault(name, value) != value:
            raise InputError(f"{name} and training.{name} differ. Give only one of them.")
    config = TrainConfig.of(**options)
    if config.encoder and (local := within(folder, config.encoder)).exists():
        return config.model_copy(update={"encoder": str(local)})
    return config


def _read(
    paths: Sequence[Path],
    options: ReadOptions,
    config: TrainConfig,
    strategy: Strategy,
    multi_label: bool,
    teacher: Path | None,
    held_out: Path | None,
) -> tuple[TrainingData, list[Document]]:
    """Return the training data, and the documents of the held-out file."""
    data = TrainingData.read(paths, options, config.descriptions, strategy, multi_label, teacher)
    if not (data.labelled or teacher):
        raise InputError(f"{data.source}: no document has a label yet. Label some first.")
    if not held_out:
        return data, []
    has_sets = any(isinstance(each.label, tuple) for each in [*data.labelled, *data.teacher])
    # A table of labels is the training data's alone.
    options = replace(options, labels=None)
    return data, read_labelled([held_out], options, strategy, has_sets or None)


def _strategy(merge: str) -> Strategy:
    if merge not in get_args(Strategy):
        raise InputError(f'there is no merge "{merge}". {suggest(merge, get_args(Strategy))}')
    return cast(Strategy, merge)


def _projects(folder: Path, is_optional: bool) -> list[Path]:
    projects = sorted(path for path in folder.glob(f"?*{SUFFIX}") if path.is_file())
    if projects or is_optional:
        return projects
    raise InputError(
        f"{folder.resolve()}: there is no annotation project (*{SUFFIX}) here. Name the labelled "
        "documents with --data, or in the flow's parameter `data`."
    )


def _settings(config: TrainConfig, encoder: Encoder) -> list[Any]:
    """Return the options that change the model. One left at its default adds nothing."""
    # The encoder's spec stands for the options that choose it.
    ignored = {"method", "language", "device", "quality", "encoder", *asdict(encoder.spec)}
    changed = config.model_dump(exclude_defaults=True, exclude=ignored)
    return [
        config.method,
        asdict(encoder.spec),
        asdict(Splitter(config.language)),
        *changed.items(),
    ]


def _contents(documents: Sequence[Document]) -> list[str]:
    """Hash what training reads of them. Their order, ids and other columns are no change."""
    return sorted(json_digest(to_record(replace(each, id="", extra={}))) for each in documents)


def _report(lines: Sequence[str], registry: Registry) -> Report:
    champion = f'There is no champion. Give a version the alias "{ALIAS}" in MLflow.'
    if version := registry.champion():
        champion = f"The champion is version {version}."
    return Report([*lines, champion], page=f"{mlflow_address()}/#/models/{quote(registry.name)}")


@dataclass(frozen=True)
class TrainTestSplit:
    training: list[Document]
    held_out: list[Document]
    # Where the held-out documents come from, and what else the user should know of them.
    remarks: list[str]


def train_test_split(
    documents: Sequence[Document], given: Sequence[Document], champion: Model | None
) -> TrainTestSplit:
    """Hold out the `given` documents, or else the test split, or else a stable draw."""

    def is_learnt(some: Sequence[Document]) -> np.ndarray:
        return champion.has_learnt(some) if champion else np.zeros(len(some), dtype=bool)

    if given:
        held_out, origin = _test_split(given) or list(given), "the held-out file"
    elif held_out := _test_split(documents):
        origin = "the test split"
    else:
        held_out, origin = (
            _drawn(documents, is_learnt(documents)),
            "a fifth of the data, drawn by their text",
        )
    is_held = has_near_copy(documents, held_out)
    unseen = list(compress(held_out, ~is_learnt(held_out)))
    remarks = [f"Held out {counted(len(held_out), 'document')}: {origin}."]
    if known := len(held_out) - len(unseen):
        remarks.append(f"The champion has learnt from {known:,} of them, which are not scored.")
    distinct = [unseen[index] for index in representatives(unseen).tolist()]
    if copies := len(unseen) - len(distinct):
        remarks.append(f"{copies:,} of them repeat another, wholly or nearly, and are not scored.")
    return TrainTestSplit(list(compress(documents, ~is_held)), distinct, remarks)


def _test_split(documents: Sequence[Document]) -> list[Document]:
    return [document for document in documents if document.split == "test"]


def _drawn(documents: Sequence[Document], is_learnt: np.ndarray) -> list[Document]:
    """Draw a fifth by each text's own hash, so that none changes sides as the data grows.

    Near-copies go with the lowest hash among them. What the champion has learnt from could judge
    nothing, so it stays in training.
    """
    hashes, groups = text_hashes(documents), near_copy_groups(documents)
    np.minimum.at(hashes, groups, hashes.copy())
    is_free = np.array([document.split != "validation" for document in documents], dtype=bool)
    is_drawn = is_free & (hashes[groups] % _ONE_IN == 0) & ~is_learnt
    taught = {label for each in compress(documents, is_free & ~is_drawn) for label in each.labels}
    # A small class must not be drawn whole.
    return [each for each in compress(documents, is_drawn) if taught.issuperset(each.labels)]


def judge(
    challenger: Model, champion: Model | None, documents: Sequence[Document], device: str = "auto"
) -> Promotion:
    """Compare the two models on documents that neither has learnt from."""
    ours = _scores(challenger, documents, device)
    metrics = {"training_documents": challenger.documents, "held_out_documents": len(documents)}
    figures: dict[str, float] = metrics | ours
    held_out = counted(len(documents), "held-out document")
    if champion is None:
        scored = f" Its macro-F1 is {ours['macro_f1']:.3f} on {held_out}." if ours else ""
        return Promotion(True, f"There was no champion.{scored}", figures)

    theirs = _scores(champion, documents, device)
    figures |= {f"champion_{name}": score for name, score in theirs.items()}
    if not _keys(challenger.classes) & _keys(champion.classes):
        reason = (
            "It has no class in common with the champion. If the classes were renamed, move the "
            "alias in MLflow. If this is another task, give the model another name."
        )
        return Promotion(False, reason, figures)
    if len(documents) < _FEWEST_DOCUMENTS:
        reason = (
            f"{held_out} cannot show that it is no worse: that takes {_FEWEST_DOCUMENTS}. Label "
            "more documents, or move the alias in MLflow."
        )
        return Promotion(False, reason, figures)
    reason = (
        f"Its macro-F1 is {ours['macro_f1']:.3f} and the champion's {theirs['macro_f1']:.3f}, on "
        f"{held_out}."
    )
    if len(documents) < _ROUGH_BELOW:
        reason += " On so few, chance alone can make such a difference."
    if champion.threshold:
        reason += (
            " But the champion keeps a precision by a threshold, and this version has none. "
            "Calibrate a model and log it, and move the alias to it in MLflow."
        )
        return Promotion(False, reason, figures)
    return Promotion(ours["macro_f1"] >= theirs["macro_f1"] - _ROUNDING, reason, figures)


def changed_classes(challenger: Model, champion: Model) -> list[str]:
    remarks = []
    for one, other, remark in (
        (challenger, champion, "New classes, which the champion can only miss"),
        (champion, challenger, "Classes that are gone from the training data"),
    ):
        if own := [
            str(each) for each in one.classes if label_key(each) not in _keys(other.classes)
        ]:
            remarks.append(f"{remark}: {', '.join(own)}.")
    return remarks


def _scores(model: Model, documents: Sequence[Document], device: str) -> dict[str, float]:
    """Score sets of labels, so that models with other classes or several labels compare."""
    if not documents:
        return {}
    model = replace(model, threshold=None)
    rows = predicted_rows(model, model.open_encoder(device), documents, RowOptions())
    given = [_keys(row["label"] if model.multi_label else [row["label"]]) for row in rows]
    true = [_keys(document.labels) for document in documents]
    classes = sorted(_keys(model.classes).union(*true))
    truth, predicted = (
        np.array([[name in labels for name in classes] for labels in side])
        for side in (true, given)
    )
    return {"macro_f1": macro_f1(truth, predicted), "micro_f1": micro_f1(truth, predicted)}


def _keys(labels: Iterable[Label]) -> set[str]:
    return set(map(label_key, labels))
