import csv
import json
from dataclasses import replace
from statistics import fmean

import pytest
from scipy import stats
from sklearn.metrics import f1_score
from support import set_params

from marklearn.learners import METHODS
from marklearn.study import steps
from marklearn.study.report import published
from marklearn.study.report.answer import differences_from_paper, headline
from marklearn.study.report.figure import learning_curves
from marklearn.study.report.findings import Findings
from marklearn.study.results import Results
from marklearn.study.workspace.folder import Study


def test_answer_is_the_labels_needed_to_match_divided_by_the_budget(report_of, table):
    def said(*given, **settings):
        return " ".join(report_of(*given, **settings).summary().split())

    assert "worth more than 2.5 plain labels to LwR-RC, and about 4.0 by the mean curves." in said(
        0.72
    )
    assert "one highlighted document was worth more than 5.0 plain labels to LwR-RC." in said(0.9)
    study = report_of(0.7, report__answer_budget=10)
    assert study.summary().startswith("On toy, at 10 documents, one highlighted document was")
    assert json.loads((study.report / "metrics.json").read_text())["toy"]["worth_in_labels"] == 1.5
    rows = table(study, "worth_in_labels.csv")
    assert [float(row["worth_in_labels"]) for row in rows] == pytest.approx([3.75, 1.5, 0.75])
    assert [row["shown_more_than"] for row in rows] == ["2.5", "1.0", ""]


@pytest.mark.parametrize(
    ("mean", "reason"),
    [(0.45, "p = 0.993"), (0.522, "p = 0.031, and p = 0.094 after Holm")],
)
def test_answer_claims_no_worth_that_the_adjusted_test_does_not_support(report_of, mean, reason):
    said = " ".join((study := report_of(mean)).summary().split())
    assert "worth_in" not in (study.report / "metrics.json").read_text()
    assert ("Labels only scored higher: 50.0% against 45.0%." in said) == (mean < 0.5)
    assert said.startswith("On toy, at 4 documents, the tests do not show that highlights were")
    assert f"no significant gain: {reason}" in said


def test_headline_names_a_later_method_that_gains_where_the_first_does_not(folder, report_of):
    output = report_of(0.7).output("train", "toy")
    results = Results.read(output)
    plain = [each for each in results.cells if each.method == "labels-only"]
    idle = [replace(each, method="rb-wavg") for each in plain]
    replace(results, cells=[*results.cells, *idle]).write(output)
    set_params(folder, train__methods=["rb-wavg", "lwr-rc", "labels-only"])
    assert headline(Findings.read(Study.open(folder), "toy")).endswith(
        "plain labels to RB-WAVG. LwR-RC did gain a significant 20.0 points over Labels only. "
        "LwR-RC scored higher: 70.0% against 50.0%."
    )


def test_macro_f1_is_reported_from_the_same_cells_with_their_predictions(small, run_steps, table):
    accuracy = table(run_steps(small), "accuracy.csv")[0]
    set_params(small, report__measure="macro_f1")
    steps.report(study := Study.open(small))
    row, predictions = table(study, "accuracy.csv")[0], table(study, "predictions/toy.csv")

    truth = [each["label"] for each in predictions]
    by_seed = [[each[f"ra-lr budget 4 seed {seed}"] for each in predictions] for seed in (0, 1)]
    for shown, key, average in ((accuracy, "accuracy", "micro"), (row, "macro_f1", "macro")):
        expected = fmean(f1_score(truth, predicted, average=average) for predicted in by_seed)
        assert float(shown["low"]) < float(shown[key]) == pytest.approx(expected)
    assert row["accuracy"] == "" and "Every figure is macro-F1" in study.summary()
    assert "Test macro-F1" in (study.report / "report.html").read_text()


def test_exported_figures_follow_from_the_cells(report_of, table):
    study = report_of(0.7)
    first = table(study, "gains.csv")[0]
    expected = stats.ttest_rel([0.69, 0.7, 0.71], [0.5] * 3, alternative="greater").pvalue
    assert (first["method"], first["baseline"], first["budget"]) == ("lwr-rc", "labels-only", "4")
    assert [
        float(first[name]) for name in ("absolute", "relative", "p", "p_holm")
    ] == pytest.approx([0.2, 0.4, expected, 3 * expected])
    needed = [row for row in table(study, "documents_needed.csv") if row["method"] == "labels-only"]
    assert [round(float(row["documents"]), 1) for row in needed] == [15, 17.5, 20, 20, 20, 20]
    assert needed[-1]["bound"] == "more than"


def test_shipped_figures_are_the_published_ones(public_data):
    columns = {
        "lwr_rc": published.LWR_RC,
        "rb_wavg_bert": published.RB_WAVG,
        "labels_only_bert": published.LABELS_ONLY,
    }
    with public_data("published-accuracy.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name, figures in published.PUBLISHED.items():
        for column, title in columns.items():
            expected = {int(r["budget"]): float(r[column]) for r in rows if r["dataset"] == name}
            assert dict(zip(published.BUDGETS, figures.accuracy[title], strict=True)) == expected


def test_page_opens_with_the_answer_and_needs_nothing_else(folder, report_of, page):
    (folder / "outputs/fetch/toy/card.json").write_text('{"title": "T", "published_as": "ASRS"}')
    address, requests = (report_of(0.7).report / "report.html").as_uri(), []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(address)
    assert requests == [address]
    assert page.inner_text("body").startswith("On ASRS, at 4 documents, one highlighted document")
    assert page.locator("figure svg").first.bounding_box()["height"] > 200
    at_ten = page.locator("table").first.locator("tr").nth(2).inner_text().split("\t")
    assert at_ten == ["10", "70.0 ± 0.6", "60.0 ± 0.0", "1.5", "63.57", "58.88", "58.98"]
    assert "Wang, Sharma and Bilgic (2022)" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_every_method_is_tested_against_its_twin_in_a_summary_that_fits(folder, report_of, table):
    output = report_of(0.7).output("train", "toy")
    results, methods = Results.read(output), ["ra-svm", *sorted(METHODS.keys() - {"ra-svm"})]
    cells = [replace(cell, method=name) for cell in results.cells for name in methods]
    replace(results, cells=cells).write(output)
    set_params(folder, train__methods=methods)
    steps.report(study := Study.open(folder))

    pairs = [(row["method"], row["baseline"]) for row in table(study, "gains.csv")]
    assert pairs[0] == ("ra-svm", "svm")
    assert {("ra-lr", "lr"), ("ra-lr", "labels-only"), ("auto", "labels-only")} < set(pairs)
    assert ("ra-lr", "svm") not in pairs
    summary = (study.report / "summary.txt").read_text()
    assert max(map(len, summary.splitlines())) <= 100
    assert all(method.title in summary for method in METHODS.values())
    assert "Every method but Auto may also" in (study.report / "report.html").read_text()
    findings = Findings.read(study, "toy")
    for group in findings.groups:
        styles = {(it.colour, it.marker, it.dashes) for it in learning_curves(findings, group)}
        assert len(styles) == len(group.methods)
        assert (study.report / f"figures/toy.{group.name}.pdf").read_bytes().startswith(b"%PDF")
    assert (study.report / "references.bib").read_text().count("\n  year = ") == 4


def test_caveat_stands_wherever_the_figures_do(folder, report_of, table):
    caveat = "Model-labelled: made up."
    card = {"title": "T", "caveat": caveat, "credit": "A & B}"}
    (folder / "outputs/fetch/toy/card.json").write_text(json.dumps(card))
    study = report_of(0.7)
    names = [path.name for path in study.report.glob("*.csv")]
    assert len(names) == 7
    assert {row["caveat"] for name in names for row in table(study, name)} == {caveat}
    assert json.loads((study.report / "metrics.json").read_text())["toy"]["caveat"] == caveat
    assert caveat in " ".join(study.summary().split())
    html = (study.report / "report.html").read_text()
    assert html.count(">Model-labelled</text>") == html.count("<svg") == 2
    credits = (study.report / "references.bib").read_text()
    assert r"note = {A \& B\textbraceright{}}" in credits and "Zaidan" not in credits


def test_differences_from_the_paper_follow_the_settings(folder, report_of):
    report_of(0.7)

    def said(**changes):
        set_params(folder, **changes)
        findings = Findings.read(Study.open(folder), "toy")
        encoder = {"name": "google-bert/bert-base-uncased", "pooling": "cls", "max_tokens": 48}
        results = replace(findings.results, encoder=encoder)
        return differences_from_paper(replace(findings, results=results))

    assert "a frozen google-bert/bert-base-uncased and documents are read whole." in said()
    tuned = said(encode__encoder="bert", train__finetune=2, train__max_sentences=64)
    assert "Here only the top 2 of its layers are trained and the λs come from 0 and 0.25" in tuned
    assert "Here" not in said(train__finetune="all", train__lambdas=[0, 0.125, 0.25, 0.5])
