"""What stability selection counts, and how far each half-sample's path may go."""

from dataclasses import dataclass, replace

import numpy as np

from regx.config import Config
from regx.engine.arrays import Vector
from regx.engine.fitter import Design, Fitter
from regx.engine.penalties import OPTIONS
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.penalty import Penalty
from regx.engine.rows.samples import Sample
from regx.engine.selection.error_bound import ErrorBound
from regx.engine.selection.grouping import Grouping, group_features
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.resample import Resampled, Selector
from regx.errors import RegxError
from regx.experiments.study import Study
from regx.phrases import count, short

CUTOFF = 0.75


@dataclass(frozen=True)
class Plan:
    """How each half-sample is fitted.

    `bound` limits the expected number of false selections. Either its path stops at `q` groups,
    which gives that; or, for a `reason`, it stops at a fixed `alpha`, and joint tests give it.
    """

    grouping: Grouping
    penalty: Penalty
    cutoff: float
    bound: float
    q: int | None = None
    alpha: float | None = None
    reason: str | None = None
    max_kkt: float = 0.0

    def alphas(self, fitter: Fitter) -> Vector:
        """The grid that half-samples of the fitter's rows follow."""
        top = self.penalty.alpha_max(fitter.objective(self.penalty.degree).problem)
        # A half-sample's first feature can enter well above where it does on all the rows.
        top = 2 * (top or 1 / self.penalty.l1_share)
        # A point of the additive model, or on many levels, costs far more than one of the lasso.
        points = 6 if fitter.design.basis.sparse else 30
        if self.alpha is None:
            return np.geomspace(top, top * 1e-5, 3 * points)
        return np.geomspace(max(top, 2 * self.alpha), self.alpha, points)

    def resample(
        self, study: Study, design: Design, halves: list[Sample], alphas: Vector, label: str
    ) -> Resampled:
        # A curve's features only centre and rotate its table, and know nothing of the target.
        shared = study.objective.preparation if self.penalty.own_basis else None
        selector = Selector(self.grouping.applied_to(design), self.penalty, alphas, self.q, shared)
        return selector.resample(halves, study.trainer.pool, label)


def make_plan(study: Study) -> Plan:
    """Use the config's alpha or q if it has one, or else the largest q that the bound allows.

    If that q is too small to hold the one-standard-error model, use that model's alpha instead.
    """
    settings = study.config.stability
    grouping = group_features(study.objective, study.config.duplicates.threshold)
    spec = _one_path(study)
    (penalty,) = spec.penalties(study.fitter, study.trainer.degree)
    plan = Plan(grouping, penalty, settings.cutoff or CUTOFF, settings.bound)
    if settings.alpha is not None:
        return replace(plan, alpha=settings.alpha, reason="stability.alpha is set")
    bounds = ErrorBound(grouping.count, settings.pairs, settings.assumption)
    if settings.q is not None:
        cutoff = _cutoff_for(study.config, bounds, settings.q)
        return replace(plan, cutoff=cutoff, q=settings.q, bound=bounds.at(settings.q, cutoff))
    allowed = bounds.largest_q(plan.cutoff, settings.bound)
    search = study.trainer.cross_validate(spec)
    fit, plan = search.curves[0].fit("1se"), replace(plan, max_kkt=search.max_kkt)
    if (kept := grouping.count_in(fit)) > allowed or allowed == 0:
        reason = (
            f"a good model needs {count(kept, 'group')}, and the usual limit of {allowed} for each "
            "half would crowd some out"
        )
        return replace(plan, alpha=float(fit.alphas[0]), reason=reason)
    q = min(allowed, max(len(study.dataset.validation.train) // 4, 1))
    return replace(plan, q=q, bound=bounds.at(q, plan.cutoff))


def _one_path(study: Study) -> ModelSpec:
    """The selecting model with one value of each searched option, and an automatic grid.

    The user's own alphas are set aside, since they may be too coarse.
    """
    config = study.config
    settings, spec = (
        config.stability,
        study.trainer.settings.spec(config.stability.model or Lasso.name),
    )
    options = {k: value for k, value in spec.options.items() if not OPTIONS[k].searched}
    if settings.l1_ratio is not None:
        if "l1_ratio" not in spec.all_options:
            raise RegxError(
                f"{config.where('stability.l1_ratio')}: the {spec.penalty.label} has no mix.",
                f"set stability.model to {ElasticNet.name}.",
            )
        options["l1_ratio"] = [settings.l1_ratio]
    return ModelSpec(spec.penalty, None, options, middle_only=True)


def _cutoff_for(config: Config, bounds: ErrorBound, q: int) -> float:
    """The cutoff at which a given q meets the bound, or else an error that says what would."""
    settings = config.stability
    cutoff = settings.cutoff or bounds.lowest_cutoff(q, settings.bound)
    if cutoff is not None and q <= bounds.groups and bounds.meets(q, cutoff, settings.bound):
        return cutoff
    cutoff = cutoff or 1.0
    reached, allowed = bounds.at(q, cutoff), bounds.largest_q(cutoff, settings.bound)
    known = np.isfinite(reached) and q <= bounds.groups
    ways = [f"lower stability.q to {allowed}"] if allowed else []
    ways += [f"raise stability.bound to {np.ceil(reached * 100 - 1e-9) / 100:g}"] if known else []
    raise RegxError(
        f"{config.where('stability.q')}: admitting {q} of {count(bounds.groups, 'group')} "
        f"cannot meet the bound of {settings.bound:g}: at a cutoff of {cutoff:g} "
        + (f"it allows {short(reached)} false selections." if known else "no bound is known."),
        ", or ".join([*ways, "leave stability.q out."]),
    )
