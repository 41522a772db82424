"""Views of `regx cv`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from regx.outcome import ModelSettings
from regx.output.views.base import (
    LEARNED_ALPHA,
    MOST_ROWS,
    Screen,
    View,
    as_text,
    cell,
    model_label,
    percent,
    ratio_text,
    signed,
    signed_percent,
    view,
)
from regx.output.views.outcomes import (
    confusion_view,
    groups_view,
    hazards_view,
    score_text,
    thresholds_view,
)
from regx.phrases import count, listing, number, percentage, short
from regx.result import records

if TYPE_CHECKING:
    from regx.engine.families.metrics import Metric
    from regx.experiments.cv.outcome import Contender, CrossCheck, CVOutcome, Estimates

# With fewer rows, the coverage of a fifth is mostly chance.
FEWEST_IN_A_FIFTH = 20


def cv_screen(cv: CVOutcome) -> Screen:
    return [
        models_view(cv),
        list(cv_sentences(cv)),
        horizons_view(cv),
        groups_view(cv.tables.get("deciles", {}), cv.overview.target, f"The {cv.scored_rows} rows"),
        thresholds_view(cv),
        confusion_view(cv),
        hazards_view(cv),
        _coefficients_view(cv),
        _words_view(cv),
        cross_check_view(cv),
    ]


def distinct_models(cv: CVOutcome) -> list[Contender]:
    """The models to show: all but those, such as an elastic net, whose best fit is the lasso's."""
    return [contender for contender in cv.models.values() if not _repeats_lasso(cv, contender)]


def _repeats_lasso(cv: CVOutcome, contender: Contender) -> bool:
    best = contender.best
    if "lasso" not in cv.models or best.model.searched_value != 1 or is_selected(cv, best.model):
        return False
    lasso = cv.models["lasso"].best
    return (best.alpha, best.nonzero) == (lasso.alpha, lasso.nonzero)


def is_selected(cv: CVOutcome, model: ModelSettings) -> bool:
    return model.name == cv.selected.candidate.model.name


def models_view(cv: CVOutcome) -> View:
    """A row for each model, after the baselines: guessing the mean, and no penalty."""
    baselines = [baseline for baseline in cv.baselines if baseline.best.model.name not in cv.models]
    contenders = [*baselines, *distinct_models(cv)]
    has_degrees = any(contender.best.model.degree > 1 for contender in contenders)
    ols_is_better = any(finding.kind == "ols_is_better" for finding in cv.overview.findings)

    def standing(contender: Contender) -> str:
        if is_selected(cv, contender.best.model):
            return "selected"
        if ols_is_better and contender in baselines:
            return "better"
        return "tied" if contender.tied else ""

    def row(contender: Contender) -> dict[str, str]:
        model = contender.best.model
        return {
            "model": model_label(model),
            "": standing(contender),
            **_score_cells(cv, contender.best.cv),
            "degree": str(model.degree) if has_degrees else "",
            "alpha": short(contender.best.alpha, 5) if model.has_alpha else "",
            "alpha 1se": short(contender.one_se.alpha, 5) if model.has_alpha else "",
            "non-zero": f"{contender.best.nonzero:,}",
        }

    guess = {
        "model": cv.overview.target.baseline.removeprefix("the "),
        "": "tied" if cv.mean.tied else "",
        **_score_cells(cv, cv.mean.cv),
    }
    rows = [guess, *map(row, contenders)]
    notes = list(_models_notes(cv, contenders))
    if any(cells[""] == "tied" for cells in rows):
        notes.insert(0, "Tied: within one standard error of the best.")
    strict = "strict" if cv.validation.strict_pipeline else "NOT strict"
    title = f"Cross-validation ({cv.validation.description}, {strict})"
    return view(title, rows, as_text(*rows[-1]), " ".join(notes), left=2)


def _score_cells(cv: CVOutcome, estimates: Estimates) -> dict[str, str]:
    """A model's table cells: its headline score, any other score that selected, and the SE."""
    headline = cv.overview.headline
    shown = cv.shown_metric
    cells = {f"CV {headline.label}": number(estimates[headline.name].value, 5)}
    if shown.name != headline.name:
        cells[f"CV {shown.label}"] = f"{estimates[shown.name].value:.4f}"
    return cells | {"± SE": number(estimates[shown.name].standard_error, 2)}


def _models_notes(cv: CVOutcome, listed: list[Contender]) -> Iterator[str]:
    if cv.prefers_additive:
        yield "Under time the additive model is kept, since only it follows the level."
    elif cv.curves:
        yield "The simplest wins, unless another is better by 1% and by more than chance."
    for contender in cv.models.values():
        if contender not in listed:
            yield f"The {contender.best.model.label} does best as the lasso itself."
    for model in (contender.best.model for contender in listed):
        if model.has_terms:
            yield LEARNED_ALPHA
        if model.searched:
            yield f"The {model.label}'s number is its {model.searched}."
    transform = cv.overview.target.transform
    if transform.multiplies:
        yield f"Errors are on the {transform.name} scale."


def cv_sentences(cv: CVOutcome) -> Iterator[str]:
    """Yield what was selected, and how it scores on rows that it has not seen."""
    chosen = cv.selected.candidate
    target = cv.overview.target
    text = f"Selected: {model_label(chosen.model, named=True)}"
    if chosen.model.degree > 1:
        text += f" of degree {chosen.model.degree}"
    if chosen.model.has_alpha:
        text += f" at alpha {short(chosen.alpha, 5)}"
    if cv.validation.rule == "1se":
        text += " (the one-standard-error rule)"
    yield f"{text}, with {cv.size}."
    yield from cv.orders_sentences()
    if cv.curves:
        yield cv.curves.message
    if held_out := cv.overview.rows.test:
        metrics = target.stated_metrics
        yield f"On {count(held_out, 'held-out row')}: {_scores_text(metrics, cv.selected.test)}."
        yield from _intervals_sentence(cv)
        yield from target.guessing_sentences(cv.mean.actual, _scores_text(metrics, cv.mean.test))
        if forecast := cv.forecast:
            errors = forecast.naive_errors
            yield (
                f"The naive forecast, {forecast.naive.words}, has RMSE "
                f"{number(errors['rmse'], 5)} and MAE {number(errors['mae'], 5)}."
            )
        yield from coverage_sentence(cv)
    else:
        yield "No rows were held out, so there is no test score."
    if cv.decision:
        yield from cv.decision.sentences(target.positive, f"the {cv.scored_rows} rows")
    if units := cv.units:
        new, known = (_scores_text(target.row_metrics, of) for of in (units.new, units.known))
        yield f"All that is for a new {units.column}, whose out-of-fold scores are {new}."
        yield f"For one that the table has, a second fit uses its label, and they are {known}."
    if cv.nested:
        error = cv.nested.error
        yield (
            f"Nested CV, which counts the cost of choosing: {cv.overview.headline.label} "
            f"{number(error.value, 5)} ± {number(error.standard_error, 2)}."
        )
    if alphas := cv.repeat_alphas:
        yield (
            f"Over {len(alphas)} repeats the chosen alpha ran from "
            f"{short(min(alphas))} to {short(max(alphas))}."
        )


def coverage_sentence(cv: CVOutcome) -> Iterator[str]:
    """Yield how many held-out rows the prediction interval holds, if the model has one."""
    interval = cv.model.interval
    if "coverage" not in cv.tables or interval is None:
        return
    promised = interval.coverage
    fifths = cv.tables["coverage"]
    held = cv.selected.test["coverage"]
    text = f"The {percentage(promised)} prediction interval holds {held:.0%} of the held-out rows"
    if len(fifths["rows"]) == 5 and fifths["rows"].min() >= FEWEST_IN_A_FIFTH:
        shares = listing([f"{share:.0%}" for share in fifths["coverage"]])
        text += f"; by fifths, from the lowest predictions up, {shares}"
    yield f"{text}."


def _scores_text(metrics: Iterable[Metric], scores: Mapping[str, float | None]) -> str:
    return ", ".join(
        f"{metric.label} {score_text(metric, scores[metric.name])}" for metric in metrics
    )


def _intervals_sentence(cv: CVOutcome) -> Iterator[str]:
    intervals = [
        f"{metric.label} {number(ends[0], 3)} to {number(ends[1], 3)}"
        for metric in cv.overview.target.stated_metrics
        if (ends := cv.interval_of(metric))
    ]
    if intervals:
        yield f"Their 95% intervals: {', '.join(intervals)}."


def largest_coefficients(cv: CVOutcome) -> list[dict[str, Any]]:
    """The rows of coefficients.csv, the largest first."""
    return sorted(records(cv.tables["coefficients"]), key=lambda row: -abs(row["standardized"]))


def _coefficients_view(cv: CVOutcome) -> View:
    """The selected model's coefficients, the largest first. A long table leaves out its zeros."""
    target = cv.overview.target
    rows = largest_coefficients(cv)
    if len(rows) > MOST_ROWS:
        rows = [row for row in rows if row["standardized"] or row.get("true")]
    shapes = {
        shape.term: {1: "curve", 2: "pair"}.get(len(shape.axes), "table") for shape in cv.shapes
    }
    shapes |= dict.fromkeys(cv.tables.get("words", {}).get("column", ()), "words")
    columns = {
        **as_text("feature", "class"),
        "standardized": cell(
            "standardized", lambda size: f"{size:,.3f}" if abs(size) >= 0.1 else number(size, 3)
        ),
        "per unit": lambda row: (
            shapes.get(row["feature"], "")
            if row["coefficient"] is None
            else number(row["coefficient"])
        ),
        "change": cell("percent", signed_percent),
        target.wording.ratio or "ratio": cell("ratio", ratio_text),
        "true": cell("true", short),
    }
    note = target.intercepts_sentence(cv.selected.intercepts)
    if "ratio" in cv.tables["coefficients"]:
        note += f" Coefficients are in {target.wording.link_scale.format(target.outcome)}"
        note += f"; the {target.wording.ratio} is for one more unit, or for having that level."
    if target.link_sentence:
        note += f" {target.link_sentence}"
    if cv.shapes:
        note += " Curves and interactions are in shapes.csv, and the largest are drawn beside it."
    return view("Coefficients", rows, columns, note, left=2, rest="coefficients.csv")


def _words_view(cv: CVOutcome) -> View:
    """The words with the largest effects, up or down, from the highest to the lowest."""
    words = sorted(records(cv.tables.get("words", {})), key=lambda word: -abs(word["effect"]))
    shown = sorted(words[:MOST_ROWS], key=lambda word: -word["effect"])
    columns = {
        **as_text("word", "column", "class"),
        "rows": cell("rows", "{:,}".format),
        "effect": cell("effect", signed),
    }
    note = "An effect is on the coefficients' scale, for a typical row with the word. All are in "
    return view("The strongest words", shown, columns, f"{note}words.csv.", left=3)


def cross_check_view(cv: CVOutcome) -> View:
    columns: dict[str, Callable[[CrossCheck], str]] = {
        "scikit-learn": lambda fit: fit.estimator,
        "warning": lambda fit: fit.warning or "",
        "largest difference": lambda fit: number(fit.largest_difference, 2),
        "non-zero": lambda fit: str(fit.nonzero),
        "KKT violation": lambda fit: number(fit.kkt, 2),
    }
    note = "Differences from regx are in standardized coefficients; tolerances are the defaults."
    return view("Cross-check", cv.cross_check, columns, note, left=2)


def horizons_view(cv: CVOutcome) -> View:
    """A forecast's error, and the naive one's, by how far ahead it looks."""
    forecast = cv.forecast
    columns = {
        "ahead": lambda row: forecast.distance(row) if forecast else "",
        "rows": cell("rows", "{:,}".format),
        "RMSE": cell("rmse"),
        "naive RMSE": cell("naive_rmse"),
        "in interval": cell("coverage", percent),
    }
    rows = records(cv.tables.get("horizons", {}))
    return view(f"Error by distance ahead, on the {cv.scored_rows} rows", rows, columns, left=1)
