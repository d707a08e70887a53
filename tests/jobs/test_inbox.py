import os
import shutil
from pathlib import Path

import pytest

from marklearn.corpus.readers import ReadOptions
from marklearn.jobs.inbox import Inbox
from marklearn.jobs.ledger import open_ledger


@pytest.fixture
def collect(tmp_path):
    (tmp_path / "inbox").mkdir()

    def collect(**options):
        for path in (tmp_path / "inbox").iterdir():
            os.utime(path, (0, 0))  # So that it has rested.
        inbox = Inbox(tmp_path, tmp_path / "inbox", tmp_path / "out", ReadOptions(**options))
        with open_ledger(tmp_path / "ledger") as ledger:
            report = inbox.collect(ledger)
            return report, [document for _, document in ledger.unlabelled("model", "1")]

    return collect


def test_mail_and_citations_are_queued_once_even_if_renamed(collect, examples, tmp_path):
    for name in ("mail/billing/t1.eml", "search.ris"):
        shutil.copy(examples / name, tmp_path / "inbox")
    ids = ["s1", "s2", "s3", "t1", "t1/letter.docx"]
    assert [document.id for document in collect()[1]] == ids
    Path(tmp_path, "inbox/t1.eml").rename(tmp_path / "inbox/t9.eml")
    assert [document.id for document in collect()[1]] == ids


def test_bad_rows_are_a_fault_until_they_may_be_skipped(collect, tmp_path):
    (tmp_path / "inbox/a.csv").write_text("id,text\n1,a,b\n2,Fine\n")
    assert "row 2" in collect()[0].faults[0]
    report, queued = collect(skip_bad_rows=True)
    assert not report.faults and "Left out 1 record" in report.text
    assert [document.text for document in queued] == ["Fine", ""]
    assert "row 2" in queued[1].unread
