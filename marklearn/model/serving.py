"""Logging a model to MLflow, so that `mlflow models serve` can serve it."""

import shutil
import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from marklearn import mlflow_store
from marklearn.errors import MarklearnError
from marklearn.model.folder import save_model
from marklearn.model.trained import Model

# marklearn is not on PyPI, so it travels as code and only what predicting imports is required.
_REQUIREMENTS = (
    "defusedxml mlflow numpy pydantic regex rich safetensors scikit-learn scipy sentencex "
    "tokenizers torch transformers"
)


def log_model(model: Model, registered_name: str | None = None) -> str:
    """Return the logged model's URI."""
    try:
        return _log(model, registered_name)
    except MarklearnError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise MarklearnError(
            f"MLflow did not take the model ({cause}). Check MLFLOW_TRACKING_URI and the name."
        ) from error


def _log(model: Model, registered_name: str | None) -> str:
    client = mlflow_store.connect(Path())
    import mlflow
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    experiment = mlflow_store.experiment_id(client, "marklearn-models", Path("mlartifacts"))
    # Only now, since it also sets MLFLOW_TRACKING_URI, which would pass for the user's choice.
    mlflow.set_tracking_uri(mlflow_store.tracking_uri(Path()))
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        # Copies, so that neither the user's other files nor compiled ones go along.
        folder, library = Path(scratch) / "model", Path(scratch) / "marklearn"
        save_model(model, folder)
        leave_out = shutil.ignore_patterns("__pycache__", "datasets", "study")
        shutil.copytree(Path(__file__).parents[1], library, ignore=leave_out)
        with mlflow.start_run(experiment_id=experiment):
            mlflow.log_params({"method": model.method, "encoder": model.encoder_spec.name})
            logged = mlflow.pyfunc.log_model(
                name="classifier",
                python_model=str(Path(__file__).with_name("pyfunc.py")),
                artifacts={"model": str(folder)},
                code_paths=[str(library)],
                signature=ModelSignature(Schema([ColSpec("string", "text")])),
                pip_requirements=[
                    f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS.split()
                ],
                registered_model_name=registered_name,
            )
    return logged.model_uri
