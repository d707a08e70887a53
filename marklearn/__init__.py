"""Text classifiers from a few documents and the highlighted words that decided them.

Only the names in `__all__` are public. The modules below this one are private.
"""

import os
from typing import TYPE_CHECKING, Any

from marklearn.errors import InputError, MarklearnError
from marklearn.version import __version__

if TYPE_CHECKING:
    from marklearn.classifier import RationaleClassifier

__all__ = ["InputError", "MarklearnError", "RationaleClassifier", "__version__"]

# Set on import, because the libraries read them on theirs and child processes inherit them.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    # On first use, since scikit-learn takes seconds to import and the command line starts here.
    if name == "RationaleClassifier":
        from marklearn.classifier import RationaleClassifier

        return RationaleClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
