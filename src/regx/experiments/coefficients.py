"""A path's coefficients as they are reported: one for each feature, level, curve or interaction."""

from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from regx.engine.arrays import Matrix
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import level_name


class Reported(NamedTuple):
    """The entries that stand for a path's features in a table."""

    names: list[str]
    # The name of each entry's term.
    columns: list[str]
    # Alphas by names. A curve that is not straight, and an interaction, have no one slope: NaN.
    coefficients: Matrix
    # Alphas by names. A curve or an interaction has the deviation of its part of the predictor.
    standardized: Matrix


def reported(path: CoefficientPath, fitter: Fitter) -> Reported:
    """Return a path's coefficients, with an additive model's tables as slopes and levels."""
    preparation = path.preparation
    basis = preparation.basis
    names = preparation.names
    slopes = path.coefficients
    standardized = path.standardized
    if basis.plain:
        return Reported(names, names, slopes, standardized)
    if not basis.additive:
        term_names = [term.name for term in basis.terms]
        columns = [term_names[term] for term in preparation.terms.tolist()]
        return Reported(names, columns, slopes, standardized)
    loss = fitter.objective().least_squares
    by_term = []
    for j, term in enumerate(cast(list[Lookup], basis.terms)):
        features = preparation.features_of(j)
        tables = slopes[:, features] @ term.tables
        if term.is_category:
            by_term.append(_of_levels(term, tables))
            continue
        deviations = np.sqrt(np.maximum(loss.variances(features, standardized[:, features]), 0.0))
        # Adding zero turns -0.0 into 0.0.
        slope = np.array([term.slope(table) if table.any() else 0.0 for table in tables]) + 0.0
        signed = np.where(slope < 0, -deviations, deviations)
        by_term.append(Reported([names[features[0]]], [term.name], slope[:, None], signed[:, None]))
    of_names, of_columns, *matrices = zip(*by_term, strict=True)
    return Reported(list(chain(*of_names)), list(chain(*of_columns)), *map(np.hstack, matrices))


def _of_levels(term: Lookup, tables: Matrix) -> Reported:
    """Return the effect of each level that has rows or, of two, the second's over the first's."""
    levels = term.variables[term.columns[0]].levels or ()
    listed = np.flatnonzero((term.shares > 0) | tables.any(axis=0))
    effects = tables[:, listed] + 0.0
    # The effects have no natural zero, so a level's size is its distance from the rows' mean.
    sizes = effects - tables @ term.shares[:, None]
    if len(listed) == 2:
        listed = listed[1:]
        effects = sizes = np.diff(effects)
    shares = term.shares[listed]
    names = [f"{term.name}={level_name(levels[k])}" for k in listed.tolist()]
    deviations = np.sqrt(shares * np.maximum(1 - shares, 0.0))
    return Reported(names, [term.name] * len(names), effects, sizes * deviations)
