"""What stability selection counts, and how far each half-sample's path may go."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Index
from regx.engine.error_bound import ErrorBound
from regx.engine.paths import Penalty
from regx.engine.redundancy import join_sets, near_copies, sets_of
from regx.errors import NotApplicable, RegxError
from regx.experiments.study import Study
from regx.phrases import count, short

CUTOFF = 0.75


@dataclass(frozen=True)
class Grouping:
    # The features that vote, as positions in the full fit's preparation, and the group of each.
    features: Index
    groups: Index
    # Each slot's group, or -1.
    of_slot: Index

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1


@dataclass(frozen=True)
class Plan:
    """Either `q` and its `bound`, or an `alpha` and the `reason` why no bound applies."""

    penalty: Penalty
    cutoff: float
    q: int | None = None
    bound: float | None = None
    alpha: float | None = None
    reason: str | None = None
    max_kkt: float = 0.0


def group_features(study: Study) -> Grouping:
    """Near-copies vote together, and so do a category's levels. Forced features do not vote."""
    preparation, problem = study.fitter.prepared(study.degree)
    family = study.families(preparation)
    free = np.flatnonzero(
        problem.live & (problem.factor > 0) & (problem.low <= 0) & (problem.high >= 0)
    )
    if not len(free):
        raise NotApplicable(
            "no feature is left to select: each is kept, constant or held from zero."
        )
    links = near_copies(problem.take(free), study.config.duplicates.threshold, family[free])
    links += [levels for levels in sets_of(family[free]) if family[free[levels[0]]] >= 0]
    groups, starts = join_sets(len(free), links), study.design.basis.slot_starts
    of_slot = np.full(len(study.design.factor), -1)
    of_slot[preparation.slots[free]] = groups
    # A half-sample pools other levels than all the rows do, so it has other slots.
    levels = family[free] >= 0
    for term, group in zip(family[free][levels], groups[levels], strict=True):
        of_slot[starts[term] : starts[term + 1]] = group
    return Grouping(free, groups, of_slot)


def plan(study: Study, grouping: Grouping) -> Plan:
    settings = study.config.stability
    if settings.l1_ratio is not None and settings.model != "elastic_net":
        where = study.config.where("stability.l1_ratio")
        raise RegxError(f"{where}: the lasso has no mix.", "set stability.model to elastic_net.")
    ratios = None if settings.l1_ratio is None else [settings.l1_ratio]
    # One path is followed. The user's grid may be too coarse for it, so it has an automatic one.
    one_path = {"alphas": None, "l1_ratios": ratios, "mixes": (0.5,), "gammas": (0.5,)}
    spec = study.spec(settings.model, **one_path)
    (penalty,) = spec.penalties(study.fitter, study.degree)
    cutoff = settings.cutoff or CUTOFF
    if settings.alpha is not None:
        return Plan(penalty, cutoff, alpha=settings.alpha, reason="stability.alpha is set")
    bounds = ErrorBound(grouping.count, settings.pairs, settings.assumption)
    if settings.q is not None:
        return _given_q(study, bounds, penalty, settings.q)
    allowed = bounds.largest_q(cutoff, settings.bound)
    search = study.tuned(spec)
    (curve,) = search.curves
    fit = curve.path.at(curve.scores.one_se)
    kept = len(set(grouping.of_slot[fit.preparation.slots[fit.coefficients[0] != 0]]) - {-1})
    if kept > allowed or allowed == 0:
        reason = (
            f"the one-standard-error model keeps {count(kept, 'group')}, and a bound of "
            f"{settings.bound:g} would admit {allowed} of the {bounds.groups:,}"
        )
        return Plan(penalty, cutoff, None, None, float(fit.alphas[0]), reason, search.max_kkt)
    q = min(allowed, max(len(study.dataset.validation.train) // 4, 1))
    return Plan(penalty, cutoff, q, bounds.at(q, cutoff), max_kkt=search.max_kkt)


def _given_q(study: Study, bounds: ErrorBound, penalty: Penalty, q: int) -> Plan:
    settings = study.config.stability
    cutoff = settings.cutoff or bounds.lowest_cutoff(q, settings.bound)
    if cutoff is not None and q <= bounds.groups and bounds.meets(q, cutoff, settings.bound):
        return Plan(penalty, cutoff, q, bounds.at(q, cutoff))
    cutoff = cutoff or 1.0
    reached, allowed = bounds.at(q, cutoff), bounds.largest_q(cutoff, settings.bound)
    known = np.isfinite(reached) and q <= bounds.groups
    ways = [f"lower stability.q to {allowed}"] if allowed else []
    ways += [f"raise stability.bound to {np.ceil(reached * 100 - 1e-9) / 100:g}"] if known else []
    raise RegxError(
        f"{study.config.where('stability.q')}: admitting {q} of {count(bounds.groups, 'group')} "
        f"cannot meet the bound of {settings.bound:g}: at a cutoff of {cutoff:g} "
        + (f"it allows {short(reached)} false selections." if known else "no bound is known."),
        ", or ".join([*ways, "leave stability.q out."]),
    )
