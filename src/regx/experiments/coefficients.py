"""A path's coefficients as they are reported: one for each feature, and one for a curve or pair."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.terms.curve import BEND
from regx.engine.terms.term import MOST_PARTS
from regx.result import ResultTable, stack, table


class Reported(NamedTuple):
    names: list[str]
    # The name of each one's term.
    columns: list[str]
    # Alphas by names. A curve that is not straight, and a pair, have no one slope, and so NaN.
    coefficients: Matrix
    # For those, the deviation of their part of the linear predictor.
    standardized: Matrix


def reported(path: CoefficientPath, fitter: Fitter) -> Reported:
    preparation, slopes, standardized = path.preparation, path.coefficients, path.standardized
    basis, names = preparation.basis, preparation.names
    if basis.plain:
        return Reported(names, names, slopes, standardized)
    first, loss = (
        np.unique(preparation.reported),
        fitter.objective(path.penalty.degree).problem.loss,
    )
    for j in (j for j in np.unique(preparation.terms) if basis.terms[j].is_table):
        own = preparation.features_of(j)
        u, is_pair = standardized[:, own], len(basis.terms[j].columns) > 1
        spread = np.sqrt(loss.variances(own, u))
        bends = u[:, is_pair | (preparation.blocks[own] % MOST_PARTS == BEND)].any(axis=1)
        slopes[bends, own[0]] = np.nan
        standardized[:, own[0]] = np.where(bends, spread, np.copysign(spread, u[:, 0] + 0.0))
    of_term = [term.name for term in basis.terms]
    columns = [of_term[j] for j in preparation.terms[first].tolist()]
    return Reported([names[k] for k in first], columns, slopes[:, first], standardized[:, first])


def by_output(tables: Mapping[str, ResultTable]) -> ResultTable:
    """As one table, with a column `class` if they have names."""
    return stack(table(**({"class": name} if name else {}), **own) for name, own in tables.items())
