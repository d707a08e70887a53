"""What makes a stage or a cell stale, besides its settings and the stages before it."""

import shutil

import grimp
import pytest
from support import REPOSITORY, set_params

from marklearn.learners import METHODS
from marklearn.study import fingerprints
from marklearn.study.fingerprints import STAGE_CODE, code_files, method_code, method_digest
from marklearn.study.workspace.folder import Study
from marklearn.version import LIBRARY

STAGES = {"fetch", "merge", "split", "encode", "train", "report"}
WATCHED = {"lwr-rc", "ra-svm", "auto"}
# They only word what is shown.
MESSAGES = {LIBRARY / "errors.py", LIBRARY / "terminal.py"}


def changed_by_appending(path, read):
    before, original = read(), path.read_bytes()
    path.write_bytes(original + b"\n")
    after = read()
    path.write_bytes(original)
    return {name for name in before if before[name] != after[name]}


def by_stage(folder):
    fingerprints.write_fingerprints(Study.open(folder))
    return {it.stem: it.read_text() for it in folder.glob("outputs/fingerprint/**/*.json")}


def test_change_to_the_library_reaches_the_stages_and_methods_that_run_it(
    small, tmp_path, monkeypatch
):
    def read():
        return by_stage(small) | {name: method_digest(name) for name in WATCHED}

    installed = read()
    library = shutil.copytree(LIBRARY, tmp_path / "copy", ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copytree(REPOSITORY / "flows", library / "study/template/flows")
    monkeypatch.setattr(fingerprints, "LIBRARY", library)
    assert read() == installed
    for file, stale in {
        "corpus/words.py": STAGES | WATCHED,
        "corpus/readers/jsonl.py": STAGES,
        "encoders/terms.py": {"encode", "train", "report"} | WATCHED,
        "learners/baselines/ra_svm.py": {"train", "report", "ra-svm"},
        "pages/report.html": {"report"},
    }.items():
        assert changed_by_appending(library / file, read) == stale, file


def test_change_to_a_file_that_the_settings_name_reaches_the_stage_that_reads_it(small):
    (small / "words").mkdir()
    shutil.copy(REPOSITORY / "docs/examples/my_method.py", small)
    with (small / "my_method.py").open("a") as method:
        method.write("def later():\n    import helper\n")
    files = {
        "data/toy.jsonl": {"fetch"},
        "kept.csv": {"split"},
        "words/config.json": {"encode"},
        "my_method.py": {"train"},
        "helper.py": {"train"},
        "about.csv": {"train"},
        "toy.csv": {"train"},
        "unused.py": set(),
    }
    for file in files:
        (small / file).touch()
    set_params(small, split__only_in="kept.csv", encode__encoder="words")
    set_params(small, train__methods=["my_method:Plain", "{dataset}.csv"])
    set_params(small, train__description_files={"toy": "about.csv"})
    for file, stale in files.items():
        assert changed_by_appending(small / file, lambda: by_stage(small)) == stale, file


def test_new_method_encodes_again_only_if_it_is_the_first_to_read_vectors(small):
    def encode(*methods):
        set_params(small, train__methods=list(methods))
        return by_stage(small)["encode"]

    assert encode("lr") == encode("lr", "svm") != encode("labels-only")
    assert encode("labels-only") == encode("labels-only", "lwr-rc")


@pytest.fixture(scope="module")
def imported():
    """The files of some modules or packages, and of all that they import."""
    graph = grimp.build_graph("marklearn", exclude_type_checking_imports=True, cache_dir=None)

    def files(*names):
        modules = {f"marklearn.{name}" for name in names}
        modules |= {each for name in modules for each in graph.find_descendants(name)}
        modules |= {each for name in modules for each in graph.find_upstream_modules(name)}
        places = [LIBRARY.parent.joinpath(*module.split(".")) for module in modules]
        return {it / "__init__.py" if it.is_dir() else it.with_suffix(".py") for it in places}

    return files


@pytest.mark.parametrize(
    ("stage", "modules"),
    [
        ("fetch", ["corpus"]),
        ("encode", ["corpus", "encoders"]),
        ("train", ["learners", "study.protocol"]),
        ("screen", ["screening", "encoders"]),
    ],
)
def test_stage_declares_all_the_code_that_it_imports(imported, stage, modules):
    assert imported(*modules) - code_files(STAGE_CODE[stage]) <= MESSAGES


def test_method_declares_all_the_code_that_its_cells_import(imported):
    protocol = ["study.protocol.cells", "study.protocol.selection"]
    # A built-in method runs nothing of these.
    for_own = {LIBRARY / "study/method.py", LIBRARY / "study/own_methods.py"}
    for name, method in METHODS.items():
        needed = imported(*protocol, f"learners.{method.learner.partition(':')[0]}")
        assert needed - code_files(method_code(name)) <= MESSAGES | for_own, name
