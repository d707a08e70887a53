import csv
import json
import shutil

import pytest
from support import CUES, document, records, set_params, write_records

from marklearn.corpus.readers import read_documents
from marklearn.corpus.schema import to_record
from marklearn.errors import InputError
from marklearn.study import steps
from marklearn.study.execution import cache_key, runner
from marklearn.study.results import Results
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.scaffold import create_study


def cells(study):
    return Results.read(study.output("train", "toy")).cells


def replace_data(folder, some_records):
    write_records(folder / "data" / "toy.jsonl", some_records)


def test_methods_see_the_same_documents_for_a_seed_and_budget(folder, run_steps):
    set_params(folder, train__max_steps=1)
    hashes = {}
    for cell in cells(run_steps(folder)):
        hashes.setdefault((cell.seed, cell.budget), set()).add(cell.documents_hash)
    assert [len(each) for each in hashes.values()] == [1] * 9
    assert len(set.union(*hashes.values())) == 9


def test_test_documents_change_nothing_that_is_learnt_or_chosen(folder, run_steps):
    set_params(folder, train__max_steps=20)
    study = run_steps(folder)
    before = cells(study)
    documents = read_documents([study.output("split", "toy") / "documents.jsonl"])
    other = {"billing": "technical", "technical": "billing"}
    flipped = [
        to_record(each) | ({"label": other[each.label]} if each.split == "test" else {})
        for each in documents
    ]
    replace_data(folder, flipped)
    for old, new in zip(before, cells(run_steps(folder)), strict=True):
        assert (old.chosen, old.validation_accuracy) == (new.chosen, new.validation_accuracy)
        assert new.accuracy == pytest.approx(1 - old.accuracy)


def test_results_are_identical_when_trained_again_on_one_thread(folder, run_steps, monkeypatch):
    set_params(folder, train__max_steps=20)
    path = run_steps(folder).output("train", "toy") / "results.json"
    first = path.read_bytes()
    shutil.rmtree(folder / ".marklearn")
    monkeypatch.setattr(runner, "cpu_count", lambda: 1)
    run_steps(folder)
    assert path.read_bytes() == first


def test_two_studies_of_the_same_data_and_seeds_have_identical_outputs(
    tmp_path, run_steps, monkeypatch
):
    def outputs(name, day):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2024-01-{day}T00:00:00Z")
        own = "toy", [document(**each) for each in records(40)]
        create_study(folder := tmp_path / name, encoder="tfidf", own=own)
        set_params(folder, train__budgets=[10], train__seeds=[0, 1], train__max_steps=5)
        files = (run_steps(folder).root / "outputs").rglob("*.*")
        return {path.relative_to(folder): path.read_bytes() for path in files}

    assert outputs("one", 11) == outputs("other", 12)


def test_only_damaged_cells_are_trained_again_until_settings_or_code_change(
    folder, run_steps, capsys, monkeypatch
):
    set_params(folder, train__max_steps=5)
    run_steps(folder)
    cell = next(folder.glob(".marklearn/cells/*/lwr-rc-4-0.json"))
    cell.write_text(cell.read_text().replace('"budget": 4', '"budget": 5'))
    run_steps(folder)
    said = capsys.readouterr().err
    assert f"{cell}: damaged" in said
    assert "training 1 cell, reusing 17" in said
    set_params(folder, train__l2=0.4)
    run_steps(folder)
    assert "training 18 cells" in capsys.readouterr().err
    set_params(folder, train__epochs=3)
    run_steps(folder)
    assert "training 0 cells" in capsys.readouterr().err
    monkeypatch.setattr(cache_key, "_version", lambda _: "another")
    run_steps(folder)
    assert "training 18 cells" in capsys.readouterr().err


def test_study_runs_on_a_transformer(folder, run_steps, tiny_transformer):
    set_params(folder, encode__encoder=str(tiny_transformer), train__budgets=[40], train__seeds=[0])
    study = run_steps(folder)
    assert cells(study)[0].accuracy > 0.8
    assert "no t-test is possible" in study.summary()


def test_disagreeing_labels_are_reported_as_text(folder, run_steps, capsys):
    disputed = [
        {"id": "=1+1", "text": "Which?", "label": label, "annotator": name}
        for name, label in [("ann", "billing"), ("<b>bo</b>", "technical")]
    ]
    replace_data(folder, records(80) + disputed)
    set_params(folder, train__max_steps=1)
    study = run_steps(folder)
    assert "1 left out as tied" in capsys.readouterr().err
    with (study.output("merge", "toy") / "conflicts.csv").open() as file:
        assert [row["id"] for row in csv.DictReader(file)] == ["'=1+1"]
    assert "&lt;b&gt;bo&lt;/b&gt;: technical" in (study.report / "report.html").read_text()


@pytest.mark.parametrize(
    ("data", "stage", "message"),
    [
        (records(80, ["billing"]), "fetch", 'every document has the label "billing"'),
        ([*records(9), {"text": "Hi", "rationales": [[0, 3]]}], "fetch", "line 10: .* outside"),
        ([*records(9), {"id": "d0-0", "text": "Hi"}], "fetch", "line 10: the id .* line 1"),
        (records(20), "split", 'asks for 20 documents, and "toy" has 10'),
        (records(80) + records(2, ["shipping"], 1), "split", 'class "shipping" is left to train'),
    ],
)
def test_bad_data_stops_its_stage_and_leaves_no_output(folder, run_steps, data, stage, message):
    replace_data(folder, data)
    with pytest.raises(InputError, match=message):
        run_steps(folder)
    assert not list(folder.glob(f"outputs/{stage}/*"))


def test_study_without_a_baseline_says_what_it_cannot_answer(folder, run_steps):
    set_params(folder, train__methods=["lwr-rc"], report__baselines=[], train__max_steps=1)
    study = run_steps(folder)
    assert "unmeasured" in study.summary()
    assert list(json.loads((study.report / "metrics.json").read_text())["toy"]) == ["lwr-rc"]


def test_budgets_beyond_the_pool_are_dropped_aloud_on_request(folder, run_steps, capsys):
    set_params(folder, train__budgets=[10, 41], train__seeds=[0], report__answer_budget=41)
    with pytest.raises(InputError, match="drop_large_budgets"):
        run_steps(folder)
    set_params(folder, train__drop_large_budgets=True)
    study = run_steps(folder)
    assert {cell.budget for cell in cells(study)} == {10}
    assert "these budgets are left out: 41" in capsys.readouterr().err
    assert "these budgets are left out: 41" in " ".join(study.summary().split())


def test_encoder_is_not_run_for_bags_of_words_and_training_notices(folder, run_steps):
    set_params(folder, train__methods=["lr"], report__baselines=[], train__budgets=[10])
    run_steps(folder)
    set_params(folder, train__methods=["lr", "auto"])
    with pytest.raises(InputError, match="made when no method needed sentence vectors"):
        steps.train(Study.open(folder), "toy")


def test_study_with_several_labels_speaks_of_micro_f1(folder, run_steps, table):
    data = records(100, list(CUES))
    for index, record in enumerate(data):
        record["label"] = [record["label"]]
        if index % 4 == 0 and record["label"] != ["shipping"]:
            record["text"] += " It parcel bana."
            record["label"].append("shipping")
    data.append({"text": "Nothing.", "label": []})
    replace_data(folder, data)
    set_params(folder, train__budgets=[40], train__seeds=[0], train__methods=["ra-lr", "lr"])
    set_params(folder, report__baselines=[])
    study = run_steps(folder)
    row = table(study, "accuracy.csv")[0]
    assert (row["accuracy"], float(row["micro_f1"])) == ("", cells(study)[0].accuracy)
    assert float(row["micro_f1"]) > 0.8
    for name in ("report.html", "summary.txt", "metrics.json", "cells.csv"):
        text = (study.report / name).read_text().lower().partition("<h2>settings")[0]
        assert "accuracy" not in text
        assert "micro" in text


def test_merge_counts_what_each_strategy_would_keep(folder):
    marks = {"a": ["one two"], "b": ["two three"], "c": ["two three", "five"]}
    shared = {"id": "x", "text": "one two three four five", "label": "billing"}
    versions = [shared | {"annotator": name, "rationales": own} for name, own in marks.items()]
    replace_data(folder, records(8) + versions)
    steps.fetch(study := Study.open(folder), "toy")
    steps.merge(study, "toy")
    rows = json.loads((study.output("merge", "toy") / "summary.json").read_text())["strategies"]
    kept = {row["strategy"]: row["words_per_document"] for row in rows}
    assert kept == {"intersection": 1, "majority": 2, "union": 4}
