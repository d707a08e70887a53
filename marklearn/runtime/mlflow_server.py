"""MLflow's server as a process of its own, closed to other accounts.

Whoever can call it can read every model, and replace one with code that serving it would run.
"""

import os
import sys
from pathlib import Path

from mlflow.server import constants
from mlflow.server.fastapi_app import app

from marklearn.runtime.access import ThisAccountOnly, kept_secret, serve_to_this_site


def main(port: str, secret_file: str) -> None:
    # As `mlflow server` sets them by default.
    os.environ |= {
        constants.BACKEND_STORE_URI_ENV_VAR: os.environ["MLFLOW_TRACKING_URI"],
        constants.REGISTRY_STORE_URI_ENV_VAR: os.environ["MLFLOW_TRACKING_URI"],
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
        constants.ARTIFACT_ROOT_ENV_VAR: "mlflow-artifacts:/",
        constants.ARTIFACTS_DESTINATION_ENV_VAR: "./mlartifacts",
    }
    serve_to_this_site(ThisAccountOnly(app, kept_secret(Path(secret_file))), int(port))


if __name__ == "__main__":
    main(*sys.argv[1:])
