import csv

import pytest
import rispy

from marklearn.corpus import limits
from marklearn.corpus.account import Account
from marklearn.corpus.readers import ReadOptions, detect_format, read_documents
from marklearn.corpus.readers.citations import describe, ris_fields


def ris(*records):
    lines = (["TY  - JOUR", *(f"{k}  - {v}" for k, v in it.items()), "ER  - "] for it in records)
    return "\n".join("\n".join(each) + "\n" for each in lines)


def test_ris_record_is_its_title_and_abstract_and_keeps_every_field(examples, read):
    first, second, third = read(examples / "search.ris")
    assert first.text[first.title_end :] == (
        "\n\nWe randomised 400 patients to a reminder or to none. "
        "Fewer of the reminded patients missed their appointment."
    )
    tags = [tag for tag, _ in first.extra["ris"]]
    assert tags == ["TY", "ID", "TI", "AU", "AU", "PY", "T2", "DO", "AB", "KW", "KW"]
    assert (second.id, second.text[: second.title_end]) == ("s2", second.extra["title"])
    assert (second.extra["authors"], second.extra["year"]) == ("Moreau, Zoé", "2019")
    assert third.text == "Do phone calls beat letters as reminders?"


def test_medline_is_unwrapped_and_takes_the_tags_of_ris(examples, read, write):
    first, _ = read(write("a.ris", (examples / "pubmed.nbib").read_bytes()))
    assert first.id == "90000001" and first.extra["title"].endswith("a randomized trial.")
    fields = dict(first.extra["ris"])
    assert (fields["DO"], fields["AU"], fields["PY"]) == (
        "10.5555/INVENTED.1",
        "Okafor, Ada",
        "2021",
    )
    assert "OWN: NLM" in fields["N1"]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Provider: Somebody\n\n" + text.replace("TY  -", "1.\nTY  -"),
        lambda text: text.replace("ER  - \n\n", "ER  -\ufeff"),
        lambda text: text.replace("ER  - \n", ""),
        lambda text: text.replace("  - ", " - "),
        lambda text: text.replace("  - ", "\xa0\xa0–\xa0").replace("TY\xa0\xa0–\xa0", "TY  - "),
    ],
    ids=["windows", "lines between", "joined files", "no ER", "one space", "retyped"],
)
def test_ris_reads_the_same_however_it_was_saved(change, examples, read, write):
    text = (examples / "search.ris").read_text(encoding="utf-8")
    assert read(write("export.txt", change(text))) == read(examples / "search.ris")


def test_file_that_was_cut_off_keeps_its_last_record_with_a_warning(write, read, capsys):
    assert len(read(write("a.ris", ris({"TI": "One"}) + "TY  - JOUR\nTI  - Tw"))) == 2
    assert "cut off" in capsys.readouterr().err


def test_overlong_record_is_refused(write, refusal, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 1000)
    assert "limit" in refusal(write("a.ris", "TY  - JOUR\n" + "KW  - word\n" * 200))


def test_exports_are_matched_by_doi_or_title_and_the_fuller_record_stays(examples):
    account, paths = Account(), [examples / "search.ris", examples / "pubmed.nbib"]
    assert [it.id for it in read_documents(paths, account=account)] == ["s1", "s2", "90000002"]
    assert (account.read, account.counts()) == (5, {"duplicate": 2})
    assert list(account.files.values()) == [3, 2]
    assert Account.from_json(account.to_json()).left_out == account.left_out


def test_one_file_keeps_its_duplicates_unless_asked(write, read):
    path = write("a.ris", ris(*[{"TI": "Soil study", "DO": "10.5555/x"}] * 2))
    assert [it.id for it in read(path)] == ["10.5555/x", "row-2"]
    assert len(read(path, deduplicate=True)) == 1
    assert len(read(path, write("b.ris", path.read_text()), deduplicate=False)) == 4


def test_no_answer_is_lost_to_deduplication(write, read):
    paths = [
        write(f"{name}.csv", f"title,abstract,doi,label\nSoil,We dug.,10.5555/x,{label}\n")
        for name, label in (("none", ""), ("a", "yes"), ("b", "yes"), ("c", "no"))
    ]
    assert [it.annotator for it in read(*paths)] == ["a.csv", "b.csv", "c.csv"]


def test_folder_may_hold_pubmeds_text_file_among_its_exports(examples, write, read):
    write("d/pubmed-set.txt", (examples / "pubmed.nbib").read_bytes())
    assert len(read(write("d/a.ris", (examples / "search.ris").read_bytes()).parent)) == 3


def test_table_row_becomes_ris_with_no_column_lost(write, read):
    header = "Title,Authors,Abstract Note,DOI,Shelf\n"
    [it] = read(write("a.csv", f'{header}Soil,"Kim J, Roy A",We dug.,doi:10.5555/x,4\n'))
    assert describe(it.extra) == {"title": "Soil", "authors": "Kim J, Roy A", "doi": "10.5555/x"}
    assert ris_fields(it.text, it.title_end, it.extra) == [
        *[("TY", "JOUR"), ("TI", "Soil"), ("AU", "Kim J"), ("AU", "Roy A")],
        *[("DO", "doi:10.5555/x"), ("AB", "We dug."), ("N1", "Shelf: 4")],
    ]


def test_table_without_abstracts_says_so(write, read, capsys):
    [it] = read(write("a.csv", "PMID,Title,DOI\n1,Soil in Kent,\n"))
    assert (it.text, it.title_end) == ("Soil in Kent", 12)
    assert "no abstracts" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["embase", "psychInfo_ovid", "scopus", "webofscience", "zotero"])
def test_real_exports_read_as_rispy_reads_them(name, public_data, read):
    path = public_data(f"citations/baseline_{name}.ris")
    theirs = rispy.load(path, encoding="utf-8-sig")
    for ours, entry in zip(read(path), theirs, strict=True):
        title = entry.get("title") or entry["primary_title"]
        abstract = entry.get("abstract") or entry.get("notes_abstract", "")
        assert ours.text.split() == f"{title} {abstract}".split()


@pytest.mark.parametrize(
    ("name", "count"), [("embase", 10), ("pubmed", 50), ("scopus", 10), ("zotero", 10)]
)
def test_a_services_table_repeats_its_tagged_export(name, count, public_data):
    paths = [public_data(f"citations/baseline_{name}.{suffix}") for suffix in ("csv", "ris")]
    assert len(list(read_documents(paths, ReadOptions(only_text=True)))) == count
    assert detect_format(paths[1]) == ("medline" if name == "pubmed" else "ris")


def test_every_record_of_a_real_review_has_a_text(public_data, read):
    path = public_data("screening/ADHD.csv")
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert any(not row["abstract"] for row in rows)
    expected = [f"{row['title']} {row['abstract']}".split() for row in rows]
    assert [it.text.split() for it in read(path)] == expected
