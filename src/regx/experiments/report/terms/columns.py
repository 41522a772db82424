"""Making a driver of each column's effects, and ranking them by how far they move typical rows."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Matrix, Vector
from regx.engine.inference.contrasts import quantiles
from regx.engine.path import CoefficientPath
from regx.engine.terms.term import source_columns
from regx.experiments.effects.estimation import Effects
from regx.experiments.effects.outcome import ColumnSet, EffectsOutcome
from regx.experiments.effects.tables import only_by_gaps
from regx.experiments.report.limits import contradicted_limits
from regx.experiments.report.terms.drivers import Driver, Evidence, Picked, Shown
from regx.experiments.report.terms.few_values import effects_by_value
from regx.experiments.report.terms.on_rows import ColumnsOnRows, ModelOnRows
from regx.experiments.report.terms.profiles import Profile, category_profile, number_profile
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.study import Study
from regx.phrases import count, group_name, readable
from regx.result import records
from regx.targets.units import Effect, TargetUnits

# A clear effect names the number that its column is most like, from this correlation on.
OVERLAP = 0.7


def rank_drivers(
    study: Study,
    model: ModelOnRows,
    by_outcome: Mapping[str, Effects],
    effects: EffectsOutcome,
    stability: StabilityOutcome | None,
) -> list[Driver]:
    """Return a driver for each column and each set of near-copies.

    Those with evidence come first, the largest first.
    """
    maker = _DriverMaker(study, model, by_outcome, effects, stability)
    return sorted(map(maker.driver, effects.column_sets), key=_rank)


def _rank(driver: Driver) -> tuple[int, float]:
    """Return a driver's sort key: by evidence, then by size or, if that is noise, by p-value."""
    if driver.has_evidence:
        return 0, -driver.movement
    p_value = math.inf if driver.p_adjusted is None else driver.p_adjusted
    if driver.evidence == "stable":
        return 1, p_value
    if driver.partners:
        return 2, -driver.movement
    return (2 if driver.in_model else 3), p_value


def partners_in(fit: CoefficientPath) -> dict[int, set[int]]:
    """Return each column that a fit uses, with the columns that it shares a term with."""
    basis = fit.preparation.basis
    partners = defaultdict[int, set[int]](set)
    for term in np.unique(fit.preparation.terms[fit.coefficients[0] != 0]).tolist():
        columns = [term] if basis.plain else basis.terms[term].columns
        for j in columns:
            partners[j].update(columns)
    return dict(partners)


def _squares_by_column(fit: CoefficientPath) -> Vector:
    """Return each column's squared standardised coefficients, with its share of interactions'."""
    basis = fit.preparation.basis
    width = len(basis.variables)
    squares = np.bincount(fit.preparation.terms, fit.standardized[0] ** 2, minlength=width)
    if basis.additive:
        for term, square in zip(basis.terms[width:], squares[width:], strict=False):
            columns = list(set(term.columns))
            squares[columns] += square / len(columns)
    return np.asarray(squares[:width], dtype=np.float64)


class _DriverMaker:
    """Gathers what the effects, the saved model and stability selection say of each column."""

    def __init__(
        self,
        study: Study,
        model: ModelOnRows,
        by_outcome: Mapping[str, Effects],
        effects: EffectsOutcome,
        stability: StabilityOutcome | None,
    ) -> None:
        fit = study.saved_fit
        self._dataset = study.dataset
        self._by_value = {
            outcome: effects_by_value(of_outcome) for outcome, of_outcome in by_outcome.items()
        }
        overlap = next(iter(by_outcome.values())).inference.overlap
        self._not_held_fixed = {*overlap.totals, *overlap.stand_ins, *overlap.coarser}
        self._calendars = effects.calendars
        self._wandering = effects.wandering
        self._names = [variable.name for variable in study.dataset.variables]
        self._largest_p = 1 - effects.level
        self._tests = records(effects.tables["tests"])
        self._only_gaps = only_by_gaps(effects.tables["tests"], self._largest_p)
        self._partners = partners_in(fit)
        self._columns_needed = len(source_columns(fit.preparation.basis.variables, self._partners))
        self._max_columns = study.config.features.max_columns
        self._contradicted = {finding.columns[0] for finding in contradicted_limits(study, effects)}
        self._model = model
        self._squares = _squares_by_column(fit)
        self._is_additive = fit.preparation.basis.additive
        self._picked = _picks_by_columns(stability) if stability else {}
        # Where joint tests stand in for the bound, noise can be picked as often as anything.
        self._picks_are_evidence = stability is not None and stability.q is not None

    def driver(self, column_set: ColumnSet) -> Driver:
        columns = column_set.columns
        names = [self._names[j] for j in columns]
        units = self._model.units(column_set.outcome)
        p_adjusted = self._tests[column_set.test]["p_adjusted"]
        only_gaps = bool(self._only_gaps[column_set.test])
        profile = replace(self._profile(column_set), calendar=self._calendars.get(names[0], ""))
        if only_gaps:
            profile = profile.of_gaps_alone()
        lead = profile.lead
        picked = self._picked_with_sums(column_set)
        evidence = self._evidence(p_adjusted, picked) if lead else "unclear"

        in_model = any(j in self._partners for j in columns)
        partners = self._partners.get(columns[0], set())
        act_together = not partners.isdisjoint(columns[1:])
        # A column's average effect leaves out what it does through ratios and interactions.
        needs_model = act_together or (self._is_additive and len(partners) > 1)
        on_rows = ColumnsOnRows(self._model, columns, column_set.outcome)
        if in_model and not only_gaps and (needs_model or units.is_averaged):
            movement = on_rows.movement()
        else:
            fitted = self._model.target.linear_predictor(self._model.unchanged, column_set.outcome)
            movement = units.movement(profile.moves(), starts=quantiles(np.sort(fitted)))
        model_effect = None
        if lead and evidence == "clear" and in_model and not column_set.carries_others:
            model_effect = self._model.effect(columns, lead.start, lead.end, column_set.outcome)
        is_drawn = in_model or evidence != "unclear"
        key = picked.name if picked else group_name(names)
        return Driver(
            name=readable(key, names),
            key=key,
            columns=names,
            outcome=column_set.outcome,
            units=units,
            profile=profile,
            shown=_shown(profile, units, on_rows, model_effect, is_drawn=is_drawn),
            lead=lead,
            note="" if lead else column_set.effects[0]["note"],
            movement=movement,
            evidence=evidence,
            only_gaps=only_gaps,
            p_adjusted=p_adjusted,
            in_model=in_model,
            held_back=self._held_back(names, in_model),
            model_effect=model_effect,
            size_in_model=math.sqrt(self._squares[list(columns)].sum()),
            picked=picked,
            sums=[self._names[j] for j in column_set.sums],
            partners=[self._names[j] for j in sorted(partners - set(columns))],
            overlap=self._overlap(columns) if evidence == "clear" else None,
            acts_together=act_together,
            wanders=column_set.test in self._wandering,
        )

    @cached_property
    def _standardised(self) -> Matrix:
        """The rows' numbers, each column of unit length. Gaps and categories are zeros."""
        is_number = [variable.levels is None for variable in self._dataset.variables]
        x = np.ma.masked_invalid(self._model.rows.x[:, : len(is_number)] * is_number)
        centred = (x - x.mean(axis=0)).filled(0.0)
        return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))

    def _overlap(self, columns: tuple[int, ...]) -> tuple[str, float] | None:
        """Return the other number that is most like the first of these, if it is much like it.

        A total is passed over: it moves with its parts, and is not held fixed.
        """
        correlations = self._standardised[:, columns[0]] @ self._standardised
        correlations[[*columns, *self._not_held_fixed]] = 0.0
        j = int(np.abs(correlations).argmax())
        if abs(correlations[j]) < OVERLAP:
            return None
        pair = self._model.sample.x[:, [columns[0], j]]
        complete = pair[~np.isnan(pair).any(axis=1)]
        return self._names[j], float(np.ravel(np.corrcoef(complete.T))[1])

    def _held_back(self, names: list[str], in_model: bool) -> str:
        """Return the words for a setting that keeps these columns' effect from the saved model."""
        if not self._contradicted.isdisjoint(names):
            return "the limit that you set on its effect goes against the rows"
        if not in_model and self._max_columns and self._columns_needed >= self._max_columns:
            return f"you allowed it only {count(self._max_columns, 'column')}"
        return ""

    def _evidence(self, p_adjusted: float | None, picked: Picked | None) -> Evidence:
        if p_adjusted is not None and p_adjusted <= self._largest_p:
            return "clear"
        return "stable" if picked and picked.stable and self._picks_are_evidence else "unclear"

    def _profile(self, column_set: ColumnSet) -> Profile:
        j = column_set.columns[0]
        variable = self._dataset.variables[j]
        rows = column_set.effects
        if rows[0]["kind"] == "level":
            return category_profile(variable, rows, column_set.unlisted)
        column = self._dataset.columns[variable.name]
        calendar = self._calendars.get(variable.name, "")
        values = self._model.sample.x[:, j]
        profile = number_profile(column, variable, values, rows, column_set.bands, calendar)
        levels = self._by_value[column_set.outcome].get(column_set.columns)
        if levels is None or profile.lead is None:
            return profile
        return profile.with_values(levels)

    def _picked_with_sums(self, column_set: ColumnSet) -> Picked | None:
        """Return the columns' stability result, marked as listed if a total of theirs is listed."""
        picked = self._picked.get(frozenset(self._names[j] for j in column_set.columns))
        sums = (self._picked.get(frozenset([self._names[j]])) for j in column_set.sums)
        if picked and any(total and total.listed for total in sums):
            return picked._replace(listed=True)
        return picked


def _shown(
    profile: Profile,
    units: TargetUnits,
    on_rows: ColumnsOnRows,
    model_effect: float | None,
    *,
    is_drawn: bool,
) -> Shown:
    """Return a driver's effects as the page gives them. Only one that `is_drawn` needs them all."""
    lead = profile.lead
    pictured = profile.for_picture()
    if lead is None or not units.is_averaged:
        return Shown(units, pictured, lead.effect if lead else None, model_effect)
    if model_effect is not None:
        with_no_interval = Effect(model_effect, math.nan, math.nan)
        model_effect = on_rows.average_change(lead.start, lead.end, with_no_interval).estimate
    return Shown(
        units.on_average(on_rows.average(lead.start)),
        pictured.on_average(on_rows) if is_drawn else pictured,
        on_rows.average_change(lead.start, lead.end, lead.effect),
        model_effect,
    )


def _picks_by_columns(stability: StabilityOutcome) -> dict[frozenset[str], Picked]:
    """Return what stability selection says of each group, and of each member by itself."""
    picks = {}
    for group, members in zip(records(stability.tables["groups"]), stability.columns, strict=True):
        whole = Picked(
            name=group["name"] if len(members) > 1 else next(iter(members)),
            frequency=group["frequency"],
            stable=group["selected"],
            listed=group["selected"],
            is_frequent=group["frequency"] >= stability.threshold - 1e-12,
            members=list(members),
        )
        for name, frequency in members.items():
            member = whole._replace(name=name, frequency=frequency, stable=False, members=[name])
            picks[frozenset([name])] = member
        picks[frozenset(members)] = whole
    return picks
