"""Storing the records of one search in a project, with the answers that its file holds."""

import hashlib
import html
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from marklearn.annotate.assignments import known_as
from marklearn.annotate.copies import light_document, moved_answer, record_digest
from marklearn.annotate.scan import Scan
from marklearn.corpus.class_list import ClassList
from marklearn.corpus.read_report import COPY, DUPLICATE, ReadReport
from marklearn.corpus.readers.citations import describe
from marklearn.corpus.readers.parsing.decoding import readable
from marklearn.corpus.readers.parsing.shapes import with_extras
from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.record import Document
from marklearn.corpus.schema import FIELDS, json_line, to_record
from marklearn.project import Project
from marklearn.project.answers import Answer, Highlight, SuggestionUse
from marklearn.project.searches import Search
from marklearn.terminal import counted


class SearchImport:
    """Store the records that a search lacks. Call `store_answers` once they have been placed.

    A review never drops a record, though it reads a file afresh under other flags until its first
    decision. Any other project forgets the unanswered records that have left their file.
    """

    def __init__(self, project: Project, scan: Scan, search: Search | None) -> None:
        self._project, self._scan, self._settings = project, scan, project.settings
        self._classes = ClassList.of(self._settings)
        self._is_review = self._settings["goal"] == "screen"
        self._name = search.name if search else readable(scan.path.name)
        decided = project.assignments.count_labelled()
        self._search = search.number if search else project.searches.add(self._name, decided)
        self._tally, self._attempts = Counter[str](), Counter[object]()
        # Where each record stands in the file, which of them are new, and the file's answers.
        self._origins: dict[int, str] = {}
        self._new: set[int] = set()
        self._answers: list[tuple[int, str, Answer]] = []
        # The same file under other flags has the same records, though their texts may differ.
        same = [*map(scan.has_content_of, search.digests)] if search and self._is_review else []
        if (
            search
            and any(same)
            and (scan.was_read_alike(search.digests) or decided or not all(same))
        ):
            left_out = search.left_out
            self._tally["flags ignored"] = not scan.was_read_alike(search.digests)
            self._tally["renamed"] = scan.path not in search.paths
        else:
            departed = self._store_records()
            if any(same) or not self._is_review:
                self._drop(departed)
            left_out = Counter(it.reason for it in scan.report.left_out if it.reason != UNREADABLE)
        if not (search and search.digests[-1:] == (scan.digest,) and scan.path in search.paths):
            project.searches.add_reading(self._search, scan.path, scan.digest, left_out)

    @property
    def has_changed(self) -> bool:
        return bool(self._new or self._tally["dropped"] or self._tally["completed"])

    def store_answers(self) -> None:
        """Take the file's labels as answers. A copy's label is its document's."""
        assignments = self._project.assignments
        records = {each.number: each for each in self._project.records.all()}
        names: dict[str, str] = {}
        for number, given, answer in self._answers:
            document = records[number].copy_of or number
            name = names[given] = names.get(given) or known_as(self._project, given)
            earlier = assignments.of_document(document)
            # An answer from the page is never outvoted by one that turns up in the file later.
            if records[document].left_out or any(
                each.drawn != "imported" and each.revision for each in earlier
            ):
                continue
            own = next((each.answer for each in earlier if each.annotator == name), None)
            if own and not (document == number and self._is_correction(answer, own)):
                # Where two copies of a paper are labelled differently, neither comes first.
                is_known = any(each.labels == answer.labels for each in earlier)
                if is_known or not (self._is_review and number in self._new):
                    continue
                name = f"{name} ({self._name})"
            if document != number:
                answer = moved_answer(self._project, answer, number, document)
            assignments.save(assignments.assign(document, name, "imported"), answer)
            self._tally["imported"] += 1

    def _is_correction(self, answer: Answer, stored: Answer) -> bool:
        """Tell whether the file's answer has changed. A reused name may mean the old class."""
        is_same = {*answer.labels} == {*stored.labels} and answer.highlights == stored.highlights
        is_ambiguous = {*answer.labels} & {*self._settings["reused_names"]}
        return not (is_same or is_ambiguous or self._is_review)

    def summary(self) -> Iterator[str]:
        report, pile = ReadReport(), self._scan.parts[0]
        for each in self._project.records.all():
            if each.number in self._origins and each.left_out in (COPY, DUPLICATE):
                report.leave_out(self._origins[each.number], each.left_out)
        yield from report.lines()
        if self._tally["renamed"]:
            yield f"{pile} is the same search as {self._name}, and counts once."
        if self._tally["flags ignored"]:
            yield (
                f"warning: the review has begun, so {pile} stays as it was first read. To read it "
                "with other flags, name a new file with --project."
            )
        if dropped := self._tally["dropped"]:
            yield f"Dropped {counted(dropped, 'unanswered document')} no longer in {pile}."
        if imported := self._tally["imported"]:
            yield f"Took {counted(imported, 'answer')} from the labels in {pile}."
        if set_aside := self._tally["set aside"]:
            yield (
                f"The page will ask about {counted(set_aside, 'document')} that {pile} has "
                "labelled otherwise. Those labels are kept as input_label."
            )

    def _store_records(self) -> set[int]:
        """Store the new records, and return the stored ones that the file no longer has."""
        records = self._project.records
        everything = records.all()
        self._ids = {each.id for each in everything}
        # The stored records that the file has yet to show, by what makes them the same record.
        stored: dict[bytes, deque[int]] = defaultdict(deque)
        own = [each.number for each in everything if each.search == self._search]
        for content in records.stream(own):
            stored[record_digest(light_document(content), self._is_review)].append(content.number)
        self._unlisted: dict[object, list[int]] = defaultdict(list)
        for content in records.stream([it.number for it in everything if it.search is None]):
            self._unlisted[_loose_key(light_document(content))].append(content.number)

        numbers: dict[tuple[bytes, str, int], int] = {}
        versions, occurrences = Counter[object](), Counter[bytes]()
        for document in self._scan.documents():
            digest, answer = record_digest(document, self._is_review), self._answer_in(document)
            # Several annotators' versions of a record share its id.
            versions[version := (digest, str(document.id), document.annotator)] += 1
            if (key := (digest, str(document.id), versions[version])) not in numbers:
                occurrences[digest] += 1
                if waiting := stored.get(digest):
                    number = waiting.popleft()
                else:
                    number = self._add(document, answer, f"{digest.hex()} {occurrences[digest]}")
                numbers[key], self._origins[number] = number, document.origin
            if answer:
                name = document.annotator or "imported"
                self._answers.append((numbers[key], name, answer))
        return {number for waiting in stored.values() for number in waiting}

    def _add(self, document: Document, answer: Answer | None, identity: str) -> int:
        records, given_id = self._project.records, str(document.id)
        if self._unlisted and (alike := self._unlisted.get(_loose_key(document))):
            content = records.content(alike.pop(0))
            unread = {UNREADABLE: document.unread} if document.unread else {}
            fields = json_line(content.fields | unread)
            records.set_source(content.number, self._search, given_id, fields)
            self._tally["completed"] += 1
            return content.number
        document = replace(document, id=self._free_id(document.id))
        # With the project's name, so that a second project of a pile has another random order.
        seed = f"{self._project.path.name} {self._search} {identity}".encode(errors="replace")
        shuffle_key = int.from_bytes(hashlib.sha256(seed).digest()[:8]) >> 1
        ids, fields = (str(document.id), given_id), json_line(_fields(document, answer))
        self._new.add(number := records.add(self._search, shuffle_key, ids, fields, document.text))
        self._tally["set aside"] += bool(document.labels and not answer)
        return number

    def _drop(self, departed: set[int]) -> None:
        assigned = self._project.assignments.by_document()
        gone = [it for it in departed if not any(each.revision for each in assigned.get(it, ()))]
        self._project.records.delete(gone)
        self._tally["dropped"] = len(gone)

    def _free_id(self, wanted: str | int) -> str | int:
        """Return an unused id, since another file or an edited row may bring one that is taken."""
        free = wanted
        if str(free) in self._ids and self._is_review:
            free = wanted = f"{self._name}:{wanted}"
        while str(free) in self._ids:
            self._attempts[wanted] += 1
            free = f"{wanted}~{self._attempts[wanted] + 1}"
        self._ids.add(str(free))
        return free

    def _answer_in(self, document: Document) -> Answer | None:
        """Return the record's labels as an answer, if they are among the project's classes."""
        if document.label is None or self._settings["relabel"] or self._scan.reading.only_text:
            return None
        multi_label = self._settings["multi_label"]
        labels = [*filter(None, map(self._classes.class_of, document.labels))]
        if len(labels) < len(document.labels) or not (multi_label or len(labels) == 1):
            return None
        highlights = []
        for span in document.rationales:
            # A tool's name for its highlighter is no class.
            label = self._classes.class_of(span.label) if span.label is not None else None
            for each in [label] if label or not multi_label else labels:
                highlights.append(Highlight(start=span.start, end=span.end, label=each))
        use = document.extra.get("suggestion")
        use = use if use in get_args(SuggestionUse) else "none"
        return Answer(outcome="labelled", labels=labels, highlights=highlights, suggestion=use)


def _loose_key(document: Document) -> tuple[str, ...]:
    """Return what a record has in common with itself as an earlier version read it."""
    text, citation = html.unescape(document.text), describe(document.extra)
    opening = (citation.get(name, "")[:4] for name in ("year", "authors"))
    return re.sub(r"</?\w[^<>]*>|\s", "", text), *opening


def _fields(document: Document, answer: Answer | None) -> dict[str, object]:
    """Return the record less its text and answer, renaming the keys that clash with ours."""
    spans = () if document.labels else document.rationales
    bare = replace(document, label=None, annotator=None, rationales=spans, extra={})
    own = dict.fromkeys(FIELDS) | to_record(bare) | {"text": None}
    passing = {
        key: value
        for key, value in document.extra.items()
        if key != UNREADABLE or not document.unread
    }
    if document.label is not None and not answer:
        passing["label"] = document.label
    if answer and passing.get("suggestion") == answer.suggestion:
        del passing["suggestion"]
    record = with_extras(own, passing)
    return {key: value for key, value in record.items() if value is not None or key not in own}
