"""What a user can say about a file where detection would not do."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    # Columns of a table, or keys of a JSON record.
    text_column: str | None = None
    label_column: str | None = None
    rationales_column: str | None = None
    id_column: str | None = None
    annotator_column: str | None = None
    # A table of ids or file names and their labels.
    labels: Path | None = None
    # For predicting: only the id and the text need make sense, and all else passes through.
    only_text: bool = False
