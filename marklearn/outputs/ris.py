"""RIS for reference managers: each record's own fields, with the decision as a tag and a note."""

from collections.abc import Iterator
from pathlib import Path

from marklearn.corpus.readers.citations import RIS_KEY, describe, ris_fields
from marklearn.files import atomic_text
from marklearn.outputs.rows import DECISION_KEYS, OWN_KEYS, Row, label_names
from marklearn.outputs.sheet import Sheet

_OURS = "marklearn: "


def write_ris(path: Path, sheet: Sheet) -> None:
    with atomic_text(path) as file:
        for row in sheet.rows():
            # A line break in a value would let its text pass for a field.
            file.writelines(
                f"{tag}  - {' '.join(value.splitlines())}\r\n" for tag, value in _fields(sheet, row)
            )
            file.write("ER  - \r\n\r\n")


def _fields(sheet: Sheet, row: Row) -> Iterator[tuple[str, str]]:
    ours = {*OWN_KEYS, *DECISION_KEYS * sheet.decided, "text"}
    given = {key: value for key, value in row.items() if key not in ours}
    described = describe(given)
    title = described.get("title", "")
    for tag, value in ris_fields(row["text"], len(title) * row["text"].startswith(title), given):
        # An earlier decision stays in its note, but two tags would contradict each other.
        if not (tag == "KW" and value.startswith(_OURS)):
            yield tag, value
    yield from (("KW", _OURS + outcome) for outcome in sheet.outcomes_of(row))
    # Other keys, such as the order of reading, have no field in a record that came as RIS.
    added = [key for key in given if key not in (RIS_KEY, *described)] if RIS_KEY in given else []
    notes = [*_note(sheet, row), *(f"{key}: {row[key]}." for key in added if row[key] is not None)]
    yield "N1", _OURS + " ".join(notes)


def _note(sheet: Sheet, row: Row) -> Iterator[str]:
    yield f"{', '.join(sheet.outcomes_of(row))}."
    if sheet.decided and row["decided_by"]:
        yield f"Decided by {row['decided_by']}."
    if sheet.decided and row["answer"] is not None and row["label"] is not None:
        yield f"The model says {', '.join(label_names(row['label'])) or 'no class'}."
    for name, probability in (row["probabilities"] or {}).items():
        yield f"Probability of {name}: {probability:.3f}."
    for passage in sheet.passages_of(row)[:1]:
        yield f'Evidence: "{row["text"][passage.start : passage.end]}"'
