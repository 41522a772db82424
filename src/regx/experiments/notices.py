"""Findings about fits, which more than one experiment reports."""

from collections.abc import Iterator, Sequence

import numpy as np

from regx.config import Config
from regx.engine.path import CoefficientPath
from regx.engine.penalties.lasso import Lasso
from regx.engine.selection.redundancy import exact_copies
from regx.experiments.study import Study
from regx.phrases import bracketed, listing
from regx.result import Finding


def arbitrary_choice(study: Study, paths: Sequence[CoefficientPath]) -> Iterator[Finding]:
    """A pure L1 penalty that uses one of several identical columns could as well use another."""
    for path in paths:
        if path.penalty.l2_share > 0 or path.penalty.own_basis:
            continue
        problem = study.fitter.objective(path.penalty.degree).problem
        names = path.preparation.names
        used = path.support[np.any(path.slopes != 0, axis=0)]
        copies = exact_copies(problem.loss, used, path.preparation.categories)
        # Unequal penalties or bounds settle the choice, and it is then not arbitrary.
        limits = np.array([problem.l1_factor, problem.low, problem.high])
        sets = [s for s in copies if np.allclose(limits[:, s], limits[:, s[:1]], rtol=1e-9, atol=0)]
        if sets:
            shown = [" = ".join(bracketed(names[j]) for j in members[:4]) for members in sets]
            yield Finding(
                "identical_columns",
                [names[j] for members in sets for j in members],
                f"Some features are exact or rescaled copies: {listing(shown, 4)}. "
                f"The {Lasso.label} takes the first, and that choice is arbitrary; regx duplicates "
                "shows the effect.",
            )
            return


def not_unique(study: Study, paths: Sequence[CoefficientPath]) -> Iterator[Finding]:
    if not all(path.unique for path in paths):
        fit = study.target.wording.unpenalised_fit
        yield Finding(
            "ols_not_unique",
            [],
            f"{fit} has many solutions here, because the features outnumber the rows or "
            "depend on each other, as a category's levels do. The one of least norm is used.",
            None,
            "note",
        )


def leaky(config: Config) -> Iterator[Finding]:
    if not config.cv.strict_pipeline:
        yield Finding(
            "leaky_pipeline",
            [],
            "Not strict: imputation and scaling were learned once, before the folds, so "
            "each validation fold leaked into its own fit.",
            "--strict-pipeline",
            "serious",
            action="stop the leak",
        )
