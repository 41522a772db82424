"""Time one Python contender on one job: contender.py NAME FOLDER SETTING THREADS.

Each runs in its own process, and some in their own environment. A contender cross-validates the
grid, and returns the point that it chose with its fit there on all the rows. The setting is an
l1_ratio, for least squares, or else the name of a family, for its lasso.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse

LOG_PARTITIONS = {
    "gaussian": lambda eta: eta**2 / 2,
    "binomial": lambda eta: np.logaddexp(0, eta),
    "poisson": np.exp,
}


def splits(folds):
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def regx(x, y, cv, alphas, ratio, threads):
    from regx import PenalizedRegressorCV

    model = {0: "ridge", 1: "lasso"}.get(ratio, "elastic_net")
    grid = alphas if ratio else alphas * len(y)
    mix = ratio if model == "elastic_net" else None
    fit = PenalizedRegressorCV(model, grid, mix, cv, n_jobs=threads, scale=False).fit(x, y)
    return np.argmax(grid == fit.alpha_), fit.coef_


def sklearn(x, y, cv, alphas, ratio, threads):
    from sklearn.linear_model import ElasticNetCV, LassoCV, RidgeCV

    grid = alphas if ratio else alphas * len(y)
    if ratio == 0:
        search = RidgeCV(alphas=grid, cv=cv, scoring="neg_mean_squared_error")
    elif ratio == 1:
        search = LassoCV(alphas=grid, cv=cv)
    else:
        search = ElasticNetCV(alphas=grid, l1_ratio=ratio, cv=cv)
    search.fit(x, y)
    return np.argmax(grid == search.alpha_), search.coef_


def adelie(x, y, cv, alphas, ratio, threads):
    import adelie

    def path(x, y):
        glm = adelie.glm.gaussian(y)
        options = {"alpha": ratio, "lmda_path": alphas, "early_exit": False, "progress_bar": False}
        state = adelie.grpnet(np.asfortranarray(x), glm, **options)
        return state.betas, state.intercepts

    return _by_paths(path, x, y, cv)


def skglm(x, y, cv, alphas, ratio, threads):
    import skglm

    def path(x, y):
        # Centring stands in for the intercept, and spares skglm its updates.
        mean = x.mean(axis=0)
        options = {"fit_intercept": False}
        model = (
            skglm.Lasso(**options) if ratio == 1 else skglm.ElasticNet(l1_ratio=ratio, **options)
        )
        coefs = model.path(np.asfortranarray(x - mean), y - y.mean(), alphas)[1].T
        return coefs, y.mean() - coefs @ mean

    return _by_paths(path, x, y, cv)


def glum(x, y, cv, alphas, ratio, threads):
    from glum import GeneralizedLinearRegressorCV

    fit = GeneralizedLinearRegressorCV(l1_ratio=ratio, alphas=alphas, cv=cv).fit(x.tocsc(), y)
    return np.argmax(alphas == fit.alpha_), fit.coef_


def _by_paths(path, x, y, cv):
    """Cross-validate a function that fits paths, for peers that cannot take our folds and grid."""
    errors = 0
    for train, test in cv:
        coefs, intercepts = path(x[train], y[train])
        errors = errors + np.mean((coefs @ x[test].T + intercepts[:, None] - y[test]) ** 2, axis=1)
    best = np.argmin(errors)
    coef = path(x, y)[0][best]
    return best, coef.toarray().ravel() if hasattr(coef, "toarray") else coef


def regx_family(x, y, cv, alphas, family, threads):
    from regx import PenalizedClassifierCV, PenalizedRegressorCV

    settings = {"alphas": alphas, "cv": cv, "n_jobs": threads, "scale": False}
    if family == "cox":
        return _regx_cox(x, y, cv, alphas)
    if family in ("binomial", "multinomial"):
        fit = PenalizedClassifierCV(**settings).fit(x, y)
    else:
        fit = PenalizedRegressorCV(family=family, **settings).fit(x, y)
    return np.argmax(alphas == fit.alpha_), np.append(fit.intercept_, fit.coef_.T)


def _regx_cox(x, y, cv, alphas):
    """Fit a Cox model by the search that the estimators share, since none takes such a target."""
    from regx.engine.rows.blocks import Block
    from regx.estimator.base import PenalizedCV
    from regx.targets import TARGET_KINDS

    estimator = PenalizedCV(alphas=alphas, cv=cv, scale=False)
    training, _ = estimator._read(x, y, y_numeric=True)
    block = Block(training.x, 1.0 * (y > 0), duration=np.abs(y))
    estimator._search(training, block, TARGET_KINDS["cox"]("event"), None)
    return np.argmax(alphas == estimator.alpha_), np.append(0.0, estimator.coef_)


def sklearn_family(x, y, cv, alphas, family, threads):
    from sklearn.linear_model import LassoCV, LogisticRegressionCV

    if family == "gaussian":
        fit = LassoCV(alphas=alphas, cv=cv).fit(x.tocsc(), y)
        return np.argmax(alphas == fit.alpha_), np.append(fit.intercept_, fit.coef_)
    settings = {"l1_ratios": [1], "solver": "liblinear", "scoring": "neg_log_loss"}
    strengths = 1 / (alphas * len(y))
    fit = LogisticRegressionCV(Cs=strengths, cv=cv, **settings).fit(x, y)
    return np.argmax(strengths == fit.C_), np.append(fit.intercept_, fit.coef_)


def skglm_family(x, y, cv, alphas, family, threads):
    import skglm

    def path(x, y):
        kind = skglm.Lasso if family == "gaussian" else skglm.SparseLogisticRegression
        model = kind(warm_start=True)
        columns = scipy.sparse.csc_matrix(x)
        fits = (model.set_params(alpha=alpha).fit(columns, y) for alpha in alphas)
        points = np.array([np.append(fit.intercept_, fit.coef_) for fit in fits])
        return points[:, 1:], points[:, 0]

    return _by_deviance(path, x, y, cv, family)


def adelie_family(x, y, cv, alphas, family, threads):
    import adelie

    def path(x, y):
        options = {"lmda_path": alphas, "early_exit": False, "progress_bar": False}
        state = adelie.grpnet(np.asfortranarray(x), getattr(adelie.glm, family)(y), **options)
        return state.betas.toarray(), state.intercepts

    return _by_deviance(path, x, y, cv, family)


def _by_deviance(path, x, y, cv, family):
    """Cross-validate as `_by_paths` does, on a family's deviance; return the intercept too."""
    deviance = 0
    for train, test in cv:
        coefs, intercepts = path(x[train], y[train])
        eta = coefs @ x[test].T + intercepts[:, None]
        deviance = deviance + np.mean(LOG_PARTITIONS[family](eta) - y[test] * eta, axis=1)
    best = np.argmin(deviance)
    (coefs, intercepts) = path(x, y)
    return best, np.append(intercepts[best], coefs[best])


def glum_family(x, y, cv, alphas, family, threads):
    from glum import GeneralizedLinearRegressorCV

    fit = GeneralizedLinearRegressorCV(family=family, l1_ratio=1, alphas=alphas, cv=cv).fit(x, y)
    return np.argmax(alphas == fit.alpha_), np.append(fit.intercept_, fit.coef_)


def read_table(folder, rows):
    """Return the job's x. A sparse one is in compressed rows, with its width after their starts."""
    values = np.fromfile(folder / "x")
    if not (folder / "columns").exists():
        return values.reshape(rows, -1)
    columns, starts = (
        np.fromfile(folder / part).astype(np.int32) for part in ("columns", "starts")
    )
    return scipy.sparse.csr_matrix((values, columns, starts[:-1]), (rows, starts[-1]))


def main(name, folder, setting, threads):
    warnings.simplefilter("ignore")
    if setting.isalpha():
        run = globals()[f"{name}_family"]
    else:
        run = globals()[name]
        setting = float(setting)
    folder = Path(folder)
    threads = int(threads)
    y, folds, alphas = (np.fromfile(folder / part) for part in ("y", "folds", "alphas"))
    x = read_table(folder, len(y))
    cv = splits(folds)
    # Imports and compilation happen here, on a corner of the table. A sparse one must be large
    # enough to take the same route as the whole.
    rows, columns = (10_000, 10_000) if scipy.sparse.issparse(x) else (60, 80)
    corner = x[:rows, :columns].copy(), y[:rows], splits(np.arange(rows) % 3)
    run(*corner, alphas[::20], setting, threads)
    print("ready", flush=True)
    times = []
    while len(times) < 5 and sum(times) < 5:
        start = time.perf_counter()
        best, coef = run(x, y, cv, alphas, setting, threads)
        times.append(time.perf_counter() - start)
    np.concatenate([[min(times), best], coef]).tofile(folder / "result")


if __name__ == "__main__":
    main(*sys.argv[1:])
