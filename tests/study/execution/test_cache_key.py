import pytest

from marklearn.learners import METHODS
from marklearn.study.execution.cache_key import CacheKey, Inputs
from marklearn.study.settings import TrainSettings

WATCHED = ("lwr-rc", "ra-svm", "auto")


def keys(vectors="a", **changes):
    train = TrainSettings(methods=list(METHODS), budgets=[10], seeds=[0], **changes)
    inputs = Inputs("data", vectors, {"name": "some"}, 20)
    return {name: CacheKey.of(name, train, inputs).key for name in WATCHED}


@pytest.mark.parametrize(
    ("before", "after", "retrained"),
    [
        ({}, {"lambdas": [0.5]}, {"lwr-rc"}),
        ({}, {"epochs": 2}, set()),
        ({}, {"finetune": 1}, {"lwr-rc"}),
        ({"finetune": 1}, {"finetune": 1, "epochs": 2}, {"lwr-rc"}),
        ({}, {"finetune": "auto"}, {"auto"}),
        ({}, {"vectors": "b"}, {"lwr-rc", "auto"}),
        ({"finetune": 1}, {"finetune": 1, "vectors": "b"}, {"auto"}),
    ],
)
def test_a_setting_retrains_only_the_methods_that_read_it(before, after, retrained):
    old, new = keys(**before), keys(**after)
    assert {name for name in WATCHED if old[name] != new[name]} == retrained
