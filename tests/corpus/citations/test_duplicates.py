import random

import pytest

from marklearn.corpus.readers.citations import doi_key
from marklearn.corpus.readers.citations.duplicates import group_copies, why_copy
from marklearn.corpus.readers.citations.fingerprint import Fingerprint
from marklearn.corpus.record import Document

TITLE = "Text reminders and missed dental visits"
SENT = "We sent 412 adults a text two days ahead of their visit. Missed visits fell to 11%."
DUG = "Probes in twelve fields showed that mulch kept the topsoil damp for nine more days."
DOI = "10.5555/x"


def paper(title=TITLE, abstract="", **extra):
    text = "\n\n".join(filter(None, (title, abstract)))
    return Document("id", text, extra={"title": title, **extra}, title_end=len(title))


def both(shared, first, second):
    return [paper(**shared | first), paper(**shared | second)]


ONE_PAPER = {
    "case and accents": ({}, {"title": "Café <i>au</i> lait"}, {"title": "CAFE AU LAIT."}),
    "entities": ({}, {"title": "Calls &amp; eye clinics"}, {"title": "Calls and eye clinics"}),
    "Ovid's additions": ({}, {}, {"title": f"{TITLE}. [Review] [45 refs]"}),
    "Greek": ({}, {"title": "TNF-α in dental pain"}, {"title": "TNF-alpha in dental pain"}),
    "online first": ({}, {"year": 2020}, {"year": "2021.0"}),
    "initials": ({}, {"authors": "Müller, Ilona; Roy, A"}, {"authors": "Mueller I, Roy A."}),
    "given name first": ({}, {"authors": "Ada van Dijk"}, {"authors": "van Dijk, A."}),
    "no author": ({}, {"authors": "[No author name available]"}, {"authors": "Roy, A"}),
    "copyright": ({}, {"abstract": SENT}, {"abstract": f"<p>AIM: {SENT}</p> © 2020 The Press"}),
    "address": ({"title": "Reply"}, {"doi": DOI}, {"doi": "https://doi.org/10.5555%2FX"}),
    "subtitle": ({"doi": DOI, "authors": "Roy A"}, {}, {"title": f"{TITLE}: a trial"}),
    "translation": ({"doi": DOI, "abstract": SENT}, {}, {"title": "SMS und Zahnarzttermine"}),
    "lost title": ({"doi": DOI, "abstract": SENT}, {}, {"title": "[Not Available]"}),
    "one PMID": ({"title": "[Not Available]", "pmid": 1}, {}, {}),
    "short title": (
        {"title": "Editorial", "authors": "Roy A", "year": 2020},
        {"journal": "Journal of Dental Research"},
        {"journal": "J. Dent. Res."},
    ),
    "plain texts": ({"title": "", "abstract": SENT}, {"shelf": 1}, {"shelf": 2}),
}
TWO_PAPERS = {
    "years": ({}, {"year": 2010}, {"year": 2021}),
    "DOIs": ({}, {"doi": DOI}, {"doi": "10.5555/y"}),
    "abstracts": ({}, {"abstract": SENT}, {"abstract": DUG}),
    "volumes": ({"authors": "Roy A"}, {"volume": 3}, {"volume": 14}),
    "a given name": ({}, {"authors": "Kim, Jane"}, {"authors": "Roy, Jane"}),
    "a surname": ({}, {"authors": "Wang L, Chen X"}, {"authors": "Li Y, Wang L"}),
    "a supplement": ({"doi": DOI, "authors": "Roy A"}, {}, {"title": "Soil under barley"}),
    "a book": ({"doi": DOI, "title": "Introduction"}, {"authors": "Roy A"}, {"authors": "Kim J"}),
    "a supplement's pages": ({"doi": DOI, "title": "Reply"}, {"pages": "S3"}, {"pages": "S41"}),
    "signs": (
        {"doi": DOI, "authors": "Roy A", "abstract": SENT},
        {"title": "Survival in HER2+ breast cancer"},
        {"title": "Survival in HER2- breast cancer"},
    ),
    "points": ({}, {"title": "Pain after 1.5 mg daily"}, {"title": "Pain after 15 mg daily"}),
    "sequels": ({"doi": DOI, "authors": "Roy A"}, {}, {"title": f"{TITLE} II"}),
    "parts": ({}, {"title": f"{TITLE} [Part 1]"}, {"title": f"{TITLE} [Part 2]"}),
    "vowel signs": ({}, {"title": "दिल का इलाज"}, {"title": "दाल का इलाज"}),
    "editorials": ({"title": "Editorial", "authors": "Roy A"}, {"year": 2020}, {"year": 2021}),
    "issues": (
        {"title": "Editorial", "authors": "Roy A", "year": 2020},
        {"issue": 1},
        {"issue": 2},
    ),
    "nothing in common": ({"title": "Letter to the editor"}, {"year": 2020}, {"authors": "Roy A"}),
    "no titles": ({"title": "[Not Available]", "year": 2020}, {"pmid": 1}, {"pmid": 2}),
    "blank records": ({"title": "", "year": 2020}, {}, {}),
    "bare editorials": ({"title": "Editorial", "year": 2020}, {}, {}),
    "a copyright line": ({"title": "Reply", "abstract": "© 2020 The Press."}, {"n": 1}, {"n": 2}),
    "figures": ({"title": ""}, {"abstract": SENT * 2}, {"abstract": SENT + SENT.replace("4", "")}),
    "plain texts": (
        {"title": ""},
        {"abstract": f"{SENT} {DUG} It worked."},
        {"abstract": f"{SENT} {DUG} It failed."},
    ),
    "long plain texts": ({"title": ""}, {"abstract": DUG * 30}, {"abstract": DUG * 30 + SENT}),
}


@pytest.mark.parametrize("case", ONE_PAPER.values(), ids=ONE_PAPER)
def test_one_paper_is_found_however_the_databases_write_it(case):
    assert [sorted(group) for group in group_copies(both(*case))] == [[0, 1]]


@pytest.mark.parametrize("case", TWO_PAPERS.values(), ids=TWO_PAPERS)
def test_records_that_may_be_two_papers_are_both_kept(case):
    assert group_copies(both(*case)) == []


def test_record_that_fits_two_papers_is_a_copy_of_neither():
    records = [paper(year=2011, doi=DOI), paper(), paper(year=2023), paper(SENT, doi="10.5555/y")]
    assert group_copies(records[:2]) == [[0, 1]]
    assert group_copies(records) == []


def test_fullest_record_comes_first_and_the_reason_is_given():
    records = [paper(year=2020, doi=DOI), paper(abstract=SENT, year=2020, doi=DOI)]
    assert group_copies(records) == [[1, 0]]
    assert why_copy(*records) == "same DOI, title, year"


def test_groups_do_not_depend_on_the_order_of_the_records():
    rng = random.Random(0)
    choices = {
        "title": [TITLE, "Editorial", "Soil under winter barley", ""],
        "abstract": ["", SENT, DUG],
        "doi": ["", "", DOI, "10.5555/y"],
        "year": ["", 2019, 2020, 2021],
        "authors": ["", "Roy A", "Kim J"],
    }
    for _ in range(30):
        records = [paper(**{k: rng.choice(v) for k, v in choices.items()}) for _ in range(40)]
        found = []
        for _ in range(2):
            rng.shuffle(records)
            found.append(sorted([repr(records[n]) for n in it] for it in group_copies(records)))
        assert found[0] and found[0] == found[1]


def test_comparisons_grow_with_the_records_even_if_all_share_a_title_and_doi(monkeypatch):
    calls, match = [], Fingerprint.match
    monkeypatch.setattr(Fingerprint, "match", lambda *it: calls.append(1) or match(*it))
    names = [f"Name{n} A" for n in range(500)]
    records = [paper("Reply", authors=it, doi=DOI, db=db) for db in "ab" for it in names]
    assert len(group_copies(records)) == 500
    assert len(calls) < 20 * len(records)


@pytest.mark.parametrize(
    "value",
    [
        "10.5555/A(1)b",
        "doi: 10.5555/a(1)b.",
        "https://dx.doi.org/10.5555%2Fa%281%29b",
        "https://doi.org/10.5555/a(1)b?via=ihub",
        "doi.org/10.5555/a%281%29b",
    ],
)
def test_every_spelling_of_a_doi_has_one_key(value):
    assert doi_key(value) == "10.5555/a(1)b"
