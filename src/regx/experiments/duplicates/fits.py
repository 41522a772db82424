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
    # Each by the model's name.
    fits: dict[str, CoefficientPath]
    cv_errors: dict[str, float]
    # For the selectors: half-samples by standardised coefficients.
    resampled: dict[str, Matrix]
    max_kkt: float


def chosen_fits(study: Study) -> ChosenFits:
    config, settings = study.config, study.config.duplicates
    fits, cv_errors, kkts = {}, {}, [study.search.max_kkt]
    for name in dict.fromkeys([*study.trainer.settings.line_models, *SELECTORS]):
        search = study.search
        if name not in config.contenders:
            search = study.trainer.cross_validate(study.trainer.settings.spec(name))
        curve = _best_curve(search, name, study.trainer.degree)
        errors = curve.scores.value(study.target.headline)
        fits[name] = curve.fit(config.cv.rule)
        cv_errors[name] = float(errors[curve.scores.point(config.cv.rule)])
        kkts.append(search.max_kkt)
    halves = half_samples(study.trainer.buckets(settings.seed), settings.resamples, settings.seed)
    resampled = {}
    for name in SELECTORS:
        fit = fits[name]
        selector = Selector(study.design, fit.penalty, fit.alphas)
        found = selector.resample(halves, study.trainer.pool, f"Resampling the {fit.penalty.label}")
        resampled[name] = found.on(fit.preparation.ids) * fit.preparation.deviation
        kkts.append(found.max_kkt)
    return ChosenFits(fits, cv_errors, resampled, max(kkts))


def _best_curve(search: Search, name: str, degree: int) -> ScoredPath:
    if name in search.left_out:
        raise search.left_out[name]
    curves = [
        curve
        for curve in search.curves
        if curve.path.penalty.name == name and curve.path.penalty.degree == degree
    ]
    # At a ratio of 1 the elastic net is the lasso, and would show nothing new.
    return lowest_loss([curve for curve in curves if curve.path.penalty.l2_share > 0] or curves)
