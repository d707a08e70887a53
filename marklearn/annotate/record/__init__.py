"""The record of a review, computed from its project: exports, a flow diagram and a report."""

from marklearn.annotate.record.export import export_decisions, export_duplicates, export_suffix
from marklearn.annotate.record.flow import write_flow
from marklearn.annotate.record.report import write_report

__all__ = ["export_decisions", "export_duplicates", "export_suffix", "write_flow", "write_report"]
