from pathlib import Path

import pytest
from support import write_records


def checked(cli, content, *flags):
    Path("a.csv").write_text(content, encoding="utf-8")
    return cli("check", "a.csv", "--quick", *flags)


def test_unused_columns_are_named_with_the_flag_that_would_use_them(cli):
    rows = "text,verdict,my evidence,title,zip\nI paid twice,a,twice,Bill,\nIt froze,b,froze,App,\n"
    shown = checked(cli, rows).out
    for flag in ("label-column verdict", "rationales-column 'my evidence'", "text-column title"):
        assert f"--{flag}" in shown
    assert '"zip"' in shown


def test_joined_columns_and_mail_headers_are_not_called_unused(cli, examples):
    assert "ot used" not in cli("check", examples / "mail", "--quick").out
    assert "ot used" not in checked(cli, "title,abstract\nA,b\n,c\n").out
    flags = ["--text-column", "a", "--text-column", "b"]
    assert "ot used" not in checked(cli, "a,b\nx,y\n", *flags).out


def test_unread_files_and_left_out_records_are_named(cli, examples):
    Path("d").mkdir()
    for name in ("search.ris", "pubmed.nbib"):
        Path("d", name).write_bytes((examples / name).read_bytes())
    Path("d/photo.png").touch()
    shown = cli("check", "d", "--quick").out
    assert "1 unreadable, 2 duplicate." in shown and "d/photo.png" in shown


def test_labels_on_highlights_suggest_their_flag(cli):
    records = [{"text": it, "rationales": [{"text": it, "label": it}]} for it in "ab"]
    assert "--highlight-labels" in cli("check", write_records("a.jsonl", records), "--quick").out


@pytest.mark.parametrize(
    ("text", "is_noted"),
    [
        ("我的信用卡被重复扣款了。", True),
        ("Die Rechnung vom März wurde leider zweimal von meinem Konto abgebucht.", True),
        ("The invoice for March was sadly taken twice from my own account.", False),
        ("App froze", False),
    ],
)
def test_other_languages_get_a_note(cli, text, is_noted):
    assert ("--language" in checked(cli, "text\n" + f"{text}\n" * 200).err) == is_noted


def test_agreement_counts_only_documents_that_both_labelled(cli):
    rows = "text,annotator,label\nx,a,\nx,b,\ny,a,p\ny,b,\n"
    assert "%" not in checked(cli, rows).out
    assert "100.0%" in checked(cli, rows + "z,a,p\nz,b,p\n").out


def test_doccanos_hash_parts_labels_but_not_c_sharp(cli):
    shown = checked(cli, "text,label\nw,C#\nx,Go\ny,C##Go\nz,Go#C#\n").out
    assert "2 with two labels" in shown and "C##" not in shown


def test_convert_writes_nothing_that_check_would_refuse(cli):
    Path("a.csv").write_text("id,text\n1,x\n1,y\n")
    assert "another text" in cli("convert", "a.csv", "-o", "b.jsonl", code=2).err
    cli("convert", "a.csv", "-o", "b.jsonl", "--id-column", "none")
    assert "2 documents" in cli("check", "b.jsonl", "--quick").out


def test_colours_and_comments_are_listed_with_their_classes(cli):
    page = "<mark title='Ask Jo'>Hire none</mark> <span style='background:#0f0'>Give back</span>"
    Path("a.html").write_text(page)
    Path("classes.csv").write_text("code,colour\nreturn,green\n")
    rows = [line.split() for line in cli("check", "a.html", "--quick").out.splitlines()]
    assert ["green", "#00ff00", "1", "none"] in rows and ["Ask", "Jo", "1"] in [
        it[:3] for it in rows
    ]
    shown = cli("check", "a.html", "--quick", "--descriptions", "classes.csv").out
    assert ["green", "#00ff00", "1", "return"] in map(str.split, shown.splitlines())


def test_html_in_cells_is_pointed_out(cli):
    Path("a.csv").write_text("text\nIt won&#39;t start.\nIf a<b and c>d.\n")
    assert "words in 1 text (a.csv, row 2). --html" in cli("check", "a.csv", "--quick").out
