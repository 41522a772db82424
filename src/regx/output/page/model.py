"""The sections on the model itself: how it was chosen, and what the penalties did."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.marks import vertical_rule
from regx.output.figures.common import alpha_axis, fitted_scale
from regx.output.figures.cv import error_curve
from regx.output.figures.paths import feature_colours, path_panel
from regx.output.page.blocks import Block, Figure, Folded, Grid, Section, folded
from regx.output.views.base import View, as_text, cell, digits, model_label, view
from regx.output.views.cv import (
    cross_check_view,
    cv_sentences,
    distinct_models,
    is_selected,
    largest_coefficients,
    models_view,
)
from regx.phrases import count, listing, number, short
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import Contender, CVOutcome
    from regx.experiments.paths.outcome import ShownPath
    from regx.experiments.report.outcome import ReportOutcome

NAMED_LINES = 6
GREY_LINES = 40
LISTED_ROWS = 1000


def model_section(report: ReportOutcome) -> Section:
    cv = report.cv
    introduction = (
        "Each model was fitted on part of the training rows and scored on the rest, in turn. A "
        "penalty, whose strength is alpha, pulls a model's coefficients towards zero so that it "
        "does not fit noise."
    )
    if cv.validation.strict_pipeline:
        introduction += " Filling gaps and scaling were learned anew each time, so nothing leaked."
    blocks: list[Block] = [" ".join(report.answer.method), introduction, models_view(cv)]
    blocks.append(Folded("The chosen model's scores", list(cv_sentences(cv))))
    penalised = [contender for contender in distinct_models(cv) if contender.best.model.has_alpha]
    if curves := [_error_figure(cv, contender) for contender in penalised]:
        blocks.append(Folded("Error as the penalty weakens", [Grid(curves)]))
    source = "These are what predictions are made from."
    if cv.model.refitted:
        source = "These are from the training rows; the saved model is refitted on all the rows."
    if cv.units:
        source += f" Each {cv.units.column} in the table gets a second fit, in model.json."
    blocks += folded(
        _coefficients_view(report),
        f"{source} A penalty shrinks them, and similar columns trade weight, so quote the effects "
        "above and not these.",
    )
    return Section("model", "How the model was chosen", blocks + folded(cross_check_view(cv)))


def paths_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section of coefficient paths, if any model has a penalty."""
    penalties = report.penalties
    names = [contender.best.model.name for contender in distinct_models(report.cv)]
    paths = [penalties.paths[name] for name in names if name in penalties.paths]
    if not paths:
        return
    sizes = [(path.features, np.abs(path.standardized[point])) for path, point in paths]
    colours = feature_colours(sizes, NAMED_LINES)
    blocks: list[Block] = [
        "These paths show how each method treats the columns as its penalty weakens. For what a "
        "column means, go by the effects above."
    ]
    if penalties.sentences:
        blocks.append(" ".join(penalties.sentences))
    blocks.append(Grid([_path_figure(report, path, point, colours) for path, point in paths]))
    blocks += folded(_dropped_view(report))
    yield Section("paths", "What the penalties did", blocks)


def _dropped_view(report: ReportOutcome) -> View:
    columns = {
        "column": cell("column", str),
        "nearest that it kept": cell("nearest_kept", str),
        "correlation": cell("correlation", "{:.2f}".format),
        "ridge's coefficient": digits("ridge_standardized", 3),
    }
    note = f"Coefficients are in {fitted_scale(report)} for each standard deviation."
    rows = records(report.penalties.dropped)
    return view("The columns that the lasso dropped", rows, columns, note, left=2, most=LISTED_ROWS)


def _error_figure(cv: CVOutcome, contender: Contender) -> Figure:
    metric = cv.shown_metric
    picked = contender.one_se if cv.validation.rule == "1se" else contender.best
    score = number(picked.cv[metric.name].value, 5)
    guess = number(cv.mean.cv[metric.name].value, 5)
    sentence = (
        f"At alpha {short(picked.alpha, 3)} its {metric.label} is {score}, against {guess} for "
        "guessing."
    )
    title = model_label(picked.model, named=True)
    return Figure(title, [sentence], error_curve(cv, contender), "Shaded: one standard error.")


def _path_figure(
    report: ReportOutcome, path: ShownPath, point: int, colours: dict[str, str]
) -> Figure:
    """Plot the largest features' coefficient paths, with a vertical line at alpha index `point`."""
    at_point = np.abs(path.standardized[point])
    peaks = np.abs(path.standardized).max(axis=0)
    by_size = np.lexsort((-peaks, -at_point))
    named = [path.features.index(name) for name in colours if name in path.features]
    grey = [j for j in by_size[: GREY_LINES + len(named)] if j not in named and peaks[j]]
    drawn = named + grey
    features = [path.features[j] for j in drawn]
    cut = replace(path, features=features, standardized=path.standardized[:, drawn])
    panel = path_panel(report, cut, colours)
    is_chosen = is_selected(report.cv, path.model)
    _, x = alpha_axis(path.alphas)
    rule = vertical_rule(x[point], "the chosen model" if is_chosen else "its best alpha")

    kept = count(int(path.nonzero[point]), "term" if path.model.has_terms else "feature")
    sentence = f"At alpha {short(path.alphas[point], 3)} it keeps {kept}"
    if largest := [path.features[j] for j in by_size[:2] if at_point[j]]:
        sentence += f", and leans most on {listing(largest)}"
    note = f"Each line is {'the size of a term' if path.model.has_terms else 'a coefficient'}."
    if "class" in report.cv.tables["coefficients"]:
        note += " It shows the combined size of that over all the classes."
    if grey:
        note += " The next largest are grey."
    return Figure(panel.title, [f"{sentence}."], replace(panel, marks=[*panel.marks, rule]), note)


def _coefficients_view(report: ReportOutcome) -> View:
    rows = [row for row in largest_coefficients(report.cv) if row["standardized"]]
    columns = {
        **as_text("feature", "class"),
        "for each standard deviation": digits("standardized", 3),
        "for each unit": lambda row: (
            "varies" if row["coefficient"] is None else number(row["coefficient"])
        ),
    }
    note = (
        f"Both are in {fitted_scale(report)}. Other features have a coefficient of zero. "
        f"{report.overview.target.intercepts_sentence(report.cv.selected.intercepts)}"
    )
    if report.cv.shapes:
        note += " Where the slope varies, the first is the standard deviation of the term's effect."
    title = "The chosen model's coefficients"
    return view(title, rows, columns, note, left=2, most=LISTED_ROWS, rest="cv/coefficients.csv")
