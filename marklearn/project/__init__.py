"""The annotation database: importing a pile into it, its settings, and its answers."""

from typing import Literal

Goal = Literal["annotate", "screen"]
DEFAULT_OVERLAP = 0.2
RELEVANT, IRRELEVANT = "relevant", "irrelevant"
