import runpy
from statistics import mean

import pytest
from support import REPOSITORY

from marklearn.errors import MarklearnError
from marklearn.files import read_json, write_json

KEPT = REPOSITORY / "benchmarks" / "peers.json"


@pytest.fixture
def accuracies_in(public_data, monkeypatch, tmp_path):
    """Reads results as a copy of the benchmark beside them does."""
    public_data("imdb")
    monkeypatch.setenv("MARKLEARN_MIRROR", str(public_data("asrs").parent))

    def read(stored):
        write_json(tmp_path / KEPT.name, stored)
        script = tmp_path / "peers.py"
        script.write_bytes(KEPT.with_suffix(".py").read_bytes())
        return runpy.run_path(str(script))["kept_accuracies"]()

    return read


@pytest.mark.slow
def test_kept_results_are_of_the_documents_that_the_study_draws(accuracies_in):
    stored = read_json(KEPT)
    runs = [run for run in stored["runs"] if (run["dataset"], run["budget"]) == ("asrs", 30)]
    best = max(mean(run["accuracy"][head] for run in runs) for head in runs[0]["accuracy"])
    stored["runs"].pop(0)
    accuracies = accuracies_in(stored)
    assert mean(accuracies["asrs", 30]) == best
    assert ("asrs", 10) not in accuracies


@pytest.mark.parametrize("key", ["train_hash", "test_hash"])
def test_results_of_other_documents_are_refused(accuracies_in, key):
    stored = read_json(KEPT)
    stored["runs"][0][key] = "0" * 16
    with pytest.raises(MarklearnError, match="other documents from asrs with budget 10 and seed 0"):
        accuracies_in(stored)
