"""Estimating contrasts on a study's rows, by the method that their number allows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from regx.data.panel import Panel, find_panel
from regx.engine.arrays import Index, Mask
from regx.engine.fitter import Design, Fitter
from regx.engine.inference.contrasts import Contrast, Contrasts
from regx.engine.inference.debiased import debiased
from regx.engine.inference.estimates import Estimates
from regx.engine.inference.features import Features
from regx.engine.inference.free_bend import with_squares
from regx.engine.inference.overlap import Overlap, find_overlap
from regx.engine.inference.proxies import find_proxies
from regx.engine.inference.refit import Refit
from regx.engine.inference.sandwich import Units, units_of
from regx.engine.path import CoefficientPath
from regx.engine.penalties.lasso import Lasso
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.search import search
from regx.engine.terms.basis import MAX_TALL_FEATURES
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.errors import NotApplicable
from regx.experiments.study import Study

# Every feature is fitted if each has so many rows, and so many of the rarer class or above zero.
ROWS_PER_FEATURE, EVENTS_PER_FEATURE = 2, 5
# The debiased lasso holds its rows. Past this, rare events alone do not call for it.
HELD_CELLS = 50_000_000

Method = Literal["unpenalised", "additive", "debiased_lasso"]


def overlap_of(study: Study) -> Overlap:
    sample = study.dataset.survey.sample()[1]
    return find_overlap(study.objective, sample.x, study.config.duplicates.threshold)


@dataclass(frozen=True)
class Inference:
    """`study` is on straight lines. `used` is 0 for the rows to use, and -1 for the others."""

    study: Study
    design: Design
    used: Index
    overlap: Overlap
    # Whether its curves only stand in for straight lines, and are summed up by their slopes.
    as_slopes: bool = False

    @staticmethod
    def of(
        study: Study, curves: Design | None, used: Index, overlap: Overlap, as_slopes: bool
    ) -> "Inference":
        """In the richest form that the rows are enough for: with curves, and with proxies."""
        plain = Inference._on_curves_or_lines(study, curves, used, overlap, as_slopes)
        if not plain._is_tall:
            return plain
        if not (proxies := find_proxies(study.dataset.variables, study.training.sample)):
            return plain
        basis = plain.design.basis.with_terms(proxies)
        design = replace(plain.design, basis=basis, constraints=Constraints.none(basis))
        richer = replace(plain, design=design)
        return richer if richer._is_tall else plain

    @staticmethod
    def _on_curves_or_lines(
        study: Study, curves: Design | None, used: Index, overlap: Overlap, as_slopes: bool
    ) -> "Inference":
        for design in () if curves is None else (with_squares(curves), curves):
            if (curved := Inference(study, design, used, overlap, as_slopes))._is_tall:
                return curved
        lines = Inference(study, study.design, used, overlap)
        if lines._is_tall or not lines.preparation.in_large_categories.any():
            return lines
        # The lasso would shrink small levels, and so hold them only partly fixed.
        basis = study.design.basis.as_compressed()
        absorbing = Inference(study, replace(study.design, basis=basis), used, overlap)
        return absorbing if absorbing._is_tall else lines

    @property
    def method(self) -> Method:
        if self.design.basis.additive:
            return "additive"
        return "unpenalised" if self._is_tall else "debiased_lasso"

    @cached_property
    def units(self) -> list[Units]:
        return self._units_of(self.used)

    @cached_property
    def panel(self) -> Panel | None:
        return find_panel(self.study.dataset)

    def _units_of(self, used: Index) -> list[Units]:
        return units_of(
            self.study.training.splitter, used, self.panel.codes if self.panel else None
        )

    @property
    def preparation(self) -> Preparation:
        return self._fitter.objective(self._degree).preparation

    @cached_property
    def absorbed(self) -> Mask:
        """The levels that are eliminated. That needs each row's loss to be its own."""
        possible = self.design.basis.compressed and not self.study.dataset.reading.duration
        return self.preparation.in_large_categories & possible

    def contrasts(self, maker: Contrasts) -> list[Contrast]:
        """Each column's own, and the joint ones of each set of copies or near-copies."""
        overlap = self.overlap
        of_column = [list(maker.of_column(j)) for j in range(len(self.study.dataset.variables))]
        for j in overlap.totals:
            of_column[j] = of_column[j][:1]
        for j, copies in overlap.copies.items():
            whole = [replace(own, columns=tuple(copies.tolist())) for own in of_column[j]]
            of_column[j] = of_column[j][:1] + (whole if j == copies[0] else [])
        for columns, moves in (*overlap.near_copies, *((steps, None) for steps in overlap.stepped)):
            if all(of_column[j] for j in columns):
                members = [of_column[j][0] for j in columns]
                of_column[columns.max()] += maker.of_near_copies(members, moves)
        return [contrast for own in of_column for contrast in own]

    def estimates(self, contrasts: Any, used: Index | None = None) -> Estimates:
        """`contrasts` is sparse, with a row for each, on the preparation's features.

        Of a tall table, fewer rows may be `used`.
        """
        rows, preparation = self.study.training.rows, self.preparation
        units = self.units if used is None else self._units_of(used)
        absorbed = self.absorbed & (self.method != "debiased_lasso")
        wanted = ~self._left_out[preparation.terms]
        features = Features.of(self.study.family, preparation, wanted, absorbed)
        self._check_size(features)
        if self.method == "debiased_lasso":
            estimates = debiased(features, rows, units, self._lasso(), contrasts)
        else:
            null = self._fitter.objective(self._degree).null_intercept
            estimates = Refit(features, rows, units, null, self.as_slopes).estimates(contrasts)
        # Only the exact fit of straight lines finds such relations by itself.
        tangled = dict(estimates.tangled)
        for j, others in self.overlap.tangled.items():
            own, rest = (
                np.isin(preparation.terms, terms) for terms in (j, np.setdiff1d(others, j))
            )
            alone = (abs(contrasts) @ own > 0) & (abs(contrasts) @ rest == 0)
            tangled |= dict.fromkeys(np.flatnonzero(alone).tolist(), others)
        return replace(estimates, tangled=tangled)

    def _check_size(self, features: Features) -> None:
        if not self.design.basis.compressed or self.method == "debiased_lasso":
            return
        levels, others = np.count_nonzero(features.absorbed), np.count_nonzero(~features.absorbed)
        too_large = others > MAX_TALL_FEATURES or levels * others > HELD_CELLS
        if self.study.dataset.reading.duration:
            too_large |= self.preparation.centre.rows * others > HELD_CELLS
        if too_large:
            raise NotApplicable(
                f"{len(features.kept):,} features are too many to give these effects intervals.",
                "pool rare levels with features.max_levels, or drop a column.",
            )

    @cached_property
    def _left_out(self) -> Mask:
        """For each term, whether it is a coarser category, or has a copy or a sum of others."""
        columns = {*self.overlap.totals, *self.overlap.stand_ins}
        found = np.array([not columns.isdisjoint(term.columns) for term in self.design.basis.terms])
        found[list(self.overlap.coarser)] = True
        return found

    @property
    def _degree(self) -> int:
        return 1 if self.design.basis.additive else self.study.trainer.degree

    @cached_property
    def _fitter(self) -> Fitter:
        """The config's bounds and penalty factors are for prediction, and have no part here."""
        design = replace(
            self.design, standardise=True, constraints=Constraints.none(self.design.basis)
        )
        study = self.study
        on_training_rows = np.count_nonzero(self.used == 0) == len(study.training.train)
        if self.design is study.design and on_training_rows:
            return Fitter(design, study.fitter.sample)
        return Fitter(design, Sample.of(study.training.rows, design.basis, self.used))

    @cached_property
    def _is_tall(self) -> bool:
        return self.has_rows_enough(1.0, ROWS_PER_FEATURE)

    def has_rows_enough(self, share: float, rows_per_feature: int) -> bool:
        """Whether such a share of the rows would do to fit every feature."""
        preparation = self.preparation
        # An absorbed level takes up one row, and needs no more.
        rows, live = preparation.centre.rows, preparation.deviation > 0
        features = np.count_nonzero(live & ~preparation.smooth & ~self.absorbed) + 1
        levels = np.bincount(preparation.terms[live & self.absorbed]).max(initial=0)
        if self.design.basis.compressed and rows * features > HELD_CELLS:
            return True
        if share * rows - levels < rows_per_feature * features:
            return False
        if rows * features > HELD_CELLS:
            return True
        return bool(share * self._informative_rows >= EVENTS_PER_FEATURE * features)

    @property
    def is_too_rare(self) -> bool:
        """Whether one of two classes has fewer training rows than there are folds."""
        training, folds = self.study.training, self.study.config.cv.folds
        classes = training.splitter.classes
        if classes is None or folds == "loo":
            return False
        return bool(np.bincount(classes.codes[training.train], minlength=2).min() < folds)

    @cached_property
    def _informative_rows(self) -> float:
        """The rows that are above zero, or those of the rarer class."""
        return self.study.target.informative_rows(
            self.preparation.centre.rows, lambda: sum(self._fitter.sample.map(_above_zero))
        )

    def _lasso(self) -> CoefficientPath:
        """At the alpha that cross-validation picks. Terms that are left out stay at zero."""
        study, design = self.study, self._fitter.design
        for term in np.flatnonzero(self._left_out).tolist():
            design.constraints.set_bounds(term, 0.0, 0.0)
        plain = replace(study.trainer, design=design)
        fit = (
            search(plain.folds, [ModelSpec(Lasso)], [self._degree], plain.metric)
            .best(Lasso.name)
            .fit("min")
        )
        return Fitter(design, self._fitter.sample).fit(fit.penalty, fit.alphas)


def _above_zero(block: Block) -> int:
    return int(np.count_nonzero(block.y))
