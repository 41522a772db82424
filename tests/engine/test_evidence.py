"""The learner of additive models, on arrays: what it finds, and that its fits are optimal."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regx.engine import plan
from regx.engine.evidence.triangles import SMALL_TRIANGLE, inverse_of_factor
from regx.engine.fitter import Design, Fitter
from regx.engine.parts.rules import TermRules
from regx.engine.penalties.additive import Additive
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample, on_another_basis
from regx.engine.rows.splits import Splitter
from regx.engine.selection.additive import AdditiveFolds, Learner
from regx.engine.selection.folds import LabelledFolds
from regx.engine.terms.basis import Basis
from regx.engine.terms.term import Variable

from raw_rows import FAMILIES, draw_target, in_blocks, make_case, row_scores
from support import ROOT

MANY_LEVELS = plan.MOST_DENSE_CATEGORY + 1
# The certificate allows 1e-6 on a scale that has the rows' curvatures, which `violation` lacks.
OPTIMAL = 5e-6


def bent_case(family, rows=500, levels=4):
    """Return a table with a bend, a pair, gaps and a category, and with weights and offsets."""
    rng = np.random.default_rng(0)
    case = make_case(family, rows, 3, levels=[levels])
    a, b, c = rng.uniform(-2, 2, (3, rows))
    codes = case.x[:, 3].astype(int)
    signal = np.sin(2 * a) + b * c + rng.normal(size=levels)[codes]
    a[rng.random(rows) < 0.05] = np.nan
    offset = rng.normal(0, 0.2, rows) * (family != "multinomial")
    y, duration = draw_target(family, signal / signal.std() + offset, rng)
    x = np.column_stack([a, b, c, codes])
    weights = rng.uniform(0.3, 3, rows)
    return replace(case, x=x, y=y.astype(float), duration=duration, weights=weights, offset=offset)


def numbers_case(x, y):
    case = make_case("gaussian", len(y), max(x.shape[1], 3))
    return replace(case, x=x, y=y, levels=np.zeros(x.shape[1], dtype=int))


def block_of(case):
    offset = case.offset if case.offset.any() else None
    return Block(case.x, case.y, case.weights, offset, None, case.duration)


def learner_of(case, groups=None):
    variables = [
        Variable(f"x{j}", tuple(map(str, range(count))) if count else None)
        for j, count in enumerate(case.levels)
    ]
    rows = np.arange(len(case.y))
    return Learner(FAMILIES[case.family], variables, TermRules(), block_of(case), rows, groups)


def sample_of(case, learner, block_rows=None):
    return Sample.of(in_blocks(block_of(case), block_rows), Basis(learner.variables))


def learn(case, groups=None):
    learner = learner_of(case, groups)
    return learner.fit(sample_of(case, learner)).terms


def place_shares(axis, x):
    """Return each row's share of each place on an axis."""
    values = axis.measure.of(x)
    if axis.knots is None:
        return np.eye(axis.size)[values.astype(int)]
    count = len(axis.knots)
    is_gap = np.isnan(values)
    shares = np.zeros((len(x), axis.size))
    shares[:, :count] = np.transpose([np.interp(values, axis.knots, hat) for hat in np.eye(count)])
    shares[is_gap] = np.eye(axis.size)[count]
    return shares


def features(terms, x):
    """Return a column of ones, and then each part's tables as they are read at each row."""
    columns = [np.ones((len(x), 1))]
    for part in terms.parts:
        cells = np.ones((len(x), 1))
        for axis in part.axes:
            cells = (cells[:, :, None] * place_shares(axis, x)[:, None]).reshape(len(x), -1)
        columns.append(cells @ part.dense_tables.T)
    return np.hstack(columns)


def predictors(terms, x):
    return features(terms, x) @ terms.point.T


def violation(case, terms):
    """Return the objective's steepest slope, as a share of the most that a null fit's can be.

    The weights count as (sum w)^2 / sum w^2 rows in all.
    """
    x = features(terms, case.x)
    effective_rows = case.weights.sum() ** 2 / np.sum(case.weights**2)
    scores = effective_rows * row_scores(case, x @ terms.point.T + case.offset[:, None])
    ridges = np.repeat([0, *terms.ridges], [1, *(part.width for part in terms.parts)])
    slopes = x.T @ scores - ridges[:, None] * terms.point.T
    null_scores = effective_rows * row_scores(case, terms.point[:, 0] + case.offset[:, None])
    largest = np.sqrt(np.sum(x**2, axis=0) + ridges) * np.linalg.norm(null_scores)
    return np.max(np.abs(slopes) / largest[:, None])


def columns_of_terms(terms):
    return {tuple(sorted(part.columns)) for part in terms.parts}


@pytest.mark.parametrize("levels", [4, MANY_LEVELS])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_learned_fit_is_optimal_and_is_the_lasso_on_its_tables_at_alpha_1(family, levels):
    case = bent_case(family, levels=levels)
    learner = learner_of(case)
    sample = sample_of(case, learner)
    terms, design, kkt = learner.fit(sample)
    assert (1, 2) in columns_of_terms(terms)
    assert any(part.is_sparse for part in terms.parts) == (levels == MANY_LEVELS)
    assert kkt < 1e-6
    assert violation(case, terms) < OPTIMAL

    (on_tables,) = on_another_basis([sample], design.basis)
    path = Fitter(replace(design, known=None), on_tables).fit(Additive(), np.ones(1))
    tables = np.column_stack(
        [values for term in design.basis.terms for _, values in term.entries(case.x)]
    )
    multipliers = np.column_stack([output.coefficients[0] for output in path.outputs])
    # With several classes, a table's multipliers are a direction among the classes.
    lengths = np.linalg.norm(multipliers[tables.any(axis=0)], axis=1)
    assert_allclose(lengths, 1, atol=1e-3)
    assert np.ptp(tables @ multipliers - predictors(terms, case.x), axis=0).max() < 1e-4


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "cox"])
def test_terms_sought_on_some_rows_are_fitted_optimally_to_all_the_streamed_ones(family):
    case = bent_case(family, rows=600, levels=MANY_LEVELS)
    # The held rows span the others, and equal weights count alike in both.
    case = replace(case, weights=np.ones(600), x=case.x.round(1))
    learner = learner_of(case.with_rows(slice(400)))
    assert violation(case, learner.fit(sample_of(case, learner, block_rows=250)).terms) < OPTIMAL


def test_no_fold_sees_its_validation_rows():
    def folds_of(case):
        learner = learner_of(case)
        design = Design.of(Basis(learner.variables))
        rows = in_blocks(block_of(case), None)
        folds = LabelledFolds.split(
            design, rows, Splitter(300), np.arange(300), Pool(), strict=True
        )
        return AdditiveFolds.of(folds, learner)

    case = bent_case("gaussian", rows=300)
    before = folds_of(case)
    validates = before.folds[0].valid.holds(np.arange(300))
    x = case.x.copy()
    x[validates] = x[validates][::-1] * [5, 5, 5, 1]
    y = np.where(validates, 50 - case.y, case.y)
    weights = np.where(validates, 9.0, case.weights)
    after = folds_of(replace(case, x=x, y=y, weights=weights))

    def fitted(folds, number):
        return predictors(folds.of_folds[number].terms, case.x)

    assert_array_equal(fitted(after, 0), fitted(before, 0))
    assert not np.allclose(fitted(after, 1), fitted(before, 1), atol=1)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(
    "change",
    [
        lambda case: replace(case, x=case.x * [1e-9, 1e12, 2.54, 1]),
        lambda case: replace(case, x=case.x + np.array([1e9, -1e9, 0, 0])),
        lambda case: case.with_columns([3, 2, 0, 1]),
        lambda case: replace(case, weights=1e-9 * case.weights),
        lambda case: replace(case, weights=1e12 * case.weights),
    ],
    ids=["units", "origins", "order", "small weights", "large weights"],
)
def test_units_origins_and_the_order_of_columns_change_no_prediction(family, change):
    case = bent_case(family, rows=300)
    changed = change(case)
    expected = predictors(learn(case), case.x)
    assert_allclose(predictors(learn(changed), changed.x), expected, atol=1e-4)


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_the_targets_unit_and_origin_change_no_prediction(unit, origin):
    case = replace(bent_case("gaussian", rows=300), offset=np.zeros(300))
    changed = learn(replace(case, y=unit * case.y + origin))
    expected = predictors(learn(case), case.x)
    assert_allclose((predictors(changed, case.x) - origin) / unit, expected, atol=1e-4)


@pytest.mark.parametrize("order", [3, 4])
def test_a_term_of_several_columns_is_found(order):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, (1500, 6))
    truth = 3 * x[:, :order].prod(axis=1)
    terms = learn(numbers_case(x, truth + rng.normal(0, 0.3, 1500)))
    assert tuple(range(order)) in columns_of_terms(terms)
    assert np.std(predictors(terms, x)[:, 0] - truth) < 0.2


def test_a_product_of_three_columns_is_found_though_no_two_of_them_act():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1000, 5))
    y = 5 * x[:, :3].prod(axis=1) + rng.normal(0, 0.3, 1000)
    assert (0, 1, 2) in columns_of_terms(learn(numbers_case(x, y)))


def test_a_ratio_is_found():
    rng = np.random.default_rng(0)
    income = rng.lognormal(10, 1, 800)
    debt = income * rng.uniform(0.2, 1, 800)
    x = np.column_stack([debt, income, rng.normal(size=800)])
    truth = np.sin(6 * debt / income)
    terms = learn(numbers_case(x, truth + rng.normal(0, 0.3, 800)))
    assert any(part.measures[0].other is not None for part in terms.parts)
    assert np.std(predictors(terms, x)[:, 0] - truth) < 0.1


def test_what_only_tells_the_groups_apart_is_not_fitted():
    rng = np.random.default_rng(0)
    groups = np.arange(800) % 40
    x = np.column_stack([rng.normal(size=800), rng.normal(size=(40, 3))[groups]])
    y = x[:, 0] ** 2 + rng.normal(0, 3, 40)[groups] + rng.normal(0, 0.5, 800)

    def spurious(terms):
        return np.std(predictors(terms, x)[:, 0] - x[:, 0] ** 2)

    assert spurious(learn(numbers_case(x, y))) > 2
    assert spurious(learn(numbers_case(x, y), groups)) < 1


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_curves_are_close_to_those_of_mgcv(family):
    stored = pd.read_csv(ROOT / f"tests/glmnet/mgcv_{family}.csv")
    x = stored.filter(like="x").to_numpy()
    case = replace(numbers_case(x, stored.y.to_numpy(float)), family=family)
    fitted = predictors(learn(case), x)[:, 0]

    def length(values):
        return np.sqrt(np.mean(values**2))

    assert length((fitted - stored.fit) / stored.se) < 0.75
    assert length(fitted - stored.truth) < 1.25 * length(stored.fit - stored.truth)


def test_a_multinomial_fit_that_skips_its_path_is_the_one_that_the_solver_finds():
    case = bent_case("multinomial")
    learner = learner_of(case)
    sample = sample_of(case, learner)
    design = learner.fit(sample).design
    (on_tables,) = on_another_basis([sample], design.basis)
    assert design.known is not None

    known = Fitter(design, on_tables).fit(Additive(), [1.0])
    solved = Fitter(replace(design, known=None), on_tables).fit(Additive(), [1.0])
    for of_known, of_solved in zip(known.by_class, solved.by_class, strict=True):
        assert_allclose(of_known.standardized, of_solved.standardized, atol=1e-4)
        assert_allclose(of_known.intercepts, of_solved.intercepts, atol=1e-4)


def test_a_cox_fit_settles_beside_levels_whose_rows_run_next_to_no_risk():
    case = bent_case("cox", levels=12)
    # The rows of half of the levels leave almost at once, without an event.
    leaves_early = case.x[:, 3] < 6
    duration = np.where(leaves_early, np.quantile(case.duration, 0.02), case.duration)
    case = replace(case, duration=duration, y=case.y * ~leaves_early)
    assert violation(case, learn(case)) < OPTIMAL


@pytest.mark.parametrize("size", [1, SMALL_TRIANGLE, SMALL_TRIANGLE + 1, 3 * SMALL_TRIANGLE + 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_factor_is_inverted_to_its_own_precision(size, dtype):
    x = np.random.default_rng(size).normal(size=(3 * size, size))
    factor = np.linalg.cholesky(x.T @ x).astype(dtype)
    error = inverse_of_factor(factor) @ factor - np.eye(size)
    assert np.abs(error).max() < 10 * np.finfo(dtype).eps
