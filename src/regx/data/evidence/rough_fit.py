"""A quick linear fit, good enough to show which patterns the features leave unexplained."""

import numpy as np

from regx.data.evidence.values import centred_columns, codes_of, largest_first
from regx.engine.arrays import Mask, Matrix, Vector

# Too many columns would fit anything, so only the strongest numbers are used.
MOST_NUMBERS = 200
ROWS_PER_NUMBER = 5
RIDGE = 0.1
# A level's mean is shrunk as if it had this many more rows, all at zero.
PRIOR_ROWS = 10
SWEEPS = 4


def rough_fit(x: Matrix, is_category: Mask, y: Vector, rows: Mask | None = None) -> Vector:
    """Return every row's prediction, from a fit to `rows`, or to all of them.

    This is backfitting: the numbers get a light ridge, and each category its levels' shrunken
    means, in turn, each on the residuals of the others.
    """
    if rows is None:
        rows = np.ones(len(y), dtype=bool)
    centred = y - y[rows].mean()
    scale = np.abs(centred[rows]).max() or 1.0
    residuals = centred / scale

    numbers = centred_columns(x[:, ~is_category], rows)
    deviations = numbers[rows].std(axis=0)
    numbers /= np.where(deviations > 0, deviations, 1.0)
    most = min(max(int(rows.sum()) // ROWS_PER_NUMBER, 1), MOST_NUMBERS)
    numbers = numbers[:, largest_first(np.abs(residuals[rows] @ numbers[rows]))[:most]]
    training = numbers[rows]
    inverse = np.linalg.inv(training.T @ training + RIDGE * np.eye(training.shape[1]))

    categories = [codes_of(column) for column in x[:, is_category].T]
    for _ in range(SWEEPS if categories else 1):
        residuals -= numbers @ (inverse @ (residuals[rows] @ training))
        for codes in categories:
            levels = int(codes.max()) + 1
            sizes = np.bincount(codes[rows], minlength=levels)
            sums = np.bincount(codes[rows], residuals[rows], minlength=levels)
            residuals -= (sums / (sizes + PRIOR_ROWS))[codes]
    return np.asarray(y - scale * residuals)
