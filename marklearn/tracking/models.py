"""Logging a model to MLflow, so that `mlflow models serve` can serve it."""

import os
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from marklearn import tracking
from marklearn.encoders.loading import required_packages
from marklearn.errors import MarklearnError
from marklearn.learners.finetune import Tuned
from marklearn.model.storage import save_model
from marklearn.model.trained import Model

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.models.model import ModelInfo

# Where the model's own folder lies in what is logged.
MODEL_FOLDER = "artifacts/model"
# marklearn is not on PyPI, so it travels as code and only what predicting imports is required.
_REQUIREMENTS = (
    "mlflow-skinny numpy pandas pydantic regex rich safetensors scikit-learn scipy sentencex "
    "tokenizers webencodings"
)


def log_model(model: Model, registered_name: str | None = None) -> str:
    """Return the logged model's URI."""
    with mlflow_failures_explained("take the model"), models_run(Path()):
        return log_in_run(model, registered_name).model_uri


@contextmanager
def mlflow_failures_explained(action: str) -> Iterator[None]:
    try:
        yield
    except MarklearnError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise MarklearnError(
            f"MLflow did not {action} ({cause}). Check MLFLOW_TRACKING_URI and the name, and that "
            "the disk has room."
        ) from error


def models_experiment(client: "MlflowClient", folder: Path) -> str:
    return tracking.experiment_id(client, "marklearn-models", folder / "mlartifacts")


@contextmanager
def models_run(folder: Path, tags: Mapping[str, str] | None = None) -> Iterator[str]:
    """Make a new run in the folder's store the active one, and yield its id."""
    experiment = models_experiment(tracking.connect(folder), folder)
    import mlflow

    chosen = tracking.chosen_uri()
    mlflow.set_tracking_uri(tracking.tracking_uri(folder))
    try:
        with mlflow.start_run(experiment_id=experiment, tags=dict(tags or {})) as run:
            yield run.info.run_id
    finally:
        # Setting it also set MLFLOW_TRACKING_URI, which would pass for the user's choice.
        mlflow.set_tracking_uri(None)  # type: ignore[arg-type]
        if chosen:
            os.environ["MLFLOW_TRACKING_URI"] = chosen


def requirements(model: Model) -> list[str]:
    """Return the pinned packages that serving this model needs."""
    spec = replace(model.encoder_spec, name=str(model.bundle or model.encoder_spec.name))
    packages = required_packages(spec, is_tuned=isinstance(model.predictor, Tuned))
    packages.update(_REQUIREMENTS.split())
    return [f"{name}=={version(name).partition('+')[0]}" for name in sorted(packages)]


def log_in_run(model: Model, registered_name: str | None = None) -> "ModelInfo":
    """Log the model in the run that `models_run` made active."""
    import mlflow
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    # Or MLflow copies the working folder's uv project in, and installs that in place of ours.
    os.environ["MLFLOW_UV_AUTO_DETECT"] = "false"
    # Recorded and dropped, since MLflow turns its own warnings back on.
    with TemporaryDirectory() as scratch, warnings.catch_warnings(record=True):
        # Copies, so that neither the user's other files nor compiled ones go along.
        folder, library = Path(scratch) / "model", Path(scratch) / "marklearn"
        save_model(model, folder)
        leave_out = shutil.ignore_patterns("__pycache__", "datasets", "jobs", "study")
        shutil.copytree(Path(__file__).parents[1], library, ignore=leave_out)
        mlflow.log_params({"method": model.method, "encoder": model.encoder_spec.name})
        return mlflow.pyfunc.log_model(
            name="classifier",
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": str(folder)},
            code_paths=[str(library)],
            signature=ModelSignature(
                Schema([ColSpec("string", "text")]),
                params=ParamSchema([ParamSpec("min_confidence", "double", 0.0)]),
            ),
            pip_requirements=requirements(model),
            registered_model_name=registered_name,
        )
