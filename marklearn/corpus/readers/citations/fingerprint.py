"""What tells one paper from another, and the comparison of two records."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

from marklearn.corpus.readers.citations import RIS_KEY, column_values, doi_key, listed_values
from marklearn.corpus.readers.citations.markup import without_markup
from marklearn.corpus.record import Document

# Signs count, for "HER2+" is not "HER2-", and so does the point in "1.5 mg".
_WORD = regex.compile(r"\d+(?:\.\d+)+|[\p{Han}\p{Hiragana}]|[\p{L}\p{M}\p{N}]+|[+#<>]")
_ASCII_WORD = re.compile(r"\d+(?:\.\d+)+|[a-z\d]+|[+#<>]")
_SPELLED = str.maketrans(
    dict(zip("øłđı≥≤", "oldi><", strict=True))
    | {"æ": "ae", "œ": "oe", "\xad": ""}
    | dict.fromkeys(map(chr, range(0x300, 0x370)), "")
    | {chr(code): unicodedata.name(chr(code)).split()[-1].lower() for code in range(0x3B1, 0x3CA)}
)
# What Ovid, Embase and PubMed add to a title.
_ADDED = re.compile(
    r"(?<=\S)\s*+\[(?:references|review|\d+ refs|see comments?|erratum appears in [^\]]{1,200}"
    r"|article in \w+|\w+(?:ish|ese|an|ch)|in process citation)\]",
    re.IGNORECASE,
)
_SUBTITLE = re.compile(r"[:.?] | [-–—] ")
_COPYRIGHT = re.compile(r"(©|\(c\)|copyright\b).{0,120}", re.IGNORECASE)
_NO_TITLE = {"notavailable", "notitle", "notitleavailable", "titlenotavailable", "untitled", "na"}
_NO_AUTHOR = re.compile(r"\W*(anon(ymous)?|no authors?\b.*|unknown|et al|others|n/?a)?\W*", re.I)
# These words of a title say nothing of its subject.
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """a an the of to in on for from by with at this our s re et al author authors editor
        editors editorial guest letter letters reply replies response comment comments commentary
        correspondence introduction preface foreword special issue section book books review
        reviews erratum errata correction corrigendum note notes news abstract abstracts poster
        oral session presentations discussion invited chief message president paper article""",
    )
)
_JOINING = ("the", "of", "and", "for", "in", "on")
_TELLING_WORDS = 3
_ABSTRACT_CHARACTERS = 800
# The shares of word pairs that two abstracts have in common.
_ALIKE, _SAME = 0.5, 0.9
_AUTHORS_COMPARED = 6
_NUMBER = re.compile(r"\d+")


class _Author(NamedTuple):
    surname: str
    initial: str

    def is_like(self, other: "_Author") -> bool:
        """Tell whether two names may be one, as "van Dijk" and "Dijk, A." are."""
        initials = {self.initial, other.initial} - {""}
        return self.surname == other.surname and len(initials) < 2


@dataclass(frozen=True, order=True, slots=True)
class Fingerprint:
    """The parts of a record that are compared. An empty one is unknown."""

    year: str
    authors: tuple[_Author, ...]
    doi: str
    # Its words without spaces, so that "follow-up" is "followup".
    title: str
    # The same, up to a subtitle.
    main_title: str
    # Whether the title could name one paper, as "Reply to the letter" cannot.
    is_telling: bool
    journal: str
    volume: str
    issue: str
    page: str
    # Only its opening.
    abstract: str
    # Whether it has a database's number or link.
    has_address: bool
    # Digests of the text, and of the text with every field.
    text: bytes
    digest: bytes

    @property
    def is_blank(self) -> bool:
        """Whether it says so little that an equal record may well be of another paper."""
        return not (
            self.is_telling or self.abstract or self.doi or self.authors or self.has_address
        )

    def lookup_keys(self) -> list[tuple[object, ...]]:
        """Return keys of which every two records that can match share one."""
        first = self.authors[0].surname if self.authors else ""
        keys: list[tuple[object, ...]] = [
            ("doi", self.doi) if self.doi else (),
            ("doi and title", self.doi, self.title) if self.doi else (),
            ("title", self.title) if self.title else (),
            ("title and author", self.title, first) if self.title and first else (),
            ("author", first, self.year) if first and self.abstract else (),
            ("text", self.text),
        ]
        return [key for key in keys if key]

    def differs_from(self, other: "Fingerprint") -> bool:
        """Tell whether two records are plainly of different papers, whatever they share."""
        if _differ(self.doi, other.doi):
            return True
        # A paper is often online in the year before it is printed.
        if self.year and other.year and abs(int(self.year) - int(other.year)) > 1:
            return True
        if _differ(self.volume, other.volume) and not (self.doi and other.doi):
            return True
        if self.authors and other.authors and not self._shares_authors(other):
            return True
        return bool(self.abstract and other.abstract) and self._overlap(other) < _ALIKE

    def match(self, other: "Fingerprint") -> str:
        """Return what shows two records to be one paper, or "" if in doubt."""
        if self.digest == other.digest:
            return "same in every field"
        has_doi, has_title = bool(self.doi and other.doi), self.title == other.title != ""
        if not (has_doi or has_title or self.title == "" or other.title == ""):
            return ""
        if self.differs_from(other):
            return ""
        has_authors = bool(self.authors and other.authors)
        has_abstract = self._has_abstract_of(other)
        if has_title:
            is_match = self.is_telling or has_abstract or self._has_place_of(other)
        elif not (self.title and other.title):
            is_match = self.text == other.text and bool(self.abstract)
            is_match |= has_abstract and (has_doi or has_authors)
            is_match |= has_doi and has_authors and self._has_place_of(other)
        else:
            # One DOI under two titles: a subtitle was dropped, or the title translated.
            shorter, longer = sorted((self, other), key=lambda each: len(each.title))
            is_cut = shorter.is_telling and longer.main_title == shorter.title
            is_match = _signs(self.title) == _signs(other.title) and (
                has_abstract or (is_cut and has_authors and not _differ(self.page, other.page))
            )
        shared = {"DOI": has_doi, "title": has_title, "authors": has_authors}
        shared |= {"year": self.year == other.year != "", "abstract": has_abstract}
        return f"same {', '.join(name for name, it in shared.items() if it)}" if is_match else ""

    def _shares_authors(self, other: "Fingerprint") -> bool:
        """Tell whether the first authors are one, or most of the shorter list are in the other."""
        fewer, more = sorted((self.authors, other.authors), key=lambda it: (len(it), it))
        shared = sum(any(map(each.is_like, more)) for each in fewer)
        return fewer[0].is_like(more[0]) or shared > max(1, len(fewer) / 2)

    def _has_place_of(self, other: "Fingerprint") -> bool:
        """Tell whether two records stand in one place of one journal, as far as they say."""
        places = [(each.year, each.volume, each.issue, each.page) for each in (self, other)]
        if any(map(_differ, *places)) or (self.abstract and other.abstract):
            return False
        if self.doi and other.doi:
            return True
        is_dated = bool(self.authors and other.authors and self.year and other.year)
        return is_dated and not _differ(self.journal, other.journal)

    def _overlap(self, other: "Fingerprint") -> float:
        if self.abstract == other.abstract:
            return 1
        ours, theirs = _word_pairs(self.abstract), _word_pairs(other.abstract)
        return len(ours & theirs) / min(len(ours), len(theirs))

    def _has_abstract_of(self, other: "Fingerprint") -> bool:
        """Tell whether both have one abstract, but for headings, a copyright line or a cut."""
        if not (self.abstract and other.abstract) or self._overlap(other) < _SAME:
            return False
        # The last figure may have been cut in two.
        ours, theirs = (_NUMBER.findall(it.abstract.rstrip("0123456789")) for it in (self, other))
        return all(map(str.__eq__, ours, theirs))


def fingerprint(document: Document) -> Fingerprint:
    text, values = document.text, column_values(document.extra)
    if isinstance(fields := document.extra.get(RIS_KEY), list):
        values |= {it[0]: str(it[1]) for it in fields if it[0] in ("VL", "IS", "SP", "AN", "UR")}
    title = text[: document.title_end] or values.get("TI", "")
    main, *subtitle = _SUBTITLE.split(_ADDED.sub("", without_markup(title)), maxsplit=1)
    main_words, more = ([it for it in _words(x) if it != "and"] for x in (main, "".join(subtitle)))
    words = main_words + more
    abstract = without_markup(text.removeprefix(title)[: 2 * _ABSTRACT_CHARACTERS])
    year = re.search(r"\d{4}", values.get("PY", ""))
    names = listed_values("AU", values.get("AU", ""))[:_AUTHORS_COMPARED]
    volume, issue, page = (_first_number(values.get(tag, "")) for tag in ("VL", "IS", "SP"))
    return Fingerprint(
        year=year[0] if year else "",
        authors=tuple(filter(None, map(_author, names))),
        doi=doi_key(values.get("DO", "")),
        title="" if "".join(words) in _NO_TITLE else "".join(words),
        main_title="".join(main_words),
        is_telling=len(set(words) - _COMMON) >= _TELLING_WORDS,
        # Its initials, which its abbreviation has too.
        journal="".join(it[0] for it in _words(values.get("T2", "")) if it not in _JOINING),
        volume=volume,
        issue=issue,
        page=page,
        abstract="" if _COPYRIGHT.fullmatch(abstract) else abstract[:_ABSTRACT_CHARACTERS],
        has_address="AN" in values or "UR" in values,
        text=(digest := _digest(text)),
        digest=_digest(f"{digest!r}{sorted(document.extra.items())}"),
    )


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:16]


def _words(text: str) -> list[str]:
    """Return the words without case or accents, and with Greek letters spelt out."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    letters = unicodedata.normalize("NFKD", text.replace("™", "")).casefold()
    return _WORD.findall(letters.translate(_SPELLED))


@lru_cache
def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(_words(text))) or {(text, "")}


def _author(name: str) -> _Author | None:
    """Read "Varga, Ilona", "Varga I.", "I Varga" or "Ilona Varga"."""
    if _NO_AUTHOR.fullmatch(name):
        return None
    surname, comma, given = name.partition(",")
    if not comma:
        first, _, last = name.strip().rpartition(" ")
        is_initials = last.isupper() and len(re.sub(r"\W", "", last)) < 4
        surname, given = (first, last) if first and is_initials else (last, first)
    surnames = [it for it in _words(surname) if len(it) > 1 and it != "jr"] or _words(name)
    if not surnames:
        return None
    # Müller is Mueller in some databases, and Muller in others.
    return _Author(re.sub(r"(?<=[aou])e", "", surnames[-1]), "".join(_words(given))[:1])


def _first_number(value: str) -> str:
    return match[0].lstrip("0") if (match := _NUMBER.search(value)) else ""


def _signs(title: str) -> list[str]:
    return re.findall(r"[+#<>]", title)


def _differ(first: str, second: str) -> bool:
    return bool(first and second) and first != second
