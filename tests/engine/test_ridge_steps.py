"""The steps of Newton's method under a ridge, where some entries have none."""

from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from regx.engine.evidence.ridge_fit import RidgeFit, trusted_steps

ORIGIN = np.zeros((1, 2))
LONG_STEP = np.array([[100.0, 0.5]])


class SquaredDistance:
    """The squared distance from a point, with a Hessian that is too small by some factors."""

    def __init__(self, minimum, factors):
        self.minimum = np.array([minimum])
        self.factors = np.array(factors)

    def sums(self, point):
        gradient = self.minimum - point
        return SimpleNamespace(deviance=np.sum(gradient**2), negative_gradient=gradient)

    def hessian(self, point, sums, *, exact):
        inverse = SimpleNamespace(solve=lambda gradient: self.factors * gradient)
        return SimpleNamespace(inverse=lambda ridge: inverse)


def after_one_step(minimum, factors, longest_step=np.inf):
    loss = SquaredDistance(minimum, factors)
    fit = RidgeFit(loss, ORIGIN, np.zeros(2), loss.sums(ORIGIN), longest_step=longest_step)
    fit.advance()
    return fit.point[0]


def test_a_short_step_is_taken_whole():
    assert_array_equal(after_one_step([1.0, -0.5], [1, 1], longest_step=1.0), [1.0, -0.5])


def test_a_step_may_be_as_long_as_the_largest_coefficient():
    assert_array_equal(trusted_steps(-LONG_STEP, LONG_STEP, LONG_STEP, 1.0), [LONG_STEP])


def test_a_step_that_clipping_turns_uphill_is_only_scaled():
    steps = trusted_steps(ORIGIN, LONG_STEP, np.array([[1.0, -10.0]]), 1.0)
    assert_allclose(steps, [LONG_STEP / 100])


def test_a_long_step_is_scaled_or_clipped_whichever_ends_lower():
    assert_allclose(after_one_step([1.0, 0.5], [100, 1], longest_step=1.0), [1, 0.5])
    assert_allclose(after_one_step([1.0, 0.005], [100, 100], longest_step=1.0), [1, 0.005])


def test_a_step_that_overshoots_is_halved_until_the_objective_does_not_rise():
    assert_array_equal(after_one_step([1.0, 0.0], [12, 1]), [1.5, 0])


def test_a_step_that_only_goes_uphill_is_not_taken():
    assert_array_equal(after_one_step([1.0, 0.0], [-1e30, 1]), [0, 0])
