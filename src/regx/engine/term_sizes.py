"""Which terms of a fit matter most."""

import numpy as np

from regx.engine.arrays import Index
from regx.engine.path import CoefficientPath


def largest_terms(fit: CoefficientPath, least_share: float = 0.0) -> Index:
    """The terms that a path of one point uses, by the length of their standardised coefficients.

    The largest is first. Those under `least_share` of its length are left out.
    """
    lengths = np.sqrt(np.bincount(fit.preparation.terms, fit.standardized[0] ** 2))
    kept = (lengths > 0) & (lengths >= least_share * lengths.max(initial=0.0))
    return np.argsort(-lengths, kind="stable")[: np.count_nonzero(kept)]


def largest_columns(fit: CoefficientPath, least_share: float = 0.0) -> list[int]:
    """The columns of `largest_terms`, in that order and each once."""
    terms = fit.preparation.basis.terms
    columns = (j for term in largest_terms(fit, least_share) for j in terms[term].columns)
    return list(dict.fromkeys(columns))
