"""The folder that a job runs in."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from marklearn.corpus.readers import ReadOptions
from marklearn.errors import InputError, suggest, system_errors_explained
from marklearn.files import holding

STATE = ".marklearn"


@contextmanager
def taking_turns(folder: Path, job: str, name: str) -> Iterator[None]:
    """Hold the folder for one run of a job. Another run waits."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Check the path.")
    # It goes into file names and MLflow's filters.
    if not re.fullmatch(r"\w[\w .-]{0,59}", name):
        raise InputError(
            f'"{name}" cannot name a model. Use up to 60 letters, digits, spaces, dots and dashes.'
        )
    waiting = f"Waiting for another run of {job} in this folder to finish."
    with system_errors_explained(), holding(folder / STATE / f"{job}.lock", waiting):
        yield


def within(folder: Path, path: str | Path) -> Path:
    return folder / Path(path).expanduser()


def read_options(folder: Path, given: Mapping[str, Any] | None) -> ReadOptions:
    known = [field.name for field in fields(ReadOptions) if field.name != "only_text"]
    for key in given or ():
        if key not in known:
            raise InputError(f'reading: there is no option "{key}". {suggest(key, known)}')
    options = ReadOptions(**given or {})
    return replace(options, labels=options.labels and within(folder, options.labels))
