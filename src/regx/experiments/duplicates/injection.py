"""A study with one more column: a copy of another, perhaps with noise."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regx.engine.rows.blocks import Block, Loader
from regx.errors import RegxError
from regx.experiments.duplicates.fits import ChosenFit
from regx.experiments.duplicates.outcome import InjectedFit, Injection
from regx.experiments.overview import settings_of
from regx.experiments.study import Study
from regx.table.names import Names


class Injected(NamedTuple):
    """A study whose table has been given a copy of a column, with the names of the two."""

    study: Study
    column: str
    copy: str


def with_copy(study: Study, name: str) -> Injected:
    """Return a study of the table with a copy of the named number column at its end."""
    dataset = study.dataset
    settings = study.config.duplicates
    names = [variable.name for variable in dataset.variables]
    where = study.config.where("duplicates.inject")
    column = Names(names, "the model", "column").find(name, where)
    position = names.index(column)
    variable = dataset.variables[position]
    if variable.levels is not None:
        raise RegxError(f'{where}: "{column}" is a category.', "name a number column.")
    copy = f"{column}_copy"
    while copy in dataset.roles:
        copy += "_"
    preparation = study.objective.preparation
    deviation = float(preparation.deviation[preparation.features_of(position)[0]])
    widen = partial(_widened, position, len(names), settings.noise * deviation, settings.seed)

    def loaders() -> Iterator[Loader]:
        for number, load in enumerate(dataset.rows.loaders()):
            yield partial(widen, number, load)

    pieces = [
        piece._replace(sample=widen(number, partial(Block, *piece.sample)))
        for number, piece in enumerate(dataset.survey.pieces)
    ]
    widened = replace(
        dataset,
        survey=replace(dataset.survey, pieces=pieces),
        variables=(*dataset.variables, variable._replace(name=copy)),
        rows=replace(dataset.rows, loaders=loaders),
    )
    return Injected(Study.of(widened, study.trainer.pool, study.findings), column, copy)


def _widened(
    position: int, place: int, noise: float, seed: int, block_number: int, load: Loader
) -> Block:
    """Load a block, and insert at `place` a copy of a column, with noise of this deviation."""
    block = load()
    # The third number keeps this stream apart from any that made the data.
    draws = np.random.default_rng([seed, block_number, 2]).standard_normal(len(block.y))
    return block._replace(x=np.insert(block.x, place, block.x[:, position] + noise * draws, axis=1))


def compare_fits(
    injected: Injected, before: dict[str, ChosenFit], after: dict[str, ChosenFit]
) -> Injection:
    """Return what each model gives the column and its copy, before and after that is added."""
    study, column, copy = injected
    fits = [
        InjectedFit(
            settings_of(chosen.fit.penalty, study.target),
            stage,
            float(chosen.fit.alphas[0]),
            chosen.cv_error,
            *_coefficient_and_frequency(chosen, column),
            *_coefficient_and_frequency(chosen, copy),
            int(chosen.fit.nonzero[0]),
        )
        for model in after
        for stage, chosen in (("before", before[model]), ("after", after[model]))
    ]
    return Injection(column, copy, study.config.duplicates.noise, fits)


def _coefficient_and_frequency(chosen: ChosenFit, name: str) -> tuple[float | None, float | None]:
    """Return a feature's coefficient, and the share of half-samples that keep it, where known."""
    names = chosen.fit.preparation.names
    if name not in names:
        return None, None
    j = names.index(name)
    frequency = None if chosen.resampled is None else float(np.mean(chosen.resampled[:, j] != 0))
    return float(chosen.fit.coefficients[0, j]), frequency
