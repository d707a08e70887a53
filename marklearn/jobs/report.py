"""What a job did, for a terminal and for Prefect's pages."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from marklearn.errors import InputError
from marklearn.progress import counted
from marklearn.terminal import one_line

_WIDTH = 100
_LISTED = 10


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
