"""A corpus of the newest abstracts in some arXiv categories, without highlights."""

from datetime import UTC, datetime, time
from itertools import islice

from marklearn.corpus.record import Document
from marklearn.corpus.sources.arxiv.client import ArxivClient
from marklearn.corpus.sources.card import ArxivQuery
from marklearn.errors import InputError
from marklearn.progress import counted


def search_categories(query: ArxivQuery, client: ArxivClient) -> tuple[list[Document], list[str]]:
    """The documents, labelled by primary category, and a remark on each class that fell short."""
    since = datetime.combine(query.since, time.min, UTC)
    until = datetime.combine(query.until, time.max, UTC)
    documents, remarks = [], []
    for category in query.categories:
        others = set(query.categories) - {category}
        # "cat:" matches cross-lists too.
        own = (
            paper
            for paper in client.search(f"cat:{category}", since, until)
            if paper.categories[:1] == (category,) and others.isdisjoint(paper.categories)
        )
        papers = list(islice(own, query.per_class))
        if not papers:
            raise InputError(
                f'arXiv has no paper of "{category}" alone from {query.since} to {query.until}. '
                "Check the category's spelling in the card, or widen the dates."
            )
        if len(papers) < query.per_class:
            remarks.append(f"These dates give only {counted(len(papers), 'paper')} of {category}.")
        documents += [
            Document(paper.id, paper.abstract, category, origin=f"arXiv:{paper.id}")
            for paper in papers
        ]
    return documents, remarks
