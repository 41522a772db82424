"""Setting names in any script, with whichever installed fonts have their characters."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from PIL import ImageFont

_BUNDLED = Path(matplotlib.get_data_path()) / "fonts/ttf"
REGULAR = str(_BUNDLED / "DejaVuSans.ttf")
BOLD = str(_BUNDLED / "DejaVuSans-Bold.ttf")


def runs(text: str, font: str) -> list[tuple[str, str]]:
    """Split the text into runs that a single font can draw, as (run, font file) pairs.

    A character that no font has is drawn as a box; the tables have the text.
    """
    if text.isascii():
        return [(text, font)]
    stretches = [("", font)]
    for character in text:
        stretch, current = stretches[-1]
        # A space stays in its stretch, so that words which run right to left keep their order.
        needed = current if character == " " else _font_with(character, font)
        if needed == current:
            stretches[-1] = (stretch + character, current)
        else:
            stretches.append((character, needed))
    return stretches


@cache
def sized(font: str, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font, pixels)


@cache
def _font_with(character: str, preferred: str) -> str:
    """The file of the first font that has the character, or the preferred one if none has."""
    fonts = (preferred, REGULAR, *_installed())
    return next((font for font in fonts if ord(character) in _characters(font)), preferred)


@cache
def _installed() -> list[str]:
    """The files of the upright fonts of normal weight, with the sans-serif ones first."""
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400
        # This one claims every character, and has only a symbol for each script.
        if not font.name.startswith("Last Resort")
    ]
    fonts.sort(key=lambda font: ("Sans" not in font.name, font.name))
    return [font.fname for font in fonts]


@cache
def _characters(font: str) -> frozenset[int]:
    """The code points that a font's file has; none if it has gone since it was listed."""
    with suppress(OSError, RuntimeError):
        return frozenset(font_manager.get_font(font).get_charmap())
    return frozenset()
