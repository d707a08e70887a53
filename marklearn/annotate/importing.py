"""Making a project file from a pile of documents, and bringing it up to date."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from marklearn.annotate.copies import LeaveOut, place_records
from marklearn.annotate.exported import is_export_of
from marklearn.annotate.scan import MOST_BYTES_HELD, Scan, place_of, searches_in
from marklearn.annotate.settings import ProjectOverrides, apply_overrides, first_settings
from marklearn.annotate.storing import SearchImport
from marklearn.corpus.readers import ReadOptions
from marklearn.corpus.readers.project import LEARNT, SUFFIX, projects_among
from marklearn.errors import InputError
from marklearn.project import Project
from marklearn.project.review import Review
from marklearn.project.searches import Search
from marklearn.terminal import counted, muted, note


def open_project(
    pile: Path,
    overrides: ProjectOverrides,
    reading: ReadOptions,
    project: Path | None = None,
    more: Sequence[Path] = (),
    leave_out: LeaveOut | None = None,
) -> Path:
    """Make or resume the project of `pile`, which may be a project file itself.

    The files in `more` are further searches of a review. `leave_out` finds the documents that a
    model has learnt, which stay out of the pile.
    """
    if named := projects_among([pile, *more]):
        if more or (project and project.resolve() != pile.resolve()):
            remedy = "Name it with --project, after the files" if more else "Leave out --project"
            raise InputError(f"{named[0]}: it is a project file already. {remedy}.")
        _check_existing(pile, overrides)
        _store(pile, [], overrides, reading, leave_out)
        return pile

    first = pile.resolve() if pile.is_dir() else pile
    stem = (first.name if pile.is_dir() else first.stem) + "-check" * overrides.is_check
    path = project or first.parent / f"{stem}{SUFFIX}"
    stored = _check_existing(path, overrides) if path.exists() else {}
    if stored and not stored["join_title"]:
        # Read any other way, every text would change, and lose its place in the project.
        last = next(reversed(reading.text_columns), None)
        reading = replace(reading, text_column=last, join_title=False, deduplicate=False)
    is_review = overrides.goal == "screen"
    scans = (
        searches_in([pile, *more], reading)
        if is_review
        else [Scan(place_of(pile), [pile], reading)]
    )
    searches: list[Search] = []
    if stored:
        # `screen *.ris` names them too, and every paper would be identified twice.
        for own in [each for each in scans if is_export_of(stored["identity"], each.path)]:
            note(f"Passed over {own.path.name}, which `screened` wrote from this review.")
            scans.remove(own)
        with Project.open(path) as opened:
            searches = opened.searches.all()
    if searches and not project and not any(_search_of(it, searches, is_review) for it in scans):
        raise InputError(
            f"{path}: it is the project of {searches[0].name}. Name it with --project to "
            f"add {first.name} to it, or name a new file there."
        )
    if is_review:
        scans = [each for each in scans if not _is_stored(each, searches)]
    size = sum(file.stat().st_size for scan in scans for file in scan.files)
    for scan in scans:
        note(f"Reading {scan.parts[0] if len(scan.parts) == 1 else scan.path}.")
        scan.read(hold=size < MOST_BYTES_HELD)
    if not path.exists():
        # Before the file is made, so that a refusal leaves nothing behind.
        first_settings(overrides, *_labels_in(scans))
        _check_folder(path)
    _store(path, scans, overrides, reading, leave_out)
    return path


def _store(
    path: Path,
    scans: Sequence[Scan],
    overrides: ProjectOverrides,
    reading: ReadOptions,
    leave_out: LeaveOut | None,
) -> None:
    """Write it all in one transaction, so that a kill leaves the project as it was."""
    with Project.open(path, write=True, create=True) as project:
        settings = apply_overrides(project, overrides, *_labels_in(scans))
        is_review, before = settings["goal"] == "screen", set(project.records.pile())
        is_rematched = is_review and reading.deduplicate not in (None, settings["deduplicate"])
        if is_rematched:
            project.update_settings(deduplicate=reading.deduplicate)
        # A search that is too large to hold is read again, and has had its notes.
        with muted():
            imports = [
                SearchImport(project, scan, _search_of(scan, project.searches.all(), is_review))
                for scan in scans
            ]
        is_upgraded = is_review and not settings["pile_version"]
        if is_rematched or is_upgraded or leave_out or any(it.has_changed for it in imports):
            place_records(project, leave_out)
        if leave_out and not project.records.count_pile():
            raise InputError(
                "--check: the model has learnt every document of the pile. Give other documents."
            )
        for each in imports:
            each.store_answers()
        lines = [line for each in imports for line in each.summary()]
        pile = [each for each in project.records.all() if not each.left_out]
        learnt = leave_out and sum(each.left_out == LEARNT for each in project.records.all())
        unread = len(Review.of(project).unread_left) if is_review else 0
    # In a review a fuller copy may have taken a record's place, which adds nothing.
    added = len(pile) - len(before) if is_review else sum(it.number not in before for it in pile)
    if added > 0:
        note(f"Added {counted(added, 'document')} to {path}.")
    if learnt:
        note(f"Left out {counted(learnt, 'document')} that the model has learnt, or near-copies.")
    for line in lines:
        note(line)
    if unread:
        note(
            f"{counted(unread, 'record')} could not be read whole. The page asks about each "
            "before it says to stop."
        )


def _search_of(scan: Scan, searches: Sequence[Search], is_review: bool) -> Search | None:
    """Return the search that this is: in a review one with its content, or else one at its path."""
    same = (it for it in searches if any(map(scan.has_content_of, it.digests)))
    there = (it for it in searches if scan.path in it.paths)
    # Version 2 kept only a file's name.
    namesakes = (it for it in searches if not it.is_listed and it.name == scan.path.name)
    return (next(same, None) if is_review else None) or next(there, None) or next(namesakes, None)


def _is_stored(scan: Scan, searches: Sequence[Search]) -> bool:
    return any(scan.was_read_alike(each.digests) and scan.path in each.paths for each in searches)


def _labels_in(scans: Sequence[Scan]) -> tuple[list[str], bool]:
    labels = {label for scan in scans for label in scan.labels.values()}
    return sorted(labels), any(scan.multi_label for scan in scans)


def _check_existing(project: Path, overrides: ProjectOverrides) -> dict[str, Any]:
    """Refuse a project that is damaged or has the other goal. Return its settings."""
    stored = Project.check_usable(project)
    if stored and stored["goal"] != overrides.goal:
        raise InputError(
            f"{project}: it is a project of `marklearn {stored['goal']}`. Resume it with that "
            "command, or name a new file with --project."
        )
    if stored and overrides.is_check and not stored["is_check"]:
        raise InputError(
            f"{project}: it is no check sample, and cannot become one. Name the pile as FILE, "
            "and leave --project out or name a new file there."
        )
    return stored


def _check_folder(project: Path) -> None:
    if not os.access(project.parent, os.W_OK):
        cause = "you may not write to its folder" if project.parent.exists() else "no such folder"
        raise InputError(
            f"{project}: the project file cannot be made ({cause}). "
            "Name another place for it with --project."
        )
