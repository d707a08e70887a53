import re

import pytest
from support import REPOSITORY

from marklearn.errors import InputError
from marklearn.learners.settings import LearnerSettings
from marklearn.study.settings import read_settings

SHIPPED = (REPOSITORY / "params.yaml").read_text()


def changed(**values):
    text = SHIPPED
    for key, value in values.items():
        text = re.sub(f"(?m)^  {key}: .*", f"  {key}: {value}", text)
    return text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  seeds:", "  seds:", '"train.seds" is not a setting. Did you mean "seeds"?'),
        ("\nreport:", "\nreprot:", '"reprot" is not a setting. Did you mean "report"?'),
        ("strategy: intersection", "strategy: all", "merge.strategy cannot be 'all'"),
        ("budgets: [10,", "budgets: [-1,", "train.budgets cannot be -1"),
        ("budgets: [10,", "budgets: [10.5,", "train.budgets cannot be 10.5"),
        ("seeds: [0, 1,", "seeds: [1, 1,", "1 is listed twice"),
        ("seeds: [0, 1, 2, 3, 4]", "seeds: []", "train.seeds is empty"),
        ("seeds: [0, 1, 2, 3, 4]", "seeds: 5", "train.seeds cannot be 5"),
        ("0.25, 0.5]", "0.25, 0.75]", "train.lambdas cannot be 0.75"),
        ("l2: 0.5", "l2: .nan", "train.l2 cannot be nan"),
        ("auto-plain, lwr-rc,", "auto-plain, lwr_rc,", 'Did you mean "lwr-rc"?'),
        ("targets: [0.65,", "targets: [65,", "report.targets cannot be 65"),
        ("    sample:", "    a b:", "a dataset's name starts with a letter"),
        ("  seed: 0", "  seed: [0", "not valid YAML"),
        ("  alpha: 0.05", "  targets: [0.5]", "duplicate key"),
        ("test: 0.25", "test: 0.75", "nothing to train on"),
        ("finetune: none", "finetune: some", "none, all, or a number"),
        ("lazy_shares: []", "lazy_shares: [25]", "experiments.lazy_shares cannot be 25"),
        ("  selection:", "  selction:", 'Did you mean "selection"?'),
        ("layout_version: 3", "layout_version: 4", "Upgrade marklearn"),
        ("highlight_cost: 2", "highlight_cost: 0", "report.highlight_cost cannot be 0"),
    ],
)
def test_impossible_setting_is_named_with_its_line(tmp_path, old, new, message):
    assert old in SHIPPED
    (tmp_path / "params.yaml").write_text(SHIPPED.replace(old, new))
    with pytest.raises(InputError, match=r"params\.yaml, line \d+: ") as caught:
        read_settings(tmp_path / "params.yaml")
    assert message in str(caught.value)


def test_line_is_the_keys_own(tmp_path):
    (tmp_path / "params.yaml").write_text(SHIPPED.replace("l2: 0.5", "l2: -1"))
    with pytest.raises(InputError, match=f"line {SHIPPED.splitlines().index('  l2: 0.5') + 1}:"):
        read_settings(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "key: value"),
        (SHIPPED.replace(", labels-only]", "]"), "report.baselines lists labels-only"),
        (SHIPPED.replace("answer_budget: null", "answer_budget: 11"), "one of train.budgets"),
        (changed(finetune="all", encoder="tfidf"), "needs a transformer"),
        (changed(highlighted=[111]), "111 highlighted documents out of 110"),
        (changed(lazy_shares=[0.5], lazy_at=[20]), "lazy_at lists 20, and train.budgets"),
        (changed(highlighted=[5], methods="[labels-only]"), "a method that uses highlights"),
        (changed(highlighted=[5], methods="[ra-lr, labels-only]"), "needs the twin lr"),
        (changed(selection="[rb-wavg]"), "selection lists rb-wavg, and train.methods"),
        (changed(selection="[lwr-rc]", finetune="all"), "frozen sentence vectors"),
        (changed(selection="[auto]", finetune="auto"), "frozen sentence vectors"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "params.yaml")


def test_absent_key_has_the_value_of_the_template(tmp_path):
    (tmp_path / "params.yaml").write_text("""
        fetch: {datasets: {sample: marklearn/datasets/sample.toml}}
        merge: {}
        split: {}
        encode: {}
        train:
          methods: [auto, auto-plain, lwr-rc, lwr-rc-dvm, lwr-rc-rvm, labels-only]
          budgets: [10, 30, 50, 70, 90, 110]
          seeds: [0, 1, 2, 3, 4]
        report: {}
        layout_version: 3
    """)
    assert read_settings(tmp_path / "params.yaml") == read_settings(REPOSITORY / "params.yaml")


def test_study_and_train_command_share_their_defaults():
    assert read_settings(REPOSITORY / "params.yaml").train.for_learners() == LearnerSettings()
