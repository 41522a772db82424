"""A saved model's linear predictors as expressions, and the prediction that follows from one."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from regx.engine.arrays import Vector
from regx.export.cells import is_customary
from regx.export.expressions import (
    LARGEST_EXPONENT,
    Constants,
    Entry,
    Expression,
    Named,
    Node,
    among,
    call,
    choice,
    clipped,
    exp,
    match,
    total,
    unless_gaps,
)
from regx.export.features import Features
from regx.export.terms import WRITERS, Rows, TermFormula, Terms
from regx.model.predictors import Predictors
from regx.model.schema import SavedModel
from regx.recipe.columns import CategoryColumn


class Term(NamedTuple):
    """One part of a fit. `saved` is its entry in model.json."""

    value: Named
    formula: TermFormula
    saved: Mapping[str, Any]


class FitsByUnit:
    """A model's usual fits, and any that it has for the units that training knew."""

    def __init__(self, model: SavedModel, for_reading: bool) -> None:
        self.usual = Fits(model, "", for_reading)
        self.each = [self.usual]
        self._is_known: Node | None = None
        if units := model.known_units:
            known = Fits(units.model, f", for a known {units.column}", for_reading)
            self.each.append(known)
            self._is_known = known.has_known_level(units.column)

    def chosen(self, build: Callable[["Fits"], Mapping[str, Expression]]) -> dict[str, Expression]:
        """Return what `build` makes of the fits for a row's unit. A key that they lack is a gap."""
        if self._is_known is None:
            return dict(build(self.usual))
        if_new, if_known = map(build, self.each)
        return {
            name: choice((self._is_known, if_known.get(name)), otherwise=if_new.get(name))
            for name in {**if_new, **if_known}
        }


class Fits:
    """One saved model's linear predictors. `scope` ends the title of each of its terms."""

    def __init__(self, model: SavedModel, scope: str, for_reading: bool) -> None:
        self.model = model
        self.features = Features(model)
        self.terms: list[Term] = []
        self.fits: list[Node] = []
        # For each linear predictor: its terms as `predict` loads them, and as expressions.
        self.loaded = Predictors(model.outputs, model.recipe.variables).terms
        self.written: list[list[Term]] = []
        writer = Terms(self.features, for_reading)
        offsets = list(self._offsets())
        classes = model.as_target.output_names
        for name, output, of_output in zip(classes, model.outputs, self.loaded, strict=True):
            ending = (f", for {name}" if name else "") + scope
            terms = [
                _term(
                    _title(term.name, entry) + ending,
                    WRITERS[entry["kind"]](writer, term.name, entry),
                    entry,
                )
                for entry, (term, _) in zip(output.terms, of_output, strict=True)
            ]
            base = output.intercept + math.fsum(term.formula.base for term in terms)
            self.written.append(terms)
            terms = [_term(f"base value{ending}", _base_value(base), {}), *terms]
            fit = total([*(term.value for term in terms), *offsets])
            self.fits.append(Named("fit", unless_gaps(offsets, fit) if offsets else fit))
            self.terms += terms

    def _offsets(self) -> Iterator[Node]:
        """Yield what an offset and an exposure add to the fit, or a gap if it cannot be used."""
        model = self.model
        for role, column in model.offsets.items():
            x = self.features.cells.number(column.name)
            value: Expression = x
            if role == "trials":
                continue
            if role == "exposure":
                value = choice((x > 0, call("ln", x)), otherwise=None)
            elif model.detect_placeholders and model.offset_range and len(model.offsets) == 1:
                low, high = model.offset_range
                is_far = call("abs", x - (low + high) / 2) > high - low
                value = choice((is_far & is_customary(x), None), otherwise=x)
            yield Named(role, unless_gaps([x], value))

    @property
    def trials(self) -> Expression:
        """A row's number of trials, or 1 if the model has none."""
        column = self.model.offsets.get("trials")
        return self.features.cells.number(column.name) if column else 1

    def through_link(self, fit: Node) -> Node:
        """Return the mean that a linear predictor stands for, before any transform is undone."""
        link = self.model.as_target.link
        if link == "logit":
            limits = self.model.scale.distribution
            return limits.lowest + (limits.highest - limits.lowest) / (1 + exp(0 - fit))
        return exp(fit) if link == "log" else fit

    def has_known_level(self, name: str, *, or_blank: bool = False) -> Node:
        """Return whether a row's level of a category is one that training had."""
        (column,) = (column for column in self.model.columns if column.name == name)
        levels = [level for level in cast(CategoryColumn, column).shares if level or or_blank]
        return among(self.features.value(name), f"known {name}", self.features.labels(name, levels))

    def of_stratum(self, name: str, values: Vector) -> Expression:
        """Return the value for a row's stratum, given that of all the rows and then each one's.

        A stratum that has NaN gets -1.
        """
        pooled, *by_stratum = np.nan_to_num(values, nan=-1.0).tolist()
        target = self.model.as_target
        if not target.strata:
            return cast(float, pooled)
        strata = self.features.labels(target.strata, target.stratum_levels)
        by_label = dict(zip(strata, by_stratum, strict=True))
        return match(self.features.value(target.strata), name, by_label, pooled)

    def term_values(self, output: int) -> Iterator[tuple[str, Node]]:
        """Yield the name of each term of one linear predictor, and its part of that."""
        for (term, _), written in zip(self.loaded[output], self.written[output], strict=True):
            yield term.name, written.value + written.formula.base

    def scores(self) -> dict[str, Node]:
        """Return the prediction or, for several classes, the fit of each."""
        if len(self.fits) > 1:
            classes = self.model.as_target.output_names
            return {f"fit={name}": fit for name, fit in zip(classes, self.fits, strict=True)}
        (fit,) = self.fits
        prediction = prediction_of(self, fit)
        name = "probability" if self.model.as_target.trials else "prediction"
        return {name: unless_gaps([fit], prediction) if self.model.offsets else prediction}


def _title(name: str, saved: Mapping[str, Any]) -> str:
    """Tell the flag of a number's gaps, or of a special value, from the number's own line."""
    if saved["kind"] != "number" or "missing" not in saved:
        return name
    return f"{name} ({saved['special']:.12g})" if "special" in saved else f"{name} (missing)"


def _term(title: str, formula: TermFormula, saved: Mapping[str, Any]) -> Term:
    return Term(Named(f"{title} term", formula.expression, title), formula, saved)


def _base_value(value: float) -> TermFormula:
    rows = Rows([Constants("base", ("every row",))], Constants("base", (value,)))
    return TermFormula(Entry(rows.effects, 0), ["applies to"], [rows])


def prediction_of(fits: Fits, fit: Node) -> Node:
    """Return what `TargetScale.expected` gives for a fit. One that is too large has a gap."""
    scale = fits.model.scale
    lowest, highest = scale.limits
    multiplies = fits.model.as_target.link == "log" or scale.transform.multiplies
    mean = exp(fit) if scale.transform.multiplies else fits.through_link(fit)
    typical = clipped(mean, lowest, highest)
    prediction = clipped(typical, scale.floor if math.isfinite(scale.floor) else None, None)
    if scale.correction != 1:
        prediction = clipped(scale.correction * prediction, lowest, highest)
    if multiplies and highest is None:
        return choice((fit > LARGEST_EXPONENT, None), otherwise=prediction)
    return prediction
