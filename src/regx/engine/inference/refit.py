"""Effects on a tall table, from a fit of every feature.

The errors of curves and pairs include the bias that shrinking them brings (Marra and Wood 2012).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.inference.estimates import Estimates
from regx.engine.inference.features import Features
from regx.engine.inference.newton_fit import NewtonFit
from regx.engine.inference.sandwich import Influence, Units, spread
from regx.engine.rows.blocks import Rows
from regx.engine.sets import sets_of

# A level's effect that rests on fewer rows has an error of at least the usual size.
FEW_ROWS = 50
# The classes are separated if the fit leaves less than SEPARATED of the null deviance. The terms
# to blame have a norm of at least PARTING times the largest.
SEPARATED = 1e-6
PARTING = 0.25


class Refit:
    """Fits every feature to the rows that the units label, and estimates contrasts of that fit."""

    def __init__(
        self, features: Features, rows: Rows, units: Sequence[Units], null: float, for_slopes: bool
    ) -> None:
        """`null` is the intercept of a fit with no features."""
        self._features = features
        self._rows = rows
        self._units = units
        self._fit = NewtonFit(features, rows, units[0].labels, null, for_slopes=for_slopes)
        family = features.family
        self._is_logistic = family.can_separate and family.distribution.highest == 1

    def estimates(self, contrasts: Any) -> Estimates:
        """Estimate each row of `contrasts`, a sparse matrix on the preparation's features."""
        fit = self._fit
        contrasts = self._features.on_points(contrasts)
        value = contrasts @ fit.point
        directions, unsolved = fit.solve(contrasts)
        influence = self._influence(directions)
        _, sampling, freedom, expected = spread(influence, self._rows, self._units)
        if len(fit.levels):
            sampling = self._features.at_least_expected(sampling, expected)
        is_of_levels = abs(contrasts) @ self._features.indicators > 0
        is_small = is_of_levels & (freedom < FEW_ROWS)

        squared_bias = fit.dispersion * directions[:, fit.free] ** 2 @ fit.ridge
        variance = sampling + squared_bias
        # A curve's bias is no estimate from a few rows, so it adds to the degrees of freedom.
        is_curved = abs(contrasts[:, fit.free]) @ fit.ridge > 0
        inflation = np.minimum(variance / np.maximum(sampling, 1e-300), 1e3)
        freedom = np.where(is_curved, freedom * inflation**2, freedom)

        parting = self._separating_terms()
        unbounded = self._is_diverging(directions, value, np.sqrt(variance)) | bool(parting)
        # A small level that happens to miss a long tail shows too little of the noise.
        unseen_noise = np.maximum(fit.dispersion * expected - sampling, 0)
        error = np.sqrt(np.where(is_small, variance + unseen_noise, variance))
        share = self._bias_factor()
        # The bias left after that correction is about the correction squared.
        error = share * np.hypot(error, (1 - share) ** 2 * value)
        tangled = self._tangled_terms(contrasts, unsolved)
        return Estimates(share * value, error, freedom, unbounded, tangled, fit.kkt, parting)

    def _influence(self, directions: Matrix) -> Influence:
        """Return what the sandwich needs for the effects, given H^-1 c for each contrast c."""
        fit = self._fit
        onto = self._features.onto
        if len(fit.levels):
            squares = onto[:-1, fit.levels].power(2)
            inverse = np.append(squares @ (1 / fit.sums.hessian.diagonal), 0.0)
        else:
            free = onto[:, fit.free]
            inverse = np.asarray(free @ (free @ fit.inverse).T)
        on_rows = np.ascontiguousarray((onto @ directions.T).T)
        model = self._features.at(fit.point)
        return Influence(model, on_rows, inverse, fit.dispersion, fit.parameters)

    def _is_diverging(self, directions: Matrix, value: Vector, error: Vector) -> Mask:
        """Return which estimates are diverging: those that a further Newton step would change.

        A finite estimate has settled to far less than its error, or than its size.
        """
        move = np.abs(directions @ self._fit.negative_gradient)
        rounding = 1e-6 * np.abs(self._fit.point[:-1]).max(initial=0.0)
        return np.asarray(move > np.maximum(0.01 * error + 1e-3 * np.abs(value), rounding))

    def _separating_terms(self) -> tuple[int, ...]:
        """Return the terms that completely separate two classes, if any do, the largest first."""
        fit = self._fit
        is_exact = fit.sums.deviance < SEPARATED * fit.null_sums.deviance
        if not (is_exact and self._is_logistic):
            return ()
        return tuple(self._largest_terms(fit.point, PARTING).tolist())

    def _tangled_terms(self, contrasts: Any, unsolved: Mask) -> dict[int, Index]:
        """Return, for each contrast that the rows cannot estimate, the collinear terms to blame.

        A contrast cannot be estimated if it is `unsolved` among the absorbed levels, or if it has a
        component in the null space of the design.
        """
        absorbed_terms = np.unique(self._features.terms[self._fit.levels])
        tangled = dict.fromkeys(np.flatnonzero(unsolved).tolist(), absorbed_terms)
        null_space = self._fit.null_space
        in_null = contrasts @ null_space
        lengths = np.sqrt(contrasts.power(2).sum(axis=1))
        for k in np.flatnonzero(np.linalg.norm(in_null, axis=1) > 1e-5 * lengths).tolist():
            tangled[k] = self._largest_terms(null_space @ in_null[k], 1e-3)
        return tangled

    def _largest_terms(self, point: Vector, share: float) -> Index:
        """Return the terms whose norm in `point` is at least `share` of the largest, by size."""
        lengths = np.sqrt(np.bincount(self._features.terms, point[:-1] ** 2))
        order = np.argsort(-lengths, kind="stable")
        return np.asarray(order[lengths[order] >= share * lengths.max()])

    def _bias_factor(self) -> float:
        """Return the factor that corrects logistic effects for incidental-parameter bias.

        An absorbed level for every T rows makes them T / (T - 1) times too large. Levels that have
        only one class do not count (Hahn and Newey 2004).
        """
        if not self._is_logistic:
            return 1.0
        fit = self._fit
        preparation = self._features.preparation
        has_both_classes = fit.sums.hessian.diagonal > 1e-5 * fit.null_sums.hessian.diagonal
        counted = self._features.kept[fit.levels[has_both_classes]]
        share = 1.0
        for members in sets_of(preparation.terms[counted]):
            levels = counted[members]
            if preparation.is_indicator(levels[0]):
                share *= 1 - len(levels) / (preparation.mean[levels].sum() * fit.row_count)
        return max(share, 0.5)
