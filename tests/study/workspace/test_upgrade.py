"""Study folders of each layout. The fixtures are never regenerated."""

import shutil

import pytest
from support import REPOSITORY, run, set_params

from marklearn.errors import InputError
from marklearn.study import pipeline
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.scaffold import template_files
from marklearn.study.workspace.upgrade import upgrade
from marklearn.version import LIBRARY

FIXTURES = REPOSITORY / "tests" / "fixtures"
TEMPLATES = template_files(is_screening=False)
STAGES = ["fetch", "merge", "split", "encode", "train"]


@pytest.fixture
def stored(tmp_path):
    def copy(layout):
        folder = shutil.copytree(FIXTURES / f"study-{layout}", tmp_path / "study")
        (folder / ".dvc").mkdir(exist_ok=True)
        run("git", "init", cwd=folder)
        if layout < 3:
            (folder / "marklearn").symlink_to(LIBRARY)
        return folder

    return copy


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    names = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: it.read_bytes() for name, it in names.items() if not name.startswith(".mark")}


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.parametrize(("layout", "given"), [(1, {}), (2, {"train__validation_ratio": 3})])
def test_older_folder_is_upgraded_once_and_keeps_its_settings_and_results(
    stored, capsys, layout, given
):
    set_params(folder := stored(layout), **given)
    shutil.copytree(FIXTURES / "results-1", folder / "outputs/train/sample")
    results = (folder / "outputs/train/sample/results.json").read_bytes()
    with pytest.raises(InputError, match="Run `marklearn study`"), pipeline.exclusive(folder):
        pass

    upgrade(folder)
    after = contents(folder)
    for name in TEMPLATES.keys() - {"params.yaml", "prefect.yaml"}:
        assert after[name] == TEMPLATES[name].read_bytes(), name
    assert not (folder / "stages").exists() and not (folder / "marklearn").exists()
    assert after["outputs/before-upgrade/train/sample/results.json"] == results
    assert b"/mlartifacts/\n" in after[".gitignore"] and "prefect.yaml" in after
    assert b"# Keep the words" in after["params.yaml"]
    settings = Study.open(folder).settings
    assert not settings.split.group_near_copies
    assert settings.train.validation_ratio == given.get("train__validation_ratio", 0)
    assert "edited" not in capsys.readouterr().err

    upgrade(folder)
    assert contents(folder) == after and capsys.readouterr().err == ""


def test_folder_of_layout_3_is_current(stored):
    before = contents(folder := stored(3))
    upgrade(folder)
    assert contents(folder) == before
    with pipeline.exclusive(folder):
        assert pipeline.stages(folder)[1:6] == [f"{stage}@sample" for stage in STAGES]


def test_lines_that_a_run_listed_and_windows_line_ends_are_no_edits(stored):
    graph = stored(2) / "dvc.yaml"
    script = b"        - stages/train.py\n"
    listed = script + b'        - "my_method.py"  # Listed by marklearn.\n'
    graph.write_bytes(graph.read_bytes().replace(script, listed).replace(b"\n", b"\r\n"))
    upgrade(graph.parent)
    assert graph.read_bytes() == TEMPLATES["dvc.yaml"].read_bytes()


def test_edited_files_that_still_run_are_left_alone(stored, capsys):
    folder, names = stored(2), ["flows/retrain.py", "prefect.yaml", "stages/curves.vl.json"]
    for name in names:
        append(folder / name, "\n")
    before = contents(folder)
    upgrade(folder)
    assert all(contents(folder)[name] == before[name] for name in names)
    assert "retrain.py: you have edited it" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("edited", "replaced"),
    [("dvc.yaml", "dvc.yaml"), ("stages/train.py", "dvc.yaml"), ("flows/study.py",) * 2],
)
def test_edited_file_that_cannot_run_stops_the_upgrade_until_it_is_carried_over(
    stored, cli, edited, replaced
):
    append((folder := stored(2)) / edited, "# Mine.\n")
    before, new = contents(folder), f"{replaced}.new"
    assert f"from {edited} to {new}" in cli("study", folder, code=2).err
    assert contents(folder) == before | {new: TEMPLATES[replaced].read_bytes()}

    append((folder / new).replace(folder / replaced), "# Mine.\n")
    upgrade(folder)
    assert Study.open(folder).settings.layout_version == 3
    assert all((folder / name).read_text().endswith("# Mine.\n") for name in (edited, replaced))


def test_overrides_of_a_killed_run_are_undone(stored):
    (state := (folder := stored(2)) / ".marklearn").mkdir()
    shutil.copy(folder / "params.yaml", state / "params.original.yaml")
    set_params(folder, train__seeds=[7])
    shutil.copy(folder / "params.yaml", state / "params.overridden.yaml")
    upgrade(folder)
    assert Study.open(folder).settings.train.seeds == [0, 1, 2, 3, 4]


@pytest.mark.slow
@pytest.mark.parametrize("layout", [1, 2, 3])
def test_folder_of_each_layout_runs(stored, layout):
    folder = stored(layout)
    set_params(folder, train__methods=["ra-lr", "lr"], report__baselines=[])
    set_params(folder, train__budgets=[4], train__seeds=[0, 1])
    if layout == 2:
        done = run("dvc", "repro", cwd=folder, check=False)
        assert "`marklearn study` upgrades it" in done.stderr and "Traceback" not in done.stderr
    assert run("marklearn", "study", folder).stdout.startswith("On sample, at 4 documents")
