from support import REPOSITORY

from marklearn.study.protocol import predictions
from marklearn.study.results import Results


def test_results_of_version_2_open_with_predictions_that_give_their_scores(tmp_path):
    results = Results.read(REPOSITORY / "tests/fixtures/results-2")
    tested = predictions.Tested(**results.tested)
    assert (tested.classes, tested.fold_count, len(results.cells)) == (
        ["billing", "technical"],
        3,
        4,
    )
    for cell in results.cells:
        truth = [tested.labels.split()[row] for row in tested.rows(cell.seed)]
        hits = [*map(str.__eq__, truth, cell.predictions.split())]
        assert sum(hits) / len(truth) == cell.accuracy
    results.write(tmp_path)
    assert Results.read(tmp_path) == results


def test_results_of_version_3_call_micro_f1_by_its_name(tmp_path):
    stored = REPOSITORY / "tests/fixtures/results-3"
    results = Results.read(stored)
    assert results.multi_label and 0 < results.cells[0].accuracy <= 1
    results.write(tmp_path)
    assert Results.read(tmp_path) == results
    assert "accuracy" not in (tmp_path / "results.json").read_text()
