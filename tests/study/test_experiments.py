import json

import numpy as np
import pytest
from scipy import stats
from support import encoded, records, set_params

from marklearn import tracking
from marklearn.learners.base import Task
from marklearn.learners.settings import LearnerSettings
from marklearn.study import steps
from marklearn.study.execution import runner
from marklearn.study.protocol import selection
from marklearn.study.protocol.cells import Fitted, Splits
from marklearn.study.protocol.rationale_sampling import training_set
from marklearn.study.results import Cell, Results
from marklearn.study.workspace.folder import Study

CLASSES = ["billing", "technical"]
POOL = encoded([each | {"rationales": [*each["rationales"], "It"]} for each in records(40)])


def marks(corpus):
    return {(each.id, span) for each in corpus.documents for span in each.rationales}


def results_of(study):
    return Results.read(study.output("train", "toy"))


@pytest.fixture
def calls(monkeypatch):
    """Every fit of a cell, and every step of selection."""
    made = []

    def counting(function):
        return lambda *arguments: made.append(function.__name__) or function(*arguments)

    for name in ("run_cell", "next_document"):
        monkeypatch.setattr(runner, name, counting(getattr(runner, name)))
    return made


def test_lazy_annotator_marks_as_many_as_the_thorough_one_in_more_documents():
    def train(**variant):
        return training_set(Cell("lwr-rc", 20, 0, **variant), POOL)

    lazy, thorough = train(lazy_share=0.25), train(highlighted=5)
    assert len(marks(lazy)) == len(marks(thorough)) == 10
    assert len(dict(marks(lazy))) > len(dict(marks(thorough))) == 5
    assert [each.id for each in lazy.documents] == [each.id for each in train().documents]
    assert marks(lazy) < marks(train(lazy_share=0.5)) < marks(train())
    assert marks(thorough) < marks(train(highlighted=10))


def test_selection_has_a_model_once_two_classes_are_labelled_and_sees_no_other_split(monkeypatch):
    seen = []

    def first(candidates, labelled, probabilities, generator):
        seen.append((labelled.shape[0], None if probabilities is None else probabilities.shape))
        return np.arange(candidates.shape[0])

    monkeypatch.setattr(selection, "most_instructive", first)
    splits = Splits(CLASSES, POOL, validation=None, test=None)
    chosen = [
        selection.next_document(sequence, splits, "auto", 0, LearnerSettings())
        for sequence in ([], [0, 2], [0, 1])
    ]
    assert chosen == [0, 1, 2]
    # Every fourth is random, as on the page.
    assert selection.next_document([0, 1, 2], splits, "auto", 0, LearnerSettings()) > 2
    assert seen == [(0, None), (2, None), (2, (38, 2))]


def test_random_order_that_misses_a_class_predicts_among_the_others():
    classes = ["billing", "shipping", "technical"]
    corpus = encoded(records(30, classes))

    def predicted(rows):
        task = Task(classes, corpus.take(rows), corpus)
        return Fitted.of("lr", task).predict(corpus).tolist()

    assert set(predicted([2, 5])) == {2}
    assert set(predicted([row for row in range(30) if row % 3])) == {1, 2}


def test_thinning_trains_nothing_twice_and_has_its_own_tables_and_runs(
    folder, run_steps, calls, table
):
    set_params(folder, train__methods=["ra-lr", "lr"], report__baselines=[], train__budgets=[20])
    set_params(folder, experiments__highlighted=[0, 5, 20], experiments__lazy_shares=[0.25])
    study = run_steps(folder)
    results = results_of(study)
    assert len(calls) == 12
    assert {cell.variant for cell in results.experiments} == {"highlighted-5", "lazy-0.25"}

    def scores(method="ra-lr", variant=""):
        cells = [*results.cells, *results.experiments]
        return [cell.accuracy for cell in cells if (cell.method, cell.variant) == (method, variant)]

    expected = [scores("lr"), scores(variant="highlighted-5"), scores()]
    rows = table(study, "partial.csv")
    assert [float(row["accuracy"]) for row in rows] == pytest.approx(np.mean(expected, axis=1))
    assert [float(row["rationales"]) for row in rows] == [0, 5, 20]
    (lazy,) = table(study, "lazy.csv")
    assert float(lazy["lazy_accuracy"]) == pytest.approx(np.mean(scores(variant="lazy-0.25")))
    assert float(lazy["thorough_accuracy"]) == pytest.approx(np.mean(expected[1]))

    (folder / "outputs/fetch/toy/card.json").write_text(json.dumps({"title": "T", "caveat": "C."}))
    steps.track(study)
    client = tracking.connect(folder)
    for suffix, count, step in (("", 8, 20), (".partial", 4, 5), (".lazy", 4, 20)):
        experiment = client.get_experiment_by_name(f"marklearn-toy{suffix}")
        runs = client.search_runs([experiment.experiment_id])
        assert [run.data.tags["caveat"] for run in runs] == ["C."] * count
        assert client.get_metric_history(runs[0].info.run_id, "accuracy")[0].step == step


def test_selection_is_built_once_a_seed_and_goes_on_where_it_stopped(
    folder, run_steps, calls, table
):
    set_params(folder, train__methods=["auto"], report__baselines=[], train__seeds=[0, 1])
    set_params(folder, experiments__selection=["auto"], train__budgets=[4, 6])
    run_steps(folder)
    assert calls.count("next_document") == 12
    set_params(folder, train__budgets=[4, 6, 14])
    study = run_steps(folder)
    assert calls.count("next_document") == 28
    sequences = [json.loads(path.read_text())["result"] for path in folder.glob("**/*.sequence")]
    assert [len(set(each)) for each in sequences] == [14, 14]

    results = results_of(study)
    # Where a random draw is the protocol's own, its cell is not trained again.
    distinct = {(cell.seed, cell.documents_hash) for cell in [*results.cells, *results.experiments]}
    assert calls.count("run_cell") == len(distinct) < 18
    first = [
        [cell.accuracy for cell in results.experiments if (cell.order, cell.budget) == (order, 4)]
        for order in ("active", "random")
    ]
    row = table(study, "selection.csv")[0]
    shown = [float(row[name]) for name in ("active_accuracy", "random_accuracy")]
    assert shown == pytest.approx(np.mean(first, axis=1))
    assert study.summary().startswith("On toy, selecting its own, Auto needed")


def test_equal_time_sets_a_budget_beside_the_plain_labels_of_its_cost(report_of, table):
    study = report_of(0.7)
    rows = table(study, "equal_time.csv")
    assert [(row["budget"], float(row["plain_documents"])) for row in rows] == [
        ("4", 8),
        ("10", 20),
    ]
    plain = 0.5 + 0.1 * 4 / 6
    assert [float(row["baseline_accuracy"]) for row in rows] == pytest.approx([plain, 0.8])
    expected = stats.ttest_rel([0.69, 0.7, 0.71], [plain] * 3, alternative="greater").pvalue
    assert float(rows[0]["p"]) == pytest.approx(expected)
    said = " ".join(study.summary().split())
    assert "4 highlighted documents gave 70.0% and 8 plain ones 56.7%" in said
    assert "no comparison" in " ".join(report_of(0.7, report__highlight_cost=6).summary().split())


def test_auto_is_compared_with_itself_without_highlights_where_that_is_listed(
    small, run_steps, table
):
    set_params(small, train__methods=["auto", "auto-plain", "lr"], train__budgets=[4])
    set_params(small, experiments__highlighted=[2])
    study = run_steps(small)
    assert table(study, "worth_in_labels.csv")[0]["baseline"] == "auto-plain"
    ours, plain, _ = (float(row["accuracy"]) for row in table(study, "accuracy.csv"))
    assert ours > plain == float(table(study, "partial.csv")[0]["accuracy"])
    assert "another learner" not in " ".join(study.summary().split())

    set_params(small, train__methods=["auto", "lr"], experiments__highlighted=[])
    steps.report(study := Study.open(small))
    assert "add auto-plain to train.methods" in " ".join(study.summary().split())
