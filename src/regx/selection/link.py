"""Choosing a number's link, by how well an additive model fits its training rows under each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.evidence.model import Model
from regx.engine.parts.rows import HeldRows
from regx.engine.selection.parsimony import LEAST_GAIN
from regx.errors import ConstantTarget, FitError
from regx.selection.trainer import Trainer

# With main effects alone, a link's two gains (see `_Comparison`) must add up to this.
LEAST_EVIDENCE = 0.14
# For a series it is this multiple of its growth instead, within these limits.
EVIDENCE_PER_GROWTH = 2.0
EVIDENCE_OF_SERIES = (0.03, 0.3)
# It is given up if its RMSE is ever higher by LEAST_GAIN, and by so many standard errors.
CLEAR_ERRORS = 2.0
# The search's first rounds find the largest interactions, and later ones cost most.
COMPARED_ROUNDS = 2


class _Comparison(NamedTuple):
    """What a model gains on the one with the plain link."""

    # The share by which it cuts the RMSE, and that share's standard error.
    gain: float
    standard_error: float
    # The gain in log likelihood for each row, which also counts how the errors' spread varies.
    likelihood: float

    @property
    def evidence(self) -> float:
        return self.gain + max(self.likelihood, 0.0)

    @property
    def is_clearly_worse(self) -> bool:
        return -self.gain > max(LEAST_GAIN, CLEAR_ERRORS * self.standard_error)


def with_best_link(trainer: Trainer) -> tuple[Trainer, float | None]:
    """Return the trainer to go on with and, if its link is new, the share of the RMSE it saves.

    Interactions make up for some of what a wrong link misses. So the link that does best with main
    effects alone is compared with the plain one again after the first rounds of the search.
    """
    settings = trainer.settings
    targets = trainer.target.with_other_links(trainer.training.values)
    if not targets or not settings.may_change_link or settings.metric:
        return trainer, None
    pool = trainer.pool.local()
    rivals = list(map(trainer.with_target, targets))
    try:
        plain, *searches = pool.map(lambda of: of.learner.whole, [trainer, *rivals])
        comparisons = [_compare(search.model, plain.model) for search in searches]
        best = int(np.argmax([comparison.evidence for comparison in comparisons]))
        comparison = comparisons[best]
        if comparison.evidence < _least_evidence(trainer, plain.model.rows):
            return trainer, None
        for _ in range(COMPARED_ROUNDS):
            if comparison.is_clearly_worse:
                break
            pool.side_by_side(plain.run_round, searches[best].run_round)
            comparison = _compare(searches[best].model, plain.model)
    except (FitError, ConstantTarget):
        # A fresh trainer does not go on with a search that failed part of the way.
        return replace(trainer), None
    return (trainer, None) if comparison.is_clearly_worse else (rivals[best], comparison.gain)


def _least_evidence(trainer: Trainer, rows: HeldRows) -> float:
    """Return the evidence that a link needs. A series needs more, the more it grew.

    A link compounds growth, which makes the worst forecasts when the growth stops. The growth is
    the logarithm of the later half's mean over the earlier half's.
    """
    if trainer.time is None:
        return LEAST_EVIDENCE
    order = np.argsort(rows.block.x[:, trainer.time], kind="stable")
    earlier, later = (np.abs(rows.block.y[half]).mean() for half in np.array_split(order, 2))
    growth = np.log(later + 1e-300) - np.log(earlier + 1e-300)
    return float(np.clip(EVIDENCE_PER_GROWTH * growth, *EVIDENCE_OF_SERIES))


def _compare(model: Model, plain: Model) -> _Comparison:
    shares = model.rows.weights / model.rows.weights.sum()
    errors, likelihood = _expected_errors(model, shares)
    before, likelihood_before = _expected_errors(plain, shares)
    savings = (before - errors) / (shares @ before)
    saving = float(shares @ savings)
    standard_error = float(np.linalg.norm(shares * (savings - saving))) / 2
    return _Comparison(1 - (1 - saving) ** 0.5, standard_error, likelihood - likelihood_before)


def _expected_errors(model: Model, shares: Vector) -> tuple[Vector, float]:
    """Return the rows' squared errors as if they were new, and their mean log likelihood.

    The likelihood is normal, with variances in proportion to those that the link's family has.
    """
    rows = model.rows
    distribution = rows.family.distribution
    means = distribution.expected(model.predictors[0])
    errors = ((rows.block.y - means) / model.residual_share) ** 2 + 1e-300
    variances = distribution.variance(means)
    # A few rows at a limit, where there is no variance, must not decide.
    variances = variances + 0.01 * (shares @ variances)
    likelihood = -(shares @ np.log(variances) + np.log(shares @ (errors / variances))) / 2
    return errors, float(likelihood)
