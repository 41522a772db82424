"""The stability bounds, against R's stabs 0.7.1 with 50 complementary pairs."""

import math

import pytest

from regx.engine.selection.error_bound import ErrorBound


@pytest.mark.parametrize(
    ("assumption", "q", "bound"), [("exchangeable", 7, 0.98), ("unimodal", 9, 0.8265306)]
)
def test_q_is_the_most_that_the_bound_allows(assumption, q, bound):
    bounds = ErrorBound(100, 50, assumption)
    assert bounds.largest_q(0.75, 1) == q
    assert bounds.at(q, 0.75) == pytest.approx(bound, abs=5e-8)


def test_the_cutoff_is_solved_for_or_said_not_to_exist():
    assert ErrorBound(1000, 50, "exchangeable").lowest_cutoff(50, 1) is None
    assert ErrorBound(1000, 50).lowest_cutoff(50, 1) == 0.91
    assert ErrorBound(1000, 50).at(50, 0.91) == pytest.approx(0.9803922, abs=5e-8)


@pytest.mark.parametrize(
    ("p", "q", "cutoff", "exchangeable", "unimodal"),
    [(1000, 30, 0.6, 4.5, 2.3684211), (200, 20, 0.9, 2.5, 0.8627451)],
)
def test_the_bounds_at_a_given_setting(p, q, cutoff, exchangeable, unimodal):
    assert ErrorBound(p, 50, "exchangeable").at(q, cutoff) == pytest.approx(exchangeable)
    assert ErrorBound(p, 50).at(q, cutoff) == pytest.approx(unimodal, abs=5e-8)


@pytest.mark.parametrize(("p", "q", "cutoff"), [(10, 6, 0.9), (100, 40, 0.6)])
def test_no_bound_is_given_where_the_theorem_does_not_reach(p, q, cutoff):
    assert ErrorBound(p, 50).at(q, cutoff) == math.inf
