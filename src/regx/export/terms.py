"""Each kind of term in model.json as an expression, and as a table that people can read."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import product
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from regx.engine.arrays import Array
from regx.export.expressions import (
    Constants,
    Curve,
    Document,
    Entry,
    Match,
    Named,
    Node,
    among,
    call,
    choice,
    filled,
    floor,
    is_gap,
    match,
    unless_gaps,
)
from regx.export.features import Features
from regx.phrases import short

Saved = Mapping[str, Any]
MISSING = "(missing)"
OTHER = "(any other)"


class Rows(NamedTuple):
    """Some rows of a term's table: a list of labels for each heading, and the effects."""

    labels: Sequence[Constants]
    effects: Constants
    # Whether each effect is a slope, which is multiplied by a number.
    per_unit: bool = False


class TermFormula(NamedTuple):
    expression: Node
    # Its table. The rows are in the order of the saved entry's `rows`, if it has those.
    headings: Sequence[str] = ()
    table: Sequence[Rows] = ()
    # What it leaves to the base value: a line is measured from its column's mean.
    base: float = 0.0


class _Position(NamedTuple):
    """Where a row lies on an axis: between two places, and a share of the way to the second."""

    below: Node
    above: Node | None = None
    share: Node | None = None


def _rows(
    name: str, labels: Sequence[Any], effects: Sequence[float], per_unit: bool = False
) -> Rows:
    return Rows(
        [Constants(f"{name} keys", tuple(labels))], Constants(name, tuple(effects)), per_unit
    )


class Terms:
    """Writes the terms of one model. Those with the same axis share its position."""

    def __init__(self, features: Features, lists_lines: bool) -> None:
        self._lists_lines = lists_lines
        self._features = features
        self._positions: dict[str, _Position] = {}

    def number(self, name: str, entry: Saved) -> TermFormula:
        features = self._features
        if "missing" in entry:
            return self._flag(name, entry)
        (column, power), *others = entry["numbers"].items()
        if others or power > 1:
            return self.product(name, entry)
        mean = features.number(column).mean
        slope = entry["coefficient"]
        if self._lists_lines and "at" in entry:
            values = [slope * (knot - mean) for knot in entry["at"]]
            curve = {"column": column, "knots": entry["at"], "values": values, "missing": 0.0}
            return self.curve(name, curve | {"slopes": [slope, slope]})._replace(base=slope * mean)
        x = features.value(column)
        rows = _rows(name, [f"each unit above {short(mean, 6)}"], [slope], per_unit=True)
        line = unless_gaps([x], Entry(rows.effects, 0) * (x - mean), gap=0)
        return TermFormula(line, [column], [rows], base=slope * mean)

    def _flag(self, name: str, entry: Saved) -> TermFormula:
        """The effect of a special value, or of any other gap."""
        features = self._features
        column = entry["missing"]
        label = short(entry["special"], 12) if "special" in entry else MISSING
        rows = _rows(name, [label], [entry["coefficient"]])
        effect = Entry(rows.effects, 0)
        if "special" in entry:
            cases = [(features.cells.has_code(column, [entry["special"]]), effect)]
            return TermFormula(choice(*cases, otherwise=0), [column], [rows])
        flag = unless_gaps([features.value(column)], 0, gap=effect)
        if special := dict(features.number(column).special):
            flag = choice((features.cells.has_code(column, special), 0), otherwise=flag)
        return TermFormula(flag, [column], [rows])

    def product(self, name: str, entry: Saved) -> TermFormula:
        rows = _rows(name, ["each unit"], [entry["coefficient"]], per_unit=True)
        return TermFormula(self._times_numbers(Entry(rows.effects, 0), entry), [name], [rows])

    def _times_numbers(self, effect: Node, entry: Saved) -> Node:
        features = self._features
        factors = [
            filled(features.value(column), features.number(column).mean)
            for column, power in entry.get("numbers", {}).items()
            for _ in range(power)
        ]
        return reduce(mul, factors, effect)

    def levels(self, name: str, entry: Saved) -> TermFormula:
        features = self._features
        columns = entry["categories"]
        listed = entry.get("effects", ())
        per_unit = "numbers" in entry
        labels = [
            Constants(f"{column} levels", features.labels(column, (e["levels"][k] for e in listed)))
            for k, column in enumerate(columns)
        ]
        effects = Constants(name, tuple(effect["coefficient"] for effect in listed))
        other = _rows(name, [OTHER], [entry["coefficient"]], per_unit)
        effect: Node = Entry(other.effects, 0)
        if listed:
            effect = Match(*self._cell_keys(columns, labels), effects, effect)
        table = [Rows(labels, effects, per_unit), other]
        return TermFormula(self._times_numbers(effect, entry), columns, table)

    def _cell_keys(self, columns: Sequence[str], labels: list[Constants]) -> tuple[Node, Constants]:
        """Return a row's key, and that of each listed cell: its level, or a number for several."""
        if len(columns) == 1:
            return self._features.value(columns[0]), labels[0]
        key: Node | int = 0
        keys: Array = np.zeros(len(labels[0].values), dtype=np.int64)
        for column, of_cells in zip(columns, labels, strict=True):
            places = {level: k for k, level in enumerate(dict.fromkeys(of_cells.values), 1)}
            place = match(self._features.value(column), f"{column} places", places, 0)
            key = key * (len(places) + 1) + Named(f"{column} place", place)
            keys = keys * (len(places) + 1) + [places[level] for level in of_cells.values]
        name = " ".join(columns)
        return Named(f"{name} cell", key), Constants(f"{name} cells", tuple(keys.tolist()))

    def curve(self, name: str, entry: Saved) -> TermFormula:
        features = self._features
        column = entry["column"]
        x = self._measure(entry)
        special = list(dict(features.number(column).special)) if "special" in entry else []
        heights = _rows(name, entry["knots"], entry["values"])
        gap_labels = [MISSING, *(short(code, 12) for code in special)]
        gaps = _rows(f"{name} gaps", gap_labels, [entry["missing"], *entry.get("special", ())])
        table = [heights, gaps]
        slopes = None
        if any(entry.get("slopes", ())):
            labels = ["slope below the first", "slope above the last"]
            table.append(_rows(f"{name} slopes", labels, entry["slopes"], per_unit=True))
            slopes = table[-1].effects
        cases = [
            (features.cells.has_code(column, [code]), Entry(gaps.effects, k))
            for k, code in enumerate(special, 1)
        ]
        cases.append((is_gap(x), Entry(gaps.effects, 0)))
        on_curve = Curve(x, heights.labels[0], heights.effects, slopes)
        return TermFormula(choice(*cases, otherwise=on_curve), [name], table)

    def _measure(self, entry: Saved) -> Node:
        """Return what a curve or an axis reads: a column, a ratio or a difference."""
        first = self._features.value(entry["column"])
        if "over" in entry:
            second = self._features.value(entry["over"])
            value: Node = choice((among(second, "zero", [0]), None), otherwise=first / second)
        elif "minus" in entry:
            second = self._features.value(entry["minus"])
            value = first - entry["times"] * second
        else:
            return first
        return Named(_axis_name(entry), unless_gaps([first, second], value))

    def table(self, name: str, entry: Saved) -> TermFormula:
        """Interpolate between the table's cells round the row, one axis at a time."""
        axes = entry["axes"]
        sides = [
            (*axis["knots"], MISSING)
            if "knots" in axis
            else (*self._features.labels(axis["column"], axis["levels"]), OTHER)
            for axis in axes
        ]
        effects = Constants(name, tuple(np.ravel(entry["values"]).tolist()))

        def value_from(axis: int, start: Node | int) -> Node:
            if axis == len(axes):
                return call("element", effects, start)
            below, above, share = self._position(axes[axis])
            stride = math.prod(map(len, sides[axis + 1 :]))
            lower = value_from(axis + 1, start + below * stride)
            if above is None or share is None:
                return lower
            return (1 - share) * lower + share * value_from(axis + 1, start + above * stride)

        labels = [Constants(name, side) for side in zip(*product(*sides), strict=True)]
        return TermFormula(value_from(0, 0), list(map(_axis_name, axes)), [Rows(labels, effects)])

    def _position(self, axis: Saved) -> _Position:
        key = repr(axis)
        if key not in self._positions:
            self._positions[key] = self._locate(axis)
        return self._positions[key]

    def _locate(self, axis: Saved) -> _Position:
        name = _axis_name(axis)
        if "levels" in axis:
            labels = self._features.labels(name, axis["levels"])
            places = {level: k for k, level in enumerate(labels)}
            place = match(self._features.value(name), f"{name} places", places, len(places))
            return _Position(Named(f"{name} place", place if places else 0))
        x = self._measure(axis)
        knots = Constants(f"{name} knots", tuple(axis["knots"]))
        on_knots = Curve(x, knots, Constants(f"{name} places", tuple(range(len(knots.values)))))
        position = Named(f"{name} position", unless_gaps([x], on_knots, gap=len(knots.values)))
        below = Named(f"{name} below", floor(position))
        above = Named(f"{name} above", choice((position > below, below + 1), otherwise=below))
        return _Position(below, above, Named(f"{name} share", position - below))

    def words(self, name: str, entry: Saved) -> TermFormula:
        weights = Document(f"{name} weights", entry["weights"])
        return TermFormula(call("weigh", self._features.value(entry["column"]), weights))


def _axis_name(axis: Saved) -> str:
    if "over" in axis:
        return f"{axis['column']} / {axis['over']}"
    if "minus" in axis:
        return f"{axis['column']} {-axis['times']:+g} {axis['minus']}"
    return str(axis["column"])


# By the kind of term: what writes it, given its name and its entry.
WRITERS: dict[str, Callable[[Terms, str, Saved], TermFormula]] = {
    "number": Terms.number,
    "product": Terms.product,
    "levels": Terms.levels,
    "curve": Terms.curve,
    "pair": Terms.table,
    "table": Terms.table,
    "words": Terms.words,
}
