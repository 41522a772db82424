"""A column's one effect, with its evidence and its sentences, and the lists of such drivers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from regx.experiments.effects.sentences import wanders
from regx.experiments.report.terms.profiles import Comparison, Profile
from regx.experiments.tables import from_rows
from regx.phrases import cell_value, listing, percentage, with_unit
from regx.result import ResultTable, table
from regx.targets.units import Effect, TargetUnits

_TABLE_COLUMNS = (
    *("name", "moves_typical_rows", "evidence", "comparison", "estimate", "low", "high"),
    *("p_adjusted", "in_model", "frequency", "note", "model_estimate"),
)
# The saved model has much less of an effect if it has under this share of the estimate.
MUCH_LESS = 0.6
# A level with less than this share of the rows is rare.
RARE = 0.01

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


class Shown(NamedTuple):
    """A driver's effects as the page gives them: for a chance, in percentage points."""

    units: TargetUnits
    # With only the levels that its picture has room for.
    profile: Profile
    # The effect of the driver's `lead` comparison, and the saved model's own value of that.
    lead: Effect | None
    model_effect: float | None


@dataclass(frozen=True)
class Driver:
    """A column, or near-copies that move together and so have one effect."""

    name: str
    # Its name in CSV and JSON files.
    key: str
    # The effect is given for a change in the first of these.
    columns: list[str]
    # Of several classes, the one whose odds against the reference its effect is on.
    outcome: str
    # These are for the scale that is fitted.
    units: TargetUnits
    profile: Profile
    shown: Shown
    # The comparison that sums the profile up.
    lead: Comparison | None
    # Why it has no `lead`, if it has none.
    note: str
    # How far it changes a prediction on average, up or down: see `TargetUnits.movement`.
    movement: float
    evidence: Evidence
    # Whether only its gaps are clear, and its values are not.
    only_gaps: bool
    p_adjusted: float | None
    in_model: bool
    # The setting that holds it back in the saved model, in words, if one does.
    held_back: str
    # The saved model's own value of a clear `lead`, if it uses the column and has such a value.
    model_effect: float | None
    # The Euclidean norm of its standardised coefficients in the saved model.
    size_in_model: float
    # None if stability selection has no group or member with just these columns.
    picked: Picked | None
    # The columns that are sums of it and others.
    sums: list[str]
    # The columns that it is in a product or an interaction with.
    partners: list[str]
    # Another column that it is much like, and their correlation.
    overlap: tuple[str, float] | None
    # Whether the model has an interaction among its columns, which are then not called copies.
    acts_together: bool
    # Whether it is time, and the level clearly moves but has no clear trend.
    wanders: bool

    @property
    def label(self) -> str:
        """Its name, with the kind of gap if only that is clear."""
        return f"{self.name} ({self.lead.brief})" if self.only_gaps and self.lead else self.name

    @property
    def missed_the_list(self) -> bool:
        """Whether it has a clear effect, yet stability selection does not list it as stable."""
        is_clear = self.evidence == "clear" and not self.only_gaps
        return is_clear and self.picked is not None and not self.picked.listed

    @property
    def shrunk_to(self) -> float | None:
        """The saved model's value of its shown effect, if that is much less than the estimate."""
        _, _, effect, model_effect = self.shown
        if effect is None or model_effect is None or not effect.excludes_zero:
            return None
        return model_effect if model_effect / effect.estimate < MUCH_LESS else None

    @property
    def gaps_noun(self) -> str:
        """The word for what its `lead` comparison is about: "gaps" or "special values"."""
        return "gaps" if self.lead is None or self.lead.brief == "missing" else "special values"

    @property
    def has_evidence(self) -> bool:
        """Whether it is clear or stable. Of several classes, stability does not say for which."""
        return self.evidence == "clear" or (self.evidence == "stable" and not self.outcome)

    @property
    def is_replaceable(self) -> bool:
        """Whether other columns can stand in for it: its effect is clear, but seldom selected."""
        is_seldom_picked = self.picked is not None and not self.picked.is_frequent
        has_other_reason = self.interacts_off_the_list or bool(self.held_back)
        return self.missed_the_list and is_seldom_picked and not has_other_reason

    @property
    def interacts_off_the_list(self) -> bool:
        """Whether it is seldom selected by itself, though the saved model has it interact."""
        picked = self.picked
        return (
            bool(self.partners)
            and picked is not None
            and not picked.is_frequent
            and not picked.listed
        )

    def sentences(self, level: float) -> Iterator[str]:
        """State its effect, with an interval of this level and all that must be said beside it."""
        if self.wanders:
            yield wanders(self.name)
        yield self._estimate_sentence(level)
        units, _, effect, _ = self.shown
        if self.evidence != "clear" or not (self.lead and effect and effect.excludes_zero):
            return
        if example := units.example(effect.estimate, self.lead.end.step):
            yield example
        if turn := self.profile.turn:
            at = with_unit(turn[0], self.profile.unit, cell_value)
            yield f"The effect is not one way: it is {turn[1]} near {at}."
        shares: dict[float | None, float] = {of.value: of.share for of in self.profile.levels}
        if (level_share := shares.get(self.lead.end.value, 1.0)) < RARE:
            yield f"That level is rare, at {percentage(level_share)} of the table."
        if self.shrunk_to is not None:
            yield f"The saved model puts this at {units.brief(self.shrunk_to, 2)}."
        if self.only_gaps:
            yield f"Apart from its {self.gaps_noun}, {self.name} has no clear effect."
        if not self.in_model:
            reason = self.held_back or "the penalty leaves it out"
            yield f"The saved model does not use {self.name}: {reason}."
        if self.overlap:
            other, correlation = self.overlap
            yield (
                f"It overlaps with {other} (correlation {correlation:.2f}), which is held fixed "
                "here."
            )

    def _estimate_sentence(self, level: float) -> str:
        if self.lead is None or self.shown.lead is None:
            return f"{self.name} has no effect of its own here: it {self.note}."
        first, *copies = self.columns
        subject = f"{self.lead.before_name}{first}{self.lead.after_name}"
        change = self.shown.units.change(self.shown.lead, level)
        if self.acts_together:
            return (
                f"{listing(self.columns, 12)} act together. {subject.removesuffix(',')}, with the "
                f"{listing(copies, 12)} that such rows have, goes with {change}."
            )
        if copies:
            subject = f"{subject.removesuffix(',')}, with {listing(copies, 12)} moving along,"
        return f"{subject} goes with {change}."

    def gap_sentences(self, level: float, least_share: float = 0.0) -> Iterator[str]:
        """State the clear effects of missing or special values, other than the `lead`.

        Leave out any that makes less than `least_share` of the column's mean absolute effect.
        """
        if self.lead is None:
            return
        least_size = least_share * self.profile.moves().mean_size
        for gap, shown in zip(self.profile.gaps, self.shown.profile.gaps, strict=True):
            effect = gap.effect
            if effect is None or not effect.excludes_zero or effect == self.lead.effect:
                continue
            if shown.effect and gap.share * abs(effect.estimate) >= least_size:
                value = "A missing value" if gap.name == "missing" else f"A value of {gap.name}"
                yield f"{value} goes with {self.shown.units.change(shown.effect, level)}."


def preferring_sets(drivers: list[Driver]) -> list[Driver]:
    """Keep each column once for each class: in its largest set that has an effect, or alone."""
    usable = [driver for driver in drivers if len(driver.columns) == 1 or driver.lead]
    largest_first = sorted(usable, key=lambda driver: -len(driver.columns))
    kept = set(map(id, one_for_each_column(largest_first, within_classes=True)))
    return [driver for driver in drivers if id(driver) in kept]


def one_for_each_column(drivers: list[Driver], *, within_classes: bool = False) -> list[Driver]:
    """Keep only the first driver that has each column: over all the classes, or within each."""
    covered: set[tuple[str, str]] = set()
    kept = []
    for driver in drivers:
        members = {(driver.outcome if within_classes else "", name) for name in driver.columns}
        if covered.isdisjoint(members):
            covered |= members
            kept.append(driver)
    return kept


def drivers_table(drivers: list[Driver]) -> ResultTable:
    columns = from_rows(_TABLE_COLUMNS, map(_cells, drivers))
    classes = [driver.outcome for driver in drivers]
    return table(**{"class": classes}, **columns) if any(classes) else columns


def _cells(driver: Driver) -> tuple[Any, ...]:
    """Return a driver's cells, in the order of `_TABLE_COLUMNS`."""
    lead = driver.lead
    return (
        driver.key,
        driver.movement,
        driver.evidence,
        lead.brief if lead else "",
        *(lead.effect if lead else (None, None, None)),
        driver.p_adjusted,
        driver.in_model,
        driver.picked.frequency if driver.picked else None,
        driver.note,
        driver.model_effect,
    )
