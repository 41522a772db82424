"""A chart's description, and what the two renderers make of it."""

import io
import math
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import regx
from regx.output.charts import fonts, svg
from regx.output.charts.axes import Axis, Scale, named_axis, round_ratios
from regx.output.charts.canvas import ZOOM
from regx.output.charts.chart import UNIT, Chart, Panel, Ramp, Row
from regx.output.charts.colours import BLUE, ORANGE, PALETTE
from regx.output.charts.layout import PLAIN, Layout
from regx.output.charts.marks import band, bar, curve, dots, interval, line
from regx.output.charts.png import png
from regx.output.figures import charts_of
from regx.output.figures.common import log_label
from regx.output.page.blocks import Figure
from regx.output.page.html import render

LONG = "a very long name " * 20


def pixels_of(chart):
    return np.asarray(Image.open(io.BytesIO(png(chart))))


def where_coloured(pixels, colour):
    """The rows and the columns of the pixels that have exactly this colour."""
    return np.nonzero((pixels == np.round(255 * np.array(to_rgb(colour)))).all(axis=2))


def html_of(panel):
    return render("notebook.html", title="", blocks=[Figure("", [], panel)]).split("</style>")[1]


def test_ticks_are_round_and_thin_out_until_their_labels_fit():
    scale = Scale(Axis(), -30, 1030)
    assert [tick.text for tick in scale.ticks(6)] == ["0", "200", "400", "600", "800", "1,000"]
    assert [tick.text for tick in scale.ticks(6, characters=15)] == ["0", "500", "1,000"]
    assert scale.ticks(6, characters=15)[1].place == pytest.approx(0.5)


def test_a_falling_log_axis_has_its_decades_from_right_to_left():
    scale = Scale(Axis("", log_label, round_ratios), math.log(2e6), math.log(500))
    ticks = sorted(scale.ticks(4))
    assert [tick.text for tick in ticks] == ["1e6", "100,000", "10,000", "1,000"]


def test_both_renderers_put_a_dot_where_the_axes_say():
    panel = Panel(Axis(ends=(10, 20)), Axis(ends=(0, 4)), [dots(12, 3, BLUE)])
    chart = Chart("", [panel])
    frame = Layout(chart).cells[0].frame
    rows, columns = where_coloured(pixels_of(chart), BLUE)
    assert columns.mean() == pytest.approx(ZOOM * frame.x_at(0.2), abs=1.5)
    assert rows.mean() == pytest.approx(ZOOM * frame.y_at(0.75), abs=1.5)
    assert 'd="M200,250h0"' in html_of(panel)


def test_bars_run_from_the_top_down_in_proportion_to_their_values():
    rows = [Row("first", [bar(0, 3, BLUE)]), Row("second", [bar(0, 1, ORANGE)])]
    pixels = pixels_of(Chart("", [Panel(Axis(), rows=rows)]))
    first_rows, first_columns = where_coloured(pixels, BLUE)
    second_rows, second_columns = where_coloured(pixels, ORANGE)
    assert first_rows.max() < second_rows.min()
    assert np.ptp(first_columns) == pytest.approx(3 * np.ptp(second_columns), abs=6)


def test_a_gap_breaks_a_line_and_a_straight_stretch_keeps_only_its_ends():
    x = np.linspace(0, 1, 11)
    (path,) = svg.paths([line(x, np.where(np.arange(11) == 5, np.nan, x), BLUE)], UNIT, UNIT)
    assert path["d"].startswith("M0,1000 400,600M600,400 1000,0")


def test_a_heat_map_takes_its_colours_from_its_key_in_both_renderers():
    ramp = Ramp("viridis", Scale(Axis("effect"), -1, 1))
    x = np.arange(3)
    marks = ramp.heat_map(np.array([-1.0, np.nan, 5.0]), x, x + 1, np.full(3, 0.5))
    lowest, *_, highest = ramp.colours()
    assert [mark.colour for mark in marks] == [lowest, highest]
    panel = Panel(Axis(ends=(0, 3)), Axis(ends=(0, 1)), marks, ramp=ramp, is_square=True)
    chart = Chart("", [panel])
    frame = Layout(chart).cells[0].frame
    across = pixels_of(chart)[None, round(ZOOM * frame.y_at(0.55))]
    assert frame.height == frame.width
    assert len(where_coloured(across, lowest)[0]) == pytest.approx(ZOOM * frame.width / 3, abs=3)
    page = html_of(panel)
    assert re.findall('fill="(#.*?)"', page) == [lowest, highest]
    assert f"linear-gradient(to right,{lowest}," in page


def test_panels_share_a_legend_only_if_its_entries_mean_the_same_in_all():
    def layout(*names):
        panels = [Panel(Axis("x"), marks=[line([0, 1], [0, 1], BLUE, name)]) for name in names]
        return Layout(Chart("", panels))

    assert [mark.name for mark in layout("fit", "fit").legend[0]] == ["fit"]
    apart = layout("north", "south")
    assert apart.legend == []
    assert [cell.legend[0][0].name for cell in apart.cells] == ["north", "south"]


def test_the_names_of_lines_that_end_together_do_not_overlap():
    marks = [line([0, 1], [k, 0], colour, "name") for k, colour in enumerate(PALETTE[:5])]
    chart = Chart("", [Panel(Axis(), marks=marks, names_lines=True)])
    right = round(ZOOM * (Layout(chart).cells[0].frame.right + 18))
    names = pixels_of(chart)[:, right:]
    heights = [where_coloured(names, colour)[0] for colour in PALETTE[:5]]
    assert all(upper.max() < lower.min() for upper, lower in pairwise(heights))


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("has_rows", [False, True])
def test_long_names_stay_inside_the_image(columns, has_rows):
    rows = [Row(LONG, interval(1, -5, 5, BLUE), "1")] if has_rows else []
    x_axis = named_axis(LONG, {0.0: LONG, 1.0: LONG, 2.0: LONG}, (-0.5, 2.5))
    marks = [line([0, 2], [0, 1], BLUE, LONG)]
    panel = Panel(x_axis, Axis("" if has_rows else LONG), marks, rows, title=LONG)
    pixels = pixels_of(Chart(LONG, [panel] * columns, columns))
    assert (pixels[[0, -1]] == 255).all() and (pixels[:, [0, -1]] == 255).all()


@pytest.mark.parametrize(
    "values", [[], [0], [7, 7], [np.nan, np.nan], [1, np.inf], [-1e300, 1e300], [1e-300, 2e-300]]
)
def test_any_values_can_be_drawn(values):
    y = np.array(values, dtype=float)
    x = np.arange(len(y))
    panel = Panel(Axis(), Axis(), [band(x, y, y, BLUE), *curve(x, y, BLUE)])
    assert png(Chart("", [panel])).startswith(b"\x89PNG")
    assert not re.search(r"nan|inf", html_of(panel))


def test_names_stay_text():
    name = '<img src="x">$a^2$\n'
    plot = Panel(named_axis(name, {0.0: name}), Axis(name), [dots(0, 0, BLUE, name)])
    for panel in (plot, Panel(Axis(name), rows=[Row(name, [], name, name)])):
        assert "<img" not in html_of(panel)
        assert "&lt;img src=&#34;x&#34;&gt;$a^2$\\n" in html_of(panel)
    assert PLAIN.width("$a^2$") == pytest.approx(sum(map(PLAIN.width, "$a^2$")), abs=1)


def test_a_name_takes_a_font_that_has_its_letters():
    """The usual font lacks this letter, and others that come with matplotlib have it."""
    letter = "\N{MATHEMATICAL BOLD CAPITAL A}"
    unassigned = "\U000e0fff"
    first, second = fonts.runs(f"size {letter}", fonts.REGULAR)
    assert first == ("size ", fonts.REGULAR)
    assert second[0] == letter and second[1] != fonts.REGULAR
    panel = Panel(Axis())
    assert png(Chart(letter, [panel])) != png(Chart(unassigned, [panel]))


def test_the_page_can_show_every_panel_of_a_reports_images():
    report = regx.run("report", "retail").outcome
    charts = [chart for part in report.parts() for chart in charts_of(part).values()]
    assert len(charts) == 11
    for panel in (panel for chart in charts for panel in chart.panels):
        page = html_of(panel)
        assert all(mark.colour in page for mark in panel.all_marks())


def test_a_curves_note_tells_a_gap_from_a_special_value():
    rng = np.random.default_rng(0)
    x = rng.normal(size=900)
    y = np.sin(2 * x) + rng.normal(0, 0.1, 900)
    x[:100], y[:100] = np.nan, 20
    x[100:200], y[100:200] = -999, -20
    settings = {"data.target": "y", "data.placeholders": {"x": [-999]}, "models": ["additive"]}
    result = regx.run(
        "cv", pd.DataFrame({"x": x, "y": y}), settings | {"data.special_values": ["x"]}
    )
    (panel,) = charts_of(result.outcome)["shapes"].panels
    assert panel.x.title == "missing: 20; -999: -20"
