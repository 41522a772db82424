"""The columns and groups that move the selected model's predictions most."""

import math
from collections import Counter
from typing import Literal

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.engine.selection.search import ScoredPath
from regx.engine.selection.sets import sets_of
from regx.engine.terms.preparation import Preparation
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.report.outcome import Driver
from regx.experiments.stability.outcome import StabilityOutcome
from regx.result import records


def find_drivers(
    chosen: ScoredPath,
    rule: Literal["min", "1se"],
    cv: CVOutcome,
    stability: StabilityOutcome | None,
) -> tuple[list[Driver], list[Driver]]:
    """By column, and by redundant group; each largest first."""
    fit, objective = chosen.fit(rule), chosen.folds.fitter.objective(chosen.path.penalty.degree)
    preparation, standardized = objective.preparation, fit.standardized[0]
    # For each feature, its row of the reported coefficients.
    row_of = np.unique(preparation.reported, return_inverse=True)[1]
    fitted = {name: column[row_of] for name, column in cv.tables["coefficients"].items()}
    groups = records(stability.tables["groups"]) if stability else []
    place = {
        name: k for k, own in enumerate(stability.members if stability else []) for name in own
    }
    # A feature that stability selection did not test is grouped by its term.
    terms, basis = preparation.terms, preparation.basis
    group_of = np.array(
        [place.get(name, len(groups) + t) for name, t in zip(fitted["feature"], terms, strict=True)]
    )
    terms_in = Counter(group for group, _ in set(zip(group_of, terms, strict=True)))
    used = np.flatnonzero(standardized)
    uses = Counter(j for t in set(terms[used].tolist()) for j in set(basis.terms[t].columns))

    def driver(members: Index, by_group: bool) -> Driver:
        u = _without_tiny_levels(preparation, members, standardized[members])
        top = int(members[np.argmax(np.abs(u))])
        group = groups[group_of[top]] if group_of[top] < len(groups) else {}
        name = group["name"] if by_group and group else fitted["column"][top]
        indicator = preparation.is_indicator(top)
        # Term j is column j's own; any further term on it gives it more than one direction.
        alone = terms[top] < len(basis.variables) and uses[terms[top]] == 1
        straight = not (indicator or np.isnan(fitted["coefficient"][top]))
        variance = float(u @ objective.problem.loss.correlations(members, members) @ u)
        slope = float(fitted["coefficient"][top])
        if straight and by_group and terms_in[group_of[top]] > 1:
            # The other members move with it.
            along = objective.problem.loss.correlations(members, np.array([top]))[:, 0]
            slope = float(u @ along / preparation.deviation[top])
        ratio = math.exp(slope) if slope < 700 else math.nan
        return Driver(
            name=name,
            is_group=by_group and terms_in[group_of[top]] > 1,
            feature=fitted["feature"][top],
            coefficient=slope,
            percent=100 * (ratio - 1) if "percent" in fitted else None,
            ratio=ratio if "ratio" in fitted else None,
            rows=round(preparation.mean[top] * preparation.centre.rows) if indicator else None,
            effect=math.sqrt(max(variance, 0.0)),
            has_direction=bool(alone and straight and name == fitted["feature"][top]),
            frequency=group.get("frequency"),
            stable=group.get("selected"),
        )

    def ranked(labels: Index, by_group: bool) -> list[Driver]:
        drivers = (driver(used[own], by_group) for own in sets_of(labels[used], fewest=1))
        return sorted(drivers, key=lambda driver: -driver.effect)

    return ranked(terms, by_group=False), ranked(group_of, by_group=True)


def _without_tiny_levels(preparation: Preparation, members: Index, u: Vector) -> Vector:
    """A level of one or two rows can have a huge effect, and still moves next to no row."""
    terms = preparation.basis.terms
    is_level = np.array([terms[term].has_levels for term in preparation.terms[members]])
    shares = np.where(is_level, np.abs(preparation.mean[members]), 1.0)
    tiny = shares * preparation.centre.rows < 2.5
    return np.where(tiny, 0.0, u) if shares[tiny].sum() < 0.01 and not tiny.all() else u
