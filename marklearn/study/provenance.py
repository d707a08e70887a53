"""Which code made a result."""

import subprocess
from pathlib import Path

import marklearn

LIBRARY = Path(marklearn.__file__).parent


def git_commit(folder: Path) -> str:
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return done.stdout.strip()
