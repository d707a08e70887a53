"""A project's classes: their names, former names and descriptions, and how those change."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from marklearn.corpus.labels import label_key
from marklearn.errors import InputError

MOST_LABELS = 99


@dataclass(frozen=True)
class ClassList:
    labels: Sequence[str]
    descriptions: Mapping[str, str] = field(default_factory=dict)
    # The present name of each class that was renamed or merged.
    renamed: Mapping[str, str] = field(default_factory=dict)
    # The table of descriptions as it was last given: each row's text, and the class that has it.
    given_descriptions: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{each.name: settings[each.name] for each in fields(cls)})

    def as_settings(self) -> dict[str, Any]:
        return asdict(self)

    def class_of(self, name: object) -> str | None:
        """Return the class that has this name in any spelling, or once had it."""
        return self._by_key.get(label_key(name))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        former = {label_key(old): new for old, new in self.renamed.items() if new in self.labels}
        return former | {label_key(label): label for label in self.labels}

    def with_labels(self, labels: Sequence[str]) -> Self:
        if not 2 <= len(labels) <= MOST_LABELS:
            raise InputError(
                f"there must be 2 to {MOST_LABELS} classes, not {len(labels):,}. "
                "Name them as in --labels billing,technical."
            )
        if len(set(map(label_key, labels))) < len(labels):
            raise InputError(f'--labels: "{",".join(labels)}" names a class twice. Name each once.')
        kept = {label: text for label, text in self.descriptions.items() if label in labels}
        return replace(self, labels=list(labels), descriptions=kept)

    def with_table(self, table: Mapping[str, str]) -> Self:
        """Take in the rows of a table of descriptions that changed since it was last given.

        So the same table undoes nothing that was done on the page. A new name adds a class.
        """
        given = self.given_descriptions
        rows = {
            name: [text, given[name][1] if name in given else self.class_of(name) or name]
            for name, text in table.items()
        }
        changed = [row[1] for name, row in rows.items() if row != given.get(name)]
        classes = self.with_labels([*dict.fromkeys([*self.labels, *changed])])
        descriptions = dict(classes.descriptions)
        for label in [*changed, *(row[1] for name, row in given.items() if name not in rows)]:
            descriptions[label] = _joined(*(text for text, own in rows.values() if own == label))
        return replace(classes, descriptions=_filled(descriptions), given_descriptions=rows)

    def with_description(self, label: str, text: str) -> Self:
        return replace(self, descriptions=_filled({**self.descriptions, label: text}))

    def with_class(self, new: str) -> Self:
        if existing := ClassList(self.labels).class_of(new):
            raise InputError(f'There is a class "{existing}" already.')
        if len(self.labels) >= MOST_LABELS:
            raise InputError(f"A project has at most {MOST_LABELS} classes. Merge two first.")
        renamed = {old: name for old, name in self.renamed.items() if old != new}
        return replace(self, labels=[*self.labels, new], renamed=renamed)

    def with_name(self, old: str, new: str) -> Self:
        """Rename a class. If `new` is another class, the two merge, with both descriptions."""
        if old not in self.labels:
            raise InputError(f'The project has no label "{old}". Reload the page.')
        others = [label for label in self.labels if label != old]
        if existing := ClassList(others).class_of(new):
            if len(others) < 2:
                raise InputError("A project needs two classes. Add another before merging these.")
            new = existing

        def present(label: str) -> str:
            return new if label == old else label

        descriptions = dict[str, str]()
        for label, text in self.descriptions.items():
            descriptions[present(label)] = _joined(descriptions.get(present(label), ""), text)
        renamed = {**self.renamed, old: new}
        return type(self)(
            labels=others if existing else [*map(present, self.labels)],
            descriptions=descriptions,
            renamed={former: present(name) for former, name in renamed.items() if former != new},
            given_descriptions={
                name: [text, present(label)]
                for name, (text, label) in self.given_descriptions.items()
            },
        )


def _joined(*texts: str) -> str:
    return " ".join(filter(None, texts))


def _filled(descriptions: Mapping[str, str]) -> dict[str, str]:
    return {label: text for label, text in descriptions.items() if text}
