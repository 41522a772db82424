"""A whole model as expressions: from a row's cells to the columns that `predict` gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

from regx.caching import cached_property
from regx.export.expressions import (
    Cell,
    Named,
    Node,
    call,
    choice,
    exp,
    nodes_in,
    total,
    unless_gaps,
)
from regx.export.fits import Fits, FitsByUnit, Term
from regx.model.schema import SavedModel
from regx.recipe.columns import NumberColumn
from regx.targets.target import Target

# Classes whose fits differ by less than this are tied, and the first of them is predicted.
TIED = 5e-13


@dataclass(frozen=True)
class Formula:
    model: SavedModel
    # With any times that were asked for.
    target: Target
    # The results that come from the terms, and those that follow from these, by column name.
    scores: dict[str, Named]
    derived: dict[str, Named]
    fits: FitsByUnit

    @property
    def terms(self) -> list[Term]:
        """For each linear predictor: its base value, and then its terms."""
        return [term for fits in self.fits.each for term in fits.terms]

    @cached_property
    def fit(self) -> Node | None:
        """The sum of a row's terms, if the model has one linear predictor."""
        if len(self.fits.usual.fits) > 1:
            return None
        return cast(Node, self.fits.chosen(lambda fits: {"fit": fits.fits[0]})["fit"])

    @property
    def outputs(self) -> dict[str, Named]:
        return self.scores | self.derived

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that a row must have, each with what its cells are, in words."""
        needed = {node.column for node in nodes_in(self.outputs.values()) if isinstance(node, Cell)}
        described = {name: words for fits in self.fits.each for name, words in _inputs(fits.model)}
        return {name: words for name, words in described.items() if name in needed}


def model_formula(
    model: SavedModel, times: Sequence[Any] = (), given: Any = None, *, for_reading: bool = False
) -> Formula:
    """Return a model's formula. `times` are those to which it gives the chance of surviving.

    `for_reading` lists a straight line as a table of values, where the model has counts for one.
    """
    target = model.as_target.at_times(times, given)
    fits = FitsByUnit(model, for_reading)
    usual = fits.usual
    named = {name: Named(name, score) for name, score in fits.chosen(Fits.scores).items()}
    classes = model.classes or ()
    derived = _likeliest_class(classes, list(named.values())) if len(usual.fits) > 1 else {}
    for name, (hazards, _) in target.survival_hazards().items():
        hazard = Named("hazard", usual.of_stratum(f"hazard for {name}", hazards))
        prediction = named["prediction"]
        # A stratum that was not followed so long has a hazard of -1, and no survival.
        survival = choice((hazard < 0, None), otherwise=exp(0 - hazard * prediction))
        derived[name] = unless_gaps([prediction], survival)
    if target.trials:
        trials = usual.features.cells.number(target.trials)
        successes = choice((trials >= 0, trials * named["probability"]), otherwise=None)
        derived["prediction"] = unless_gaps([trials, named["probability"]], successes)
    if model.decision:
        (threshold,) = fits.chosen(_threshold).values()
        prediction = named["prediction"]
        decision = choice((prediction >= threshold, classes[1]), otherwise=classes[0])
        derived["decision"] = unless_gaps([prediction], decision)
    results = {name: Named(name, result) for name, result in derived.items()}
    return Formula(model, target, named, results, fits)


def _threshold(fits: Fits) -> dict[str, float]:
    decision = fits.model.decision
    return {"threshold": decision.threshold} if decision else {}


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
