"""Three or more classes. A penalty keeps or drops a feature for all of them together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import log_softmax, logsumexp

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.binomial import Binomial
from regx.engine.families.family import Distribution, RowDerivatives
from regx.engine.families.generalised import NO_FEATURES, LikelihoodFamily, null_fit
from regx.engine.losses.class_likelihood import ClassLikelihood
from regx.engine.losses.from_moments import least_squares_of
from regx.engine.losses.loss import Scale
from regx.engine.losses.quadratic import Quadratic
from regx.engine.objective import MaximumLikelihood, Objective
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.samples import Sample
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.solution import Solution
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.errors import ConstantTarget, RegxError

# Fits share their tiles only if they have the very same distribution.
_RIGHT_OR_WRONG = Binomial()


class _ClassObjective(MaximumLikelihood):
    def linearised(self) -> Quadratic:
        raise RegxError("a multinomial model has no one working target to make a first fit to.")

    def split_by_class(self, solution: Solution) -> tuple[Solution, list[Solution]]:
        """Return the length of each feature's coefficients over the classes, and each class's."""
        by_class = [
            solution._replace(u=solution.u[:, :, k], at_mean=solution.at_mean[:, k])
            for k in range(solution.u.shape[2])
        ]
        lengths = np.sqrt(np.einsum("ijk,ijk->ij", solution.u, solution.u))
        return solution._replace(u=lengths, at_mean=np.zeros(len(lengths))), by_class


@dataclass(frozen=True)
class Multinomial(LikelihoodFamily):
    """`y` is the class's number."""

    can_separate = True

    classes: int = 3

    @property
    def distribution(self) -> Distribution:
        """Binomial: each row is scored on whether its likeliest class is right."""
        return _RIGHT_OR_WRONG

    @property
    def outputs(self) -> int:
        return self.classes

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        likelihood = self._likelihood(sample, preparation)
        regulariser = Regulariser.of(preparation, constraints)
        regulariser = replace(regulariser, contrasts=likelihood.contrasts)
        if regulariser.bounded:
            raise RegxError("a multinomial model takes no bounds: each class has its coefficient.")
        shares = likelihood.shares()
        if not shares.all():
            raise ConstantTarget(
                "the training rows of one fold have no row of some class.",
                "join the rarest class to another. If it lies in a single group, or comes late in "
                "time, shuffle the rows with --set cv.detect_group=false or "
                "--set cv.detect_time=false.",
            )
        variance = float(1 - shares @ shares)
        scale = Scale(variance**0.5, variance / likelihood.contrasts).with_rounding()
        likelihood = replace(likelihood, scale=scale)
        intercepts = np.log(shares) - np.log(shares).mean()
        (null,) = regulariser.embedded(NO_FEATURES, intercepts[None] @ likelihood.coding)
        if len(regulariser.always_in):
            null = null_fit(Problem(likelihood, regulariser), null)
        return _ClassObjective(
            preparation=preparation,
            problem=Problem(likelihood.with_even_subsample(shares), regulariser),
            null_intercept=intercepts,
            null=null,
            null_gradient=likelihood.negative_gradients(null[None])[0],
            make_least_squares=cache(partial(least_squares_of, sample, preparation, features)),
        )

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        likelihood = self._likelihood(sample, path.preparation).take(path.support)
        by_class = np.stack([of_class.points for of_class in path.by_class], axis=2)
        return likelihood.errors((by_class @ likelihood.coding).reshape(len(by_class), -1))

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        likelihood = self._likelihood(sample, objective.preparation).take(NO_FEATURES)
        return likelihood.errors(objective.null_intercept[None] @ likelihood.coding)[:, 0]

    def row_by_row(self, rows: Predicted, baselines: Sequence[Any]) -> Predicted:
        likeliest, eta = likeliest_class(rows.predictors)
        return rows._replace(y=1.0 * (likeliest == rows.observed), eta=eta)

    def row_losses(self, rows: Predicted) -> dict[str, Vector]:
        log_chances = log_softmax(rows.predictors, axis=1)
        of_observed = log_chances[np.arange(len(rows.y)), rows.observed.astype(np.intp)]
        return {"deviance": -2 * of_observed, "squared": 1 - rows.y}

    def null_intercept(self, mean: float) -> float:
        """Return 0, the mean of the classes' intercepts."""
        return 0.0

    def derivatives_on(self, block: Block) -> Callable[[Matrix], RowDerivatives]:
        is_observed = block.y == np.arange(self.classes)[:, None]
        # With this factor, the diagonal is exact for equal chances and predictors that sum to zero.
        factor = self.classes / (self.classes - 1)

        def derivatives(eta: Matrix) -> RowDerivatives:
            log_chances = log_softmax(eta, axis=0)
            chances = np.exp(log_chances)
            deviances = -2 * log_chances.sum(axis=0, where=is_observed)
            return RowDerivatives(
                deviances, is_observed - chances, factor * chances * (1 - chances)
            )

        return derivatives

    def _likelihood(self, sample: Sample, preparation: Preparation) -> ClassLikelihood:
        coding = np.asarray(scipy.linalg.helmert(self.classes).T)
        return ClassLikelihood(coding=coding, **self.tiled_rows(sample, preparation))


def likeliest_class(predictors: Matrix) -> tuple[Index, Vector]:
    """Return each row's likeliest class (the first of a tie), and that class's log odds."""
    likeliest = (predictors - predictors.max(axis=1, keepdims=True)).round(12).argmax(axis=1)
    is_likeliest = np.arange(predictors.shape[1]) == likeliest[:, None]
    others = logsumexp(np.where(is_likeliest, -np.inf, predictors), axis=1)
    return likeliest, predictors[is_likeliest] - others
