"""Finding an additive model's terms: in rounds, each of which adds what the residuals ask for."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index
from regx.engine.evidence.candidates import Candidate, Candidates
from regx.engine.evidence.model import IDLE, Model
from regx.engine.evidence.residuals import Residuals
from regx.engine.evidence.words import add_words
from regx.engine.parts.level import with_lasting_lines
from regx.engine.parts.part import Part, Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.term import Variable, source_columns
from regx.errors import FitError

MOST_ROUNDS = 6
# The most features that a round adds.
ROUND_FEATURES = 500
# How often the penalties are updated in a round, and from a first guess.
ROUND_UPDATES = 1
FIRST_UPDATES = 8
# A part must also cut this share of the deviance; an effect for each value, which is jagged, more.
LEAST_GAIN = 1e-4
LEAST_GAIN_OF_VALUES = 5e-3
# A promise underrates the gain, so a part is fitted if it promises this share of its bar.
TRIED = 0.4
# A part waits for a later round if it promises under this share of what the best one does.
BEHIND = 0.02
# A part is tried without the components whose curvature is under this share of its ridge weight.
LEAST_CURVATURE = 0.2
# Once it is fitted, it drops those with fewer degrees of freedom than this.
LEAST_FREEDOM = 0.1
# The band after a full one starts with a prior variance of at least this over its curvature.
LEAST_SIGNAL = 3.0
# The search ends after a round that cuts the deviance by less than this share.
LAST_GAIN = 0.004


class _Offer(NamedTuple):
    """A part that is worth fitting, with what it promises and the ridge weight to start from."""

    part: Part
    gain: float
    ridge: float


class TermSearch:
    """Learns the terms of one fit, from rows that are held in memory."""

    def __init__(
        self, rows: HeldRows, variables: Sequence[Variable], rules: TermRules, groups: Index | None
    ) -> None:
        """Fit the main effects.

        Rows that share a number in `groups` share a random effect while the terms are sought, so
        that what only tells the groups apart is not taken for evidence.
        """
        self._rules = rules
        self._variables = variables
        self._has_groups = groups is not None
        of_groups = []
        if groups is not None:
            codes = np.unique(groups, return_inverse=True)[1]
            block = rows.block._replace(x=np.column_stack([rows.block.x, codes]))
            rows = HeldRows(rows.family, block, rows.weight_factor, rows.elsewhere)
            axis = Axis(Measure(len(variables)), int(codes.max()) + 1)
            of_groups = [Part.of_each_place(Role.LEVELS, axis, bar=0.0)]
        self._candidates = Candidates(rows, variables, rules)
        self.main_axes = [column.main for column in self._candidates.table_columns]
        # A forecast leans on the latest rows, whose components are among the weakest.
        is_forecast = any(variable.is_time for variable in variables)
        self._least_curvature = IDLE if is_forecast else LEAST_CURVATURE
        self.model = Model(rows, IDLE if is_forecast else LEAST_FREEDOM)
        self._fit_from_guess([*self._candidates.first, *of_groups])
        self._fit_holidays()
        self._fit_time()
        add_words(self.model, self._candidates.words(), None if groups is None else codes)
        self._fit_best(
            self._offers(self._candidates.of_one_axis(self.model), Residuals(self.model))
        )
        self._is_final = False
        # Each item that is taken from this runs one more round. The last leaves the model final.
        self._rounds_left = self._rounds()

    def run_round(self) -> bool:
        """Run the next round, and return whether there was one."""
        return next(self._rounds_left, False)

    def finished(self) -> "TermSearch":
        """Run the rounds that are left, and return the search."""
        while self.run_round():
            pass
        if not self._is_final:
            raise FitError("the search for the additive model's terms failed part of the way.")
        return self

    def _rounds(self) -> Iterator[bool]:
        model = self.model
        candidates = self._candidates
        if pairs := candidates.named_pairs():
            self._fit_from_guess(pairs)
        if self._rules.most_interactions:
            candidates.wait_for_ratios()
        for _ in range(MOST_ROUNDS):
            deviance = model.fit.sums.deviance
            residuals = Residuals(model)
            proposed = [*candidates.of_one_axis(model), *candidates.finer_bands(model)]
            if self._room_for_terms > 0:
                proposed += candidates.new_terms(model, residuals)
            self._fit_best(self._offers(proposed, residuals))
            has_dropped = self._limit_columns()
            if model.fit.sums.deviance > (1 - LAST_GAIN) * deviance and not has_dropped:
                break
            yield True
        model.renew()
        model.prune(model.tune(plan.final_updates(model.dense_width), accuracy=0.01), is_last=True)
        if self._has_groups:
            # The prior variances stay, while the groups' effects become noise.
            within_groups = model.dispersion
            model.drop_columns([len(self._variables)])
            model.set_ridges(model.ridges * model.dispersion / within_groups)
        model.parts = with_lasting_lines(model.parts, model.sizes, model.dispersion)
        self._is_final = True
        # The search is kept for its model. What it worked out for each row can go.
        candidates.forget_rows()
        model.forget_rows()
        yield True

    def _fit_holidays(self) -> None:
        """Add the days that stand out. The clearest can hide others, so they are sought again."""
        holidays = self._candidates.holidays()
        while holidays and (parts := list(holidays.standing_out(self.model))):
            self._fit_from_guess(parts)

    def _fit_time(self) -> None:
        """Add the shocks, and the units' own levels and seasons that the residuals most ask for."""
        parts = self._candidates.shocks()
        if by_term := list(self._candidates.of_units()):
            residuals = Residuals(self.model)
            gains = [max(residuals.promise(part).gain for part in term) for term in by_term]
            room = plan.MOST_UNIT_FEATURES
            for k in np.argsort(gains)[::-1][: int(min(self._room_for_terms, len(gains)))]:
                width = sum(part.width for part in by_term[k])
                if gains[k] > (by_term[k][0].bar or 0.0) and width <= room:
                    room -= width
                    parts += by_term[k]
        if parts:
            self._fit_from_guess(parts)

    def _fit_from_guess(self, parts: list[Part]) -> None:
        """Add parts of which nothing is known. The curvatures move far, so they are taken twice."""
        model = self.model
        self._candidates.tried.update(part.key for part in parts)
        model.add(parts, [model.first_ridge] * len(parts))
        model.tune(FIRST_UPDATES)
        model.fit.approach()
        model.renew()
        model.prune(model.tune(FIRST_UPDATES))

    def _offers(self, candidates: Iterable[Candidate], residuals: Residuals) -> list[_Offer]:
        """Return the candidates that promise enough, without their idle components."""
        model = self.model
        evidence = model.fit.sums.deviance / model.dispersion
        offers: dict[object, _Offer] = {}
        for part, pressure in candidates:
            least = LEAST_GAIN_OF_VALUES if part.role is Role.VALUES else LEAST_GAIN
            bar = max(part.bar or 0.0, least * evidence)
            gain, ridge, inflation, curvatures = residuals.promise(part)
            if pressure:
                gain = max(gain, pressure)
                ridge = min(ridge, curvatures.max() / LEAST_SIGNAL)
            if gain <= (1.0 if part.is_sparse else TRIED) * bar:
                continue
            is_useful = curvatures >= min(self._least_curvature * ridge, curvatures.max())
            if allowed := self._candidates.as_allowed(
                replace(part.take(is_useful), bar=bar * inflation)
            ):
                ridge = model.first_ridge if allowed.is_bounded else ridge
                offers.setdefault(part.key, _Offer(allowed, gain, ridge))
        return list(offers.values())

    def _fit_best(self, offers: list[_Offer]) -> None:
        """Add the parts that promise most for their size, as far as there is room, and prune."""
        model = self.model
        sparse_width = sum(part.width for part in model.parts if part.is_sparse)
        room = plan.most_features(model.rows.family, sparse_width) - model.dense_width
        room = min(room, ROUND_FEATURES)
        room_for_terms = self._room_for_terms
        least_gain = BEHIND * max((offer.gain for offer in offers), default=0.0)
        chosen = []
        for offer in sorted(offers, key=lambda offer: -offer.gain / offer.part.width**0.3):
            part = offer.part
            width = 0 if part.is_sparse else part.width
            new_terms = int(part.role is Role.INTERACTION and part.band == 0)
            if (
                offer.gain >= least_gain
                and width <= max(room, 0)
                and new_terms <= max(room_for_terms, 0)
            ):
                room -= width
                room_for_terms -= new_terms
                chosen.append(offer)
        if chosen:
            self._candidates.tried.update(offer.part.key for offer in chosen)
            model.add([offer.part for offer in chosen], [offer.ridge for offer in chosen])
            model.prune(model.tune(ROUND_UPDATES))

    @property
    def _room_for_terms(self) -> float:
        terms = {part.measures for part in self.model.parts if len(part.columns) > 1}
        return self._rules.most_interactions - len(terms)

    def _limit_columns(self) -> bool:
        """Drop the weakest columns until few enough are left. Return whether any was dropped."""
        limit = self._rules.max_columns
        variables = self._variables
        # The table's columns that each variable needs.
        needs = {j: source_columns(variables, [j]) for j in range(len(variables))}
        kept = source_columns(variables, filter(self._rules.is_kept, needs))
        has_dropped = False
        while limit is not None:
            in_parts = needs.keys() & {j for part in self.model.parts for j in part.columns}
            used = source_columns(variables, in_parts)
            if len(used) >= limit:
                self._candidates.excluded = {j for j in needs if not needs[j] <= used}
            if len(used) <= limit or used <= kept:
                break
            users = [{j for j in in_parts if name in needs[j]} for name in sorted(used - kept)]
            # A column may be weak only because another is there, so the last few go one by one.
            users.sort(key=self.model.support_of)
            self.model.drop_columns(set().union(*users[: math.ceil((len(used) - limit) / 4)]))
            self.model.prune(self.model.tune(ROUND_UPDATES))
            has_dropped = True
        return has_dropped
