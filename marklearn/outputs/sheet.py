"""The rows of one output, and what tables, pages and copies show of each."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from marklearn.corpus.account import UNREADABLE
from marklearn.corpus.readers.citations import RIS_KEY
from marklearn.learners.metrics import confidence
from marklearn.outputs.rows import DECISION_KEYS, OWN_KEYS, Row, label_names, unclaimed
from marklearn.terminal import counted, one_line

# The first classes' hues are those of Word's highlighters, which has no others.
HUES = {"cyan": 190, "green": 115, "magenta": 305, "yellow": 52, "red": 5}
_GOLDEN_ANGLE = 137.5


@dataclass
class Passage:
    """A sentence of evidence, with the classes that it speaks for, strongest first."""

    start: int
    end: int
    # Its weight, as a share of the strongest passage's.
    strength: float
    page: int | None
    # That of the first class.
    hue: int
    labels: list[str] = field(default_factory=list)

    @property
    def comment(self) -> str:
        return f"Evidence for {', '.join(self.labels)} (strength {self.strength:.2f})"


def in_pieces(text: str, passages: Iterable[Passage]) -> Iterator[tuple[str, Passage | None]]:
    """Yield the whole text in order, cut where each passage starts and ends."""
    position = 0
    for passage in sorted(passages, key=lambda each: each.start):
        if passage.end > position:
            yield text[position : passage.start], None
            yield text[max(position, passage.start) : passage.end], passage
            position = passage.end
    yield text[position:], None


@dataclass(frozen=True)
class Sheet:
    """Rows to write, which need not fit into memory."""

    # A fresh pass over the rows on each call.
    rows: Callable[[], Iterator[Row]]
    count: int
    classes: Sequence[str]
    multi_label: bool
    # Whether the rows have the DECISION_KEYS.
    decided: bool = False
    # Whether this is the index of a folder, whose rows name their `copy`.
    is_index: bool = False
    # Whether a model made the rows. If not, a table has the decisions alone.
    is_predicted: bool = True

    @cached_property
    def outcomes(self) -> Counter[str]:
        """How many rows have each label, or each reason for having none."""
        return Counter(outcome for row in self.rows() for outcome in self.outcomes_of(row))

    @cached_property
    def hues(self) -> dict[str, int]:
        """The colour of each class, in degrees."""
        further = (round(255 + _GOLDEN_ANGLE * step) % 360 for step in range(len(self.classes)))
        return dict(zip(self.classes, [*HUES.values(), *further], strict=False))

    def outcomes_of(self, row: Row) -> list[str]:
        """Return the row's final labels, or the reason that it has none."""
        label = row["decision" if self.decided else "label"]
        if label is None:
            return ["tie" if self.decided and row["decided_by"] else row.get("reason", "undecided")]
        return label_names(label) or ["no class"]

    def confidence_of(self, row: Row) -> float | None:
        probabilities = [*(row["probabilities"] or {}).values()]
        # A probability that stands alone is that of a yes or a no.
        is_each_alone = self.multi_label or len(probabilities) == 1
        return confidence(probabilities, is_each_alone) if probabilities else row.get("confidence")

    def passages_of(self, row: Row) -> list[Passage]:
        """Return the row's evidence, strongest first, with each sentence once."""
        passages: dict[tuple[int, int], Passage] = {}
        probabilities = row["probabilities"] or {}
        likeliest = max(probabilities, key=probabilities.__getitem__, default=self.classes[0])
        own = next(iter(label_names(row["label"])), likeliest) if row["label"] else likeliest
        for each in row.get("evidence", []):
            start, end, label = each["start"], each["end"], str(each.get("label", own))
            strength = each.get("weight", 1) / row["evidence"][0].get("weight", 1)
            new = Passage(start, end, strength, each.get("page"), self.hues[label])
            passages.setdefault((start, end), new).labels.append(label)
        return [*passages.values()]

    def summary(self, path: Path | str) -> str:
        tally = ", ".join(f"{name} {count:,}" for name, count in self.outcomes.most_common())
        return f"Wrote {counted(self.count, 'document')} to {path} ({one_line(tally)})."

    def table(self) -> tuple[list[str], Iterator[dict[str, Any]]]:
        """Return the columns, ours first and then the input's, and one flat row a document."""
        keys: dict[str, None] = {}
        has_pages = has_probabilities = False
        for row in self.rows():
            keys |= dict.fromkeys(key for key in row if not self._is_hidden(key, row[key]))
            has_pages |= any("page" in each for each in row.get("evidence", []))
            has_probabilities |= bool(row["probabilities"])
        added = [*DECISION_KEYS] if self.decided else ["decided_by"] * ("decided_by" in keys)
        added += ["copy"] * self.is_index
        columns = ["id", "label", *added, "confidence"]
        # A model's table keeps its columns, even if it could read none of the documents.
        if has_probabilities or not {"confidence", "decided_by"} & {*keys}:
            columns += [f"probability_{name}" for name in self.classes]
        if "evidence" in keys:
            columns += ["evidence_text", *["evidence_pages"] * has_pages, "evidence"]
        columns += ["reason"]
        if not self.is_predicted:
            columns = ["id", "decision", "decided_by"]
        columns += [UNREADABLE] * (UNREADABLE in keys)
        renamed = {
            key: unclaimed(key, [*columns, *keys]) if key in columns else key
            for key in keys
            if key not in (*OWN_KEYS, *added)
        }
        return [*columns, *renamed.values()], (self._flat(row, renamed) for row in self.rows())

    def _is_hidden(self, key: str, value: object) -> bool:
        """Say whether tables omit the key: a citation's RIS fields, or the text in an index."""
        return (key == RIS_KEY and isinstance(value, list)) or (key == "text" and self.is_index)

    def _flat(self, row: Row, renamed: dict[str, str]) -> dict[str, Any]:
        passages = self.passages_of(row)
        flat = {
            "confidence": self.confidence_of(row),
            "evidence_text": "\n".join(row["text"][each.start : each.end] for each in passages),
            "evidence_pages": ", ".join(str(each.page) for each in passages if each.page),
            **{f"probability_{name}": p for name, p in (row["probabilities"] or {}).items()},
            **{renamed.get(key, key): value for key, value in row.items()},
        }
        return {
            name: json.dumps(value, ensure_ascii=False)
            if isinstance(value, list | tuple | dict)
            else value
            for name, value in flat.items()
        }
