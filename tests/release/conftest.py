import shutil

import pytest
from support import REPOSITORY, run


@pytest.fixture
def released(tmp_path):
    """The folder that `marklearn init --encoder tfidf` wrote in release 0.1.0."""
    folder = shutil.copytree(REPOSITORY / "tests" / "fixtures" / "study-2", tmp_path / "study")
    (folder / "marklearn").symlink_to(REPOSITORY / "marklearn")
    run("git", "init", cwd=folder)
    return folder
