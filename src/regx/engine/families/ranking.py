"""How well predictions put pairs of rows in order."""

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.losses.risk_sets import FollowUp
from regx.engine.rows.predicted import Predicted


def area_under_curve(rows: Predicted) -> tuple[float, Vector]:
    """Return the chance that a positive row is ranked above a negative, and each row's influence.

    A tie counts half. The influences are DeLong's.
    """
    positives, negatives = by_prediction(rows)
    pairs = positives.sum() * negatives.sum() or np.nan
    below = negatives.cumsum() - negatives / 2
    above = positives.sum() - positives.cumsum() + positives / 2
    area = float(positives @ below / pairs)
    rank = np.unique(rows.eta, return_inverse=True)[1]
    of_positives = below[rank] - area * negatives.sum()
    of_negatives = above[rank] - area * positives.sum()
    return area, rows.weights * np.where(rows.y > 0, of_positives, of_negatives) / pairs


def by_prediction(rows: Predicted) -> tuple[Array, Array]:
    """Return the positive and the negative rows' weight at each distinct prediction, sorted."""
    rank = np.unique(rows.eta, return_inverse=True)[1]
    positives = np.bincount(rank, rows.weights * rows.y)
    negatives = np.bincount(rank, rows.weights * (1 - rows.y))
    return positives, negatives


def concordance(rows: FollowUp, eta: Vector) -> tuple[float, Vector]:
    """Return Harrell's concordance, and each row's influence on it.

    That is how often a row with an event has more risk than one of its stratum that was at risk
    then, and outlasted it. A tie in risk counts half.
    """
    count = len(eta)
    strata = np.zeros(count) if rows.strata is None else rows.strata
    columns = np.array([rows.times, rows.events, rows.weights, eta, strata])
    if rows.entries is not None:
        # A copy of negative weight, censored at the entry, cancels the row's pairs up to then.
        columns = np.hstack([columns, [rows.entries, np.zeros(count), -rows.weights, eta, strata]])
    by_row = np.zeros((2, columns.shape[1]))
    order = np.argsort(columns[-1], kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(columns[-1, order])) + 1):
        by_row[:, members] = _pairs(*columns[:-1, members])
    right, pairs = by_row.reshape(2, -1, count).sum(axis=1)
    share = float(right.sum() / (pairs.sum() or np.nan))
    return share, 2 * (right - share * pairs) / (pairs.sum() or np.nan)


def _pairs(times: Vector, events: Vector, weights: Vector, eta: Vector) -> Matrix:
    """Return two rows: the weight of each row's pairs that are ranked rightly, and of them all."""
    ranks = np.unique(eta, return_inverse=True)[1]

    def with_earlier(order: Index, ranks: Index, counted: Vector) -> Matrix:
        keys = [times[order], events[order]]
        starts = np.flatnonzero(np.diff(keys, prepend=np.inf, append=np.inf).any(axis=0))
        return _earlier_weights(ranks[order], counted[order], starts)[:, np.argsort(order)]

    longest_first = np.lexsort((events, -times))
    as_first = events * with_earlier(longest_first, ranks, weights)
    as_second = with_earlier(longest_first[::-1], ranks.max() - ranks, weights * events)
    return np.asarray(weights * (as_first + as_second))


@kernel(None)
def _earlier_weights(ranks: Index, weights: Vector, starts: Index) -> Matrix:
    """Return two rows: the weight of earlier runs' rows that rank below each row, and of them all.

    Runs begin at `starts`. The weights at each rank so far are in a Fenwick tree.
    """
    tree = np.zeros(len(ranks) + 1)
    at_rank = np.zeros(len(ranks))
    earlier = np.zeros((2, len(ranks)))
    seen = 0.0
    for k in range(len(starts) - 1):
        for i in range(starts[k], starts[k + 1]):
            below = at_rank[ranks[i]] / 2
            node = ranks[i]
            while node > 0:
                below += tree[node]
                node -= node & -node
            earlier[0, i] = below
            earlier[1, i] = seen
        for i in range(starts[k], starts[k + 1]):
            seen += weights[i]
            node = ranks[i] + 1
            at_rank[ranks[i]] += weights[i]
            while node < len(tree):
                tree[node] += weights[i]
                node += node & -node
    return earlier
