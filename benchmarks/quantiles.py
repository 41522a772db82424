"""Quantile regression beside scikit-learn's. Name the parts to run: speed, suite or forecast.

`suite` splits the numeric tables as accuracy.py does, and takes the first split. `forecast` holds
out each of the last four years of txhousing. Both read the folder that REGX_TEST_DATA names.
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import regx

DATA = Path(os.environ.get("REGX_TEST_DATA", "."))
LEVELS = (0.5, 0.9)
SHUFFLED = {
    "holdout.size": 0,
    "cv.detect_time": False,
    "cv.detect_group": False,
    "cv.nested": False,
}


def speed():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10_000, 50))
    y = x[:, :10] @ rng.normal(size=10) + rng.standard_t(3, len(x))
    alphas = np.geomspace(0.1, 0.001, 5)
    ours = regx.PenalizedRegressorCV(quantile=0.9, alphas=alphas, scale=False)
    scorer = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    theirs = GridSearchCV(QuantileRegressor(quantile=0.9), {"alpha": alphas}, scoring=scorer)
    # The first fit loads the compiled code.
    ours.fit(x, y)
    print("| A quantile lasso of 10,000 by 50, at 5 alphas in 5 folds | Seconds |\n|---|---|")
    for name, estimator in {"regx": ours, "`QuantileRegressor` in `GridSearchCV`": theirs}.items():
        start = time.perf_counter()
        estimator.fit(x, y)
        print(f"| {name} | {time.perf_counter() - start:.3g} |")


def regx_predictions(train, new, target, level, settings):
    settings = settings | {"data.target": target, "data.quantile": level}
    model = regx.run("cv", train, settings, jobs=1).model
    return model.predict(new).tables["predictions"]["prediction"]


def compare(name, target, level):
    """Return regx's pinball loss over boosting's, and print it with each one's share below."""
    table = pd.read_csv(DATA / "suite" / f"{name}.csv")
    is_held = np.arange(len(table)) % 4 == 0
    ours = regx_predictions(table[~is_held], table[is_held], target, level, SHUFFLED)
    y = table.pop(target)
    categories = list(table.select_dtypes(exclude="number").columns)
    table[categories] = table[categories].fillna("").astype(str).astype("category")
    boosting = HistGradientBoostingRegressor("quantile", quantile=level, random_state=0)
    with threadpool_limits(1):
        theirs = boosting.fit(table[~is_held], y[~is_held]).predict(table[is_held])
    actual = y[is_held]
    loss, their_loss = (mean_pinball_loss(actual, of, alpha=level) for of in (ours, theirs))
    chance = 2 * np.sqrt(level * (1 - level) / len(actual))
    figures = loss / their_loss, np.mean(actual <= ours), np.mean(actual <= theirs), chance
    print(f"| {name} | {level} | {' | '.join(map('{:.3f}'.format, figures))} |", flush=True)
    return loss / their_loss


def suite():
    index = pd.read_csv(DATA / "suite/index.csv").query("error == 'rmse'")
    print("| Table | Level | Loss over boosting's | Share below | Boosting's | 2 SE |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        runs = {
            at: pool.map(compare, index.table, index.target, [at] * len(index)) for at in LEVELS
        }
        means = {level: np.exp(np.log(list(ratios)).mean()) for level, ratios in runs.items()}
    for level, mean in means.items():
        print(f"| Geometric mean | {level} | {mean:.3f} | | | |")


def forecast():
    table = pd.read_csv(DATA / "dated/txhousing.csv")
    print("| txhousing, from | Share of 12 months at or below the 0.9 level |\n|---|---|")
    for months in np.unique(table.date)[-48:].reshape(4, 12)[::-1]:
        new = table[table.date.isin(months)].dropna()
        levels = regx_predictions(table[table.date < months[0]], new, "y", 0.9, {})
        print(f"| {months[0]} | {np.mean(new.y <= levels):.1%} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:]:
        with threadpool_limits(1):
            {"speed": speed, "suite": suite, "forecast": forecast}[part]()
