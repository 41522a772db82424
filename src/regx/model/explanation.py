"""Why each row has its prediction: the columns and terms that move it most from a typical row's."""

from collections import defaultdict
from itertools import chain

import numpy as np

from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.terms.term import Term
from regx.model.predictors import Predictors
from regx.model.schema import SavedModel
from regx.model.word_reasons import with_words
from regx.phrases import calendar_value
from regx.recipe.calendars import calendars_of
from regx.result import ResultTable

REASONS = 3
# The sign of the contributions that each choice of reasons keeps.
DIRECTIONS = {"raising": 1, "lowering": -1}
# An interaction is a reason by itself if it makes this share of a row's absolute contributions.
LARGE_SHARE = 0.25


def explanation(
    model: SavedModel, fit: Predictors, x: Matrix, predictors: Matrix, direction: str | None
) -> ResultTable:
    """Return a `baseline`, the largest contributions and the `rest`, which sum to the prediction.

    `predictors` are what the fit gives the rows `x`. Terms add up on the scale that is fitted.
    Where that is not the prediction's own, the prediction's distance from the baseline is
    shared out in proportion to them. Of several classes, the likeliest's probability is explained.
    With a `direction`, contributions the other way are left to the rest.
    """
    means = [column.means for column in model.columns]
    by_term: dict[str, Matrix] = defaultdict(lambda: np.zeros(predictors.shape))
    interactions = interactions_of(fit.terms)
    for output, terms in enumerate(fit.terms):
        for term, coefficients in terms:
            effect = term.evaluate(x, coefficients) - term.average(coefficients, means)
            by_term[term.name][:, output] += effect
    # A column may act only through interactions.
    for column in chain.from_iterable(interactions.values()):
        by_term.setdefault(column, np.zeros(predictors.shape))
    # Nameless terms of no effect make up the number, should the model have too few.
    names = np.array([*by_term, *("" for _ in range(REASONS))], dtype=object)
    effects = np.array([*by_term.values(), *np.zeros((REASONS, *predictors.shape))])
    eta, parts = model.as_target.explained_predictor(predictors, effects)

    scale = model.scale
    total = parts.sum(axis=0)
    baseline = scale.predicted(eta - total)
    # Where the terms cancel, the slope at the baseline stands for their proportion.
    step = np.where(np.abs(total) > 1e-7 * np.abs(parts).max(axis=0), total, 1e-6)
    parts *= (scale.predicted(eta - total + step) - baseline) / step
    _share_small_interactions(parts, list(by_term), interactions)
    if direction:
        parts = np.where(DIRECTIONS[direction] * parts > 0, parts, 0.0)

    largest = np.argsort(-np.abs(parts), axis=0, kind="stable")[:REASONS]
    # Adding zero turns -0.0 into 0.0.
    shown = np.take_along_axis(parts, largest, axis=0) + 0.0
    columns: ResultTable = {"baseline": baseline}
    for rank, (term_numbers, amounts) in enumerate(zip(largest, shown, strict=True), 1):
        reasons = np.where(amounts != 0, names[term_numbers], "")
        reasons = with_words(fit, x, predictors, reasons, amounts)
        columns[f"reason_{rank}"] = _with_dates(model, x, reasons)
        columns[f"contribution_{rank}"] = amounts
    return columns | {"rest": scale.predicted(eta) - baseline - shown.sum(axis=0)}


def interactions_of(by_output: list[list[tuple[Term, Vector]]]) -> dict[str, list[str]]:
    """Return the columns of each table of several, by its name."""
    return {
        term.name: [term.variables[j].name for j in sorted(set(term.columns))]
        for term, _ in chain.from_iterable(by_output)
        if term.is_table and len(term.columns) > 1
    }


def _with_dates(model: SavedModel, x: Matrix, reasons: Array) -> Array:
    """Add the row's value to each reason that comes from a date: `date (time of year)=25 Dec`."""
    recipe = model.recipe
    calendars = calendars_of(recipe.steps)
    dated = reasons.copy()
    for variable, column in zip(recipe.variables, x.T, strict=True):
        if variable.name not in calendars:
            continue
        rows = (reasons == variable.name) & ~np.isnan(column)
        values, codes = np.unique(column[rows], return_inverse=True)
        if variable.levels is None:
            words = [calendar_value(value, calendars[variable.name]) for value in values]
        else:
            words = [variable.levels[int(value)] or "" for value in values]
        texts = [f"{variable.name}={word}" if word else variable.name for word in words]
        dated[rows] = np.array(texts, dtype=object)[codes]
    return dated


def _share_small_interactions(
    parts: Matrix, names: list[str], interactions: dict[str, list[str]]
) -> None:
    """Move each interaction's part to its columns, in equal shares, on the rows where it is small.

    `parts` has a row for each of `names`. `interactions` has the columns of each, by its name.
    """
    position = {name: k for k, name in enumerate(names)}
    least = LARGE_SHARE * np.abs(parts).sum(axis=0)
    for name, columns in interactions.items():
        part = parts[position[name]]
        moved = np.where(np.abs(part) < least, part, 0.0)
        part -= moved
        parts[[position[column] for column in columns]] += moved / len(columns)
