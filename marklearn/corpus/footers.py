"""Finding the signatures, footers and letterheads that different texts have in common.

An ending is a footer if it follows texts that differ by more than a greeting or a name. An opening
takes far more such texts to be a letterhead, since one text under several signatures looks alike.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, islice, pairwise

import numpy as np

from marklearn.corpus.partition import text_key
from marklearn.corpus.words import words

# In words. A shorter footer joins no texts, and a longer one is likelier a forwarded text.
_SHORTEST, _LONGEST = 8, 200
# A text's own part must be longer than a greeting, and counts for at most `_SHORTEST` words.
_GREETING = 3
# The words of different texts that show a footer, and that show one against appearances.
_ENOUGH, _PLENTY = 2 * _SHORTEST, 8 * _SHORTEST
# So many words of a sender's own, such as a name, may follow a footer.
_SIGN_OFF = 6
_MOST_COMPARED, _MOST_LAYERS = 100, 4
# Where mail programs begin a quoted message. A reply's signature stands above that.
_QUOTE = re.compile(
    r"(?<!\S)(?:On|Am|Le|El|Em|Op|Il) .{0,200}?\s(?:wrote|schrieb|a écrit|escribió|escreveu"
    r"|schreef|ha scritto)\b|^(?:[-_]{4}|(?:From|Von|De|Van|Da) ?: |Begin forwarded|(?:>.*\n?)+)",
    re.MULTILINE,
)

# The stretches of a text's own words, each from its start to its end.
Body = tuple[tuple[int, int], ...]


def plain_words(text: str) -> list[str]:
    key = text_key(text)
    return [key[word.start : word.end] for word in words(key)]


def bodies(texts: Sequence[str]) -> list[Body]:
    """Return where each text's own parts start and end, among its `plain_words`."""
    whole = [_numbered(text) for text in texts]
    heads = _without_endings(whole, _ENOUGH, _SIGN_OFF)
    own = _without_endings([each[::-1] for each in heads], _PLENTY, 0)
    found = []
    for head, body, parts in zip(heads, own, _without_signatures(texts, whole), strict=True):
        kept = ((max(start, len(head) - len(body)), min(end, len(head))) for start, end in parts)
        inside = tuple((start, end) for start, end in kept if start < end)
        found.append(inside or ((len(head) - len(body), len(head)),))
    return found


def _without_signatures(texts: Sequence[str], whole: Sequence[np.ndarray]) -> list[Body]:
    """Cut each text into the messages that it quotes, and all but the last before its footer."""
    starts = [_message_starts(text) for text in texts]
    if all(len(each) == 1 for each in starts):
        return [((0, len(each)),) for each in whole]
    messages = [np.split(text, own[1:]) for text, own in zip(whole, starts, strict=True)]
    cut = iter(_without_endings([it for each in messages for it in each], _ENOUGH, _SIGN_OFF))
    found = []
    for text, own in zip(whole, starts, strict=True):
        parts = [(start, start + len(next(cut))) for start in own]
        found.append((*parts[:-1], (own[-1], len(text))))
    return found


@lru_cache(maxsize=4096)
def _message_starts(text: str) -> tuple[int, ...]:
    places = [0, *(match.start() for match in _QUOTE.finditer(text))]
    lengths = (len(plain_words(text[start:end])) for start, end in pairwise(places))
    return tuple(sorted({0, *accumulate(lengths)}))


@lru_cache(maxsize=4096)
def _numbered(text: str) -> np.ndarray:
    """Number the words. Those with digits are all alike, as a footer may hold a date or an id."""
    numbers = (zlib.crc32(each.encode()) if each.isalpha() else 0 for each in plain_words(text))
    return np.fromiter(numbers, np.uint32)


def _without_endings(given: Sequence[np.ndarray], needed: int, slack: int) -> list[np.ndarray]:
    """Cut layer by layer, as a company's disclaimer follows each sender's signature."""
    texts = list(given)
    for _ in range(_MOST_LAYERS):
        groups = _by_ending(texts, slack)
        cuts = [(each, _footer([*each.values()], needed)) for each in groups]
        if not any(length for _, length in cuts):
            break
        for members, length in cuts:
            # A text that is all footer stays whole.
            for index in (i for i, text in members.items() if 0 < length < len(text)):
                texts[index] = members[index][:-length]
    return texts


def _by_ending(texts: Sequence[np.ndarray], slack: int) -> list[dict[int, np.ndarray]]:
    """Group the texts by the commonest run of words near their ends, and end each after that."""

    def runs(text: np.ndarray) -> dict[bytes, int]:
        ends = range(len(text), max(len(text) - slack, _SHORTEST) - 1, -1)
        return {text[end - _SHORTEST : end].tobytes(): end for end in ends}

    counts = Counter(run for text in texts for run in runs(text))
    groups: dict[bytes, dict[int, np.ndarray]] = defaultdict(dict)
    for index, text in enumerate(texts):
        if own := runs(text):
            run = max(own, key=counts.__getitem__)
            groups[run][index] = text[: own[run]]
    return [members for members in groups.values() if len(members) > 1]


def _footer(texts: Sequence[np.ndarray], needed: int) -> int:
    """Return the length of the texts' common ending if it is a footer, and else 0."""
    shortest = min(map(len, texts))
    endings = np.array([text[-shortest:] for text in texts])
    differing = np.flatnonzero((endings != endings[0]).any(axis=0))
    length = shortest - 1 - int(differing.max(initial=-1))
    if length == shortest or length > _LONGEST:
        needed = _PLENTY
    # In an order of their own, so that the answer does not depend on the file's.
    heads = {text[:-length].tobytes(): text[:-length] for text in texts}.values()
    ordered = sorted(heads, key=lambda head: (-len(head), head.tobytes()))
    return length if _different_words(ordered) >= needed else 0


def _different_words(heads: Iterable[np.ndarray]) -> int:
    """Count the words of the heads that share under half of theirs with each one before."""
    different: list[set[int]] = []
    count = 0
    for head in islice(heads, _MOST_COMPARED):
        own = set(head.tolist())
        is_new = all(2 * len(own & other) < min(len(own), len(other)) for other in different)
        if len(own) > _GREETING and is_new:
            different.append(own)
            count += min(len(head), _SHORTEST)
    return count
