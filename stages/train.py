"""Train the cells (method x budget x seed) that are missing, and log them to MLflow."""

from marklearn.study import steps

if __name__ == "__main__":
    with steps.dataset_stage() as (study, dataset):
        steps.train(study, dataset)
        steps.track(study, dataset)
