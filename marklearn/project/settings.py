"""The settings that a project remembers, and how the flags change them."""

import json
import sqlite3
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from marklearn.corpus.labels import label_key
from marklearn.corpus.readers.project import settings_of
from marklearn.errors import InputError
from marklearn.project import DEFAULT_OVERLAP

MOST_LABELS = 99


@dataclass(frozen=True)
class ProjectOverrides:
    """These settings come from flags. One that is not given stays as it is stored."""

    labels: Sequence[str] | None = None
    multi_label: bool = False
    overlap: float | None = None
    relabel: bool = False


def first_settings(
    overrides: ProjectOverrides, labels: Sequence[str], multi_label: bool
) -> dict[str, Any]:
    return {
        "identity": uuid.uuid4().hex,
        "labels": _checked(overrides.labels or labels),
        "multi_label": multi_label and not overrides.labels,
        "overlap": DEFAULT_OVERLAP,
        "relabel": False,
    }


def _checked(labels: Sequence[str]) -> list[str]:
    if not 2 <= len(labels) <= MOST_LABELS:
        raise InputError(
            f"there must be 2 to {MOST_LABELS} classes, not {len(labels):,}. "
            "Name them as in --labels billing,technical."
        )
    if len(set(map(label_key, labels))) < len(labels):
        raise InputError(f'--labels: "{",".join(labels)}" names a class twice. Name each once.')
    return list(labels)


def update_settings(
    database: sqlite3.Connection,
    overrides: ProjectOverrides,
    labels: Sequence[str] = (),
    multi_label: bool = False,
) -> dict[str, Any]:
    """Store and return the settings. `labels` and `multi_label` are those of the pile."""
    stored = settings_of(database)
    settings = dict(stored or first_settings(overrides, labels, multi_label))
    if overrides.labels:
        query = "SELECT DISTINCT value FROM standing, json_each(labels) WHERE outcome = 'labelled'"
        if lost := sorted({label for (label,) in database.execute(query)} - set(overrides.labels)):
            raise InputError(
                f'--labels: the project has answers with the label "{lost[0]}". Keep it in the '
                "list, or start another project with --project."
            )
        settings["labels"] = _checked(overrides.labels)
    if overrides.overlap is not None:
        settings["overlap"] = overrides.overlap
    settings["multi_label"] |= overrides.multi_label
    settings["relabel"] |= overrides.relabel
    if settings != stored:
        rows = [(name, json.dumps(value)) for name, value in settings.items()]
        database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
    return settings
