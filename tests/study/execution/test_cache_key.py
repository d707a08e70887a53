import shutil

import pytest
from ruamel.yaml import YAML
from support import REPOSITORY

from marklearn.learners import METHODS
from marklearn.study.execution import cache_key
from marklearn.study.execution.cache_key import CacheKey, Inputs, training_code
from marklearn.study.settings import TrainSettings
from marklearn.version import LIBRARY

CHANGE = "\nCHANGED = 1\n"
WATCHED = ("lwr-rc", "ra-svm", "auto")


@pytest.mark.parametrize(
    ("file", "old", "new", "retrained"),
    [
        ("learners/baselines/ra_svm.py", "", CHANGE, {"ra-svm"}),
        # Imported inside a function.
        ("learners/lwr_rc/training.py", "", CHANGE, {"lwr-rc"}),
        ("learners/base.py", "", CHANGE, set(WATCHED)),
        ("corpus/record.py", "", CHANGE, set(WATCHED)),
        ("learners/__init__.py", "", CHANGE, set(WATCHED)),
        ("learners/__init__.py", "METHODS = {", 'METHODS = {"new": Method("New", "a:B"),', set()),
        ("learners/settings.py", "    l2:", "    new: int = 1\n    l2:", set()),
        ("learners/base.py", "", "# A comment.\n", set()),
        ("errors.py", "", CHANGE, set()),
        ("study/report/tables.py", "", CHANGE, set()),
    ],
)
def test_a_change_retrains_only_the_methods_that_run_it(tmp_path, file, old, new, retrained):
    library = shutil.copytree(
        LIBRARY, tmp_path / "copy", ignore=shutil.ignore_patterns("*.pyc", "*.jsonl")
    )

    def digests():
        return {
            name: training_code(name, ["marklearn.study.protocol.cells"], library)
            for name in WATCHED
        }

    before, source = digests(), (library / file).read_text()
    assert old in source
    (library / file).write_text(source.replace(old, new) if old else source + new)
    assert {name for name, code in digests().items() if code != before[name]} == retrained


def test_dvc_watches_all_the_code_that_a_cell_depends_on(monkeypatch):
    found, find = set(), cache_key._path
    monkeypatch.setattr(cache_key, "_path", lambda *given: found.add(find(*given)) or find(*given))
    train = TrainSettings(methods=list(METHODS), budgets=[10], seeds=[0])
    for name in METHODS:
        CacheKey.of(name, "selection", train, Inputs("data", "vectors", {}, 20))
    watched = YAML().load(REPOSITORY / "dvc.yaml")["stages"]["train"]["do"]["deps"]
    files = {path.relative_to(LIBRARY.parent) for path in found if path}
    assert len(files) > 20
    assert [file for file in files if not any(map(file.is_relative_to, watched))] == []


def keys(vectors="a", **changes):
    train = TrainSettings(methods=list(METHODS), budgets=[10], seeds=[0], **changes)
    inputs = Inputs("data", vectors, {"name": "some"}, 20)
    return {name: CacheKey.of(name, "curves", train, inputs).key for name in WATCHED}


@pytest.mark.parametrize(
    ("before", "after", "retrained"),
    [
        ({}, {"lambdas": [0.5]}, {"lwr-rc"}),
        ({}, {"epochs": 2}, set()),
        ({}, {"finetune": 1}, {"lwr-rc"}),
        ({"finetune": 1}, {"finetune": 1, "epochs": 2}, {"lwr-rc"}),
        ({}, {"vectors": "b"}, {"lwr-rc", "auto"}),
        ({"finetune": 1}, {"finetune": 1, "vectors": "b"}, {"auto"}),
    ],
)
def test_a_setting_retrains_only_the_methods_that_read_it(before, after, retrained):
    old, new = keys(**before), keys(**after)
    assert {name for name in WATCHED if old[name] != new[name]} == retrained
