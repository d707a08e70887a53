"""Which code made a result."""

import subprocess
from importlib.metadata import version
from pathlib import Path

import marklearn
from marklearn.files import file_digest, json_digest

LIBRARY = Path(marklearn.__file__).parent
# All that a cell runs, once its documents and vectors exist.
_TRAINING_CODE = (
    "learners/**/*.py",
    "corpus/labels.py",
    "corpus/record.py",
    "encoders/encoded.py",
    "study/budgets.py",
    "study/cells.py",
)


def training_fingerprint() -> str:
    sources = sorted(path for pattern in _TRAINING_CODE for path in LIBRARY.glob(pattern))
    return json_digest([version("torch"), *map(file_digest, sources)])


def git_commit(folder: Path) -> str:
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return done.stdout.strip()
