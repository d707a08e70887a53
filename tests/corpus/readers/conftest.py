import json
import zipfile
from pathlib import Path

import pytest

from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.errors import InputError


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write bytes, text, a list as JSON Lines or a dict as a zip, in the working folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for part, data in content.items():
                    archive.writestr(part, data)
            return path
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    return lambda *paths, **options: list(read_documents(paths, ReadOptions(**options)))


@pytest.fixture
def seen(read):
    """Each document as its text, its label and its highlighted words."""
    return lambda *paths, **options: [
        (it.text, it.label, [it.text[span.start : span.end] for span in it.rationales])
        for it in read(*paths, **options)
    ]


@pytest.fixture
def refusal(read):
    def refusal(*paths, **options):
        with pytest.raises(InputError) as caught:
            read(*paths, **options)
        return str(caught.value)

    return refusal
