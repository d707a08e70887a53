"""Finding the new papers on arXiv."""

import re
from datetime import UTC, datetime, timedelta

from marklearn.corpus.record import Document
from marklearn.corpus.sources.arxiv.client import ArxivClient
from marklearn.errors import InputError, NetworkError
from marklearn.jobs.ledger import Ledger
from marklearn.jobs.report import Report

_CATEGORY = re.compile(r"[a-z-]+(\.[A-Za-z*-]+)?")
_MOST_DAYS = 15_000


class Papers:
    def __init__(self, wanted: str, days: int) -> None:
        wanted = wanted.strip()
        if ":" not in wanted and not _CATEGORY.fullmatch(wanted):
            raise InputError(
                f'arxiv: "{wanted}" is neither a category, such as cs.CL, nor a query, such as '
                "abs:rationale AND cat:cs.CL."
            )
        if not 1 <= days <= _MOST_DAYS:
            raise InputError(f"days is {days}. Give a number from 1 to {_MOST_DAYS:,}.")
        self._query, self._days = wanted if ":" in wanted else f"cat:{wanted}", days

    def collect(self, ledger: Ledger) -> Report:
        """Queue the new abstracts.

        A paper appears days after its date, so each search overlaps the last one that finished.
        """
        now, last = datetime.now(UTC), ledger.last_search(self._query)
        since = (min(now, datetime.fromisoformat(last)) if last else now) - timedelta(self._days)
        found = 0
        with ledger.transaction():
            try:
                for paper in ArxivClient(cached=False).search(self._query, since, now):
                    found += 1
                    fields = {
                        "title": paper.title,
                        "categories": " ".join(paper.categories),
                        "submitted": paper.submitted.isoformat(),
                    }
                    document = Document(paper.id, paper.abstract, extra=fields)
                    ledger.offer(document, f"https://arxiv.org/abs/{paper.id}", ["arxiv", paper.id])
            except NetworkError as error:
                return Report([], [str(error)])
            ledger.end_search(self._query, now.isoformat())
        nothing = (
            f'arXiv has no paper for "{self._query}" since {since:%Y-%m-%d}. Is it spelt right?'
        )
        return Report([] if found else [nothing])
