"""Sparse rows, against the same rows dense, and against the optimality conditions."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.base import clone

from regx import PenalizedClassifierCV, PenalizedRegressorCV, RegxError
from regx.engine import plan
from regx.engine.fitter import Design, Fitter
from regx.engine.penalties import PENALTIES
from regx.engine.pool import Pool
from regx.engine.rows import sparse_products
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.compressed import CompressedRows, compressed
from regx.engine.rows.samples import Sample
from regx.engine.terms.basis import Basis
from regx.engine.terms.term import Variable

from support import LASSO

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")


def words(rows, columns, density=0.04, seed=0):
    """Return sparse x, y and weights.

    x ends with a column far from zero, a near-copy of it, a constant and a small category.
    """
    rng = np.random.default_rng(seed)
    x = scipy.sparse.random_array((rows, columns), density=density, rng=rng)
    year = rng.normal(size=rows)
    full = [2000 + year, year + 0.01 * rng.normal(size=rows), np.ones(rows)]
    full = np.column_stack([*full, np.eye(4)[rng.integers(4, size=rows)]])
    y = 3 * x.tocsr()[:, :20].sum(axis=1) + year + full[:, -1] + rng.normal(size=rows)
    return scipy.sparse.hstack([x, full], format="csr"), y, rng.uniform(0.5, 2, rows)


@pytest.fixture
def only_iterative(monkeypatch):
    """Keep the exact solvers from taking over, as on a table that is too large for them."""
    monkeypatch.setattr(plan, "FEW_CANDIDATES", 0)
    monkeypatch.setattr(plan, "MOST_EXACT", 0)


def assert_agree(estimator, x, y, weights, atol=1e-8):
    sparse = clone(estimator).fit(x, y, weights)
    dense = clone(estimator).fit(x.toarray(), y, weights)
    assert np.count_nonzero(dense.coef_) > 5
    for name in ("coef_", "deviance_path_", "alphas_"):
        assert_allclose(getattr(sparse, name), getattr(dense, name), rtol=atol, atol=atol)
    predict = "decision_function" if hasattr(dense, "classes_") else "predict"
    assert_allclose(
        getattr(sparse, predict)(x), getattr(dense, predict)(x.toarray()), atol=100 * atol
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 8, 11])
def test_sparse_products_are_scipys(dtype, count):
    x = compressed(words(50, 30)[0][:, :30]).astype(dtype)
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=(count, 30))
    weights = rng.normal(size=(count, 50))
    close = {"atol": 100 * np.finfo(dtype).eps}
    assert_allclose(sparse_products.times(x, slopes), slopes @ x.T, **close)
    assert_allclose(sparse_products.transpose_times(x, weights), weights @ x, **close)
    assert_allclose(sparse_products.gram_times(x, slopes), slopes @ x.T @ x, **close)


@pytest.mark.parametrize("columns", [40, 1100])
@pytest.mark.parametrize(
    "settings",
    [
        {"model": "lasso"},
        {"model": "lasso", "alphas": 12, "scale": False},
        {"model": "elastic_net", "alphas": 12, "l1_ratio": 0.5},
        {"model": "ridge", "alphas": [1000, 100, 10]},
        {"model": "adaptive_lasso", "alphas": 12},
        {"model": "relaxed_lasso", "alphas": [0.3, 0.15]},
        {"alphas": 12, "bounds": (-0.5, 1), "penalty_factors": {0: 0, 1: 3}},
    ],
    ids=str,
)
def test_least_squares_on_a_sparse_matrix_is_that_on_the_dense_one(columns, settings):
    assert_agree(PenalizedRegressorCV(cv=2, **settings), *words(300, columns))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": "elastic_net", "l1_ratio": 0.5},
        {"bounds": (-0.5, 1), "penalty_factors": {0: 0}},
        {"penalty_factors": dict.fromkeys(range(1103, 1107), 0)},
    ],
    ids=str,
)
def test_the_iterative_solver_gives_what_the_exact_one_does(only_iterative, settings):
    estimator = PenalizedRegressorCV(alphas=np.geomspace(1, 0.03, 10), cv=2, **settings)
    assert_agree(estimator, *words(600, 1100))


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_on_a_narrow_sparse_matrix_are_those_on_the_dense_one(classes):
    x, y, weights = words(300, 40)
    labels = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    assert_agree(PenalizedClassifierCV(alphas=[0.03, 0.01], cv=2), x, labels, weights)


@pytest.mark.parametrize("model", ["lasso", "ridge", "group_lasso"])
@pytest.mark.parametrize("target", ["two classes", "three classes", "count"])
def test_other_families_agree_as_far_as_the_dense_fit_is_certified(only_iterative, target, model):
    x, y, weights = words(300, 1000, density=0.1)
    settings = {"model": model, "alphas": [300.0] if model == "ridge" else [0.06, 0.04], "cv": 2}
    estimator = PenalizedClassifierCV(**settings)
    if target == "count":
        estimator = PenalizedRegressorCV(family="poisson", **settings)
        y = np.maximum(y // 3, 0)
    else:
        y = np.digitize(y, [3] if target == "two classes" else [2, 4])
    assert_agree(estimator, x, y, weights, atol=1e-5)


def test_a_large_sparse_matrix_is_never_dense_and_its_fit_is_optimal(only_iterative, monkeypatch):
    monkeypatch.setattr(plan, "SMALL_CELLS", 0)
    x, y, _ = words(6000, 20_000, density=0.002)
    PenalizedRegressorCV(alphas=[0.5], cv=2).fit(x[:1200], y[:1200])
    tracemalloc.start()
    fit = PenalizedRegressorCV(alphas=[0.01], cv=2).fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * x.shape[0] * x.shape[1] / 10
    assert np.count_nonzero(fit.coef_) > 2000
    residual = y - fit.predict(x)
    deviation = np.sqrt(np.maximum((x * x).mean(axis=0) - x.mean(axis=0) ** 2, 1e-12))
    pull = residual @ x / len(y) / deviation / 0.01
    assert (
        np.abs(np.where(fit.coef_ == 0, pull - pull.clip(-1, 1), pull - np.sign(fit.coef_))).max()
        < 1.1e-6
    )


def test_entries_that_are_listed_twice_add_up_and_the_matrix_is_left_alone():
    x, y, _ = words(100, 20, density=0.2)
    parts = x.data.repeat(2) / 2, x.indices.repeat(2), 2 * x.indptr
    twice = scipy.sparse.csr_matrix(parts, x.shape)
    estimator = PenalizedRegressorCV(alphas=[0.1])
    assert_allclose(estimator.fit(twice, y).coef_, estimator.fit(x.tocoo(), y).coef_, atol=1e-12)
    assert (twice.nnz, twice.sum()) == (2 * x.nnz, pytest.approx(x.sum()))


@pytest.mark.parametrize("kind", [PenalizedRegressorCV, PenalizedClassifierCV])
@pytest.mark.parametrize(("value", "named"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_an_entry_that_is_not_finite_is_refused(kind, value, named):
    x, y, _ = words(100, 1100)
    x.data[7] = value
    with pytest.raises(ValueError, match=named):
        kind().fit(x, 1 * (y > 0))


@pytest.mark.parametrize("model", ["lasso", "ridge"])
def test_a_matrix_with_no_entries_predicts_the_mean(model):
    x = scipy.sparse.csr_array((1200, 1100))
    y = np.arange(1200) % 4 // 3
    assert_allclose(PenalizedRegressorCV(model).fit(x, y).predict(x), 0.25)
    assert_allclose(PenalizedClassifierCV(model).fit(x, y).predict_proba(x)[:, 1], 0.25)


def test_a_matrix_too_large_for_short_indices_is_refused():
    with pytest.raises(RegxError, match="2,147,483,647 rows, columns or entries"):
        compressed(scipy.sparse.csr_array((5, 2**31)))


def test_no_penalty_on_too_many_sparse_columns_is_refused():
    with pytest.raises(RegxError, match="up to 1,000 sparse features can go with no penalty"):
        PenalizedRegressorCV("ols").fit(*words(100, 1100)[:2])


def levels_fitters(scale=1.0):
    """Return x, y, and a compressed and a dense fitter, for nested and crossed categories."""
    rng = np.random.default_rng(0)
    shop = rng.integers(60, size=5000)
    item = rng.integers(1000, size=5000)
    price = rng.normal(size=5000)
    y = rng.normal(size=60)[shop] + rng.normal(size=1000)[item] + price + rng.normal(size=5000)
    x = np.column_stack([shop, item, item % 7, np.where(rng.random(5000) < 0.1, np.nan, price)])
    named = (Variable(str(n), tuple(map(str, range(n)))) for n in (60, 1000, 7))
    variables = [*named, Variable("price", filler=0.0)]
    rows = Rows.of(Block(x, scale * y), Pool())
    bases = Basis(variables, rows=5000), Basis(variables)
    assert [basis.compressed for basis in bases] == [True, False]
    return x, scale * y, [Fitter(Design.of(basis), Sample.of(rows, basis)) for basis in bases]


@pytest.mark.parametrize(
    ("model", "alphas"),
    [("ridge", [30, 1, 0.01]), ("lasso", [1e-3, 1e-4]), ("group_lasso", [0.01])],
)
def test_levels_as_codes_fit_as_their_dense_columns_do(model, alphas):
    x, _, fitters = levels_fitters()
    paths = [fitter.fit(PENALTIES[model](), alphas) for fitter in fitters]
    # Between nested levels the lasso has many solutions, but they all fit the same.
    sparse, dense = (
        path.preparation.transform(x) @ path.coefficients.T + path.intercepts for path in paths
    )
    assert_allclose(sparse, dense, atol=1e-5 if model == "group_lasso" else 1e-8)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_targets_units_change_nothing(only_iterative, scale):
    usual, scaled = (levels_fitters(s)[2][0].fit(LASSO, [3e-4 * s]) for s in (1.0, scale))
    assert_allclose(scaled.coefficients[:, -2:] / scale, usual.coefficients[:, -2:], atol=1e-8)


@pytest.mark.parametrize("rows", [5, 200])
def test_a_sparse_gram_matrix_is_the_same_with_filled_columns_among_the_rare_ones(rows):
    rng = np.random.default_rng(0)
    shares = np.where(np.arange(60) % 6, 0.02, 0.9)
    x = rng.normal(size=(rows, 60)) * (rng.random((rows, 60)) < shares)
    weights = rng.random(rows)
    gram = CompressedRows(compressed(x)).sparse_gram(weights)
    assert gram.toarray() == pytest.approx(x.T * weights @ x)
