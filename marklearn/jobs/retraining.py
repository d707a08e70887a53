"""retrain: a new version when the annotations have changed, promoted if it is no worse."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast, get_args
from urllib.parse import quote

from marklearn.corpus.loading import read_labelled
from marklearn.corpus.merge import Strategy
from marklearn.corpus.readers.project import SUFFIX
from marklearn.corpus.record import Document
from marklearn.corpus.schema import to_record
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder
from marklearn.errors import InputError, suggest
from marklearn.files import json_digest
from marklearn.jobs.base import Report, job_lock, read_options, within
from marklearn.jobs.promotion import changed_classes, judge, train_test_split
from marklearn.learners.settings import TrainConfig
from marklearn.model.training import drop_test_and_leaks, resumable, train
from marklearn.runtime.servers import mlflow_address
from marklearn.terminal import counted
from marklearn.tracking.registry import ALIAS, DECISION, INPUTS, PROMOTED, Registry


def retrain(
    folder: str | Path = ".",
    *,
    data: Sequence[str | Path] | None = None,
    name: str = "classifier",
    held_out: str | Path | None = None,
    method: str | None = None,
    quality: str | None = None,
    encoder: str | None = None,
    merge: str = "intersection",
    language: str = "en",
    multi_label: bool = False,
    reading: Mapping[str, Any] | None = None,
    training: Mapping[str, Any] | None = None,
) -> Report:
    """Run the job once. `reading` holds fields of ReadOptions, and `training` of TrainConfig."""
    folder = Path(folder)
    named = {"method": method, "quality": quality, "encoder": encoder, "language": language}
    config = TrainConfig.of(**named | dict(training or {}))
    if config.encoder and (local := within(folder, config.encoder)).exists():
        config = config.model_copy(update={"encoder": str(local)})
    options, strategy = read_options(folder, reading), _strategy(merge)

    with job_lock(folder, "retrain", name):
        paths = [within(folder, path) for path in data] if data else _projects(folder)
        documents, given = read_labelled(paths, options, strategy, multi_label or None), []
        if held_out:
            # A table of labels is the training data's alone.
            options, has_sets = replace(options, labels=None), isinstance(documents[0].label, tuple)
            given = read_labelled([within(folder, held_out)], options, strategy, has_sets or None)
        opened = config.open_encoder()
        inputs = json_digest([_contents(documents), _contents(given), _settings(config, opened)])

        registry = Registry(folder, name)
        lines = registry.recover()
        history, champion_version = registry.history(), registry.champion()
        promoted = (str(each.version) for each in history if each.tags.get(DECISION) == PROMOTED)
        if champion_version and champion_version != next(promoted, None):
            lines.append(f"Version {champion_version} was made the champion by hand.")
        if history and history[0].tags[INPUTS] == inputs:
            lines.append(f"Nothing has changed since version {history[0].version} was trained.")
            return _report(lines, registry)

        with registry.opened(champion_version) if champion_version else nullcontext() as champion:
            sides = train_test_split(documents, given, champion)
            kept = drop_test_and_leaks(sides.training, ", ".join(map(str, paths)))
            with resumable(kept, config, opened) as checkpoint:
                model = train(kept, config, opened, checkpoint=checkpoint, title="Encoding")
            promotion = judge(model, champion, sides.held_out, config.device)
        version = registry.register(model, inputs, champion_version, promotion)
        lines += [
            f"Trained {model.method} on {counted(model.documents, 'document')}.",
            *sides.remarks,
        ]
        lines += changed_classes(model, champion) if champion else []
        return _report([*lines, registry.settle(version)], registry)


def _strategy(merge: str) -> Strategy:
    if merge not in get_args(Strategy):
        raise InputError(f'there is no merge "{merge}". {suggest(merge, get_args(Strategy))}')
    return cast(Strategy, merge)


def _projects(folder: Path) -> list[Path]:
    if projects := sorted(path for path in folder.glob(f"?*{SUFFIX}") if path.is_file()):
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
    standing = f'There is no champion. Give a version the alias "{ALIAS}" in MLflow.'
    if version := registry.champion():
        standing = f"The champion is version {version}."
    return Report([*lines, standing], page=f"{mlflow_address()}/#/models/{quote(registry.name)}")
