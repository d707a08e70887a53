"""Copying finished curves into MLflow, so that logging them again adds only what is missing."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING

from marklearn.files import file_digest, json_digest

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run as StoredRun

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#e69f00", "#d55e00", "#56b4e9")
KEY_TAG = "marklearn.key"
# Only parents have this one, and only those that were logged last the next.
PARENT_TAG, CURRENT_TAG = "marklearn.mean", "marklearn.current"
# MLflow's pages show this one as the description.
NOTE_TAG = "mlflow.note.content"
# A digest of the steps that a run holds, which saves reading them.
_STEPS_TAG = "marklearn.steps"
# A digest of the scores, files and dataset that a parent has.
_ATTACHED_TAG = "marklearn.attached"
_CHILD_OF = "mlflow.parentRunId"


@dataclass(frozen=True)
class Run:
    """One curve, such as a method's accuracy by budget."""

    name: str
    # The parameters that decide its values. A run with the same ones is not logged twice.
    identity: Mapping[str, object]
    # Each step's metrics. A dict is a series with steps of its own, such as a loss by epoch.
    points: Mapping[int, Mapping[str, float | dict[int, float]]]
    params: Mapping[str, object] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    # The runs that it is the mean of.
    children: Sequence["Run"] = ()
    # These three are for parents: single figures to sort by, files, and the data's name and hash.
    scores: Mapping[str, float] = field(default_factory=dict)
    files: Sequence[Path] = ()
    dataset: tuple[str, str] | None = None

    @property
    def key(self) -> str:
        children = [child.key for child in self.children]
        return json_digest([self.identity, children] if children else self.identity)


def stored_runs(
    client: "MlflowClient", experiment: str, condition: str = ""
) -> Iterator["StoredRun"]:
    """Yield the experiment's runs that `log_runs` made."""
    token = None
    while True:
        page = client.search_runs([experiment], condition, page_token=token)
        yield from (run for run in page if KEY_TAG in run.data.tags)
        if not (token := page.token):
            return


def log_runs(client: "MlflowClient", experiment: str, runs: Sequence[Run]) -> None:
    """Make or complete the runs and their children, and close those that a kill left open."""
    # One search serves them all. Of two runs with one key, a finished one is taken.
    found = sorted(stored_runs(client, experiment), key=lambda run: run.info.status == "FINISHED")
    by_key = {run.data.tags[KEY_TAG]: run for run in found}
    living = {run.info.run_id for run in found}
    current = set()
    for run, colour in zip(runs, chain(COLOURS, repeat(None)), strict=False):
        logged = _log(client, experiment, run, by_key.get(run.key), {})
        _attach(client, run, logged, colour)
        current.add(parent := logged.info.run_id)
        for child in run.children:
            stored = _log(client, experiment, child, by_key.get(child.key), {_CHILD_OF: parent})
            if (former := stored.data.tags.get(_CHILD_OF)) != parent:
                # It was the mean of other seeds, and would stand beside this one under one name.
                if former and former in living:
                    client.delete_run(former)
                    living.remove(former)
                client.set_tag(stored.info.run_id, _CHILD_OF, parent)

    for stored in found:
        if CURRENT_TAG in stored.data.tags and stored.info.run_id in living - current:
            client.delete_tag(stored.info.run_id, CURRENT_TAG)

    keys = {each.key for run in runs for each in (run, *run.children)}
    for abandoned in list(stored_runs(client, experiment, "attributes.status = 'RUNNING'")):
        client.set_terminated(abandoned.info.run_id, "KILLED")
        # A lost reply leaves a double.
        if abandoned.data.tags[KEY_TAG] in keys:
            client.delete_run(abandoned.info.run_id)


def _attach(client: "MlflowClient", run: Run, stored: "StoredRun", colour: str | None) -> None:
    """Mark a parent as current, and give it what it lacks of its scores, files and dataset."""
    from mlflow.entities import Dataset, DatasetInput, Metric

    run_id, digests = stored.info.run_id, [*map(file_digest, run.files)]
    attached = json_digest([run.scores, digests, run.dataset])[:16]
    if stored.data.tags.get(_ATTACHED_TAG) != attached:
        scores = [Metric(*each, stored.info.start_time, 0) for each in run.scores.items()]
        client.log_batch(run_id, scores)
        for file in run.files:
            client.log_artifact(run_id, str(file))
        if run.dataset:
            name, digest = run.dataset
            source = json.dumps({"tags": {}})
            client.log_inputs(run_id, [DatasetInput(Dataset(name, digest[:32], "code", source))])
        client.set_tag(run_id, _ATTACHED_TAG, attached)
    # MLflow's own colours follow from the runs' ids, and may be nearly alike.
    for name, value in {CURRENT_TAG: "true", "mlflow.runColor": colour}.items():
        if value and stored.data.tags.get(name) != value:
            client.set_tag(run_id, name, value)


def _log(
    client: "MlflowClient",
    experiment: str,
    run: Run,
    stored: "StoredRun | None",
    tags: Mapping[str, str],
) -> "StoredRun":
    from mlflow.entities import Metric, Param

    steps = json_digest(sorted(run.points))[:16]
    if stored and stored.info.status == "FINISHED" and stored.data.tags.get(_STEPS_TAG) == steps:
        return stored
    tags = {**run.tags, **tags, KEY_TAG: run.key} | ({PARENT_TAG: "true"} if run.children else {})
    # A new run's status shows whether it is whole, so only an older one needs the tag to be last.
    stored = stored or client.create_run(experiment, None, tags | {_STEPS_TAG: steps}, run.name)
    params = {**run.identity, **run.params}
    # With a fixed time, a point that is sent twice is stored once.
    metrics = [
        Metric(name, number, stored.info.start_time, place)
        for step, values in run.points.items()
        for name, value in values.items()
        for place, number in (value if isinstance(value, dict) else {step: value}).items()
    ]
    new_params = [Param(k, str(v)) for k, v in params.items() if k not in stored.data.params]
    client.log_batch(stored.info.run_id, metrics, new_params)
    if stored.data.tags.get(_STEPS_TAG) != steps:
        client.set_tag(stored.info.run_id, _STEPS_TAG, steps)
    if stored.info.status != "FINISHED":
        client.set_terminated(stored.info.run_id)
    return stored
