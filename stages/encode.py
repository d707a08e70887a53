"""Turn each sentence into a vector, once for every method, budget and seed."""

from marklearn.study import steps

if __name__ == "__main__":
    with steps.dataset_stage() as (study, dataset):
        steps.encode(study, dataset)
