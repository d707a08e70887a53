"""The study's answer for one dataset: how the page opens, and what the terminal shows."""

import textwrap
from collections.abc import Sequence

from marklearn import terminal
from marklearn.study.report import answer, tables
from marklearn.study.report.findings import Findings
from marklearn.study.report.formatting import Table
from marklearn.study.report.panels import Panel, equal_time, selection, zaidan

_WIDTH = 100


def panels_of(findings: Findings) -> list[Panel]:
    makers = (selection.panel, equal_time.panel, zaidan.partial_panel, zaidan.lazy_panel)
    return [panel for make in makers if (panel := make(findings))]


def opening(findings: Findings, panels: Sequence[Panel]) -> list[str]:
    """Return the headline, and the paragraphs under it."""
    headline, answers = answer.headline(findings), [s for each in panels for s in each.answer]
    if not findings.pairs and answers:
        # A study of selection alone has no twin, and asks another question.
        first = answers.pop(0)
        headline = f"On {findings.short_title}, {first[0].lower()}{first[1:]}"
    paragraphs = (answer.explanation(findings), answers, answer.reservations(findings))
    return [headline, *(" ".join(sentences) for sentences in paragraphs if sentences)]


def terminal_summary(findings: Findings, panels: Sequence[Panel]) -> str:
    parts = ["\n".join(textwrap.fill(text, _WIDTH) for text in opening(findings, panels))]
    for group in findings.groups:
        parts += _fitting(tables.accuracy_table(findings, group, with_paper=False))
    return "\n\n".join(parts) + "\n"


def _fitting(table: Table) -> list[str]:
    """Draw a table, in several parts if it is too wide, each with the first column."""
    first, *others = zip(table.columns, *table.rows, strict=True)
    parts = [[first]]
    for column in others:
        if max(map(len, _drawn([*parts[-1], column]).splitlines())) > _WIDTH:
            parts.append([first])
        parts[-1].append(column)
    return [_drawn(columns) for columns in parts]


def _drawn(columns: Sequence[Sequence[object]]) -> str:
    titles, *rows = zip(*columns, strict=True)
    return terminal.table(titles, rows)
