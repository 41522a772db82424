"""Exact linear relations among a study's features, as equations in the columns' own units."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.fitter import Design, Fitter
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.samples import Sample
from regx.engine.selection.redundancy import Identity, identities
from regx.engine.terms.basis import Basis
from regx.engine.terms.preparation import Preparation
from regx.engine.terms.term import Variable
from regx.experiments.study import Study
from regx.phrases import equation


class Equation(NamedTuple):
    """slopes . features + constant = 0, in the columns' own units."""

    features: Index
    slopes: Vector
    constant: float

    @staticmethod
    def of(identity: Identity, preparation: Preparation) -> "Equation":
        """Convert an identity among standardised columns to their units, with last slope -1."""
        features, weights = identity
        slopes = weights / preparation.deviation[features]
        slopes /= -slopes[-1]
        at_means = slopes * preparation.mean[features]
        constant = -float(at_means.sum())
        rounding = 1e-12 * np.abs(at_means).sum() + 1e-7 * preparation.deviation[features[-1]]
        return Equation(features, slopes, constant if abs(constant) > rounding else 0.0)

    def text(self, preparation: Preparation) -> str:
        """Write the equation, solved for a feature whose sign no other shares, or the last."""
        slopes = self.slopes
        names = [preparation.names[j] for j in self.features]
        alone = [k for k in range(len(slopes)) if np.sum(slopes * slopes[k] > 0) == 1]
        subject = alone[-1] if alone else len(slopes) - 1
        name = names.pop(subject)
        solved = -np.delete(slopes, subject) / slopes[subject]
        return equation(name, names, solved.tolist(), -self.constant / slopes[subject])


def exact_equations(study: Study, copies: list[Index]) -> tuple[list[Equation], bool]:
    """Return the exact relations among three or more features, and whether they could be sought.

    `copies` are the sets of exact copies, which would otherwise repeat each relation.
    """
    preparation = study.objective.preparation
    loss = study.objective.least_squares
    category = preparation.categories
    rows = preparation.centre.rows
    # An interaction's cells add up to its columns by construction.
    searched = loss.live & (category < len(study.design.basis.variables))
    for members in copies:
        # Only the first of some copies is searched. But a level must stay with its category, or
        # the levels' sum would look like a discovery.
        searched[members[1:]] &= category[members[1:]] >= 0
    relations = identities(loss, np.flatnonzero(searched), category, rows)
    shortest = (_with_fewest_levels(identity, preparation) for identity in relations or [])
    equations = [relation for relation in shortest if len(relation.features) > 2]
    if equations and np.count_nonzero(searched) >= rows - 1:
        x = preparation.transform(study.training.sample.x)
        equations = [relation for relation in equations if _is_beyond_chance(x, relation.features)]
    distinct: dict[bytes, Equation] = {}
    for relation in (*equations, *_on_complete_rows(study)):
        distinct.setdefault(relation.features.tobytes(), relation)
    return list(distinct.values()), relations is not None


def _with_fewest_levels(identity: Identity, preparation: Preparation) -> Equation:
    """Return the identity's shortest form, in which most of a category's levels have no slope.

    The levels sum to 1, so their commonest slope can be moved into the constant.
    """
    category = preparation.categories
    slopes = np.zeros(len(category))
    slopes[identity.features] = Equation.of(identity, preparation).slopes
    for term in set(category[identity.features].tolist()) - {-1}:
        levels = np.flatnonzero(category == term)
        if len(levels) > 1:
            of_levels = slopes[levels]
            alike = np.isclose(of_levels[:, None], of_levels, rtol=1e-6, atol=0)
            # Between equally common slopes, zero stays.
            commonest = np.argmax(2 * alike.sum(axis=1) + (of_levels == 0))
            slopes[levels] = np.where(alike[commonest], 0.0, of_levels - of_levels[commonest])
    members = np.flatnonzero(slopes)
    if not len(members):
        return Equation(members, slopes[members], 0.0)
    return Equation.of(Identity(members, (slopes * preparation.deviation)[members]), preparation)


def _is_beyond_chance(x: Matrix, members: Index) -> bool:
    """Whether an identity, in a table with more columns than rows, is unlikely to be luck.

    Among columns of few different values, such as rare flags, some sums match by chance. An
    identity counts if the values of even its second most varied member have a thousand times more
    arrangements than there are sets of columns to try.
    """
    rows, columns = x.shape

    def log_arrangements(feature: int) -> float:
        _, counts = np.unique(x[:, feature], return_counts=True)
        return math.lgamma(rows + 1) - sum(math.lgamma(count + 1) for count in counts)

    log_tries = len(members) * math.log(columns)
    return sorted(map(log_arrangements, members))[-2] > log_tries + math.log(1000)


def _on_complete_rows(study: Study) -> Iterator[Equation]:
    """Yield the identities among numbers on rows with no gaps, since filling a gap breaks one."""
    variables = study.design.basis.variables
    if all(variable.filler is None for variable in variables):
        return
    sample = study.training.sample
    gaps = np.isnan(sample.x)
    numbers = np.flatnonzero([variable.levels is None for variable in variables])
    # Leave out the gappiest columns until rows enough are complete.
    numbers = numbers[np.argsort(gaps[:, numbers].sum(axis=0), kind="stable")]
    is_complete_up_to = ~np.logical_or.accumulate(gaps[:, numbers], axis=1)
    rows_needed = np.maximum(len(gaps) / 2, 2 * np.arange(len(numbers)) + 10)
    kept = np.count_nonzero(is_complete_up_to.sum(axis=0) >= rows_needed)
    numbers = np.sort(numbers[:kept])
    if not gaps[:, numbers].any():
        return
    complete = sample.take(np.flatnonzero(is_complete_up_to[:, kept - 1]))
    # Those rows and columns are prepared as a small table by themselves.
    basis = Basis([Variable(str(j)) for j in numbers])
    rows = Rows.of(Block(complete.x[:, numbers], complete.y), Pool())
    objective = Fitter(Design.of(basis), Sample.of(rows, basis)).objective()
    loss = objective.least_squares
    no_categories = np.full(len(numbers), -1)
    feature_of_number = np.array(
        [study.objective.preparation.features_of(int(j))[0] for j in numbers]
    )
    for identity in identities(loss, np.flatnonzero(loss.live), no_categories, rows.count) or []:
        relation = Equation.of(identity, objective.preparation)
        yield relation._replace(features=feature_of_number[identity.features])
