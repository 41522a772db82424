"""Each model at its chosen alpha, and the selecting ones again on half-samples."""

from typing import NamedTuple

from regx.engine.arrays import Matrix
from regx.engine.path import CoefficientPath
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.penalties.lasso import Lasso
from regx.engine.selection.resample import Selector, half_samples
from regx.engine.selection.search import ScoredPath, Search, lowest_loss
from regx.experiments.study import Study

# The lasso keeps one of several copies, and the elastic net shares the effect between them.
SELECTORS = (Lasso.name, ElasticNet.name)


class ChosenFit(NamedTuple):
    """A straight-line model at its cross-validated alpha."""

    fit: CoefficientPath
    cv_error: float
    # For a selector: half-samples by standardised coefficients.
    resampled: Matrix | None
    max_kkt: float


def chosen_fits(study: Study) -> dict[str, ChosenFit]:
    """Choose an alpha for each straight-line model and each selector, and resample the latter."""
    trainer = study.trainer
    rule = trainer.settings.rule
    chosen = {}
    for name in dict.fromkeys([*trainer.settings.line_models, *SELECTORS]):
        search = trainer.lines
        if name not in trainer.settings.models:
            search = trainer.cross_validate(trainer.settings.spec(name))
        path = _chosen_path(search, name, trainer.degree)
        error = float(path.scores.value(study.target.headline)[path.scores.point(rule)])
        max_kkt = max(search.max_kkt, trainer.lines.max_kkt)
        chosen[name] = ChosenFit(path.fit(rule), error, None, max_kkt)
    settings = study.config.duplicates
    halves = half_samples(trainer.buckets(settings.seed), settings.resamples, settings.seed)
    for name in SELECTORS:
        fit, error, _, max_kkt = chosen[name]
        selector = Selector(study.design, fit.penalty, fit.alphas)
        resampled = selector.resample(halves, trainer.pool, f"Resampling the {fit.penalty.label}")
        standardized = resampled.on(fit.preparation.ids) * fit.preparation.deviation
        chosen[name] = ChosenFit(fit, error, standardized, max(max_kkt, resampled.max_kkt))
    return chosen


def _chosen_path(search: Search, name: str, degree: int) -> ScoredPath:
    """Return a model's best path at one degree, with some L2 penalty if it has such a path."""
    paths = [scored for scored in search.of_models(name) if scored.path.penalty.degree == degree]
    # At a ratio of 1 the elastic net is the lasso, and would show nothing new.
    with_l2 = [scored for scored in paths if scored.path.penalty.l2_share > 0]
    return lowest_loss(with_l2 or paths)
