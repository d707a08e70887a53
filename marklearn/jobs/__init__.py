"""The retrain and classify jobs, which the commands and the flows of those names run."""

from marklearn.jobs.classifying import classify
from marklearn.jobs.retraining import retrain

__all__ = ["classify", "retrain"]
