import gzip
import random

import pytest


@pytest.mark.parametrize(
    ("text", "encoding", "word"),
    [
        ("Créée à Köln – “très” cher, 5 €", "cp1252", "Créée"),
        ("Zapłaciłem dwa razy, proszę o zwrot", "cp1250", "Zapłaciłem"),
        ("I’ve been billed twice for the café", "mac-roman", "I’ve"),
        ("Billed twice. Regards, Иван Петров", "cp1251", "Иван"),
        ("二重に請求されました", "shift_jis", "二重に請求されました"),
    ],
)
def test_legacy_encoding_is_found_and_a_word_is_quoted(text, encoding, word, write, read, capsys):
    assert read(write("a.csv", f'text\n"{text}"\n'.encode(encoding)))[0].text == text
    [said] = capsys.readouterr().err.splitlines()
    assert f'"{word}"' in said and "--encoding" in said


def test_named_encoding_is_simply_used(write, read, capsys):
    assert read(write("a.csv", b"text\n\xbd \xa7\n"), encoding="cp1252")[0].text == "½ §"
    assert not capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_first_accent_may_come_late(encoding, write, read):
    text = "text\n" + "some plain words that fill the file up\n" * 7000 + "I’ve left the café\n"
    assert read(write("a.csv", text.encode(encoding)))[-1].text == "I’ve left the café"


def test_stray_byte_in_utf8_is_named_with_its_line(write, refusal):
    path = write("a.csv", ("text\n" + "café\n" * 30_000).encode() + b"caf\xe9\n")
    assert refusal(path).startswith("a.csv, line 30002:")


@pytest.mark.parametrize("encoding", ["utf-9", "base64"])
def test_unknown_encoding_is_refused(encoding, write, refusal):
    assert "--encoding" in refusal(write("a.csv", "text\nhi\n"), encoding=encoding)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (random.Random(0).randbytes(2000), "not a text file"),
        (bytes(2000), "not a text file"),
        (b"%PDF-1.7\n", "the PDF is damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as .xlsx"),
        (gzip.compress(b"text\nhi\n"), "Unpack it"),
        ({"admin.jsonl": "{}"}, "Unpack it"),
    ],
    ids=["noise", "zeros", "pdf", "xls", "gzip", "zip"],
)
def test_file_of_another_kind_is_named(content, cause, write, refusal):
    assert cause in refusal(write("a.csv", content))
