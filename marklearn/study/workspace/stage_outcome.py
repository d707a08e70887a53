"""Carrying a stage's outcome past DVC to the flow, which retries a failure or shows it once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from marklearn.errors import InputError, MarklearnError, NetworkError, system_errors_explained
from marklearn.files import read_json, write_json

# It names the file that a stage writes if it runs: empty, or with its failure.
VARIABLE = "_MARKLEARN_OUTCOME_FILE"
_KINDS = {kind.__name__: kind for kind in (MarklearnError, InputError, NetworkError)}


def flow_is_running() -> bool:
    return VARIABLE in os.environ


@contextmanager
def passed_to_flow() -> Iterator[None]:
    """In a stage, write the outcome to the file that the flow reads."""
    if not flow_is_running():
        yield
        return
    path = Path(os.environ[VARIABLE])
    write_json(path, {})
    try:
        with system_errors_explained():
            yield
    except MarklearnError as error:
        try:
            write_json(path, {"kind": type(error).__name__, "message": str(error)})
        except OSError:
            raise error from None
        raise SystemExit(error.exit_code) from None


def failure(path: Path) -> MarklearnError | None:
    """In the flow, return the error that a stage wrote."""
    outcome = read_json(path) if path.exists() else {}
    return _KINDS.get(outcome["kind"], InputError)(outcome["message"]) if outcome else None
