"""Documents: reading them, merging their annotators, and cutting them into sentences."""
