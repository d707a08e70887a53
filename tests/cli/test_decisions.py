import csv
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from support import CUES, FILLERS, json_lines, multi_label_records, records, write_records

from marklearn import RationaleClassifier
from marklearn.annotate.assignments import assign_chosen, next_assignment
from marklearn.annotate.check_sample import checking
from marklearn.annotate.importing import open_project
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.readers import ReadOptions
from marklearn.model import calibration
from marklearn.model.storage import load_model
from marklearn.project import Project
from marklearn.project.answers import Answer

STRANGE = "Wir suchen einen Sponsor für unsere Schule, charged."


def without_cues(count, seed):
    """Documents that the model can only guess at."""
    generator = random.Random(seed)
    texts = [" ".join(generator.sample(FILLERS, 20)) for _ in range(count)]
    return [{"text": text, "label": generator.choice(["billing", "technical"])} for text in texts]


def words(text):
    return " ".join(text.split())


@pytest.fixture
def calibrated(cli, model):
    write_records("new.jsonl", records(100, seed=1) + without_cues(60, seed=1))
    return json.loads(cli("calibrate", model, "new.jsonl", "--precision", 0.95, "--json").out)


def test_predict_and_python_obey_the_stored_threshold_until_it_is_cleared(cli, calibrated):
    assert 100 <= calibrated["let_through"] < 130
    assert "at least 95% of the labels" in Path("model/README.md").read_text()
    texts = [each["text"] for each in records(5, seed=2) + without_cues(20, seed=2)] + [STRANGE]
    pile = write_records("pile.jsonl", [{"text": text} for text in texts])

    rows = json_lines(cli("predict", "model", pile, "--min-confidence", 0.1).out)
    for row in rows[:-1]:
        is_sure = max(row["probabilities"].values()) >= calibrated["min_confidence"]
        assert row.get("reason") == (None if is_sure else "low confidence")
    assert Counter(row.get("reason") for row in rows)["low confidence"] > 10
    assert (rows[-1]["label"], rows[-1]["reason"]) == (None, "unlike any class")
    loaded = RationaleClassifier.load("model")
    assert loaded.predict(texts).tolist() == [row["label"] for row in rows]
    assert loaded.set_params(min_confidence=1).predict(texts[:2]).tolist() == [None, None]
    assert loaded.score(texts[:2], ["billing", "technical"]) == 1

    assert "no longer has a threshold" in cli("calibrate", "model", "--clear").err
    assert all(row["label"] for row in json_lines(cli("predict", "model", pile).out))


def test_a_threshold_that_was_stored_without_classes_is_obeyed(cli, calibrated):
    pile = write_records("pile.jsonl", records(2, seed=2) + without_cues(10, seed=2))
    before = cli("predict", "model", pile).out
    manifest = json.loads(Path("model/model.json").read_text())
    del manifest["threshold"]["by_class"], manifest["threshold"]["none"]
    Path("model/model.json").write_text(json.dumps(manifest))
    assert "low confidence" in before and cli("predict", "model", pile).out == before


def signed(some):
    return [each | {"id": None, "text": f"{each['text']} Sent from my phone"} for each in some]


@pytest.mark.parametrize(
    ("sample", "said"),
    [
        (records(120), "takes 59"),
        (signed(records(120)), "takes 59"),
        (2 * records(40, seed=1), "40 new documents"),
        ([each | {"split": "test"} for each in records(100, seed=1)], "test split"),
        (without_cues(100, seed=1), "Train on more"),
        (
            [*records(70, seed=1), records(1, seed=2)[0] | {"label": "other"}],
            "70 of the surest 71 labels are right, but they are too few. If they stay as good",
        ),
    ],
    ids=["learnt", "nearly learnt", "doubled export", "test split", "guesses", "one error"],
)
def test_a_sample_that_proves_nothing_leaves_the_model_as_it_was(cli, model, sample, said):
    before = (model / "model.json").read_bytes()
    assert said in words(cli("calibrate", model, write_records("new.jsonl", sample), code=2).err)
    assert (model / "model.json").read_bytes() == before


def test_a_rare_class_that_is_misrouted_is_named(cli, model):
    rare = [each | {"label": "technical"} for each in records(2, ["billing"], seed=2)]
    sample = write_records("new.jsonl", records(150, ["billing"], seed=1) + rare)
    said = " ".join(cli("calibrate", model, sample, "--precision", 0.9).out.split())
    assert '"technical" fell short' in said


def stream(count, message):
    """The model gets every document right, but for the message that is 15% of them."""
    some = [{"text": it["text"], "label": it["label"]} for it in records(count, seed=1)]
    return [message if at % 20 < 3 else each for at, each in enumerate(some)]


def precision_of(rows):
    routed = [row["label"] == row["given_label"] for row in rows if row["label"]]
    return sum(routed) / len(routed) if routed else 1


@pytest.mark.parametrize(
    ("keys", "seed"),
    [({}, 2), ({}, 0), ({"id": "same"}, 2), ({"annotator": "Ann"}, 2)],
    ids=["new", "learnt", "one id", "annotator without ids"],
)
def test_the_promise_is_about_the_stream_with_its_repeats(cli, model, keys, seed):
    message = {"text": records(1, seed=seed)[0]["text"], "label": "technical"} | keys
    sample = write_records("sample.jsonl", stream(200, message))
    cli("calibrate", model, sample, "--by-class")
    assert precision_of(json_lines(cli("predict", model, sample).out)) >= 0.95


def test_good_queues_are_automated_and_the_others_go_to_a_person(cli):
    cli("train", write_records("a.jsonl", records(60, [*CUES])), "-o", "m", "--encoder", "tfidf")
    sample = records(300, [*CUES], seed=1)
    for each in sample[1::12]:
        each["label"] = "billing"
    write_records("sample.jsonl", sample)
    refused = cli("calibrate", "m", "sample.jsonl", "--none", "Shipping", code=2)
    assert "--by-class lets 3" in refused.err and 'as "billing"' in words(refused.err)
    assert re.search(r"^billing .* (\d+) of \1 +100.0% +9\d% +99% +proven$", refused.out, re.M)
    assert re.search(r"^technical .* too many errors$", refused.out, re.M)

    out = cli("calibrate", "m", "sample.jsonl", "--none", "shipping", "--by-class").out
    assert out.startswith('In "billing" (from') and "none of these 100" in words(out)
    rows = json_lines(cli("predict", "m", "sample.jsonl").out)[:3]
    assert [(row["label"], row.get("reason")) for row in rows] == [
        ("billing", None),
        (None, "unproven class"),
        (None, "none of these"),
    ]


def test_a_model_that_was_trained_meanwhile_is_kept(cli, model, monkeypatch):
    calibrate = calibration.calibrate_model

    def while_training(*arguments):
        RationaleClassifier(encoder="tfidf").fit(["a b", "c d", "a e", "c f"], [*"xyxy"]).save(
            model
        )
        return calibrate(*arguments)

    monkeypatch.setattr(calibration, "calibrate_model", while_training)
    sample = write_records("new.jsonl", records(100, seed=1))
    assert "trained again" in cli("calibrate", model, sample, code=2).err
    assert RationaleClassifier.load(model).predict(["a b"]).tolist() == ["x"]


def test_what_was_not_read_in_full_has_its_own_line_and_never_goes_through(cli, model):
    partly = [each | {"unreadable": "page 2 is a scan"} for each in records(6, seed=2)]
    whole = {"id": "scan", "text": "", "label": "billing", "unreadable": "it is a scan"}
    pile = write_records("pile.jsonl", [*records(80, seed=1), *partly, whole])
    cli("predict", model, pile, "-o", "predicted.csv")
    for source in (model, "predicted.csv"):
        counts = json.loads(cli("count", source, pile, "--checked", pile, "--json").out)
        assert (counts["billing"]["high"], counts["(unreadable)"]["tally"]) == (40, 7)
        scores = json.loads(cli("evaluate", source, pile, "--json").out)
        assert (scores["documents"], scores["unreadable"]) == (80, 7)
        found = json.loads(cli("calibrate", source, pile, "--json").out)
        assert (found["documents"], found["set_aside"]["unreadable"]) == (87, 7)
        assert found["let_through"] <= 80


def mislabelled_pile():
    """A third of what reads as billing is technical, all of it in February."""
    pile = records(600, seed=1)
    for index, each in enumerate(pile):
        each["opened"] = f"2026-0{1 + index // 400}-15"
        each["label"] = "technical" if index >= 400 else each["label"]
    write_records("pile.jsonl", pile)
    return write_records("checked.jsonl", random.Random(0).sample(pile, 120))


def test_a_checked_sample_corrects_the_tally_in_each_month(cli, model):
    flags = ["--checked", mislabelled_pile(), "--by", "Opened", "-o", "counts.csv", "--json"]
    counts = json.loads(cli("count", model, "pile.jsonl", *flags).out)
    billing = counts["billing"]
    assert billing["low"] <= 200 <= billing["high"] < billing["tally"] == 300
    assert billing["estimate"] + counts["technical"]["estimate"] == 600
    assert billing["by"]["2026-02"]["low"] == 0 < billing["by"]["2026-02"]["high"] < 50
    rows = list(csv.DictReader(Path("counts.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["estimate"]) == (6, str(billing["estimate"]))
    assert not Path("counts.png").exists()
    cli("count", model, "pile.jsonl", *flags, "--plot", "counts.png")
    assert Path("counts.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_that_has_learnt_the_sample_by_heart_narrows_no_interval(cli):
    pile = without_cues(1000, seed=0)
    write_records("pile.jsonl", pile)
    checked = write_records("checked.jsonl", pile[:60])
    cli("train", checked, "-o", "model", "--encoder", "tfidf", "--method", "ra-svm")
    outcome = cli("count", "model", "pile.jsonl", "--checked", checked, "--json")
    billing = json.loads(outcome.out)["billing"]
    assert "has learnt 60" in outcome.err
    assert billing["high"] - billing["low"] > 220


def test_a_pile_that_is_checked_whole_is_counted_exactly(cli, model):
    pile = write_records("pile.jsonl", [*records(30, ["billing", "shipping"], 1), {"text": " "}])
    outcome = cli("count", model, pile, "--checked", pile, "--json")
    figures = {name: [*own.values()][:3] for name, own in json.loads(outcome.out).items()}
    assert figures == {"billing": [15] * 3, "technical": [0] * 3, "shipping": [15] * 3}
    assert "1 record with no text" in outcome.err


def test_without_a_sample_there_is_only_the_tally(cli, model):
    pile = write_records("pile.jsonl", records(200, ["billing", *9 * ["technical"]], seed=1))
    billing = json.loads(cli("count", model, pile, "--json").out)["billing"]
    assert billing == {"estimate": None, "low": None, "high": None, "tally": 20}
    said = words(cli("count", model, pile).out)
    assert said.startswith("Class Tally Of documents billing 20 200")
    assert "100 checked documents would give each count a 95% interval within about ±14" in said


def test_several_labels_are_counted_and_calibrated(cli):
    cli("train", write_records("a.jsonl", multi_label_records(60)), "-o", "m", "--encoder", "tfidf")
    pile = multi_label_records(200, seed=1)
    truth = Counter(label for each in pile for label in each["label"])
    write_records("pile.jsonl", pile), write_records("checked.jsonl", pile[:50])
    counts = json.loads(cli("count", "m", "pile.jsonl", "--json", "--checked", "checked.jsonl").out)
    assert all(counts[name]["low"] <= n <= counts[name]["high"] for name, n in truth.items())
    found = json.loads(cli("calibrate", "m", "pile.jsonl", "--precision", 0.9, "--json").out)
    assert found["right"] > 100


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("count model train.jsonl --by month", 'no column "month"'),
        ("count model train.jsonl -o counts.txt", ".csv"),
        ("calibrate model train.jsonl --precision 95", "such as 0.95"),
        ("calibrate model", "--clear"),
        ("calibrate model train.jsonl --none biling", 'Did you mean "billing"'),
        ("calibrate model train.jsonl -o routed.csv", "-o is for a file of predictions"),
        ("count model", "name the pile"),
    ],
)
def test_bad_arguments_get_a_message(cli, model, arguments, said):
    assert said in cli(*arguments.split(), code=2).err


def annotated(pile, drawn, sought=0, leave_out=None, teacher=None):
    """Return a project with so many random answers, and so many for "billing" that were sought."""
    labels = {each["text"]: each["label"] for each in pile}
    write_records("pile.jsonl", [{"text": each["text"]} for each in pile])
    overrides = ProjectOverrides(["billing", "technical"])
    path = open_project(Path("pile.jsonl"), overrides, ReadOptions(), leave_out=leave_out)
    with Project.open(path, write=True) as project:
        project.update_settings(teacher=teacher)
        order = project.records.shuffled(len(pile))
        texts = project.records.texts(order)

        def answer(assignment):
            label = labels[texts[project.assignments.get(assignment).document]]
            shown = "accepted" if teacher and assignment % 4 else "none"
            given = Answer(outcome="labelled", labels=[label], suggestion=shown)
            project.assignments.save(assignment, given)

        for _ in range(drawn):
            answer(next_assignment(project, "me", "random", [], False))
        for number in [it for it in order[::-1] if labels[texts[it]] == "billing"][:sought]:
            answer(assign_chosen(project, number, "me"))
    return path


def test_only_a_projects_random_draws_are_its_sample(cli, model):
    project = annotated(records(200, ["billing", *3 * ["technical"]], seed=1), 40, sought=25)
    outcome = cli("count", model, "pile.jsonl", "--checked", project, "--json")
    assert "40 of its 65 answers" in outcome.err
    billing = json.loads(outcome.out)["billing"]
    assert billing["low"] <= 50 <= billing["high"] < 80
    cli("convert", project, "-o", "exported.jsonl")
    for sample in (project, "exported.jsonl"):
        assert "40 new documents cannot" in cli("calibrate", model, sample, code=2).err


def test_a_draw_that_showed_a_teachers_answer_is_not_checked(cli, model):
    project = annotated(records(100, seed=1), 80, teacher="large")
    assert "20 new documents cannot" in cli("calibrate", model, project, code=2).err


@pytest.mark.slow
def test_a_projects_sample_has_the_repeats_of_its_pile(cli, model):
    pile = stream(400, {"text": records(1, seed=2)[0]["text"], "label": "technical"})
    project = annotated(pile, 170)
    counts = json.loads(cli("count", model, "pile.jsonl", "--checked", project, "--json").out)
    assert counts["billing"]["low"] <= 160 <= counts["billing"]["high"] < counts["billing"]["tally"]
    assert json.loads(cli("evaluate", model, project, "--json").out)["accuracy"] < 0.92
    cli("calibrate", model, project, "--by-class")
    routed = cli("predict", model, write_records("stream.jsonl", pile)).out
    assert precision_of(json_lines(routed)) >= 0.95


def test_what_a_check_sample_left_out_is_counted_by_its_own_labels_or_apart(cli, model):
    learnt = records(120)[::2]
    leave_out = checking(load_model(model), ProjectOverrides(), ReadOptions())[2]
    project = annotated([*learnt, *records(100, ["technical"], seed=1)], 30, leave_out=leave_out)
    command = ["count", model, "pile.jsonl", "--checked", project, "--json"]
    counts = json.loads(cli(*command).out)
    assert (counts["(not sampled)"]["tally"], counts["billing"]["estimate"]) == (60, 0)
    counts = json.loads(cli(*command, "--labelled", "train.jsonl").out)
    assert [each["estimate"] for each in counts.values()] == [60, 100]
