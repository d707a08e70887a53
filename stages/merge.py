"""Merge each document's annotators, and table how far they agree."""

from marklearn.study import steps

if __name__ == "__main__":
    with steps.dataset_stage() as (study, dataset):
        steps.merge(study, dataset)
