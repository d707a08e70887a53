"""What the jobs share: the folder that one runs in, its lock, and its report."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from marklearn.corpus.readers import ReadOptions
from marklearn.errors import InputError, suggest, system_errors_explained
from marklearn.files import file_lock
from marklearn.terminal import counted, one_line

STATE = ".marklearn"
_SET_BY_JOBS = ("only_text", "descriptions")
_WIDTH = 100
_LISTED = 10
Result = TypeVar("Result")


class RunStep(Protocol):
    """Runs one named step of a job. A flow passes a Prefect task, so that its page shows each."""

    def __call__(self, name: str, work: Callable[[], Result]) -> Result: ...


def run_directly(name: str, work: Callable[[], Result]) -> Result:
    return work()


@contextmanager
def job_lock(folder: Path, job: str, name: str) -> Iterator[None]:
    """Hold the folder for one run of a job. Another run waits."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Check the path.")
    # It goes into file names and MLflow's filters.
    if not re.fullmatch(r"\w[\w .-]{0,59}", name):
        raise InputError(
            f'"{name}" cannot name a model. Use up to 60 letters, digits, spaces, dots and dashes.'
        )
    waiting = f"Waiting for another run of {job} in this folder to finish."
    with system_errors_explained(), file_lock(folder / STATE / f"{job}.lock", waiting):
        yield


def within(folder: Path, path: str | Path) -> Path:
    return folder / Path(path).expanduser()


def read_options(folder: Path, given: Mapping[str, Any] | None) -> ReadOptions:
    known = [field.name for field in fields(ReadOptions) if field.name not in _SET_BY_JOBS]
    for key in given or ():
        if key not in known:
            raise InputError(f'reading: there is no option "{key}". {suggest(key, known)}')
    options = ReadOptions(**given or {})
    labels, texts = (path and within(folder, path) for path in (options.labels, options.texts))
    return replace(options, labels=labels, texts=texts)


@dataclass(frozen=True)
class Report:
    lines: Sequence[str]
    # Of the inputs that could not be read. The job has done the rest.
    faults: Sequence[str] = ()
    # The address of the model's page in MLflow.
    page: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(map(one_line, self.lines))

    @property
    def markdown(self) -> str:
        """A code block, in which no label or file name can act as markup."""
        lines = [*self.lines, *(f"Not read: {fault}" for fault in first_few(self.faults))]
        blocks = (textwrap.fill(one_line(line), _WIDTH, break_on_hyphens=False) for line in lines)
        link = f"[The versions in MLflow](<{self.page}>)\n\n" if self.page else ""
        return link + textwrap.indent("\n\n".join(blocks), "    ")

    def raise_for_faults(self) -> None:
        if self.faults:
            listed = "\n".join(map(one_line, first_few(self.faults)))
            raise InputError(
                f"{counted(len(self.faults), 'input')} could not be read to the end. The next run "
                f"tries again.\n{listed}"
            )


def first_few(lines: Sequence[str]) -> list[str]:
    rest = len(lines) - _LISTED
    return [*lines[:_LISTED], f"And {rest:,} more."] if rest > 0 else list(lines)
