import csv
import io
import re

import pytest
import rispy

from marklearn.corpus import limits
from marklearn.corpus.read_report import ReadReport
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


@pytest.mark.parametrize("name", ["a.ris", "a.txt"])
def test_record_runs_to_its_er_and_what_stands_between_records_is_none(name, write, read):
    record = "DB  - WoS\nAB  - We dug {0}.\nTY  - JOUR\nTI  - Soil {0}\nER  - \n"
    between = "\nUR  - https://example.org/search\nLink to the full text\n\n"
    text = record.format(1) + record.format(2) + between + ris({"TI": "Rain"}) + "ER  -" + between
    documents = read(write(name, text))
    assert [it.text for it in documents] == ["Soil 1\n\nWe dug 1.", "Soil 2\n\nWe dug 2.", "Rain"]
    assert documents[2].extra["ris"] == [["TY", "JOUR"], ["TI", "Rain"]]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ('By <span style="font-variant:small-caps;">SMS</span>', "By SMS"),
        ("&lt;p&gt;Calls &amp;amp; CO<inf>2</inf>&lt;/p&gt;<p>Next</p>", "Calls & CO2 Next"),
        ("<jats:title>Aim</jats:title><jats:p>p &lt; 0.01&#x2009;</jats:p>", "Aim p < 0.01"),
        ("Age <65 or >80, a<b and c>d, R&D &para", "Age <65 or >80, a<b and c>d, R&D &para"),
        ("Postcards. [References]", "Postcards."),
    ],
)
def test_markup_is_read_as_a_browser_shows_it(given, shown, write, read):
    [document] = read(write("a.ris", ris({"TI": given})))
    assert document.text == document.extra["title"] == shown


def test_values_listed_on_lines_of_their_own_stay_apart(write, read):
    fields = {"AU": "Kim, J\nRoy, A", "KW": "Soil\nWinter\n   barley", "AB": "We\ndug."}
    [document] = read(write("a.ris", ris(fields)))
    assert (document.text, document.extra["authors"]) == ("We dug.", "Kim, J; Roy, A")
    assert [it for tag, it in document.extra["ris"] if tag == "KW"] == ["Soil", "Winter barley"]


# One chapter, as each program exports it.
CHAPTERS = {
    "web-of-science": """\ufeffFN Clarivate Analytics Web of Science
VR 1.0
PT B
AU Muller, I
   Roy, A
AF Müller, Ilona
   Roy, Ada
TI Soil & rain
   in Kent
DT Article; Book Chapter
DE soil; winter
   barley
AB Yields fell 5% (p < 0.01).
PY 2019
DI 10.5555/a_1
ER

EF""",
    "bibtex": r"""% Saved by a reference manager
@string{place = "in Kent"}
@InCollection{Van Dijk2019,
  Author = {M{\"u}ller, Ilona and
     Roy, Ada},
  title = "{Soil} \& \emph{rain} " # place, year = 2019, note = {a}, note = {b},
  keywords = {soil, winter barley}, doi = {10.5555/a\_1},
  abstract = {Yields fell 5% ($p < 0.01$).}
}
""",
    "endnote": """%0 Book Section
%A Müller, Ilona
%A Roy, Ada
%T Soil & rain in Kent
%K soil
winter barley
%X Yields fell 5%
(p < 0.01).
%D 2019
%R 10.5555/a_1

""",
    "endnote-xml": """<record><ref-type name="Book Section">5</ref-type><contributors><authors>
<author><style>Müller, Ilona</style></author><author>Roy, Ada</author></authors></contributors>
<titles><title><style>Soil &amp; </style><style face="italic">rain</style> in Kent</title></titles>
<keywords><keyword>soil</keyword><keyword>winter barley</keyword></keywords>
<dates><year>2019</year></dates><abstract>Yields fell\x0b5% (p &lt; 0.01).</abstract>
<electronic-resource-num>10.5555/a_1</electronic-resource-num></record>""",
    "medline": """PMID- 1
TI  - Soil & rain in Kent
BTI - Handbook
FAU - Müller, Ilona
FAU - Roy, Ada
OT  - soil
OT  - winter barley
AB  - Yields fell 5% (p < 0.01).
DP  - 2019 Feb
AID - 10.5555/a_1 [doi]

""",
}


def export(format, copies=1):
    text = CHAPTERS[format] * copies
    return f"<xml><records>{text}</records></xml>" if format == "endnote-xml" else text


@pytest.mark.parametrize("format", CHAPTERS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_export_gives_the_same_record(format, encoding, write, read):
    text = export(format, copies=2).replace("\n", "\r\n").replace("Kent", "Kent\0")
    path = write("export.txt", re.sub("(%T|TI) ", "\\1\xa0", text).encode(encoding))
    first, second = read(path)
    assert detect_format(path) == format
    assert first.text == second.text == "Soil & rain in Kent\n\nYields fell 5% (p < 0.01)."
    assert describe(first.extra) == {
        "title": "Soil & rain in Kent",
        "authors": "Müller, Ilona; Roy, Ada",
        "year": "2019",
        "doi": "10.5555/a_1",
    }
    kept = [value for tag, value in first.extra["ris"] if tag in ("TY", "KW")]
    assert kept == ["CHAP", "soil", "winter barley"]


def test_web_of_sciences_table_quotes_no_cell(write, read):
    rows = 'PT\tAU\tTI\tAB\tUT\r\nJ\tRoy, A; Kim, J\t"Wet" soil\t"We dug\tWOS:1\t\r\n'
    first, _ = read(write("savedrecs.txt", rows * 2))
    assert (first.id, first.text) == ("WOS:1", '"Wet" soil\n\n"We dug')
    assert [it for tag, it in first.extra["ris"] if tag == "AU"] == ["Roy, A", "Kim, J"]


def test_authors_of_csl_json_are_names():
    authors = [{"family": "Roy", "given": "Ada"}, {"family": "Kim"}]
    assert describe({"author": authors}) == {"authors": "Roy, Ada; Kim"}


def test_folder_of_different_exports_is_read_whole(write):
    names = ["savedrecs.txt", "scopus.bib", "a.enw", "library.xml", "pubmed.txt"]
    for name, format in zip(names, CHAPTERS, strict=True):
        write(f"d/{name}", export(format))
    folder, report = write("d/a.ris", ris({"TI": "Rain"})).parent, ReadReport()
    assert len(list(read_documents([folder], report=report))) == 2
    assert (report.read, report.counts()) == (6, {"duplicate": 4})


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\'{e}t\'e \c{c}a Stra\ss e {\o} \v S \'{\i}", "été ça Straße ø Š í"),
        (r"TNF-$\alpha$ \textless 5 \textit{in vivo} {[}a] 1--2", "TNF-α < 5 in vivo [a] 1–2"),
        (r"from $5 to $10, CO$_2$ \url{x.org} ~5~mg", "from $5 to $10, CO2 x.org ~5 mg"),
    ],
)
def test_latex_is_read_as_it_prints(latex, text, write, read):
    assert read(write("a.bib", f"@article{{a, title={{{latex}}}}}"))[0].text == text


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.bib", "@book{a, title={A}}\n@book{b, title={B", "line 2: the entry has a brace"),
        ("a.bib", "@book{a, title={A}},\n abstract={B}}", "a brace too many"),
        ("a.xml", export("endnote-xml", 2)[:-40], "record 2: the XML is broken or cut off"),
        ("a.xml", '<?xml version="1.0"?>\n<PubmedArticleSet>', "Export it in the PubMed format"),
        ("a.txt", "Record #1 of 2\nID: CN-1\nAU: Roy A\n", "Cochrane Library's plain text"),
        ("a.txt", "Scopus\nEXPORT DATE: 3 May 2024\n\nRoy A.\n", "Scopus's plain text"),
        ("a.txt", "<1>\nVN  - Ovid Technologies\nDB  - Embase\n", "Ovid's text"),
    ],
)
def test_export_that_cannot_be_read_is_refused_by_name(name, text, words, write, refusal):
    assert words in refusal(write(name, text))


RAYYAN = 'Export Date: 3 May | RAYYAN-INCLUSION: {"Ana"=>"Included", "Bo"=>"%s"} | RAYYAN-LABELS: a'
OURS = "marklearn: irrelevant. Decided by Dr. Li. read_order: 3."
VOTES = '\nN1  - marklearn votes: {"Dr. Li": "irrelevant"}'


@pytest.mark.parametrize(
    ("note", "votes"),
    [
        ("ASReview_relevant", {None: "relevant"}),
        ("<p>ASReview_irrelevant</p>", {None: "irrelevant"}),
        ("ASReview_not_seen", {None: None}),
        (RAYYAN % "Excluded", {"Ana": "relevant", "Bo": "irrelevant"}),
        (RAYYAN % "Maybe", {"Ana": "relevant"}),
        (f"ASReview_relevant\nN1  - {OURS}", {"Dr. Li": "irrelevant"}),
        (f"ASReview_relevant\nN1  - {OURS}{VOTES}", {None: "relevant"}),
        ("marklearn: relevant. Probability of relevant: 0.900.", {None: None}),
        ("marklearn: relevant. Decided by model. Probability of relevant: 0.900.", {None: None}),
    ],
)
def test_peoples_latest_decisions_are_read_from_the_notes(note, votes, write, read):
    path = write("a.ris", ris({"TI": "Soil", "N1": note}))
    assert {it.annotator: it.label for it in read(path)} == votes
    assert [it.label for it in read(path, label_column="none")] == [None]
    assert len(read(path, only_text=True)) == 1


def test_decisions_are_read_from_the_tables_of_asreview_and_rayyan(write, read):
    path = write("a.csv", "title,abstract,asreview_label\nA,a,1.0\nB,b,0\nC,c,\n")
    assert [it.label for it in read(path)] == ["relevant", "irrelevant", None]
    rows = [["key", "title", "abstract", "notes"], ["r-1", "A", "", RAYYAN % "Included"]]
    csv.writer(table := io.StringIO()).writerows(rows)
    votes = [(it.id, it.annotator, it.label) for it in read(write("b.csv", table.getvalue()))]
    assert votes == [("r-1", "Ana", "relevant"), ("r-1", "Bo", "relevant")]


def test_overlong_record_is_refused(write, refusal, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 1000)
    assert "limit" in refusal(write("a.ris", "TY  - JOUR\n" + "KW  - word\n" * 200))


def test_exports_are_matched_by_doi_or_title_and_the_fuller_record_stays(examples):
    report, paths = ReadReport(), [examples / "search.ris", examples / "pubmed.nbib"]
    assert [it.id for it in read_documents(paths, report=report)] == ["s1", "s2", "90000002"]
    assert (report.read, report.counts()) == (5, {"duplicate": 2})
    assert list(report.files.values()) == [3, 2]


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


def test_table_row_keeps_its_type_and_its_values_apart(write, read):
    header = "Title,Abstract,Author,Item Type,Url,ISSN,ISBN\n"
    row = 'Soil,We dug.,"De Luca, M. A.",bookSection,https://a.org https://b.org,1; 2,3\n'
    [it] = read(write("a.csv", header + row))
    fields = ris_fields(it.text, it.title_end, it.extra)
    assert [value for tag, value in fields if tag in ("TY", "AU", "SN", "UR")] == [
        *["CHAP", "De Luca, M. A.", "1", "2", "3", "https://a.org", "https://b.org"]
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
        assert ours.text.split() == re.sub("</?(i|sup|sub)>", "", f"{title} {abstract}").split()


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
