from pathlib import Path

import pytest
from support import records, run, write_records

from marklearn.study import pipeline
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.presets import PRESETS


def test_paper_preset_is_a_clean_repository_with_the_papers_protocol(cli):
    cli("init", "paper", "--preset", "paper")
    study = Study.open("paper")
    assert study.datasets == ["asrs", "imdb", "aivscr"]
    assert study.settings.train.budgets == list(range(10, 311, 20))
    assert "# Keep the words" in Path("paper/params.yaml").read_text()
    assert run("git", "status", "--short", cwd="paper").stdout == ""
    stages = pipeline.stages("paper")
    assert stages[:4] == ["fingerprint", "fetch@aivscr", "fetch@asrs", "fetch@imdb"]
    assert stages[-3:] == ["train@imdb", "report", "track"]


@pytest.mark.parametrize("preset", PRESETS)
def test_preset_is_valid_and_no_default_of_init_overrides_it(cli, preset):
    cli("init", "made", "--preset", preset)
    study = Study.open("made")
    settings = study.settings.model_dump()
    for name, value in PRESETS[preset].items():
        group, key = name.split(".")
        assert settings[group][key] == value
    assert all(study.source(dataset).is_file() for dataset in study.datasets)


def test_own_data_gets_budgets_that_fit_it(cli):
    cli("init", "mine", "--data", write_records("2026 My Tickets!.jsonl", records(120)))
    study = Study.open("mine")
    assert study.source("my-tickets").is_file()
    assert study.settings.train.budgets == [10, 20, 30, 50, 60]
    assert study.settings.train.methods == ["auto", "auto-plain", "labels-only"]
    assert study.settings.report.measure == "accuracy"


def test_own_data_with_a_rare_class_is_measured_by_macro_f1(cli):
    skewed = records(60, ("billing", *["technical"] * 5))
    cli("init", "mine", "--data", write_records("tickets.jsonl", skewed))
    assert Study.open("mine").settings.report.measure == "macro_f1"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (records(4), "at least three"),
        ([each | {"rationales": []} for each in records(20)], "no training document has a highl"),
    ],
)
def test_data_that_cannot_be_studied_leaves_no_folder(cli, data, message):
    assert message in cli("init", "mine", "--data", write_records("d.jsonl", data), code=2).err
    assert [path.name for path in Path().iterdir()] == ["d.jsonl"]


def test_folder_with_content_is_never_overwritten(cli):
    Path("notes.txt").write_text("mine")
    assert "not an empty folder" in cli("init", ".", code=2).err


def test_empty_working_folder_becomes_the_study_in_place(cli):
    cli("init", ".")
    assert Study.open(".").datasets == ["sample"]
