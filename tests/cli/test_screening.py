import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rispy
from support import records, write_records

from marklearn.corpus.readers import ReadOptions
from marklearn.project.importing import open_project
from marklearn.project.screening import add_known
from marklearn.project.settings import ProjectOverrides
from marklearn.screening.simulation import loss


def rare(count=120):
    """Records of which a tenth are about billing, and stand last."""
    both = records(2 * count)
    billing = [each for each in both if each["label"] == "billing"][: count // 10]
    rest = [each for each in both if each["label"] != "billing"][: count - len(billing)]
    return [each | {"id": f"d{place}"} for place, each in enumerate(rest + billing)]


def simulated(cli, data, *flags):
    file = write_records("pile.jsonl", data)
    command = ["simulate", file, "--find", "Billing", "--encoder", "tfidf", "--json", *flags]
    return json.loads(cli(*command).out)


def test_loss_is_0_for_a_perfect_order_and_100_for_its_reverse():
    perfect = np.arange(10) < 3
    assert (loss(perfect), loss(perfect[::-1])) == (0, 100)


def test_simulation_reads_the_known_first_and_everything_once(cli):
    result = simulated(cli, rare(), "--known", "d119", "--known", "d3", "--recall", "0.8")
    assert result["order"][:2] == ["d119", "d3"]
    assert sorted(result["order"]) == sorted(each["id"] for each in rare())
    assert result["loss"] < 10
    assert result["read_for_recall"] <= result["stopped_at"] < 100


def test_seed_decides_the_start(cli):
    first, again, other = (simulated(cli, rare(), "--seed", seed)["order"] for seed in (1, 1, 2))
    assert first == again != other


def test_labels_of_unread_documents_do_not_reach_the_ranking(cli):
    order = simulated(cli, rare(), "--known", "d119")["order"]
    changed = [
        each | {"label": "billing"} if each["id"] in order[31:60] else each for each in rare()
    ]
    assert simulated(cli, changed, "--known", "d119")["order"][:32] == order[:32]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--find", "biling"], 'no document has the label "biling"'),
        (["--find", "billing", "--find", "technical"], "all of the documents are relevant"),
        (["--find", "billing", "--known", "d999"], 'has the id "d999"'),
        (["--find", "billing", "--recall", "95"], "such as 0.95"),
    ],
)
def test_simulation_that_cannot_run_says_why(cli, flags, message):
    assert message in cli("simulate", write_records("pile.jsonl", rare()), *flags, code=2).err


def start_review(name, text):
    Path(name).write_text(text)
    overrides = ProjectOverrides(["relevant", "irrelevant"], goal="screen", criteria="<b>Pain</b>")
    return open_project(Path(name), overrides, ReadOptions(deduplicate=True), None, [])


def test_ris_comes_back_whole_with_the_unread_marked_and_the_duplicate_counted(cli):
    entry = "TY  - JOUR\nTI  - Trial {0}\nAB  - Result {0}.\nDO  - 10.1234/{0}\nVL  - 7\nER  - \n"
    project = start_review("search.ris", "\n".join(entry.format(n) for n in (0, 1, 2, 1)))
    add_known(project, ["10.1234/2"], "maria")
    methods = cli("screened", project).out

    entries = rispy.load(Path("search-screened.ris"), encoding="utf-8")
    tags = [(each["volume"], *each["keywords"]) for each in entries]
    assert tags == [("7", "marklearn: unread")] * 2 + [("7", "marklearn: relevant")]
    assert "Of 4 records identified, 3 remained" in methods
    assert "was not met" in methods
    assert "recall was at least 33%" in methods
    report = Path("search-report.html").read_text()
    assert "Duplicate records removed</th><td>1<" in report
    assert "Records not screened</th><td>2<" in report
    assert "&lt;b&gt;Pain" in report


def test_table_keeps_its_columns_and_is_never_replaced(cli):
    project = start_review("pile.csv", "id,text,read_order\na,One text,x\nb,Another text,y\n")
    add_known(project, ["b"], "maria")
    cli("screened", project)
    with Path("pile-screened.csv").open(encoding="utf-8-sig", newline="") as file:
        keys = ("decision", "decided_by", "read_order", "given_read_order")
        rows = [[row[key] for key in keys] for row in csv.DictReader(file)]
    assert rows == [["unread", "", "", "x"], ["relevant", "maria", "1", "y"]]
    assert "own input" in cli("screened", project, "-o", "pile.csv", code=2).err


def test_only_a_screening_project_has_a_record(cli):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "project-1.marklearn", "old.marklearn")
    assert "not a project of `marklearn screen`" in cli("screened", "old.marklearn", code=2).err
    assert "no such file" in cli("screened", "missing.marklearn", code=2).err
    assert "project" in cli("screened", write_records("pile.jsonl", rare()), code=2).err


def test_table_gives_the_abstract_back_and_has_no_column_of_a_model(cli):
    cli("screened", start_review("pile.csv", "title,abstract,year\nSoil,We dug.,2001\n"))
    (row,) = csv.DictReader(Path("pile-screened.csv").read_text().splitlines(keepends=True))
    assert (row["title"], row["abstract"], row["year"]) == ("Soil", "We dug.", "2001")
    assert not {"label", "confidence", "probability_relevant"} & row.keys()
