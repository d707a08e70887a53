"""Running DVC's command line. It runs in this process, which saves a second for each stage."""

import io
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stdout
from logging.handlers import BufferingHandler
from pathlib import Path

from dvc.cli import main

from marklearn.errors import MarklearnError, full_disk, is_full_disk

_INTERRUPTED = 252


def dvc(folder: Path, *arguments: str, environment: Mapping[str, str] | None = None) -> str:
    """Return what `dvc ARGUMENTS` prints in the folder. Its stages get the extra variables."""
    # Stages say `marklearn`, which must be this one even if its environment is not activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    with (
        _errors_kept() as records,
        _variables({"PATH": path, **(environment or {})}),
        chdir(folder),
        redirect_stdout(io.StringIO()) as printed,
    ):
        code = main(list(arguments))
    if code == _INTERRUPTED:
        raise KeyboardInterrupt
    errors = [record.exc_info[1] for record in records if record.exc_info]
    # Also on success: DVC only logs a copy to its cache that fails, and goes on.
    if any(map(is_full_disk, errors)):
        raise full_disk(folder.resolve())
    if code:
        causes = [str(it) for error in errors if error for it in (error, error.__cause__) if it]
        cause = ": ".join(causes or [record.getMessage() for record in records])
        remedy = ". If you have not edited that file, delete it." * ("corrupted" in cause)
        raise MarklearnError(f"{folder.resolve()}: DVC reports: {cause}{remedy}")
    return printed.getvalue()


@contextmanager
def _errors_kept() -> Iterator[list[logging.LogRecord]]:
    """Collect the errors that DVC logs, in place of showing its log."""
    handler = BufferingHandler(sys.maxsize)
    handler.setLevel(logging.ERROR)
    loggers = [logging.getLogger(name) for name in ("dvc", "dvc_data", "dvc_objects")]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    try:
        for logger in loggers:
            logger.handlers, logger.propagate = [handler], False
        yield handler.buffer
    finally:
        for logger, state in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = state


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values.keys() & os.environ.keys()}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
