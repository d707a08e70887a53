"""Giving highlights their class, by their colour or by a comment that names it.

A reader lists a highlight among a record's rationales with its "colour", as #rrggbb, and perhaps
a "comment" of its own. A comment on some words is listed there too, without a colour.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from marklearn.corpus.colours import colour_name, matching_colour
from marklearn.corpus.read_report import Mark, ReadReport
from marklearn.corpus.readers.parsing import cells, columns
from marklearn.corpus.readers.parsing.shapes import Record
from marklearn.terminal import counted, note, one_line

# A name stands alone in its part of a comment, so "billing address is wrong" names no class.
_BEFORE = r"(?:^|[,;:/(\[&+.]|\s[-–—]|\band\b)\s*(?:this is )?(?:the |an? )?"
_AFTER = r"(?: (?:clause|provision|section))?\s*(?=$|[,;:/()\]&+.!]|[-–—]\s|\band\b)"
_OF_OUR_COPIES = ("Legend", "Closest to ")
_COMMENT_CHARACTERS, _WORDS_IN_A_NAME = 300, 4


class Legend:
    def __init__(
        self,
        colours: Mapping[str, str] | None = None,
        classes: Iterable[object] = (),
        labels_documents: bool = False,
    ) -> None:
        """With `labels_documents`, a document that has no label takes its highlights'."""
        self._colours, self._labels_documents = colours or {}, labels_documents
        self._classes = {_key(each): str(each) for each in classes if _key(each)}

    @cached_property
    def _name(self) -> re.Pattern[str]:
        keys = sorted(self._classes, key=len, reverse=True)
        names = "|".join(r"[\W_]*".join(key) for key in keys) or "(?!)"
        return re.compile(rf"{_BEFORE}({names}){_AFTER}")

    def labelled(self, record: Record, origin: str, report: ReadReport) -> Record:
        """Return the record with its marks as rationales, and count them in the report."""
        given = record.get("rationales") or []
        marks = [it for it in given if it.keys() & {"colour", "comment"}]
        if not marks:
            return record
        met: Counter[Mark] = Counter()
        spans = [it for it in given if not it.keys() & {"colour", "comment"}]
        spans += self._spans(marks, met)
        report.marks[origin] = met
        record = record | {"rationales": spans}
        return cells.from_highlights(record) if self._labels_documents else record

    def note_unused(self, report: ReadReport) -> None:
        """Say what was marked in vain."""
        unused = Counter[str]()
        for mark, count in report.marks_met().items():
            unused[mark.colour] += 0 if mark.labels else count
        if comments := unused.pop("", 0):
            passed = counted(comments, "comment")
            note(f"Passed over {passed} naming no class. `marklearn check` lists them.")
        names = columns.listed(sorted({colour_name(each) for each in +unused}))
        if self._colours and unused.total():
            left_out = counted(unused.total(), "highlight")
            note(f"Left out {left_out} in a colour that the descriptions do not list: {names}.")
        elif "," in names:
            note(
                f"The highlights are {names}, and each counts for every label of its document. If "
                'a colour means a class, give --descriptions a table with a "colour" column.'
            )

    def _spans(self, marks: list[Record], met: Counter[Mark]) -> Iterator[Record]:
        highlights = sorted((it for it in marks if "colour" in it), key=lambda it: it["start"])
        starts = [each["start"] for each in highlights]
        longest = max((each["end"] - each["start"] for each in highlights), default=0)
        named = [self._named(each.get("comment", ""), met) for each in highlights]
        for comment in (it for it in marks if "colour" not in it):
            start, end = comment["start"], comment["end"]
            # A comment without a range is on the highlight that it touches.
            slack = start == end
            near = range(
                bisect_left(starts, start - longest), bisect_right(starts, end - 1 + slack)
            )
            under = [at for at in near if highlights[at]["end"] + slack > start]
            labels = self._named(comment["comment"], met, bool(under) or start < end)
            for at in under:
                named[at] += labels
            if not under:
                yield from ({"start": start, "end": end, "label": each} for each in labels)
        for highlight, labels in zip(highlights, named, strict=True):
            if not labels and (listed := matching_colour(highlight["colour"], self._colours)):
                labels = (self._colours[listed],)
            met[Mark(highlight["colour"], "", labels)] += 1
            # Where colours have meanings, another colour means something else.
            for label in labels or (() if self._colours else (None,)):
                yield {"start": highlight["start"], "end": highlight["end"], "label": label}

    def _named(self, comment: str, met: Counter[Mark], has_words: bool = True) -> tuple[str, ...]:
        """Return the classes that a comment names, and count it."""
        comment = " ".join(comment[:_COMMENT_CHARACTERS].split())
        if not comment or comment.startswith(_OF_OUR_COPIES):
            return ()
        names = [self._classes[_key(each)] for each in self._name.findall(comment.casefold())]
        if self._labels_documents and not self._classes:
            # With no list of the classes, whatever is as short as a name is one.
            names = [each.strip(" []") for each in re.split("[,;]", comment) if _key(each)]
            names *= all(len(each.split()) <= _WORDS_IN_A_NAME for each in names)
        labels = tuple(dict.fromkeys(names)) if has_words else ()
        met[Mark("", one_line(comment), labels)] += 1
        return labels


def _key(name: object) -> str:
    """Return the letters and digits of a name, so that "No solicit" is "no-solicit"."""
    return re.sub(r"[\W_]", "", str(name).casefold())
