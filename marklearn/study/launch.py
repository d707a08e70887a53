"""Running a study folder's flow, with no Prefect server started by hand."""

import os
import runpy
from pathlib import Path

from marklearn.errors import InputError
from marklearn.progress import note
from marklearn.study.folder import Study


def run_study(folder: Path) -> str:
    """Bring the study up to date, and return its summary."""
    study = Study.open(folder)
    flow_file = study.root / "flows" / "study.py"
    if not flow_file.is_file():
        raise InputError(f"{flow_file}: there is no such file. Restore it with `git restore`.")
    # Stages run in the study folder, and these were meant from where the user stands.
    for name in ("MARKLEARN_MIRROR", "MARKLEARN_CACHE"):
        if given := os.environ.get(name):
            os.environ[name] = str(Path(given).expanduser().absolute())
    # Prefect reads these on import.
    for name, value in {
        "PREFECT_HOME": str(study.state.resolve() / "prefect"),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
        # It would log a traceback for every failure, and ours come with their own message.
        "PREFECT_LOGGING_LEVEL": "CRITICAL",
    }.items():
        os.environ.setdefault(name, value)
    Path(os.environ["PREFECT_HOME"]).mkdir(parents=True, exist_ok=True)
    note("Starting Prefect.")
    return runpy.run_path(str(flow_file))["study"](str(study.root.resolve()))
