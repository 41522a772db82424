"""A whole model as expressions: from a row's cells to the columns that `predict` gives."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from regx.export.cells import is_customary
from regx.export.expressions import (
    LARGEST_EXPONENT,
    Cell,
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
    nodes_in,
    total,
    unless_gaps,
)
from regx.export.features import Features
from regx.export.terms import WRITERS, Rows, TermFormula, Terms
from regx.model.predictors import Predictors
from regx.model.schema import SavedModel
from regx.recipe.columns import CategoryColumn, NumberColumn
from regx.targets.target import Target

# Classes whose fits differ by less than this are tied, and the first of them is predicted.
TIED = 5e-13


class Term(NamedTuple):
    """One part of a fit. `saved` is its entry in model.json."""

    value: Named
    formula: TermFormula
    saved: Mapping[str, Any]


@dataclass(frozen=True)
class Formula:
    model: SavedModel
    # With any times that were asked for.
    target: Target
    # The results that come from the terms, and those that follow from these, by column name.
    scores: dict[str, Named]
    derived: dict[str, Named]
    # For each linear predictor: its base value, and then its terms.
    terms: list[Term]
    # The sum of a row's terms, if the model has one linear predictor.
    fit: Node | None

    @property
    def outputs(self) -> dict[str, Named]:
        return self.scores | self.derived

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that a row must have, each with what its cells are, in words."""
        needed = {node.column for node in nodes_in(self.outputs.values()) if isinstance(node, Cell)}
        models = [self.model, *([self.model.known_units.model] if self.model.known_units else [])]
        described = {name: words for model in models for name, words in _inputs(model)}
        return {name: words for name, words in described.items() if name in needed}


def model_formula(
    model: SavedModel, times: Sequence[Any] = (), given: Any = None, *, for_reading: bool = False
) -> Formula:
    """Return a model's formula. `times` are those to which it gives the chance of surviving.

    `for_reading` lists a straight line as a table of values, where the model has counts for one.
    """
    target = model.as_target.at_times(times, given)
    usual = _Fits(model, "", for_reading)
    scores = usual.scores()
    terms = usual.terms
    fits = usual.fits
    threshold: Expression = model.decision.threshold if model.decision else None
    if units := model.known_units:
        known = _Fits(units.model, f", for a known {units.column}", for_reading)
        (label,) = (column for column in units.model.columns if column.name == units.column)
        levels = filter(None, cast(CategoryColumn, label).shares)
        is_known = among(known.features.value(units.column), f"known {units.column}", levels)

        def for_the_unit(if_known: Expression, if_new: Expression) -> Node:
            return choice((is_known, if_known), otherwise=if_new)

        scores = {name: for_the_unit(score, scores[name]) for name, score in known.scores().items()}
        fits = list(map(for_the_unit, known.fits, fits))
        terms = [*terms, *known.terms]
        if units.model.decision:
            threshold = for_the_unit(units.model.decision.threshold, threshold)

    named = {name: Named(name, score) for name, score in scores.items()}
    classes = model.classes or ()
    derived = _likeliest_class(classes, list(named.values())) if len(fits) > 1 else {}
    for name, (pooled, by_stratum) in target.survival_hazards().items():
        hazard = Named("hazard", pooled)
        if target.strata:
            strata = usual.features.labels(target.strata, target.stratum_levels)
            hazards = dict(zip(strata, np.nan_to_num(by_stratum, nan=-1.0).tolist(), strict=True))
            stratum = usual.features.value(target.strata)
            hazard = Named("hazard", match(stratum, f"hazard for {name}", hazards, pooled))
        prediction = named["prediction"]
        # A stratum that was not followed so long has a hazard of -1, and no survival.
        survival = choice((hazard < 0, None), otherwise=exp(0 - hazard * prediction))
        derived[name] = unless_gaps([prediction], survival)
    if target.trials:
        trials = usual.features.cells.number(target.trials)
        successes = choice((trials >= 0, trials * named["probability"]), otherwise=None)
        derived["prediction"] = unless_gaps([trials, named["probability"]], successes)
    if threshold is not None:
        prediction = named["prediction"]
        decision = choice((prediction >= threshold, classes[1]), otherwise=classes[0])
        derived["decision"] = unless_gaps([prediction], decision)
    results = {name: Named(name, result) for name, result in derived.items()}
    return Formula(model, target, named, results, terms, fits[0] if len(fits) == 1 else None)


class _Fits:
    """One saved model's linear predictors. `scope` ends the title of each of its terms."""

    def __init__(self, model: SavedModel, scope: str, for_reading: bool) -> None:
        self._model = model
        self.features = Features(model)
        self.terms: list[Term] = []
        self.fits: list[Node] = []
        writer = Terms(self.features, for_reading)
        offsets = list(self._offsets())
        loaded = Predictors(model.outputs, model.recipe.variables).terms
        classes = model.as_target.output_names
        for name, output, of_output in zip(classes, model.outputs, loaded, strict=True):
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
            terms.insert(0, _term(f"base value{ending}", _base_value(base), {}))
            fit = total([*(term.value for term in terms), *offsets])
            self.fits.append(Named("fit", unless_gaps(offsets, fit) if offsets else fit))
            self.terms += terms

    def _offsets(self) -> Iterator[Node]:
        """Yield what an offset and an exposure add to the fit, or a gap if it cannot be used."""
        model = self._model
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

    def scores(self) -> dict[str, Node]:
        """Return the prediction or, for several classes, the fit of each."""
        if len(self.fits) > 1:
            classes = self._model.as_target.output_names
            return {f"fit={name}": fit for name, fit in zip(classes, self.fits, strict=True)}
        (fit,) = self.fits
        prediction = _prediction(self._model, fit)
        name = "probability" if self._model.as_target.trials else "prediction"
        return {name: unless_gaps([fit], prediction) if self._model.offsets else prediction}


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


def _prediction(model: SavedModel, fit: Node) -> Node:
    """Return what `TargetScale.expected` gives for a fit. One that is too large has a gap."""
    scale = model.scale
    lowest, highest = scale.limits
    if model.as_target.link == "logit":
        low = scale.distribution.lowest
        mean = low + (scale.distribution.highest - low) / (1 + exp(0 - fit))
        return clipped(mean, lowest, highest)
    multiplies = model.as_target.link == "log" or scale.transform.multiplies
    typical = clipped(exp(fit) if multiplies else fit, lowest, highest)
    prediction = clipped(typical, scale.floor if math.isfinite(scale.floor) else None, None)
    if scale.correction != 1:
        prediction = clipped(scale.correction * prediction, lowest, highest)
    if multiplies and highest is None:
        return choice((fit > LARGEST_EXPONENT, None), otherwise=prediction)
    return prediction


def _likeliest_class(classes: Sequence[str], fits: Sequence[Node]) -> dict[str, Node]:
    """Return the likeliest class, and each class's probability."""
    highest = Named("highest fit", call("greatest", *fits))
    odds = Named("total odds", total([exp(fit - highest) for fit in fits]))
    *cases, (_, last) = (
        (highest - fit < TIED, name) for name, fit in zip(classes, fits, strict=True)
    )
    chances = {
        f"probability={name}": exp(fit - highest) / odds
        for name, fit in zip(classes, fits, strict=True)
    }
    return {"prediction": choice(*cases, otherwise=last), **chances}


def _inputs(model: SavedModel) -> Iterator[tuple[str, str]]:
    columns = {column.name: column for column in model.columns}
    for name, read_as in model.recipe.sources.items():
        column = columns.get(name)
        if isinstance(column, NumberColumn):
            yield name, _number_in(column.unit, duration=column.duration)
        else:
            yield name, {"date": "a date", "number": "a number"}.get(read_as, "text")
    for offset in model.offsets.values():
        yield offset.name, _number_in(offset.unit, duration=offset.duration)


def _number_in(unit: str, *, duration: bool) -> str:
    if unit == "%":
        return "a number, with 0.2 for 20%"
    unit = "seconds" if duration else unit
    return f"a number, in {unit}" if unit else "a number"
