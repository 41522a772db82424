"""Effects on a tall table, from a fit of every feature.

Only bends and interactions are shrunk, each by a ridge weight that marginal likelihood sets. Their
errors include the bias that this brings (Marra and Wood 2012).
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.evidence.ridge_fit import RidgeFit
from regx.engine.evidence.variances import mackay_ridges
from regx.engine.inference.effects_loss import EffectsHessian, EffectsLoss, EffectsSums
from regx.engine.inference.estimates import Estimates
from regx.engine.inference.features import Features
from regx.engine.inference.sandwich import Influence, Units, spread
from regx.engine.parts.fixed_curves import Components
from regx.engine.rows.blocks import Rows
from regx.engine.sets import sets_of

# The ridge weights are updated so many times, twice after each of the first steps.
UPDATES = 10
# A faint bend may still confound, or make up for a shrunken interaction. So for slopes, cycles,
# numbers with few values and an interaction's columns, a bend's prior variance is at least
# BEND_ROWS / n times the noise's.
BEND_ROWS = 30
# What a penalty leaves of time's effect would pass to the columns that move with it. So time's
# terms are fitted with a ridge up to this many times weaker than their prior's. A part that has
# no more than FAINT_FREEDOM has shown nothing that could confound, and keeps its ridge.
UNDERSMOOTHING = 100
FAINT_FREEDOM = 2.0
TIME_UPDATES = 20
# Time's parts can stand in for each other, so their variances are rough. The errors allow for
# this many times as much.
PRIOR_MARGIN = 1.5
# The likelihood often puts a faint walk's variance at zero, which makes a trend of it. So a level's
# parts each count this many more weights of their prior's size.
AWAY_FROM_ZERO = 1.5
# A level's effect that rests on fewer rows has an error of at least the usual size.
FEW_ROWS = 50
# The classes are separated if the fit leaves less than SEPARATED of the null deviance. The terms
# to blame have a norm of at least PARTING times the largest.
SEPARATED = 1e-6
PARTING = 0.25


class Refit:
    """Fits every feature to the rows that the units label, and estimates contrasts of that fit."""

    def __init__(
        self,
        features: Features,
        rows: Rows,
        units: Sequence[Units],
        null: float,
        slopes: Collection[int],
    ) -> None:
        """`null` is the intercept of a fit with no features.

        `slopes` are the columns whose curves will each be reported as one slope.
        """
        self._features = features
        family = features.family
        pieces = plan.pieces_of_a_pass(family, rows.sizes, len(features.kept))
        self._rows = rows = rows.in_pieces(pieces)
        self._units = units
        self._is_logistic = family.can_separate and family.distribution.highest == 1
        self._loss = loss = EffectsLoss(features, rows, units[0].labels, null)
        # At first each smooth part is expected to have a tenth of the noise's variance.
        is_smooth = np.append(features.smooth_part, -1) >= 0
        ridge = is_smooth * 10 * loss.null.curvature / loss.null.weight + loss.fixed_ridge
        self._fit: RidgeFit[EffectsSums, EffectsHessian] = RidgeFit(
            loss, loss.null_point, ridge, loss.null, longest_step=loss.longest_step
        )
        self._prior_ridge = self._tune_ridge(slopes) if is_smooth.any() else ridge
        self._shrunk_time = is_smooth & features.of_time
        self._fit.settle(steps_per_hessian=1)
        if not family.is_least_squares:
            # One more step squares what is left of the error, unless an effect is infinite.
            self._fit.advance()

    def estimates(self, contrasts: Any) -> Estimates:
        """Estimate each row of `contrasts`, a sparse matrix on the preparation's features."""
        fit = self._fit
        loss = self._loss
        contrasts = self._features.on_points(contrasts)
        value = contrasts @ fit.point[0]
        directions, unsolved = fit.inverse.solve_sparse(contrasts)
        influence = self._influence(directions)
        _, sampling, freedom, expected = spread(influence, self._rows, self._units)
        parting = self._separating_terms()
        unbounded = self._is_diverging(directions, value, np.sqrt(sampling)) | bool(parting)
        if len(loss.levels):
            unbounded |= abs(contrasts[:, loss.levels]) @ self._has_one_class > 0
            sampling = self._features.at_least_expected(sampling, expected)
        is_of_levels = abs(contrasts) @ self._features.indicators > 0
        is_small = is_of_levels & (freedom < FEW_ROWS)

        # A weight pulls on the fit by its ridge times itself, and has the prior's variance.
        ridge = fit.ridge * (fit.ridge / np.maximum(self._prior_ridge, 1e-300))
        squared_bias = self._dispersion * directions[:, loss.free] ** 2 @ ridge[loss.free]
        variance = sampling + squared_bias
        # A curve's bias is no estimate from a few rows, so it adds to the degrees of freedom.
        is_curved = abs(contrasts[:, loss.free]) @ fit.ridge[loss.free] > 0
        is_curved |= self._shrunk_time.any()
        inflation = np.minimum(variance / np.maximum(sampling, 1e-300), 1e3)
        freedom = np.where(is_curved, freedom * inflation**2, freedom)

        # A small level that happens to miss a long tail shows too little of the noise.
        unseen_noise = np.maximum(self._dispersion * expected - sampling, 0)
        error = np.sqrt(np.where(is_small, variance + unseen_noise, variance))
        share = self._bias_factor()
        # The bias left after that correction is about the correction squared.
        error = share * np.hypot(error, (1 - share) ** 2 * value)
        tangled = self._tangled_terms(contrasts, unsolved)
        return Estimates(share * value, error, freedom, unbounded, tangled, fit.kkt, parting)

    @property
    def _dispersion(self) -> float:
        return self._fit.measured_dispersion(self._fit.freedom.sum())

    @property
    def _has_one_class(self) -> Mask:
        """Which absorbed levels have only one of two classes, and so no curvature left."""
        is_flat = self._fit.sums.hessian.diagonal <= 1e-5 * self._loss.null.hessian.diagonal
        return np.asarray(is_flat & self._is_logistic)

    def _tune_ridge(self, slopes: Collection[int]) -> Vector:
        """Set each smooth part's ridge weight by marginal likelihood, while nearing the minimum.

        Return the ridge that stands for the prior. Time's parts are left with a weaker one.
        """
        fit = self._fit
        null = self._loss.null
        features = self._features
        parts = sets_of(features.smooth_part, fewest=1)
        parts = [entries for entries in parts if features.smooth_part[entries[0]] >= 0]
        firsts = [entries[0] for entries in parts]
        is_time = features.of_time[firsts]
        stays = self._may_confound(features.terms[firsts], slopes)
        is_level = is_time & ~np.array(stays)
        strongest = null.curvature * np.where(stays, 1 / BEND_ROWS, 1e4)
        weakest = 1e-4 * null.curvature / null.weight
        unpooled = np.full(len(parts), -1)

        def on_entries(ridges: Vector) -> Vector:
            ridge = self._loss.fixed_ridge.copy()
            ridge[np.concatenate(parts)] = ridges.repeat(list(map(len, parts)))
            return ridge

        for update in range(TIME_UPDATES if is_time.any() else UPDATES):
            if update % 2 == 0 and update < UPDATES:
                fit.advance()
            (mean,) = fit.point + fit.step()
            by_entry = np.array([fit.freedom, mean**2])
            freedom, squares = np.transpose([by_entry[:, part].sum(axis=1) for part in parts])
            squares += is_level * AWAY_FROM_ZERO * self._dispersion / fit.ridge[firsts]
            ridges = mackay_ridges(freedom, squares, self._dispersion, fit.ridge[firsts], unpooled)
            ridges = np.clip(ridges, weakest, strongest)
            fit.set_ridge(on_entries(ridges))
        if not is_time.any():
            return fit.ridge
        easing = np.clip((freedom / FAINT_FREEDOM) ** 3, 1, UNDERSMOOTHING)
        fit.set_ridge(on_entries(ridges / np.where(is_time & (ridges < strongest), easing, 1)))
        return on_entries(ridges / np.where(is_time, PRIOR_MARGIN, 1))

    def _may_confound(self, terms: Index, slopes: Collection[int]) -> list[bool]:
        """Mark the terms whose parts keep some prior variance, whatever the likelihood says."""
        basis = self._features.preparation.basis
        columns = [basis.terms[term].columns for term in terms]
        interacting = {j for of_term in columns if len(of_term) > 1 for j in of_term}
        kept = {j for j in (*slopes, *interacting) if not basis.variables[j].is_time}
        kept |= {j for j, variable in enumerate(basis.variables) if variable.cycle}
        kept |= {
            term.columns[0]
            for term in basis.terms
            if isinstance(term, Components) and term.has_each_value
        }
        return [len(of_term) == 1 and of_term[0] in kept for of_term in columns]

    def _influence(self, directions: Matrix) -> Influence:
        """Return what the sandwich needs for the effects, given H^-1 c for each contrast c."""
        fit = self._fit
        loss = self._loss
        onto = self._features.onto
        if len(loss.levels):
            squares = onto[:-1, loss.levels].power(2)
            inverse = np.append(squares @ (1 / fit.sums.hessian.diagonal), 0.0)
        else:
            free = onto[:, loss.free]
            inverse = np.asarray(free @ (free @ fit.inverse.on_free).T)
        on_rows = np.ascontiguousarray((onto @ directions.T).T)
        model = self._features.at(fit.point[0])
        parameters = fit.freedom[~self._shrunk_time].sum()
        has_level = bool(self._shrunk_time.any())
        return Influence(model, on_rows, inverse, self._dispersion, parameters, has_level)

    def _is_diverging(self, directions: Matrix, value: Vector, error: Vector) -> Mask:
        """Return which estimates are diverging: those that a further Newton step would change.

        A finite estimate has settled to far less than its error, or than its size.
        """
        move = np.abs(directions @ self._fit.negative_gradient[0])
        rounding = 1e-6 * np.abs(self._fit.point[0][:-1]).max(initial=0.0)
        return np.asarray(move > np.maximum(0.01 * error + 1e-3 * np.abs(value), rounding))

    def _separating_terms(self) -> tuple[int, ...]:
        """Return the terms that completely separate two classes, if any do, the largest first."""
        fit = self._fit
        loss = self._loss
        is_exact = fit.sums.deviance < SEPARATED * loss.null.deviance
        if not (is_exact and self._is_logistic):
            return ()
        return tuple(self._largest_terms(fit.point[0], PARTING).tolist())

    def _tangled_terms(self, contrasts: Any, unsolved: Mask) -> dict[int, Index]:
        """Return, for each contrast that the rows cannot estimate, the collinear terms to blame.

        A contrast cannot be estimated if it is `unsolved` among the absorbed levels, or if it has a
        component in the null space of the design.
        """
        absorbed_terms = np.unique(self._features.terms[self._loss.levels])
        tangled = dict.fromkeys(np.flatnonzero(unsolved).tolist(), absorbed_terms)
        null_space = self._loss.null_space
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
        loss = self._loss
        preparation = self._features.preparation
        counted = self._features.kept[loss.levels[~self._has_one_class]]
        share = 1.0
        for members in sets_of(preparation.terms[counted]):
            levels = counted[members]
            if preparation.is_indicator(levels[0]):
                share *= 1 - len(levels) / (preparation.mean[levels].sum() * fit.sums.weight)
        return max(share, 0.5)
