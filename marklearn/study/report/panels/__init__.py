"""The experiments' parts of the report. Each module gives a panel, or None while it is off."""

from marklearn.study.report.findings import Findings
from marklearn.study.report.panels import equal_time, lazy, partial, selection
from marklearn.study.report.panels.panel import Panel


def panels_of(findings: Findings) -> list[Panel]:
    made = (module.panel(findings) for module in (selection, equal_time, partial, lazy))
    return [panel for panel in made if panel]
