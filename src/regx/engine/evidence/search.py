"""Finding an additive model's terms: in rounds, each of which adds what the residuals ask for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index
from regx.engine.evidence.columns import Column, column_of
from regx.engine.evidence.interactions import (
    interaction,
    monotone_interaction,
    ratios_and_differences,
)
from regx.engine.evidence.losses import HeldRows
from regx.engine.evidence.model import IDLE_COMPONENT, Model
from regx.engine.evidence.part import Part, Role
from regx.engine.evidence.residuals import Residuals
from regx.engine.evidence.rules import TermRules
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.term import Variable

MOST_ROUNDS = 6
# The most features that a round adds, and the most bends' features that a model starts with.
ROUND_FEATURES = 500
FIRST_BEND_FEATURES = 700
# One of n candidates must gain BAR times log n in log evidence, and a finer band BAND_BAR.
BAR = 0.5
BAND_BAR = 1.6
# A part must also cut this share of the deviance; an effect for each value, which is jagged, more.
LEAST_GAIN = 1e-4
LEAST_GAIN_OF_VALUES = 5e-3
# Gains are underrated until a part is fitted, so it needs only these shares of its bar before then.
SCREENED = 0.25
TRIED = 0.4
# A part waits for a later round if it promises under this share of what the best one does.
BEHIND = 0.02
# The next band is tried, whatever it promises, if a band uses this share of its freedom.
FULL = 0.6
# Each round extends so many of the largest terms, and judges so many new ones.
EXTENDED = 40
SHORTLIST = 40
# The search ends after a round that cuts the deviance by less than this share.
LAST_GAIN = 0.004


class Candidate(NamedTuple):
    part: Part
    # If the band before it is full, that band's degrees of freedom; or else 0.
    pressure: float = 0.0


class TermSearch:
    """Learns the terms of one fit, from rows that are held in memory."""

    def __init__(
        self, rows: HeldRows, variables: Sequence[Variable], rules: TermRules, groups: Index | None
    ) -> None:
        """Fit the main effects.

        Rows that share a number in `groups` share a random effect while the terms are sought, so
        that what only tells the groups apart is not taken for evidence.
        """
        self._variables = variables
        self._rules = rules
        self._interaction = cache(interaction)
        nuisance = []
        if groups is not None:
            codes = np.unique(groups, return_inverse=True)[1]
            block = rows.block._replace(x=np.column_stack([rows.block.x, codes]))
            rows = HeldRows(rows.family, block, rows.weight_factor)
            by_group = Axis(Measure(len(variables)), int(codes.max()) + 1)
            nuisance = [Part(Role.LEVELS, (by_group,), None, bar=0.0)]
        self._rows = rows
        self._columns: dict[Measure, Column] = {}
        self.main_axes = [self._column(Measure(j)).main for j in range(len(variables))]
        self._excluded: set[int] = set()
        self._is_finished = False
        self._tried: set[object] = set()

        columns = list(self._columns.values())
        first = [part for column in columns for part in column.first_parts()]
        further = [part for column in columns for part in column.further_parts()]
        # Ramps are so alike that nothing can be told of them before they are fitted.
        bends = [part for part in further if part.is_bounded]
        smooth = [
            part for part in further if part.key[1:] == (Role.BEND, 0) and not part.is_bounded
        ]
        if sum(part.width for part in smooth) <= FIRST_BEND_FEATURES:
            bends += smooth
        bar = BAR * math.log(len(columns) + 1) + 0.4
        self._waiting = [replace(part, bar=bar) for part in further if part not in bends]
        self.model = Model(rows)
        self._fit([*first, *bends, *nuisance], updates=8)
        self._add_promising(self._main_candidates(), Residuals(self.model))

    def finished(self) -> "TermSearch":
        """Add the interactions and tune the penalties, unless that is done. Return the search."""
        if not self._is_finished:
            self._is_finished = True
            self._add_interactions()
            self._finish()
        return self

    def _add_interactions(self) -> None:
        """Add terms in several columns, and finer bands, until a round gains next to nothing."""
        named = (
            self._first_band([self._column(Measure(j)) for j in pair])
            for pair in self._rules.named_pairs
        )
        if pairs := [replace(part, bar=-np.inf) for part in named if part]:
            self._fit(pairs, updates=4)
        if self._rules.most_interactions:
            self._waiting += self._ratios()
        for _ in range(MOST_ROUNDS):
            deviance = self.model.fit.sums.deviance
            residuals = Residuals(self.model)
            candidates = [
                *self._main_candidates(),
                *self._finer_bands(),
                *self._new_terms(residuals),
            ]
            self._add_promising(candidates, residuals)
            has_dropped = self._limit_columns()
            if self.model.fit.sums.deviance > (1 - LAST_GAIN) * deviance and not has_dropped:
                return

    def _finish(self) -> None:
        """Tune the penalties closely, and leave the model with only the table's own columns."""
        model = self.model
        self._limit_columns()
        model.renew()
        model.prune(model.tune(plan.final_updates(model.dense_width), accuracy=0.01))
        dispersion = model.fit.dispersion
        model.drop_columns([len(self._variables)])
        if self._rows.block.x.shape[1] > len(self._variables):
            # The prior variances stay, while the groups' effects become noise.
            model.set_ridges(model.ridges * model.fit.dispersion / dispersion)

    def _column(self, measure: Measure) -> Column:
        if measure not in self._columns:
            self._columns[measure] = column_of(measure, self._variables, self._rows, self._rules)
        return self._columns[measure]

    def _fit(self, parts: list[Part], updates: int, ridges: Sequence[float] | None = None) -> None:
        """Add parts to the model, tune its penalties, and drop what does not earn its place."""
        model = self.model
        self._tried.update(part.key for part in parts)
        model.add(parts, ridges or [model.first_ridge] * len(parts))
        if ridges is None:
            # Guessed penalties are far off, and so are the curvatures and the noise under them.
            model.tune(updates)
            model.fit.approach()
            model.renew()
        model.prune(model.tune(updates))

    def _main_candidates(self) -> list[Candidate]:
        return [Candidate(part) for part in self._waiting]

    def _ratios(self) -> list[Part]:
        columns = [column for column in self._columns.values() if column.can_interact]
        measures = list(ratios_and_differences(columns, self._rows.block.x, self._rows.weights))
        parts = (self._interaction((self._column(measure),), 0) for measure in measures)
        bar = BAR * math.log(len(columns) + len(measures) + 1) + 0.4
        return [replace(part, bar=bar) for part in parts if part]

    def _finer_bands(self) -> Iterator[Candidate]:
        free_outputs = max(self._rows.family.outputs - 1, 1)
        for part, freedom in zip(self.model.parts, self.model.freedom.tolist(), strict=True):
            if part.role is not Role.INTERACTION or part.is_bounded:
                continue
            if finer := self._interaction(tuple(map(self._column, part.measures)), part.band + 1):
                is_full = freedom > FULL * part.width * free_outputs
                yield Candidate(replace(finer, bar=BAND_BAR), freedom if is_full else 0.0)

    def _new_terms(self, residuals: Residuals) -> Iterator[Candidate]:
        """Yield the most promising pairs, and terms of the model with one more column."""
        sizes: dict[tuple[Measure, ...], float] = {}
        for part, size in zip(self.model.parts, self.model.sizes.tolist(), strict=True):
            if 1 < len(part.columns) < self._rules.order:
                sizes[part.measures] = sizes.get(part.measures, 0.0) + size
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)
        terms = [list(map(self._column, term)) for term in largest if len(term) > 1][:EXTENDED]
        columns = [
            column
            for measure, column in self._columns.items()
            if column.can_interact
            and self._excluded.isdisjoint(measure.columns)
            and (measure.other is None or (measure,) in sizes)
        ]
        if len(columns) < 2 or self._room_for_terms() <= 0:
            return
        bar = BAR * math.log(len(columns) * (len(columns) / 2 + len(terms)))
        listed = set()
        for screened in residuals.screen(terms, columns, SCREENED * bar):
            term = tuple(sorted(screened, key=lambda column: column.measure.columns))
            used = [j for column in term for j in column.measure.columns]
            key = tuple(column.measure for column in term), Role.INTERACTION, 0
            is_valid = len(set(used)) == len(used) <= self._rules.order
            if not is_valid or key in self._tried or key in listed:
                continue
            if first := self._interaction(term, 0):
                listed.add(key)
                yield Candidate(replace(first, bar=bar))
            if len(listed) == SHORTLIST:
                return

    def _first_band(self, columns: Sequence[Column]) -> Part | None:
        if not all(column.can_interact for column in columns):
            return None
        if any(column.direction for column in columns):
            return monotone_interaction(columns)
        return self._interaction(tuple(columns), 0)

    def _room_for_terms(self) -> float:
        terms = {part.measures for part in self.model.parts if len(part.columns) > 1}
        return self._rules.most_interactions - len(terms)

    def _add_promising(self, candidates: Sequence[Candidate], residuals: Residuals) -> None:
        """Fit the candidates that promise most for their size, as far as there is room."""
        model = self.model
        evidence = model.fit.sums.deviance / model.fit.dispersion
        ranked = []
        for part, pressure in candidates:
            if part.key in self._tried or not self._excluded.isdisjoint(part.columns):
                continue
            least = LEAST_GAIN_OF_VALUES if part.role is Role.VALUES else LEAST_GAIN
            bar = max(part.bar or 0.0, least * evidence)
            gain, ridge, curvatures = residuals.promise(part)
            if pressure:
                gain = max(gain, pressure)
                ridge = min(ridge, curvatures.max() / 3)
            if gain > (1.0 if part.is_sparse else TRIED) * bar:
                is_useful = curvatures >= min(IDLE_COMPONENT * ridge, curvatures.max())
                ranked.append((gain, ridge, replace(part.take(is_useful), bar=bar)))
        best = max((gain for gain, _, _ in ranked), default=0.0)
        ranked.sort(key=lambda candidate: -candidate[0] / candidate[2].width ** 0.3)

        sparse_width = sum(part.width for part in model.parts if part.is_sparse)
        room = plan.most_features(self._rows.family, sparse_width) - model.dense_width
        room = min(room, ROUND_FEATURES)
        room_for_terms = self._room_for_terms()
        parts = []
        ridges = []
        for gain, ridge, part in ranked:
            is_new_term = part.role is Role.INTERACTION and part.band == 0
            columns = list(map(self._column, part.measures))
            if is_new_term and any(column.direction for column in columns):
                monotone = monotone_interaction(columns)
                if monotone is None:
                    continue
                part, ridge = replace(monotone, bar=part.bar), model.first_ridge
            width = 0 if part.is_sparse else part.width
            if gain < BEHIND * best or width > room or (is_new_term and room_for_terms < 1):
                continue
            room -= width
            room_for_terms -= is_new_term
            parts.append(part)
            ridges.append(ridge)
        if parts:
            self._fit(parts, 2, ridges)

    def _limit_columns(self) -> bool:
        """Drop the weakest columns until few enough are left. Return whether any was dropped."""
        limit = self._rules.max_columns
        everything = set(range(len(self._variables)))
        has_dropped = False
        while limit is not None:
            used = everything & {j for part in self.model.parts for j in part.columns}
            if len(used) >= limit:
                self._excluded = everything - used
            optional = [j for j in sorted(used) if not self._rules.is_kept(j)]
            if len(used) <= limit or not optional:
                break
            # A column may be weak only because another is there, so the last few go one by one.
            optional.sort(key=self.model.support_of)
            self.model.drop_columns(optional[: math.ceil((len(used) - limit) / 4)])
            self.model.prune(self.model.tune(2))
            has_dropped = True
        return has_dropped
