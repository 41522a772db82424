"""Three or more classes. A penalty keeps or drops a feature for all of them together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.binomial import Binomial
from regx.engine.families.family import Distribution
from regx.engine.families.generalised import LikelihoodFamily
from regx.engine.families.quadratic_model import scaled_problem
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.rows.moments import Moments
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.samples import Sample
from regx.engine.solvers.block_penalty import BlockPenalty
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.class_likelihood import ClassLikelihood
from regx.engine.solvers.class_newton import minimise
from regx.engine.solvers.class_path import class_path
from regx.engine.solvers.solution import Solution
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.errors import ConstantTarget, RegxError


@dataclass(frozen=True)
class _ClassObjective(Objective):
    likelihood: ClassLikelihood
    # The fit at an infinite penalty: features, and then the intercept, by contrasts.
    null: Matrix

    def minimise(
        self, l1: Vector, l2: Vector, max_groups: int | None = None, start: Vector | None = None
    ) -> Solution:
        return self._path(Blocks.singly(self.problem), l1, l2, max_groups)

    def minimise_by_blocks(self, l1: Vector, max_groups: int | None = None) -> Solution:
        return self._path(Blocks.of(self.problem), l1, np.zeros(len(l1)), max_groups)

    def take(self, columns: Index) -> Self:
        likelihood, null = self.likelihood.take(columns), self.null[np.append(columns, -1)]
        return replace(super().take(columns), likelihood=likelihood, null=null)

    def _path(self, blocks: Blocks, l1: Vector, l2: Vector, max_groups: int | None) -> Solution:
        penalty = BlockPenalty(blocks, self.null.shape[1])
        return class_path(self.likelihood, penalty, (l1, l2), self.null.ravel(), max_groups)


@dataclass(frozen=True)
class Multinomial(LikelihoodFamily):
    """`y` is the class's number."""

    can_separate = True

    classes: int = 3

    @property
    def distribution(self) -> Distribution:
        """Row by row it is a yes or no: is the likeliest class right?"""
        return Binomial()

    @property
    def outputs(self) -> int:
        return self.classes

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        likelihood = self._on(sample, preparation)
        problem = scaled_problem(preparation, features, sample, constraints)
        if problem.bounded:
            raise RegxError("a multinomial model takes no bounds: each class has its coefficient.")
        if not (shares := likelihood.shares()).all():
            raise ConstantTarget(
                "the training rows of one fold have no row of some class.",
                "join the rarest class to another. If it lies in a single group, or comes late in "
                "time, shuffle the rows with --set cv.detect_group=false or "
                "--set cv.detect_time=false.",
            )
        intercepts, variance = np.log(shares) - np.log(shares).mean(), float(1 - shares @ shares)
        null = np.zeros((problem.width + 1, self.classes - 1))
        null[-1] = intercepts @ likelihood.contrasts
        rows = problem.loss.factorise
        factorise = rows and (lambda: _without_target(*rows()))
        loss = replace(problem.loss, y_norm=variance**0.5, factorise=factorise)
        problem = replace(problem, loss=loss, curvature=variance / (self.classes - 1))
        if len(kept := problem.always_in):
            own, zero = np.append(kept, -1), np.zeros(1)
            penalty = BlockPenalty(Blocks.singly(problem.take(kept)), self.classes - 1)
            start = null[own].reshape(1, -1)
            found = minimise(likelihood.take(kept), penalty, start, None, (zero, zero), 1e-7)
            null[own] = found.points.reshape(len(own), -1)
        # A feature enters by the length of its gradient over the classes.
        gradient = likelihood.evaluate(null.reshape(1, -1)).gradients.reshape(null.shape)
        problem = replace(problem, loss=replace(loss, xty=np.linalg.norm(gradient[:-1], axis=1)))
        return _ClassObjective(preparation, problem, intercepts, likelihood, null)

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        likelihood = self._on(sample, path.preparation).take(path.support)
        deviation = path.preparation.deviation[path.support]
        by_class = [np.column_stack([own.slopes * deviation, own.at_mean]) for own in path.by_class]
        points = np.stack(by_class, axis=2) @ likelihood.contrasts
        return likelihood.errors(points.reshape(len(points), -1))

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        likelihood = self._on(sample, objective.preparation).take(np.zeros(0, np.int64))
        return likelihood.errors(objective.null_intercept[None] @ likelihood.contrasts)[:, 0]

    def row_by_row(self, rows: Predicted, baselines: Sequence[Any]) -> Predicted:
        likeliest, eta = likeliest_class(rows.predictors)
        return rows._replace(y=1.0 * (likeliest == rows.observed), eta=eta)

    def row_losses(self, rows: Predicted) -> dict[str, Vector]:
        own = np.arange(len(rows.y)), rows.observed.astype(np.intp)
        return {"deviance": -2 * log_softmax(rows.predictors, axis=1)[own], "squared": 1 - rows.y}

    def working_residuals(self, rows: Predicted) -> Iterator[tuple[Vector, Vector]]:
        for k, chance in enumerate(softmax(rows.predictors, axis=1).T):
            yield (
                rows.weights * ((rows.observed == k) - chance),
                rows.weights * chance * (1 - chance),
            )

    def _on(self, sample: Sample, preparation: Preparation) -> ClassLikelihood:
        return ClassLikelihood(self.likelihood(sample, preparation), self.classes)


def likeliest_class(predictors: Matrix) -> tuple[Index, Vector]:
    """Each row's, and its log odds against all the others. A tie goes to the first."""
    likeliest = (predictors - predictors.max(axis=1, keepdims=True)).round(12).argmax(axis=1)
    is_likeliest = np.arange(predictors.shape[1]) == likeliest[:, None]
    others = logsumexp(np.where(is_likeliest, -np.inf, predictors), axis=1)
    return likeliest, predictors[is_likeliest] - others


def _without_target(x: Matrix, y: Vector) -> tuple[Matrix, Vector]:
    """A class's number is nothing to fit."""
    return x, np.zeros_like(y)
