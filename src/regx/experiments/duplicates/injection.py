"""A study with one more column: a copy of another, perhaps with noise."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from regx.data.names import Names
from regx.engine.rows.blocks import Block, Loader
from regx.errors import RegxError
from regx.experiments.duplicates.fits import ChosenFits
from regx.experiments.duplicates.outcome import InjectedFit
from regx.experiments.overview import settings_of
from regx.experiments.study import Study
from regx.targets.target import Target


def with_copy(study: Study, given: str) -> tuple[Study, str, str]:
    """The new study, the column's name, and its copy's."""
    dataset, settings = study.dataset, study.config.duplicates
    names, where = [v.name for v in dataset.variables], study.config.where("duplicates.inject")
    j = names.index(Names(names, "the model", "column").find(given, where))
    if dataset.variables[j].levels is not None:
        raise RegxError(f'{where}: "{names[j]}" is a category.', "name a number column.")
    copy = f"{names[j]}_copy"
    while copy in dataset.roles:
        copy += "_"
    preparation = study.objective.preparation
    deviation = preparation.deviation[preparation.features_of(j)[0]]
    noise = settings.noise * float(deviation)

    def loaders() -> Iterator[Loader]:
        for k, load in enumerate(dataset.rows.loaders()):
            yield partial(_widened, load, j, noise, (settings.seed, k))

    pieces = [
        piece._replace(sample=_widened(partial(Block, *piece.sample), j, noise, (settings.seed, k)))
        for k, piece in enumerate(dataset.survey.pieces)
    ]
    widened = replace(
        dataset,
        survey=replace(dataset.survey, pieces=pieces),
        variables=(*dataset.variables, dataset.variables[j]._replace(name=copy)),
        rows=replace(dataset.rows, loaders=loaders),
    )
    return Study.of(widened, study.trainer.pool, study.findings), names[j], copy


def injected_fits(
    target: Target, before: ChosenFits, after: ChosenFits, column: str, copy: str
) -> list[InjectedFit]:
    def described(name: str, stage: Literal["before", "after"], chosen: ChosenFits) -> InjectedFit:
        fit = chosen.fits[name]
        return InjectedFit(
            settings_of(fit.penalty, target),
            stage,
            float(fit.alphas[0]),
            chosen.cv_errors[name],
            *_coefficient_and_frequency(chosen, name, column),
            *_coefficient_and_frequency(chosen, name, copy),
            int(fit.nonzero[0]),
        )

    pairs = ((described(n, "before", before), described(n, "after", after)) for n in after.fits)
    return [fit for pair in pairs for fit in pair]


def _coefficient_and_frequency(
    chosen: ChosenFits, model: str, feature: str
) -> tuple[float | None, float | None]:
    fit, resampled = chosen.fits[model], chosen.resampled.get(model)
    if feature not in (names := fit.preparation.names):
        return None, None
    j = names.index(feature)
    frequency = None if resampled is None else float(np.mean(resampled[:, j] != 0))
    return float(fit.coefficients[0, j]), frequency


def _widened(load: Loader, column: int, noise: float, seed: tuple[int, int]) -> Block:
    block = load()
    # The third number keeps this stream apart from any that made the data.
    draws = np.random.default_rng([*seed, 2]).standard_normal(len(block.y))
    return block._replace(x=np.column_stack([block.x, block.x[:, column] + noise * draws]))
