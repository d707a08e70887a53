import json

import numpy as np
import pytest
from support import json_lines, records, write_records

from marklearn.model.evaluation import calibration


def scores(cli, some_records):
    return json.loads(
        cli("evaluate", "model", write_records("test.jsonl", some_records), "--json").out
    )


def test_figures_count_the_models_own_mistakes(cli, model):
    held_out = records(8, seed=1)
    held_out[0]["label"] = "Technical"
    found = scores(cli, held_out)
    assert (found["accuracy"], found["confusion_matrix"]) == (7 / 8, [[3, 0], [1, 4]])
    assert found["per_class"]["billing"] == pytest.approx(
        {"precision": 3 / 4, "recall": 1, "f1": 6 / 7, "documents": 3}
    )
    assert found["macro_f1"] == pytest.approx((6 / 7 + 8 / 9) / 2)
    assert found["seen_in_training"] == 0


def test_calibration_error_has_the_value_worked_out_on_paper():
    probabilities = np.array([[0.95, 0.05], [1.0, 0.0], [0.35, 0.65], [0.35, 0.65]])
    found = calibration(probabilities, np.array([0, 0, 1, 0]))
    assert found["expected_error"] == pytest.approx((0.025 + 0.15) / 2)
    assert [each["documents"] for each in found["bins"]] == [2, 2]


def test_evidence_figures_follow_from_what_predict_prints(cli, model):
    held_out = records(10, seed=1)
    found = scores(cli, held_out)["evidence"]
    rows = json_lines(cli("predict", model, "test.jsonl", "--explain").out)

    def mean_drop(rewrite):
        texts = [{"text": rewrite(row["text"], **row["evidence"][0])} for row in rows]
        again = json_lines(cli("predict", model, write_records("cut.jsonl", texts)).out)
        pairs = zip(rows, again, strict=True)
        return np.mean(
            [a["probabilities"][a["label"]] - b["probabilities"][a["label"]] for a, b in pairs]
        )

    assert [len(row["evidence"]) for row in rows] == [1] * 10
    assert found["auprc"] == 1
    without = mean_drop(lambda text, start, end, weight: text[:start] + text[end:])
    alone = mean_drop(lambda text, start, end, weight: text[start:end])
    assert (found["comprehensiveness"], found["sufficiency"]) == pytest.approx(
        (without, alone), abs=1e-5
    )
    assert without > 0.2


def test_evidence_in_the_wrong_place_scores_at_chance(cli, model):
    def elsewhere(text):
        return next(sentence for sentence in text.split(". ") if "It " not in sentence)

    misplaced = [each | {"rationales": [elsewhere(each["text"])]} for each in records(10, seed=1)]
    assert scores(cli, misplaced)["evidence"]["auprc"] == pytest.approx(1 / 5)


def test_scoring_on_training_documents_is_called_out(cli, model):
    assert "has learnt from 120 of these" in cli("evaluate", model, "train.jsonl").err


def test_unknown_label_is_named_with_its_line(cli, model):
    data = write_records("test.jsonl", [{"text": "Hi.", "label": "biling"}])
    assert 'line 1: the model has no class "biling". Did you mean "billing"?' in (
        cli("evaluate", model, data, code=2).err
    )
