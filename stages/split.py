"""Cut the documents into sentences, and hold out validation and test."""

from marklearn.study import steps

if __name__ == "__main__":
    with steps.dataset_stage() as (study, dataset):
        steps.split(study, dataset)
