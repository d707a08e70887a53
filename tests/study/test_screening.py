import csv
import json
from pathlib import Path

import pytest
from support import records, run, set_params, write_records

from marklearn import tracking
from marklearn.corpus import sources
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.study.screening.replay import Pile, Results
from marklearn.study.workspace.folder import Study
from marklearn.version import LIBRARY


def test_thinning_keeps_every_irrelevant_document_and_draws_by_seed():
    documents = [Document(n, f"Text {n}", "yes" if n < 90 else "no") for n in range(280)]
    first, second = (Pile.draw(documents, ["yes"], 0.05, seed) for seed in (0, 1))
    assert (len(first.texts), first.truth.relevant.sum()) == (200, 10)
    assert first.truth.relevant[first.known].tolist() == [True, False]
    assert first.texts != second.texts


def test_review_card_gives_its_records(public_data, monkeypatch):
    monkeypatch.setenv("MARKLEARN_MIRROR", str(public_data("screening").parent))
    card, documents = sources.fetch(LIBRARY / "datasets" / "kitchenham.toml")
    assert (len(documents), sum(each.label == "included" for each in documents)) == (1704, 45)
    assert list(card.descriptions) == ["included"]


def test_results_of_version_1_open():
    results = Results.read(Path(__file__).parents[1] / "fixtures" / "screening-results-1")
    (outcome,) = results.by_method["words"]
    assert (outcome.loss, outcome.share_at_stop, outcome.share_read_for(0.95)) == (25, 0.75, 0.625)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"screening__find": {}}, "has no labels for"), ({"screening__seed": 1}, '"seeds"')],
)
def test_bad_setting_is_named(cli, change, message):
    cli("init", "study", "--preset", "screening")
    set_params("study", **change)
    with pytest.raises(InputError, match=message):
        Study.open("study")


@pytest.mark.slow
def test_study_runs_through_dvc_to_a_report_and_mlflow(cli):
    cli("init", "study", "--preset", "screening", "--encoder", "tfidf")
    write_records("study/own.jsonl", records(200))
    set_params(
        "study",
        fetch__datasets={"own": "own.jsonl"},
        screening__find={"own": ["billing"]},
        screening__thin={"own": 0.1},
        screening__seeds=[0, 1],
    )
    run("dvc", "repro", cwd="study")
    stale = json.loads(run("dvc", "status", "--json", cwd="study").stdout)
    assert set(stale) == {"fingerprint", "track"}

    report = Path("study/outputs/report")
    losses = json.loads(Path("study/metrics.json").read_text())["own"]
    assert set(losses) == {"words", "vectors", "highlights"}
    assert losses["highlights"]["loss"] < 10
    with (report / "tests.csv").open(encoding="utf-8-sig") as file:
        assert [row["Against"] for row in csv.DictReader(file)] == ["words", "vectors"]
    assert (report / "report.html").read_text().count("<polyline") == 3
    client = tracking.connect(Path("study"))
    runs = client.search_runs([client.get_experiment_by_name("marklearn-own").experiment_id])
    logged = {each.info.run_name: each.data.metrics["loss"] for each in runs}
    assert len(logged) == 9
    assert logged["words"] == pytest.approx(losses["words"]["loss"])
