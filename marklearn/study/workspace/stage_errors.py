"""Carrying a stage's failure through DVC to the flow, which retries it or shows it once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from marklearn.errors import InputError, MarklearnError, NetworkError, system_errors_explained
from marklearn.files import read_json, write_json

_VARIABLE = "_MARKLEARN_FAILURE_FILE"
_KINDS = {kind.__name__: kind for kind in (MarklearnError, InputError, NetworkError)}


def flow_is_running() -> bool:
    return _VARIABLE in os.environ


@contextmanager
def passing_failures_to_flow() -> Iterator[None]:
    """In a stage, write an error to the file that the flow reads, and exit."""
    try:
        with system_errors_explained():
            yield
    except MarklearnError as error:
        if not flow_is_running():
            raise
        failure = {"kind": type(error).__name__, "message": str(error)}
        try:
            write_json(Path(os.environ[_VARIABLE]), failure)
        except OSError:
            raise error from None
        raise SystemExit(error.exit_code) from None


@contextmanager
def raising_failures_of_stage() -> Iterator[None]:
    """In the flow, raise the error that a failed stage wrote."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "failure.json"
        os.environ[_VARIABLE] = str(path)
        try:
            yield
        except Exception:
            if not path.exists():
                raise
            failure = read_json(path)
            raise _KINDS.get(failure["kind"], InputError)(failure["message"]) from None
        finally:
            del os.environ[_VARIABLE]
