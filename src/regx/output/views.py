"""A result's tables as people read them: short, rounded, and the same on every medium."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from regx.phrases import MODEL_NAMES, count, listing, number, short
from regx.result import Result, records

MOST_ROWS = 20


@dataclass(frozen=True)
class View:
    """The first `left` columns are text; the others are numbers."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""
    left: int = 1


Cell = Callable[[dict[str, Any]], str]


def view(
    title: str,
    rows: Sequence[dict[str, Any]],
    columns: dict[str, Cell],
    note: str = "",
    *,
    left: int = 1,
    most: int = MOST_ROWS,
    rest: str = "",
) -> View:
    """Columns that are blank throughout are left out; `rest` names the file with all the rows."""
    cells = {header: [cell(row) for row in rows[:most]] for header, cell in columns.items()}
    kept = {header: column for header, column in cells.items() if any(column)}
    if len(rows) > most:
        note = f"{note} The first {most} of {len(rows):,} rows{rest and '; all are in '}{rest}.".strip()
    left = sum(header in kept for header in list(columns)[:left])
    return View(
        title, list(kept), [list(row) for row in zip(*kept.values(), strict=True)], note, left
    )


def cell(key: str, form: Callable[[Any], str] = number) -> Cell:
    def text(row: dict[str, Any]) -> str:
        value = row.get(key)
        return "" if value is None or value != value else form(value)

    return text


def digits(key: str, amount: int) -> Cell:
    return cell(key, lambda value: number(value, amount))


def percent(value: float) -> str:
    return f"{value:.0%}"


def signed_percent(value: float) -> str:
    return f"{'+' if value > 0 else ''}{number(value, 3)}%"


def model_label(row: dict[str, Any]) -> str:
    """`lasso`, `elastic net 0.5` or `relaxed lasso 0.25`."""
    blend = {"elastic_net": "l1_ratio", "relaxed_lasso": "gamma"}.get(row["model"], "")
    return f"{MODEL_NAMES[row['model']]} {cell(blend, blend_text)(row)}".strip()


def blend_text(ratio: float) -> str:
    """Enough digits to tell a ratio near 1 from 1."""
    return next(t for d in range(2, 18) if (t := short(ratio, d)) != "1" or ratio == 1)


def models_view(cv: dict[str, Any]) -> View:
    selected, models = cv["selected"]["model"], cv["models"]
    baselines = {n: row for n, row in cv["baselines"].items() if n not in models}
    rows = [row | {"model": name} for name, row in (baselines | models).items()]
    varied = len({row.get("degree") for row in rows} - {None, 1}) > 0

    def alpha(key: str) -> Cell:
        return lambda row: "" if row["model"] == "ols" else cell(key, lambda v: short(v, 5))(row)

    r2 = cv["validation"]["metric"] == "r2"
    columns: dict[str, Cell] = {
        "model": model_label,
        "": lambda row: "selected" if row["model"] == selected else "tied" if row["tied"] else "",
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
    text = f"Selected: {model_label(selected)}"
    text += f" of degree {selected['degree']}" if selected["degree"] > 1 else ""
    text += f" at alpha {short(selected['alpha'], 5)}" if selected["model"] != "ols" else ""
    text += " (the one-standard-error rule)" if rule == "1se" else ""
    yield f"{text}, with {selected['nonzero']:,} of {count(len(selected['coefficients']), 'feature')}."
    if cv["rows"]["test"]:
        yield (
            f"On {count(cv['rows']['test'], 'held-out row')}: RMSE {number(selected['test_rmse'], 5)}, "
            f"MAE {number(selected['test_mae'], 5)}, R2 {number(selected['test_r2'], 3)}."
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


def events_view(paths: Result) -> View:
    history: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for event in records(paths.tables["events"]):
        history[event["feature"]][event["model"]].append(event["alpha"])

    def story(alphas: list[float]) -> str:
        steps = [f"{'out' if k % 2 else 'in'} {short(alpha, 3)}" for k, alpha in enumerate(alphas)]
        return ", ".join(steps if len(steps) <= 3 else [*steps[:2], "...", steps[-1]]) or "never"

    rows = [
        {"feature": name} | {m: story(own[m]) for m in paths.summary["models"]}
        for name, own in history.items()
    ]
    sparse = set(paths.tables["events"]["model"])
    columns = {"feature": cell("feature", str)} | {
        model_label(settings): cell(name, str)
        for name, settings in paths.summary["models"].items()
        if name in sparse
    }
    note = "The first alpha of the grid, going down, at which each feature is in or out."
    return view(
        "Where features enter and leave", rows, columns, note, left=len(columns), rest="events.csv"
    )


def paths_view(paths: dict[str, Any]) -> View:
    columns: dict[str, Cell] = {
        "model": model_label,
        "alphas": lambda row: f"{len(row['alphas']):,}",
        "from": lambda row: short(row["alphas"][0]),
        "to": lambda row: short(row["alphas"][-1]),
        "non-zero": lambda row: f"{row['nonzero'][0]:,} to {row['nonzero'][-1]:,}",
    }
    return view("Paths", list(paths["models"].values()), columns)


def test_scores_view(paths: Result) -> View:
    rows = records(paths.tables["points"]) if "test_mse" in paths.tables["points"] else []
    sizes = Counter(row["model"] for row in rows)
    seen: Counter[str] = Counter()
    shown = []
    for row in rows:
        if seen[row["model"]] % -(-sizes[row["model"]] // 8) == 0:
            shown.append(row)
        seen[row["model"]] += 1
    columns = {
        "model": model_label,
        "alpha": cell("alpha", short),
        "train MSE": cell("train_mse"),
        "test MSE": cell("test_mse"),
        "test R2": cell("test_r2"),
        "non-zero": cell("nonzero", str),
    }
    note = "Every alpha is in points.csv." if len(shown) < len(rows) else ""
    return view("Held-out scores", shown, columns, note, most=50)


def redundancy_view(duplicates: dict[str, Any], most: int = MOST_ROWS) -> View:
    def relation(group: dict[str, Any]) -> str:
        if 0 < len(group["equations"]) <= 2:
            return "; ".join(group["equations"])
        return listing(group["features"], 5)

    rows = [group | {"number": k} for k, group in enumerate(duplicates["groups"], 1)]
    columns = {
        "group": cell("number", str),
        "kind": cell("kind", lambda kind: kind.replace("_", "-")),
        "features": relation,
        "least |r|": cell("correlation", lambda r: f"{r:.3f}"),
    }
    return view("Redundant groups", rows, columns, left=3, most=most, rest="groups.csv")


def order_view(duplicates: Result) -> View:
    """A row for each member, and a column for each model."""
    members: dict[tuple[int, str], dict[str, Any]] = defaultdict(dict)
    for row in records(duplicates.tables["order"]):
        given, turned = number(row["standardized"], 5), number(row["standardized_reversed"], 5)
        moved = row["feature"] in duplicates.summary["models"][row["model"]]["moved_by_order"]
        entry = members[row["group"], row["feature"]]
        entry |= {key: row[key] for key in ("group", "feature")}
        entry[row["model"]] = f"{given} > {turned}" if moved else given
        entry["size"] = max(entry.get("size", (False, 0.0)), (moved, abs(row["standardized"])))
    columns = {"group": cell("group", str), "feature": cell("feature", str)}
    columns |= {
        model_label(own): cell(name, str) for name, own in duplicates.summary["models"].items()
    }
    note = '"a > b": a becomes b when the group\'s columns are reversed.'
    rows = strongest_groups(list(members.values()), "size")
    return view("Standardized coefficients", rows, columns, note, left=2, rest="order.csv")


def resamples_view(duplicates: Result) -> View:
    columns = {
        "group": cell("group", str),
        "feature": cell("feature", str),
        "model": cell("model", MODEL_NAMES.__getitem__),
        "kept": cell("frequency", percent),
        "own spread": digits("spread", 3),
        "group's spread": digits("group_spread", 3),
    }
    rows = strongest_groups(records(duplicates.tables["resamples"]), "spread")
    note = "Spreads are deviations, between half-samples, of the effect on a prediction."
    title = f"Over {duplicates.summary['resamples']} half-samples"
    return view(title, rows, columns, note, left=3, rest="resamples.csv")


def strongest_groups(rows: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    """The rows, with the groups that have the largest `key` first."""
    largest: dict[int, Any] = {}
    for row in rows:
        largest[row["group"]] = max(largest.get(row["group"], row[key]), row[key])
    return sorted(rows, key=lambda row: (largest[row["group"]], -row["group"]), reverse=True)


def injection_view(duplicates: dict[str, Any]) -> View:
    injection = duplicates.get("injection", {"fits": []})
    columns = {
        "model": cell("model", MODEL_NAMES.__getitem__),
        "stage": cell("stage", str),
        "CV RMSE": digits("cv_rmse", 5),
        "column": cell("column"),
        "copy": cell("copy"),
        "column kept": cell("column_frequency", percent),
        "copy kept": cell("copy_frequency", percent),
    }
    note = "Coefficients are per unit; kept is the share of half-samples."
    return view(f"Adding {injection.get('copy')}", injection["fits"], columns, note, left=2)


def stability_view(stability: dict[str, Any], most: int = MOST_ROWS) -> View:
    def spread(row: dict[str, Any]) -> str:
        ends = row["spread_low"], row["spread_high"]
        return "" if None in ends else " to ".join(number(end, 3) for end in ends)

    columns = {
        "group": cell("name", str),
        "": cell("selected", lambda selected: "stable" if selected else ""),
        "frequency": cell("frequency", percent),
        "same sign": cell("sign_agreement", percent),
        "spread per unit": spread,
    }
    note = (
        "The spread is the middle 90% of the shrunken coefficient over half-samples, per unit of "
        "a group's first member. It shows steadiness, and not where the true value lies."
    )
    return view(
        "Stability", stability["groups"], columns, note, left=2, most=most, rest="groups.csv"
    )


def columns_view(result: Result, most: int) -> View:
    """Columns that were treated alike share a row when there are too many to list."""
    rows = records(result.tables["columns"])
    if len(rows) > most:
        alike: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
        for row in rows:
            alike[row["role"], row["treatment"]].append(row)
        rows = [
            same[0] | {"column": listing([r["column"] for r in same], 12), "missing": None}
            if len(same) > 1
            else same[0]
            for same in alike.values()
        ]
    columns = {
        "column": cell("column", str),
        "role": cell("role", str),
        "treatment": cell("treatment", str),
        "missing": cell("missing", lambda amount: f"{amount:,.0f}" if amount else ""),
    }
    return view("Columns", rows, columns, left=3, most=100, rest="columns.csv")


def rows_sentence(summary: dict[str, Any]) -> str:
    rows = summary["rows"]
    text = f"{count(rows['read'], 'row')}: {rows['train']:,} to train, {rows['test']:,} held out"
    left_out = rows["read"] - rows["train"] - rows["test"]
    return text + (f", {left_out:,} left out" if left_out else "")
