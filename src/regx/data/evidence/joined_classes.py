"""Finding two or three columns whose values together spell out a row's class."""

import math
from itertools import combinations

import numpy as np

from regx.data.evidence.give_aways import BEYOND_CHANCE, TYPING_ERRORS
from regx.data.evidence.values import codes_of, spaced_rows
from regx.engine.arrays import Index, Matrix

# A column takes part if it has up to this many values. Of those, the most telling are tried.
MOST_VALUES = 50
MOST_CANDIDATES = 12
SEARCHED_ROWS = 5_000
# A cell is one combination of the columns' values.
ROWS_PER_CELL = 5


def find_joined(x: Matrix, y: Index) -> list[int]:
    """Return the fewest columns that together give the class away, or an empty list."""
    rows = spaced_rows(len(y), SEARCHED_ROWS)
    y = y[rows]
    codes = [codes_of(values) for values in x[rows].T]
    coarse = [j for j in range(len(codes)) if 0 < codes[j].max() < MOST_VALUES]
    candidates = sorted(coarse, key=lambda j: _impurity(codes[j], y))[:MOST_CANDIDATES]
    for size in (2, 3):
        for subset in combinations(candidates, size):
            cells = np.ravel_multi_index([codes[j] for j in subset], [MOST_VALUES] * size)
            if _determine_class(codes_of(cells), y, tried=math.comb(len(coarse), size)):
                return sorted(subset)
    return []


def _determine_class(cells: Index, y: Index, tried: int) -> bool:
    """Whether nearly every cell has one class, beyond what chance gives in `tried` subsets."""
    counts = _counts_by_class(cells, y)
    if len(counts) * ROWS_PER_CELL > len(y):
        return False
    class_sizes = np.bincount(y)
    right = counts.max(axis=1)
    missed = len(y) - right.sum()
    if missed > TYPING_ERRORS * (len(y) - class_sizes.max()):
        return False
    # The chance that each cell's first row is followed by so many others of its class.
    shares = class_sizes[counts.argmax(axis=1)] / len(y)
    log_chance = (right - 1) @ np.log(shares) + missed * math.log(len(y))
    return bool(log_chance < -math.log(BEYOND_CHANCE * tried))


def _counts_by_class(cells: Index, y: Index) -> Index:
    """Count the rows in a table of cells by classes."""
    classes = y.max() + 1
    size = (cells.max() + 1) * classes
    return np.bincount(cells * classes + y, minlength=size).reshape(-1, classes)


def _impurity(cells: Index, y: Index) -> float:
    """Score how mixed the cells' classes are: Gini impurity in rows, plus 1 for each cell."""
    counts = _counts_by_class(cells, y)
    return float(len(y) - np.sum(counts**2 / counts.sum(axis=1, keepdims=True)) + len(counts))
