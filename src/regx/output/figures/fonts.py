"""Drawing names in any script, with whichever installed fonts have their characters."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

# It comes with matplotlib.
FONT = "DejaVu Sans"


def add_fallback_fonts(figure: Figure) -> None:
    texts = figure.findobj(Text)
    written = "".join(text.get_text() for text in texts)
    if families := _families_for(frozenset(c for c in written if not c.isascii())):
        for text in texts:
            text.set_fontfamily([FONT, *families])


@cache
def _families_for(characters: frozenset[str]) -> list[str]:
    missing, families = {ord(c) for c in characters} - _characters(font_manager.findfont(FONT)), []
    regular = (
        f for f in font_manager.fontManager.ttflist if f.style == "normal" and f.weight == 400
    )
    for font in sorted(regular, key=lambda font: ("Sans" not in font.name, font.name)):
        if (
            missing
            and not font.name.startswith("Last Resort")
            and missing & _characters(font.fname)
        ):
            missing -= _characters(font.fname)
            families.append(font.name)
    return families


@cache
def _characters(path: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):
        return frozenset(font_manager.get_font(path).get_charmap())
    return frozenset()
