"""The evidence of a row as passages to show, and the colours of their classes."""

import colorsys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from marklearn.corpus.colours import NAMED_COLOURS
from marklearn.corpus.labels import class_position

# Word's highlighters that text can be read through: cyan, green, magenta, yellow and red.
_FIRST_COLOURS = ("00ffff", "00ff00", "ff00ff", "ffff00", "ff0000")
_GOLDEN_ANGLE = 137.5
# Word's light grey, for a passage that only comes closest to a class.
GREY = "c0c0c0"


@dataclass
class Passage:
    """A sentence of evidence, with the classes that it speaks for, strongest first."""

    start: int
    end: int
    # Its weight, as a share of the strongest passage's for the same class.
    strength: float
    page: int | None
    # That of the first class, as six hexadecimal digits.
    colour: str
    labels: list[str] = field(default_factory=list)
    # Whether it is only the best passage for a class that the document was not given.
    is_closest: bool = False
    # Whether its colour alone would not tell its classes to someone who reads a copy back.
    needs_name: bool = False

    @property
    def comment(self) -> str:
        """The readers take a comment that is a class's name for that class."""
        names = "; ".join(self.labels)
        return f"Closest to {names}, which was not found" if self.is_closest else names

    @property
    def tint(self) -> str:
        return tint(self.colour, self.strength)


def in_pieces(text: str, passages: Iterable[Passage]) -> Iterator[tuple[str, Passage | None]]:
    """Yield the whole text in order, cut where each passage starts and ends."""
    position = 0
    for passage in sorted(passages, key=lambda each: each.start):
        if passage.end > position:
            yield text[position : passage.start], None
            yield text[max(position, passage.start) : passage.end], passage
            position = passage.end
    yield text[position:], None


def marked_colours(classes: Sequence[str], labels: Mapping[str, str]) -> dict[str, str]:
    """Return each class's first colour in a descriptions table, given the label of each colour."""
    return {
        classes[position]: NAMED_COLOURS.get(colour, colour).removeprefix("#")
        for colour, label in reversed([*labels.items()])
        if (position := class_position(label, classes)) is not None
    }


def class_colours(classes: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Give each class a colour of its own: the one that people marked it with, or a free one."""
    hues = ((255 + _GOLDEN_ANGLE * step) / 360 for step in count())
    further = (_hexadecimal(colorsys.hls_to_rgb(hue % 1, 0.45, 0.9)) for hue in hues)
    free = (each for each in chain(_FIRST_COLOURS, further) if each not in chosen.values())
    return {name: chosen.get(name) or next(free) for name in classes}


def tint(colour: str, strength: float = 1) -> str:
    """Mix the colour with white, so that black text shows through. Weaker evidence is paler."""
    share = 0.2 + 0.3 * strength
    return _hexadecimal(1 - share * (1 - part / 255) for part in bytes.fromhex(colour))


def legend_of(passages: Iterable[Passage]) -> dict[str, str]:
    """Return what each colour among the passages stands for."""
    return {
        each.colour: f"closest to {each.labels[0]}" if each.is_closest else each.labels[0]
        for each in sorted(passages, key=lambda each: (each.is_closest, each.labels[0]))
    }


def _hexadecimal(parts: Iterable[float]) -> str:
    return bytes(round(255 * part) for part in parts).hex()
