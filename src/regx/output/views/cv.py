"""Views of `regx cv`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from regx.output.views.base import MOST_ROWS, View, cell, model_label, signed_percent, view
from regx.phrases import count, number, short
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import Contender, CrossCheck, CVOutcome, Estimates


def models_view(cv: CVOutcome) -> View:
    """A row for each model, after the baselines: guessing the mean, and no penalty."""
    unpenalised = cv.unpenalised.best.model.name
    baselines = [] if unpenalised in cv.models else [cv.unpenalised]
    contenders = [*baselines, *cv.models.values()]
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
        return "better" if ols_is_better and name == unpenalised else "tied" if entry.tied else ""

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

    mean = {"model": "mean", "": "tied" if cv.mean.tied else "", **scores(cv.mean.cv)}
    headers = ["model", "", f"CV {headline.label}", f"CV {shown.label}", "± SE"]
    headers += ["degree", "alpha", "alpha 1se", "non-zero"]
    note = "Tied: within one standard error of the best."
    for model in (entry.best.model for entry in cv.models.values()):
        note += f" The {model.label}'s number is its {model.searched}." if model.searched else ""
    transform = cv.overview.transform
    note += f" Errors are on the {transform.name} scale." if transform.multiplies else ""
    strict = "strict" if cv.validation.strict_pipeline else "NOT strict"
    title = f"Cross-validation ({cv.validation.description}, {strict})"
    columns = {header: cell(header, str) for header in headers}
    return view(title, [mean, *map(row, contenders)], columns, note, left=2)


def cv_sentences(cv: CVOutcome) -> Iterator[str]:
    chosen, test = cv.selected.candidate, cv.selected.test
    text = f"Selected: {model_label(chosen.model, named=True)}"
    text += f" of degree {chosen.model.degree}" if chosen.model.degree > 1 else ""
    text += f" at alpha {short(chosen.alpha, 5)}" if chosen.model.has_alpha else ""
    text += " (the one-standard-error rule)" if cv.validation.rule == "1se" else ""
    features = count(len(cv.tables["coefficients"]["feature"]), "feature")
    yield f"{text}, with {chosen.nonzero:,} of {features}."
    if held_out := cv.overview.rows.test:
        yield (
            f"On {count(held_out, 'held-out row')}: RMSE {number(test['rmse'], 5)}, "
            f"MAE {number(test['mae'], 5)}, R2 {number(test['r2'], 3)}."
        )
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


def coefficients_view(cv: CVOutcome) -> View:
    rows = sorted(records(cv.tables["coefficients"]), key=lambda row: -abs(row["standardized"]))
    if len(rows) > MOST_ROWS:
        rows = [row for row in rows if row["coefficient"] or row.get("true")]
    columns = {
        "feature": cell("feature", str),
        "standardized": cell(
            "standardized", lambda v: f"{v:,.3f}" if abs(v) >= 0.1 else number(v, 3)
        ),
        "per unit": cell("coefficient"),
        "change": cell("percent", signed_percent),
        "true": cell("true", short),
    }
    note = f"Intercept {number(cv.selected.intercept, 5)}."
    return view("Coefficients", rows, columns, note, rest="coefficients.csv")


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
