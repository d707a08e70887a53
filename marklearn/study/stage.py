"""`marklearn stage`: the one command that every stage of dvc.yaml runs."""

from pathlib import Path
from pkgutil import resolve_name

from marklearn.errors import InputError, suggest
from marklearn.study.workspace import stage_outcome
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.upgrade import require_current

# Named and not imported, since each stage is a process of its own.
_OF_A_DATASET = {
    "fetch": "steps:fetch",
    "merge": "steps:merge",
    "split": "steps:split",
    "encode": "steps:encode",
    "train": "steps:train",
    "screen": "screening:screen",
}
_OF_THE_STUDY = {
    "fingerprint": "fingerprints:write_fingerprints",
    "report": "steps:report",
    "track": "steps:track",
}


def run(name: str, dataset: str | None, cluster: str | None, workers: int | None) -> None:
    """Do one stage's work for the study in the working folder."""
    with stage_outcome.passed_to_flow():
        if name not in (stages := _OF_A_DATASET | _OF_THE_STUDY):
            raise InputError(f'there is no stage "{name}". {suggest(name, stages)}')
        require_current(study := Study.open(Path()))
        if name in _OF_THE_STUDY and dataset:
            raise InputError(f'the stage {name} is of the whole study. Leave out "{dataset}".')
        if name in _OF_A_DATASET and dataset not in study.datasets:
            hint = suggest(dataset or "", study.datasets)
            raise InputError(f"the stage {name} needs one of the study's datasets. {hint}")
        step = resolve_name(f"marklearn.study.{stages[name]}")
        options = {"cluster": cluster, "workers": workers} if name == "train" else {}
        with study.sole_stage():
            step(study, *filter(None, [dataset]), **options)
        if name == "report" and not stage_outcome.flow_is_running():
            print(study.summary())
