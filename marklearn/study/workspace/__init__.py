"""A study folder: making it, running it, and repairing it after a kill."""
