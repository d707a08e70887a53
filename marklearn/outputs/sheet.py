"""The rows of one output, and what tables, pages and copies show of each."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from marklearn.corpus.readers.citations import RIS_KEY
from marklearn.corpus.reasons import UNREADABLE
from marklearn.learners.metrics import confidence
from marklearn.outputs.passages import GREY, Passage, class_colours
from marklearn.outputs.rows import DECISION_KEYS, OWN_KEYS, Row, label_names, unclaimed
from marklearn.terminal import counted, one_line


class Finding(NamedTuple):
    """What the table of documents by label says of one label in one document."""

    passage: Passage | None
    # Its page and probability, or why there is no passage.
    remark: str
    is_found: bool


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
    # The class by whose probability the rows are ordered.
    ranked_by: str | None = None
    # The colours with which people marked the classes, where those are known.
    marked_colours: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def outcomes(self) -> Counter[str]:
        """How many rows have each label, or each reason for having none."""
        return Counter(outcome for row in self.rows() for outcome in self.outcomes_of(row))

    @cached_property
    def colours(self) -> dict[str, str]:
        return class_colours(self.classes, self.marked_colours)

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

    def withheld_of(self, row: Row) -> list[str] | None:
        """Return the labels that a row would have, had it not been set aside."""
        if row["label"] is not None:
            return None
        if stated := row["probabilities"]:
            found = [name for name, p in stated.items() if p > 0.5]
            return found if self.multi_label else [max(stated, key=stated.__getitem__)]
        return None if row.get("suggestion") is None else label_names(row["suggestion"])

    def passages_of(self, row: Row) -> list[Passage]:
        """Return the row's evidence in its order, with each sentence once."""
        passages: dict[tuple[int, int], Passage] = {}
        for new in self._evidence_of(row):
            first = passages.setdefault((new.start, new.end), new)
            if first.is_closest and not new.is_closest:
                passages[new.start, new.end] = new
            elif first is not new:
                first.labels += new.labels
        return [*passages.values()]

    def findings_of(self, row: Row) -> list[Finding]:
        """Return a finding for each class."""
        best = {each.labels[0]: each for each in reversed(self._evidence_of(row))}
        answer = row["answer"] if self.decided else None
        findings = []
        for name in self.classes:
            passage, probability = best.get(name), (row["probabilities"] or {}).get(name)
            passage = None if passage and passage.is_closest else passage
            if answer is not None:
                is_found, source = name in label_names(answer), f"by {row['decided_by']}"
            elif probability is not None:
                is_found, source = probability > 0.5, percent(probability)
            else:
                is_found = bool(passage) or name in label_names(row["label"] or [])
                source = "read in part" if row.get(UNREADABLE) else "found"
            if is_found:
                page = f"p. {passage.page}, " if passage and passage.page else ""
                findings.append(Finding(passage, page + source, True))
            else:
                is_known = (answer, row["label"], probability) != (None, None, None)
                findings.append(Finding(None, "not found" if is_known else "not read", False))
        return findings

    def _evidence_of(self, row: Row) -> list[Passage]:
        """Return a passage for each sentence and label."""
        probabilities = row["probabilities"] or {}
        likeliest = max(probabilities, key=probabilities.__getitem__, default=self.classes[0])
        own = likeliest if row["label"] in (None, []) else label_names(row["label"])[0]
        strongest: dict[str, float] = {}
        passages = []
        for each in row.get("evidence", []):
            label, weight = str(each.get("label", own)), each.get("weight", 1)
            strength = weight / strongest.setdefault(label, weight)
            is_closest = each.get("closest", False)
            colour = GREY if is_closest else self.colours.get(label, GREY)
            place = each["start"], each["end"]
            passages.append(
                Passage(*place, strength, each.get("page"), colour, [label], is_closest)
            )
        return passages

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
        columns = ["id", "label", *added, *self._rank_column, "confidence"]
        # A model's table keeps its columns, even if it could read none of the documents.
        if has_probabilities or not {"confidence", "decided_by"} & {*keys}:
            columns += [f"probability_{name}" for name in self.classes]
        if "evidence" in keys:
            columns += ["evidence_text", *["evidence_pages"] * has_pages, "evidence"]
        columns += ["reason"]
        if not self.is_predicted:
            columns = ["id", "decision", "decided_by"]
        columns += [key for key in (UNREADABLE, "learnt") if key in keys]
        renamed = {
            key: unclaimed(key, [*columns, *keys]) if key in columns else key
            for key in keys
            if key not in (*OWN_KEYS, *added)
        }
        flat = (self._flat(row, rank, renamed) for rank, row in enumerate(self.rows(), start=1))
        return [*columns, *renamed.values()], flat

    @property
    def _rank_column(self) -> list[str]:
        return [] if self.ranked_by is None else [f"rank_{self.ranked_by}"]

    def _is_hidden(self, key: str, value: object) -> bool:
        """Say whether tables omit the key: a citation's RIS fields, or the text in an index."""
        return (key == RIS_KEY and isinstance(value, list)) or (key == "text" and self.is_index)

    def _flat(self, row: Row, rank: int, renamed: dict[str, str]) -> dict[str, Any]:
        passages = self.passages_of(row)
        flat = {
            "confidence": self.confidence_of(row),
            "evidence_text": "\n".join(row["text"][each.start : each.end] for each in passages),
            "evidence_pages": ", ".join(str(each.page) for each in passages if each.page),
            **dict.fromkeys(self._rank_column, rank if row["probabilities"] else None),
            **{f"probability_{name}": p for name, p in (row["probabilities"] or {}).items()},
            **{renamed.get(key, key): value for key, value in row.items()},
        }
        return {
            name: json.dumps(value, ensure_ascii=False)
            if isinstance(value, list | tuple | dict)
            else value
            for name, value in flat.items()
        }


def percent(probability: float) -> str:
    if probability > 0.99:
        return ">99%"
    return "<1%" if probability < 0.01 else f"{probability:.0%}"
