"""The experiments' parts of the report. Each gives a panel, or None while it is off."""

from marklearn.study.report.findings import Findings
from marklearn.study.report.panels import equal_time, selection, zaidan
from marklearn.study.report.panels.panel import Panel


def panels_of(findings: Findings) -> list[Panel]:
    makers = (selection.panel, equal_time.panel, zaidan.partial_panel, zaidan.lazy_panel)
    return [panel for make in makers if (panel := make(findings))]
