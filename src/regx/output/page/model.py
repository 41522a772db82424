"""The sections on the model itself: how it was chosen, and what the penalties did."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from regx.output.colours import GREY, INK, LINES, colour_of
from regx.output.page.blocks import Block, Figure, Folded, Grid, Section, folded
from regx.output.page.charts import Axis, Plot, Values, linear_axis, ratio_axis, span
from regx.output.page.pairs import pair_figures
from regx.output.views.base import View, alpha_text, cell, digits, model_label, view
from regx.output.views.cv import (
    cross_check_view,
    cv_sentences,
    distinct_models,
    intercepts_sentence,
    models_view,
)
from regx.phrases import count, listing, number, short
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import Contender, CVOutcome
    from regx.experiments.paths.outcome import ShownPath
    from regx.experiments.report.outcome import ReportOutcome

NAMED_LINES, GREY_LINES, MOST_ALPHAS, LISTED_ROWS = 6, 40, 50, 1000


def model_section(report: ReportOutcome) -> Section:
    cv = report.cv
    introduction = (
        "Each model was fitted on part of the training rows and scored on the rest, in turn. A "
        "penalty, whose strength is alpha, pulls a model's coefficients towards zero so that it "
        "does not fit noise."
    )
    if cv.validation.strict_pipeline:
        introduction += " Filling gaps and scaling were learned anew each time, so nothing leaked."
    curves = [_error_curve(cv, own) for own in distinct_models(cv) if own.best.model.has_alpha]
    blocks: list[Block] = [introduction, models_view(cv)]
    blocks.append(Folded("The chosen model's scores", list(cv_sentences(cv))))
    blocks += [Folded("Error as the penalty weakens", [Grid(curves)])] if curves else []
    source = "These are what predictions are made from."
    if cv.model.saved.refitted:
        source = "These are from the training rows; the saved model is refitted on all the rows."
    blocks += folded(
        _coefficients_view(report),
        f"{source} A penalty shrinks them, and similar columns trade weight, so quote the effects "
        "above and not these.",
    )
    if pairs := list(pair_figures(report)):
        blocks.append(Folded("The chosen model's pairs", [source, Grid(pairs)]))
    return Section("model", "How the model was chosen", blocks + folded(cross_check_view(cv)))


def paths_section(report: ReportOutcome) -> Iterator[Section]:
    penalties, names = report.penalties, [own.best.model.name for own in distinct_models(report.cv)]
    if not (paths := [penalties.paths[name] for name in names if name in penalties.paths]):
        return
    colours = _colours([path for path, _ in paths], [point for _, point in paths])
    blocks: list[Block] = [
        "These paths show how each method treats the columns as its penalty weakens. For what a "
        "column means, go by the effects above."
    ]
    blocks += [" ".join(penalties.sentences)] if penalties.sentences else []
    blocks.append(Grid([_path(report, path, point, colours) for path, point in paths]))
    columns = {
        "column": cell("column", str),
        "nearest that it kept": cell("nearest_kept", str),
        "correlation": cell("correlation", "{:.2f}".format),
        "ridge's coefficient": digits("ridge_standardized", 3),
    }
    note = f"Coefficients are in {_fitted_scale(report)} for each standard deviation."
    title, rows = "The columns that the lasso dropped", records(penalties.dropped)
    blocks += folded(view(title, rows, columns, note, left=2, most=LISTED_ROWS))
    yield Section("paths", "What the penalties did", blocks)


def _fitted_scale(report: ReportOutcome) -> str:
    overview = report.overview
    return overview.family.wording.link_scale.format(overview.transform.describe(overview.outcome))


def _alpha_axis(alphas: Values) -> tuple[Axis, Values]:
    """It falls to the right. With it, the alphas' places; 0 is put at the end."""
    positive = alphas[alphas > 0]
    places = np.log(np.where(alphas > 0, alphas, positive.min() / 10 if len(positive) else 1.0))
    axis = ratio_axis(
        "alpha (a weaker penalty to the right)",
        span(places),
        lambda at: alpha_text(float(np.exp(at))),
    )
    return Axis(axis.title, axis.end, axis.start, axis.ticks), places


def _marker(cv: CVOutcome, name: str) -> str:
    return "the chosen model" if name == cv.selected.candidate.model.name else "its best alpha"


def _error_curve(cv: CVOutcome, contender: Contender) -> Figure:
    metric, model = cv.shown_metric, contender.best.model
    own = [
        row
        for row in records(cv.tables["curves"])
        if all(row[key] == value for key, value in model.columns().items() if value is not None)
    ]
    keys = ("alpha", f"cv_{metric.name}", f"cv_{metric.name}_se")
    alphas, score, error = np.array([[row[key] for key in keys] for row in own], dtype=float).T
    picked = contender.one_se if cv.validation.rule == "1se" else contender.best
    best, guess = picked.cv[metric.name], cv.mean.cv[metric.name].value
    axis, x = _alpha_axis(alphas)
    ends = span(best.value - best.standard_error, best.value + best.standard_error, guess)
    plot = Plot(axis, linear_axis(f"cross-validated {metric.label}", ends, short, room=100))
    plot.band(x, score - error, score + error, colour_of(model))
    plot.line(x, score, colour_of(model))
    plot.line([axis.start, axis.end], [guess, guess], GREY, "guessing")
    plot.dots(
        x[alphas == picked.alpha], score[alphas == picked.alpha], INK, _marker(cv, model.name)
    )
    sentence = (
        f"At alpha {short(picked.alpha, 3)} its {metric.label} is {number(best.value, 5)}, against "
        f"{number(guess, 5)} for guessing."
    )
    return Figure(model_label(model, named=True), [sentence], plot, "Shaded: one standard error.")


def _colours(paths: list[ShownPath], points: list[int]) -> dict[str, str]:
    """The same features are named in every plot: those that are largest at the marked alphas."""
    sizes: dict[str, float] = {}
    for path, point in zip(paths, points, strict=True):
        own = np.abs(path.standardized[point])
        for j in np.argsort(-own, kind="stable")[: 3 * NAMED_LINES]:
            sizes[path.features[j]] = sizes.get(path.features[j], 0.0) + own[j] / (own.sum() or 1.0)
    return dict(
        zip(sorted(sizes, key=lambda name: -sizes[name]), LINES[:NAMED_LINES], strict=False)
    )


def _path(report: ReportOutcome, path: ShownPath, point: int, colours: dict[str, str]) -> Figure:
    axis, x = _alpha_axis(path.alphas)
    drawn = np.union1d(np.linspace(0, len(x) - 1, MOST_ALPHAS).round().astype(int), point)
    lines, at_point = path.standardized[drawn], np.abs(path.standardized[point])
    # A curve has no sign, so a line that begins to bend would seem to flip.
    lines = np.abs(lines) if path.model.has_terms else lines
    named = [path.features.index(name) for name in colours if name in path.features]
    by_size = np.lexsort((-np.abs(lines).max(axis=0), -at_point))
    others = [j for j in by_size[: GREY_LINES + len(named)] if j not in named and lines[:, j].any()]
    title = f"{_fitted_scale(report)} for each standard deviation"
    plot = Plot(axis, linear_axis(title, span(lines[:, named + others], 0), short, room=100))
    plot.across(0.0)
    for j in others:
        plot.line(x[drawn], lines[:, j], GREY, kind="thin")
    for j in named:
        plot.line(x[drawn], lines[:, j], colours[path.features[j]], path.features[j])
    plot.upright(x[point], _marker(report.cv, path.model.name))
    kept = count(int(path.nonzero[point]), "term" if path.model.has_terms else "feature")
    sentence = f"At alpha {short(path.alphas[point], 3)} it keeps {kept}"
    if largest := [path.features[j] for j in by_size[:2] if at_point[j]]:
        sentence += f", and leans most on {listing(largest)}"
    note = f"Each line is {'the size of a term' if path.model.has_terms else 'a coefficient'}."
    note += " It is the length over all the classes." * (len(report.overview.classes) > 2)
    note += " The next largest are grey." * bool(others)
    return Figure(model_label(path.model, named=True), [f"{sentence}."], plot, note)


def _coefficients_view(report: ReportOutcome) -> View:
    rows = [row for row in records(report.cv.tables["coefficients"]) if row["standardized"]]
    rows.sort(key=lambda row: -abs(row["standardized"]))
    columns = {
        "feature": cell("feature", str),
        "class": cell("class", str),
        "for each standard deviation": digits("standardized", 3),
        "for each unit": lambda row: (
            "varies" if row["coefficient"] is None else number(row["coefficient"])
        ),
    }
    note = (
        f"Both are in {_fitted_scale(report)}. Other features have a coefficient of zero. "
        f"{intercepts_sentence(report.cv)}"
    )
    title, file = "The chosen model's coefficients", "cv/coefficients.csv"
    return view(title, rows, columns, note, left=2, most=LISTED_ROWS, rest=file)
