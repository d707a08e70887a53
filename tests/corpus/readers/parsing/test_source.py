import gzip
import random

import pytest


def test_western_excel_file_is_read_with_a_note(write, read, capsys):
    text = "Créée à Köln – “très” cher, 5 €"
    assert read(write("a.csv", f"text\n{text}\n".encode("cp1252")))[0].text == text
    assert capsys.readouterr().err.count("Windows-1252") == 1


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Двойной платёж", "cp1251"),
        ("二重に請求されました", "shift_jis"),
        ("重复收费", "gbk"),
    ],
)
def test_other_encodings_are_not_guessed(text, encoding, write, refusal, read):
    path = write("a.csv", f"text\n{text}\n".encode(encoding))
    assert refusal(path).startswith("a.csv, line 2:") and "--encoding" in refusal(path)
    assert read(path, encoding=encoding)[0].text == text


@pytest.mark.parametrize("text", ["é", "5 € ½ ©®™ §§§", "¿Qué? ¡Sí!", "it’s “ok”…"])
def test_short_western_file_is_not_taken_for_utf16(text, write, read):
    assert read(write("a.csv", f"text\n{text}\n".encode("cp1252")))[0].text == text


def test_first_accent_may_come_late_in_a_western_file(write, read):
    path = write("a.csv", b"text\n" + b"plain words\n" * 7000 + b"caf\xe9\n")
    assert read(path)[-1].text == "café"


def test_text_that_passes_for_western_gets_a_note_that_names_the_flag(write, read, capsys):
    read(write("a.csv", "text\nZapłaciłem dwa razy\n".encode("cp1250")))
    assert "--encoding" in capsys.readouterr().err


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
