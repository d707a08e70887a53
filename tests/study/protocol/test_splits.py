from collections import Counter

import numpy as np
import pytest
from support import document, records, set_params

from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.study.protocol.budgets import members
from marklearn.study.protocol.splits import hold_out
from marklearn.study.results import Results
from marklearn.study.settings import SplitSettings
from marklearn.study.workspace.folder import Study


@pytest.mark.parametrize(("validation", "sizes"), [(0.25, [30, 10, 10]), (0, [40, 0, 10])])
def test_folds_test_each_document_once_whatever_its_own_split(validation, sizes):
    given = [document(**each | {"split": "test"}) for each in records(50)]
    settings = SplitSettings(cross_validate=["toy"], validation=validation)
    documents, _ = hold_out(given, settings, "toy")
    folds = [[members(documents, s, k) for s in ("train", "validation", "test")] for k in range(5)]
    assert [[*map(len, fold)] for fold in folds] == [sizes] * 5
    assert sorted(index for *_, test in folds for index in test) == list(range(50))
    assert {*Counter(documents[i].label for i in folds[2][2]).values()} == {5}
    assert members(documents, "test", 7) == folds[2][2]


def test_cross_validated_study_predicts_every_document_once(small, run_steps, table):
    set_params(small, split__cross_validate=["toy"], split__folds=4, split__validation=0)
    set_params(small, train__seeds=[0, 1, 2, 3], train__budgets=[10])
    study = run_steps(small)
    rows = table(study, "predictions/toy.csv")
    assert len(rows) == 80
    for cell in Results.read(study.output("train", "toy")).cells:
        column = f"{cell.method} budget 10 seed {cell.seed}"
        hits = [row[column] == row["label"] for row in rows if row[column]]
        assert (len(hits), sum(hits) / 20, cell.validation_accuracy) == (20, cell.accuracy, None)
    assert "dealt into 4 folds" in " ".join(study.summary().split())


def test_misspelt_dataset_is_not_passed_over(small):
    set_params(small, split__cross_validate=["toys"])
    with pytest.raises(InputError, match=r'cross_validate names "toys".*Did you mean "toy"'):
        Study.open(small)


@pytest.mark.parametrize("cross_validate", [[], ["toy"]])
def test_near_copies_and_a_contracts_passages_stay_on_one_side(cross_validate):
    words = np.random.default_rng(0).integers(10**6, size=(60, 30))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    given = [
        Document(f"{i}{end}", text + end, "ab"[i % 2], extra={"contract": i // 3})
        for i, text in enumerate(texts)
        for end in ("", " Sent from my phone")
    ]

    def sides(size, **settings):
        """The most splits that a run of `size` documents lies in."""
        settings = SplitSettings(cross_validate=cross_validate, **settings)
        documents, leaks = hold_out(given, settings, "toy")
        assert not leaks
        return max(len({d.split for d in documents[i : i + size]}) for i in range(0, 120, size))

    assert (sides(2, group_near_copies=False), sides(2)) == (2, 1)
    assert sides(6) > sides(6, groups={"toy": "contract"}) == 1
    with pytest.raises(InputError, match='Did you mean "contract"'):
        sides(6, groups={"toy": "contracts"})


@pytest.mark.parametrize("cross_validate", [[], ["toy"]])
def test_clause_that_all_contracts_have_is_left_out_and_does_not_join_them(cross_validate):
    given = [
        Document(i, f"Clause {i}" if i % 5 else "Standard", "ab"[i % 2], extra={"of": i // 5})
        for i in range(100)
    ]
    settings = SplitSettings(cross_validate=cross_validate, groups={"toy": "of"})
    documents, _ = hold_out(given, settings, "toy")
    pool, test = ([documents[i] for i in members(documents, s, 1)] for s in ("train", "test"))
    assert 40 <= len(pool) <= 48 and 20 <= len(test) <= 30
    assert not {each.text for each in pool} & {each.text for each in test}
