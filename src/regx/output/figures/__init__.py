"""PNG figures, drawn from an outcome."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg

from regx.outcome import Outcome
from regx.output.figures import cv, duplicates, effects, paths, stability
from regx.output.figures.fonts import add_fallback_fonts
from regx.output.figures.style import Figures, settings

_FIGURES: dict[str, Callable[[Any], Figures]] = {
    "paths": paths.figures,
    "cv": cv.figures,
    "duplicates": duplicates.figures,
    "stability": stability.figures,
    "effects": effects.figures,
}


def draw(outcome: Outcome) -> dict[str, bytes]:
    if outcome.command not in _FIGURES:
        return {}
    images = {}
    with matplotlib.rc_context(settings()), warnings.catch_warnings():
        # A script that no installed font covers is drawn as boxes; the tables have the text.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        for name, figure in _FIGURES[outcome.command](outcome):
            add_fallback_fonts(figure)
            buffer = io.BytesIO()
            # savefig would lay the figure out and draw it twice.
            canvas: Any = FigureCanvasAgg(figure)
            canvas.print_png(buffer, metadata={"Software": None})
            images[name] = buffer.getvalue()
    return images
