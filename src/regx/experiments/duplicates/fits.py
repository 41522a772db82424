"""Each model at its chosen alpha, and the selecting ones again on half-samples."""

from dataclasses import dataclass

from regx.engine.arrays import Matrix
from regx.engine.path import CoefficientPath
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.penalties.lasso import Lasso
from regx.engine.selection.resample import Selector, half_samples
from regx.engine.selection.search import ScoredPath, Search, lowest_loss
from regx.experiments.study import Study

# The first takes one of several copies, and the second shares between them.
SELECTORS = (Lasso.name, ElasticNet.name)


@dataclass(frozen=True)
class ChosenFits:
    """The straight-line models at their cross-validated alphas, each by its name."""

    fits: dict[str, CoefficientPath]
    cv_errors: dict[str, float]
    # For the selectors: half-samples by standardised coefficients.
    resampled: dict[str, Matrix]
    max_kkt: float


def chosen_fits(study: Study) -> ChosenFits:
    """Choose an alpha for each straight-line model and each selector, and resample the latter."""
    trainer = study.trainer
    rule = trainer.settings.rule
    fits = {}
    cv_errors = {}
    kkts = [trainer.lines.max_kkt]
    for name in dict.fromkeys([*trainer.settings.line_models, *SELECTORS]):
        if name in trainer.settings.models:
            search = trainer.lines
        else:
            search = trainer.cross_validate(trainer.settings.spec(name))
        chosen = _chosen_path(search, name, trainer.degree)
        errors = chosen.scores.value(study.target.headline)
        fits[name] = chosen.fit(rule)
        cv_errors[name] = float(errors[chosen.scores.point(rule)])
        kkts.append(search.max_kkt)
    settings = study.config.duplicates
    halves = half_samples(trainer.buckets(settings.seed), settings.resamples, settings.seed)
    standardized = {}
    for name in SELECTORS:
        fit = fits[name]
        selector = Selector(study.design, fit.penalty, fit.alphas)
        resampled = selector.resample(halves, trainer.pool, f"Resampling the {fit.penalty.label}")
        standardized[name] = resampled.on(fit.preparation.ids) * fit.preparation.deviation
        kkts.append(resampled.max_kkt)
    return ChosenFits(fits, cv_errors, standardized, max(kkts))


def _chosen_path(search: Search, name: str, degree: int) -> ScoredPath:
    """Return a model's best path at one degree, with some L2 penalty if it has such a path."""
    paths = [scored for scored in search.of_models(name) if scored.path.penalty.degree == degree]
    # At a ratio of 1 the elastic net is the lasso, and would show nothing new.
    with_l2 = [scored for scored in paths if scored.path.penalty.l2_share > 0]
    return lowest_loss(with_l2 or paths)
