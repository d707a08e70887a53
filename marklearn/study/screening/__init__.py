"""A screening study: its stage, which follows the usual fetch and merge, and its MLflow runs."""

from dataclasses import asdict

import numpy as np

from marklearn.corpus.readers import read_documents
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.errors import error_context
from marklearn.files import atomic_folder, file_digest, json_digest
from marklearn.learners import single_threaded
from marklearn.study.screening.replay import Outcome, Results, replay, settings_of
from marklearn.study.workspace.folder import DOCUMENTS, Study


def screen(study: Study, dataset: str) -> None:
    """Simulate every method and seed on the dataset, and write the outcomes."""
    settings, card = settings_of(study), study.card(dataset)
    source = study.output("merge", dataset) / DOCUMENTS
    name = settings.encoder and study.encoder(settings.encoder)
    encoder = open_encoder(encoder_spec(encoder=name, language=card.language))
    with error_context(dataset), single_threaded():
        outcomes = replay(list(read_documents([source])), card, dataset, settings, encoder)
    identity = {
        "encoder": encoder.spec.name,
        "recall": settings.recall,
        "data": file_digest(source),
    }
    with atomic_folder(study.output("screen", dataset)) as output:
        Results(identity, outcomes).write(output)


def log_results(study: Study) -> None:
    """Log each method's recall by the percentage read to MLflow, with a child run for each seed."""
    from marklearn.study.tracking import experiment_name, log_curves
    from marklearn.tracking.runs import Run

    def run(name: str, own: list[Outcome], shared: dict[str, object], children: list[Run]) -> Run:
        recalls = np.mean([each.curve() for each in own], axis=0)
        points = {step: {"recall": float(recall)} for step, recall in enumerate(recalls)}
        points[100]["loss"] = float(np.mean([each.loss for each in own]))
        points[100]["share_read_at_stop"] = float(np.mean([each.share_at_stop for each in own]))
        # A change to the code makes a new run only where it changes an outcome.
        identity = shared | {
            "method": own[0].method,
            "seeds": [each.seed for each in own],
            "outcome": json_digest([asdict(each) for each in own])[:12],
        }
        return Run(name, identity, points, children=children)

    experiments = {}
    for dataset in study.datasets:
        results = Results.read(study.output("screen", dataset))
        shared = {"dataset": dataset, **results.identity}
        experiments[experiment_name(dataset)] = [
            run(
                method,
                own,
                shared,
                [run(f"{method} seed {it.seed}", [it], shared, []) for it in own],
            )
            for method, own in results.by_method.items()
        ]
    log_curves(study, experiments)
