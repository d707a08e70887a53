"""Sizes past which input is refused. Each lies far above real use."""

DOCUMENT_CHARACTERS = 5_000_000
LINE_CHARACTERS = 50_000_000
NESTING_DEPTH = 100
# For formats that must be parsed in one piece, and for what a zipped file unpacks to.
WHOLE_FILE_BYTES = 1_000_000_000
