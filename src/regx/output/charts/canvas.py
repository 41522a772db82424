"""An image to draw marks and text on, measured in the page's pixels from its top left.

Marks go straight to matplotlib's rasteriser, Agg, and text to Pillow. A matplotlib figure spends
most of its time on making artists, laying them out and setting text.
"""

import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, IdentityTransform
from PIL import Image, ImageDraw

from regx.output.charts import fonts
from regx.output.charts.axes import Scale
from regx.output.charts.chart import UNIT, elided
from regx.output.charts.colours import WHITE
from regx.output.charts.marks import Mark, rectangles
from regx.phrases import printable

# The image's pixels for each of the page's.
ZOOM = 1.35


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def x_at(self, place: float) -> float:
        """The position that is this share of the way across the box."""
        return self.left + place * self.width

    def y_at(self, place: float) -> float:
        """The position that is this share of the way up the box."""
        return self.bottom - place * self.height


class TextStyle(NamedTuple):
    size: float = 13
    colour: str = "#1b1f24"
    font: str = fonts.REGULAR

    def width(self, text: str) -> float:
        pixels = round(ZOOM * self.size)
        runs = fonts.runs(printable(text), self.font)
        return sum(fonts.sized(font, pixels).getlength(run) for run, font in runs) / ZOOM

    def fitted(self, text: str, width: float) -> str:
        """The text, cut in the middle if it is wider than this."""
        text = printable(text)
        while len(text) > 3 and (needed := self.width(text)) > width:
            text = elided(text, min(int(len(text) * width / needed), len(text) - 1))
        return text


class Canvas:
    def __init__(self, width: float, height: float) -> None:
        self._size = (round(ZOOM * width), round(ZOOM * height))
        # At this resolution, Agg's point is one of the page's pixels.
        self._agg: Any = RendererAgg(*self._size, 72 * ZOOM)  # type: ignore[no-untyped-call]
        # Each line of text, as its colour, its top left corner and its mask. Text goes over marks.
        self._texts: list[tuple[str, tuple[int, int], Image.Image]] = []
        self.draw([rectangles(-1, 2, -1, 2, WHITE)], Box(0, 0, width + 1, height + 1))

    def draw(self, marks: Iterable[Mark], box: Box, x: Scale = UNIT, y: Scale = UNIT) -> None:
        """Paint the marks, clipped to a box that the scales `x` and `y` span."""
        bottom = self._size[1] - ZOOM * box.bottom
        frame = Bbox.from_bounds(ZOOM * box.left, bottom, ZOOM * box.width, ZOOM * box.height)
        for layer in (layer for mark in marks for layer in mark.layers()):
            places = np.column_stack([x.place(layer.x), y.place(layer.y)])
            self._paint(layer, Path(frame.p0 + places * frame.size), frame)

    def write(
        self,
        text: str,
        x: float,
        y: float,
        style: TextStyle,
        *,
        align: float = 0.0,
        is_upright: bool = False,
    ) -> None:
        """Write a line of text with its start (`align` 0), middle (0.5) or end (1) at (x, y).

        `is_upright` rotates the text to read from the bottom up.
        """
        length = style.width(text)
        pixels = round(ZOOM * style.size)
        # The strip has this margin before the text, and above and below the middle of its letters.
        strip = Image.new("L", (round(ZOOM * length) + 2 * pixels, 2 * pixels))
        drawing = ImageDraw.Draw(strip)
        left = float(pixels)
        for run, file in fonts.runs(printable(text), style.font):
            font = fonts.sized(file, pixels)
            drawing.text((left, round(1.35 * pixels)), run, fill=255, font=font, anchor="ls")
            left += font.getlength(run)
        if is_upright:
            strip = strip.transpose(Image.Transpose.ROTATE_90)
            bottom = round(ZOOM * (y + align * length)) + pixels
            corner = (round(ZOOM * x) - pixels, bottom - strip.height)
        else:
            corner = (round(ZOOM * (x - align * length)) - pixels, round(ZOOM * y) - pixels)
        self._texts.append((style.colour, corner, strip))

    def png(self) -> bytes:
        image = Image.frombuffer("RGBA", self._size, self._agg.buffer_rgba()).convert("RGB")
        for colour, corner, mask in self._texts:
            image.paste(colour, corner, mask)
        file = io.BytesIO()
        image.save(file, "png", compress_level=3)
        return file.getvalue()

    def _paint(self, mark: Mark, path: Path, frame: Bbox) -> None:
        pen = mark.pen
        colour = to_rgba(mark.colour, pen.opacity)
        context = self._agg.new_gc()
        context.set_linewidth(0)
        # A dot at the edge is drawn whole.
        context.set_clip_rectangle(frame.padded(ZOOM * pen.width / 2 if pen.form == "dots" else 1))
        if pen.is_square:
            context.set_snap(True)
        if pen.form == "dots":
            disc = Affine2D().scale(ZOOM * pen.width / 2)
            self._agg.draw_markers(
                context, Path.unit_circle(), disc, path, IdentityTransform(), colour
            )
        elif pen.form == "area":
            self._agg.draw_path(context, path, IdentityTransform(), colour)
        else:
            context.set_foreground(colour)
            context.set_linewidth(pen.width)
            context.set_capstyle("butt" if pen.is_square or pen.dash else "round")
            context.set_dashes(0, [pen.dash, pen.dash] if pen.dash else None)
            self._agg.draw_path(context, path, IdentityTransform())
