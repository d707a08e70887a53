from dataclasses import replace

import pytest
from support import document, multi_label_records, records

from marklearn.encoders.terms import TermEncoder
from marklearn.jobs.base import Report
from marklearn.jobs.retraining import changed_classes, judge, train_test_split
from marklearn.learners.settings import TrainConfig
from marklearn.model.evaluation import predict_checked, score_predictions
from marklearn.model.training import drop_test_and_leaks, train


def documents(some):
    return [document(**each) for each in some]


def trained(some):
    return train(drop_test_and_leaks(some, "test"), TrainConfig(), TermEncoder())


def ids(some):
    return {each.id for each in some}


@pytest.fixture(scope="module")
def model():
    return trained(documents(records(20)))


def test_no_document_changes_sides_as_the_data_grows():
    everything = documents(records(500))
    last = train_test_split(everything, [], None)
    assert 70 < len(last.held_out) < 130 and not ids(last.held_out) & ids(last.training)
    for size in (20, 21, 100):
        sides = train_test_split(everything[:size][::-1], [], None)
        assert ids(sides.held_out) == ids(last.held_out) & ids(everything[:size])


@pytest.mark.parametrize("change", [str.upper, "{}\n-- \nAnn".format])
def test_a_near_copy_is_on_the_same_side(change):
    some = documents(records(40))
    sides = train_test_split(
        [*some, *(replace(each, text=change(each.text)) for each in some)], [], None
    )
    assert sides.held_out and not ids(sides.held_out) & ids(sides.training)


def test_a_class_is_never_drawn_whole():
    some = documents(records(40))
    rare = replace(train_test_split(some, [], None).held_out[0], label="rare")
    sides = train_test_split([rare, *(each for each in some if each.id != rare.id)], [], None)
    assert rare in sides.training and rare not in sides.held_out


def test_what_the_champion_has_learnt_from_is_not_scored(model):
    known, new = documents(records(20)), documents(records(40, seed=1))
    assert ids(known) <= ids(train_test_split(known + new, [], model).training)
    tests = [replace(each, split="test") for each in known[:3] + new[:6]]
    sides = train_test_split([*known[3:], *tests], [], model)
    assert (ids(sides.held_out), ids(sides.training)) == (ids(new[:6]), ids(known[3:]))
    assert sides.remarks == [
        "Held out 9 documents: the test split.",
        "The champion has learnt from 3 of them, which are not scored.",
    ]


@pytest.mark.parametrize(("count", "wins"), [(0, False), (4, False), (5, True)])
def test_a_tie_wins_given_enough_documents(model, count, wins):
    held_out = documents(records(count, seed=1))
    assert judge(model, model, held_out).wins == wins
    assert judge(model, None, held_out).wins


def test_a_model_of_other_classes_does_not_replace_the_champion(model):
    other = replace(model, classes=["x", "y"])
    verdict = judge(model, other, documents(records(20, seed=1)))
    assert not verdict.wins and "no class in common" in verdict.reason
    assert not changed_classes(model, replace(model, classes=["Billing", "TECHNICAL"]))


@pytest.mark.slow
def test_the_scores_are_those_of_evaluate_for_one_label_and_for_several(model):
    several, held_out = (documents(multi_label_records(30, seed)) for seed in (0, 1))
    challenger = trained(several)
    verdict = judge(challenger, model, held_out)
    assert verdict.wins and 0 < verdict.metrics["champion_macro_f1"] < verdict.metrics["macro_f1"]
    single = [replace(each, label="billing") for each in documents(records(9, seed=1))]
    for each, tests in ((challenger, held_out), (model, single)):
        ours = judge(each, None, tests).metrics
        expected = score_predictions(predict_checked(each, tests, TermEncoder())[0], tests)
        for name in ("macro_f1", "micro_f1"):
            assert ours[name] == pytest.approx(expected[name])


def test_a_label_cannot_leave_the_artifacts_code_block():
    report = Report(["a\n\n# ![x](http://localhost/x) ```" + " <b>" * 60], ["b\r<script>"])
    assert all(line.startswith("    ") for line in report.markdown.splitlines() if line)
    assert "<script>" in report.markdown
