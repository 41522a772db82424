"""How unsure a Cox model is of a row's linear predictor, for the intervals of its survival.

Each term's part of the predictor is taken to be right in shape, and known up to a factor. For
straight lines that is the usual variance. What else the terms leave open is added by rough rules.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.path import CoefficientPath
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import Term
from regx.engine.terms.words import Words, WordScores

# With more terms than this, or fewer events for each, most of the error is the penalty's bias.
MOST_TERMS = 100
EVENTS_PER_TERM = 5
# The degrees of freedom that a bend is taken to have, and each column of an interaction.
OF_A_BEND = 3


class Doubt(NamedTuple):
    terms: tuple[str, ...]
    # Of each term's part, in the risk sets of the events; and the covariance of their factors.
    means: Vector
    covariance: Matrix
    # The variance that bends, interactions and many levels add, on average.
    rest: float

    @staticmethod
    def of(fit: CoefficientPath) -> "Doubt | None":
        """Learn it from the rows that a fit was made on. A model with too many terms has none."""
        likelihood = fit.training_rows.likelihood.take(fit.support)
        sets = likelihood.distribution
        in_use = fit.slopes[0] != 0
        owners = fit.preparation.terms[fit.support]
        terms = {j: fit.preparation.basis.terms[j] for j in np.unique(owners[in_use]).tolist()}
        has_words = any(isinstance(term, WordScores | Words) for term in terms.values())
        if has_words or len(terms) > min(MOST_TERMS, sets.events.sum() / EVENTS_PER_TERM):
            return None
        members = np.array([in_use & (owners == j) for j in terms]).reshape(len(terms), len(owners))
        # Each term alone, as a point whose intercept undoes the centring; then no term; then all.
        intercepts = members @ (fit.slopes[0] * fit.preparation.mean[fit.support])
        alone = np.column_stack([members * fit.points[0, :-1], intercepts])
        *parts, offset, eta = likelihood.predictors(np.vstack([alone, 0 * fit.points, fit.points]))
        z = np.reshape(parts, (len(terms), len(eta))) - offset
        further_freedom = sum(map(_further_freedom, terms.values(), members.sum(axis=1)))
        # The weights' unit says nothing of how much is known.
        event_weights = sets.weights[sets.events > 0]
        effective_events = event_weights.sum() ** 2 / (event_weights @ event_weights)
        information = sets.hessian(eta, z) * effective_events / event_weights.sum()
        means = z @ (sets.weights * sets.expected(eta)) / event_weights.sum()
        sizes = np.sqrt(np.maximum(np.diag(information), 1e-300))
        scaled = np.linalg.pinv(information / np.outer(sizes, sizes), 1e-10, hermitian=True)
        covariance = scaled / np.outer(sizes, sizes)
        return Doubt(
            tuple(term.name for term in terms.values()),
            means,
            covariance,
            further_freedom / effective_events,
        )

    @staticmethod
    def from_saved(keys: Mapping[str, Any]) -> "Doubt":
        size = len(keys["terms"])
        covariance = np.reshape(keys["covariance"], (size, size))
        return Doubt(keys["terms"], np.array(keys["means"]), covariance, keys["rest"])

    def variances(self, parts: Mapping[str, Vector], rows: int) -> Vector:
        """Return the variance of each row's linear predictor, given each term's part of it."""
        distances = np.array([parts[name] for name in self.terms]).reshape(len(self.terms), rows)
        distances -= self.means[:, None]
        return np.asarray(self.rest + np.sum(distances * (self.covariance @ distances), axis=0))


def _further_freedom(term: Term, features: int) -> float:
    """Return a term's degrees of freedom beyond that of its factor, given its features in use."""
    if not isinstance(term, Lookup):
        return features - 1
    if term.is_category:
        return max(int(np.count_nonzero(term.shares)) - 2, 0)
    is_straight = len(term.axes) == 1 and not np.isnan(term.slope(term.tables.sum(axis=0)))
    return 0 if is_straight else OF_A_BEND * len(term.axes)
