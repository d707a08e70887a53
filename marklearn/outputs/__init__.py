"""Predictions, as rows and as files."""
