"""Charts of how `regx cv` chose its model, and of that model's coefficients."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Axis, Scale, Values, named_axis, span, whole_numbers
from regx.output.charts.chart import Chart, Panel, Ramp, Row
from regx.output.charts.colours import GREY, INK, colour_of
from regx.output.charts.marks import (
    RING,
    Mark,
    band,
    bar,
    curve,
    dots,
    horizontal_rule,
    vertical_rule,
    whiskers,
)
from regx.output.figures.common import (
    MOST_BARS,
    alpha_axis,
    first_of,
    metric_title,
    standardized_axis,
    where,
)
from regx.output.views.base import model_label, option_text
from regx.output.views.cv import is_selected
from regx.phrases import short
from regx.result import ResultTable

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import Contender, CVOutcome


def error_curves_chart(cv: CVOutcome) -> Chart:
    panels = [error_curve(cv, contender) for contender in cv.models.values()]
    return Chart("Cross-validated error as the penalty weakens", panels, height=125)


def error_curve(cv: CVOutcome, contender: Contender) -> Panel:
    """One model's cross-validated error at each alpha, on a scale that all the models share."""
    model = contender.best.model
    rows = where(cv.tables["curves"], **model.columns())
    axis, x = alpha_axis(rows["alpha"], learned=model.has_terms)
    score, error = _scores(cv, rows)
    is_best = rows["alpha"] == contender.best.alpha
    is_one_se = rows["alpha"] == contender.one_se.alpha
    marks = [
        band(x, score - error, score + error, colour_of(model)),
        *curve(x, score, colour_of(model)),
        _null_score_rule(cv),
        dots(x[is_one_se], score[is_one_se], INK, "largest alpha within 1 SE", pen=RING),
        dots(x[is_best], score[is_best], INK, "best alpha"),
    ]
    title = model_label(model, named=True)
    if is_selected(cv, model):
        title += " (selected)"
        is_chosen = rows["alpha"] == cv.selected.candidate.alpha
        marks.insert(0, vertical_rule(x[is_chosen][0], "the chosen model"))
    remark = f"best at {short(contender.best.alpha, 3)}; shaded: ± 1 SE"
    return Panel(axis, _score_axis(cv), marks, title=title, remark=remark)


def surface_chart(cv: CVOutcome) -> Chart | None:
    """The error by alpha and l1_ratio, as a heat map, if the search had several of each."""
    for contender in cv.models.values():
        model = contender.best.model
        rows = where(cv.tables["curves"], model=model.name, degree=model.degree)
        if model.searched == "l1_ratio" and 1 < len(set(rows["l1_ratio"])) < len(rows["alpha"]):
            title = f"The {model.label}'s error by alpha and mix"
            return Chart(title, [_surface(cv, contender, rows)], height=260)
    return None


def _surface(cv: CVOutcome, contender: Contender, rows: ResultTable) -> Panel:
    """A heat map of one model's cross-validated score, by alpha and l1_ratio."""
    best = contender.best
    best_score = best.cv[cv.shown_metric.name].value
    sign = -1 if cv.shown_metric.higher_is_better else 1
    # Colour runs with the root of the distance from the best, where the differences are small.
    distances = np.maximum(sign * (_scores(cv, rows)[0] - best_score), 0)
    farthest = min(distances.max(), sign * (_null_score(cv) - best_score))
    end = math.sqrt(max(farthest, 1e-3 * abs(best_score), 1e-300))
    scores = {end * k / 4: short(best_score + sign * (end * k / 4) ** 2) for k in range(5)}
    ramp = Ramp("viridis_r", Scale(named_axis(_score_axis(cv).title, scores), 0, end))

    axis, x = alpha_axis(rows["alpha"])
    ratios, y = np.unique(rows["l1_ratio"], return_inverse=True)
    left = np.empty(len(x))
    right = np.empty(len(x))
    for k in range(len(ratios)):
        edges = _cell_edges(x[y == k])
        left[y == k], right[y == k] = edges[:-1], edges[1:]
    marks = ramp.heat_map(np.sqrt(distances), left, right, y)
    is_best = (rows["l1_ratio"] == best.model.searched_value) & (rows["alpha"] == best.alpha)
    marks.append(dots(x[is_best], y[is_best], INK, "best", pen=RING))

    labelled = range(0, len(ratios), math.ceil(len(ratios) / 10))
    names = {float(k): option_text(ratios[k]) for k in labelled}
    y_axis = named_axis("l1_ratio (1 is the lasso)", names, (-0.5, len(ratios) - 0.5))
    return Panel(replace(axis, ends=(left.max(), right.min())), y_axis, marks, ramp=ramp)


def _cell_edges(centres: Values) -> Values:
    """The edges of heat-map cells with these descending centres, halfway between neighbours."""
    if len(centres) == 1:
        return np.append(centres + 0.2, centres - 0.2)
    padded: Values = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2


def degrees_chart(cv: CVOutcome) -> Chart | None:
    """Each model's best error at each polynomial degree, if several were tried."""
    degrees = np.unique(cv.tables["curves"]["degree"])
    if len(degrees) < 2:
        return None
    contenders = (*cv.models.values(), *cv.baselines)
    models = {contender.best.model.name: contender.best.model for contender in contenders}
    low, high = _score_span(cv)
    marks = [_null_score_rule(cv)]
    beyond = ""
    for model in models.values():
        score, error = np.transpose([_best_score(cv, model.name, degree) for degree in degrees])
        marks.append(whiskers(degrees, score - error, score + error, colour_of(model)))
        marks += curve(degrees, score, colour_of(model), model.label)
        if score.min() < low or score.max() > high:
            beyond = "; some scores are off the scale"
    x_axis = Axis(f"degree (bars: ± 1 SE{beyond})", ticks=whole_numbers)
    title = "Error by polynomial degree, each at its best alpha"
    return Chart(title, [Panel(x_axis, _score_axis(cv), marks)], height=250)


def _best_score(cv: CVOutcome, model: str, degree: int) -> tuple[float, float]:
    """The model's best score at this degree, and its standard error."""
    score, error = _scores(cv, where(cv.tables["curves"], model=model, degree=degree))
    best = score.argmax() if cv.shown_metric.higher_is_better else score.argmin()
    return score[best], error[best]


def coefficients_chart(cv: CVOutcome) -> Chart | None:
    """The selected model's largest standardized coefficients, if it has any."""
    table = cv.tables["coefficients"]
    sizes = table["standardized"]
    nonzero = int(np.count_nonzero(sizes))
    if not nonzero:
        return None
    model = cv.selected.candidate.model
    names = table["feature"] + ": " + table["class"] if "class" in table else table["feature"]
    largest = np.argsort(-np.abs(sizes), kind="stable")[: min(nonzero, MOST_BARS)]
    rows = [Row(names[j], [bar(0, sizes[j], colour_of(model))]) for j in largest]
    title = f"The selected {model.label}'s coefficients"
    if model.has_terms:
        title = "How far each term moves the predictions"
    panel = Panel(
        standardized_axis(cv, has_terms=model.has_terms), marks=[vertical_rule(0)], rows=rows
    )
    return Chart(first_of(title, len(rows), nonzero, "largest"), [panel])


def _scores(cv: CVOutcome, rows: ResultTable) -> tuple[Values, Values]:
    """The metric that is drawn, and its standard error, for some rows of the curves."""
    key = f"cv_{cv.shown_metric.name}"
    return rows[key], rows[f"{key}_se"]


def _null_score(cv: CVOutcome) -> float:
    """The score of a model with no features."""
    return cv.mean.cv[cv.shown_metric.name].value


def _null_score_rule(cv: CVOutcome) -> Mark:
    return horizontal_rule(_null_score(cv), f"guessing {cv.overview.target.baseline}", GREY)


def _score_span(cv: CVOutcome) -> tuple[float, float]:
    """Limits for the score axis, spanning each model's best score and the null model's, ± 1 SE.

    Scores outside them are cut off, since they would flatten the rest.
    """
    estimates = [*(contender.best.cv for contender in cv.models.values()), cv.mean.cv]
    scores = [by_metric[cv.shown_metric.name] for by_metric in estimates]
    return span([score.value + side * score.standard_error for score in scores for side in (-1, 1)])


def _score_axis(cv: CVOutcome) -> Axis:
    return Axis(f"cross-validated {metric_title(cv, cv.shown_metric)}", ends=_score_span(cv))
