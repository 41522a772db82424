"""The config's features and models, in the engine's terms."""

from collections.abc import Sequence

import numpy as np

from regx.config import AlphaRange, AlphaRatio, Config, ModelConfig, ModelName
from regx.data.names import Names
from regx.engine.basis import Basis, Variable
from regx.engine.grids import Descent, ModelSpec
from regx.engine.prepare import Design
from regx.errors import RegxError


def design_for(config: Config, variables: Sequence[Variable]) -> Design:
    features, position = config.features, {v.name: j for j, v in enumerate(variables)}
    columns, where = Names(position, "the model", "column"), config.where("features.interactions")
    pairs = []
    for pair in features.interactions:
        first, second = (position[columns.find(name, where)] for name in pair)
        if first == second and variables[first].levels is not None:
            raise RegxError(f'{where}: the category "{pair[0]}" cannot interact with itself.')
        pairs.append((first, second))
    basis = Basis(variables, max(features.polynomial), pairs)
    design = Design.unconstrained(basis, features.scale)
    if not (features.keep or features.penalty_factors or features.bounds):
        return design
    terms = {basis.term_name(term): j for j, term in reversed(list(enumerate(basis.terms)))}
    names = Names(reversed(terms), "the model", "feature")

    def slots(key: str, given: str) -> slice:
        j = terms[names.find(given, config.where(f"features.{key}"))]
        start, stop = basis.slot_starts[j : j + 2]
        # A number's bounds are in its own units, which its missing flag does not share.
        return slice(
            start, start + 1 if key == "bounds" and not basis.terms[j].categories else stop
        )

    for name, factor in features.penalty_factors.items():
        design.factor[slots("penalty_factors", name)] = factor
    for name in features.keep:
        design.factor[slots("keep", name)] = 0.0
    for name, (low, high) in features.bounds.items():
        design.low[slots("bounds", name)], design.high[slots("bounds", name)] = low, high
    return design


def spec_for(name: ModelName, model: ModelConfig) -> ModelSpec:
    given = model.alphas
    alphas: Sequence[float] | Descent | None
    if isinstance(given, AlphaRange):
        alphas = np.geomspace(given.min, given.max, given.count).tolist()
    else:
        alphas = Descent(given.count, given.ratio) if isinstance(given, AlphaRatio) else given
    return ModelSpec(name, alphas, model.l1_ratio, model.gamma, model.power)
