"""How well predictions put pairs of rows in order."""

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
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


def concordance(
    times: Vector, events: Vector, eta: Vector, weights: Vector
) -> tuple[float, Vector]:
    """Return Harrell's concordance, and each row's influence on it.

    That is how often the row whose event came first has the more risk. A tie in risk counts half.
    A row that is censored at an event's time outlasted it.
    """
    ranks = np.unique(eta, return_inverse=True)[1]

    def pairs_with_earlier(order: Index, ranks: Index, counted: Vector) -> Matrix:
        keys = [times[order], events[order]]
        starts = np.flatnonzero(np.diff(keys, prepend=np.inf, append=np.inf).any(axis=0))
        return _earlier_weights(ranks[order], counted[order], starts)[:, np.argsort(order)]

    longest_first = np.lexsort((events, -times))
    # For each row: the pairs that are ranked rightly, and all its pairs, in each of its two roles.
    as_first = events * pairs_with_earlier(longest_first, ranks, weights)
    as_second = pairs_with_earlier(longest_first[::-1], ranks.max() - ranks, weights * events)
    right, pairs = weights * (as_first + as_second)
    share = float(right.sum() / (pairs.sum() or np.nan))
    return share, 2 * (right - share * pairs) / (pairs.sum() or np.nan)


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
