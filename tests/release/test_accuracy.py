"""A guard on real data, since the made-up corpora are too easy to show a loss of accuracy."""

import json
import random

import pytest

from marklearn import RationaleClassifier
from marklearn.errors import NetworkError


def test_default_classifier_learns_asrs_from_twenty_highlighted_reports(public_data):
    # The training file alone, so that the test split has no say in the defaults.
    reports = json.loads(public_data("asrs/aviation.train.json").read_text(encoding="utf-8"))
    random.Random(0).shuffle(reports)
    texts, labels = ([report[key] for report in reports] for key in ("text", "label-0"))
    rationales = [
        [(start, min(end, len(report["text"]))) for start, end in report["spans-0"]]
        for report in reports[:20]
    ]
    try:
        classifier = RationaleClassifier().fit(texts[:20], labels[:20], rationales=rationales)
    except NetworkError:
        pytest.skip("the default encoder cannot be downloaded")
    assert classifier.score(texts[20:120], labels[20:120]) >= 0.75
