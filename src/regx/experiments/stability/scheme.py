"""What stability selection counts, and how far each half-sample's path may go."""

from dataclasses import dataclass, replace

import numpy as np

from regx.config import Config
from regx.engine import plan
from regx.engine.arrays import Vector
from regx.engine.fitter import Design, Fitter
from regx.engine.penalties import OPTIONS
from regx.engine.penalties.additive import UntunedAdditive
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.penalty import Penalty
from regx.engine.selection.error_bound import ErrorBound
from regx.engine.selection.grouping import Grouping, group_features
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.resample import Selector
from regx.engine.terms.preparation import Preparation
from regx.errors import RegxError
from regx.experiments.stability.under_time import time_columns
from regx.experiments.study import Study
from regx.phrases import count, short

CUTOFF = 0.75


@dataclass(frozen=True)
class Scheme:
    """How each half-sample is fitted.

    `bound` limits the expected number of false selections. It is met either by stopping each path
    at `q` groups, or by stopping at a fixed `alpha` and testing the stable groups; `reason` then
    says why.
    """

    grouping: Grouping
    penalty: Penalty
    cutoff: float
    bound: float
    # A preparation that all the halves share, if they do not each learn one.
    shared: Preparation | None
    # The number of alphas down to a fixed one. A path that stops at `q` has three times as many.
    points: int
    pairs: int
    q: int | None = None
    alpha: float | None = None
    reason: str | None = None
    max_kkt: float = 0.0

    @property
    def test_level(self) -> float:
        """The highest p-value of a joint test that keeps to the bound."""
        return self.bound / self.grouping.count

    def alphas(self, fitter: Fitter) -> Vector:
        """Return the grid that half-samples of the fitter's rows follow."""
        alpha_max = self.penalty.alpha_max(fitter.objective(self.penalty.degree))
        # A half-sample's first feature can enter well above where it does on all the rows.
        top = 2 * (alpha_max or 1 / self.penalty.l1_share)
        if self.alpha is None:
            return np.geomspace(top, top * 1e-5, 3 * self.points)
        return np.geomspace(max(top, 2 * self.alpha), self.alpha, self.points)

    def selector(self, design: Design, alphas: Vector) -> Selector:
        """Return the fitter of half-samples, whose paths count this scheme's groups."""
        constraints = replace(design.constraints, groups=self.grouping.by_id)
        grouped = replace(design, constraints=constraints)
        return Selector(grouped, self.penalty, alphas, self.q, self.shared)


def choose_scheme(study: Study) -> Scheme:
    """Use the config's alpha or q if it has one, or else the largest q that the bound allows.

    If that q is too small to hold the one-standard-error model, use that model's alpha instead.
    """
    settings = study.config.stability
    grouping = group_features(study.objective, study.config.duplicates.threshold)
    spec = _selecting_model(study)
    (penalty,) = spec.penalties(study.fitter, study.trainer.degree)
    # A curve's features only centre and rotate its table, and know nothing of the target.
    shared = study.objective.preparation if penalty.own_basis else None
    to_alpha = plan.points_to_fixed_alpha(study.design.basis, study.family)
    # Under time every point refits all of time's features, so it takes as few as those.
    points = to_alpha if time_columns(study) else plan.stability_points(study.design.basis)
    pairs = settings.pairs or plan.stability_pairs(study.design.basis)
    cutoff = settings.cutoff or CUTOFF
    scheme = Scheme(grouping, penalty, cutoff, settings.bound, shared, points, pairs)
    if settings.alpha is not None:
        return replace(
            scheme, points=to_alpha, alpha=settings.alpha, reason="stability.alpha is set"
        )
    bounds = ErrorBound(grouping.count, pairs, settings.assumption)
    if settings.q is not None:
        cutoff = _cutoff_for(study.config, bounds, settings.q)
        return replace(scheme, cutoff=cutoff, q=settings.q, bound=bounds.at(settings.q, cutoff))
    search = study.trainer.cross_validate(spec)
    scheme = replace(scheme, max_kkt=search.max_kkt)
    fit = search.best(penalty.name).fit("1se")
    needed = grouping.count_in(fit)
    allowed = bounds.largest_q(scheme.cutoff, settings.bound)
    if needed > allowed or allowed == 0:
        reason = (
            f"a good model needs {count(needed, 'group')}, and the usual limit of {allowed} for "
            "each half would crowd some out"
        )
        return replace(scheme, points=to_alpha, alpha=float(fit.alphas[0]), reason=reason)
    q = min(allowed, max(len(study.training.train) // 4, 1))
    return replace(scheme, q=q, bound=bounds.at(q, scheme.cutoff))


def _selecting_model(study: Study) -> ModelSpec:
    """Return the model to resample, with one value of each searched option and an automatic grid.

    The user's alphas are set aside, since they may be too coarse.
    """
    settings = study.config.stability
    spec = study.trainer.settings.spec(settings.model or Lasso.name)
    if spec.penalty.own_basis:
        spec = ModelSpec(UntunedAdditive)
    options = {name: value for name, value in spec.options.items() if not OPTIONS[name].searched}
    if settings.l1_ratio is not None:
        if "l1_ratio" not in spec.all_options:
            raise RegxError(
                f"{study.config.where('stability.l1_ratio')}: the {spec.penalty.label} has no mix.",
                f"set stability.model to {ElasticNet.name}.",
            )
        options["l1_ratio"] = [settings.l1_ratio]
    return ModelSpec(spec.penalty, options=options, middle_only=True)


def _cutoff_for(config: Config, bounds: ErrorBound, q: int) -> float:
    """Return the frequency cutoff at which q meets the error bound, or raise with remedies."""
    settings = config.stability
    cutoff = settings.cutoff or bounds.lowest_cutoff(q, settings.bound) or 1.0
    reached = bounds.at(q, cutoff)
    is_known = q <= bounds.groups and np.isfinite(reached)
    if is_known and bounds.meets(q, cutoff, settings.bound):
        return cutoff
    remedies = []
    if allowed := bounds.largest_q(cutoff, settings.bound):
        remedies.append(f"lower stability.q to {allowed}")
    consequence = "no bound is known"
    if is_known:
        consequence = f"it allows {short(reached)} false selections"
        remedies.append(f"raise stability.bound to {np.ceil(reached * 100 - 1e-9) / 100:g}")
    raise RegxError(
        f"{config.where('stability.q')}: admitting {q} of {count(bounds.groups, 'group')} "
        f"cannot meet the bound of {settings.bound:g}: at a cutoff of {cutoff:g} {consequence}.",
        ", or ".join([*remedies, "leave stability.q out."]),
    )
