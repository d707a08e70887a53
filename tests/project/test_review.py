"""A review's stored facts: no paper is lost, none counts twice, and old projects open whole."""

import random
import shutil
from collections import Counter

import pytest
from support import REPOSITORY, write_records

from marklearn.annotate import copies
from marklearn.annotate.assignments import assign_chosen
from marklearn.annotate.importing import open_project
from marklearn.annotate.screening import add_known, progress_of
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.readers import ReadOptions
from marklearn.corpus.readers.project import read_records
from marklearn.errors import InputError
from marklearn.project import Project
from marklearn.project.answers import Answer
from marklearn.project.review import read_review

FIXTURES = REPOSITORY / "tests" / "fixtures"


def paper(number, has_doi=True, has_abstract=True):
    words = random.Random(number).sample(range(10_000), 30)
    title, abstract = (" ".join(f"w{it}" for it in part) for part in (words[:6], words[6:]))
    lines = ["TY  - JOUR", f"TI  - {title}", f"AU  - Author{number}, A.", "PY  - 2020"]
    lines += [f"AB  - {abstract}"] * has_abstract + [f"DO  - 10.1000/p{number}"] * has_doi
    return "\n".join([*lines, "ER  - \n\n"])


def export(path, numbers, **form):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(paper(number, **form) for number in numbers))
    return path


@pytest.fixture
def screen(tmp_path):
    def run(first, *more, deduplicate=None, text_column=None, **overrides):
        given = ProjectOverrides(["relevant", "irrelevant"], goal="screen", **overrides)
        reading = ReadOptions(deduplicate=deduplicate, text_column=text_column)
        return open_project(first, given, reading, tmp_path / "review.marklearn", more)

    return run


def counts(path):
    review = read_review(path)
    return review.identified, review.duplicates, review.total


def decide(path, number, label="relevant"):
    with Project.open(path, write=True) as project:
        assignment = assign_chosen(project, number, "me")
        project.assignments.save(assignment, Answer(outcome="labelled", labels=[label]))


@pytest.mark.parametrize("seed", range(12))
def test_no_order_of_commands_changes_the_counts(seed, screen, tmp_path):
    generator = random.Random(seed)
    searches = [generator.choices(range(15), k=generator.randint(3, 10)) for _ in range(4)]
    forms = [
        {},
        {"has_doi": False},
        {"has_abstract": False},
        {"has_doi": False, "has_abstract": False},
    ]
    files = [
        export(tmp_path / "exports" / f"{number}.ris", own, **form)
        for number, (own, form) in enumerate(zip(searches, forms, strict=True))
    ]
    renamed = shutil.copy(files[0], tmp_path / "renamed.ris")
    commands = [[file] for file in [*files, renamed, files[0].parent]]
    commands += [generator.sample(files, 3), generator.sample(files, 2)]
    generator.shuffle(commands)
    papers, decided = {number for own in searches for number in own}, set()
    for command in commands:
        path = screen(*command)
        # Between the commands, a paper is found relevant.
        review, records = read_review(path), read_records(path)
        chosen = generator.choice(review.pile.documents).number
        decide(path, chosen)
        decided.add(records[chosen].text.split()[0] + records[chosen].extra["authors"])

    review, identified = read_review(path), sum(map(len, searches))
    assert counts(path) == (identified, identified - len(papers), len(papers))
    assert Counter(it.identified for it in review.searches) == Counter(map(len, searches))
    assert sum(each.duplicates for each in review.searches) == review.duplicates
    assert progress_of(review).found == len(decided)


def test_a_review_never_drops_a_record(screen, tmp_path):
    first, second = export(tmp_path / "a.ris", range(5)), export(tmp_path / "b.ris", range(3, 9))
    screen(first, second)
    assert counts(screen(first)) == (11, 2, 9)
    assert counts(screen(export(first, [0, 20]))) == (12, 2, 10)


def test_other_flags_read_a_file_afresh_until_the_first_decision_and_add_nothing(
    screen, tmp_path, capsys
):
    (file := tmp_path / "a.csv").write_text("text,body\nOne.,First.\nTwo.,Second.\n")
    screen(file)
    path = screen(file, text_column="body")
    decide(path, 3)
    screen(file, text_column=["text", "body"])
    assert "stays as it was first read" in capsys.readouterr().err
    assert [each.text for each in read_records(path).values()] == ["First.", "Second."]
    assert counts(path) == (2, 0, 2)


def test_resuming_by_the_same_command_changes_no_byte(screen, tmp_path):
    files = export(tmp_path / "a.ris", range(5)), export(tmp_path / "b.ris", range(3, 9))
    before = screen(*files, criteria="Trials.").read_bytes()
    assert screen(*files[::-1], criteria="Trials.").read_bytes() == before


def test_documents_count_once_whether_they_or_their_folder_are_named(screen, tmp_path):
    (folder := tmp_path / "contracts").mkdir()
    for name in "abc":
        (folder / f"{name}.txt").write_text(f"The text of {name}.")
    screen(folder / "a.txt", folder / "b.txt")
    assert counts(screen(folder)) == counts(screen(folder / "c.txt")) == (3, 0, 3)


def test_papers_with_one_text_and_other_authors_both_stay(screen, tmp_path):
    rows = [
        {"title": "Editorial", "abstract": "", "authors": name} for name in ("Ito, K.", "Roy, B.")
    ]
    assert counts(screen(write_records(tmp_path / "a.jsonl", rows))) == (2, 0, 2)


def test_a_fuller_copy_takes_the_place_of_an_unread_record_but_not_of_a_decided_one(
    screen, tmp_path
):
    decide(screen(export(tmp_path / "a.ris", [0, 1], has_abstract=False)), 1)
    review = read_review(screen(export(tmp_path / "b.ris", [0, 1, 2])))
    assert [(it.number, it.joined) for it in review.pile.documents] == [(1, 0), (4, 0), (5, 1)]
    assert [each.decided_before for each in review.searches] == [0, 1]


def test_a_removed_copy_is_listed_and_once_restored_stays(screen, tmp_path):
    decide(path := screen(export(tmp_path / "a.ris", [0, 1]), export(tmp_path / "b.ris", [1])), 1)
    with Project.open(path, write=True) as project:
        (row,) = copies.list_duplicates(project, 0)["rows"]
        assert (row["removed"]["source"], row["kept"]["source"]) == ("b.ris", "a.ris")
        assert row["removed"]["doi"] == "10.1000/p1" and row["reason"].startswith("same")
        copies.restore(project, row["number"])
        with pytest.raises(InputError, match="not among the removed"):
            copies.restore(project, 1)
    assert counts(screen(export(tmp_path / "c.ris", [1, 2]))) == (5, 1, 4)
    assert read_review(path).pile.joined == [0, 0, 1, 1]


def test_criteria_from_the_page_stand_until_the_flag_changes_and_every_version_is_kept(
    screen, tmp_path
):
    decide(path := screen(file := export(tmp_path / "a.ris", range(3)), criteria="First."), 1)
    with Project.open(path, write=True) as project:
        project.update_criteria("Edited.")
    assert read_review(screen(file, criteria="First.")).criteria == "Edited."
    versions = read_review(screen(file, criteria="Third.")).criteria_versions
    assert [each[:2] for each in versions] == [("First.", 0), ("Edited.", 1), ("Third.", 1)]


def test_a_full_overlap_that_is_asked_for_later_covers_what_was_read_before(screen, tmp_path):
    path = screen(export(tmp_path / "a.ris", range(5)))
    for number in (1, 2, 3):
        decide(path, number)
    assert sum(it.waits_for("bo") for it in read_review(screen(path, overlap=1)).screenings) == 3


def test_known_papers_go_by_a_dois_address_or_by_the_id_of_a_removed_copy(screen, tmp_path):
    path = screen(export(tmp_path / "a.ris", range(3)), export(tmp_path / "b.ris", [2]))
    (copy,) = (each for each in read_review(path).records if each.copy_of)
    for name in ("Me", "me"):
        add_known(path, ["https://doi.org/10.1000%2FP1", copy.id], name)
    assert [(it.number, it.drawn) for it in read_review(path).decided] == [
        (2, "known"),
        (3, "known"),
    ]
    with pytest.raises(InputError, match='no document has the id or DOI "z"'):
        add_known(path, ["z"], "me")


def test_a_known_doi_that_several_papers_share_is_refused(screen, tmp_path):
    titles = ("Aspirin for migraine in adults", "Statins and the risk of stroke")
    rows = [{"title": it, "abstract": f"{it}.", "doi": "10.1000/book"} for it in titles]
    with pytest.raises(InputError, match="2 papers have the DOI"):
        add_known(screen(write_records(tmp_path / "a.jsonl", rows)), ["10.1000/book"], "me")


def test_a_known_record_keeps_the_label_that_its_file_gives_it(screen, tmp_path):
    rows = [{"id": "a", "text": "One.", "label": 0}, {"id": "b", "text": "Two.", "label": 1}]
    add_known(path := screen(write_records(tmp_path / "a.jsonl", rows)), ["a", "b"], "me")
    assert [each.relevant for each in read_review(path).decided] == [False, True]


@pytest.mark.parametrize("step", [1, -1])
def test_copies_with_different_labels_are_a_conflict_in_either_order(step, screen, tmp_path):
    for label in ("relevant", "irrelevant")[::step]:
        path = screen(
            write_records(tmp_path / f"{label}.jsonl", [{"text": "One.", "label": label}])
        )
    (decided,) = read_review(path).decided
    assert (decided.relevant, decided.is_conflict) == (True, True)


def test_a_paper_that_was_decided_twice_counts_once_and_keeps_its_find(screen, tmp_path):
    files = export(tmp_path / "a.ris", range(3)), export(tmp_path / "b.ris", [0], has_doi=False)
    path = screen(*files, deduplicate=False)
    for number, label in ((1, "irrelevant"), (4, "relevant"), (2, "relevant")):
        decide(path, number, label)
    review = read_review(screen(export(tmp_path / "c.ris", [9]), deduplicate=True))
    assert [(each.number, each.relevant) for each in review.decided] == [(1, True), (2, True)]
    assert (counts(path), review.pile.joined) == ((5, 1, 4), [0, 0, 0, 2])
    with Project.open(path, write=True) as project:
        copies.restore(project, 4)
    review = read_review(path)
    assert ([each.number for each in review.decided], review.pile.joined) == (
        [1, 4, 2],
        [0, 0, 0, 0, 3],
    )


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_review_of_version_2_opens_whole(is_upgraded, screen, tmp_path):
    path = shutil.copy(FIXTURES / "project-2.marklearn", tmp_path / "review.marklearn")
    review = read_review(screen(path) if is_upgraded else path)
    assert (path.read_bytes() != (FIXTURES / "project-2.marklearn").read_bytes()) == is_upgraded
    assert [(it.id, it.relevant, it.drawn, len(it.highlights)) for it in review.screenings] == [
        ("r1", True, "known", 0),
        ("r3", True, "active", 1),
        ("r2", False, "sample", 0),
        ("r5", None, "sample", 0),
    ]
    settled = review.screenings[1]
    assert (len(settled.votes), bool(settled.settlement)) == (2, True)
    assert (counts(path), review.criteria, review.recall) == ((7, 1, 6), "Drugs for migraine.", 0.9)
    # It cannot show that the pile was the same at its draws.
    assert progress_of(review).sampled == 0


def test_a_review_of_version_2_keeps_its_criteria_until_the_flag_changes(screen, tmp_path, capsys):
    path = shutil.copy(FIXTURES / "project-2.marklearn", tmp_path / "review.marklearn")
    for _ in range(2):
        assert read_review(screen(path, criteria="As at first.")).criteria == "Drugs for migraine."
    assert capsys.readouterr().err.count("Kept the review's criteria") == 1
    assert read_review(screen(path, criteria="Other.")).criteria == "Other."


def test_a_review_of_version_3_opens_whole():
    review = read_review(path := FIXTURES / "project-3.marklearn")
    assert [(it.id, it.relevant, it.is_random, len(it.votes)) for it in review.screenings] == [
        ("a1", True, False, 1),
        ("a3", True, False, 2),
        ("a2", False, True, 1),
        ("a5", None, True, 1),
    ]
    assert (review.screenings[1].settlement.annotator, review.screenings[1].highlights) == (
        "model-b",
        ((0, 11),),
    )
    assert [(it.name, it.decided_before) for it in review.searches] == [("a.ris", 0), ("b.ris", 3)]
    assert (counts(path), review.pile.joined) == ((8, 1, 7), [0, 0, 0, 4, 0, 0, 4])
    assert [each.decided_before for each in review.criteria_versions] == [0, 2]
    with Project.open(path) as project:
        assert (review.settings["teacher"], [*project.records.teacher_answers()]) == (
            "model-t",
            [3],
        )
