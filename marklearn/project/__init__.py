"""The annotation database: importing a pile into it, its settings, and its answers."""

DEFAULT_OVERLAP = 0.2
