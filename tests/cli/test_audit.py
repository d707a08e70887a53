"""evaluate, calibrate and count on files of predictions."""

import csv
import json
import random
from collections import Counter
from pathlib import Path

import pytest
from support import json_lines, multi_label_records, records, write_records

from marklearn.corpus.predictions import read_predictions

OTHER = {"billing": "technical", "technical": "billing"}


def as_json(cli, *arguments, code=0):
    return json.loads(cli(*arguments, "--json", code=code).out)


def write_table(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0]])
        writer.writeheader()
        writer.writerows(rows)
    return name


@pytest.fixture
def vendor(cli):
    """A pile of 600 with 300 checked. Its "high" labels are right, and half of its "low" ones."""
    pile = records(600, seed=1)
    write_records("checked.jsonl", random.Random(0).sample(pile, 300))
    rows = [
        {
            "ID": each["id"],
            "Prediction": OTHER[each["label"]] if at % 8 == 0 else each["label"].title(),
            "Confidence": "low" if at % 4 == 0 else "high",
            "Month": f"2026-0{1 + at % 2}-01",
        }
        for at, each in enumerate(pile)
    ]
    return write_table("vendor.csv", rows)


@pytest.mark.slow
@pytest.mark.parametrize("make", [records, multi_label_records])
def test_a_models_file_gives_the_models_figures_without_the_model(cli, make):
    cli("train", write_records("a.jsonl", make(60)), "-o", "m", "--encoder", "tfidf")
    pile = make(200, seed=1)
    pile[0]["label"] = pile[1]["label"]
    write_records("pile.jsonl", pile), write_records("checked.jsonl", pile[:120])
    cli("predict", "m", "pile.jsonl", "--explain", "-o", "p.xlsx")
    scores = as_json(cli, "evaluate", "m", "checked.jsonl")
    counts = as_json(cli, "count", "m", "pile.jsonl", "--checked", "checked.jsonl")
    promise = as_json(cli, "calibrate", "m", "checked.jsonl", "--precision", 0.8)
    Path("m").rename("gone")

    again = as_json(cli, "evaluate", "p.xlsx", "checked.jsonl")
    assert (again.keys(), again["evidence"].keys()) == (scores.keys(), scores["evidence"].keys())
    for key in ("accuracy", "macro_f1_interval", "per_class", "confusion_matrix"):
        assert again[key] == scores[key]
    assert again["evidence"]["auprc"] == pytest.approx(scores["evidence"]["auprc"], abs=0.02)
    error = pytest.approx(scores["calibration"]["expected_error"], abs=1e-6)
    assert again["calibration"]["expected_error"] == error
    assert as_json(cli, "count", "p.xlsx", "--checked", "checked.jsonl") == counts
    found = as_json(cli, "calibrate", "p.xlsx", "checked.jsonl", "--precision", 0.8)
    assert found.keys() == promise.keys() and found["let_through"] >= promise["let_through"]


def test_a_class_has_one_line_however_the_files_spell_it(cli):
    truth = [{"id": at, "label": "ab"[at % 2]} for at in range(10)]
    write_records("checked.jsonl", truth), write_records("ours.jsonl", truth)
    write_records("theirs.jsonl", [each | {"label": each["label"].upper()} for each in truth])
    out = cli("evaluate", "ours.jsonl", "theirs.jsonl", "--checked", "checked.jsonl").out
    lines = out.partition("F1 by class")[2].splitlines()[1:]
    assert [line.split()[1:] for line in lines] == [["5", "1.000", "1.000"]] * 2


@pytest.mark.parametrize("name", ["routed.html", "routed.ris"])
def test_routed_rows_keep_their_confidence_withheld_label_and_quotes(cli, name):
    def row(at):
        quotes = [{"text": "Alpha", "label": "a"}, {"text": "Beta", "label": "b"}]
        text, sure = f"Alpha {at}. Beta.", 0.9 if at < 20 else 0.5
        return {
            "id": str(at),
            "text": text,
            "label": ["a", "b"],
            "confidence": sure,
            "quotes": quotes,
        }

    write_records("p.jsonl", [*map(row, range(30))])
    truth = [{"id": at, "label": ["a", "b"] if at < 20 else ["a"]} for at in range(30)]
    cli(
        "calibrate",
        "p.jsonl",
        write_records("checked.jsonl", truth),
        "--precision",
        0.8,
        "-o",
        name,
    )
    first, *_, last = read_predictions(Path(name)).rows
    assert (last.label, last.confidence, last.reason) == (("a", "b"), 0.5, "low confidence")
    assert name.endswith("ris") or [each.label for each in first.evidence] == ["a", "b"]


def test_coarse_confidences_route_a_vendors_table(cli, vendor):
    found = as_json(cli, "calibrate", vendor, "checked.jsonl", "-o", "routed.csv")
    assert (found["min_confidence"], found["right"]) == (0.9, found["let_through"])
    rows = [*csv.DictReader(Path("routed.csv").read_text().splitlines())]
    assert Counter(row["reason"] for row in rows) == {"": 450, "low confidence": 150}
    assert (rows[0]["label"], rows[0]["suggestion"].lower()) == ("", "technical")
    assert as_json(cli, "count", "routed.csv") == as_json(cli, "count", vendor)
    assert "own input" in cli("calibrate", vendor, "checked.jsonl", "-o", vendor, code=2).err


def test_without_confidences_a_promise_is_all_or_nothing_in_each_class(cli, vendor):
    rows = csv.DictReader(Path(vendor).read_text().splitlines())
    bare = write_table("bare.csv", [{"id": it["ID"], "label": it["Prediction"]} for it in rows])
    refused = as_json(cli, "calibrate", bare, "checked.jsonl", "-o", "routed.csv", code=2)
    assert (refused["min_confidence"], len(refused["table"]["(all)"])) == (None, 1)
    assert not Path("routed.csv").exists()
    found = as_json(cli, "calibrate", bare, "checked.jsonl", "--by-class")
    assert found["by_class"] == {"Billing": 0}


def test_a_vendors_tally_is_corrected(cli, vendor):
    billing = as_json(cli, "count", vendor, "--checked", "checked.jsonl", "--by", "month")[
        "Billing"
    ]
    assert billing["tally"] == 225 < billing["low"] <= 300 <= billing["high"]
    assert billing["by"]["2026-02"]["estimate"] == 0


def test_rows_without_an_answer_count_as_wrong_and_missing_ones_are_counted(cli):
    checked = records(10, seed=1)
    rows = [{"text": each["text"].upper(), "label": each["label"]} for each in checked[:8]]
    rows[0] |= {"label": None, "reason": "the reply named no class"}
    write_records("checked.jsonl", checked), write_records("p.jsonl", rows)
    scores = as_json(cli, "evaluate", "p.jsonl", "checked.jsonl")
    assert [scores[key] for key in ("accuracy", "unanswered", "unmatched")] == [7 / 8, 1, 2]
    assert as_json(cli, "count", "p.jsonl", "checked.jsonl")["(no answer)"]["tally"] == 3


def test_a_sample_may_be_marked_by_colour(cli):
    Path("checked").mkdir()
    Path("clauses.csv").write_text("label,colour\nreturn,green\nterm,yellow\n")
    rows = [{"id": f"n{at}", "label": ("return", "term")[at % 2]} for at in range(6)]
    for at, row in enumerate(rows):
        mark = f"<span style='background:{('#0f0', '#ff0')[at % 2]}'>Clause {at}</span>"
        Path("checked", row["id"] + ".html").write_text(f"<p>{mark} applies.</p>")
    file, table = write_records("p.jsonl", rows), ("--descriptions", "clauses.csv")
    assert as_json(cli, "evaluate", file, "checked", *table)["accuracy"] == 1
    assert as_json(cli, "count", file, "--checked", "checked", *table)["term"]["estimate"] == 3
    assert as_json(cli, "calibrate", file, "checked", "--precision", 0.5, *table)["right"] == 6


def test_none_of_these_is_scored_as_the_class_that_people_call_it(cli):
    write_records("checked.jsonl", [{"id": 1, "label": "other"}, {"id": 2, "label": "a"}])
    write_records("p.jsonl", [{"id": 1, "reason": "unlike any class"}, {"id": 2, "label": "a"}])
    assert as_json(cli, "evaluate", "p.jsonl", "checked.jsonl", "--none", "other")["accuracy"] == 1
    assert as_json(cli, "evaluate", "p.jsonl", "checked.jsonl")["macro_f1"] == 1
    assert [*as_json(cli, "count", "p.jsonl")] == ["a", "none of these"]


def test_a_students_none_of_these_is_the_class_that_people_call_it(cli):
    def called(name, some):
        return [each | {"label": name} if each["label"] == "technical" else each for each in some]

    write_records("taught.jsonl", called("none of these", records(30)))
    write_records("checked.jsonl", called("other", records(20, seed=1)))
    cli("train", "taught.jsonl", "-o", "m", "--encoder", "tfidf")
    cli("predict", "m", "checked.jsonl", "-o", "p.csv")
    for source in ("m", "p.csv"):
        for flags in ([], ["--none", "other"]):
            assert as_json(cli, "evaluate", source, "checked.jsonl", *flags)["macro_f1"] == 1
        counts = as_json(cli, "count", source, "checked.jsonl", "--checked", "checked.jsonl")
        assert {name: each["tally"] for name, each in counts.items()} == {
            "billing": 10,
            "other": 10,
        }


def test_a_label_that_nobody_else_gives_decides_no_comparison(cli):
    truth = [{"id": at, "label": "ab"[at % 2]} for at in range(100)]
    write_records("checked.jsonl", truth)
    write_records("odd.jsonl", [truth[0] | {"label": "c"}, *truth[1:]])
    write_records("worse.jsonl", [each | {"label": "a"} for each in truth[:20]] + truth[20:])
    found = as_json(cli, "evaluate", "worse.jsonl", "odd.jsonl", "checked.jsonl")
    worse, odd = (each["macro_f1"] for each in found["results"].values())
    assert found["differences"][0]["macro_f1"] == pytest.approx(odd - worse) and odd > 0.99


@pytest.mark.slow
def test_several_are_set_side_by_side_on_the_documents_that_all_have(cli, model, vendor):
    rows = json_lines(Path("checked.jsonl").read_text())[:200]
    write_records("rules.jsonl", [{"id": each["id"], "label": each["label"]} for each in rows])
    found = as_json(cli, "evaluate", vendor, "rules.jsonl", model, "checked.jsonl")
    assert (found["documents"], [*found["results"]]) == (200, [vendor, "rules.jsonl", "model"])
    better, _, same = found["differences"]
    assert (better["first"], better["second"], better["only_second"]) == ("rules.jsonl", vendor, 0)
    assert 0 < better["accuracy_interval"][0] < better["accuracy"] == better["only_first"] / 200
    assert same["macro_f1_interval"][0] < same["macro_f1"] == 0 < same["macro_f1_interval"][1]
    out = cli("evaluate", model, "rules.jsonl", "--checked", "checked.jsonl").out
    assert "rules.jsonl − model" in out and "cannot tell" in out
    assert cli("evaluate", model, "rules.jsonl", "checked.jsonl").out == out
    more = write_records("more.jsonl", records(10, seed=2))
    assert as_json(cli, "evaluate", model, more, "checked.jsonl")["documents"] == 310


@pytest.mark.parametrize("command", ["evaluate {} {}", "calibrate {} {}", "count {} --checked {}"])
def test_a_models_answers_never_count_as_checked(cli, vendor, command):
    answers = [each | {"decided_by": "large"} for each in records(100, seed=1)]
    write_records("teacher.jsonl", answers)
    assert "only people's" in cli(*command.format(vendor, "teacher.jsonl").split(), code=2).err
    assert "check themselves" in cli(*command.format(vendor, vendor).split(), code=2).err


@pytest.mark.parametrize("key", ["id", "text"])
@pytest.mark.parametrize(("ours", "theirs"), [("label", "predicted"), ("truth", "label")])
def test_a_table_with_both_columns_is_its_own_sample(cli, key, ours, theirs):
    rows = [{key: each[key], ours: each["label"], theirs: "billing"} for each in records(8)]
    both, flags = write_table("both.csv", rows), ["--label-column", ours] * (ours != "label")
    assert as_json(cli, "evaluate", both, both, *flags)["accuracy"] == 0.5


def test_people_may_add_a_column_to_a_models_answers(cli):
    rows = [{"text": it["text"], "label": "billing", "truth": it["label"]} for it in records(8)]
    both = write_records("both.jsonl", [each | {"decided_by": "large"} for each in rows])
    assert as_json(cli, "evaluate", both, both, "--label-column", "truth")["accuracy"] == 0.5


def test_a_file_proves_nothing_on_what_its_model_had_learnt(cli, model):
    cli("predict", model, "train.jsonl", "-o", "p.csv")
    assert "Left out 120" in cli("calibrate", "p.csv", "train.jsonl", code=2).err
    cli(
        "predict",
        model,
        "train.jsonl",
        write_records("new.jsonl", records(70, seed=1)),
        "-o",
        "p.csv",
    )
    cli("calibrate", "p.csv", "new.jsonl", "-o", "routed.csv")
    assert "Left out 120" in cli("calibrate", "routed.csv", "train.jsonl", code=2).err


def test_labels_that_are_named_otherwise_are_refused(cli, vendor):
    write_records("p.jsonl", [{"id": each["id"], "label": 1} for each in records(600, seed=1)])
    assert "Name the classes alike" in cli("evaluate", "p.jsonl", "checked.jsonl", code=2).err


@pytest.mark.parametrize("name", ["own.jsonl", "own.csv"])
def test_a_models_own_labels_are_no_sample_until_one_is_corrected(cli, model, name):
    cli("predict", model, write_records("new.jsonl", records(20, seed=5)), "-o", name)
    assert "scored against itself" in cli("evaluate", model, name, code=2).err
    text = Path(name).read_text()
    quote = '"label": "{}"' if name.endswith("jsonl") else ",{},"
    Path(name).write_text(text.replace(quote.format("billing"), quote.format("technical"), 1))
    assert json.loads(cli("evaluate", model, name, "--json").out)["accuracy"] == 0.95
