import pytest
from support import set_params

from marklearn.errors import InputError
from marklearn.study import pipeline
from marklearn.study.workspace.folder import Study

OVERRIDES = {"train.seeds": [7], "train": {"l2": 2}}


def settings_of(folder):
    train = Study.open(folder).settings.train
    return train.seeds, train.l2, train.budgets


def test_overrides_hold_for_the_run_and_the_file_comes_back_even_from_a_failure(folder):
    params = folder / "params.yaml"
    params.write_bytes(mine := b"\xef\xbb\xbf" + params.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(ZeroDivisionError), pipeline.overridden(folder, OVERRIDES):
        assert settings_of(folder) == ([7], 2, [4, 10, 20])
        raise ZeroDivisionError
    assert params.read_bytes() == mine


def test_edits_made_during_the_run_are_kept(folder):
    with pipeline.overridden(folder, OVERRIDES):
        set_params(folder, train__budgets=[4], train__l2=3)
    assert settings_of(folder) == ([0, 1, 2], 3, [4])
    text = (folder / "params.yaml").read_text()
    assert text.startswith("# The study's settings") and "# Keep the words" in text


def test_key_that_only_the_run_added_goes_again(folder):
    params = folder / "params.yaml"
    params.write_text(params.read_text().replace("  l2: 0.5\n", ""))
    with pipeline.overridden(folder, OVERRIDES):
        set_params(folder, train__budgets=[4])
    assert "l2:" not in params.read_text()


def test_next_run_undoes_the_overrides_of_a_killed_one(folder):
    mine = (folder / "params.yaml").read_bytes()
    never_left = pipeline.overridden(folder, OVERRIDES)
    never_left.__enter__()
    assert (folder / "params.yaml").read_bytes() != mine
    with pipeline.exclusive(folder):
        assert (folder / "params.yaml").read_bytes() == mine


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seeds": [1]}, '"seeds" is not a setting. Name a group and a key'),
        ({"trian.seeds": [1]}, '"trian" is not a setting. Did you mean "train"'),
        ({"train.seeds": "all"}, "train.seeds cannot be 'all'"),
        ({"fetch.datasets.toy": "a.csv"}, '"fetch.datasets.toy" is not a setting'),
    ],
)
def test_bad_override_is_refused_and_the_file_untouched(folder, overrides, message):
    mine = (folder / "params.yaml").read_bytes()
    with pytest.raises(InputError, match=f"^overrides: {message}"):
        pipeline.overridden(folder, overrides).__enter__()
    assert (folder / "params.yaml").read_bytes() == mine
