"""Newton's method under a ridge penalty that is learned from the rows, for models and effects.

It minimises deviance + sum_j ridge_j u_j^2 within bounds. A point u has a row for each linear
predictor. Derivatives are of half the objective.
"""

from functools import partial
from typing import Generic, Protocol, TypeVar

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.damping import damp
from regx.errors import FitError

# A step's squared length is in standard errors. While the ridge is still being learned, a point is
# near enough once its step is shorter than NEAR. A final fit's is shorter than SETTLED.
NEAR = 1.0
SETTLED = 1e-8
# So many Hessians are taken on the way to NEAR, with so many steps on each.
NEAR_HESSIANS = 4
NEAR_STEPS = 3
# The most Hessians on the way to SETTLED, and the usual number of steps on each.
SETTLING_HESSIANS = 60
SETTLING_STEPS = 25


class Sums(Protocol):
    """What one pass over the rows gives at a point. Each row counts by its weight."""

    @property
    def deviance(self) -> float: ...

    @property
    def squared_scores(self) -> float: ...

    @property
    def curvature(self) -> float: ...

    @property
    def weight(self) -> float: ...

    @property
    def negative_gradient(self) -> Matrix: ...


class Inverse(Protocol):
    """The inverse of a Hessian with a ridge on its diagonal: the posterior's covariance."""

    def solve(self, right_side: Matrix) -> Matrix: ...

    @property
    def freedom(self) -> Vector:
        """Each entry's degrees of freedom over all the predictors: 1 - ridge * variance in each."""


SumsType = TypeVar("SumsType", bound=Sums)
InverseType = TypeVar("InverseType", bound=Inverse)
InverseOut = TypeVar("InverseOut", bound=Inverse, covariant=True)


class Hessian(Protocol[InverseOut]):
    """The deviance's Hessian, or a matrix near it, which only costs more steps."""

    @property
    def diagonal(self) -> Vector: ...

    def inverse(self, ridge: Vector) -> InverseOut: ...


class Loss(Protocol[SumsType, InverseOut]):
    """A family's deviance on some rows and features."""

    @property
    def family(self) -> Family: ...

    def sums(self, point: Matrix) -> SumsType: ...

    def hessian(self, point: Matrix, sums: SumsType, *, exact: bool) -> Hessian[InverseOut]:
        """Return the Hessian at a point. Unless it must be `exact`, it may have half the digits."""


class RidgeFit(Generic[SumsType, InverseType]):
    """A point on its way to the minimum, with the loss's sums there and a recent Hessian."""

    def __init__(
        self,
        loss: Loss[SumsType, InverseType],
        point: Matrix,
        ridge: Vector,
        null: Sums,
        *,
        bounds: tuple[Vector, Vector] | None = None,
        hessian: Hessian[InverseType] | None = None,
        longest_step: float = np.inf,
    ) -> None:
        """`null` are the sums of a fit with no features, which set the scale of the tolerances.

        Entries with no ridge to hold them back need a `longest_step`: see `trusted_steps`.
        """
        self._longest_step = longest_step
        self.loss = loss
        self.ridge = ridge
        self._null = null
        unbounded: Vector = np.full(len(ridge), np.inf)
        limits: tuple[Vector, Vector] = bounds or (-unbounded, unbounded)
        self._low, self._high = limits
        self.point = np.clip(point, self._low, self._high)
        self.sums = loss.sums(self.point)
        # With the point and the inverse that it is from, since it is often asked for twice.
        self._last_step: tuple[object, object, Matrix] = None, None, self.point
        self.hessian = hessian or loss.hessian(self.point, self.sums, exact=False)

    @cached_property
    def inverse(self) -> InverseType:
        return self.hessian.inverse(self.ridge)

    @property
    def negative_gradient(self) -> Matrix:
        return self.sums.negative_gradient - self.ridge * self.point

    @property
    def freedom(self) -> Vector:
        """Each entry's degrees of freedom. One that is held at a bound has none."""
        is_free = ((self.point > self._low) & (self.point < self._high)).any(axis=0)
        return np.asarray(self.inverse.freedom * is_free)

    @property
    def dispersion(self) -> float:
        return self.dispersion_with(self.freedom.sum())

    def dispersion_with(self, parameters: float) -> float:
        """Return the `measured_dispersion`, or 1 where a separation could take that to zero."""
        return 1.0 if self.loss.family.can_separate else self.measured_dispersion(parameters)

    def measured_dispersion(self, parameters: float) -> float:
        """Return the residual variance over the family's, corrected for so many parameters."""
        residual_share = max(1 - parameters / self.sums.weight, 0.05)
        measured = self.sums.squared_scores / self.sums.curvature / residual_share
        return float(max(measured, 1e-12 * self._null_dispersion))

    @property
    def kkt(self) -> float:
        """The optimality violation: the steepest feasible gradient, relative to a bound on it."""
        gradient = self.negative_gradient
        is_blocked = np.where(gradient > 0, self.point >= self._high, self.point <= self._low)
        bound = self._scale * np.sqrt(self._null_dispersion * self.sums.weight)
        return float(np.max(np.abs(gradient) * ~is_blocked / bound))

    def step(self) -> Matrix:
        """Return Newton's step: to the least of the objective's quadratic model within bounds."""
        point, inverse, step = self._last_step
        if point is not self.point or inverse is not self.inverse:
            step = self._solve_for_step()
            self._last_step = self.point, self.inverse, step
        return step

    def _solve_for_step(self) -> Matrix:
        step = self.inverse.solve(self.negative_gradient)
        end = self.point + step
        if np.all((self._low <= end) & (end <= self._high)):
            return step
        return self._nearest_within_bounds(end) - self.point

    def approach(self) -> None:
        """Move near the minimum, taking new Hessians while the steps have to be damped."""
        for _ in range(NEAR_HESSIANS):
            if self._descend(NEAR * self.dispersion_with(0.0), NEAR_STEPS) is not None:
                return
            self._renew_hessian(exact=False)

    def settle(self, steps_per_hessian: int = SETTLING_STEPS) -> None:
        """Move to the minimum, and certify it."""
        for attempt in range(SETTLING_HESSIANS):
            if self._descend(SETTLED * self._null_dispersion, steps_per_hessian, TOLERANCE):
                return
            self._renew_hessian(exact=attempt > 0)
        # Where columns set rows apart the steps never become short, though the gradient vanishes.
        if self.kkt <= TOLERANCE:
            return
        raise FitError(
            f"the fit of curves or effects cannot be certified: its violation is {self.kkt:.2g}.",
            "remove columns that are nearly copies of others.",
        )

    def advance(self) -> None:
        """Take one step, however short, and the Hessian where it ends."""
        self._take_damped(self.step())
        self._renew_hessian(exact=True)

    def set_ridge(self, ridge: Vector) -> None:
        self.ridge = ridge
        vars(self).pop("inverse", None)

    def _renew_hessian(self, *, exact: bool) -> None:
        self.hessian = self.loss.hessian(self.point, self.sums, exact=exact)
        vars(self).pop("inverse", None)

    @property
    def _null_dispersion(self) -> float:
        return max(self._null.squared_scores / self._null.curvature, 1e-290)

    @property
    def _scale(self) -> Vector:
        """The root of the objective's curvature along each entry."""
        return np.asarray(np.sqrt(self.hessian.diagonal + self.ridge))

    def _descend(self, shortest: float, most_steps: int, kkt: float = np.inf) -> bool | None:
        """Step on one Hessian. Return whether the step became short, or None if one was damped.

        Anderson's extrapolation from the earlier steps makes up for a Hessian that is not exact.
        """
        ends: list[Matrix] = []
        steps: list[Matrix] = []
        for _ in range(most_steps):
            step = self.step()
            if np.vdot(step, self.negative_gradient) < shortest and self.kkt <= kkt:
                return True
            ends.append(self.point + step)
            steps.append(step * self._scale)
            if len(steps) > 1 and self._move_if_lower(_extrapolated(ends, steps)):
                continue
            if not self._take_damped(step):
                return None
        return False

    def _move_if_lower(self, point: Matrix) -> bool:
        objective, reached = self._evaluate(point)
        is_lower = bool(objective[0] <= self._limit)
        if is_lower:
            self.point, self.sums = reached
        return is_lower

    def _take_damped(self, step: Matrix) -> bool:
        """Take as much of a step as does not raise the objective. Return whether that is all."""

        def along(trusted: Matrix, shares: Vector) -> tuple[Vector, tuple[Matrix, SumsType]]:
            return self._evaluate(self.point + shares[0] * trusted)

        steps = trusted_steps(self.point, step, self.negative_gradient, self._longest_step)
        damped = [damp(partial(along, trusted), np.array([self._limit])) for trusted in steps]
        shares, (self.point, self.sums) = min(damped, key=lambda end: self._objective(*end[1]))
        return steps[0] is step and bool(shares[0] == 1)

    @property
    def _limit(self) -> float:
        """The objective at the point, with room for rounding."""
        return self._objective(self.point, self.sums) * (1 + 1e-11) + 1e-14 * self._null.deviance

    def _evaluate(self, point: Matrix) -> tuple[Vector, tuple[Matrix, SumsType]]:
        point = np.clip(point, self._low, self._high)
        sums = self.loss.sums(point)
        return np.array([self._objective(point, sums)]), (point, sums)

    def _objective(self, point: Matrix, sums: Sums) -> float:
        return float(sums.deviance + np.sum(self.ridge * point**2))

    def _nearest_within_bounds(self, end: Matrix) -> Matrix:
        """Return the point within the bounds that is nearest to `end`, in the Hessian's metric.

        With S = R'R the inverse Hessian, the move is R'z for the shortest z that meets the bounds.
        That least-distance problem is the dual of a non-negative least squares (Lawson and Hanson).
        Only a model with one predictor has bounds.
        """
        # Importing it takes a tenth of a short run, and only bounds need it.
        from scipy.optimize import nnls

        limits = np.array([self._low, self._high])
        sides, entries = np.nonzero(np.isfinite(limits))
        bounds = limits[sides, entries]
        columns = np.vstack([self.inverse.solve(unit[None]) for unit in np.eye(end.size)[entries]])
        # Each bound becomes scale * move >= gap, in deviations of its entry.
        scales = (1 - 2 * sides) / np.sqrt(columns[:, entries].diagonal())
        gaps = scales * (bounds - end[0, entries])
        values, vectors = np.linalg.eigh(columns[:, entries] * np.outer(scales, scales))
        root = (vectors * np.sqrt(np.maximum(values, 0.0))).T
        system = np.vstack([root, gaps / gaps.max()])
        target = np.eye(len(system))[-1]
        weights, distance = nnls(system, target, maxiter=30 * len(system))
        nearest = end + (scales * weights * gaps.max() / distance**2) @ columns
        nearest[0, entries[weights > 0]] = bounds[weights > 0]
        return np.asarray(np.clip(nearest, self._low, self._high))


def trusted_steps(
    point: Matrix, step: Matrix, negative_gradient: Matrix, longest: float
) -> list[Matrix]:
    """Return Newton's step or, if it is too long to trust, the shorter ones to try in its place.

    No entry may move further than both `longest` and the largest entry. Scaling a step down keeps
    its direction. Clipping it lets no one small level hold the rest back, but may turn it uphill.
    Either alone stalls on some tables whose small levels set rows apart.
    """
    reach = max(longest, np.abs(point).max())
    length = np.abs(step).max()
    if length <= reach:
        return [step]
    scaled = step * (reach / length)
    clipped = np.clip(step, -reach, reach)
    return [scaled, clipped] if np.vdot(clipped, negative_gradient) > 0 else [scaled]


def _extrapolated(ends: list[Matrix], steps: list[Matrix]) -> Matrix:
    """Return the mix of the steps' ends for which the same mix of the steps is shortest."""
    changes = np.array([(step - steps[-1]).ravel() for step in steps[:-1]])
    lengths = np.linalg.norm(changes, axis=1) + 1e-300
    shares = np.linalg.lstsq(changes.T / lengths, -steps[-1].ravel(), rcond=1e-10)[0] / lengths
    return np.asarray(ends[-1] + np.tensordot(shares, np.array(ends[:-1]) - ends[-1], 1))
