import json
import sys
from pathlib import Path

import pytest
from support import json_lines, records, run, write_records


def train(cli, some_records, *arguments, code=0):
    data = write_records("data.jsonl", some_records)
    return cli("train", data, "-o", "model", "--encoder", "tfidf", *arguments, code=code)


def test_test_split_is_kept_from_training_and_is_all_that_evaluate_scores(cli):
    splits = ["train"] * 10 + ["validation"] * 4 + ["test"] * 6
    data = [each | {"split": split} for each, split in zip(records(20), splits, strict=True)]
    leak = data[-1] | {"id": "copy", "split": "train"}
    assert "on 10 documents" in train(cli, [*data, leak]).out
    scores = json.loads(cli("evaluate", "model", "data.jsonl", "--json").out)
    assert (scores["documents"], scores["seen_in_training"]) == (6, 0)


def test_evaluate_keeps_calibration_and_evidence_for_those_who_ask(cli):
    train(cli, records(10))
    tests = write_records("tests.jsonl", records(6, seed=1))
    short, whole = (cli("evaluate", "model", tests, *flags).out for flags in ([], ["--details"]))
    assert whole.startswith(short) and "Recall" in short
    assert "AUPRC" in whole.removeprefix(short) and "calibration" in whole.removeprefix(short)


def test_help_of_train_leads_with_a_few_options(cli):
    main, _, rest = cli("train", "--help").out.partition("Reading the data:")
    assert "--quality" in main and main.count("\n  -") <= 8
    assert "--epochs" in rest.partition("Fine-tuning:")[2]


def test_numbered_labels_stay_numbers(cli):
    train(cli, [each | {"label": index % 2} for index, each in enumerate(records(10))])
    assert [row["label"] for row in json_lines(cli("predict", "model", "data.jsonl").out)] == [
        0,
        1,
    ] * 5


@pytest.mark.parametrize(
    "highlights",
    [
        lambda each: [],
        lambda each: [each["text"]],
        lambda each: each["rationales"] * (each["label"] == "billing"),
    ],
    ids=["none", "everything", "one class"],
)
def test_evidence_is_found_whatever_was_highlighted(cli, highlights):
    train(cli, [each | {"rationales": highlights(each)} for each in records(200)])
    for row in json_lines(cli("predict", "model", "data.jsonl", "--explain").out):
        assert row["text"][row["evidence"][0]["start"] :].startswith("It ")


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (records(4, ["billing"]), [], 'data.jsonl: every document has the label "billing"'),
        ([{"text": "Hi."}], [], "--label-column"),
        ([{"text": "Hi.", "label": "a", "rationales": [[0, 4]]}], [], "line 1: the rationale from"),
        (records(4), ["--language", "klingon"], "not a language code"),
        ([{"text": "A", "label": True}, {"text": "B", "label": 1}], [], "Write them one way"),
        (records(4), ["--method", "lwrrc"], 'Did you mean "lwr-rc"?'),
        ([{"text": "...", "label": "a"}, {"text": "?", "label": "b"}], [], "no word"),
    ],
)
def test_bad_training_input_gets_one_line_and_no_model(cli, data, arguments, message):
    (line,) = train(cli, data, *arguments, code=2).err.splitlines()
    assert message in line
    assert not Path("model").exists()


def test_unwritable_output_gets_one_line(cli):
    data = write_records("data.jsonl", records(4))
    (line,) = cli("convert", data, "-o", "data.jsonl/out.jsonl", code=1).err.splitlines()
    assert line.startswith("error: ")


def test_check_shows_counts_conflicts_duplicates_and_the_wrong_label(cli):
    data = records(140)
    data[6]["label"] = "technical"
    data += [
        data[1] | {"id": "twin"},
        {"id": "x", "text": "Bana \x1b[2J.", "label": "billing", "annotator": "ann"},
        {"id": "x", "text": "Bana \x1b[2J.", "label": "technical", "annotator": "bo\x1b[2J"},
    ]
    shown = cli("check", write_records("data.jsonl", data), "--encoder", "tfidf").out
    assert "141 documents, 141 with highlights, from 143 records" in shown
    assert "It [[charged]]" in shown
    assert "left out: no majority" in shown
    assert "d0-1 (technical), twin (technical)" in shown
    assert shown.split("disagrees")[1].splitlines()[2].startswith("d0-6 ")
    assert "\x1b" not in shown


def test_highlights_lost_in_merging_are_called_out(cli):
    data = [
        each | {"annotator": name, "rationales": [phrase]}
        for each in records(12)
        for name, phrase in [("a", "It"), ("b", each["rationales"][0])]
    ]
    assert "Merging left 12 documents without highlights" in train(cli, data).err
    assert "--merge union" in cli("init", "study", "--data", "data.jsonl", code=2).err
    cli("init", "study", "--data", "data.jsonl", "--merge", "union")
    assert "strategy: union" in Path("study/params.yaml").read_text()


def test_convert_keeps_a_highlights_own_label(cli):
    span = {"start": 0, "end": 2, "label": "Person"}
    cli(
        "convert",
        write_records("in.jsonl", [{"text": "Bo", "rationales": [span]}]),
        "-o",
        "o.jsonl",
    )
    assert json.loads(Path("o.jsonl").read_text())["rationales"] == [span]


def test_check_reads_unlabelled_text(cli):
    assert "(no label)" in cli("check", write_records("data.jsonl", [{"text": "Hi."}])).out


def test_convert_goes_to_label_studio_and_back(cli, examples):
    cli("convert", examples / "tickets.csv", "-o", "direct.jsonl")
    cli("convert", examples / "tickets.csv", "-o", "tasks.json")
    cli("convert", "tasks.json", "-o", "back.jsonl")
    direct, back = (json_lines(Path(name).read_text()) for name in ("direct.jsonl", "back.jsonl"))
    for first, second in zip(direct, back, strict=True):
        assert all(first[key] == second[key] for key in ("id", "text", "label"))
        assert [s["start"] for s in first["rationales"]] == [
            s["start"] for s in second["rationales"]
        ]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "sklearn", "torch"}),
        (["predict", "model", "train.jsonl"], {"dvc", "mlflow", "prefect", "torch"}),
    ],
)
def test_commands_import_only_what_they_need(model, arguments, unwanted):
    log = run(sys.executable, "-X", "importtime", "-m", "marklearn", *arguments).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted
