"""Estimating contrasts on a study's rows, by the method that their number allows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from regx.caching import cached_property
from regx.data.timeline import Panel
from regx.engine import plan
from regx.engine.arrays import Index, Mask
from regx.engine.fitter import Design, Fitter
from regx.engine.inference.contrasts import Contrast, Contrasts
from regx.engine.inference.debiased import debiased
from regx.engine.inference.estimates import Estimates, joint_p_value
from regx.engine.inference.features import Features
from regx.engine.inference.overlap import Overlap, find_overlap
from regx.engine.inference.proxies import find_proxies
from regx.engine.inference.refit import Refit
from regx.engine.inference.sandwich import Units, units_of
from regx.engine.inference.scatter_test import scatter_p_value
from regx.engine.inference.time_terms import TimeTerm
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.penalties.lasso import Lasso
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.errors import NotApplicable
from regx.experiments.study import Study

# An unpenalised fit needs this many rows per feature, and events: rows above zero or of the rarer
# class.
ROWS_PER_FEATURE = 2
EVENTS_PER_FEATURE = 5
# From this many effects on, a joint test also asks whether they scatter more than noise would.
MANY_EFFECTS = 30

Method = Literal["unpenalised", "additive", "debiased_lasso"]
# Takes a sparse matrix on the features, with a row for each contrast.
Estimator = Callable[[Any], Estimates]


def overlap_of(study: Study) -> Overlap:
    """Return the copies, sums and near-copies among the columns of a study of straight lines."""
    sample = study.dataset.survey.sample().block
    variables = study.dataset.variables if study.config.uses_dates else ()
    time = [j for j, variable in enumerate(variables) if variable.is_time]
    return find_overlap(study.objective, sample.x, study.config.duplicates.threshold, time)


@dataclass(frozen=True)
class Inference:
    """Estimates the effects of a basis's terms, with none of the config's penalties or bounds."""

    # A study of straight lines.
    study: Study
    basis: Basis
    # For each row of the table, 0 if it is to be used and -1 if not.
    used: Index
    overlap: Overlap
    # The columns whose curves only stand in for straight lines, and are summed up by their slopes.
    slopes: Collection[int] = ()

    @staticmethod
    def richest(
        study: Study,
        curves: Sequence[Basis],
        used: Index,
        overlap: Overlap,
        slopes: Collection[int],
    ) -> "Inference":
        """Return the inference with the most terms (curves, proxies) that the rows support."""
        lines = Inference(study, study.design.basis, used, overlap)
        for basis in curves:
            curved = replace(lines, basis=basis, slopes=slopes)
            if curved._fits_every_feature:
                return curved._with_proxies()
        if lines._fits_every_feature:
            return lines._with_proxies()
        if lines.preparation.in_large_categories.any():
            # The lasso would shrink small levels, and so hold them only partly fixed.
            absorbing = replace(lines, basis=lines.basis.as_compressed())
            if absorbing._fits_every_feature:
                return absorbing._with_proxies()
        return lines

    def _with_proxies(self) -> "Inference":
        """Return the inference that also holds the gaps' proxies fixed, if the rows are enough."""
        proxies = find_proxies(self.study.dataset.variables, self.study.training.sample)
        if not proxies:
            return self
        richer = replace(self, basis=self.basis.with_terms(proxies))
        return richer if richer._fits_every_feature else self

    @property
    def method(self) -> Method:
        if self.basis.additive:
            return "additive"
        return "unpenalised" if self._fits_every_feature else "debiased_lasso"

    @property
    def preparation(self) -> Preparation:
        return self._objective.preparation

    @property
    def time_terms(self) -> list[TimeTerm]:
        """The terms that hold a governing time fixed, if it has any."""
        terms = self.basis.terms if self.basis.additive else ()
        return [term for term in terms if isinstance(term, TimeTerm) and term.is_of_time]

    @property
    def panel(self) -> Panel | None:
        return self.study.timeline.panel if self.study.timeline else None

    @cached_property
    def units(self) -> list[Units]:
        """Each way in which the rows may share their errors."""
        return self._units_of(self.used)

    def maker(self, sample: Block, among: Mask | None = None) -> Contrasts:
        """Return what makes contrasts from a sample of the rows, or from those `among` it."""
        distribution = self.study.family.distribution
        limits = distribution.lowest, distribution.highest
        return Contrasts(self.preparation, sample, self.slopes, among, limits)

    def contrasts(self, maker: Contrasts) -> list[Contrast]:
        """Return each column's contrasts, and the joint ones of copies and of near-copies."""
        overlap = self.overlap
        by_column = [list(maker.of_column(j)) for j in range(len(self.basis.variables))]
        # A total or a copy has no effect by itself. Its first contrast stays, to carry a note.
        for j in overlap.totals:
            by_column[j] = by_column[j][:1]
        for j, copies in overlap.copies.items():
            joint = [replace(contrast, columns=tuple(copies.tolist())) for contrast in by_column[j]]
            by_column[j] = by_column[j][:1]
            if j == copies[0]:
                by_column[j] += joint
        stepped = ((columns, None) for columns in overlap.stepped)
        for columns, co_movements in (*overlap.near_copies, *stepped):
            if all(by_column[j] for j in columns):
                members = [by_column[j][0] for j in columns]
                by_column[columns.max()] += maker.of_near_copies(members, co_movements)
        return [contrast for contrasts in by_column for contrast in contrasts]

    def estimator(self, used: Index | None = None) -> Estimator:
        """Fit the rows, and return what estimates contrasts from that fit.

        Where every feature is fitted, `used` may name fewer rows than the inference has.
        """
        study = self.study
        rows = study.training.rows
        units = self.units if used is None else self._units_of(used)
        wanted = ~self._left_out_terms[self.preparation.terms]
        estimate: Estimator
        if self.method == "debiased_lasso":
            features = Features.of(study.family, self.preparation, wanted, np.zeros_like(wanted))
            estimate = partial(debiased, features, rows, units, self._lasso())
        else:
            features = Features.of(study.family, self.preparation, wanted, self._absorbed)
            self._check_refit_size(features)
            null = self._objective.null_intercept
            estimate = Refit(features, rows, units, null, self.slopes).estimates

        def with_tangles(contrasts: Any) -> Estimates:
            estimates = estimate(contrasts)
            return replace(estimates, tangled=estimates.tangled | self._tangled(contrasts))

        return with_tangles

    def joint_test(
        self, estimator: Estimator, contrasts: Any, estimates: Estimates, tested: Index
    ) -> float:
        """Return the p-value of the test that the `tested` rows of `contrasts` are all zero.

        The scatter of many levels is judged only on independent rows that are fitted whole. With
        few groups in each level, or a lasso's bias, its errors would be too small.
        """
        p_value = joint_p_value(estimates.p_values[tested])
        known = tested[~np.isnan(estimates.p_values[tested])]
        is_independent = self.units[0].kind == "rows"
        if len(known) < MANY_EFFECTS or not is_independent or self.method == "debiased_lasso":
            return p_value
        of_scatter = scatter_p_value(estimator, contrasts, estimates, known)
        return joint_p_value(np.array([p_value, of_scatter]))

    def has_term_of(self, sets: Sequence[Collection[int]]) -> bool:
        """Whether one of the fitted terms has a column of each of these sets."""
        return any(
            all(not set(columns).isdisjoint(term.columns) for columns in sets)
            for term, is_left_out in zip(self.basis.terms, self._left_out_terms, strict=True)
            if not is_left_out
        )

    def has_rows_enough(self, share: float, rows_per_feature: int) -> bool:
        """Whether this share of the rows is enough to fit every feature with no penalty.

        The demands are eased where the alternative, the debiased lasso, would not fit in memory.
        """
        preparation = self.preparation
        rows = preparation.centre.rows
        varies = preparation.deviation > 0
        features = int(np.count_nonzero(varies & ~preparation.smooth & ~self._absorbed)) + 1
        if plan.rules_out_debiasing(self.basis, rows, features):
            return True
        # An absorbed level takes up one row, and needs no more.
        levels = np.bincount(preparation.terms[varies & self._absorbed]).max(initial=0)
        if share * rows - levels < rows_per_feature * features:
            return False
        if not plan.holds_debiased_rows(rows, features):
            return True
        return bool(share * self._informative_rows >= EVENTS_PER_FEATURE * features)

    @cached_property
    def _fits_every_feature(self) -> bool:
        return self.has_rows_enough(1.0, ROWS_PER_FEATURE)

    @cached_property
    def _informative_rows(self) -> float:
        """The number of rows that are above zero, or of the rarer class."""
        return self.study.target.informative_rows(
            self.preparation.centre.rows, lambda: sum(self._fitter.sample.map(_count_above_zero))
        )

    @cached_property
    def _absorbed(self) -> Mask:
        """For each feature, whether it is a level that the refit absorbs as a fixed effect."""
        absorbs = plan.absorbs_levels(self.basis, self.study.family)
        return self.preparation.in_large_categories & absorbs

    @cached_property
    def _left_out_terms(self) -> Mask:
        """For each term, whether it is redundant: a coarser category, a copy or a total."""
        columns = {*self.overlap.totals, *self.overlap.stand_ins}
        left_out = np.array([not columns.isdisjoint(term.columns) for term in self.basis.terms])
        left_out[list(self.overlap.coarser)] = True
        return left_out

    @cached_property
    def _fitter(self) -> Fitter:
        study = self.study
        on_training_rows = np.count_nonzero(self.used == 0) == len(study.training.train)
        if self.basis is study.design.basis and on_training_rows:
            sample = study.fitter.sample
        else:
            sample = Sample.of(study.training.rows, self.basis, self.used)
        return Fitter(self._unconstrained_design(), sample)

    @property
    def _objective(self) -> Objective:
        return self._fitter.objective(self.study.trainer.degree)

    def _unconstrained_design(self) -> Design:
        constraints = Constraints.none(self.basis)
        return Design(self.study.family, self.basis, standardise=True, constraints=constraints)

    def _units_of(self, used: Index) -> list[Units]:
        panel_codes = self.panel.codes if self.panel else None
        return units_of(self.study.training.splitter, used, panel_codes)

    def _tangled(self, contrasts: Any) -> dict[int, Index]:
        """Return the contrasts that collinearity makes inestimable, each with the columns to blame.

        Such a contrast changes one column of an exact linear relation, and not the others. Only the
        unpenalised fit of straight lines would detect that by itself.
        """
        terms = self.preparation.terms
        tangled: dict[int, Index] = {}
        for j, relation in self.overlap.tangled.items():
            moves_column = abs(contrasts) @ (terms == j) > 0
            moves_rest = abs(contrasts) @ np.isin(terms, np.setdiff1d(relation, j)) > 0
            tangled |= dict.fromkeys(np.flatnonzero(moves_column & ~moves_rest).tolist(), relation)
        return tangled

    def _check_refit_size(self, features: Features) -> None:
        levels = int(np.count_nonzero(features.absorbed))
        dense = len(features.absorbed) - levels
        rows = self.preparation.centre.rows
        if not plan.can_refit(self.basis, self.study.family, rows, levels, dense):
            raise NotApplicable(
                f"{len(features.kept):,} features are too many to give these effects intervals.",
                "pool rare levels with features.max_levels, or drop a column.",
            )

    def _lasso(self) -> CoefficientPath:
        """Return the lasso at its cross-validated alpha, with the left-out terms held at zero."""
        design = self._unconstrained_design()
        for term in np.flatnonzero(self._left_out_terms).tolist():
            design.constraints.set_bounds(term, 0.0, 0.0)
        trainer = self.study.trainer
        one_degree = replace(trainer.settings, degrees=(trainer.degree,))
        trainer = replace(trainer, design=design, settings=one_degree)
        search = trainer.cross_validate(ModelSpec(Lasso, has_quick_grid=True))
        fit = search.best(Lasso.name).fit("min")
        return Fitter(design, self._fitter.sample).fit(fit.penalty, fit.alphas)


def _count_above_zero(block: Block) -> int:
    return int(np.count_nonzero(block.y))
