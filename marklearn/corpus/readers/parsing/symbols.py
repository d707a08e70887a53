"""The characters of the Symbol and Wingdings fonts, whose codes are not Unicode's."""

_SYMBOL = dict(
    zip(
        [*range(0x20, 0x7F), *range(0xA0, 0xE6), 0xF1, 0xF2],
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
        "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
        "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⟩∫",
        strict=True,
    )
)
# Those that mean something: ticks, boxes, faces and arrows. The rest are ornaments.
_DINGBATS = {
    "wingdings": dict(
        zip(b" JKLopqrx\xa8\xdf\xe0\xe8\xfb\xfc\xfd\xfe", " ☺😐☹☐☐☐☐☒☐←→→✗✓☒☑", strict=True)
    ),
    "wingdings 2": dict(zip(b" OPQRST\xa3", " ✗✓☒☑☒☒☐", strict=True)),
    "wingdings 3": {},
    "webdings": {},
}


def is_symbol_font(font: str) -> bool:
    return font.lower() in ("symbol", *_DINGBATS)


def symbol(code: int, font: str) -> str:
    """Return what a font shows for a code, which Windows moves up to the private U+F000."""
    if not is_symbol_font(font) or not (code < 0x100 or 0xF000 <= code < 0xF100):
        return chr(code)
    return _DINGBATS.get(font.lower(), _SYMBOL).get(code & 0xFF, "•")
