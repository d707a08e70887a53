"""The arXiv API: asked slowly, checked when a page is short, and resumed from a cache."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import ParseError, fromstring
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from marklearn.errors import InputError, NetworkError
from marklearn.files import atomic_file, cache_folder, json_digest
from marklearn.terminal import note

if TYPE_CHECKING:
    import requests

_SECONDS_BETWEEN_REQUESTS = 3
_TIMEOUT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 600
_TRIES = 7
# An empty page may claim that there are no results, so that is believed only when repeated.
_TIMES_TO_BELIEVE = 3
_IDS_A_REQUEST = 100
_RESULTS_A_PAGE = 500
_RESULTS_A_QUERY = 10_000
_RESUME = "Run the command again later: what it has fetched is kept."
_NAMESPACES = {
    "": "http://www.w3.org/2005/Atom",
    "arxiv": "http://arxiv.org/schemas/atom",
    "opensearch": "http://a9.com/-/spec/opensearch/1.1/",
}


@dataclass(frozen=True)
class Paper:
    # Without its version.
    id: str
    title: str
    abstract: str
    # The primary one first.
    categories: tuple[str, ...]
    submitted: datetime


@dataclass(frozen=True)
class Page:
    # Of the whole query.
    total: int
    papers: tuple[Paper, ...] = ()
    # Counts the blank entries that can stand for unknown ids too.
    entries: int = 0
    error: str | None = None


def read_page(body: bytes) -> Page | None:
    """Parse a reply of the API. Anything but a whole feed gives None."""
    try:
        feed = fromstring(body)
        entries = feed.findall("entry", _NAMESPACES)
        for entry in entries:
            if "/api/errors#" in _text(entry, "id"):
                return Page(0, error=_text(entry, "summary") or _text(entry, "id"))
        papers = tuple(_paper(entry) for entry in entries if _text(entry, "summary"))
        return Page(int(_text(feed, "opensearch:totalResults")), papers, len(entries))
    except (ParseError, ValueError):
        return None


def without_version(identifier: str) -> str:
    return re.sub(r"v\d+$", "", identifier)


def collapsed(text: str) -> str:
    """Collapse white space. Abstracts may be hard-wrapped, so offsets count in this form."""
    return " ".join(text.split())


def _paper(entry: Element) -> Paper:
    listed = [
        category.get("term", "")
        for tag in ("arxiv:primary_category", "category")
        for category in entry.findall(tag, _NAMESPACES)
    ]
    return Paper(
        id=without_version(_text(entry, "id").split("/abs/")[-1]),
        title=_text(entry, "title"),
        abstract=_text(entry, "summary"),
        categories=tuple(dict.fromkeys(listed)),
        submitted=datetime.fromisoformat(_text(entry, "published")),
    )


def _text(element: Element, tag: str) -> str:
    return collapsed(element.findtext(tag, "", _NAMESPACES))


class _TransientError(Exception):
    """The request failed in a way that a retry may mend."""


@dataclass
class ArxivClient:
    """A client that spaces its requests on one connection. Use one for a whole job."""

    url: str = "https://export.arxiv.org/api/query"
    sleep: Callable[[float], None] = time.sleep
    # Whether pages are kept. A search that ends at the present is never made twice.
    cached: bool = True
    _next_request: float = field(default=0.0, init=False)

    def by_id(self, identifiers: Iterable[str]) -> dict[str, Paper]:
        """The latest version of each of these papers that arXiv has."""
        wanted = list(dict.fromkeys(map(without_version, identifiers)))
        found: dict[str, Paper] = {}
        for first in range(0, len(wanted), _IDS_A_REQUEST):
            batch = wanted[first : first + _IDS_A_REQUEST]
            page = self._page({"id_list": ",".join(batch)}, 0, len(batch), expected=len(batch))
            found |= {paper.id: paper for paper in page.papers}
        return found

    def search(self, query: str, since: datetime, until: datetime) -> Iterator[Paper]:
        """Each paper submitted in that time once, newest first. Pages are fetched as needed.

        The cache never expires, so the same search gives the same papers again.
        """
        seen = set()
        while True:
            stamps = " TO ".join(f"{each.astimezone(UTC):%Y%m%d%H%M}" for each in (since, until))
            window = {
                "search_query": f"({query}) AND submittedDate:[{stamps}]",
                "sortBy": "submittedDate",
                "sortOrder": "descending",
            }
            oldest = until
            for start in range(0, _RESULTS_A_QUERY, _RESULTS_A_PAGE):
                page = self._page(window, start, _RESULTS_A_PAGE)
                for paper in page.papers:
                    oldest = paper.submitted
                    if paper.id not in seen:
                        seen.add(paper.id)
                        yield paper
                if start + _RESULTS_A_PAGE >= page.total:
                    return
            # A query gives no more. Dates count in minutes, so the next one overlaps it by one.
            if (earlier := oldest + timedelta(minutes=1)) >= until:
                raise InputError(f'arXiv has too many papers of one date for "{query}". Narrow it.')
            until = earlier

    def _page(self, query: Mapping[str, str], start: int, size: int, expected: int = 1) -> Page:
        """Fetch a full page. A total below `expected` is asked for again, and never cached."""
        parameters = {**query, "start": str(start), "max_results": str(size)}
        kept = cache_folder() / "arxiv" / f"{json_digest([self.url, parameters])}.xml"
        if self.cached and kept.is_file() and (stored := read_page(kept.read_bytes())):
            return stored
        retrying = Retrying(
            retry=retry_if_exception_type(_TransientError),
            stop=stop_after_attempt(_TRIES),
            wait=wait_exponential(2 * _SECONDS_BETWEEN_REQUESTS),
            # The request itself waits, since the server may have asked for longer.
            sleep=self._hold_off,
            before_sleep=_note_retry,
            reraise=True,
        )
        for _ in range(_TIMES_TO_BELIEVE):
            try:
                body, page = retrying(self._request, parameters, start, size)
            except _TransientError as error:
                raise NetworkError(
                    f"{self.url}: {_TRIES} tries failed (last, {error}). {_RESUME}"
                ) from None
            if page.total >= expected:
                if self.cached:
                    with atomic_file(kept) as draft:
                        draft.write_bytes(body)
                break
        return page

    def _request(self, parameters: Mapping[str, str], start: int, size: int) -> tuple[bytes, Page]:
        import requests

        if (wait := self._next_request - time.monotonic()) > _LONGEST_WAIT_SECONDS:
            raise NetworkError(f"{self.url}: it asks for {wait / 60:.0f} minutes' rest. {_RESUME}")
        if wait > 0:
            self.sleep(wait)
        try:
            response = self._session.get(self.url, params=parameters, timeout=_TIMEOUT_SECONDS)
        except requests.RequestException:
            raise _TransientError("the connection failed") from None
        finally:
            self._next_request = time.monotonic() + _SECONDS_BETWEEN_REQUESTS
        status = response.status_code
        if status >= 500 or status in (408, 429):
            self._hold_off(_retry_after(response))
            raise _TransientError(f"the server answered {status}")
        page = read_page(response.content)
        if status != 200 or (page and page.error):
            cause = (page and page.error) or f"the server answered {status}"
            raise InputError(f"{self.url}: the query was refused ({cause}). Check what it names.")
        if page is None:
            raise _TransientError("the reply was not a feed")
        # Past the first page, an earlier one has said that there are results.
        if page.entries < min(size, page.total - start) or (start and not page.total):
            raise _TransientError("a page came short")
        return response.content, page

    def _hold_off(self, seconds: float) -> None:
        self._next_request = max(self._next_request, time.monotonic() + seconds)

    @cached_property
    def _session(self) -> "requests.Session":
        import requests

        session = requests.Session()
        session.headers["User-Agent"] = "marklearn"
        return session


def _note_retry(state: RetryCallState) -> None:
    note(f"arXiv: {state.outcome and state.outcome.exception()}. Asking again.")


def _retry_after(response: "requests.Response") -> float:
    """Return the seconds that Retry-After asks for. The header holds seconds or a date."""
    from requests.adapters import Retry
    from urllib3.exceptions import InvalidHeader

    with suppress(InvalidHeader, ValueError):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0
