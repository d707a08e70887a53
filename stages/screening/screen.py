"""Simulate the screening of one dataset by every method and seed, and log it to MLflow."""

from marklearn.study import screening, steps

if __name__ == "__main__":
    with steps.dataset_stage() as (study, dataset):
        screening.screen(study, dataset)
