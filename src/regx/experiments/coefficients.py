"""A path's coefficients as they are reported: one for each feature, and one for a curve or pair."""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.terms.curve import BEND
from regx.engine.terms.term import MOST_PARTS


class Reported(NamedTuple):
    """The entries that stand for a path's features in a table."""

    names: list[str]
    # The name of each entry's term.
    columns: list[str]
    # Alphas by names. A curve that is not straight, and a pair, have no one slope, and so NaN.
    coefficients: Matrix
    # Alphas by names. A curve or a pair has the deviation of its part of the linear predictor.
    standardized: Matrix


def reported(path: CoefficientPath, fitter: Fitter) -> Reported:
    """Return a path's coefficients, with one entry for all the features of a curve or a pair."""
    preparation = path.preparation
    names = preparation.names
    slopes = path.coefficients
    standardized = path.standardized
    if preparation.basis.plain:
        return Reported(names, names, slopes, standardized)
    terms = preparation.basis.terms
    loss = fitter.objective(path.penalty.degree).least_squares
    for term in (term for term in np.unique(preparation.terms) if terms[term].is_table):
        features = preparation.features_of(term)
        u = standardized[:, features]
        deviation = np.sqrt(loss.variances(features, u))
        is_pair = len(terms[term].columns) > 1
        is_bend = preparation.blocks[features] % MOST_PARTS == BEND
        has_no_slope = u[:, is_pair | is_bend].any(axis=1)
        # A curve's first feature is its line. Adding zero turns -0.0 into 0.0.
        signed = np.copysign(deviation, u[:, 0] + 0.0)
        slopes[has_no_slope, features[0]] = np.nan
        standardized[:, features[0]] = np.where(has_no_slope, deviation, signed)
    listed = np.unique(preparation.reported)
    term_names = [term.name for term in terms]
    return Reported(
        [names[k] for k in listed],
        [term_names[term] for term in preparation.terms[listed].tolist()],
        slopes[:, listed],
        standardized[:, listed],
    )
