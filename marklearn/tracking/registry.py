"""One model's versions in MLflow's registry, and its `champion` alias."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from marklearn import tracking
from marklearn.errors import InputError, MarklearnError
from marklearn.model.storage import load_model
from marklearn.model.trained import Model
from marklearn.tracking import models
from marklearn.tracking.models import mlflow_failures_explained

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

ALIAS = "champion"
# A version is born with these tags, in one step. They are all that retrain remembers.
INPUTS, DECISION, REASON = "marklearn.inputs", "marklearn.decision", "marklearn.reason"
COMPARED_WITH = "marklearn.compared_with"
# PROMOTING stands from a version's birth until the alias has moved.
PROMOTING, PROMOTED, REFUSED = "promoting", "promoted", "refused"
_RUN_OF = "marklearn.retrains"
_NO_CHAMPION = "none"


@dataclass(frozen=True)
class Promotion:
    """Whether a new model replaces the champion, why, and the scores behind that."""

    wins: bool
    reason: str
    metrics: dict[str, float]


class Registry:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self.name = folder, name
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        with mlflow_failures_explained("open"):
            self._client = tracking.connect(folder)

    def champion(self) -> str | None:
        with mlflow_failures_explained("name the champion"):
            found = self._client.search_registered_models(f"name = '{self.name}'")
            # Not every store's search gives the aliases.
            aliases = self._client.get_registered_model(self.name).aliases if found else {}
        return str(aliases[ALIAS]) if ALIAS in aliases else None

    def history(self) -> list["ModelVersion"]:
        """Return the versions that retrain registered, newest first."""
        with mlflow_failures_explained("list the versions"):
            versions = self._client.search_model_versions(
                f"name = '{self.name}'", order_by=["version_number DESC"]
            )
        return [version for version in versions if INPUTS in version.tags]

    @contextmanager
    def opened(self, version: str) -> Iterator[Model]:
        """Load a version from its weights. None of the code that was logged with them runs."""
        from mlflow.artifacts import download_artifacts

        with TemporaryDirectory() as scratch:
            try:
                with mlflow_failures_explained("give its files"):
                    logged = self._client.get_model_version_download_uri(self.name, version)
                    folder = download_artifacts(
                        f"{logged}/{models.MODEL_FOLDER}",
                        dst_path=scratch,
                        tracking_uri=tracking.tracking_uri(self._folder),
                    )
                model = load_model(Path(folder))
            except MarklearnError as error:
                raise MarklearnError(
                    f'version {version} of "{self.name}", the champion, cannot be loaded: {error} '
                    f'If it is lost, or is no marklearn model, move or delete the alias "{ALIAS}".'
                ) from error
            yield model

    def register(
        self, model: Model, inputs: str, champion: str | None, promotion: Promotion
    ) -> "ModelVersion":
        """Add a version with its decision. `settle` then acts on that."""
        reason, metrics = promotion.reason, promotion.metrics
        tags = {INPUTS: inputs, COMPARED_WITH: champion or _NO_CHAMPION, REASON: reason}
        tags[DECISION] = PROMOTING if promotion.wins else REFUSED
        client = self._client
        with (
            mlflow_failures_explained("take the model"),
            models.models_run(self._folder, tags | {_RUN_OF: self.name}) as run,
        ):
            for key, value in metrics.items():
                client.log_metric(run, key, value)
            logged = models.log_in_run(model)
            if not client.search_registered_models(f"name = '{self.name}'"):
                client.create_registered_model(self.name)
            tags |= {f"marklearn.{key}": f"{value:.6g}" for key, value in metrics.items()}
            return client.create_model_version(
                self.name, logged.model_uri, run, tags, description=reason, model_id=logged.model_id
            )

    def settle(self, version: "ModelVersion") -> str:
        """Carry out the version's decision, and say what came of it. Safe to repeat."""
        number, reason = str(version.version), version.tags[REASON]
        outcome = {DECISION: version.tags[DECISION]}
        if outcome[DECISION] == PROMOTING:
            outcome = {DECISION: PROMOTED}
            if (self.champion() or _NO_CHAMPION) not in (version.tags[COMPARED_WITH], number):
                reason = "The alias was moved by hand after the comparison, and stays there."
                outcome = {REASON: reason, DECISION: REFUSED}
            with mlflow_failures_explained("promote the model"):
                if outcome[DECISION] == PROMOTED:
                    self._client.set_registered_model_alias(self.name, ALIAS, number)
                for key, value in outcome.items():
                    self._client.set_tag(str(version.run_id), key, value)
                    self._client.set_model_version_tag(self.name, number, key, value)
        return f'Version {number} of "{self.name}" is {outcome[DECISION]}. {reason}'

    def recover(self) -> list[str]:
        """Finish what a killed run left, and say what came of it."""
        history = self.history()
        registered = {version.run_id for version in history}
        with mlflow_failures_explained("end an interrupted run"):
            for run in self._client.search_runs(
                [models.models_experiment(self._client, self._folder)],
                f"tags.`{_RUN_OF}` = '{self.name}' AND attributes.status = 'RUNNING'",
            ):
                status = "FINISHED" if run.info.run_id in registered else "KILLED"
                self._client.set_terminated(run.info.run_id, status)
        return [self.settle(each) for each in history if each.tags.get(DECISION) == PROMOTING]


def require_champion(folder: Path, name: str) -> tuple[Registry, str]:
    # Opening the registry would make a database, only to find it empty.
    if tracking.chosen_uri() or (folder / "mlflow.db").exists():
        registry = Registry(folder, name)
        if version := registry.champion():
            return registry, version
    raise InputError(
        f'the model "{name}" has no champion yet. Run `marklearn retrain` first, or give a version '
        f'the alias "{ALIAS}" in MLflow.'
    )
