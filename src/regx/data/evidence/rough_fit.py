"""A quick linear fit, good enough to show which patterns the features leave unexplained."""

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector

MAX_NUMBERS = 200
SWEEPS = 4


def rough_fit(x: Matrix, is_category: Mask, y: Vector, rows: Mask | None = None) -> Vector:
    """Every row's prediction, from a fit to the given `rows`.

    The numbers get a light ridge and each category its levels' shrunken means, in turn.
    """
    rows = np.ones(len(y), dtype=bool) if rows is None else rows
    count, centre = int(rows.sum()), y[rows].mean()
    scale = np.abs(y[rows] - centre).max() or 1.0
    left = (y - centre) / scale
    numbers = _standardised(x[:, ~is_category], rows)
    # Too many columns would fit anything.
    strongest = np.argsort(-np.abs(left[rows] @ numbers[rows]), kind="stable")
    numbers = numbers[:, strongest[: min(max(count // 5, 1), MAX_NUMBERS)]]
    fitted = numbers[rows]
    inverse = np.linalg.inv(fitted.T @ fitted + 0.1 * np.eye(fitted.shape[1]))
    categories = [np.unique(column, return_inverse=True)[1] for column in x[:, is_category].T]
    for _ in range(SWEEPS if categories else 1):
        left -= numbers @ (inverse @ (left[rows] @ fitted))
        for codes in categories:
            levels = int(codes.max()) + 1
            sizes = np.bincount(codes[rows], minlength=levels)
            left -= (np.bincount(codes[rows], left[rows], levels) / (sizes + 10))[codes]
    return np.asarray(y - scale * left)


def _standardised(x: Matrix, rows: Mask) -> Matrix:
    """Gaps get the mean."""
    seen = ~np.isnan(x)
    x = np.where(seen, x, 0.0)
    x = np.where(seen, x - x[rows].sum(axis=0) / np.maximum(seen[rows].sum(axis=0), 1), 0.0)
    deviation = x[rows].std(axis=0)
    return np.asarray(x / np.where(deviation > 0, deviation, 1.0))
