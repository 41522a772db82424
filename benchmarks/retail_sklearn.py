"""The retail example's two searches as a plain scikit-learn script."""

import numpy as np
from sklearn import linear_model as lm
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

RIDGE, SPARSE = np.geomspace(1e-2, 1e5, 40), np.geomspace(1e-3, 1e2, 36)
RATIOS = [0.3, 0.6, 0.9, 1.0]


def training_rows():
    rng = np.random.default_rng(12)
    visits = rng.normal(12000, 2000, 720)
    x = [visits, 1.9 * visits + rng.normal(0, 600, 720), 0.075 * visits + rng.normal(0, 65, 720)]
    x += [rng.uniform(0, 20, 720), rng.uniform(0, 7, 720), rng.normal(0, 1, 720)]
    y = 40 + 0.008 * visits + 2.2 * x[3] - 3 * x[4] + rng.normal(0, 14, 720)
    return train_test_split(np.column_stack(x), y, test_size=0.2, random_state=42)[::2]


def strict_search(x, y):
    folds, chosen = KFold(5, shuffle=True, random_state=7), []
    for model, grid in (
        (lm.Ridge(), {"model__alpha": RIDGE}),
        (lm.Lasso(max_iter=100_000), {"model__alpha": SPARSE}),
        (lm.ElasticNet(max_iter=100_000), {"model__alpha": SPARSE, "model__l1_ratio": RATIOS}),
    ):
        steps = Pipeline([("scale", StandardScaler()), ("model", model)])
        search = GridSearchCV(steps, grid, scoring="neg_mean_squared_error", cv=folds)
        chosen.append(search.fit(x, y).best_params_["model__alpha"])
    return chosen


def leaky_search(x, y):
    models = (
        lm.RidgeCV(alphas=RIDGE, cv=5, scoring="neg_mean_squared_error"),
        lm.LassoCV(alphas=SPARSE, cv=5, max_iter=100_000),
        lm.ElasticNetCV(alphas=SPARSE, l1_ratio=RATIOS, cv=5, max_iter=100_000),
    )
    return [make_pipeline(StandardScaler(), model).fit(x, y)[-1].alpha_ for model in models]


if __name__ == "__main__":
    print(strict_search(*training_rows()), leaky_search(*training_rows()))
