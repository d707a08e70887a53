import csv
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import rispy
from support import records, write_records

from marklearn.annotate.copies import restore
from marklearn.annotate.importing import open_project
from marklearn.annotate.record import export_decisions
from marklearn.annotate.record.flow import Flow
from marklearn.annotate.record.methods import methods_paragraph, references
from marklearn.annotate.screening import add_known, progress_of
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.project import Project
from marklearn.project.answers import Answer, Highlight
from marklearn.project.review import read_review

FIXTURES = Path(__file__).parents[1] / "fixtures"
YES, NO = "relevant", "irrelevant"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def search(name, numbers, more=""):
    entry = "TY  - JOUR\nTI  - Trial {0}\nAB  - Result {0}.\nDO  - 10.1234/{0}\n{1}ER  - \n"
    return saved(name, "\n".join(entry.format(number, more) for number in numbers))


def saved(name, text):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def start(*files, project=None, **overrides):
    overrides = ProjectOverrides([YES, NO], goal="screen", **overrides)
    return open_project(files[0], overrides, ReadOptions(), project, files[1:])


def vote(path, places, name, label, drawn="active", highlights=()):
    """Answer the records at these places of the pile. No label is a skip."""
    marks = [Highlight(start=start, end=end) for start, end in highlights]
    answer = Answer(outcome="labelled", labels=[label], highlights=marks) if label else None
    with Project.open(path, write=True) as project:
        pile, settler = project.records.pile(), name if drawn == "settled" else None
        for place in places:
            number = project.assignments.assign(pile[place], "" if settler else name, drawn)
            project.assignments.save(number, answer or Answer(outcome="skipped"), settler=settler)


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def methods(path):
    return methods_paragraph(review := read_review(path), progress_of(review))


def boxes(path):
    flow = Flow.of(review := read_review(path), progress_of(review))
    return [line.strip() for row in flow.rows for box in row for line in box]


@pytest.fixture
def team():
    """Two reviewers agree on three records, settle one, leave one in dispute and skip one."""
    project = start(search("a.ris", range(6)), search("b.ris", range(5, 8)), criteria="<b>Pain")
    vote(project, [0], "Ana", YES, highlights=[(9, 15)])
    vote(project, [1, 2], "Ana", NO, highlights=[(0, 5)])
    vote(project, [3, 4], "Ana", YES)
    vote(project, [0], "Bo", YES, "overlap")
    vote(project, [1, 2, 3, 4], "Bo", NO, "overlap")
    vote(project, [3], "Ana", NO, "settled")
    vote(project, [5], "Bo", None)
    return project


def test_one_command_writes_the_whole_record_and_leaves_the_project_as_it_is(cli, team):
    before = team.read_bytes()
    out = cli("screened", team).out
    assert out.startswith(methods(team)) and "\nCohen J. A coefficient" in out
    assert team.read_bytes() == before

    [duplicate] = table("a-duplicates.csv")
    assert {duplicate["source"], duplicate["kept_source"]} == {"a.ris", "b.ris"}
    assert (duplicate["title"], duplicate["reason"]) == ("Trial 5", "same in every field")
    drawn = [*ElementTree.parse("a-prisma.svg").getroot().itertext()]
    assert "Duplicate records removed (n = 1)" in drawn
    report = Path("a-report.html").read_text()
    assert "Records excluded (n = 3)" in report and "&lt;b&gt;Pain" in report
    assert "<td>Ana and Bo</td><td>5</td><td>60.0%</td><td>0.29</td>" in report


def test_table_has_each_vote_and_the_settlement(team):
    export_decisions(team, Path("out.csv"))
    keys = ("decision", "vote_Ana", "vote_Bo", "settlement", "settled_by", "included")
    assert [tuple(row[key] for key in keys) for row in table("out.csv")[2:7]] == [
        (NO, NO, NO, "", "", "0"),
        (NO, YES, NO, NO, "Ana", "0"),
        (YES, YES, NO, "", "", "1"),
        ("skipped", "", "skipped", "", "", ""),
        ("unread", "", "", "", "", ""),
    ]


@pytest.mark.parametrize("suffix", [".ris", ".csv", ".tsv", ".xlsx", ".jsonl"])
def test_an_export_starts_a_review_with_the_same_decisions(team, suffix):
    export_decisions(team, output := Path(f"out{suffix}"))
    first, second = read_review(team), read_review(start(output))
    assert second.total == first.total
    assert [it.relevant for it in second.decided] == [it.relevant for it in first.decided]
    assert [it.annotator for it in second.decided[4].votes] == ["Ana", "Bo"]
    assert "The decision on 5 records came from an earlier screening." in methods(
        Path("out.marklearn")
    )


def test_agreement_from_an_export_is_said_to_lack_the_settled_disagreements(team):
    export_decisions(team, exported := Path("again.ris"))
    assert "leaves out" not in methods(team)
    assert "leaves out any disagreement that the earlier" in methods(start(exported))


def test_only_the_relevant_records_can_be_exported(cli, team):
    cli("screened", team, "--only-relevant", "--diagram", "flow.pdf")
    assert [it["title"] for it in rispy.load(Path("a-relevant.ris"))] == ["Trial 0", "Trial 4"]
    assert Path("flow.pdf").read_bytes().startswith(b"%PDF")


def test_ris_keeps_values_apart_and_its_notes_agree_with_the_decision():
    more = (
        "KW  - Soil\nmarklearn: irrelevant\nRain\nUR  - https://a.org\nhttps://b.org\n"
        'N1  - ASReview_irrelevant\nN1  - Own\0note | RAYYAN-INCLUSION: {"Cy"=>"Excluded"}\n'
    )
    project = start(search("a.ris", range(2), more), relabel=True)
    vote(project, [0], "Ana", YES)
    export_decisions(project, output := Path("out.ris"))
    decided, unread = rispy.load(output)
    assert decided["keywords"] == ["Soil", "Rain", "marklearn: relevant"]
    assert decided["urls"] == ["https://a.org", "https://b.org"]
    assert (decided["notes"][0], decided["notes"][-1]) == ("Own note", "ASReview_relevant")
    assert "_irrelevant" not in str(decided) and unread["notes"][-1] == "ASReview_not_seen"
    assert next(read_documents([output])).label == YES


def test_table_keeps_its_own_columns_beside_ours():
    header = "Article Title,Abstract,read_order,Included,asreview_label\n"
    project = start(saved("a.csv", f"{header}Soil,We dug.,x,maybe,0\n"), relabel=True)
    vote(project, [0], "maria", YES)
    export_decisions(project, Path("out.csv"))
    [row] = table("out.csv")
    assert (row["title"], row["abstract"], row["decided_by"]) == ("Soil", "We dug.", "maria")
    assert (row["read_order"], row["given_read_order"]) == ("1", "x")
    assert (row["included"], row["given_Included"]) == ("1", "maybe")
    assert not {"label", "confidence", "asreview_label"} & row.keys()


def test_searches_share_the_columns_and_tags_that_asreview_reads():
    table_of_one = saved("a.csv", "Title,Abstract,Author Names\nSoil,We dug.,Roy A\n")
    ovid = saved("b.ris", "TY  - JOUR\nT1  - Rain\nA1  - Kim, J\nN2  - It fell.\nER  - \n")
    for name in ("out.csv", "out.ris"):
        export_decisions(start(table_of_one, ovid), Path(name))
    rows = table("out.csv")
    assert "title" not in rows[0]
    assert [(it["Title"], it["authors"]) for it in rows] == [("Soil", "Roy A"), ("Rain", "Kim, J")]
    assert [it["abstract"] for it in rispy.load(Path("out.ris"))] == ["We dug.", "It fell."]


def test_a_reviews_own_exports_are_not_taken_for_searches(cli):
    cli("screened", project := start(search("a.ris", range(3))))
    start(*sorted(Path().glob("*.ris")), Path("a-duplicates.csv"), project=project)
    assert read_review(project).identified == 3


def test_methods_give_duplicates_agreement_conflicts_and_skips(team):
    for sentence in [
        "The searches identified 9 records. Removing 1 duplicate left 8 records to screen.",
        "The ranking also learnt from the criteria and from highlights in 1 relevant record.",
        "Two reviewers screened 5 records.",
        "agreed with the first on 3 (Cohen's kappa 0.29; Cohen 1960).",
        "Of 2 disagreements, 1 was settled and 1 was left unsettled and counted as relevant.",
        "Skipping left 1 record undecided.",
        "was not met, with 3 records left unscreened.",
    ]:
        assert sentence in methods(team)
    with Project.open(team, write=True) as project:
        restore(project, next(it.number for it in project.records.all() if it.copy_of))
    assert "No record was removed as a duplicate. A reviewer restored 1 record" in methods(team)


def test_methods_own_up_to_a_vote_that_was_changed_in_sight_of_the_colleagues(team):
    vote(team, [6], "Ana", YES)
    vote(team, [6], "Ana", NO)
    vote(team, [6, 1], "Bo", NO, "overlap")
    assert "changed" not in methods(team)
    vote(team, [4], "Bo", YES)
    assert "The agreement counts 1 decision that was changed later" in methods(team)


def test_methods_follow_one_reviewer_through_an_update_and_new_criteria():
    project = start(search("a.ris", range(60)), criteria="Pain\x1b[2J", recall=0.8)
    add_known(project, ["10.1234/0"], "the login name")
    vote(project, range(1, 10), "Ana", YES)
    vote(project, range(10, 50), "Ana", NO, "random")
    with Project.open(project, write=True) as opened:
        opened.update_criteria("Pain in adults.")
        opened.update_settings(teacher="gemma")
    paragraph = methods(project)
    for sentence in [
        "The criteria were: “Pain�[2J”.",
        "After 50 records had been decided, the criteria were changed to: “Pain in adults.”",
        "Predictions from gemma helped to order the records, and decided none.",
        "One reviewer screened 49 records. The decision on 1 more record was known beforehand.",
        "was met, with 10 records left unscreened.",
        "only on 40 records drawn at random",
    ]:
        assert sentence in paragraph
    assert [each.split()[0] for each in references(paragraph)] == ["Wald", "Waudby-Smith"]
    assert "Records marked as ineligible by automation tools (n = 10)" in boxes(project)

    start(search("b.ris", range(55, 90)), project=project)
    assert "35 came from an update after 50 records had been decided" in methods(project)
    assert "was not met" in methods(project)
    assert boxes(project)[1:] == [
        *["Databases and registers (n = 95)", "a.ris (n = 60)", "b.ris (n = 35)"],
        *["Records removed before screening:", "Duplicate records removed (n = 5)"],
        "Records marked as ineligible by automation tools (n = 0)",
        *["Records removed for other reasons (n = 0)", "Records not yet screened (n = 40)"],
        *["Records screened (n = 50)", "Records excluded (n = 40)"],
        "Reports sought for retrieval (n = 10)",
    ]


def test_a_target_that_is_changed_after_the_draws_moves_no_bound_and_is_reported():
    project = start(search("a.ris", range(150)), recall=0.9)
    vote(project, range(40), "Ana", YES)
    assert "changed" not in methods(start(project, recall=0.95))
    vote(project, range(40, 80), "Ana", NO, "random")
    bound = progress_of(read_review(project)).recall_bound
    for recall in (0.9, 0.8):
        assert progress_of(read_review(start(project, recall=recall))).recall_bound == bound
        assert "The target was changed from 95% after the random draws" in methods(project)


def test_no_input_is_replaced_wherever_the_review_was_started(cli):
    before = search("exp/b.ris", [2]).read_text()
    project = start(search("exp/a.ris", [1]).parent)
    assert "own input" in cli("screened", project, "-o", "exp/b.ris", code=2).err
    assert "own input" in cli("convert", project, "-o", "exp/b.ris", code=2).err
    assert "own input" in cli("predict", "model", project, "-o", "exp/b.ris", code=2).err
    assert "exists already" in cli("screened", project, "-o", saved("my.csv", "x"), code=2).err
    assert Path("exp/b.ris").read_text() == before and not Path("exp-report.html").exists()


def test_methods_speak_of_an_updated_export_only_if_a_file_was_exported_again():
    vote(project := start(search("a.ris", range(5))), [0], "Ana", None)
    start(search("b.ris", range(5, 9)), project=project)
    vote(project, [0], "Ana", YES)
    assert "Updated" not in methods(project)
    assert "Updated exports added 2 records" in methods(start(search("a.ris", range(-2, 5))))


def test_a_rerun_replaces_an_export_unless_it_was_edited(cli):
    cli("screened", project := start(search("a.ris", range(2))))
    vote(project, [0], "Ana", YES)
    cli("screened", project)
    edited = Path("a-screened.ris").read_text().replace("Decided by Ana", "Seen by Bo")
    saved("a-screened.ris", edited)
    assert "edited" in cli("screened", project, code=2).err
    assert "Seen by Bo" in Path("a-screened.ris").read_text()


def test_only_a_screening_project_has_a_record(cli):
    shutil.copy(FIXTURES / "project-1.marklearn", "old.marklearn")
    assert "not a project of `marklearn screen`" in cli("screened", "old.marklearn", code=2).err
    assert "no such file" in cli("screened", "missing.marklearn", code=2).err
    assert "project" in cli("screened", write_records("pile.jsonl", records(4)), code=2).err
