"""The time that each forecast starts from, which is the last of its fit's training rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from regx.data.timeline import Timeline
from regx.engine.arrays import Index, Mask, Vector
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.splits import Labels

# A forecast counts by this power of the share of the times that its fit had.
RECENCY = 3
# The confidence of the lower bound on a gain.
CONFIDENCE = 0.9


@dataclass(frozen=True)
class Origins:
    timeline: Timeline
    # By the label of a predicted row, a place in the timeline's times. Held-out rows have the last.
    ticks: Index

    @staticmethod
    def of(timeline: Timeline, labels: Labels) -> "Origins":
        """Return the origins of the folds, and then that of the fit to all the training rows."""
        is_training = labels.subsets >= 0
        ends = np.zeros(labels.count, np.int64)
        np.maximum.at(ends, labels.subsets[is_training], timeline.ticks[is_training])
        ticks = np.full(labels.count + 1, ends.max())
        for subset, runs in (labels.trained_on or {}).items():
            ticks[subset] = max(ends[run.start : run.stop].max() for run in runs)
        return Origins(timeline, ticks)

    def distances(self, rows: Predicted, times: Vector) -> Vector:
        """Return how far each row lies after its origin, given a number for each of the times."""
        ahead = times[self.timeline.ticks[rows.rows]] - times[self.ticks[rows.labels]]
        return np.asarray(np.maximum(ahead, 0.0))

    def has_history(self, rows: Predicted) -> Mask:
        """Mark the rows whose unit had begun by their origin."""
        timeline = self.timeline
        starts = np.full(int(timeline.units.max()) + 1, len(timeline.times))
        np.minimum.at(starts, timeline.units, timeline.ticks)
        return np.asarray(starts[timeline.units[rows.rows]] <= self.ticks[rows.labels])

    def relevance(self, labels: Index) -> Vector:
        """Return how much these fits say of the final one. An early fit had little history."""
        return np.asarray(((self.ticks[labels] + 1) / len(self.timeline.times)) ** RECENCY)

    def typical_error(self, labels: Index, errors: Vector) -> float:
        """Return the geometric mean of these fits' errors, in which the relevant count most."""
        return float(np.exp(np.average(np.log(errors + 1e-300), weights=self.relevance(labels))))

    def steady_gain(self, labels: Index, errors: Vector, rival: Vector) -> float:
        """Return a lower bound on the mean of (rival - errors) / (rival + errors) over these fits.

        One forecast's errors go together, and a lucky trend wins on most of its rows. So each
        origin is one observation.
        """
        if len(labels) < 2:
            return -1.0
        gains = (rival - errors) / np.maximum(rival + errors, 1e-300)
        shares = self.relevance(labels) / self.relevance(labels).sum()
        mean = shares @ gains
        count = 1 / (shares @ shares)
        standard_error = np.sqrt(shares @ (gains - mean) ** 2 / (count - 1))
        return float(mean - stdtrit(len(labels) - 1, CONFIDENCE) * standard_error)
