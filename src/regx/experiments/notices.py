"""Findings about fits, which more than one experiment reports."""

from collections.abc import Iterator, Sequence

import numpy as np

from regx.config import Config
from regx.engine.arrays import Index
from regx.engine.path import CoefficientPath
from regx.engine.penalties.lasso import Lasso
from regx.engine.selection.redundancy import exact_copies
from regx.engine.terms.preparation import Preparation
from regx.experiments.study import Study
from regx.phrases import bracketed, listing
from regx.result import Finding
from regx.selection.contest import Contest


def arbitrary_choice(study: Study, paths: Sequence[CoefficientPath]) -> Iterator[Finding]:
    """Yield one finding if a pure L1 penalty uses a column where it could as well use a copy."""
    for path in paths:
        is_pure_l1_on_lines = path.penalty.l2_share == 0 and not path.penalty.own_basis
        if is_pure_l1_on_lines and (sets := _interchangeable_copies(study, path)):
            names = path.preparation.names
            shown = [" = ".join(bracketed(names[j]) for j in members[:4]) for members in sets]
            yield Finding(
                "identical_columns",
                [names[j] for members in sets for j in members],
                f"Some features are exact or rescaled copies: {listing(shown, 4)}. "
                f"The {Lasso.label} takes the first, and that choice is arbitrary; regx duplicates "
                "shows the effect.",
            )
            return


def _interchangeable_copies(study: Study, path: CoefficientPath) -> list[Index]:
    """Return the sets of exact copies that the path draws on, if their limits favour none."""
    objective = study.fitter.objective(path.penalty.degree)
    regulariser = objective.regulariser
    used = path.support[np.any(path.slopes != 0, axis=0)]
    limits = np.array([regulariser.l1_factor, regulariser.low, regulariser.high])
    return [
        copies
        for copies in exact_copies(objective.least_squares, used, path.preparation.categories)
        if np.allclose(limits[:, copies], limits[:, copies[:1]], rtol=1e-9, atol=0)
        and not are_of_one_date(study, path.preparation, copies)
    ]


def are_of_one_date(study: Study, preparation: Preparation, features: Index) -> bool:
    """Return whether these features are all derived from one date, and so have the same gaps."""
    basis = preparation.basis
    for step in study.dataset.reading.recipe.steps:
        columns = (j for term in preparation.terms[features] for j in basis.terms[term].columns)
        if {basis.variables[j].name for j in columns} <= {of.name for of in step.variables}:
            return True
    return False


def not_unique(study: Study, paths: Sequence[CoefficientPath]) -> Iterator[Finding]:
    """Yield a note if a fit with no penalty is one of many that fit equally well."""
    if not all(path.unique for path in paths):
        fit = study.target.wording.unpenalised_fit
        yield Finding(
            "ols_not_unique",
            [],
            f"{fit} has many solutions here, because the features outnumber the rows or "
            "depend on each other, as a category's levels do. The one of least norm is used.",
            severity="note",
        )


def models_left_out(contest: Contest) -> Iterator[Finding]:
    """Yield a note for each model that an automatic run could not fit."""
    for model, error in contest.left_out.items():
        message = f"The {model} was left out, since it could not be fitted: {error.message}"
        yield Finding("model_left_out", [], message, severity="note")


def leaky(config: Config) -> Iterator[Finding]:
    """Yield a warning if the folds share one imputation and scaling."""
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
