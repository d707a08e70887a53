"""Moving rows from the queue into files, each row into exactly one.

A hidden draft is written, the ledger commits to it, and only then does it get its name. So a
file that is taken away the moment it appears is not written again.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from marklearn.files import drop_drafts, json_digest
from marklearn.jobs.ledger import Ledger
from marklearn.jobs.workplace import within
from marklearn.model.trained import Model
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.writers import writer_for

_ROWS_A_FILE = 100_000


def deliver(ledger: Ledger, model: Model, folder: Path, template: Path) -> list[str]:
    """Empty the queue into files named after `template`, and say what each holds."""
    # Other jobs may write to the same place.
    mark = json_digest([str(folder.resolve()), template.stem])[:12]
    draft, lines = template.with_name(f".{mark}.draft"), []
    output = within(folder, template.parent)
    drop_drafts(output, draft.name)
    classes = [str(label) for label in model.classes]
    while not ledger.is_empty():
        last, count = ledger.front(_ROWS_A_FILE)
        file = template.with_stem(f"{template.stem}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{last}")
        sheet = Sheet(partial(ledger.rows, last), count, classes, model.multi_label)
        writer_for(file)(within(folder, draft), sheet)
        _flush_names(output)
        lines.append(sheet.summary(within(folder, file)))
        ledger.begin_delivery(last, str(draft), str(file))
        finish_delivery(ledger, folder)
    return lines


def finish_delivery(ledger: Ledger, folder: Path) -> Path | None:
    """Name the draft that the ledger has committed to, if there is one."""
    if not (names := ledger.delivery()):
        return None
    draft, file = (within(folder, name) for name in names)
    if draft.exists():
        draft.replace(file)
        _flush_names(file.parent)
    ledger.end_delivery()
    return file


def _flush_names(folder: Path) -> None:
    """So that a rename outlasts a power cut. Not every system lets a folder be flushed."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
