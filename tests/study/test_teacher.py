"""Files of predictions in a study: as baselines, and as what a method learns from."""

import json
import shlex
from pathlib import Path

import pytest
from language_models import stand_in
from support import document, multi_label_records, records, set_params, write_records

from marklearn.errors import InputError
from marklearn.study import steps
from marklearn.study.execution.grid import Grid
from marklearn.study.results import Results
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.scaffold import create_study

OTHER = {"billing": "technical", "technical": "billing"}
SPY = """
import json, pathlib
from marklearn.study.method import Method

class Spy(Method):
    reads_teacher = True

    def fit(self, train, validation):
        seen = [[each.text, each.label, each.rationales] for each in self.teacher]
        pathlib.Path(__file__).with_name("seen.json").write_text(json.dumps(seen))

    def predict_proba(self, examples):
        return [[1, 0]] * len(examples)
"""


def answers(path, some_records, label=lambda each: each["label"]):
    path.parent.mkdir(exist_ok=True)
    rows = [{"id": it["id"], "label": label(it), "quotes": it["rationales"]} for it in some_records]
    write_records(path, rows)


def cells(study, method):
    return [it for it in Results.read(study.output("train", "toy")).cells if it.method == method]


def test_file_is_a_flat_baseline_in_which_no_answer_is_wrong(small, run_steps, table):
    answers(
        small / "from/toy.jsonl", records(80), lambda it: {"billing": "Billing"}.get(it["label"])
    )
    name = "from/{dataset}.jsonl"
    set_params(small, train__methods=["ra-lr", "lr", name], report__baselines=[name])
    study = run_steps(small)
    assert {(each.accuracy, each.macro_f1) for each in cells(study, name)} == {(0.5, 0.5)}
    assert {row["baseline"] for row in table(study, "gains.csv")} == {"lr", name}
    assert f"{name} scored 50.0%." in " ".join(study.summary().split())
    assert "A flat line" in (study.report / "report.html").read_text()

    answers(small / "from/toy.jsonl", records(80))
    assert {cell.method for cell in Grid(study, "toy").missing()} == {name}


def test_student_learns_the_teachers_labels_and_is_scored_on_peoples(small, run_steps):
    answers(small / "wrong.jsonl", records(80), lambda each: OTHER[each["label"]])
    methods = ["student", "student-plain", "auto", "teacher"]
    set_params(small, train__methods=methods, train__teacher="wrong.jsonl", train__seeds=[0])
    set_params(small, train__budgets=[20], report__caveat="Model-labelled: all made up.")
    study = run_steps(small)
    student, plain, auto, teacher = (cells(study, each)[0] for each in methods)
    assert teacher.accuracy == 0 and student.accuracy < 0.2 and auto.accuracy > 0.8
    assert (student.rationales, plain.rationales) == (20, 0)
    assert "with quotes" in study.summary() and "Model-labelled" in study.summary()


def test_several_labels_are_taught_and_scored(tmp_path, run_steps):
    folder, made = tmp_path / "study", multi_label_records(60)
    create_study(folder, encoder="tfidf", own=("toy", [document(**each) for each in made]))
    answers(folder / "right.jsonl", made)
    methods = ["student", "auto-teacher", "teacher"]
    set_params(folder, train__methods=methods, train__teacher="right.jsonl", train__seeds=[0])
    set_params(folder, train__budgets=[25], report__baselines=[])
    study = run_steps(folder)
    student, both, teacher = (cells(study, each)[0].accuracy for each in methods)
    assert teacher == 1 and min(student, both) > 0.8


def test_method_is_given_the_teachers_answers_to_the_pool_alone(small, run_steps):
    (small / "spy.py").write_text(SPY)
    answers(small / "billing.jsonl", records(80), lambda each: "billing")
    set_params(small, train__methods=["spy:Spy"], train__teacher="billing.jsonl")
    set_params(small, train__budgets=[4], train__seeds=[0])
    split = run_steps(small).output("split", "toy") / "documents.jsonl"
    pool = [it for it in map(json.loads, split.read_text().splitlines()) if it["split"] == "train"]
    texts, labels, quotes = zip(*json.loads((small / "seen.json").read_text()), strict=True)
    assert list(texts) == [each["text"] for each in pool]
    assert set(labels) == {0} and all(quotes)


def test_baseline_that_lacks_test_documents_is_refused_or_narrows_the_study(small, run_steps):
    answers(small / "half.jsonl", records(40))
    set_params(small, train__methods=["lr", "half.jsonl"])
    with pytest.raises(InputError, match=r"no row for \d+ of the 20 test documents"):
        run_steps(small)
    set_params(small, split__only_in="half.jsonl")
    tested = Results.read(run_steps(small).output("train", "toy")).tested["ids"]
    assert set(tested) < {each["id"] for each in records(40)}


def test_answers_come_from_the_mirror_or_from_the_command_that_is_named(small, cli, monkeypatch):
    set_params(small, train__methods=["teacher"], train__teacher="llm/{dataset}.jsonl")
    study = Study.open(small)
    steps.fetch(study, "toy")
    steps.merge(study, "toy")
    with pytest.raises(InputError) as missing:
        steps.split(study, "toy")
    command = shlex.split(str(missing.value).partition("can make it: marklearn")[2])
    with stand_in() as server:
        cli(*[server.url if word == "URL" else word for word in command])
    steps.split(study, "toy")

    Path("mirror").mkdir()
    (small / "llm").rename("mirror/llm")
    monkeypatch.setenv("MARKLEARN_MIRROR", "mirror")
    for step in (steps.split, steps.encode, steps.train):
        step(study, "toy")
    steps.report(study)
    assert "Teacher scored 100.0%." in " ".join(study.summary().split())
