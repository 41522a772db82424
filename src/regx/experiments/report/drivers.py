"""Each column's one effect, from `effects`, ranked by how far it moves typical rows."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from regx.engine.inference.contrasts import quantiles
from regx.engine.path import CoefficientPath
from regx.experiments.effects.outcome import ColumnSet, EffectsOutcome
from regx.experiments.effects.tables import only_by_gaps
from regx.experiments.report.on_rows import ModelOnRows
from regx.experiments.report.profiles import Comparison, Profile, category_profile, number_profile
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.study import Study
from regx.phrases import group_name, listing
from regx.result import ResultTable, from_records, records, table
from regx.targets.units import TargetUnits

# "clear": its effect passes its test. "stable": it does not, but stability selection picks it.
Evidence = Literal["clear", "stable", "unclear"]


class Picked(NamedTuple):
    """What stability selection says of a column or a group."""

    name: str
    # The share of half-samples that keep it, or any of its members.
    frequency: float
    stable: bool
    # Whether it is stable, or is in a group that is.
    listed: bool
    # Whether it, or its group, is picked often enough to be stable. A test may still fail it.
    is_frequent: bool
    # The most frequent first.
    members: list[str]


@dataclass(frozen=True)
class Driver:
    """A column, or near-copies that move together and so have one effect."""

    name: str
    # Its effect is given for a change in the first.
    columns: list[str]
    # Of several classes, the one whose odds against the reference its effect is on.
    outcome: str
    units: TargetUnits
    profile: Profile
    lead: Comparison | None
    # Why it has no `lead`, if it has none.
    note: str
    # See `TargetUnits.movement`.
    movement: float
    evidence: Evidence
    # Whether only its gaps are clear, and its values are not.
    only_gaps: bool
    # What the `lead` comes to in the target's own terms, if its effect leaves that open.
    example: str
    p_adjusted: float | None
    in_model: bool
    # The root of the sum of its squared standardised coefficients there.
    size_in_model: float
    # None if stability selection did not count it as one.
    picked: Picked | None
    # The columns that are sums of it and others, and those that it is in a product or pair with.
    sums: list[str]
    partners: list[str]
    # Whether the model has a pair of its own columns. They are then no copies of each other.
    acts_together: bool

    @property
    def label(self) -> str:
        """Its name, with the kind of gap if only that is clear."""
        return f"{self.name} ({self.lead.brief})" if self.only_gaps and self.lead else self.name

    @property
    def missed_the_list(self) -> bool:
        """Whether it has a clear effect, and is not stable all the same."""
        is_clear = self.evidence == "clear" and not self.only_gaps
        return is_clear and self.picked is not None and not self.picked.listed

    @property
    def gaps_noun(self) -> str:
        """What to call its gaps, by the one that its `lead` is of."""
        return "gaps" if self.lead is None or self.lead.brief == "missing" else "special values"

    @property
    def is_replaceable(self) -> bool:
        """Whether that is because a short model often does without it."""
        return self.missed_the_list and self.picked is not None and not self.picked.is_frequent

    def sentence(self, level: float) -> str:
        """Its effect, with the interval."""
        first, *others = self.columns
        if self.lead is None:
            return f"{self.name} has no effect of its own here: it {self.note}."
        subject = first.join(self.lead.around)
        change = self.units.change(self.lead.effect, level)
        if self.acts_together:
            return (
                f"{listing(self.columns, 12)} act together. {subject.removesuffix(',')}, with the "
                f"{listing(others, 12)} that such rows have, goes with {change}."
            )
        if others:
            subject = f"{subject.removesuffix(',')}, with {listing(others, 12)} moving along,"
        return f"{subject} goes with {change}."

    def gap_sentences(self, level: float, least_share: float = 0.0) -> Iterator[str]:
        """On each other clear gap or special value that makes such a share of its movement."""
        effects, shares = self.profile.moves()
        for gap in self.profile.gaps:
            effect = gap.effect
            if not (effect and effect.excludes_zero and self.lead) or effect == self.lead.effect:
                continue
            if gap.share * abs(effect.estimate) >= least_share * (shares @ np.abs(effects)):
                value = "A missing value" if gap.name == "missing" else f"A value of {gap.name}"
                yield f"{value} goes with {self.units.change(effect, level)}."

    def caveats(self) -> Iterator[str]:
        """What must be said right beside a clear effect."""
        if self.only_gaps:
            yield f"Apart from its {self.gaps_noun}, {self.name} has no clear effect."
        if not self.in_model:
            yield f"The saved model does not use {self.name}: it predicts as well without."


def find_drivers(
    study: Study,
    fit: CoefficientPath,
    effects: EffectsOutcome,
    stability: StabilityOutcome | None,
) -> list[Driver]:
    """For each column and each set of near-copies: those with evidence first, the largest first.

    `fit` is the saved model's.
    """
    maker = _Drivers(study, fit, effects, stability)
    return sorted(map(maker.driver, effects.column_sets), key=_rank)


class _Drivers:
    def __init__(
        self,
        study: Study,
        fit: CoefficientPath,
        effects: EffectsOutcome,
        stability: StabilityOutcome | None,
    ) -> None:
        self._dataset, self._x = study.dataset, study.dataset.survey.sample()[1].x
        self._names = [variable.name for variable in study.dataset.variables]
        self._rate = 1 - effects.level
        self._tables = {name: records(table) for name, table in effects.tables.items()}
        self._only_gaps = only_by_gaps(effects.tables["tests"], self._rate)
        outcomes = {columns.outcome for columns in effects.column_sets}
        sample = study.dataset.survey.sample()[1]
        self._units = {outcome: study.target.units(sample, outcome) for outcome in outcomes}
        self._partners, self._on_rows = partners_in(fit), ModelOnRows(study, fit)
        squares = fit.standardized[0] ** 2
        self._squares = np.bincount(fit.preparation.terms, squares, len(self._names))
        self._picked = _stability_of_columns(stability)
        # Where joint tests stand in for the bound, noise can be picked as often as anything.
        self._is_bounded = stability is not None and stability.q is not None

    def driver(self, of: ColumnSet) -> Driver:
        (place,) = of.rows["tests"]
        p_adjusted, only_gaps = self._tables["tests"][place]["p_adjusted"], self._only_gaps[place]
        profile = self._profile(of).of_gaps_alone() if only_gaps else self._profile(of)
        lead, picked = profile.lead, self._picked_with_sums(of)
        evidence: Evidence = "unclear"
        if lead and p_adjusted is not None and p_adjusted <= self._rate:
            evidence = "clear"
        elif lead and picked and picked.stable and self._is_bounded:
            evidence = "stable"
        columns = [self._names[j] for j in of.columns]
        partners = self._partners.get(of.columns[0], set())
        acts_together = not partners.isdisjoint(of.columns[1:])
        in_model = any(j in self._partners for j in of.columns)
        units = self._units[of.outcome]
        # Effects are averaged on the fitted scale, which misleads for a chance and for a pair.
        by_model = in_model and not only_gaps and (units.is_chance or acts_together)
        return Driver(
            name=picked.name if picked else group_name(columns),
            columns=columns,
            outcome=of.outcome,
            units=units,
            profile=profile,
            lead=lead,
            note="" if lead else self._tables["effects"][of.rows["effects"][0]]["note"],
            movement=self._movement_in_model(of) if by_model else self._movement(of, profile),
            evidence=evidence,
            only_gaps=bool(only_gaps),
            example=self._example(of, lead, in_model) if lead and evidence == "clear" else "",
            p_adjusted=p_adjusted,
            in_model=in_model,
            size_in_model=math.sqrt(self._squares[list(of.columns)].sum()),
            picked=picked,
            sums=[self._names[j] for j in of.sums],
            partners=[self._names[j] for j in sorted(partners - set(of.columns))],
            acts_together=acts_together,
        )

    def _profile(self, of: ColumnSet) -> Profile:
        rows, band = (
            [self._tables[name][k] for k in of.rows[name]] for name in ("effects", "bands")
        )
        variable = self._dataset.variables[of.columns[0]]
        if rows[0]["kind"] == "level":
            return category_profile(variable, rows, of.unlisted)
        column = self._dataset.columns[variable.name]
        return number_profile(column, variable, self._x[:, of.columns[0]], rows, band)

    def _picked_with_sums(self, of: ColumnSet) -> Picked | None:
        """A column counts as listed if a sum that it is part of is."""
        picked = self._picked.get(frozenset(self._names[j] for j in of.columns))
        sums = filter(None, (self._picked.get(frozenset([self._names[j]])) for j in of.sums))
        if picked and any(total.listed for total in sums):
            return picked._replace(listed=True)
        return picked

    def _movement(self, of: ColumnSet, profile: Profile) -> float:
        """Each of the column's effects, on rows across the range of the predictions."""
        effects, shares = profile.moves()
        fitted = quantiles(np.sort(self._on_rows.fitted(of.outcome)))
        on_each = np.repeat(effects, len(fitted)), np.repeat(shares, len(fitted)) / len(fitted)
        return self._units[of.outcome].movement(*on_each, np.tile(fitted, len(effects)))

    def _movement_in_model(self, of: ColumnSet) -> float:
        rows, units = self._on_rows, self._units[of.outcome]
        if units.is_chance:
            return rows.change_in_chance(of.columns, of.outcome)
        return units.movement(rows.contributions(of.columns), rows.shares, rows.fitted(""))

    def _example(self, of: ColumnSet, lead: Comparison, in_model: bool) -> str:
        units, (column, *others) = self._units[of.outcome], of.columns
        if not units.is_chance:
            return units.example(lead.effect.estimate)
        if others or not in_model:
            return ""
        name, chance = self._names[column], f"chance of {of.outcome}" if of.outcome else "chance"
        (start, end), value = lead.setting_names, lead.settings[1].value
        # A level or a gap is judged on the rows that have it, whose outcomes the table shows.
        is_category = self._dataset.variables[column].levels is not None
        has_own_rows = value is not None and (is_category or math.isnan(value))
        rows = np.ones(len(self._on_rows.shares), dtype=bool)
        if value is not None and has_own_rows:
            rows = self._on_rows.rows_with(column, value)
        if not rows.any():
            return ""
        before, after = (
            units.amount(self._on_rows.mean_chance(column, setting, of.outcome, rows))
            for setting in lead.settings
        )
        if has_own_rows:
            return (
                f"On the rows with {name} {end}, the model's average {chance} is {after}; with it "
                f"{start}, that would be {before}."
            )
        return (
            f"Over all the rows, the model's average {chance} is {before} with {name} {start}, and "
            f"{after} with it {end}."
        )


def with_copies_joined(drivers: list[Driver]) -> list[Driver]:
    """Each column once: in its set of near-copies, if that has an effect, or else by itself."""
    sets = [own for own in drivers if len(own.columns) > 1 and own.lead]
    joined: set[tuple[str, str]] = set()
    kept = set()
    for own in sorted(sets, key=lambda own: -len(own.columns)):
        if joined.isdisjoint(members := {(own.outcome, name) for name in own.columns}):
            joined |= members
            kept.add(id(own))
    alone = (own for own in drivers if len(own.columns) == 1)
    kept.update(id(own) for own in alone if (own.outcome, own.columns[0]) not in joined)
    return [own for own in drivers if id(own) in kept]


def one_for_each_column(drivers: list[Driver]) -> list[Driver]:
    """Of a column's effects on several classes, the first."""
    first, seen = [], set[str]()
    for own in drivers:
        if seen.isdisjoint(own.columns):
            first.append(own)
            seen.update(own.columns)
    return first


def partners_in(fit: CoefficientPath) -> dict[int, set[int]]:
    """Each column that a fit uses, with the columns that it shares a term with."""
    preparation, partners = fit.preparation, defaultdict[int, set[int]](set)
    for term in np.unique(preparation.terms[fit.coefficients[0] != 0]).tolist():
        columns = [term] if preparation.basis.plain else preparation.basis.terms[term].columns
        for j in columns:
            partners[j].update(columns)
    return dict(partners)


def drivers_table(drivers: list[Driver]) -> ResultTable:
    names = ["name", "moves_typical_rows", "evidence", "comparison", "estimate", "low", "high"]
    names += ["p_adjusted", "in_model", "frequency", "note"]
    rows = from_records([dict(zip(names, _cells(own), strict=True)) for own in drivers], names)
    classes = [own.outcome for own in drivers]
    return table(**{"class": classes}, **rows) if any(classes) else rows


def _cells(driver: Driver) -> Iterator[Any]:
    lead = driver.lead
    yield from (driver.name, driver.movement, driver.evidence, lead.brief if lead else "")
    yield from lead.effect if lead else (None,) * 3
    yield from (
        driver.p_adjusted,
        driver.in_model,
        driver.picked and driver.picked.frequency,
        driver.note,
    )


def _rank(driver: Driver) -> tuple[int, float]:
    """Without evidence a size is mostly noise, so those go by use and then by p-value."""
    if driver.evidence == "clear" or (driver.evidence == "stable" and not driver.outcome):
        return 0, -driver.movement
    # Of several classes, it is not known which a stable column is picked for.
    return (
        1 if driver.evidence == "stable" else 3 - driver.in_model,
        2.0 if driver.p_adjusted is None else driver.p_adjusted,
    )


def _stability_of_columns(stability: StabilityOutcome | None) -> dict[frozenset[str], Picked]:
    """For each group, and for each member by itself."""
    if stability is None:
        return {}
    found = {}
    for group, members in zip(records(stability.tables["groups"]), stability.columns, strict=True):
        stable, frequent = group["selected"], group["frequency"] >= stability.threshold - 1e-12
        for name, frequency in members.items():
            found[frozenset([name])] = Picked(name, frequency, False, stable, frequent, [name])
        whole = Picked(group["name"], group["frequency"], stable, stable, frequent, list(members))
        found[frozenset(members)] = (
            whole._replace(name=next(iter(members))) if len(members) == 1 else whole
        )
    return found
