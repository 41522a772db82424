"""Newton's method along a path where the penalty is on blocks: groups, classes, or both."""

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.rows.lockstep import side_by_side
from regx.engine.solvers.follower import ExactlyScreened, Solved
from regx.engine.solvers.newton.block_steps import BlockSteps, ClassSteps
from regx.engine.solvers.newton.damped import Minima, minimise
from regx.engine.solvers.newton.screen import AnchorScreened
from regx.engine.solvers.newton.sweeps import swept
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights


class GroupNewton(ExactlyScreened[TiledLoss]):
    """The group lasso's path solver for one predictor. Batches reuse a Hessian if they can."""

    # Each step on the way to a distant weight would need Hessians of its own.
    longest_step = 1000.0
    batch_ratio = 3.0
    reuses_its_model = True

    @staticmethod
    def from_guesses(
        problem: Problem[TiledLoss], guesses: Matrix, weights: Weights, tolerance: float
    ) -> Solved:
        """Return the minima on all the features, with every point sharing each pass."""
        gradients = problem.loss.negative_gradients(guesses)
        minima = minimise(BlockSteps(problem), guesses, gradients, weights, tolerance)
        return Solved(np.arange(problem.width), minima.points, minima.kkt)

    def _prepare(self, features: Index) -> None:
        self._steps = BlockSteps(self.problem.take(features))

    def _minimise(
        self, features: Index, points: Matrix, gradients: Matrix, batch: Weights, tolerance: float
    ) -> tuple[Matrix, Matrix]:
        minima = minimise(self._steps, points, gradients, batch, tolerance)
        return minima.points, minima.gradients


class ClassNewton(AnchorScreened[TiledLoss]):
    """The multinomial path solver. Each batch takes new Hessians, on few candidates."""

    longest_step = 2.0
    # A batch has up to so many points, with weights within this ratio of each other.
    longest_batch = 24
    batch_ratio = 3.0
    most_candidates = 1.0

    @classmethod
    def from_guesses(
        cls, problem: Problem[TiledLoss], guesses: Matrix, weights: Weights, tolerance: float
    ) -> Solved:
        """Return the minima on all the features. In lockstep, the batches share each pass."""

        def solve_batch(cut: slice) -> Minima:
            gradients = problem.loss.negative_gradients(guesses[cut])
            return minimise(ClassSteps(problem), guesses[cut], gradients, weights[cut], tolerance)

        plan.check_class_hessian_fits(guesses.shape[1])
        parts = list(side_by_side(solve_batch, weights.batches(cls.longest_batch, cls.batch_ratio)))
        points = np.vstack([part.points for part in parts])
        return Solved(np.arange(problem.width), points, np.concatenate([p.kkt for p in parts]))

    def batch_length(self, ahead: Weights) -> int:
        return int(next(ahead.batches(self.longest_batch, self.batch_ratio)).stop)

    def solve(self, features: Index, start: Vector, batch: Weights, tolerance: float) -> Solved:
        plan.check_class_hessian_fits(len(start))
        part = self.problem.take(features)
        points = np.tile(start, (len(batch), 1))
        is_lasso = not part.regulariser.grouped and bool(batch.l1[-1] > 0)
        if plan.starts_with_sweeps(wide=self.problem.loss.wide, is_lasso=is_lasso):
            points = swept(part, points, batch, tolerance)
            gradients = part.loss.negative_gradients(points)
        else:
            gradients = np.tile(part.loss.negative_gradients(start[None]), (len(batch), 1))
        minima = minimise(ClassSteps(part), points, gradients, batch, tolerance)
        return Solved(features, minima.points, minima.kkt)
