"""The retrain and classify jobs. Study folders' flows call these names, so they must stay."""

from marklearn.jobs.classifying import classify
from marklearn.jobs.retraining import retrain

__all__ = ["classify", "retrain"]
