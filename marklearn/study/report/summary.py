"""The study's answer for one dataset: how the page opens, and what the terminal shows."""

import textwrap
from collections.abc import Sequence

import numpy as np

from marklearn import terminal
from marklearn.study.report import answer, tables
from marklearn.study.report.findings import Findings
from marklearn.study.report.formatting import Table
from marklearn.study.report.panels.panel import Panel

_WIDTH = 100


def opening(findings: Findings, panels: Sequence[Panel]) -> tuple[str, str]:
    """The headline, and the paragraph under it."""
    headline, answers = answer.headline(findings), [s for each in panels for s in each.answer]
    if not findings.pairs and answers:
        # A study of selection alone has no twin, and asks another question.
        first = answers.pop(0)
        headline = f"On {findings.short_title}, {first[0].lower()}{first[1:]}"
    return headline, " ".join(answer.explanation(findings, answers))


def terminal_summary(findings: Findings, panels: Sequence[Panel]) -> str:
    headline, paragraph = opening(findings, panels)
    parts = [f"{textwrap.fill(headline, _WIDTH)}\n{textwrap.fill(paragraph, _WIDTH - 4)}"]
    for group in findings.groups:
        parts += _fitting(tables.accuracy_table(findings, group, with_paper=False))
    return "\n\n".join(parts) + "\n"


def _fitting(table: Table) -> list[str]:
    """As the fewest tables that fit the width, each with the first column."""
    first, *others = zip(table.columns, *table.rows, strict=True)
    for count in range(1, len(others) + 1):
        texts = []
        for share in np.array_split(range(len(others)), count):
            columns, *rows = zip(first, *(others[index] for index in share), strict=True)
            texts.append(terminal.table(columns, rows))
        if all(len(line) <= _WIDTH for text in texts for line in text.splitlines()):
            break
    return texts
