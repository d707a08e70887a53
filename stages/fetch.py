"""Download or read a dataset, check it, and write it as marklearn's records."""

from marklearn.study import steps

if __name__ == "__main__":
    with steps.dataset_stage() as (study, dataset):
        steps.fetch(study, dataset)
