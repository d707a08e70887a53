"""The report of a reading: how many records were met, and each one that was left out, and why."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from marklearn.corpus.reasons import UNREADABLE
from marklearn.errors import InputError
from marklearn.terminal import counted, note, one_line

DUPLICATE = "duplicate"
COPY = "repeated text"
NO_TEXT = "no text"
NO_LABEL = "no label"
UNKNOWN_LABEL = "unknown label"
SKIPPED = "skipped"
BAD_ROW = "bad row"
# How a note goes on after "Left out 3 records".
_PHRASES = {
    DUPLICATE: "with the DOI or title of another",
    COPY: "whose text repeats an earlier one",
    NO_TEXT: "with no text",
    NO_LABEL: "with no label",
    UNKNOWN_LABEL: "with a label that the model lacks",
    SKIPPED: "that annotators skipped or discarded",
    BAD_ROW: "that cannot be read",
}
# These are errors unless the user says to go on without them.
_ERRORS = (BAD_ROW, UNKNOWN_LABEL)
_MOST_LISTED = 1000
# So many bad rows before any good one show a wrong column or format, not a few slips.
_MOST_BEFORE_A_GOOD_ROW = 50


class LeftOut(NamedTuple):
    origin: str
    reason: str
    detail: str = ""


class Mark(NamedTuple):
    """A highlight's colour or else a comment, and the classes that it was taken to mean."""

    colour: str
    comment: str
    labels: tuple[str, ...]


@dataclass
class ReadReport:
    # The number of records met in each file of data or folder of documents.
    files: dict[str, int] = field(default_factory=dict)
    # What is passed over without a row: other sheets, READMEs, and a mail's logos and signatures.
    other_files: dict[str, None] = field(default_factory=dict)
    # The colours and comments that were met in each document.
    marks: dict[str, Counter[Mark]] = field(default_factory=dict)
    # What else the user might do about the bad rows.
    advice: str = ""
    has_good_row: bool = False
    # By origin, since a file may be read in several passes.
    _left_out: dict[str, LeftOut] = field(default_factory=dict)
    _errors: dict[str, str] = field(default_factory=dict)
    _reported: int = 0
    # The part that was not read of each document that was read in part, until it is reported.
    _in_part: dict[str, str] = field(default_factory=dict)

    @property
    def read(self) -> int:
        return sum(self.files.values())

    @property
    def left_out(self) -> list[LeftOut]:
        return list(self._left_out.values())

    def counts(self) -> dict[str, int]:
        return dict(Counter(each.reason for each in self._left_out.values()))

    def marks_met(self) -> Counter[Mark]:
        return Counter(mark for own in self.marks.values() for mark in own.elements())

    def leave_out(self, origin: str, reason: str, detail: str = "") -> None:
        """Count a record as left out. Only its first reason is kept."""
        self._left_out.setdefault(origin, LeftOut(origin, reason, detail))

    def add_partly_read(self, origin: str, unread: str) -> None:
        self._in_part[origin] = unread

    def reject(self, origin: str, cause: str, skip: bool, reason: str = BAD_ROW) -> None:
        """Leave out a bad row. Unless `skip`, `raise_errors` will list it."""
        cause = cause.removeprefix(f"{origin}: ")
        self.leave_out(origin, reason, cause)
        if not skip:
            self._errors.setdefault(origin, cause)
            most = _MOST_LISTED if self.has_good_row else _MOST_BEFORE_A_GOOD_ROW
            if len(self._errors) >= most:
                self.raise_errors(is_partial=True)

    def raise_errors(self, is_partial: bool = False) -> None:
        """Raise one InputError that lists every bad row, if there is any."""
        errors = self._errors
        if not self.has_good_row:
            # With nothing left to go on with, even those that may be skipped are errors.
            failed = (it for it in self._left_out.values() if it.reason in _ERRORS)
            errors = errors or {each.origin: each.detail for each in failed}
        if not errors:
            return
        lines = _listing(errors, name_all=self.has_good_row)
        if is_partial:
            lines.append(f"Reading stopped after {len(errors):,} bad rows.")
        if self.has_good_row or is_partial:
            rows = "that row" if len(errors) == 1 else f"these {len(errors):,} rows"
            lines.append(f"Correct {rows}, or pass --skip-bad-rows to go on without.")
        raise InputError((" " if len(errors) == 1 else "\n").join([*lines, self.advice]).strip())

    def lines(self, start: int = 0) -> list[str]:
        """Describe what was left out, from the `start`th entry on, with a count for each reason."""
        groups = defaultdict(list)
        for each in self.left_out[start:]:
            groups[each.reason].append(each)
        lines = []
        for reason, group in groups.items():
            opening = f"Left out {counted(len(group), 'record')} "
            opening += _PHRASES.get(reason, f"as {reason}")
            if reason == UNREADABLE:
                opening = f"{counted(len(group), 'document')} cannot be read"
            if reason in (*_ERRORS, UNREADABLE):
                causes = {each.origin: each.detail for each in group}
                lines += [f"{opening}:", *(f"  {line}" for line in _listing(causes))]
            else:
                lines.append(f"{opening} ({one_line(group[0].origin)}).")
        if self._in_part:
            lines.append(f"{counted(len(self._in_part), 'document')} can be read only in part:")
            lines += [f"  {line}" for line in _listing(self._in_part)]
        return lines

    def show(self) -> None:
        """Print what has been left out since the last call."""
        for line in self.lines(self._reported):
            note(line)
        self._reported, self._in_part = len(self._left_out), {}


def _listing(causes: Mapping[str, str], name_all: bool = True) -> list[str]:
    """Return a line for each cause, with the places that have it."""
    places = defaultdict(list)
    for origin, cause in list(causes.items())[:_MOST_LISTED]:
        places[cause].append(origin)
    lines = []
    for cause, (first, *others) in places.items():
        # A cause may name a finer place than its origin, such as a line of the file.
        line = cause if cause.startswith(first) else f"{first}: {cause}"
        if others:
            file = first.rpartition(", ")[0]
            named = "; ".join(each.removeprefix(f"{file}, ") for each in others)
            line += f" Likewise {named if name_all else f'{len(others):,} more'}."
        lines.append(one_line(line))
    rest = len(causes) - _MOST_LISTED
    return [*lines, f"And {rest:,} more."] if rest > 0 else lines
