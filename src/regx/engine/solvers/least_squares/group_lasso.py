"""The group lasso on a quadratic: block descent on the candidates' Gram matrix or rows."""

from regx.engine.arrays import Index, Matrix
from regx.engine.losses.quadratic import Quadratic
from regx.engine.solvers.block_model import BlockModel
from regx.engine.solvers.certificate import block_divisors
from regx.engine.solvers.follower import ExactlyScreened
from regx.engine.solvers.weights import Weights

# The solver's running gradient drifts, so it may start again from an exact one, so many times.
MOST_ROUNDS = 3


class GroupLeastSquares(ExactlyScreened[Quadratic]):
    longest_step = 6.0
    reuses_its_model = True

    def _prepare(self, features: Index) -> None:
        self._part = self.problem.take(features)
        blocks = self._part.regulariser.entry_blocks
        loss = self._part.loss
        if loss.wide:
            self._model = BlockModel(blocks, loss.rows[0].T[blocks.entries], on_rows=True)
        else:
            self._model = BlockModel(blocks, loss.correlations(blocks.entries, blocks.entries))

    def _minimise(
        self, features: Index, points: Matrix, gradients: Matrix, batch: Weights, tolerance: float
    ) -> tuple[Matrix, Matrix]:
        for done in range(MOST_ROUNDS):
            if self._part.violations(points, gradients, batch).max() <= tolerance:
                break
            self._descend(points, batch, tolerance, from_point_before=done == 0)
            gradients = self._part.loss.negative_gradients(points)
        return points, gradients

    def _descend(
        self, points: Matrix, batch: Weights, tolerance: float, *, from_point_before: bool
    ) -> None:
        """Move each point to its minimum, in place."""
        loss = self._part.loss
        entries = self._part.regulariser.entry_blocks.entries
        limits = tolerance / 2 * block_divisors(self._part.regulariser, loss.scale, points, batch)
        for k in range(len(points)):
            if k and from_point_before:
                # The path goes on much as it went from the point before that.
                points[k] = 2 * points[k - 1] - points[max(k - 2, 0)]
            one = slice(k, k + 1)
            gradient = loss.slope_gradients(points[one, :-1])
            points[one, entries] = self._model.minima(
                points[one, entries], gradient[:, entries], batch.l1[one], limits[one]
            )
