"""Views of `regx cv`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from regx.output.views.base import (
    MOST_ROWS,
    View,
    cell,
    model_label,
    ratio_text,
    signed_percent,
    view,
)
from regx.phrases import count, listing, number, percentage, short
from regx.result import records

if TYPE_CHECKING:
    from regx.engine.families.family import Family
    from regx.experiments.cv.outcome import Contender, CrossCheck, CVOutcome, Estimates

# With fewer rows, the coverage of a fifth is mostly chance.
FEWEST_IN_A_FIFTH = 20
_MEASURES = {
    "class": " Values are the chance that the likeliest class is right.",
    "survival": " Values are hazards, against an average row's.",
}


def distinct_models(cv: CVOutcome) -> list[Contender]:
    """Without a blend that does best as the lasso itself, and only repeats its numbers."""

    def repeats_the_lasso(own: Contender) -> bool:
        lasso, best = cv.models.get("lasso"), own.best
        if lasso is None or best.model.searched_value != 1:
            return False
        selected = best.model.name == cv.selected.candidate.model.name
        return not selected and (best.alpha, best.nonzero) == (lasso.best.alpha, lasso.best.nonzero)

    return [own for own in cv.models.values() if not repeats_the_lasso(own)]


def models_view(cv: CVOutcome) -> View:
    """A row for each model, after the baselines: guessing the mean, and no penalty."""
    baselines = [own for own in cv.baselines if own.best.model.name not in cv.models]
    contenders = [*baselines, *distinct_models(cv)]
    varied = any(entry.best.model.degree > 1 for entry in contenders)
    ols_is_better = any(finding.kind == "ols_is_better" for finding in cv.overview.findings)
    headline, shown = cv.overview.headline, cv.shown_metric

    def scores(estimates: Estimates) -> dict[str, str]:
        cells = {f"CV {headline.label}": number(estimates[headline.name].value, 5)}
        if shown.name != headline.name:
            cells[f"CV {shown.label}"] = f"{estimates[shown.name].value:.4f}"
        return cells | {"± SE": number(estimates[shown.name].standard_error, 2)}

    def standing(entry: Contender) -> str:
        name = entry.best.model.name
        if name == cv.selected.candidate.model.name:
            return "selected"
        return "better" if ols_is_better and entry in baselines else "tied" if entry.tied else ""

    def row(entry: Contender) -> dict[str, str]:
        model = entry.best.model
        return {
            "model": model_label(model),
            "": standing(entry),
            **scores(entry.best.cv),
            "degree": str(model.degree) if varied else "",
            "alpha": short(entry.best.alpha, 5) if model.has_alpha else "",
            "alpha 1se": short(entry.one_se.alpha, 5) if model.has_alpha else "",
            "non-zero": f"{entry.best.nonzero:,}",
        }

    baseline = cv.overview.baseline.removeprefix("the ")
    mean = {"model": baseline, "": "tied" if cv.mean.tied else "", **scores(cv.mean.cv)}
    headers = ["model", "", f"CV {headline.label}", f"CV {shown.label}", "± SE"]
    headers += ["degree", "alpha", "alpha 1se", "non-zero"]
    rows = [mean, *map(row, contenders)]
    note = "Tied: within one standard error of the best." * any(r[""] == "tied" for r in rows)
    note += (
        " The simplest wins, unless another is better by 1% and by more than chance."
        if cv.curves
        else ""
    )
    for entry in cv.models.values():
        if entry not in contenders:
            note += f" The {entry.best.model.label} does best as the lasso itself."
    for model in (entry.best.model for entry in contenders):
        note += f" The {model.label}'s number is its {model.searched}." if model.searched else ""
    transform = cv.overview.transform
    note += f" Errors are on the {transform.name} scale." if transform.multiplies else ""
    strict = "strict" if cv.validation.strict_pipeline else "NOT strict"
    title = f"Cross-validation ({cv.validation.description}, {strict})"
    columns = {header: cell(header, str) for header in headers}
    return view(title, rows, columns, note.lstrip(), left=2)


def cv_sentences(cv: CVOutcome) -> Iterator[str]:
    chosen, family = cv.selected.candidate, cv.overview.family
    text = f"Selected: {model_label(chosen.model, named=True)}"
    text += f" of degree {chosen.model.degree}" if chosen.model.degree > 1 else ""
    text += f" at alpha {short(chosen.alpha, 5)}" if chosen.model.has_alpha else ""
    text += " (the one-standard-error rule)" if cv.validation.rule == "1se" else ""
    yield f"{text}, with {chosen.nonzero:,} of {cv.features}."
    if cv.curves:
        yield cv.curves.message
    if held_out := cv.overview.rows.test:
        yield f"On {count(held_out, 'held-out row')}: {_scores(family, cv.selected.test)}."
        if family.has_classes:
            rate = f", which is {percentage(cv.mean.actual)} there" * (family.predicts == "chance")
            yield f"Guessing {cv.overview.baseline}{rate}: {_scores(family, cv.mean.test)}."
        yield from coverage_sentence(cv)
    else:
        yield "No rows were held out, so there is no test score."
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
    if "coverage" not in cv.tables or (interval := cv.model.saved.interval) is None:
        return
    promised, fifths = interval.coverage, cv.tables["coverage"]
    held = cv.selected.test["coverage"]
    text = f"The {percentage(promised)} prediction interval holds {held:.0%} of the held-out rows"
    if len(fifths["rows"]) == 5 and fifths["rows"].min() >= FEWEST_IN_A_FIFTH:
        shares = listing([f"{share:.0%}" for share in fifths["coverage"]])
        text += f"; by fifths, from the lowest predictions up, {shares}"
    yield f"{text}."


def _scores(family: Family, scores: Mapping[str, float | None]) -> str:
    return ", ".join(
        f"{metric.label} {number(scores[metric.name], 3 if metric.higher_is_better else 5)}"
        for metric in family.stated_metrics
    )


def intercepts_sentence(cv: CVOutcome) -> str:
    if cv.overview.duration:
        return "Hazards are against an average row's."
    if (intercept := cv.selected.intercepts.get("")) is not None:
        return f"Intercept {number(intercept, 5)}."
    each = [f"{name} {number(own)}" for name, own in cv.selected.intercepts.items()]
    return f"Intercepts: {listing(each, 12)}. Only differences between classes mean anything."


def coefficients_view(cv: CVOutcome) -> View:
    rows = sorted(records(cv.tables["coefficients"]), key=lambda row: -abs(row["standardized"]))
    if len(rows) > MOST_ROWS:
        rows = [row for row in rows if row["standardized"] or row.get("true")]
    shapes = {shape.name: "curve" if len(shape.axes) == 1 else "pair" for shape in cv.shapes}
    columns = {
        "feature": cell("feature", str),
        "class": cell("class", str),
        "standardized": cell(
            "standardized", lambda v: f"{v:,.3f}" if abs(v) >= 0.1 else number(v, 3)
        ),
        "per unit": lambda row: (
            shapes.get(row["feature"], "")
            if row["coefficient"] is None
            else number(row["coefficient"])
        ),
        "change": cell("percent", signed_percent),
        cv.overview.family.wording.ratio or "ratio": cell("ratio", ratio_text),
        "true": cell("true", short),
    }
    note = intercepts_sentence(cv)
    if "ratio" in cv.tables["coefficients"]:
        words = cv.overview.family.wording
        note += f" Coefficients are in {words.link_scale.format(cv.overview.outcome)}"
        note += f"; the {words.ratio} is for one more unit, or for having that level."
    note += " Curves and pairs are in shapes.csv, and are drawn beside it." if cv.shapes else ""
    return view("Coefficients", rows, columns, note, left=2, rest="coefficients.csv")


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


def deciles_view(cv: CVOutcome) -> View:
    """Empty for least squares."""
    overview = cv.overview
    shares = overview.family.predicts in ("chance", "class")
    form = percentage if shares else partial(number, digits=3)
    columns = {
        "group": cell("group", str),
        "rows": cell("rows", "{:,}".format),
        "predicted": cell("predicted", form),
        "actual": cell("actual", form),
        "± SE": cell("standard_error", form),
    }
    note = f"The {cv.scored_rows} rows in groups, from the lowest prediction to the highest."
    note += f" Values are per unit of {overview.exposure}." if overview.exposure else ""
    note += _MEASURES.get(overview.family.predicts, "")
    rows = records(cv.tables.get("deciles", {}))
    return view("Actual against predicted", rows, columns, note, left=0)
