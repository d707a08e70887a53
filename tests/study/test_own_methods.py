import json
import shutil

import pytest
from support import REPOSITORY, document, records, run, set_params

from marklearn.errors import InputError
from marklearn.study import steps
from marklearn.study.execution.grid import Grid
from marklearn.study.execution.runner import Runner
from marklearn.study.results import Results
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.scaffold import create_study

EXAMPLE = ["my_method:Centroids", "my_method:Plain"]
SPY = """
import json, pathlib
from marklearn.study.method import Method

def seen(examples):
    return [any(e.label is not None for e in examples), any(e.rationales for e in examples)]

class Spy(Method):
    def fit(self, train, validation):
        self.seen = [self.classes, self.descriptions, seen(train)]

    def predict_proba(self, examples):
        file = pathlib.Path(__file__).with_name(f"{type(self).__name__}.json")
        file.write_text(json.dumps([*self.seen, seen(examples)]))
        return [[1, 0]] * len(examples)

class Twin(Spy):
    twin = None
"""


@pytest.fixture
def own(small):
    shutil.copy(REPOSITORY / "docs/examples/my_method.py", small)
    set_params(small, train__methods=[*EXAMPLE, "lr"])
    return small


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def stale_methods(folder):
    return {cell.method for cell in Grid(Study.open(folder), "toy").missing()}


def test_example_learns_and_is_compared_with_its_twin(own, run_steps, table):
    study = run_steps(own)
    gain = table(study, "gains.csv")[0]
    assert [gain["method"], gain["baseline"]] == EXAMPLE and float(gain["absolute"]) > 0
    assert "Rationale centroids reached" in study.summary()


def test_edit_to_a_method_or_its_helper_retrains_its_cells_alone(own, run_steps):
    (own / "parts").mkdir()
    (own / "parts/weights.py").write_text("EXTRA = 4\n")
    edit(own / "my_method.py", "4 * e", "EXTRA * e")
    edit(own / "my_method.py", "as np\n", "as np\nfrom parts.weights import EXTRA\n")
    before = Results.read(run_steps(own).output("train", "toy")).cells

    (own / "notes.py").write_text("UNUSED = 1\n")
    assert stale_methods(own) == set()
    edit(own / "parts/weights.py", "4", "0")
    assert stale_methods(own) == set(EXAMPLE)
    after = Results.read(run_steps(own).output("train", "toy")).cells
    ours, plain, _ = ([cell.predictions for cell in after[i::3]] for i in range(3))
    assert ours == plain != [cell.predictions for cell in before[::3]]


def test_method_gets_descriptions_and_never_the_answers(tmp_path, run_steps):
    (tmp_path / "about.csv").write_text("label,description\nBilling,Money matters.\n")
    folder, toy = tmp_path / "study", ("toy", [document(**each) for each in records(40)])
    create_study(folder, encoder="tfidf", own=toy, descriptions=tmp_path / "about.csv")
    (folder / "spy.py").write_text(SPY)
    set_params(folder, train__methods=["spy:Spy", "spy:Twin", "lr"], report__baselines=[])
    set_params(folder, train__budgets=[4], train__seeds=[0])
    run_steps(folder)
    for name, has_rationales in (("Spy", True), ("Twin", False)):
        assert json.loads((folder / f"{name}.json").read_text()) == [
            ["billing", "technical"],
            ["Money matters.", ""],
            [True, has_rationales],
            [False, False],
        ]

    described = folder / "data/toy.descriptions.json"
    edit(described, "Money", "Invoice")
    assert stale_methods(folder) == {"spy:Spy", "spy:Twin"}
    edit(described, "Billing", "biling")
    with pytest.raises(InputError, match=r'no class "biling"\. Did you mean "billing"'):
        stale_methods(folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy as np", "import numpy as", r"my_method.py, line 3: invalid syntax"),
        ("import numpy as np", "import nompy", r"my_method.py, line 3: ModuleNotFoundError"),
        ("class Plain", "class Other", r"has no attribute 'Plain'"),
        ("Centroids(Method)", "Centroids", "must be a subclass of"),
        ("Plain centroids", "LR", 'two methods have the title "LR"'),
        (':Plain"', ':Plane"', "my_method:Plane, and train.methods does not list it"),
        ("example.label", "example.lable", r"my_method.py, line 17: AttributeError"),
        ("def fit", "def learn", "abstract method"),
        (".T, axis=1)", ".T, axis=1)[:, 0]", r"must return \(20, 2\) finite .* gave \(20,\)"),
    ],
)
def test_mistake_in_a_method_is_one_message(own, run_steps, old, new, message):
    edit(own / "my_method.py", old, new)
    with pytest.raises(InputError, match=message):
        run_steps(own)


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent:A", "needs the file"), ("../a:B", "is no method"), ("random:A", "Rename yours")],
)
def test_name_that_leads_to_no_file_of_its_own_is_refused(small, name, message):
    (small / "random.py").touch()
    set_params(small, train__methods=[name])
    with pytest.raises(InputError, match=rf"params.yaml, line \d+: .*{message}"):
        Study.open(small)


@pytest.mark.slow
def test_dvc_notices_an_edit_and_no_tracked_file_is_rewritten(own, record):
    set_params(own, train__methods=["lr"])
    record(own)
    set_params(own, train__methods=[*EXAMPLE, "lr"])
    assert "training 8 cells, reusing 4" in run("dvc", "repro", "train", cwd=own).stderr
    edit(own / "my_method.py", "4 * e", "2 * e")
    assert "training 8 cells, reusing 4" in run("dvc", "repro", "train", cwd=own).stderr
    assert run("git", "diff", "--name-only", cwd=own).stdout == "params.yaml\n"


@pytest.mark.slow
def test_workers_run_the_source_that_they_are_sent(own, run_steps, tmp_path, monkeypatch):
    from dask_support import scheduler

    study = run_steps(own)
    monkeypatch.delattr(Runner, "run")
    with scheduler(tmp_path) as running:
        for old, new in (("4 * e", "2 * e"), ("2 * e", "0 * e")):
            edit(own / "my_method.py", old, new)
            steps.train(study := Study.open(own), "toy", running.address)
    cells = Results.read(study.output("train", "toy")).cells
    assert [each.predictions for each in cells[::3]] == [each.predictions for each in cells[1::3]]
