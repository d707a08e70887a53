"""The script that MLflow stores and runs as the model, in place of a pickle."""

from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from marklearn.corpus.arrays import documents_from_texts
from marklearn.model.storage import load_model
from marklearn.model.thresholds import checked_confidence
from marklearn.outputs.rows import RowOptions, predicted_rows

_FIELDS = ("label", "probabilities", "evidence", "reason")


class MarklearnModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self._model = load_model(Path(context.artifacts["model"]))
        self._encoder = self._model.open_encoder(cached=False)

    # MLflow would take a type hint here for the input's schema.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        documents = documents_from_texts(model_input["text"])
        least = checked_confidence((params or {}).get("min_confidence", 0))
        options = RowOptions(explain=True, min_confidence=least)
        rows = predicted_rows(self._model, self._encoder, documents, options)
        return [{name: row[name] for name in _FIELDS if name in row} for row in rows]


set_model(MarklearnModel())
