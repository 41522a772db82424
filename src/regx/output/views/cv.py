"""Views of `regx cv`."""

from collections.abc import Iterator
from typing import Any

from regx.output.views.base import (
    MOST_ROWS,
    Cell,
    View,
    cell,
    digits,
    model_label,
    signed_percent,
    view,
)
from regx.phrases import count, number, short
from regx.result import Result, records


def models_view(cv: dict[str, Any]) -> View:
    selected, models = cv["selected"]["model"], cv["models"]
    baselines = {n: row for n, row in cv["baselines"].items() if n not in models}
    rows = [row | {"model": name} for name, row in (baselines | models).items()]
    varied = len({row.get("degree") for row in rows} - {None, 1}) > 0

    def alpha(key: str) -> Cell:
        return lambda row: "" if row["model"] == "ols" else cell(key, lambda v: short(v, 5))(row)

    def standing(row: dict[str, Any]) -> str:
        ahead = row["model"] == "ols" and any(f["kind"] == "ols_is_better" for f in cv["findings"])
        return "better" if ahead else "tied" if row["tied"] else ""

    r2 = cv["validation"]["metric"] == "r2"
    columns: dict[str, Cell] = {
        "model": model_label,
        "": lambda row: "selected" if row["model"] == selected else standing(row),
        "CV RMSE": digits("cv_rmse", 5),
        "CV R2": cell("cv_r2", lambda value: f"{value:.4f}" if r2 else ""),
        "± SE": digits("cv_r2_se" if r2 else "cv_rmse_se", 2),
        "degree": cell("degree", lambda degree: str(degree) if varied else ""),
        "alpha": alpha("alpha"),
        "alpha 1se": alpha("alpha_1se"),
        "non-zero": cell("nonzero", "{:,}".format),
    }
    strict = "strict" if cv["validation"]["strict_pipeline"] else "NOT strict"
    note = "Tied: within one standard error of the best."
    note += " The elastic net's number is its l1_ratio." if "elastic_net" in models else ""
    note += " The relaxed lasso's is its gamma." if "relaxed_lasso" in models else ""
    note += " Errors are on the log scale." if cv["transform"] == "log" else ""
    title = f"Cross-validation ({cv['validation']['description']}, {strict})"
    return view(title, rows, columns, note, left=2)


def cv_sentences(cv: dict[str, Any]) -> Iterator[str]:
    selected, rule = cv["selected"], cv["validation"]["rule"]
    text = f"Selected: {model_label(selected, named=True)}"
    text += f" of degree {selected['degree']}" if selected["degree"] > 1 else ""
    text += f" at alpha {short(selected['alpha'], 5)}" if selected["model"] != "ols" else ""
    text += " (the one-standard-error rule)" if rule == "1se" else ""
    features = count(len(selected["coefficients"]), "feature")
    yield f"{text}, with {selected['nonzero']:,} of {features}."
    if cv["rows"]["test"]:
        yield (
            f"On {count(cv['rows']['test'], 'held-out row')}: "
            f"RMSE {number(selected['test_rmse'], 5)}, MAE {number(selected['test_mae'], 5)}, "
            f"R2 {number(selected['test_r2'], 3)}."
        )
    else:
        yield "No rows were held out, so there is no test score."
    if nested := cv.get("nested"):
        yield (
            f"Nested CV, which counts the cost of choosing: RMSE {number(nested['cv_rmse'], 5)} "
            f"± {number(nested['cv_rmse_se'], 2)}."
        )
    if repeats := cv.get("repeats"):
        yield (
            f"Over {len(repeats['alphas'])} repeats the chosen alpha ran from "
            f"{short(repeats['lowest_alpha'])} to {short(repeats['highest_alpha'])}."
        )


def coefficients_view(cv: Result) -> View:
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
    note = f"Intercept {number(cv.summary['selected']['intercept'], 5)}."
    return view("Coefficients", rows, columns, note, rest="coefficients.csv")


def cross_check_view(cv: dict[str, Any]) -> View:
    columns = {
        "scikit-learn": cell("estimator", str),
        "warning": cell("warning", str),
        "largest difference": digits("largest_difference", 2),
        "non-zero": cell("nonzero", str),
        "KKT violation": digits("kkt", 2),
    }
    note = "Differences from regx are in standardized coefficients; tolerances are the defaults."
    return view("Cross-check", cv.get("cross_check", []), columns, note, left=2)
