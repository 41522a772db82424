"""The parts that all the solvers share."""

import numpy as np
from numpy.testing import assert_allclose

from regx.engine import plan
from regx.engine.plan import Route
from regx.engine.pool import Pool
from regx.engine.solvers.damping import damp
from regx.engine.solvers.follower import with_most_pressing
from regx.engine.solvers.weights import Weights


def test_short_steps_bridge_every_gap_and_keep_the_given_points():
    l1 = np.array([1.0, 0.9, 0.001, 0.0])
    steps, is_wanted = Weights(l1, 2 * l1).in_short_steps(top=50.0, longest_step=3.0)
    assert steps.l1[is_wanted].tolist() == l1.tolist()
    assert_allclose(steps.l2, 2 * steps.l1)
    edges = np.append(50.0, steps.l1[:-1])
    assert np.all((edges[1:] < edges[:-1]) & (edges[:-1] <= 3 * edges[1:]))


def test_the_batches_of_a_path_cover_it_within_their_length_and_ratio():
    l1 = np.append(np.geomspace(1, 0.01, 30), np.geomspace(0.009, 0.008, 20))
    batches = [l1[cut] for cut in Weights(l1, 0 * l1).batches(longest=8, ratio=2.0)]
    assert np.concatenate(batches).tolist() == l1.tolist()
    assert all(len(batch) <= 8 and batch[0] <= 2 * batch[-1] for batch in batches)


def test_candidates_that_tie_join_together():
    chosen = np.array([True, False, False, False, False, False])
    priority = np.array([9.0, 3.0, 2.0, 2.0, 1.0, 0.0])
    assert np.flatnonzero(with_most_pressing(chosen, priority, room=2)).tolist() == [0, 1, 2, 3]
    assert not with_most_pressing(chosen, priority, room=9)[-1]


def test_each_step_is_halved_until_it_is_within_its_limit():
    def evaluate(shares):
        return shares * [1, 5, np.nan], shares.copy()

    shares, evaluated_at = damp(evaluate, limits=np.ones(3))
    assert shares.tolist() == evaluated_at.tolist() == [1, 1 / 8, 0]


def test_routes_are_recorded_from_other_threads():
    with plan.recording() as routes:
        list(Pool(jobs=2).map(plan.starts_in_single_precision, [10**6, 1]))
    assert routes == {Route.SINGLE_PRECISION}
