import csv
import json
import random
from collections import Counter
from pathlib import Path

import pytest
from support import FILLERS, json_lines, multi_label_records, records, write_records

from marklearn import RationaleClassifier
from marklearn.annotate.assignments import next_turn, turn_for
from marklearn.corpus.readers import ReadOptions
from marklearn.corpus.readers.project import transaction
from marklearn.project.answers import Answer, record_answer
from marklearn.project.importing import open_project
from marklearn.project.settings import ProjectOverrides

STRANGE = "Wir suchen einen Sponsor für unsere Schule, charged."


def without_cues(count, seed):
    """Documents that the model can only guess at."""
    generator = random.Random(seed)
    texts = [" ".join(generator.sample(FILLERS, 20)) for _ in range(count)]
    return [{"text": text, "label": generator.choice(["billing", "technical"])} for text in texts]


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


def signed(some):
    return [each | {"id": None, "text": f"{each['text']} Sent from my phone"} for each in some]


@pytest.mark.parametrize(
    ("sample", "said"),
    [
        (records(120), "takes 59"),
        (signed(records(120)), "takes 59"),
        (records(40, seed=1) + signed(records(40, seed=1)), "40 new documents"),
        ([each | {"split": "test"} for each in records(100, seed=1)], "test split"),
        (without_cues(100, seed=1), "Train on more"),
        (
            [*records(70, seed=1), records(1, seed=2)[0] | {"label": "other"}],
            "it would take about",
        ),
    ],
    ids=["learnt", "nearly learnt", "near-copies", "test split", "guesses", "one error"],
)
def test_a_sample_that_proves_nothing_leaves_the_model_as_it_was(cli, model, sample, said):
    before = (model / "model.json").read_bytes()
    assert said in cli("calibrate", model, write_records("new.jsonl", sample), code=2).err
    assert (model / "model.json").read_bytes() == before


def test_a_rare_class_that_is_misrouted_is_named(cli, model):
    rare = [each | {"label": "technical"} for each in records(2, ["billing"], seed=2)]
    sample = write_records("new.jsonl", records(150, ["billing"], seed=1) + rare)
    said = " ".join(cli("calibrate", model, sample, "--precision", 0.9).out.split())
    assert '"technical" fell short' in said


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


def test_without_a_sample_the_assumption_is_stated(cli, model):
    pile = write_records("pile.jsonl", records(200, ["billing", *9 * ["technical"]], seed=1))
    outcome = cli("count", model, pile, "--json")
    billing = json.loads(outcome.out)["billing"]
    assert billing["low"] <= 20 <= billing["high"] < 60
    assert "looks as it did in training" in " ".join(outcome.err.split())

    cli("train", "train.jsonl", "-o", "svm", "--encoder", "tfidf", "--method", "ra-svm")
    outcome = cli("count", "svm", pile, "--json")
    assert json.loads(outcome.out)["billing"]["low"] is None
    assert "nothing supports an interval" in " ".join(outcome.err.split())


def test_several_labels_are_counted_and_calibrated(cli):
    cli("train", write_records("a.jsonl", multi_label_records(60)), "-o", "m", "--encoder", "tfidf")
    pile = multi_label_records(200, seed=1)
    truth = Counter(label for each in pile for label in each["label"])
    write_records("pile.jsonl", pile), write_records("checked.jsonl", pile[:50])
    for flags in ([], ["--checked", "checked.jsonl"]):
        counts = json.loads(cli("count", "m", "pile.jsonl", "--json", *flags).out)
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
    ],
)
def test_bad_arguments_get_a_message(cli, model, arguments, said):
    assert said in cli(*arguments.split(), code=2).err


def test_only_a_projects_random_draws_are_its_sample(cli, model):
    pile = records(200, ["billing", *3 * ["technical"]], seed=1)
    labels = {each["text"]: each["label"] for each in pile}
    path = write_records("pile.jsonl", [{"text": text} for text in [*labels, pile[0]["text"]]])
    project = open_project(path, ProjectOverrides(["billing", "technical"]), ReadOptions())
    with transaction(project, write=True) as database:
        texts = dict(database.execute("SELECT number, text FROM documents ORDER BY lot"))

        def answer(turn, number):
            answer = Answer(outcome="labelled", labels=[labels[texts[number]]])
            record_answer(database, turn, answer)

        for number in [*texts][:40]:
            answer(next_turn(database, "me", "random", [], False), number)
        # Sought out, and so no sample of anything.
        for number in [each for each in [*texts][60:] if labels[texts[each]] == "billing"][:25]:
            answer(turn_for(database, number, "me"), number)

    outcome = cli("count", model, path, "--checked", project, "--json")
    assert "40 of its 65 answers" in outcome.err and "1 record whose text repeats" in outcome.err
    billing = json.loads(outcome.out)["billing"]
    assert billing["low"] <= 50 <= billing["high"] < 80
    assert "40 new documents cannot" in cli("calibrate", model, project, code=2).err
