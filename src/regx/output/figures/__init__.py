"""PNG figures, drawn from a result's summary and tables."""

import io
import warnings
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg

from regx.output.figures import cv, duplicates, paths, stability
from regx.output.figures.style import settings
from regx.result import Result

_FIGURES = {
    "paths": paths.figures,
    "cv": cv.figures,
    "duplicates": duplicates.figures,
    "stability": stability.figures,
}


def draw(result: Result) -> dict[str, bytes]:
    images = {}
    with matplotlib.rc_context(settings()), warnings.catch_warnings():
        # A script that no installed font covers is drawn as boxes; the tables have the text.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        for name, figure in _FIGURES[result.command](result) if result.command in _FIGURES else ():
            buffer = io.BytesIO()
            # savefig would lay the figure out and draw it twice.
            canvas: Any = FigureCanvasAgg(figure)
            canvas.print_png(buffer, metadata={"Software": None})
            images[name] = buffer.getvalue()
    return images
