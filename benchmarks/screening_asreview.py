"""Run ASReview at its defaults for benchmarks/screening.py, in an environment that has it.

It reads each pile's texts, labels and known documents as JSON, and prints the reading orders.
"""

import json
import sys

import asreview
import pandas as pd
from asreview.models.models import get_ai_config


def main() -> None:
    orders = []
    for job in json.load(sys.stdin):
        # Its vectoriser joins the two columns, so it reads the same words either way.
        records = pd.DataFrame({"title": "", "abstract": job["texts"]})
        cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
        simulation = asreview.Simulate(records, job["labels"], cycle, print_progress=False)
        simulation.label(job["known"])
        simulation.review()
        orders.append(simulation._results["record_id"].tolist())
    json.dump({"version": asreview.__version__, "orders": orders}, sys.stdout)


if __name__ == "__main__":
    main()
