"""Finding two or three columns whose values together spell out a row's class."""

import math
from itertools import combinations

import numpy as np

from regx.engine.arrays import Index, Matrix

# A column takes part if it has up to so many values. Of those, the most telling are tried.
MOST_VALUES = 50
MOST_CANDIDATES = 12
SEARCHED_ROWS = 5_000
# The rule may miss this share of the rows outside the commonest class, as typing errors would.
MOST_MISSED = 0.01
ROWS_PER_CELL = 5
BEYOND_CHANCE = 1e4


def find_joined(x: Matrix, y: Index) -> list[int]:
    """The fewest such columns, or none."""
    step = -(-len(y) // SEARCHED_ROWS)
    x, y = x[::step], y[::step]
    codes = {j: np.unique(values, return_inverse=True)[1] for j, values in enumerate(x.T)}
    few = [j for j in codes if 0 < codes[j].max() < MOST_VALUES]
    candidates = sorted(few, key=lambda j: _impurity(codes[j], y))[:MOST_CANDIDATES]
    outside = len(y) - np.bincount(y).max()
    for subset in (*combinations(candidates, 2), *combinations(candidates, 3)):
        joined = np.ravel_multi_index([codes[j] for j in subset], [MOST_VALUES] * len(subset))
        counts = _counts(np.unique(joined, return_inverse=True)[1], y)
        if len(counts) * ROWS_PER_CELL > len(y):
            continue
        missed = len(y) - counts.max(axis=1).sum()
        # By chance, each cell's first row would be followed by others of its class this seldom.
        shares = np.bincount(y)[counts.argmax(axis=1)] / len(y)
        log_chance = (counts.max(axis=1) - 1) @ np.log(shares) + missed * math.log(len(y))
        tried = math.comb(len(few), len(subset))
        if missed <= MOST_MISSED * outside and log_chance < -math.log(BEYOND_CHANCE * tried):
            return sorted(subset)
    return []


def _counts(cells: Index, y: Index) -> Index:
    """The rows in each cell, by class."""
    classes = y.max() + 1
    size = (cells.max() + 1) * classes
    return np.bincount(cells * classes + y, minlength=size).reshape(-1, classes)


def _impurity(cells: Index, y: Index) -> float:
    """Gini's, with a row's worth added for each cell, which chance alone would take off."""
    counts = _counts(cells, y)
    return float(len(y) - np.sum(counts**2 / counts.sum(axis=1, keepdims=True)) + len(counts))
