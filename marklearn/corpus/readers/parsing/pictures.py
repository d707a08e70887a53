"""Telling a picture that may hold text, which is not read, from a logo or a signature."""

import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from PIL.Image import Image

UNREAD = (
    "it has a scan or a picture that may hold text. Save it as PDF, and run text recognition "
    "(OCR) on that."
)
# As shares of the page. A smaller picture is an ornament, and a larger one is never passed over.
SMALL_SHARE, _LARGE_SHARE = 0.04, 0.25
# The same for a picture in a mail or a web page, in pixels of its shorter side.
_SMALL_PIXELS, _LARGE_PIXELS = 250, 1000
# Of its longer side. A signature's picture is narrower.
_WIDE_PIXELS = 800
MOST_PIXELS = 50_000_000
# Print is this many lines, along each of which ink begins or ends this often.
_LINES, _EDGES = 3, 50


def may_hold_text(share: float, load: Callable[[], "Image | None"]) -> bool:
    """Judge a picture that covers a share of its page. `load` gives None if it cannot be seen."""
    return share >= _LARGE_SHARE or (share >= SMALL_SHARE and has_print(load()))


def on_screen_may_hold_text(content: bytes) -> bool:
    if (image := opened(content)) is None:
        return len(content) > 20_000
    side = min(image.size)
    # A clipping of a few lines is wide and low.
    is_some = side >= _SMALL_PIXELS or max(image.size) >= _WIDE_PIXELS
    return side >= _LARGE_PIXELS or (is_some and has_print(image))


def opened(content: bytes) -> "Image | None":
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF", "BMP", "TIFF"))
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def has_print(image: "Image | None") -> bool:
    """Tell whether the picture has lines of many small strokes on an even ground.

    One that cannot be looked at may have.
    """
    import numpy as np

    if image is None or image.width * image.height > MOST_PIXELS:
        return True
    try:
        # On a transparent ground, the strokes are in the opacity alone.
        alpha = image.getchannel("A") if "A" in image.getbands() else None
        grey = alpha if alpha and alpha.getextrema()[0] == 0 else image.convert("L")
        grey.thumbnail((1600, 1600))
    except (OSError, ValueError, SyntaxError):
        return True
    pixels = np.asarray(grey, dtype=np.int16)
    ink = np.abs(pixels - int(np.median(pixels))) > 60
    # A scan may lie on its side.
    return bool(ink.mean() < 0.35) and max(_lines(ink), _lines(ink.T)) >= _LINES


def _lines(ink: "np.ndarray") -> int:
    import numpy as np

    is_busy = np.count_nonzero(np.diff(ink, axis=1), axis=1) >= _EDGES
    bands = np.flatnonzero(np.diff(is_busy, prepend=False, append=False)).reshape(-1, 2)
    return int(np.count_nonzero(bands[:, 1] - bands[:, 0] >= 3))
