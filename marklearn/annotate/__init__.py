"""The annotation page: a server, a learner in a process of its own, and their project file."""

from typing import Literal

Order = Literal["active", "random"]
DEFAULT_ORDER: Order = "active"
