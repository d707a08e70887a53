"""The project file of `annotate` and `screen`: a pile and every answer, in one SQLite file.

This package holds all of its SQL. It stores facts, as plain records, and counts are computed
from them.
"""

from typing import Literal

from marklearn.project.file import Project, ProjectError

Goal = Literal["annotate", "screen"]
DEFAULT_OVERLAP = 0.2
RELEVANT, IRRELEVANT = "relevant", "irrelevant"

__all__ = ["DEFAULT_OVERLAP", "IRRELEVANT", "RELEVANT", "Goal", "Project", "ProjectError"]
