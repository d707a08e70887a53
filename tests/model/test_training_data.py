"""`train PROJECT` and the page's Save model give one model."""

import json
from pathlib import Path

import pytest
from support import CUES, records, write_records

from marklearn.annotate.active_learner import ActiveLearner
from marklearn.annotate.importing import open_project
from marklearn.annotate.options import Setup
from marklearn.annotate.settings import ProjectOverrides, change_class
from marklearn.corpus.readers import ReadOptions
from marklearn.model.storage import load_model
from marklearn.project import Project

TABLE = {label: f"It {cue}." for label, cue in CUES.items()}


def renamed_project(labelled):
    """Billing is renamed, and shipping merged into technical."""
    given = records(30, [*CUES])
    pile = write_records(
        "pile.jsonl", [*given[:labelled], *({"text": it["text"]} for it in given[labelled:])]
    )
    path = open_project(pile, ProjectOverrides([*CUES], descriptions=TABLE), ReadOptions())
    with Project.open(path, write=True) as project:
        change_class(project, "billing", "money", "Someone was charged.")
        change_class(project, "shipping", "technical", None)
    Path("table.json").write_text(json.dumps(TABLE))
    write_records("answers.jsonl", [{"text": it["text"], "label": it["label"]} for it in given])
    return path


@pytest.mark.parametrize(
    ("labelled", "flags"),
    [
        (0, []),
        (12, []),
        (12, ["--descriptions", "table.json"]),
        (6, ["--teacher", "answers.jsonl"]),
    ],
)
def test_the_command_and_the_page_save_the_same_bytes(cli, labelled, flags):
    project = renamed_project(labelled)
    teacher = Path(flags[1]) if "--teacher" in flags else None
    own = {"annotator": "me", "encoder": "tfidf", "teacher": teacher}
    ActiveLearner(Setup(project=project, model=Path("saved"), **own)).save()
    cli("train", project, "-o", "trained", "--encoder", "tfidf", *flags)
    assert Path("saved/model.json").read_text() == Path("trained/model.json").read_text()
    model = load_model(Path("trained"))
    assert model.classes == ["money", "technical"]
    assert model.training.descriptions[0] == "Someone was charged."


def test_old_names_in_a_file_beside_the_project_do_not_come_back(cli):
    more = write_records("more.jsonl", records(6, [*CUES], seed=1))
    flags = "--descriptions", "table.json", "--encoder", "tfidf"
    cli("train", renamed_project(12), more, "-o", "m", *flags)
    model = load_model(Path("m"))
    assert (model.classes, model.training.documents_by_class) == (["money", "technical"], [6, 12])


def test_a_projects_descriptions_stand_in_the_way_of_no_method(cli):
    cli("train", renamed_project(12), "-o", "m", "--method", "svm")
    assert load_model(Path("m")).classes == ["money", "technical"]
