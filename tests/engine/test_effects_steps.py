"""The steps of the fit behind the effects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regx.engine.inference.newton_fit import LONGEST_STEP, lowest_end, trusted_steps

ORIGIN = np.zeros(2)
LONG_STEP = LONGEST_STEP * np.array([100.0, 0.5])


def squared_distance_from(minimum):
    def evaluate(point):
        objective = np.sum((point - minimum) ** 2)
        return objective, objective

    return evaluate


def test_a_short_step_is_taken_whole():
    step = LONGEST_STEP * np.array([1.0, -0.5])
    assert_array_equal(trusted_steps(ORIGIN, step, step), [step])


def test_a_step_may_be_as_long_as_the_largest_coefficient():
    assert_array_equal(trusted_steps(-LONG_STEP, LONG_STEP, LONG_STEP), [LONG_STEP])


def test_a_long_step_is_tried_both_scaled_and_clipped():
    steps = trusted_steps(ORIGIN, LONG_STEP, negative_gradient=np.ones(2))
    assert_allclose(steps, LONGEST_STEP * np.array([[1, 0.005], [1, 0.5]]))


def test_a_step_that_clipping_turns_uphill_is_only_scaled():
    steps = trusted_steps(ORIGIN, LONG_STEP, negative_gradient=np.array([1.0, -10.0]))
    assert_allclose(steps, [LONG_STEP / 100])


@pytest.mark.parametrize("best", [0, 1])
def test_the_step_that_ends_lowest_is_taken(best):
    steps = trusted_steps(ORIGIN, LONG_STEP, negative_gradient=np.ones(2))
    evaluate = squared_distance_from(steps[best])
    end, objective = lowest_end(ORIGIN, steps, evaluate, limit=evaluate(ORIGIN)[0])
    assert_array_equal(end, steps[best])
    assert objective == 0


def test_a_step_that_overshoots_is_halved_until_the_objective_does_not_rise():
    evaluate = squared_distance_from(np.array([1.0, 0.0]))
    end, objective = lowest_end(ORIGIN, [np.array([12.0, 0.0])], evaluate, limit=1.0)
    assert_array_equal(end, [1.5, 0])
    assert objective == 0.25


def test_a_step_that_only_goes_uphill_is_not_taken():
    start = np.array([0.0, 1.0])
    end, _ = lowest_end(start, [np.array([1e30, 0.0])], squared_distance_from(ORIGIN), limit=1.0)
    assert_array_equal(end, start)
