"""Which code made a result."""

import os
import subprocess
from pathlib import Path

import marklearn

LIBRARY = Path(marklearn.__file__).parent


def git_commit(folder: Path) -> str:
    """With "-dirty" after a change, other than those that running the study makes."""
    own = ["dvc.lock", *(["marklearn"] if (folder / "marklearn").is_symlink() else [])]
    try:
        commit = _git(folder, "rev-parse", "HEAD")
        status = ["status", "--porcelain", "--untracked-files=no", "--", ":/"]
        changes = _git(folder, *status, *(f":(exclude){name}" for name in own))
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return f"{commit}-dirty" if changes else commit


def undated() -> dict[str, str]:
    """An environment in which the same files make the same commit, which results then name."""
    return os.environ | dict.fromkeys(
        ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z"
    )


def _git(folder: Path, *arguments: str) -> str:
    # A lock on the index would outlast a kill, and stop the user's next commit.
    command = ["git", "--no-optional-locks", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()
