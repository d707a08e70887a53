"""One writer for each kind of output file, and the flat rows that tables hold."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from marklearn.corpus.schema import json_line
from marklearn.errors import InputError
from marklearn.files import atomic_file, atomic_text, write_csv
from marklearn.learners.metrics import confidence
from marklearn.outputs.rows import OWN_KEYS, Row, outcomes_of, unclaimed
from marklearn.terminal import counted, note

_XLSX_ROWS, _XLSX_CELL_CHARACTERS, _XLSX_EXACT_NUMBERS = 1_048_575, 32_767, 10**15
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Sheet:
    # A fresh pass over the rows on each call.
    rows: Callable[[], Iterator[Row]]
    count: int
    classes: Sequence[str]
    multi_label: bool

    @cached_property
    def outcomes(self) -> Counter[str]:
        """How many rows have each label, or each reason for having none."""
        return Counter(outcome for row in self.rows() for outcome in outcomes_of(row))

    def summary(self, path: Path) -> str:
        tally = ", ".join(f"{name} {count:,}" for name, count in self.outcomes.most_common())
        return f"Wrote {counted(self.count, 'document')} to {path} ({tally})."

    def table(self) -> tuple[list[str], Iterator[dict[str, Any]]]:
        """The columns, ours first and then the input's, and one flat row a document."""
        keys = dict.fromkeys(key for row in self.rows() for key in row)
        columns = ["id", "label", "confidence", *(f"probability_{name}" for name in self.classes)]
        columns += ["evidence_text", "evidence"] if "evidence" in keys else []
        columns += ["reason"]
        renamed = {
            key: unclaimed(key, [*columns, *keys]) if key in columns else key
            for key in keys
            if key not in OWN_KEYS
        }
        flat = (_flat(row, renamed, self.multi_label) for row in self.rows())
        return [*columns, *renamed.values()], flat


def _flat(row: Row, renamed: dict[str, str], multi_label: bool) -> dict[str, Any]:
    chances, evidence = row["probabilities"] or {}, row.get("evidence", [])
    sentences = dict.fromkeys((each["start"], each["end"]) for each in evidence)
    flat = {
        "confidence": confidence(chances.values(), multi_label) if chances else None,
        "evidence_text": "\n".join(row["text"][start:end] for start, end in sentences),
        **{f"probability_{name}": chance for name, chance in chances.items()},
        **{renamed.get(key, key): value for key, value in row.items()},
    }
    return {
        name: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        for name, value in flat.items()
    }


def _jsonl(path: Path, sheet: Sheet) -> None:
    with atomic_text(path) as file:
        file.writelines(map(json_line, sheet.rows()))


def _delimited(path: Path, sheet: Sheet, delimiter: str) -> None:
    write_csv(path, *sheet.table(), delimiter=delimiter)


def _xlsx(path: Path, sheet: Sheet) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if sheet.count > _XLSX_ROWS:
        raise InputError(f"{path}: a sheet holds {_XLSX_ROWS:,} rows at most. Write CSV instead.")
    book = Workbook(write_only=True)
    page, cut = book.create_sheet("predictions"), 0
    page.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        nonlocal cut
        # A spreadsheet would round the last digits of a long id.
        if (
            isinstance(value, int | float)
            and not -_XLSX_EXACT_NUMBERS < value < _XLSX_EXACT_NUMBERS
        ):
            value = str(value)
        if not isinstance(value, str):
            return value
        cut += len(value) > _XLSX_CELL_CHARACTERS
        escaped = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        text = WriteOnlyCell(page, escaped[:_XLSX_CELL_CHARACTERS])
        # Or one that starts with = would be stored as a formula.
        text.data_type = "s"
        return text

    columns, rows = sheet.table()
    page.append([cell(name) for name in columns])
    for row in rows:
        page.append([cell(row.get(name)) for name in columns])
    with atomic_file(path) as draft:
        book.save(draft)
    if cut:
        note(
            f"{path}: cut {counted(cut, 'cell')} to the {_XLSX_CELL_CHARACTERS:,} characters that "
            "a spreadsheet holds. CSV and JSONL keep them whole."
        )


def _html(path: Path, sheet: Sheet) -> None:
    from marklearn.pages import template

    page = template("predictions.html").generate(sheet=sheet, pieces=_pieces, outcomes=outcomes_of)
    with atomic_text(path) as file:
        file.writelines(page)


def _pieces(row: Row) -> Iterator[tuple[str, str, float]]:
    """The whole text in order: each piece, its weights, and the largest as a share of the top."""
    text, position = row["text"], 0
    in_order = sorted(row["evidence"], key=itemgetter("start"))
    for (start, end), group in groupby(in_order, itemgetter("start", "end")):
        own = list(group)
        weights = ", ".join(f"{each.get('label', 'weight')} {each['weight']:.2f}" for each in own)
        yield text[position:start], "", 0
        yield text[start:end], weights, own[0]["weight"] / row["evidence"][0]["weight"]
        position = end
    yield text[position:], "", 0


WRITERS: dict[str, Callable[[Path, Sheet], None]] = {
    ".jsonl": _jsonl,
    ".csv": partial(_delimited, delimiter=","),
    ".tsv": partial(_delimited, delimiter="\t"),
    ".xlsx": _xlsx,
    ".html": _html,
}


def writer_for(path: Path) -> Callable[[Path, Sheet], None]:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: end the output's name with one of {', '.join(WRITERS)}.")
    return WRITERS[path.suffix.lower()]
