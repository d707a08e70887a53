"""Write the report: one page, its tables as CSV, and the metrics."""

from marklearn.study import screening, steps

if __name__ == "__main__":
    with steps.study_stage() as study:
        screening.report(study)
