"""Small problems of every family and layout, and their optimality conditions in plain numpy.

`violation` is written from docs/methods.md, and shares no code with the engine.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import scipy.sparse
from scipy.special import expit, softmax

from regx.engine import plan
from regx.engine.families.binomial import Binomial
from regx.engine.families.cox import Cox
from regx.engine.families.gaussian import Gaussian
from regx.engine.families.multinomial import Multinomial
from regx.engine.families.tweedie import Gamma, Poisson, Tweedie
from regx.engine.fitter import Design, Fitter
from regx.engine.penalties import PENALTIES
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Sample
from regx.engine.terms.basis import Basis
from regx.engine.terms.term import Variable

MODELS = ("ridge", "lasso", "elastic_net", "group_lasso")
VARIANCE_POWERS = {"poisson": 1.0, "tweedie": 1.4, "gamma": 2.0}
CLASS_COUNT = 3
L1_RATIO = 0.4
FAMILIES = {
    "gaussian": Gaussian(),
    "binomial": Binomial(),
    "poisson": Poisson(),
    "gamma": Gamma(),
    "tweedie": Tweedie(VARIANCE_POWERS["tweedie"]),
    "multinomial": Multinomial(CLASS_COUNT),
    "cox": Cox(),
}


class Setup(NamedTuple):
    """How the rows are given to the engine, and the thresholds of `plan` that are changed."""

    thresholds: dict[str, int]
    sparse: bool = False
    block_rows: int | None = None


DENSE = Setup({})
SINGLE_PRECISION = Setup({"SINGLE_PRECISION_ROWS": 0})
VERY_WIDE = Setup({"DIRECT_WIDTH": 0, "DUAL_WIDTH": 0, "WIDEST_SHARED": 0})
STREAMED = Setup(
    {"HELD_CELLS": 0, "SUBSAMPLE_ROWS": 80, "SUBSAMPLE_ROWS_PER_COEFFICIENT": 0}, block_rows=35
)
SPARSE = Setup({}, sparse=True)
SPARSE_STREAMED = Setup({"HELD_COMPRESSED_CELLS": 0}, sparse=True, block_rows=35)
# As a table that is too large for a Gram matrix, and for exact solves on its candidates.
SPARSE_HUGE = Setup({"GRAM_WIDTH": 4, "SMALL_CELLS": 0, "MOST_EXACT": 0}, sparse=True)


@dataclass(frozen=True)
class Case:
    """A table, with what the user asks of each of its columns."""

    family: str
    # Rows by columns. A category's cell is the number of its level.
    x: np.ndarray
    # Each column's number of levels; 0 for a number.
    levels: np.ndarray
    y: np.ndarray
    duration: np.ndarray | None
    weights: np.ndarray
    offset: np.ndarray
    factor: np.ndarray
    low: np.ndarray
    high: np.ndarray
    # Each column's group in the group lasso.
    group: np.ndarray

    def with_rows(self, rows):
        names = ("x", "y", "duration", "weights", "offset")
        by_row = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return replace(self, **{name: values[rows] for name, values in by_row.items()})

    def with_columns(self, columns):
        names = ("levels", "factor", "low", "high", "group")
        by_column = {name: getattr(self, name)[columns] for name in names}
        return replace(self, x=self.x[:, columns], **by_column)

    def features(self):
        """Return the rows with a 0 or 1 feature for each level, and each feature's column."""
        parts = [
            cells[:, None] == np.unique(cells) if count else cells[:, None]
            for cells, count in zip(self.x.T, self.levels, strict=True)
        ]
        widths = [part.shape[1] for part in parts]
        return np.hstack(parts, dtype=float), np.repeat(np.arange(len(parts)), widths)


def make_case(family, rows, numbers, *, density=1.0, levels=(), seed=0):
    """Return a table of correlated numbers in mixed units, and then categories, with a target."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, numbers)) + 0.7 * rng.normal(size=(rows, 1)) + 0.5
    # The first three columns are full, as the numbers beside a bag of words would be.
    x[:, 3:] *= rng.random((rows, numbers - 3)) < density
    x[rng.integers(rows, size=numbers), np.arange(numbers)] = 1.0
    signal = x[:, :8] @ rng.normal(size=min(numbers, 8))
    x *= 10.0 ** rng.uniform(-2, 2, numbers)
    for count in levels:
        codes = rng.integers(count, size=rows)
        signal += rng.normal(size=count)[codes]
        x = np.column_stack([x, codes])
    y, duration = draw_target(family, (signal - signal.mean()) / signal.std(), rng)
    width = x.shape[1]
    return Case(
        family,
        x,
        np.array([0] * numbers + list(levels)),
        y.astype(float),
        duration,
        weights=np.ones(rows),
        offset=np.zeros(rows),
        factor=np.ones(width),
        low=np.full(width, -np.inf),
        high=np.full(width, np.inf),
        group=np.append(np.arange(numbers) // 3, numbers + np.arange(len(levels))),
    )


def draw_target(family, eta, rng):
    """Return y, and for Cox the durations, which are whole numbers so that many are tied."""
    if family == "cox":
        event_time = np.ceil(6 * rng.exponential(np.exp(-eta)))
        followed = rng.integers(2, 15, len(eta))
        return event_time <= followed, np.minimum(event_time, followed)
    counts = rng.poisson(np.exp(eta))
    draws = {
        "gaussian": eta + 0.5 * rng.normal(size=len(eta)),
        "binomial": rng.random(len(eta)) < expit(2 * eta),
        "poisson": counts,
        "gamma": rng.gamma(3, np.exp(eta) / 3),
        "tweedie": rng.gamma(2 * counts, 0.5),
        "multinomial": rng.gumbel([2 * eta, 0 * eta, -eta]).argmax(axis=0),
    }
    return draws[family], None


def with_options(case, model, seed=0):
    """Return the case with weights, penalty factors, and an offset and bounds where allowed."""
    rng = np.random.default_rng(seed)
    rows, width = case.x.shape
    factor_of_group = rng.uniform(0.5, 2, case.group.max() + 1)
    factor_of_group[0] = 0
    case = replace(case, weights=rng.uniform(0.3, 3, rows), factor=factor_of_group[case.group])
    if case.family == "multinomial":
        return case
    case = replace(case, offset=rng.normal(0, 0.2, rows))
    if model == "group_lasso":
        return case
    unit = 1 / case.x.std(axis=0)
    low = rng.choice([-np.inf, 0, -0.05], width) * unit
    high = rng.choice([np.inf, 0.05], width) * unit
    # One column's bounds keep it away from zero.
    low[3] = 0.01 * unit[3]
    is_number = case.levels == 0
    return replace(
        case, low=np.where(is_number, low, -np.inf), high=np.where(is_number, high, np.inf)
    )


def fit(case, model, alphas, setup=DENSE):
    """Return regx's coefficients (alphas by features by predictors) and its intercepts."""
    variables = [
        Variable(f"x{j}", tuple(map(str, range(count))) or None)
        for j, count in enumerate(case.levels)
    ]
    basis = Basis(variables, compressed=setup.sparse)
    design = replace(Design.of(basis), family=FAMILIES[case.family])
    for j in range(len(variables)):
        design.constraints.set_factor(j, case.factor[j])
        design.constraints.set_bounds(j, case.low[j], case.high[j])
    for group in np.unique(case.group):
        design.constraints.join(np.flatnonzero(case.group == group))

    x = scipy.sparse.csr_array(case.x) if setup.sparse and not case.levels.any() else case.x
    offset = case.offset if case.offset.any() else None
    block = Block(x, case.y, case.weights, offset, duration=case.duration)
    rows = in_blocks(block, setup.block_rows)
    mix = {"l1_ratio": L1_RATIO, "l2_ratio": 1 - L1_RATIO} if model == "elastic_net" else {}
    with patch.dict(vars(plan), setup.thresholds):
        path = Fitter(design, Sample.of(rows, basis)).fit(PENALTIES[model](**mix), alphas)
    coefficients = np.stack([output.coefficients for output in path.outputs], axis=-1)
    return coefficients, np.stack([output.intercepts for output in path.outputs], axis=-1)


def in_blocks(block, block_rows):
    count = len(block.y)
    step = block_rows or count
    parts = [block.take(slice(start, start + step)) for start in range(0, count, step)]
    loaders = [lambda part=part: part for part in parts]
    return Rows(lambda: loaders, tuple(len(part.y) for part in parts), Pool())


def falling_alphas(case, model, count):
    """Return alphas from a nearly empty model down to one with many features."""
    if model == "ridge":
        return case.weights.sum() * np.geomspace(10, 0.1, count)
    # Numbers are standardised and levels are not, so levels enter at far smaller alphas.
    smallest = 0.2 / case.levels.max() if case.levels.any() else 0.02
    return np.geomspace(0.3, smallest, count)


def violation(case, model, alpha, coefficients, intercepts):
    """Return how fast the objective can fall from this fit, as a share of the penalty.

    Everything is in terms of u, the coefficients of features with a deviation of 1. The penalty is
    l1 sum_g t_g |s u_g| + l2 sum_j f_j |s_j u_j|^2 / 2, where f is the user's factor, and s is 1
    for a number and 1 / deviation for a level. In the group lasso t_g is f times the root of the
    group's total variance; otherwise each feature is a group, and t is f.
    """
    x, column = case.features()
    low, high = case.low[column, None], case.high[column, None]
    assert np.all((low <= coefficients) & (coefficients <= high))
    share = case.weights / case.weights.sum()
    centred = x - share @ x
    deviation = np.sqrt(share @ centred**2)
    scale = np.where(case.levels[column] > 0, 1 / deviation, 1.0)[:, None]
    factor = case.factor[column, None]
    l1, l2 = _penalty_weights(model, alpha, case.weights.sum())

    score = row_scores(case, x @ coefficients + intercepts + case.offset[:, None])
    u = coefficients * deviation[:, None]
    ridge_gradient = l2 * factor * scale**2 * u
    pull = centred.T @ score / deviation[:, None] - ridge_gradient

    groups = case.group[column] if model == "group_lasso" else np.arange(len(column))

    def group_length(values):
        return np.sqrt(np.bincount(groups, np.square(values).sum(axis=1)))[groups, None]

    group_size = group_length(1 / scale) if model == "group_lasso" else 1
    threshold = l1 * factor * group_size
    length = group_length(scale * u)
    is_in = length > 0
    # What is left of the pull on s u once the L1 term of a group that is in has answered it.
    pull = pull / scale - threshold * scale * u / np.where(is_in, length, 1)
    blocked = np.where(pull > 0, coefficients == high, coefficients == low)
    excess = group_length(np.where(blocked, 0, pull)) - np.where(is_in, 0, threshold)

    # A feature with no L1 term, and the intercept, are judged against the penalty as a whole.
    penalty = threshold * scale
    overall = max(l1, penalty[penalty > 0].min()) if l1 else np.abs(ridge_gradient).max()
    of_features = excess * scale / np.where(penalty > 0, penalty, overall * group_size)
    return max(of_features.max(), np.linalg.norm(score.sum(axis=0)) / overall)


def worst_violation(family, x, y, path, **fields):
    """Return the largest `violation` along a path on plain numbers, given any fields of `Case`."""
    rows, width = x.shape
    case = replace(make_case(family, rows, width), x=x, y=y, **fields)
    points = zip(path.alphas, path.coefficients[..., None], path.intercepts[:, None], strict=True)
    return max(violation(case, path.penalty.name, *point) for point in points)


def _penalty_weights(model, alpha, total_weight):
    if model == "ridge":
        return 0.0, alpha / total_weight
    l1_ratio = L1_RATIO if model == "elastic_net" else 1.0
    return alpha * l1_ratio, alpha * (1 - l1_ratio)


def row_scores(case, eta):
    """Return the derivative of the mean log likelihood by each row's linear predictors."""
    y = case.y[:, None]
    if case.family == "gaussian":
        residual = y - eta
    elif case.family == "binomial":
        residual = y - expit(eta)
    elif case.family == "multinomial":
        residual = (y == np.arange(CLASS_COUNT)) - softmax(eta, axis=1)
    elif case.family == "cox":
        residual = y - _expected_events(case, np.exp(eta[:, 0]))[:, None]
    else:
        residual = (y - np.exp(eta)) * np.exp(eta) ** (1 - VARIANCE_POWERS[case.family])
    return case.weights[:, None] * residual / case.weights.sum()


def _expected_events(case, risk):
    """Return each row's expected events. By Efron's rule, tied events leave the set by parts."""
    expected = np.zeros(len(risk))
    for time in np.unique(case.duration):
        tied = (case.duration == time) & (case.y == 1)
        for gone in range(tied.sum()):
            at_risk = risk * ((case.duration >= time) - tied * gone / tied.sum())
            expected += case.weights[tied].mean() * at_risk / (case.weights @ at_risk)
    return expected
