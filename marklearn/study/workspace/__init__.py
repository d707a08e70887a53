"""A study folder: making it, upgrading it and running it."""
