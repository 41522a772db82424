"""A test that many effects are all zero, which has power where each is too faint to show alone.

The statistic is their weighted sum of squares about their mean. That leaves out the error of the
reference level, which they share. If u holds the weighted deviations and S is their covariance,
then with no effects u'u is distributed as z'Sz is for standard normal z. Each z'Sz is the variance
of one more contrast, so a few draws give that distribution's mean and variance, to which a scaled
chi-square is matched (Satterthwaite 1946). It gets half the degrees of freedom that they imply,
since its tail would be too thin where a few levels have most of the noise.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import fdtrc

from regx.engine.arrays import Index
from regx.engine.inference.estimates import Estimates

DRAWS = 64


def scatter_p_value(
    estimator: Callable[[Any], Estimates], contrasts: Any, estimates: Estimates, tested: Index
) -> float:
    """Return the p-value of the `tested` rows of `contrasts`, whose estimates must be known."""
    # Each counts by the rows that it rests on. Its own error would be too noisy a weight.
    roots = np.sqrt(estimates.freedom[tested])
    values = estimates.value[tested]
    deviations = roots * (values - np.average(values, weights=roots**2))
    mixes = roots * np.random.default_rng(0).standard_normal((DRAWS, len(tested)))
    mixes -= np.outer(mixes.sum(axis=1), roots**2 / (roots @ roots))
    errors = estimator(scipy.sparse.csr_array(mixes) @ contrasts[tested]).error
    unit = errors.max() or np.nan
    variances = (errors / unit) ** 2
    freedom = variances.mean() ** 2 / variances.var(ddof=1)
    ratio = np.sum((deviations / unit) ** 2) / variances.mean()
    return float(fdtrc(freedom, DRAWS * freedom, ratio))
