"""Two columns that are coordinates: their one effect, in each cell of a map that has rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.inference.estimates import joint_p_value
from regx.experiments.effects.estimation import Effects
from regx.experiments.report.terms.on_rows import AS_IT_IS, ColumnsOnRows, ModelOnRows, Setting
from regx.phrases import short
from regx.table import name_hints
from regx.targets.units import Effect, TargetUnits

# Each coordinate that runs across a map, with the one that runs up it.
_UPWARD = {"longitude": "latitude", "easting": "northing", "x": "y"}
# The cells along a map's longer side.
FEWEST_CELLS = 6
MOST_CELLS = 32
DRAWN_ROWS = 2000
# Rows that lie further out than this share of the others are left off, so that a slip is.
FAR_SHARE = 0.001
# A sentence names a cell only if it has this share of the fullest one's rows.
NAMED_SHARE = 0.02


@dataclass(frozen=True)
class Place:
    # The coordinates across and up, by name and by position.
    names: tuple[str, str]
    columns: tuple[int, int]
    # Of several classes, the one whose chance is shown.
    outcome: str
    units: TargetUnits
    # How far it changes a prediction on average, and that in words.
    movement: float
    movement_text: str
    is_clear: bool
    # The map's corners, as rows, and the size of a cell across and up.
    corners: Matrix
    cell_size: Vector
    # A row for each cell with rows: its centre, and its effect against the average row.
    centres: Matrix
    effects: Matrix
    counts: Index
    # The coordinates of some rows.
    rows: Matrix

    @property
    def label(self) -> str:
        return f"place ({self.names[1]} & {self.names[0]})"

    def sentences(self, level: float) -> Iterator[str]:
        """State the effects of the highest and the lowest cell that many rows lie in."""
        is_named = (self.counts >= NAMED_SHARE * self.counts.max()) & ~np.isnan(self.effects[:, 0])
        cells = np.flatnonzero(is_named)
        highest, lowest = (cells[pick(self.effects[cells, 0])] for pick in (np.argmax, np.argmin))
        high, low = (self.units.change(Effect(*self.effects[k]), level) for k in (highest, lowest))
        yield f"Against the average row, a place near {self._near(highest)} goes with {high}."
        yield f"One near {self._near(lowest)} goes with {low}."

    def _near(self, cell: int) -> str:
        places = 1 - math.floor(math.log10(self.cell_size.min() * 3))
        across, up = (short(round(value, places), 12) for value in self.centres[cell].tolist())
        return f"{self.names[1]} {up} and {self.names[0]} {across}"


def find_places(model: ModelOnRows, by_outcome: Mapping[str, Effects]) -> Iterator[Place]:
    """Yield each pair of coordinates that the model uses, for the outcome that it moves most."""
    for columns, is_on_globe in _coordinates(model):
        if not model.terms_with(columns):
            continue
        on_rows = [ColumnsOnRows(model, columns, outcome) for outcome in by_outcome]
        largest = max(on_rows, key=ColumnsOnRows.movement)
        if place := _place(largest, by_outcome[largest.outcome], is_on_globe):
            yield place


def _coordinates(model: ModelOnRows) -> Iterator[tuple[tuple[int, int], bool]]:
    """Yield the columns across and up of each pair, and whether they are in degrees."""
    numbers = {
        name_hints.coordinate(variable.name): j
        for j, variable in enumerate(model.variables)
        if variable.levels is None and not variable.derived_from
    }
    for (kind, whose), across in ((key, j) for key, j in numbers.items() if key):
        up = numbers.get((_UPWARD.get(kind, ""), whose))
        # With a third, x and y are more likely the sides of a thing.
        if up is not None and not (kind == "x" and ("z", whose) in numbers):
            yield (across, up), kind == "longitude"


def _place(on_rows: ColumnsOnRows, effects: Effects, is_on_globe: bool) -> Place | None:
    model = on_rows.model
    units = model.units(on_rows.outcome)
    across, up = on_rows.columns
    points = model.sample.x[effects.is_used][:, on_rows.columns]
    points = points[~np.isnan(points).any(axis=1)]
    if len(points) < FEWEST_CELLS or not effects.inference.has_term_of([on_rows.columns]):
        return None
    corners = np.quantile(points, [FAR_SHARE, 1 - FAR_SHARE], axis=0, method="inverted_cdf")
    points = points[((corners[0] <= points) & (points <= corners[1])).all(axis=1)]
    if not np.ptp(corners, axis=0).all():
        return None
    corners, cell_size = _square_grid(corners, len(points), is_on_globe)
    places, cell_of_row, counts = np.unique(
        (points - corners[0]) // cell_size, axis=0, return_inverse=True, return_counts=True
    )
    regions = np.split(points[np.argsort(cell_of_row, kind="stable")], counts.cumsum()[:-1])
    maker = effects.maker()
    estimates = effects.estimator(maker.on_features(maker.of_regions(on_rows.columns, regions)))
    level = effects.inference.study.config.effects.level
    by_cell = np.transpose(estimates.interval(level))
    if np.isnan(by_cell[counts >= NAMED_SHARE * counts.max(), 0]).all():
        return None

    if units.is_averaged:
        middles = (region.mean(axis=0).tolist() for region in regions)
        by_cell = np.array(
            [
                on_rows.average_change(AS_IT_IS, Setting(x, others=(y,)), Effect(*effect))
                for (x, y), effect in zip(middles, by_cell.tolist(), strict=True)
            ]
        )
    movement = on_rows.movement()
    return Place(
        names=(model.variables[across].name, model.variables[up].name),
        columns=(across, up),
        outcome=on_rows.outcome,
        units=units.on_average(on_rows.average(AS_IT_IS)),
        movement=movement,
        movement_text=units.movement_text(movement),
        is_clear=joint_p_value(estimates.p_values) * len(model.variables) <= 1 - level,
        corners=corners,
        cell_size=cell_size,
        centres=corners[0] + (places + 0.5) * cell_size,
        effects=by_cell,
        counts=counts,
        rows=points[:: math.ceil(len(points) / DRAWN_ROWS)],
    )


def _square_grid(corners: Matrix, rows: int, is_on_globe: bool) -> tuple[Matrix, Vector]:
    """Return the corners of a square on the ground that holds these, and the size of its cells."""
    middle = corners.mean(axis=0)
    # A degree of longitude is shorter than one of latitude, away from the equator.
    is_in_degrees = is_on_globe and abs(middle[1]) < 85
    lengths = np.array([math.cos(math.radians(middle[1])) if is_in_degrees else 1.0, 1.0])
    spans = np.ptp(corners, axis=0) * lengths
    if spans.max() > MOST_CELLS * spans.min():
        # They cannot be in one unit.
        lengths /= spans
    sides = 1.001 * np.max(np.ptp(corners, axis=0) * lengths) / lengths
    cells = int(np.clip(math.sqrt(rows) / 3, FEWEST_CELLS, MOST_CELLS))
    return middle + np.outer([-0.5, 0.5], sides), sides / cells
