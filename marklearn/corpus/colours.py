"""The colours of highlights, by the names that people give them."""

import colorsys
import re
from bisect import bisect_right
from collections.abc import Collection

from marklearn.errors import InputError, suggest

# The values of w:highlight.
WORD_COLOURS = {
    **{"yellow": "#ffff00", "green": "#00ff00", "cyan": "#00ffff", "magenta": "#ff00ff"},
    **{"blue": "#0000ff", "red": "#ff0000", "lightGray": "#c0c0c0", "darkYellow": "#808000"},
    **{"darkGreen": "#008000", "darkCyan": "#008080", "darkMagenta": "#800080"},
    **{"darkBlue": "#000080", "darkRed": "#800000", "darkGray": "#808080", "black": "#000000"},
}
# Each name that `colour_name` gives, with a colour of that name.
NAMED_COLOURS = {
    **{"yellow": "#ffff00", "green": "#00ff00", "turquoise": "#00ffff", "pink": "#ff00ff"},
    **{"blue": "#0000ff", "red": "#ff0000", "orange": "#ff9900", "purple": "#9933ff"},
    **{"grey": "#c0c0c0", "dark yellow": "#808000", "dark green": "#008000", "teal": "#008080"},
    **{"dark blue": "#000080", "dark red": "#800000", "brown": "#804000", "dark grey": "#808080"},
    "black": "#000000",
}
_SYNONYMS = {
    **{"cyan": "turquoise", "aqua": "turquoise", "magenta": "pink", "violet": "purple"},
    **{"dark turquoise": "teal", "dark cyan": "teal", "dark orange": "brown", "lime": "green"},
    **{"dark pink": "purple", "dark magenta": "purple", "dark purple": "purple"},
}
# The hue, in degrees, at which each name gives way to the next.
_HUE_ENDS = (15, 40, 70, 160, 200, 255, 295, 345)
_HUES = ("red", "orange", "yellow", "green", "turquoise", "blue", "purple", "pink", "red")
# What a colour is called by someone who uses no other that is like it.
_LOOSELY = {"turquoise": "blue", "teal": "turquoise", "brown": "orange"}


def colour_name(colour: str) -> str:
    """Name a #rrggbb by its hue, so that every program's yellow is yellow, however pale."""
    parts = bytes.fromhex(colour[1:])
    if max(parts) < 48:
        return "black"
    hue = 360 * colorsys.rgb_to_hsv(*parts)[0]
    name = "grey" if max(parts) - min(parts) < 16 else _HUES[bisect_right(_HUE_ENDS, hue)]
    name = f"dark {name}" if max(parts) < 144 else name
    return _SYNONYMS.get(name, name)


def parse_colour(written: str) -> str:
    """Return a colour that a person wrote as a key of NAMED_COLOURS, or as #rrggbb."""
    if match := re.fullmatch(r"#?([0-9a-f]{6})", written := written.strip().lower()):
        return f"#{match[1]}"
    name = re.sub(r"^(bright|light|pale)\W*", "", written.replace("gray", "grey"))
    name = re.sub(r"^dark\W*", "dark ", name)
    if (name := _SYNONYMS.get(name, name)) not in NAMED_COLOURS:
        advice = suggest(name, NAMED_COLOURS)
        raise InputError(f'"{written[:40]}" is no known colour, nor one like #ffcc00. {advice}')
    return name


def matching_colour(colour: str, listed: Collection[str]) -> str | None:
    """Return the one among `parse_colour`'s results that stands for a #rrggbb, if any does."""
    if colour in listed:
        return colour
    parts, name = bytes.fromhex(colour[1:]), colour_name(colour)
    loose = "pink" if name == "red" and min(parts) > 128 else _LOOSELY.get(name, name.split()[-1])
    if name in listed:
        return name
    alike = [each for each in listed if each.startswith("#") and colour_name(each) == name]

    def distance(other: str) -> int:
        return sum((a - b) ** 2 for a, b in zip(parts, bytes.fromhex(other[1:]), strict=True))

    return min(alike, key=distance, default=loose if loose in listed else None)
