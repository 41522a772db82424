"""How well predictions put pairs of rows in order."""

import numpy as np

from regx.engine.arrays import Array, Index, Vector
from regx.engine.jit import kernel
from regx.engine.rows.predicted import Predicted


def area_under_curve(rows: Predicted) -> float:
    """Return the chance that a positive row is ranked above a negative one. A tie counts half."""
    positives, negatives = by_prediction(rows)
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (negatives.cumsum() - negatives / 2) / (pairs or np.nan))


def by_prediction(rows: Predicted) -> tuple[Array, Array]:
    """Return the positive and the negative rows' weight at each distinct prediction, sorted."""
    rank = np.unique(rows.eta, return_inverse=True)[1]
    positives = np.bincount(rank, rows.weights * rows.y)
    negatives = np.bincount(rank, rows.weights * (1 - rows.y))
    return positives, negatives


def concordance(times: Vector, events: Vector, eta: Vector, weights: Vector) -> float:
    """Return Harrell's concordance: how often the row whose event came first has the more risk.

    A tie in risk counts half. A row that is censored at an event's time outlasted it.
    """
    order = np.lexsort((events, -times))
    ranks = np.unique(eta, return_inverse=True)[1]
    changes = np.diff([times[order], events[order]], prepend=np.inf, append=np.inf).any(axis=0)
    right, pairs = _ordered_pairs(
        ranks[order], events[order], weights[order], np.flatnonzero(changes)
    )
    return right / pairs if pairs else np.nan


@kernel(None)
def _ordered_pairs(
    ranks: Index, events: Vector, weights: Vector, starts: Index
) -> tuple[float, float]:
    """Return the weight of the pairs that are ranked rightly, and that of all comparable pairs.

    It goes from the longest time down, with the weights at each rank so far in a Fenwick tree.
    """
    tree = np.zeros(len(ranks) + 1)
    at_rank = np.zeros(len(ranks))
    right = 0.0
    pairs = 0.0
    seen = 0.0
    for k in range(len(starts) - 1):
        for i in range(starts[k], starts[k + 1]):
            below = at_rank[ranks[i]] / 2
            node = ranks[i]
            while node > 0:
                below += tree[node]
                node -= node & -node
            right += events[i] * weights[i] * below
            pairs += events[i] * weights[i] * seen
        for i in range(starts[k], starts[k + 1]):
            seen += weights[i]
            node = ranks[i] + 1
            at_rank[ranks[i]] += weights[i]
            while node < len(tree):
                tree[node] += weights[i]
                node += node & -node
    return right, pairs
