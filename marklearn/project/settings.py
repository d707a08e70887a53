"""The settings that a project remembers, how flags and the page change them, and migration."""

import json
import sqlite3
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from marklearn.corpus.labels import label_key
from marklearn.corpus.readers.project import STANDING, settings_of, version_of
from marklearn.errors import InputError, suggest
from marklearn.project import DEFAULT_OVERLAP, Goal
from marklearn.project.answers import Answer, record_answer
from marklearn.screening import DEFAULT_RECALL

MOST_LABELS = 99
# The settings that version 2 added, as they are for a project of version 1.
_ADDED_IN_2: dict[str, Any] = {
    "goal": "annotate",
    # Whether a title and its abstract, or several named columns, make one text.
    "join_title": False,
    # By source: how many records each of its files held, and how many were left out and why.
    "sources": {},
    "descriptions": {},
    # The last --labels, and the names that the page has changed: the same command must resume.
    "given_labels": [],
    "renamed": {},
    "criteria": "",
    "recall": DEFAULT_RECALL,
    # Whether screening deals a random sample of the unread rest.
    "sampling": False,
    # The sentence encoder that screening has ranked with, for its report.
    "encoder": None,
}


@dataclass(frozen=True)
class ProjectOverrides:
    """These settings come from flags. One that is not given stays as it is stored."""

    labels: Sequence[str] | None = None
    multi_label: bool = False
    overlap: float | None = None
    relabel: bool = False
    descriptions: Mapping[str, str] | None = None
    goal: Goal = "annotate"
    criteria: str | None = None
    recall: float | None = None


def migrate(database: sqlite3.Connection) -> None:
    """Bring a project of version 1 up to version 2, within the caller's transaction."""
    if version_of(database) == 1:
        database.execute("ALTER TABLE answers ADD COLUMN settler TEXT")
        database.execute("DROP VIEW standing")
        database.execute(STANDING)
        database.execute("PRAGMA user_version = 2")
        if stored := settings_of(database):
            store_settings(database, **_ADDED_IN_2 | {"given_labels": stored["labels"]})


def store_settings(database: sqlite3.Connection, **settings: Any) -> None:
    """Write the settings that differ, so that resuming an unchanged project changes no byte."""
    upsert = """
        INSERT INTO settings VALUES (?, ?)
        ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE value != excluded.value
    """
    database.executemany(upsert, [(name, json.dumps(value)) for name, value in settings.items()])


def first_settings(
    overrides: ProjectOverrides, labels: Sequence[str], multi_label: bool
) -> dict[str, Any]:
    """Return a new project's settings. `labels` and `multi_label` are those of the pile."""
    described = {label_key(name): name for name in overrides.descriptions or ()}
    found = [*(described | {label_key(name): name for name in labels}).values()]
    classes = _checked(overrides.labels or found)
    return _ADDED_IN_2 | {
        "identity": uuid.uuid4().hex,
        "goal": overrides.goal,
        "join_title": True,
        "labels": classes,
        "descriptions": _by_class(overrides.descriptions or {}, classes, {}),
        "multi_label": multi_label and not overrides.labels,
        "overlap": DEFAULT_OVERLAP,
        "relabel": False,
    }


def update_settings(
    database: sqlite3.Connection,
    overrides: ProjectOverrides,
    labels: Sequence[str] = (),
    multi_label: bool = False,
) -> dict[str, Any]:
    """Store and return the settings. `labels` and `multi_label` are those of the pile."""
    migrate(database)
    settings = settings_of(database) or first_settings(overrides, labels, multi_label)
    renamed = settings["renamed"]
    if overrides.labels and list(overrides.labels) != settings["given_labels"]:
        settings["given_labels"] = _checked(overrides.labels)
        wanted = [*dict.fromkeys(renamed.get(label, label) for label in overrides.labels)]
        query = "SELECT DISTINCT value FROM standing, json_each(labels) WHERE outcome = 'labelled'"
        if lost := sorted({label for (label,) in database.execute(query)} - set(wanted)):
            raise InputError(
                f'--labels: the project has answers with the label "{lost[0]}". Keep it in the '
                "list, or start another project with --project."
            )
        settings["labels"] = _checked(wanted)
    if overrides.descriptions is not None:
        settings["descriptions"] = _by_class(overrides.descriptions, settings["labels"], renamed)
    for name in ("overlap", "criteria", "recall"):
        if (value := getattr(overrides, name)) is not None:
            settings[name] = value
    settings["multi_label"] |= overrides.multi_label
    settings["relabel"] |= overrides.relabel
    store_settings(database, **settings)
    return settings


def class_names(labels: Sequence[str], renamed: Mapping[str, str]) -> dict[str, str]:
    """Map the `label_key` of each class, and of each of its former names, to the class."""
    former = {label_key(old): new for old, new in renamed.items() if new in labels}
    return former | {label_key(label): label for label in labels}


def change_class(database: sqlite3.Connection, old: str | None, new: str) -> None:
    """Add the class `new`, or rename `old` to it. If `new` is another class, the two merge."""
    settings = settings_of(database)
    labels: list[str] = settings["labels"]
    if settings["goal"] == "screen":
        raise InputError("The two classes of a screening project cannot be changed.")
    if old is not None and old not in labels:
        raise InputError(f'The project has no label "{old}". Reload the page.')
    others = [label for label in labels if label != old]
    if existing := class_names(others, {}).get(label_key(new)):
        if old is None:
            raise InputError(f'There is a class "{existing}" already.')
        if len(others) < 2:
            raise InputError("A project needs two classes. Add another before merging these.")
        new, labels = existing, others
    else:
        labels = [new if label == old else label for label in labels] if old else [*labels, new]
    if len(labels) > MOST_LABELS:
        raise InputError(f"A project has at most {MOST_LABELS} classes. Merge two first.")
    change = {old: new} if old else {}
    renamed = {key: change.get(name, name) for key, name in settings["renamed"].items()} | change
    renamed.pop(new, None)
    descriptions = _by_class(settings["descriptions"], labels, change, strict=False)
    store_settings(database, labels=labels, renamed=renamed, descriptions=descriptions)
    _rename_in_answers(database, change)


def _rename_in_answers(database: sqlite3.Connection, change: Mapping[str, str]) -> None:
    """Give each answer that changes a new revision, so that the old one stays in the history."""
    for turn in database.execute("SELECT * FROM standing WHERE revision IS NOT NULL").fetchall():
        if (answer := Answer.of(turn).renamed(change)) != Answer.of(turn):
            record_answer(database, turn["number"], answer, settler=turn["settler"])
        if turn["predicted"]:
            predicted = sorted({change.get(each, each) for each in json.loads(turn["predicted"])})
            update = "UPDATE turns SET predicted = ? WHERE number = ?"
            database.execute(update, (json.dumps(predicted), turn["number"]))


def _by_class(
    descriptions: Mapping[str, str],
    labels: Sequence[str],
    renamed: Mapping[str, str],
    strict: bool = True,
) -> dict[str, str]:
    """Key the descriptions by the classes' present names. Merged classes get both texts."""
    names, joined = class_names(labels, renamed), dict[str, str]()
    for name, text in descriptions.items():
        if label := names.get(label_key(name)):
            joined[label] = f"{joined.get(label, '')} {text}".lstrip()
        elif strict:
            raise InputError(f'--descriptions: "{name}" is no class. {suggest(name, labels)}')
    return joined


def _checked(labels: Sequence[str]) -> list[str]:
    if not 2 <= len(labels) <= MOST_LABELS:
        raise InputError(
            f"there must be 2 to {MOST_LABELS} classes, not {len(labels):,}. "
            "Name them as in --labels billing,technical."
        )
    if len(set(map(label_key, labels))) < len(labels):
        raise InputError(f'--labels: "{",".join(labels)}" names a class twice. Name each once.')
    return list(labels)
