"""One writer for each kind of output file."""

import errno
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from marklearn.corpus.schema import json_line
from marklearn.errors import InputError, MarklearnError
from marklearn.files import atomic_text, remove_temp_files, write_csv
from marklearn.outputs.page import write_page
from marklearn.outputs.ris import write_ris
from marklearn.outputs.rows import Row
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.workbook import write_workbook
from marklearn.terminal import note

Writer = Callable[[Path, Sheet], None]


def _jsonl(path: Path, sheet: Sheet) -> None:
    with atomic_text(path) as file:
        file.writelines(map(json_line, sheet.rows()))


def _delimited(path: Path, sheet: Sheet, delimiter: str) -> None:
    write_csv(path, *sheet.table(), delimiter=delimiter)


WRITERS: dict[str, Writer] = {
    ".jsonl": _jsonl,
    ".csv": partial(_delimited, delimiter=","),
    ".tsv": partial(_delimited, delimiter="\t"),
    ".xlsx": write_workbook,
    ".html": write_page,
    ".ris": write_ris,
}


def writer_for(name: Path) -> Writer:
    """Return the writer of the format that the name's suffix stands for."""
    if name.suffix.lower() not in WRITERS:
        raise InputError(f"{name}: end the output's name with one of {', '.join(WRITERS)}.")

    def write(path: Path, sheet: Sheet) -> None:
        with replacing(path):
            WRITERS[name.suffix.lower()](path, sheet)

    return write


def write_rows(
    output: Path | None, rows: Sequence[Row], classes: Sequence[str], multi_label: bool = False
) -> str:
    """Write rows from `new_row` to a file, or to stdout, and return a line that says so."""
    sheet = Sheet(rows.__iter__, len(rows), classes, multi_label)
    if output is None:
        sys.stdout.writelines(map(json_line, rows))
    else:
        writer_for(output)(output, sheet)
    return sheet.summary(output or "stdout")


@contextmanager
def replacing(path: Path) -> Iterator[None]:
    """Clear what a killed write left, and say so if another program holds the output open."""
    place = path.resolve()
    remove_temp_files(place.parent, place.name)
    try:
        yield
    except OSError as error:
        # Windows and its file shares refuse to replace a file that is open.
        is_refused = isinstance(error, PermissionError) or error.errno == errno.EBUSY
        if not (is_refused and place.exists() and os.access(place.parent, os.W_OK)):
            raise
        raise MarklearnError(
            f"{path}: {'a file in it' if place.is_dir() else 'it'} is open in Excel or another "
            "program, or is read-only. Close it and run the command again."
        ) from None
    # Other systems allow it, and only the lock file of Excel or LibreOffice tells.
    locks = (f"~${place.name}", f".~lock.{place.name}#")
    if any(place.with_name(name).exists() for name in locks):
        note(f"{path} seems to be open in Excel. Close it without saving, and open it again.")
