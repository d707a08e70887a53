"""Making a project file from a pile of documents, and bringing it up to date."""

import os
import sqlite3
from collections import Counter
from itertools import islice
from pathlib import Path

from marklearn.annotate.entries import take_in
from marklearn.annotate.survey import Survey, readable, survey_of
from marklearn.annotate.wishes import Wishes, first_settings, settle
from marklearn.corpus.readers import ReadOptions, detect_format
from marklearn.corpus.readers.project_file import SUFFIX, check_usable, transaction
from marklearn.errors import InputError
from marklearn.progress import counted, muted, note

_DOCUMENTS_PER_COMMIT = 2000


def open_project(
    pile: Path, wishes: Wishes, reading: ReadOptions, project: Path | None = None
) -> Path:
    """Make or resume the project of `pile`, which may be a project file itself."""
    with muted():
        is_project = detect_format(pile, reading) == "project"
    if is_project:
        if project and project.resolve() != pile.resolve():
            raise InputError(f"{pile}: it is a project file already. Leave out --project.")
        check_usable(pile)
        with transaction(pile, write=True) as database:
            settle(database, wishes, Survey(reading))
        return pile

    note(f"Reading {pile}.")
    survey, named = survey_of(pile, reading), pile.resolve() if pile.is_dir() else pile
    path = project or named.parent / f"{named.name if pile.is_dir() else named.stem}{SUFFIX}"
    source = _source_name(named, path)
    if path.exists():
        check_usable(path)
    else:
        # Before the file is made, so that a refusal leaves nothing behind.
        first_settings(wishes, survey)
        _check_folder(path)
    with transaction(path, write=True, create=True) as database:
        sources = [name for (name,) in database.execute("SELECT DISTINCT source FROM documents")]
        if sources and source not in sources and not project:
            raise InputError(
                f"{path}: it is the project of {sources[0]}. Name it with --project to add "
                f"{named.name} to it, or name a new file there."
            )
        settings = settle(database, wishes, survey)
        tally = Counter(dropped=_drop_departed(database, source, survey.lots))
        known = {lot for (lot,) in database.execute("SELECT lot FROM documents")}
    settings["relabel"] |= survey.reading.only_text
    if survey.labels or survey.lots - known:
        with muted():
            documents = readable(pile, survey.reading)
            while batch := list(islice(documents, _DOCUMENTS_PER_COMMIT)):
                with transaction(path, write=True) as database:
                    for document in batch:
                        tally.update(take_in(database, document, source, settings))
    _report(tally, pile, path)
    return path


def _check_folder(project: Path) -> None:
    if not os.access(project.parent, os.W_OK):
        cause = "you may not write to its folder" if project.parent.exists() else "no such folder"
        raise InputError(
            f"{project}: the project file cannot be made ({cause}). "
            "Name another place for it with --project."
        )


def _source_name(pile: Path, project: Path) -> str:
    """Files of one name in two folders must not be taken for two versions of one file."""
    is_beside = pile.parent.resolve() == project.parent.resolve()
    return pile.name if is_beside else str(pile.resolve())


def _drop_departed(database: sqlite3.Connection, source: str, lots: set[int]) -> int:
    """Forget the documents that have left their file, unless someone has answered them."""
    query = """
        SELECT number, lot FROM documents WHERE source = ?
        AND number NOT IN (SELECT document FROM turns WHERE revision IS NOT NULL)
    """
    gone = [(number,) for number, lot in database.execute(query, (source,)) if lot not in lots]
    database.executemany("DELETE FROM turns WHERE document = ?", gone)
    database.executemany("DELETE FROM documents WHERE number = ?", gone)
    return len(gone)


def _report(tally: Counter[str], pile: Path, project: Path) -> None:
    if tally["added"]:
        note(f"Added {counted(tally['added'], 'document')} to {project}.")
    if tally["dropped"]:
        note(f"Dropped {counted(tally['dropped'], 'unanswered document')} no longer in {pile}.")
    if tally["imported"]:
        note(f"Took {counted(tally['imported'], 'answer')} from the labels in {pile}.")
    if tally["set aside"]:
        note(
            f"The page will ask about {counted(tally['set aside'], 'document')} that {pile} has "
            "labelled otherwise. Those labels are kept as input_label."
        )
