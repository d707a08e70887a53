import io
import tarfile

import pytest

from marklearn.corpus.sources import fetch
from marklearn.corpus.sources.download import content_digest, unpack
from marklearn.errors import InputError

PATTERNS = ["good/*.txt", "bad/*.txt"]
FILES = {"good/a.txt": b"Fine.", "bad/b.txt": b"Awful."}


def packed(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, body in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(body, str):
                member.type, member.linkname, body = tarfile.SYMTYPE, body, b""
            member.size = len(body)
            tar.addfile(member, io.BytesIO(body))
    return buffer.getvalue()


@pytest.fixture
def card(tmp_path, file_server, monkeypatch):
    monkeypatch.setenv("MARKLEARN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "t.tar.gz").write_bytes(packed(FILES))
    path = tmp_path / "card.toml"
    path.write_text(
        f'title = "T"\n[[files]]\npath = "t.tar.gz"\nurl = "{file_server.url}/commit.tar.gz"\n'
        f'members = {PATTERNS}\nsha256 = "{content_digest(tmp_path / "t.tar.gz", PATTERNS)}"\n'
    )
    return path


def test_repositorys_archive_and_the_mirrors_meet_one_digest(card, file_server, monkeypatch):
    nested = {f"repo-commit/movies/{name}": body for name, body in reversed(FILES.items())}
    file_server.replies = [packed(nested | {"repo-commit/README.md": b"Hello."})]
    downloaded = fetch(card)[1]
    assert {each.label: each.text for each in downloaded} == {"good": "Fine.", "bad": "Awful."}
    assert fetch(card)[1] == downloaded
    monkeypatch.setenv("MARKLEARN_MIRROR", str(card.parent))
    assert fetch(card)[1] == downloaded
    assert file_server.requests == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (packed(FILES | {"good/a.txt": b"Changed."}), "wrong checksum"),
        (packed({"good/b.txt": b"Awful.", "bad/a.txt": b"Fine."}), "wrong checksum"),
        (packed(FILES)[:60], "damaged"),
        (b"<html>", "not a tar archive"),
    ],
    ids=["changed", "moved", "cut", "page"],
)
def test_other_content_is_refused_and_not_kept(card, file_server, reply, cause):
    file_server.replies = [reply]
    with pytest.raises(InputError, match=f"commit.tar.gz.*{cause}.*MARKLEARN_MIRROR"):
        fetch(card)
    assert not list((card.parent / "cache" / "downloads").iterdir())


def test_nothing_is_unpacked_outside_the_folder_or_through_a_link(tmp_path):
    archive = tmp_path / "t.tar.gz"
    archive.write_bytes(packed({"../out.txt": b"x", "in/a.txt": b"x", "in/link.txt": "a.txt"}))
    unpack(archive, ["*/*.txt"], tmp_path / "folder")
    assert list(tmp_path.rglob("*.txt")) == [tmp_path / "folder" / "in" / "a.txt"]
