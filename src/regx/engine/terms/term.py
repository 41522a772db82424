"""What every kind of term provides, and what it may learn from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.moments import Moments
from regx.engine.terms.corpus import Corpus
from regx.errors import RegxError

MAX_FEATURES = 2_000_000


class Cycle(NamedTuple):
    """What makes a column a place on a circle, such as the hour of the day."""

    # After so many units or levels it is back where it began.
    length: int
    # A fit whose rows span less of the time than this cannot tell the cycle from the level.
    least_span: float = 0.0


class Variable(NamedTuple):
    """A column of the table that may explain the target.

    A category has `levels`, where "" stands for a missing cell and None for the pooled rare levels.
    """

    name: str
    levels: tuple[str | None, ...] | None = None
    # For a number with missing cells: a typical value that holds their place on the basis. Each fit
    # swaps it for its own training mean, so it changes nothing but rounding.
    filler: float | None = None
    # Placeholders that have effects of their own. Their cells are gaps, tagged from 1 on.
    special: tuple[float, ...] = ()
    # Whether it is the time in which later rows are forecast from earlier ones.
    is_time: bool = False
    cycle: Cycle | None = None
    # The table's columns that it is derived from, if it is not one itself.
    derived_from: tuple[str, ...] = ()
    # For a text: the n-grams of its rows. Texts follow all other variables in `x`.
    corpus: Corpus | None = None

    @property
    def is_complete_number(self) -> bool:
        return self.levels is None and self.corpus is None and self.filler is None

    @property
    def gap_names(self) -> list[str]:
        """The names of a number's kinds of gap, by tag: "missing", then special values."""
        if self.filler is None:
            return []
        return ["missing", *(f"{value:.12g}" for value in self.special)]


def source_columns(variables: Sequence[Variable], positions: Iterable[int]) -> set[str]:
    """Name the table's columns that some variables need. A date's features all need just one."""
    return {name for j in positions for name in variables[j].derived_from or [variables[j].name]}


def count_levels(variables: Sequence[Variable]) -> int:
    return sum(len(variable.levels or ()) for variable in variables)


def level_name(level: str | None) -> str:
    """Return a level as it is shown, with words for the pool and for a blank."""
    return "(other)" if level is None else level or "(missing)"


class Feature(NamedTuple):
    """One feature of a fit: a weighted sum of its term's basis columns."""

    # Its index in the term's `feature_names`.
    position: int
    # One for each of the term's basis columns.
    weights: Vector
    # What it is divided by before it meets the penalty; NaN stands for its own deviation.
    scale: float = np.nan


class Learned(NamedTuple):
    """A term's features side by side: the fields of `Feature`, with an entry for each."""

    positions: Index
    scales: Vector
    # The features of one term that have the same part share a penalty: the group lasso keeps or
    # drops them together. Parts are numbered from 0, and are no more than the features.
    parts: Index
    # How many weights each has; and those weights, feature by feature, with their basis columns.
    sizes: Index
    columns: Index
    weights: Vector

    @staticmethod
    def of(features: Sequence[Feature]) -> "Learned":
        weights = [feature.weights for feature in features]
        sizes = np.array(list(map(len, weights)), np.int64)
        return Learned(
            positions=np.array([feature.position for feature in features], np.int64),
            scales=np.array([feature.scale for feature in features]),
            parts=np.zeros(len(features), np.int64),
            sizes=sizes,
            columns=np.concatenate([np.arange(size) for size in (0, *sizes)]),
            weights=np.concatenate([[], *weights]),
        )


@dataclass(frozen=True)
class TrainingRows:
    """The statistics of a fit's training rows that a term may learn from.

    The methods take a variable's position. Those for numbers assume a `Number` term, whose first
    two basis columns are the values, with the filler where missing, and a 0 or 1 missing flag.
    """

    variables: Sequence[Variable]
    # Where each variable's basis columns start.
    starts: Index
    # The rows' number, weight and means on the basis, with no cross-products.
    centre: Moments
    variances: Vector

    def mean(self, column: int) -> float:
        """Return a number's mean where it is not missing.

        That is filler + (the filled values' mean - filler) / the share of rows that have a value.
        """
        start = self.starts[column]
        filler = self.variables[column].filler
        origin = self.centre.origin
        offset = self.centre.offset
        if filler is None:
            return float(origin[start] + offset[start])
        # A mean is origin + offset, and the order of these sums keeps its digits.
        present = (1 - origin[start + 1]) - offset[start + 1]
        shift = (origin[start] - filler) + offset[start]
        return filler + float(shift / present) if present > 0 else filler

    def missing_share(self, column: int) -> float:
        """Return the share of the rows that have a gap of any kind."""
        has_gaps = self.variables[column].filler is not None
        return float(self.centre.mean[self.starts[column] + 1]) if has_gaps else 0.0

    def mean_square(self, column: int) -> float:
        """Return a number's mean square, once its gaps are filled with its mean."""
        start = self.starts[column]
        filler = self.variables[column].filler
        square = self.variances[start] + self.centre.mean[start] ** 2
        if filler is not None:
            square += (self.mean(column) ** 2 - filler**2) * self.missing_share(column)
        return float(square)

    def shares(self, column: int) -> Vector:
        """Return each level's share of a category's rows."""
        return self.centre.mean[self.starts[column] : self.starts[column + 1]]


class Term(ABC):
    """One effect of one or more columns. Fitting and `predict` both go through `entries`.

    A term expands each row by itself into `width` basis columns. Its features are combinations of
    those, which it learns from each fit's training rows, so no fit can see its validation rows.
    """

    # The names of its entries in model.json. An entry that does not say has the first.
    kinds: ClassVar[tuple[str, ...]]
    # Whether its features are levels: they add up to one, and are kept or dropped as a group.
    has_levels: ClassVar[bool] = False
    # Whether it is a table of values, whose features mean nothing one by one.
    is_table: ClassVar[bool] = False

    def __init__(
        self, variables: Sequence[Variable], columns: Sequence[int], degree: int = 1
    ) -> None:
        self.variables = variables
        # Positions among the variables.
        self.columns = tuple(columns)
        # The lowest `features.polynomial` at which the term is used.
        self.degree = degree

    @classmethod
    def propose(cls, variables: Sequence[Variable], degree: int) -> Iterable["Term"]:
        """Return the terms of this kind that a model gets without being asked, such as powers."""
        return ()

    @property
    @abstractmethod
    def name(self) -> str:
        """Its name as a config writes it: `x`, `x^2*z` or `colour`."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of its basis columns."""

    def feature_names(self) -> list[str]:
        """Name every feature that it could have. A fit uses those that its rows support."""
        return [self.name]

    @property
    def feature_count(self) -> int:
        return len(self.feature_names())

    def is_indicator(self, position: int) -> bool:
        """Whether this feature is 0 or 1."""
        return False

    def is_smooth(self, position: int) -> bool:
        """Whether this feature is of a bend or an interaction, which is always penalised."""
        return False

    def gap_shares(self, means: Vector) -> Vector:
        """Return the share of rows with each kind of missing value; empty unless for a number."""
        return np.zeros(0)

    def takes_bounds(self, position: int) -> bool:
        """Whether bounds on the term apply to this feature."""
        return True

    @abstractmethod
    def entries(self, x: Matrix) -> Iterator[tuple[int | Index, Vector]]:
        """Expand the rows of `x`, which has a column for each variable, into the basis columns.

        It yields pairs (column, values), by rising column: row i has values[i] in that column. The
        column may be an array with an entry for each row, as it is for a category's levels.
        """

    def expand(self, x: Matrix, out: Matrix, start: int) -> None:
        """Write the `entries` of the rows to the zeros of `out`, from its column `start` on."""
        for columns, values in self.entries(x):
            rows = slice(None) if isinstance(columns, int) else np.arange(len(x))
            out[rows, start + columns] = values

    @abstractmethod
    def learn(self, training: TrainingRows, means: Vector) -> list[Feature] | Learned:
        """Return its features, by rising position. `means` are those of its basis columns."""

    @abstractmethod
    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        """Return its entries in model.json, from a slope for each of `feature_names`."""

    @classmethod
    @abstractmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple["Term", Vector]:
        """Return one saved entry as a term, with a coefficient for each of its basis columns.

        Each number's filler is its training mean, and each category's last level is None, for all
        that were never seen. A damaged entry raises LookupError, TypeError or ValueError.
        """

    def average(self, coefficients: Vector, means: Sequence[Vector]) -> float:
        """Return a loaded term's contribution for an average row; 0 for a centred curve or pair.

        `means` has each number's mean, its share of gaps of any kind and its share of each special
        value; and each category's shares of levels.
        """
        return 0.0

    def evaluate(self, x: Matrix, coefficients: Vector) -> Vector:
        """Return the term's part of each prediction. Trailing zero coefficients may be left off."""
        total = np.zeros(len(x))
        last = np.flatnonzero(coefficients).max(initial=-1)
        for columns, values in self.entries(x):
            if np.all(columns > last):
                break
            total += coefficients[columns] * values
        return total


def find_column(variables: Sequence[Variable], name: str, *, category: bool) -> int:
    """Return the position of a number or a category. Raises LookupError if there is none."""
    for j, variable in enumerate(variables):
        is_category = variable.levels is not None
        if variable.name == name and is_category == category and variable.corpus is None:
            return j
    raise LookupError(name)


def check_feature_limit(limit: int, features: int, where: str = "") -> None:
    """Raise if there are too many features. `where` says in what circumstances the limit holds."""
    if features > limit:
        raise RegxError(
            f"the columns expand to {features:,} features, and the limit is {limit:,}{where}.",
            "lower features.polynomial or features.max_levels, or use fewer interactions.",
        )
