"""Finished rows, and their flat form for tables."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from marklearn.learners.scores import confidence
from marklearn.outputs.rows import OWN_KEYS, Row, outcomes_of, unclaimed
from marklearn.progress import counted


@dataclass(frozen=True)
class Sheet:
    # A fresh pass over the rows on each call.
    rows: Callable[[], Iterator[Row]]
    count: int
    classes: Sequence[str]
    multi_label: bool

    @cached_property
    def outcomes(self) -> Counter[str]:
        """How many rows have each label, or each reason for having none."""
        return Counter(outcome for row in self.rows() for outcome in outcomes_of(row))

    def summary(self, path: Path) -> str:
        tally = ", ".join(f"{name} {count:,}" for name, count in self.outcomes.most_common())
        return f"Wrote {counted(self.count, 'document')} to {path} ({tally})."

    def table(self) -> tuple[list[str], Iterator[dict[str, Any]]]:
        """The columns, ours first and then the input's, and one flat row a document."""
        keys = dict.fromkeys(key for row in self.rows() for key in row)
        columns = ["id", "label", "confidence", *(f"probability_{name}" for name in self.classes)]
        columns += ["evidence_text", "evidence"] if "evidence" in keys else []
        columns += ["reason"]
        renamed = {
            key: unclaimed(key, [*columns, *keys]) if key in columns else key
            for key in keys
            if key not in OWN_KEYS
        }
        flat = (_flat(row, renamed, self.multi_label) for row in self.rows())
        return [*columns, *renamed.values()], flat


def _flat(row: Row, renamed: dict[str, str], multi_label: bool) -> dict[str, Any]:
    chances, evidence = row["probabilities"] or {}, row.get("evidence", [])
    sentences = dict.fromkeys((each["start"], each["end"]) for each in evidence)
    flat = {
        "confidence": confidence(chances.values(), multi_label) if chances else None,
        "evidence_text": "\n".join(row["text"][start:end] for start, end in sentences),
        **{f"probability_{name}": chance for name, chance in chances.items()},
        **{renamed.get(key, key): value for key, value in row.items()},
    }
    return {
        name: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        for name, value in flat.items()
    }
