"""Making a project from a pile, resuming it, and reading it as data."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from support import REPOSITORY, marked, run, set_params, write_records

from marklearn.annotate.assignments import assign_chosen, next_assignment
from marklearn.annotate.importing import open_project
from marklearn.annotate.settings import ProjectOverrides, change_class
from marklearn.annotate.view import assignment_view
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.corpus.readers.project import random_sample, training_set
from marklearn.errors import InputError
from marklearn.project import Project
from marklearn.project.answers import Answer
from marklearn.study import steps
from marklearn.study.workspace.folder import DOCUMENTS, Study

FIXTURE = REPOSITORY / "tests" / "fixtures" / "project-1.marklearn"


def opened(path, labels=("a", "b"), project=None, **overrides):
    return open_project(path, ProjectOverrides(labels, **overrides), ReadOptions(), project)


def label_next(path, label="a"):
    with Project.open(path, write=True) as project:
        view = assignment_view(
            project, number := next_assignment(project, "me", "random", [], False)
        )
        answer = Answer(outcome="labelled", labels=[label], highlights=view["answer"]["highlights"])
        project.assignments.save(number, answer)
    return view["text"]


def settings(path):
    with Project.open(path) as project:
        return project.settings


def answers(project):
    return list(read_documents([project]))


def whole_pile(project):
    return {each.id: each.text for each in read_documents([project], ReadOptions(only_text=True))}


def test_project_of_version_1_opens_whole_and_resumes(tmp_path):
    project = shutil.copy(FIXTURE, tmp_path / "old.marklearn")
    found = [
        (each.id, each.annotator, each.label, marked(each), each.extra["suggestion"])
        for each in answers(project)
    ]
    assert found == [
        ("t1", "imported", "billing", ["charged twice"], "none"),
        (2, "model-a", "technical", ["app crashes"], "accepted"),
        (2, "model-b", "billing", [], "none"),
    ]
    assert answers(project)[0].extra["channel"] == "email"
    assert len(whole_pile(project)) == 4
    assert opened(project, labels=None) == project
    # The document that its annotators share, and then the one that nobody has had.
    texts = [label_next(project, "billing") for _ in range(2)]
    assert texts == ["The app crashes since I paid.", "Where is my invoice?"]


@pytest.fixture
def project(tmp_path):
    return shutil.copy(FIXTURE, tmp_path / "project.marklearn")


def test_later_version_and_damage_get_a_message(project):
    with closing(sqlite3.connect(project)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade marklearn"):
        answers(project)
    project.write_bytes(FIXTURE.read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be used"):
        answers(project)


def test_damage_deep_in_the_file_is_refused_at_the_start(pile):
    project = opened(path := pile(300))
    content = bytearray(project.read_bytes())
    content[-4096:] = b"\xff" * 4096
    project.write_bytes(content)
    for named in (project, path):
        with pytest.raises(InputError, match="cannot be used"):
            opened(named)
    assert project.read_bytes() == content


def test_a_missing_setting_gets_a_message(project):
    with closing(sqlite3.connect(project)) as database, database:
        database.execute("DELETE FROM settings WHERE name = 'multi_label'")
    with pytest.raises(InputError, match='"multi_label" is missing'):
        opened(project, None)


def test_a_first_start_that_was_killed_is_made_good(pile):
    path = pile()
    path.with_suffix(".marklearn").touch()
    assert len(whole_pile(opened(path))) == 12


def test_a_missing_folder_is_named(pile, tmp_path):
    with pytest.raises(InputError, match=r"no such folder.*--project"):
        opened(pile(), project=tmp_path / "nowhere" / "pile.marklearn")


def test_a_read_only_folder_is_refused_at_the_start(pile, project, tmp_path):
    path = pile()
    tmp_path.chmod(0o555)
    try:
        if os.access(tmp_path, os.W_OK):
            pytest.skip("this user may write to any folder")
        with pytest.raises(InputError, match=r"may not write.*--project"):
            opened(path)
        with pytest.raises(InputError, match="that you may write"):
            opened(project, None)
    finally:
        tmp_path.chmod(0o755)


def test_a_study_fetches_from_the_project_file_itself(project, tmp_path):
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copy(REPOSITORY / name, tmp_path)
    set_params(tmp_path, fetch__datasets={"inbox": project.name})
    steps.fetch(study := Study.open(tmp_path), "inbox")
    fetched = read_documents([study.output("fetch", "inbox") / DOCUMENTS])
    assert [(each.annotator, each.label, marked(each)) for each in fetched] == [
        ("imported", "billing", ["charged twice"]),
        ("model-a", "technical", ["app crashes"]),
        ("model-b", "billing", []),
    ]
    # Or DVC would take its own reading for a change to the data.
    assert project.read_bytes() == FIXTURE.read_bytes()


def test_a_write_that_was_killed_is_rolled_back_on_reading(project):
    before = answers(project)
    code = (
        "import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]);"
        "database.execute('PRAGMA cache_size = 1');"
        "database.execute('UPDATE documents SET text = hex(zeroblob(99999))'); os._exit(0)"
    )
    run(sys.executable, "-c", code, project)
    assert project.read_bytes() != FIXTURE.read_bytes()
    assert answers(project) == before


def test_a_project_without_answers_says_so(pile):
    with pytest.raises(InputError, match="no document has a label yet"):
        answers(opened(pile()))


def test_resuming_an_unchanged_pile_changes_no_byte(examples, tmp_path):
    path = shutil.copy(examples / "tickets.csv", tmp_path / "tickets.csv")
    before = opened(path, None).read_bytes()
    assert opened(path, None).read_bytes() == before


def test_a_changed_pile_keeps_answers_with_their_texts(pile, capsys):
    project = opened(pile(["One."]))
    label_next(project)
    opened(pile(["One.", "Two.", "Three."]))
    opened(pile(["One, edited.", "Three.", "Three.", " "]))
    assert whole_pile(project) == {
        "row-1": "One.",
        "row-3": "Three.",
        "row-1~2": "One, edited.",
        "row-3~2": "Three.",
    }
    assert [(each.id, each.text) for each in answers(project)] == [("row-1", "One.")]
    notes = capsys.readouterr().err
    assert "Dropped 1 unanswered document" in notes
    assert "Left out 1 record whose text repeats" in notes
    assert "Left out 1 record with no text" in notes


def test_another_file_joins_a_project_only_when_that_is_named(pile):
    project, other = opened(pile(["One."])), pile(["Two."], "pile.json")
    with pytest.raises(InputError, match=r"it is the project of pile\.jsonl"):
        opened(other)
    opened(other, project=project)
    assert sorted(whole_pile(project).values()) == ["One.", "Two."]


def test_files_of_one_name_in_two_folders_do_not_replace_each_other(pile, tmp_path):
    for month in ("january", "february"):
        (tmp_path / month).mkdir()
        project = opened(pile([month], f"{month}/pile.jsonl"), project=tmp_path / "all.marklearn")
    assert sorted(whole_pile(project).values()) == ["february", "january"]


def test_a_file_that_is_no_project_is_never_written_to(pile, tmp_path):
    with closing(sqlite3.connect(database := tmp_path / "theirs.db")) as theirs:
        theirs.execute("CREATE TABLE theirs (x)")
    for path in (database, pile(name="notes.txt")):
        before = path.read_bytes()
        with pytest.raises(InputError):
            opened(pile(), project=path)
        assert path.read_bytes() == before


def test_labels_may_change_unless_one_in_use_would_go(pile):
    project = opened(pile())
    label_next(project, "a")
    opened(project, ["c", "a"])
    with pytest.raises(InputError, match='answers with the label "a"'):
        opened(project, ["b", "c"])
    assert settings(opened(project, None))["labels"] == ["c", "a"]


def test_labels_and_highlights_in_the_pile_are_kept(tmp_path):
    path = write_records(
        tmp_path / "pile.jsonl",
        [
            {"text": "Done before.", "label": "A", "rationales": ["Done"], "seconds": "theirs"},
            {"text": "Another question.", "label": "urgent", "rationales": ["question"]},
            {"text": "Half done.", "rationales": ["Half"]},
        ],
    )
    project = opened(path)
    assert {label_next(project, "b") for _ in range(2)} == {"Another question.", "Half done."}
    done, other, half = sorted(answers(project), key=lambda each: each.id)
    assert (done.label, marked(done), done.extra["input_seconds"]) == ("a", ["Done"], "theirs")
    assert (other.label, marked(other), other.extra["input_label"]) == ("b", [], "urgent")
    assert marked(half) == ["Half"]


def test_relabel_asks_again_and_is_remembered(tmp_path):
    path = write_records(tmp_path / "pile.jsonl", [{"text": "One.", "label": "a"}])
    opened(path, relabel=True)
    label_next(project := opened(path), "b")
    assert [(each.label, each.extra["input_label"]) for each in answers(project)] == [("b", "a")]


def test_columns_that_only_look_like_ours_pass_through(tmp_path, capsys):
    (path := tmp_path / "pile.csv").write_text("text,split,rationales\nOne.,50/50,see notes\n")
    label_next(project := opened(path))
    assert "only the file's texts are used" in capsys.readouterr().err
    (answer,) = answers(project)
    assert (answer.extra["input_split"], answer.extra["input_rationales"]) == ("50/50", "see notes")


def test_a_folder_gets_its_project_beside_it(examples, tmp_path):
    project = opened(shutil.copytree(examples / "text", tmp_path / "texts.v2"), None)
    assert project == tmp_path.resolve() / "texts.v2.marklearn"
    assert sorted(each.label for each in answers(project)) == ["billing"] * 2 + ["technical"] * 2


def layout(project):
    with closing(sqlite3.connect(project)) as database:
        names = sorted(name for (name,) in database.execute("SELECT name FROM sqlite_master"))
        return {name: database.execute(f"PRAGMA table_info({name})").fetchall() for name in names}


def test_migration_keeps_every_answer_and_gives_a_new_projects_layout(project, pile):
    before, fresh = answers(project), opened(pile())
    opened(project, None)
    assert answers(project) == before
    assert layout(project) == layout(fresh)
    assert settings(project).keys() == settings(fresh).keys()


@pytest.mark.parametrize("columns", [None, ["title", "abstract"]])
def test_a_project_of_version_1_keeps_its_one_text_column(columns, project, tmp_path):
    (path := tmp_path / "more.csv").write_text("title,abstract\nA title,An abstract.\n")
    reading = ReadOptions(text_column=columns)
    open_project(path, ProjectOverrides(), reading, project)
    assert "An abstract." in whole_pile(project).values()
    fresh = open_project(path, ProjectOverrides(["a", "b"]), reading)
    assert [*whole_pile(fresh).values()] == ["A title\n\nAn abstract."]


def test_a_title_without_an_abstract_is_a_document_and_the_rest_is_counted(tmp_path, capsys):
    rows = ["A,Text.", "B,", "C,[No abstract available]", "D,[No abstract available]", "A,Text."]
    lines = [f"{number},{row}" for number, row in enumerate([*rows, ","])]
    (path := tmp_path / "pile.csv").write_text("\n".join(["id,title,abstract", *lines]))
    project = opened(path)
    assert [text[0] for text in whole_pile(project).values()] == list("ABCDA")
    with Project.open(project) as stored:
        (search,) = stored.searches.all()
    assert (search.identified, search.duplicates, search.left_out) == (6, 1, {"no text": 1})
    assert capsys.readouterr().err.count("Left out 1 record") == 2


def test_the_random_sample_is_the_start_of_the_random_order_however_it_was_drawn(pile):
    path = opened(pile(60))
    with Project.open(path, write=True) as project:
        order = project.records.shuffled(60)
        # Picked by hand: one inside the sample's reach, one just past it, and one far off.
        for place in (2, 6, 40):
            number = assign_chosen(project, order[place], "me")
            project.assignments.save(number, Answer(outcome="labelled", labels=["a"]))
        skipped = next_assignment(project, "me", "random", [], False)
        project.assignments.save(skipped, Answer(outcome="skipped"))
    for _ in range(4):
        label_next(path)
    sample = random_sample(path)
    assert {each.id for each in sample.drawn} == {f"row-{number}" for number in order[1:6]}
    assert (sample.skipped, len(sample.others)) == (1, 2)


def test_the_sample_has_a_repeated_text_as_often_as_the_stream_and_asks_about_it_once(pile):
    path = opened(pile([f"Text {n}." if n % 3 else "Again." for n in range(600)]))
    asked = [label_next(path) for _ in range(100)]
    drawn = [each.text for each in random_sample(path).drawn]
    assert asked.count("Again.") == 1
    assert drawn.count("Again.") / len(drawn) == pytest.approx(1 / 3, abs=0.1)


def test_a_check_sample_lacks_what_was_learnt_and_has_no_suggestions_after_a_restart(pile):
    def is_learnt(documents):
        return {at for at, each in enumerate(documents) if each.text.startswith("Learnt")}

    file, overrides = (
        pile(["Learnt.", "New.", "Learnt."]),
        ProjectOverrides(["a", "b"], is_check=True),
    )
    path = open_project(file, overrides, ReadOptions(), leave_out=is_learnt)
    opened(pile(["Learnt.", "New.", "Learnt.", "New."]))
    with Project.open(path, write=True) as project:
        view = assignment_view(project, next_assignment(project, "me", "active", [2], True))
        assert (view["drawn"], view["withheld"], project.records.pile()) == ("random", "check", [2])
    assert [each.id for each in random_sample(path).withheld] == ["row-1", "row-3"]


def test_a_second_project_of_a_pile_does_not_begin_with_the_firsts_documents(pile, tmp_path):
    paths = [opened(pile(200), project=tmp_path / name) for name in ("first", "second")]
    first, second = ({label_next(path) for _ in range(12)} for path in paths)
    assert len(first & second) < 4


def test_the_same_table_of_descriptions_undoes_nothing_that_the_page_changed(pile):
    table = {"a": "Fees.", "b": "Post.", "c": "Bugs."}
    path = opened(pile(), None, descriptions=table)
    with Project.open(path, write=True) as project:
        for change in (("a", "money", None), (None, "a", None), ("b", "b", "Parcels.")):
            change_class(project, *change)
    edited = {"money": "Fees.", "b": "Parcels.", "c": "Bugs.", "a": ""}
    assert training_set(path).describe(table) == edited
    assert training_set(opened(path, None, descriptions=table)).descriptions == edited
    table |= {"a": "Charges.", "d": "Logins."}
    grown = training_set(opened(path, None, descriptions=table))
    assert grown.descriptions == edited | {"money": "Charges.", "d": "Logins."}


def test_a_label_that_is_corrected_in_the_file_is_taken_unless_the_page_has_answered(pile):
    path = opened(pile([{"text": text, "label": "a"} for text in ("One.", "Two.", "One.")]))
    with Project.open(path, write=True) as project:
        settling = assign_chosen(project, 2, "me")
        project.assignments.save(settling, Answer(outcome="labelled", labels=["a"]), settler="me")
    given = [("One.", "b"), ("Two.", "b"), ("One.", "a")]
    opened(pile([{"text": text, "label": label} for text, label in given]))
    assert {each.text: each.label for each in read_documents([path])} == {"One.": "b", "Two.": "a"}


def test_a_new_class_under_an_old_name_takes_no_imported_answer_at_the_next_start(pile):
    path = opened(file := pile([{"text": "One.", "label": "a"}]))
    with Project.open(path, write=True) as project:
        change_class(project, "a", "money", None)
        change_class(project, None, "a", None)
    assert [each.label for each in answers(opened(file))] == ["money"]
