"""Each column's one effect, from `effects`, ranked by how far it moves typical rows."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from regx.engine.path import CoefficientPath
from regx.experiments.effects.outcome import ColumnSet, EffectsOutcome
from regx.experiments.report.profiles import Comparison, Profile, category_profile, number_profile
from regx.experiments.report.units import TargetUnits, units_of
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.study import Study
from regx.phrases import group_name, listing
from regx.result import ResultTable, from_records, records, table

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
    p_adjusted: float | None
    in_model: bool
    # The root of the sum of its squared standardised coefficients there.
    size_in_model: float
    # None if stability selection did not count it as one.
    picked: Picked | None
    # The columns that are sums of it and others, and those that it is in a product or pair with.
    sums: list[str]
    partners: list[str]

    @property
    def is_replaceable(self) -> bool:
        """Whether it has a clear effect, and a short model does without it all the same."""
        return self.evidence == "clear" and self.picked is not None and not self.picked.listed

    def sentence(self, level: float) -> str:
        """Its effect, with the interval."""
        first, *others = self.columns
        if self.lead is None:
            return f"{self.name} has no effect of its own here: it {self.note}."
        subject = first.join(self.lead.around)
        if others:
            subject = f"{subject.removesuffix(',')}, with {listing(others, 12)} moving along,"
        return f"{subject} goes with {self.units.change(self.lead.effect, level)}."


def find_drivers(
    study: Study,
    fit: CoefficientPath,
    effects: EffectsOutcome,
    stability: StabilityOutcome | None,
) -> list[Driver]:
    """For each column and each set of near-copies: those with evidence first, the largest first."""
    dataset, x = study.dataset, study.dataset.survey.sample()[1].x
    names = [variable.name for variable in dataset.variables]
    tables = {name: records(effects.tables.get(name, {})) for name in ("effects", "bands", "tests")}
    units = {name: units_of(study, name) for name in {own.outcome for own in effects.column_sets}}
    partners, kept = partners_in(fit), _stability_of_columns(stability)
    squares = np.bincount(fit.preparation.terms, fit.standardized[0] ** 2, len(names))

    def driver(own: ColumnSet) -> Driver:
        rows, band, (test,) = ([tables[name][k] for k in own.rows[name]] for name in tables)
        columns, first = [names[j] for j in own.columns], own.columns[0]
        if rows[0]["kind"] == "level":
            profile = category_profile(rows, own.unlisted)
        else:
            profile = number_profile(dataset.columns[columns[0]], x[:, first], rows, band)
        lead, picked = profile.lead, kept.get(frozenset(columns))
        stable, sums = picked is not None and picked.stable, [names[j] for j in own.sums]
        if picked and any(total.listed for name in sums if (total := kept.get(frozenset([name])))):
            picked = picked._replace(listed=True)
        # Where joint tests stand in for the bound, noise can be picked as often as anything.
        bounded = stability is not None and stability.q is not None
        evidence: Evidence = "stable" if stable and lead and bounded else "unclear"
        if lead and test["p_adjusted"] is not None and test["p_adjusted"] <= 1 - effects.level:
            evidence = "clear"
        return Driver(
            name=picked.name if picked else group_name(columns),
            columns=columns,
            outcome=own.outcome,
            units=units[own.outcome],
            profile=profile,
            lead=lead,
            note="" if lead else rows[0]["note"],
            movement=profile.movement(units[own.outcome]),
            evidence=evidence,
            p_adjusted=test["p_adjusted"],
            in_model=any(j in partners for j in own.columns),
            size_in_model=math.sqrt(squares[list(own.columns)].sum()),
            picked=picked,
            sums=sums,
            partners=[names[j] for j in sorted(partners.get(first, set()) - set(own.columns))],
        )

    return sorted(map(driver, effects.column_sets), key=_rank)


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
        stable = group["selected"]
        for name, frequency in members.items():
            found[frozenset([name])] = Picked(name, frequency, False, stable, [name])
        whole = Picked(group["name"], group["frequency"], stable, stable, list(members))
        found[frozenset(members)] = (
            whole._replace(name=next(iter(members))) if len(members) == 1 else whole
        )
    return found
